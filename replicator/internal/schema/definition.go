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
	Type     string // This is BASE TABLE, VIEW, SEQUENCE or SYSTEM VERSIONED.
	Engine   string
	Columns  []Column
	Uniques  []Index // The primary key comes first, if there is one.
	Triggers int

	// IndexExpressions are the parts of its functional indexes.
	IndexExpressions []string
	// Checks counts its CHECK constraints, except those that come with MariaDB's JSON type.
	Checks int
	// Partitioned is false for PARTITION BY KEY () on MySQL 8, which lists a table as partitioned only if it has an expression.
	Partitioned bool
}

// Column is one column of a Definition.
type Column struct {
	Name               string
	DataType           string // An example is varchar.
	FullType           string // Examples are varchar(20) and enum('a','b').
	Charset, Collation string // Both are empty unless the column holds text.
	Bytes              int64  // This is a string's maximum length.
	Precision, Scale   int
	Nullable           bool
	Unsigned           bool
	AutoIncrement      bool
	Generated, Virtual bool
	RowPeriod          bool // The column is the start or the end of a MariaDB row's version.
	SelfUpdating       bool // The column has ON UPDATE CURRENT_TIMESTAMP.
	Indexed            bool
	Invisible          bool
	CheckedJSON        bool // The column is MariaDB's JSON: a LONGTEXT with a check of its own.

	// Expression is that of a generated column, as the server prints it. A RowPeriod column has none.
	Expression string
	// HasDefault says that the column has a default other than NULL.
	HasDefault bool
	// Default is that value, with no quotes, or else the expression that yields it.
	Default             string
	DefaultIsExpression bool
	// defaultInOtherZone says that Default is a TIMESTAMP as MySQL 8 lists it, in an unknown time zone.
	defaultInOtherZone bool
}

// IsStoredGenerated reports whether the server computes the column's value and keeps it in the row.
func (c *Column) IsStoredGenerated() bool { return c.Expression != "" && !c.Virtual }

// Index is a unique index.
type Index struct {
	Name    string
	Columns []int // A part that is an expression is -1.
	Prefix  bool  // The index holds only the start of some value.
	Hashed  bool  // MariaDB keeps the index in a hidden column.
	// Descending says that some part is kept in descending order.
	Descending bool
}

// IsPrimary reports whether x is the primary key.
func (x Index) IsPrimary() bool { return x.Name == "PRIMARY" }

// column returns the number of the column that has a name, or -1.
func (d *Definition) column(name string) int {
	return slices.IndexFunc(d.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}

// Column returns the column of a name, which d must have.
func (d *Definition) Column(name string) *Column { return &d.Columns[d.column(name)] }

// Key returns the index that identifies each row, or nil.
func (d *Definition) Key() *Index {
	cannotIdentify := func(c int) bool { return c < 0 || d.Columns[c].Nullable || d.Columns[c].Virtual }
	for i, x := range d.Uniques {
		holdsWholeValues := !x.Prefix && !x.Hashed
		if (x.IsPrimary() || holdsWholeValues) && !slices.ContainsFunc(x.Columns, cannotIdentify) {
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
