package ddl

import "strings"

// ClauseKind is what one clause of an ALTER TABLE does.
type ClauseKind uint8

const (
	// UnknownClause is any clause that this package does not recognise.
	UnknownClause ClauseKind = iota
	AddColumn
	ChangeColumn // MODIFY or CHANGE
	RenameColumn
	DropColumn
	SetDefault // ALTER COLUMN ... SET DEFAULT or DROP DEFAULT
	AddIndex
	RenameIndex
	DropIndex
	// Constraint adds, drops or alters a foreign key, a check or a period.
	Constraint
	// Visibility hides or shows a column or an index.
	Visibility
	ConvertCharset
	RenameTable
	// Hint is ALGORITHM or LOCK.
	Hint
	// TableOption sets options such as ENGINE, or rebuilds the table.
	TableOption
	OrderBy
	// Repartition changes or maintains partitions, and keeps every row.
	Repartition
	// PartitionRows removes or swaps the rows of some partitions.
	PartitionRows
	// Tablespace discards or imports the table's data file.
	Tablespace
	// Versioning adds or drops MariaDB's system versioning.
	Versioning
)

// Alteration is an ALTER TABLE, a CREATE INDEX or a DROP INDEX, as a list of clauses.
type Alteration struct {
	Clauses []Clause
	// Ignore says that it is MariaDB's ALTER IGNORE, which deletes rows that repeat a unique key.
	Ignore bool
}

// Clause is one change to a table.
type Clause struct {
	Kind ClauseKind
	// Name is that of the column or the index. NewName is its name afterwards, which is often the same.
	// For a Hint they are its two words. For other kinds Name may be the first word, or a character set.
	Name, NewName string
	// Optional says that it has IF EXISTS or IF NOT EXISTS, so it may have done nothing.
	Optional bool

	Column ColumnSpec // for AddColumn and ChangeColumn; for SetDefault, only Default and Text
	Index  IndexSpec  // for AddIndex

	// Text spells it as a clause of ALTER TABLE, in the statement's character set.
	Text string
	span
}

// IndexSpec is the definition of an index.
type IndexSpec struct {
	Unique bool
	// Columns has an empty name for a part that is an expression.
	Columns []string
	// Parts is the list in parentheses, in the statement's character set.
	Parts string
}

// PrimaryKey is the Name of a clause on the primary key.
const PrimaryKey = "PRIMARY"

// Alteration reads the clauses of a statement that alters a table. Any other statement has none.
func (s *Statement) Alteration() Alteration {
	if s.Kind != Table || s.Verb != Alter || len(s.Refs) == 0 {
		return Alteration{}
	}
	head, body := s.cutAtSubject()
	switch {
	case head.has("INDEX") && head.has("ON"):
		return Alteration{Clauses: indexStatement(head, body)}
	case head.has("SEQUENCE") && !head.has("TABLE"):
		return Alteration{}
	}
	body.skipWait()
	a := Alteration{Ignore: head.has("IGNORE")}
	for body.more() {
		a.Clauses = append(a.Clauses, readClauses(body.cutClause())...)
	}
	return a
}

// cutAtSubject returns the tokens before the first name, and those after it.
func (s *Statement) cutAtSubject() (head, body tokens) {
	head, body = tokens{Statement: s}, tokens{Statement: s}
	for _, t := range s.tokens().list {
		if t.end <= s.Refs[0].start {
			head.list = append(head.list, t)
		} else if t.start >= s.Refs[0].end && !t.is(";") {
			body.list = append(body.list, t)
		}
	}
	return head, body
}

// skipWait passes over MariaDB's WAIT n or NOWAIT.
func (ts *tokens) skipWait() {
	if ts.accept("WAIT") {
		ts.take()
	}
	ts.accept("NOWAIT")
}

// cutClause takes the next clause, and the comma after it.
func (ts *tokens) cutClause() tokens {
	ownsCommas := ts.peek(1).is("PARTITION") && !ts.peek(0).is("ADD") || ts.peek(0).is("ORDER")
	n := 1
	for ; n < len(ts.list); n++ {
		t, next := ts.list[n], ts.peek(n+1)
		// These two follow the other clauses without a comma.
		startsPartitioning := t.is("PARTITION") && next.is("BY") || t.is("REMOVE") && next.is("PARTITIONING")
		if t.depth == 0 && (startsPartitioning || t.is(",") && !ownsCommas) {
			break
		}
	}
	clause := ts.cut(n)
	ts.accept(",")
	return clause
}

// readClauses reads one clause. It returns several for ADD with a list in parentheses.
func readClauses(ts tokens) []Clause {
	c := Clause{Text: ts.spell(), span: ts.span()}
	verb := ts.take()
	switch {
	case ts.peek(0).is("PARTITION") && !verb.is("PARTITION"):
		c.Kind = partitionClauses[strings.ToUpper(verb.text)]
	case verb.is("ADD"):
		return ts.add(c)
	case verb.is("DROP"):
		ts.drop(&c)
	case verb.is("MODIFY", "CHANGE"):
		ts.change(&c, verb.is("CHANGE"))
	case verb.is("ALTER"):
		ts.alter(&c)
	case verb.is("RENAME"):
		ts.rename(&c)
	case verb.is("CONVERT"):
		ts.convert(&c)
	case verb.is("ALGORITHM", "LOCK"):
		ts.accept("=")
		c.Kind, c.Name, c.NewName = Hint, strings.ToUpper(verb.text), strings.ToUpper(ts.take().text)
	case verb.kind == wordToken:
		c.Name = strings.ToUpper(verb.text)
		c.Kind = otherClauses[c.Name]
	}
	return []Clause{c}
}

// partitionClauses gives the kind for each word that can come before PARTITION.
var partitionClauses = map[string]ClauseKind{
	"ADD": Repartition, "COALESCE": Repartition, "REORGANIZE": Repartition, "REBUILD": Repartition,
	"ANALYZE": Repartition, "CHECK": Repartition, "OPTIMIZE": Repartition, "REPAIR": Repartition,
	"DROP": PartitionRows, "TRUNCATE": PartitionRows, "EXCHANGE": PartitionRows, "CONVERT": PartitionRows,
	"DISCARD": Tablespace, "IMPORT": Tablespace,
}

// otherClauses gives the kind for the first word of each clause that needs no further reading.
var otherClauses = func() map[string]ClauseKind {
	kinds := map[string]ClauseKind{
		"ORDER": OrderBy, "PARTITION": Repartition, "REMOVE": Repartition, "UPGRADE": Repartition,
		"DISCARD": Tablespace, "IMPORT": Tablespace,
	}
	for option := range strings.FieldsSeq(`AUTOEXTEND_SIZE AUTO_INCREMENT AVG_ROW_LENGTH CHARACTER CHAR CHARSET CHECKSUM COLLATE COMMENT
		COMPRESSION CONNECTION DATA DEFAULT DELAY_KEY_WRITE DISABLE ENABLE ENCRYPTED ENCRYPTION ENCRYPTION_KEY_ID ENGINE ENGINE_ATTRIBUTE
		FORCE INDEX INSERT_METHOD KEY_BLOCK_SIZE MAX_ROWS MIN_ROWS PACK_KEYS PAGE_CHECKSUM PAGE_COMPRESSED PAGE_COMPRESSION_LEVEL
		ROW_FORMAT SECONDARY_ENGINE SECONDARY_ENGINE_ATTRIBUTE SECONDARY_LOAD SECONDARY_UNLOAD STATS_AUTO_RECALC STATS_PERSISTENT
		STATS_SAMPLE_PAGES STORAGE TABLE_CHECKSUM TABLESPACE TRANSACTIONAL WITH WITHOUT`) {
		kinds[option] = TableOption
	}
	return kinds
}()

// optional passes over IF EXISTS or IF NOT EXISTS, and reports whether it was there.
func (ts *tokens) optional() bool {
	return ts.acceptAll("IF", "EXISTS") || ts.acceptAll("IF", "NOT", "EXISTS")
}

func (ts *tokens) add(c Clause) []Clause {
	isColumn := ts.accept("COLUMN")
	c.Optional = ts.optional()
	if !ts.peek(0).is("(") {
		ts.addOne(&c, isColumn)
		return []Clause{c}
	}
	var clauses []Clause
	for _, item := range ts.group().splitAtCommas() {
		one := Clause{Optional: c.Optional, Text: "ADD " + item.spell(), span: item.span()}
		item.addOne(&one, false)
		clauses = append(clauses, one)
	}
	return clauses
}

func (ts *tokens) addOne(c *Clause, isColumn bool) {
	switch {
	case !isColumn && ts.acceptAll("SYSTEM", "VERSIONING"):
		c.Kind = Versioning
	case !isColumn && ts.startsPeriod():
		c.Kind = Constraint
	case !isColumn && ts.startsKey():
		ts.addKey(c)
	default:
		c.Kind, c.Name = AddColumn, ts.name()
		c.NewName, c.Column = c.Name, ts.columnSpec()
	}
}

// startsPeriod tells MariaDB's PERIOD FOR from a column named period.
func (ts *tokens) startsPeriod() bool { return ts.peek(0).is("PERIOD") && ts.peek(1).is("FOR", "IF") }

var keyWords = []string{"PRIMARY", "UNIQUE", "INDEX", "KEY", "FULLTEXT", "SPATIAL", "FOREIGN", "CHECK"}

func (ts *tokens) startsKey() bool {
	first := ts.peek(0)
	return first.is(keyWords...) || first.is("CONSTRAINT") || first.is("VECTOR") && ts.peek(1).is("INDEX", "KEY")
}

func (ts *tokens) addKey(c *Clause) {
	if ts.accept("CONSTRAINT") {
		c.Optional = ts.optional()
		if !ts.peek(0).is(keyWords...) {
			c.Name = ts.name()
		}
	}
	kind := ts.take()
	if kind.is("FOREIGN", "CHECK") {
		c.Kind = Constraint
		return
	}
	ts.accept("INDEX", "KEY")
	c.Optional = ts.optional() || c.Optional
	if !ts.peek(0).is("(", "USING") {
		c.Name = ts.name()
	}
	c.Kind, c.Index = AddIndex, ts.indexParts()
	c.Index.Unique = kind.is("PRIMARY", "UNIQUE")
	if kind.is("PRIMARY") {
		c.Name = PrimaryKey
	}
	c.NewName = c.Name
}

func (ts *tokens) indexParts() (x IndexSpec) {
	for ts.more() && !ts.peek(0).is("(") {
		ts.take()
	}
	parts := ts.group()
	x.Parts = "(" + parts.spell() + ")"
	for _, part := range parts.splitAtCommas() {
		if part.peek(0).is("(") {
			x.Columns = append(x.Columns, "")
		} else {
			x.Columns = append(x.Columns, part.name())
		}
	}
	return x
}

func (ts *tokens) drop(c *Clause) {
	switch {
	case ts.acceptAll("PRIMARY", "KEY"):
		c.Kind, c.Name = DropIndex, PrimaryKey
	case ts.acceptAll("SYSTEM", "VERSIONING"):
		c.Kind = Versioning
	case ts.startsPeriod(), ts.peek(0).is("FOREIGN", "CHECK", "CONSTRAINT"):
		c.Kind = Constraint
	case ts.accept("INDEX", "KEY"):
		c.Kind, c.Optional = DropIndex, ts.optional()
		c.Name = ts.name()
	default:
		ts.accept("COLUMN")
		c.Kind, c.Optional = DropColumn, ts.optional()
		c.Name = ts.name()
	}
}

func (ts *tokens) change(c *Clause, renames bool) {
	ts.accept("COLUMN")
	c.Kind, c.Optional = ChangeColumn, ts.optional()
	c.Name = ts.name()
	c.NewName = c.Name
	if renames {
		c.NewName = ts.name()
	}
	c.Column = ts.columnSpec()
}

func (ts *tokens) alter(c *Clause) {
	switch {
	case ts.accept("INDEX", "KEY"):
		c.Kind = Visibility
		return
	case ts.accept("CHECK", "CONSTRAINT"):
		c.Kind = Constraint
		return
	}
	ts.accept("COLUMN")
	c.Optional = ts.optional()
	c.Name = ts.name()
	c.NewName, c.Column.Text = c.Name, ts.spell()
	switch {
	case ts.acceptAll("SET", "DEFAULT"):
		c.Kind, c.Column.Default = SetDefault, ts.expression()
	case ts.acceptAll("DROP", "DEFAULT"):
		c.Kind = SetDefault
	case ts.accept("SET") && ts.accept("VISIBLE", "INVISIBLE"):
		c.Kind = Visibility
	}
}

func (ts *tokens) rename(c *Clause) {
	switch {
	case ts.accept("COLUMN"):
		c.Kind = RenameColumn
	case ts.accept("INDEX", "KEY"):
		c.Kind = RenameIndex
	default:
		c.Kind = RenameTable
		return
	}
	c.Optional = ts.optional()
	c.Name = ts.name()
	ts.accept("TO")
	c.NewName = ts.name()
}

func (ts *tokens) convert(c *Clause) {
	switch {
	case ts.accept("TABLE"):
		c.Kind = PartitionRows
	case ts.accept("TO") && ts.acceptCharset():
		c.Kind, c.Name = ConvertCharset, strings.ToLower(ts.take().text)
	}
}

func (ts *tokens) acceptCharset() bool {
	return ts.accept("CHARSET") || ts.acceptAll("CHARACTER", "SET") || ts.acceptAll("CHAR", "SET")
}

// indexStatement reads CREATE INDEX or DROP INDEX. Head ends with the ON before the table's name.
func indexStatement(head, body tokens) (clauses []Clause) {
	for head.more() && !head.peek(0).is("CREATE", "DROP") {
		head.take() // MariaDB's SET STATEMENT ... FOR
	}
	verb, replaces := head.take(), head.acceptAll("OR", "REPLACE")
	head.accept("ONLINE")
	definition := head.cut(len(head.list) - 1)
	var hints []Clause
	for body.more() {
		body.skipWait()
		switch {
		case body.peek(0).is("ALGORITHM", "LOCK") && body.peek(1).is("="):
			hints = append(hints, readClauses(body.cut(3))...)
		case body.peek(0).is("ALGORITHM", "LOCK"):
			hints = append(hints, readClauses(body.cut(2))...)
		case body.peek(0).is("("):
			definition.list = append(definition.list, body.cut(body.groupSize()).list...)
		case body.more():
			definition.list = append(definition.list, body.take())
		}
	}
	c := Clause{Text: "ADD " + definition.spell()}
	if verb.is("DROP") {
		c.Text = "DROP " + definition.spell()
		definition.drop(&c)
	} else {
		definition.addKey(&c)
	}
	if replaces {
		clauses = append(clauses, Clause{Kind: DropIndex, Name: c.Name, Optional: true, Text: "DROP INDEX IF EXISTS " + head.Quote(c.Name)})
	}
	return append(append(clauses, c), hints...)
}
