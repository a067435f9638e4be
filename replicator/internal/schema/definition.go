// Package schema pairs each table in the binlog with its table on the target, and proves that the two agree.
package schema

import (
	"regexp"
	"slices"
	"strings"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// Definition is a table as one server describes it.
type Definition struct {
	ddl.Name
	Type     string // BASE TABLE, VIEW, SEQUENCE or SYSTEM VERSIONED
	Engine   string
	Columns  []Column
	Uniques  []Index // the primary key first, if there is one
	Triggers int

	// IndexExpressions are the parts of its functional indexes.
	IndexExpressions []string
	// Checks counts its CHECK constraints, but for those that come with MariaDB's JSON type.
	Checks      int
	Partitioned bool
}

// Column is one column of a Definition.
type Column struct {
	Name               string
	DataType           string // such as varchar
	FullType           string // such as varchar(20), or enum('a','b')
	Charset, Collation string // empty for binary and for other types
	Bytes              int64  // the most that a string holds
	Precision, Scale   int
	Nullable           bool
	Unsigned           bool
	AutoIncrement      bool
	Generated, Virtual bool
	RowPeriod          bool // the start or the end of a MariaDB row's version
	SelfUpdating       bool // ON UPDATE CURRENT_TIMESTAMP
	Indexed            bool

	// Expression is that of a generated column, as the server prints it. A RowPeriod column has none.
	Expression string
	// HasDefault says that it has a default other than NULL.
	HasDefault bool
	// Default is that value, with no quotes, or else the expression that yields it.
	Default             string
	DefaultIsExpression bool
	defaultInOtherZone  bool
}

// IsStoredGenerated reports whether the server computes the column's value and keeps it in the row.
func (c *Column) IsStoredGenerated() bool { return c.Expression != "" && !c.Virtual }

// Index is a unique index.
type Index struct {
	Name    string
	Columns []int // -1 for an expression
	Prefix  bool  // it holds only the start of some value
	Hashed  bool  // MariaDB keeps it in a hidden column
}

// IsPrimary reports whether x is the primary key.
func (x Index) IsPrimary() bool { return x.Name == "PRIMARY" }

func (d *Definition) column(name string) int {
	return slices.IndexFunc(d.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}

// Column returns the column of a name, which d must have.
func (d *Definition) Column(name string) *Column { return &d.Columns[d.column(name)] }

// Key returns the index that names each row, or nil.
func (d *Definition) Key() *Index {
	for i, x := range d.Uniques {
		loose := func(c int) bool { return c < 0 || d.Columns[c].Nullable || d.Columns[c].Virtual }
		if (x.IsPrimary() || !x.Prefix && !x.Hashed) && !slices.ContainsFunc(x.Columns, loose) {
			return &d.Uniques[i]
		}
	}
	return nil
}

// NormalCharset gives a character set the one name that it has here, whatever a version calls it.
func NormalCharset(name string) string {
	switch name {
	case "utf8":
		return "utf8mb3"
	case "binary":
		return ""
	}
	return name
}

// labels returns the members of an ENUM or SET.
func (c *Column) labels() (labels []string) {
	for _, match := range quotedLabel.FindAllStringSubmatch(c.FullType, -1) {
		labels = append(labels, unescapeLabel.Replace(match[1]))
	}
	return labels
}

var (
	quotedLabel   = regexp.MustCompile(`'((?:[^']|'')*)'`)
	unescapeLabel = strings.NewReplacer("''", "'", `\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00")
)
