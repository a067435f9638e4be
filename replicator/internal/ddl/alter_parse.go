package ddl

import "strings"

// cutAtSubject returns the tokens before the first name, and those after it.
func (s *Statement) cutAtSubject() (head, body tokenList) {
	head = tokenList{Statement: s}
	body = tokenList{Statement: s}
	for _, t := range s.tokenize().list {
		if t.end <= s.Refs[0].start {
			head.list = append(head.list, t)
		} else if t.start >= s.Refs[0].end && !t.is(";") {
			body.list = append(body.list, t)
		}
	}
	return head, body
}

// skipWait passes over MariaDB's WAIT n or NOWAIT.
func (ts *tokenList) skipWait() {
	if ts.accept("WAIT") {
		ts.take()
	}
	ts.accept("NOWAIT")
}

// cutClause takes the next clause, and the comma after it.
func (ts *tokenList) cutClause() tokenList {
	// In a list of partitions or of ORDER BY columns, a comma does not end the clause.
	ownsCommas := ts.peek(1).is("PARTITION") && !ts.peek(0).is("ADD") || ts.peek(0).is("ORDER")
	n := 1
	for ; n < len(ts.list); n++ {
		t := ts.list[n]
		next := ts.peek(n + 1)
		// PARTITION BY and REMOVE PARTITIONING follow the other clauses without a comma.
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
func readClauses(ts tokenList) []Clause {
	c := Clause{Text: ts.sqlText(), span: ts.span()}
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
		c.Kind = Hint
		c.Name = strings.ToUpper(verb.text)
		c.NewName = strings.ToUpper(ts.take().text)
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

// acceptIfExists passes over IF EXISTS or IF NOT EXISTS, and reports whether it was there.
func (ts *tokenList) acceptIfExists() bool {
	return ts.acceptAll("IF", "EXISTS") || ts.acceptAll("IF", "NOT", "EXISTS")
}

// add reads what follows ADD: one definition, or a list of them in parentheses.
func (ts *tokenList) add(c Clause) []Clause {
	isColumn := ts.accept("COLUMN")
	c.Optional = ts.acceptIfExists()
	if !ts.peek(0).is("(") {
		ts.addOne(&c, isColumn)
		return []Clause{c}
	}
	var clauses []Clause
	for _, item := range ts.group().splitAtCommas() {
		one := Clause{Optional: c.Optional, Text: "ADD " + item.sqlText(), span: item.span()}
		item.addOne(&one, false)
		clauses = append(clauses, one)
	}
	return clauses
}

func (ts *tokenList) addOne(c *Clause, isColumn bool) {
	switch {
	case !isColumn && ts.acceptAll("SYSTEM", "VERSIONING"):
		c.Kind = Versioning
	case !isColumn && ts.startsPeriod():
		c.Kind = Constraint
	case !isColumn && ts.startsKey():
		ts.addKey(c)
	default:
		c.Kind = AddColumn
		c.Name = ts.name()
		c.NewName = c.Name
		c.Column = ts.columnSpec()
	}
}

// startsPeriod tells MariaDB's PERIOD FOR from a column named period.
func (ts *tokenList) startsPeriod() bool {
	return ts.peek(0).is("PERIOD") && ts.peek(1).is("FOR", "IF")
}

// keyWords are the words that start the definition of an index or a constraint.
var keyWords = []string{"PRIMARY", "UNIQUE", "INDEX", "KEY", "FULLTEXT", "SPATIAL", "FOREIGN", "CHECK"}

func (ts *tokenList) startsKey() bool {
	first := ts.peek(0)
	return first.is(keyWords...) || first.is("CONSTRAINT") || first.is("VECTOR") && ts.peek(1).is("INDEX", "KEY")
}

func (ts *tokenList) addKey(c *Clause) {
	if ts.accept("CONSTRAINT") {
		c.Optional = ts.acceptIfExists()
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
	c.Optional = ts.acceptIfExists() || c.Optional
	if !ts.peek(0).is("(", "USING") {
		c.Name = ts.name()
	}
	c.Kind = AddIndex
	c.Index = ts.indexParts()
	c.Index.Unique = kind.is("PRIMARY", "UNIQUE")
	if kind.is("PRIMARY") {
		c.Name = PrimaryKey
	}
	c.NewName = c.Name
}

func (ts *tokenList) indexParts() (x IndexSpec) {
	for ts.more() && !ts.peek(0).is("(") {
		ts.take()
	}
	parts := ts.group()
	x.Parts = "(" + parts.sqlText() + ")"
	for _, part := range parts.splitAtCommas() {
		if part.peek(0).is("(") {
			x.Columns = append(x.Columns, "")
		} else {
			x.Columns = append(x.Columns, part.name())
		}
	}
	return x
}

func (ts *tokenList) drop(c *Clause) {
	switch {
	case ts.acceptAll("PRIMARY", "KEY"):
		c.Kind = DropIndex
		c.Name = PrimaryKey
	case ts.acceptAll("SYSTEM", "VERSIONING"):
		c.Kind = Versioning
	case ts.startsPeriod(), ts.peek(0).is("FOREIGN", "CHECK", "CONSTRAINT"):
		c.Kind = Constraint
	case ts.accept("INDEX", "KEY"):
		c.Kind = DropIndex
		c.Optional = ts.acceptIfExists()
		c.Name = ts.name()
	default:
		ts.accept("COLUMN")
		c.Kind = DropColumn
		c.Optional = ts.acceptIfExists()
		c.Name = ts.name()
	}
}

func (ts *tokenList) change(c *Clause, renames bool) {
	ts.accept("COLUMN")
	c.Kind = ChangeColumn
	c.Optional = ts.acceptIfExists()
	c.Name = ts.name()
	c.NewName = c.Name
	if renames {
		c.NewName = ts.name()
	}
	c.Column = ts.columnSpec()
}

func (ts *tokenList) alter(c *Clause) {
	switch {
	case ts.accept("INDEX", "KEY"):
		c.Kind = Visibility
		return
	case ts.accept("CHECK", "CONSTRAINT"):
		c.Kind = Constraint
		return
	}
	ts.accept("COLUMN")
	c.Optional = ts.acceptIfExists()
	c.Name = ts.name()
	c.NewName = c.Name
	c.Column.Text = ts.sqlText()
	switch {
	case ts.acceptAll("SET", "DEFAULT"):
		c.Kind = SetDefault
		c.Column.Default = ts.expression()
	case ts.acceptAll("DROP", "DEFAULT"):
		c.Kind = SetDefault
	case ts.accept("SET") && ts.accept("VISIBLE", "INVISIBLE"):
		c.Kind = Visibility
	}
}

func (ts *tokenList) rename(c *Clause) {
	switch {
	case ts.accept("COLUMN"):
		c.Kind = RenameColumn
	case ts.accept("INDEX", "KEY"):
		c.Kind = RenameIndex
	default:
		c.Kind = RenameTable
		return
	}
	c.Optional = ts.acceptIfExists()
	c.Name = ts.name()
	ts.accept("TO")
	c.NewName = ts.name()
}

func (ts *tokenList) convert(c *Clause) {
	switch {
	case ts.accept("TABLE"):
		c.Kind = PartitionRows
	case ts.accept("TO") && ts.acceptCharset():
		c.Kind = ConvertCharset
		c.Name = strings.ToLower(ts.take().text)
	}
}

func (ts *tokenList) acceptCharset() bool {
	return ts.accept("CHARSET") || ts.acceptAll("CHARACTER", "SET") || ts.acceptAll("CHAR", "SET")
}

// indexStatement reads CREATE INDEX or DROP INDEX. Head ends with the ON before the table's name.
func indexStatement(head, body tokenList) (clauses []Clause) {
	for head.more() && !head.peek(0).is("CREATE", "DROP") {
		head.take() // This passes over MariaDB's SET STATEMENT ... FOR.
	}
	verb := head.take()
	replaces := head.acceptAll("OR", "REPLACE")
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
	c := Clause{Text: "ADD " + definition.sqlText()}
	if verb.is("DROP") {
		c.Text = "DROP " + definition.sqlText()
		definition.drop(&c)
	} else {
		definition.addKey(&c)
	}
	if replaces {
		clauses = append(clauses, Clause{Kind: DropIndex, Name: c.Name, Optional: true, Text: "DROP INDEX IF EXISTS " + head.Quote(c.Name)})
	}
	clauses = append(clauses, c)
	return append(clauses, hints...)
}
