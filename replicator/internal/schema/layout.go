package schema

import (
	"fmt"
	"strings"

	"github.com/truelag/truelag/internal/binlog"
)

// rowVersionColumns are the names of the columns that MariaDB adds to a system-versioned table, unless it declares its own.
var rowVersionColumns = []string{"row_start", "row_end"}

// LogLayout returns the layout in which a server would log the rows of d, if it logged the columns' names.
// MariaDB's hidden columns come last. Those that hold the hash of a unique index have no name.
func (d *Definition) LogLayout() (*binlog.Table, error) {
	var columns []binlog.Column
	for i := range d.Columns {
		c := &d.Columns[i]
		storage := c.storage()
		_, isKnown := storages[c.DataType]
		switch {
		case c.DataType == "vector":
			storage = binlog.Storage{Type: binlog.TypeVector, Length: 4}
		case c.isCompressed() && storage.Type == binlog.TypeBlob:
			storage.Type = binlog.TypeCompressedBlob
		case c.isCompressed():
			storage = binlog.Storage{Type: binlog.TypeCompressedVarchar, Length: storage.Length + 1} // The length includes a header byte.
		case !isKnown:
			return nil, fmt.Errorf("column %s has the type %s, which truelag does not know", c.Name, c.DataType)
		}
		columns = append(columns, binlog.Column{Storage: storage, Nullable: c.Nullable, Unsigned: c.Unsigned, Name: c.Name})
	}
	if d.hidesRowVersion() {
		for _, name := range rowVersionColumns {
			columns = append(columns, binlog.Column{Storage: binlog.Storage{Type: binlog.TypeTimestamp, Scale: 6}, Name: name})
		}
	}
	for len(columns) < len(d.Columns)+d.hiddenColumns() {
		columns = append(columns, binlog.Column{Storage: binlog.Storage{Type: binlog.TypeLongLong}, Nullable: true})
	}
	return binlog.NewTable(d.Schema, d.Table, columns, d.logFlags()), nil
}

func (c *Column) isCompressed() bool { return strings.HasSuffix(c.FullType, "COMPRESSED*/") }

func (d *Definition) logFlags() binlog.TableFlags {
	flags := binlog.ExactBitLengths
	first := &d.Columns[0]
	if first.Name == "my_row_id" && first.Invisible && first.AutoIncrement {
		flags |= binlog.GeneratedKey
	}
	if d.Triggers > 0 {
		flags |= binlog.HasTriggers
	}
	return flags
}
