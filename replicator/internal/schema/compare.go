package schema

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/target"
)

// storages gives the log's type for each SQL type, and for a BLOB the size of its length.
var storages = map[string]binlog.Storage{
	"tinyint": {Type: binlog.TypeTiny}, "smallint": {Type: binlog.TypeShort}, "mediumint": {Type: binlog.TypeInt24},
	"int": {Type: binlog.TypeLong}, "bigint": {Type: binlog.TypeLongLong}, "float": {Type: binlog.TypeFloat},
	"double": {Type: binlog.TypeDouble}, "decimal": {Type: binlog.TypeDecimal}, "bit": {Type: binlog.TypeBit},
	"year": {Type: binlog.TypeYear}, "date": {Type: binlog.TypeDate}, "time": {Type: binlog.TypeTime},
	"datetime": {Type: binlog.TypeDateTime}, "timestamp": {Type: binlog.TypeTimestamp},
	"char": {Type: binlog.TypeChar}, "binary": {Type: binlog.TypeChar}, "varchar": {Type: binlog.TypeVarchar}, "varbinary": {Type: binlog.TypeVarchar},
	"uuid": {Type: binlog.TypeChar, Length: 16}, "inet6": {Type: binlog.TypeChar, Length: 16}, "inet4": {Type: binlog.TypeChar, Length: 4},
	"enum": {Type: binlog.TypeEnum}, "set": {Type: binlog.TypeSet}, "json": {Type: binlog.TypeJSON, Length: 4},
	"tinyblob": blob(1), "blob": blob(2), "mediumblob": blob(3), "longblob": blob(4),
	"tinytext": blob(1), "text": blob(2), "mediumtext": blob(3), "longtext": blob(4),
	"geometry": geometryStorage, "point": geometryStorage, "linestring": geometryStorage, "polygon": geometryStorage, "multipoint": geometryStorage,
	"multilinestring": geometryStorage, "multipolygon": geometryStorage, "geometrycollection": geometryStorage, "geomcollection": geometryStorage,
}

var geometryStorage = binlog.Storage{Type: binlog.TypeGeometry, Length: 4}

func blob(lengthBytes int) binlog.Storage {
	return binlog.Storage{Type: binlog.TypeBlob, Length: lengthBytes}
}

// sameStorage gives the usual type for those that store the same values in another way.
var sameStorage = map[binlog.Type]binlog.Type{
	binlog.TypeOldTime: binlog.TypeTime, binlog.TypeOldDateTime: binlog.TypeDateTime, binlog.TypeOldTimestamp: binlog.TypeTimestamp,
	binlog.TypeCompressedBlob: binlog.TypeBlob, binlog.TypeCompressedVarchar: binlog.TypeVarchar,
}

// holds reports whether c stores exactly the values that are logged in the given way.
func (c *Column) holds(logged binlog.Storage) bool {
	if _, ok := storages[c.DataType]; !ok {
		return c.DataType == "vector" && (logged.Type == binlog.TypeVector || logged.Type == binlog.TypeVarchar)
	}
	if logged.Type == binlog.TypeCompressedVarchar {
		logged.Length-- // The logged length includes a header byte.
	}
	if usual, ok := sameStorage[logged.Type]; ok {
		logged.Type = usual
	}
	want := c.storage()
	if want.Type == binlog.TypeEnum || want.Type == binlog.TypeSet {
		want.Length = logged.Length // The members are compared instead of the length.
	}
	return want == logged
}

// storage returns the type and the size with which a server would log c.
func (c *Column) storage() binlog.Storage {
	s := storages[c.DataType]
	switch s.Type {
	case binlog.TypeChar, binlog.TypeVarchar:
		s.Length = max(s.Length, int(c.Bytes))
	case binlog.TypeDecimal, binlog.TypeBit:
		s.Length = c.Precision
		s.Scale = c.Scale
	case binlog.TypeTime, binlog.TypeDateTime, binlog.TypeTimestamp:
		s.Scale = c.Scale
	case binlog.TypeEnum:
		s.Length = min(1+len(c.labels())/256, 2)
	case binlog.TypeSet:
		s.Length = (len(c.labels()) + 7) / 8
		if s.Length > 4 {
			s.Length = 8
		}
	}
	return s
}

// isJSONText reports whether c is what MariaDB calls JSON.
func (c *Column) isJSONText() bool { return c.DataType == "longtext" && c.Charset == "utf8mb4" }

// compareLogged checks a target column against all that the binlog says of the source's i-th column.
// Converts says that the writer converts JSON between the flavours.
func (c *Column) compareLogged(log *binlog.Table, i int, server *target.Server, converts bool) error {
	logged := &log.Columns[i]
	jsonToText := logged.Type == binlog.TypeJSON && c.isJSONText()
	textToJSON := logged.Storage == blob(4) && c.DataType == "json"
	if converts && (jsonToText || textToJSON) {
		return nil
	}
	charset := server.Collation(logged.Collation).Charset
	// MariaDB logs a character set for these types, but lists none.
	isPacked := c.DataType == "uuid" || c.DataType == "inet6" || c.DataType == "inet4"
	switch {
	case !c.holds(logged.Storage):
		return fmt.Errorf("column %s is %s on the target, and column %d of the source's rows has another type or size", c.Name, c.typeName(), i+1)
	case log.HasSigns && logged.Type.IsInteger() && logged.Unsigned != c.Unsigned:
		return fmt.Errorf("column %s is UNSIGNED on only one side", c.Name)
	case charset != "" && NormalCharset(charset) != c.Charset && !isPacked:
		return fmt.Errorf("column %s has character set %s on the source and %s on the target", c.Name, charset, c.charsetName())
	case logged.Labels != nil && !sameLabels(logged.Labels, c.labels()):
		return fmt.Errorf("column %s has other members, or another order of them, on the target", c.Name)
	}
	return nil
}

// sameLabels lets the target have more members at the end. Only ASCII reads the same in the log and in SQL.
func sameLabels(source, target []string) bool {
	readsDifferently := func(r rune) bool { return r == 0 || r > unicode.MaxASCII }
	return len(target) >= len(source) && slices.EqualFunc(source, target[:len(source)], func(a, b string) bool {
		return a == b || strings.ContainsFunc(a, readsDifferently)
	})
}

// typeName returns c's type for a message. It leaves out an ENUM's members, because they are the user's data.
func (c *Column) typeName() string {
	if strings.Contains(c.FullType, "'") {
		return c.DataType
	}
	return c.FullType
}

func (c *Column) charsetName() string {
	if c.Charset == "" {
		return "binary"
	}
	return c.Charset
}

// compare checks a target column against the source's definition of it.
func (c *Column) compare(source *Column) error {
	sourceLabels := source.labels()
	labels := c.labels()
	otherType := storages[source.DataType] != storages[c.DataType] || source.Unsigned != c.Unsigned
	otherLength := source.Bytes != c.Bytes && sourceLabels == nil && source.Charset == c.Charset
	otherDigits := source.Scale != c.Scale || source.DataType == "decimal" && source.Precision != c.Precision
	switch {
	case source.DataType == "json" && c.isJSONText(), source.isJSONText() && c.DataType == "json":
	// These are the two flavours' forms of JSON.
	case otherType, otherLength, otherDigits:
		return fmt.Errorf("column %s is %s on the source and %s on the target", c.Name, source.typeName(), c.typeName())
	case source.Charset != c.Charset:
		return fmt.Errorf("column %s has character set %s on the source and %s on the target", c.Name, source.charsetName(), c.charsetName())
	case len(labels) < len(sourceLabels) || !slices.Equal(sourceLabels, labels[:len(sourceLabels)]):
		return fmt.Errorf("column %s has other members, or another order of them, on the target", c.Name)
	}
	return c.compareGenerated(source)
}

func (c *Column) compareGenerated(source *Column) error {
	if source.Generated != c.Generated {
		return fmt.Errorf("column %s is generated on only one side", c.Name)
	}
	return nil
}

// match finds d's column for each of the source's names. Only a writer that names columns can pass over the target's own.
func (d *Definition) match(names []string, byName bool) (columns []int, err error) {
	for i, name := range names {
		c := d.column(name)
		switch {
		case c < 0:
			return nil, fmt.Errorf("the target has no column %s", name)
		case byName && i > 0 && c < columns[i-1]:
			return nil, fmt.Errorf("column %s comes after %s on the source and before it on the target", name, names[i-1])
		case !byName && c != i:
			return nil, fmt.Errorf("column %s is number %d on the source and number %d on the target", name, i+1, c+1)
		}
		columns = append(columns, c)
	}
	return columns, nil
}

// Compare checks that d, on the target, can take the rows of the source's table.
func (d *Definition) Compare(source *Definition, byName bool) error {
	columns, err := d.match(source.names(), byName)
	for i, c := range columns {
		if err == nil {
			err = d.Columns[c].compare(&source.Columns[i])
		}
	}
	return err
}

func (d *Definition) names() (names []string) {
	for _, c := range d.Columns {
		names = append(names, c.Name)
	}
	return names
}

// hiddenColumns counts the columns that MariaDB logs but does not list.
func (d *Definition) hiddenColumns() (n int) {
	if d.hidesRowVersion() {
		n = len(rowVersionColumns)
	}
	for _, x := range d.Uniques {
		if x.Hashed && d.Engine != "MEMORY" {
			n++
		}
	}
	return n
}

func (d *Definition) hidesRowVersion() bool {
	return d.Type == "SYSTEM VERSIONED" && !slices.ContainsFunc(d.Columns, func(c Column) bool { return c.RowPeriod })
}

// Has reports whether d has a column of a name.
func (d *Definition) Has(name string) bool { return d.column(name) >= 0 }

// StoredInZone returns the expressions that depend on the time zone, and whose results a rebuild of the table stores anew.
func (d *Definition) StoredInZone() []string {
	expressions := slices.Clone(d.IndexExpressions)
	for _, c := range d.Columns {
		if c.Expression != "" && (!c.Virtual || c.Indexed) {
			expressions = append(expressions, c.Expression)
		}
	}
	return slices.DeleteFunc(expressions, func(expression string) bool { return !d.usesZone(expression) })
}

// isString reports whether c holds text or bytes.
func (c *Column) isString() bool {
	stored := storages[c.DataType].Type
	return c.Bytes > 0 && (stored == binlog.TypeChar || stored == binlog.TypeVarchar || stored == binlog.TypeBlob)
}
