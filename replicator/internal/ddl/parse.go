package ddl

import "strings"

// Parse reads a statement that ran with the given default database.
func Parse(text, database string, dialect Dialect) *Statement {
	p := parser{
		Statement: &Statement{text: text, dialect: dialect},
		lexer:     lexer{Dialect: dialect, text: text},
		database:  database,
	}
	p.advance()
	p.statement()
	return p.Statement
}

// parser fills in a Statement. Each of its methods reads the part of the grammar that it is named for.
type parser struct {
	*Statement
	lexer    lexer
	database string
	token    token // This is the next token to be read.
	lastEnd  int   // This is where the token before it ends.
}

// advance returns the next token, and moves past it.
func (p *parser) advance() token {
	t := p.token
	p.lastEnd = t.end
	p.token = p.lexer.next()
	return t
}

func (p *parser) more() bool { return p.token.kind != endToken }

// accept passes over the next token if it is one of words.
func (p *parser) accept(words ...string) bool {
	if !p.token.is(words...) {
		return false
	}
	p.advance()
	return true
}

func (p *parser) skipAll(words ...string) {
	for p.token.is(words...) {
		p.advance()
	}
}

// seek moves to the next of words outside parentheses, and reports whether there is one.
func (p *parser) seek(words ...string) bool {
	for p.more() && (p.token.depth != 0 || !p.token.is(words...)) {
		p.advance()
	}
	return p.more()
}

func (p *parser) statement() {
	first := p.advance()
	p.verbAt = span{first.start, first.end}
	switch strings.ToUpper(first.text) {
	case "CREATE":
		p.object(Create)
	case "ALTER":
		p.object(Alter)
	case "DROP":
		p.object(Drop)
	case "RENAME":
		p.object(Rename)
	case "TRUNCATE":
		p.accept("TABLE")
		p.setTableVerb(Truncate)
		p.name(Subject)
	case "ANALYZE", "OPTIMIZE", "REPAIR":
		if p.accept("TABLE", "TABLES", "VIEW") {
			p.setTableVerb(Maintain)
			p.nameList()
		}
	case "GRANT", "REVOKE":
		p.Kind = Account
	case "FLUSH", "INSTALL", "UNINSTALL", "":
		p.Kind = Local
	case "SET":
		if p.token.is("PASSWORD", "DEFAULT") {
			p.Kind = Account
		} else if p.accept("STATEMENT") && p.seek("FOR") && p.accept("FOR") && !p.token.is("SET") {
			p.statement()
		}
	case "INSERT", "REPLACE", "UPDATE", "DELETE":
		p.data(first)
	}
}

func (p *parser) setTableVerb(verb Verb) {
	p.Kind = Table
	p.Type = TableObject
	p.Verb = verb
}

// data reads an INSERT, REPLACE, UPDATE or DELETE. It names a Subject only if the statement plainly changes one table.
func (p *parser) data(verb token) {
	p.skipAll("LOW_PRIORITY", "DELAYED", "HIGH_PRIORITY", "QUICK", "IGNORE", "INTO")
	if verb.is("DELETE") && !p.accept("FROM") {
		return
	}
	p.name(Subject)
	if verb.is("UPDATE", "DELETE") && p.more() && !p.token.is("SET", "WHERE", "ORDER", "LIMIT") {
		p.Refs = nil
		return
	}
	p.query()
}

// kindsByNoun gives the Kind for each word that can follow CREATE, ALTER, DROP or RENAME.
var kindsByNoun = map[string]Kind{
	"DATABASE": Database, "SCHEMA": Database, "TABLE": Table, "TABLES": Table, "SEQUENCE": Table, "INDEX": Table,
	"VIEW": View, "TRIGGER": Trigger, "EVENT": Event, "PROCEDURE": Routine, "FUNCTION": Routine, "PACKAGE": Routine, "LIBRARY": Routine,
	"TABLESPACE": Shared, "LOGFILE": Shared, "REFERENCE": Shared, "USER": Account, "ROLE": Account,
	"TEMPORARY": Local, "SERVER": Local, "INSTANCE": Local, "RESOURCE": Local,
}

// object reads what follows CREATE, ALTER, DROP or RENAME.
func (p *parser) object(verb Verb) {
	p.Verb = verb
	noun := p.noun()
	if p.accept("IF") {
		p.skipAll("NOT", "EXISTS")
		p.hasIfExists = true
	}
	p.ifExistsAt = p.token.start
	switch {
	case noun.is("INDEX"):
		p.Verb = Alter
		p.nameAfter("ON", Subject)
	case noun.is("TEMPORARY"):
		p.nameList()
		for p.more() && !p.token.is("SELECT") {
			p.advance()
		}
		p.query()
	case p.Kind == Database:
		p.databaseName()
	case p.Kind == Table || p.Kind == View:
		p.table()
	case p.Kind == Trigger:
		p.trigger()
	case p.Kind == Routine:
		p.routine()
	case p.Kind == Event:
		p.event()
	}
}

// noun reads up to the word that says what kind of object follows, and returns that word.
func (p *parser) noun() (noun token) {
	for p.Kind == Data && p.more() {
		previous := noun
		noun = p.advance()
		switch {
		case noun.is("REPLACE") && previous.is("OR"):
			p.Replaces = true
			p.orReplace = span{previous.start, noun.end}
		case noun.is("=", "@", "."): // An algorithm or a definer follows, and it may look like a noun.
			p.advance()
		case noun.kind == wordToken:
			p.Kind = kindsByNoun[strings.ToUpper(noun.text)]
		}
	}
	p.Type = objectTypes[p.Kind]
	switch {
	case noun.is("TEMPORARY"):
		p.Type = TemporaryTable
		p.advance()
	case noun.is("PACKAGE") && p.accept("BODY"):
		p.Type = "PACKAGE BODY"
	case p.Kind == Routine:
		p.Type = ObjectType(strings.ToUpper(noun.text))
	}
	return noun
}

func (p *parser) routine() {
	p.name(Subject)
	if p.token.is("RETURNS") { // A function with no list of parameters is loaded from a shared library.
		p.Kind = Local
		p.Type = ""
	}
}

// nameAfter reads the name that follows the next occurrence of a word.
func (p *parser) nameAfter(word string, role Role) {
	if p.seek(word) {
		p.advance()
		p.name(role)
	}
}

func (p *parser) identifier() string { return p.decoded(p.advance()).text }

// decoded returns a token with its text in UTF-8.
func (p *parser) decoded(t token) token {
	t.text = p.dialect.decode(t.text)
	return t
}

// peek returns the token after the next one.
func (p *parser) peek() token {
	ahead := p.lexer
	return ahead.next()
}

// name reads an object's name, with or without its database, and adds it to Refs.
func (p *parser) name(role Role) {
	ref := Ref{Role: role, span: span{start: p.token.start}}
	p.accept(".")
	ref.Name = Name{p.database, p.identifier()}
	if role == Parent && len(p.Refs) > 0 {
		ref.Schema = p.Refs[0].Schema // A server looks for a parent in its child's database.
	}
	if p.accept(".") {
		ref.Name = Name{ref.Table, p.identifier()}
	}
	ref.end = p.lastEnd
	p.Refs = append(p.Refs, ref)
}

// nameList reads names with commas between them, or the pairs of a RENAME.
func (p *parser) nameList() {
	for more := true; more; more = p.accept(",") {
		p.name(Subject)
		if p.Verb == Rename {
			p.nameAfter("TO", NewName)
		}
	}
}

// databaseName reads a database's name. ALTER DATABASE may leave it out, and then means the default database.
func (p *parser) databaseName() {
	ref := Ref{Name: Name{Schema: p.database}, span: span{p.token.start, p.token.start}}
	if p.Verb != Alter || !p.token.is("DEFAULT", "CHARACTER", "CHARSET", "COLLATE", "ENCRYPTION", "READ", "COMMENT") {
		ref.Schema = p.identifier()
		ref.end = p.lastEnd
	}
	p.Refs = append(p.Refs, ref)
}

func (p *parser) trigger() {
	p.name(Subject)
	if p.Verb == Create {
		p.database = p.Refs[0].Schema
		p.nameAfter("ON", Host)
	}
}

func (p *parser) event() {
	p.name(Subject)
	if p.Verb == Drop {
		return
	}
	p.seek("RENAME", "ENABLE", "DISABLE", "COMMENT", "DO")
	if p.accept("RENAME") {
		p.nameAfter("TO", NewName)
		p.seek("ENABLE", "DISABLE", "COMMENT", "DO")
	}
	switch {
	case p.token.is("ENABLE"):
		p.enable = span{p.token.start, p.token.end}
	case p.token.is("DISABLE") && p.peek().is("ON"): // Not every version knows both SLAVE and REPLICA.
		first := p.advance()
		p.advance()
		p.enable = span{first.start, p.token.end}
	case p.Verb == Create && p.token.is("COMMENT", "DO"):
		p.enable = span{p.token.start, p.token.start}
	}
}

func (p *parser) table() {
	if p.Verb == Drop || p.Verb == Rename {
		p.nameList()
		return
	}
	p.name(Subject)
	if p.Kind == View {
		p.seek("AS")
		p.query()
		return
	}
	p.accept("(")
	if p.Verb == Create && p.accept("LIKE") {
		p.name(Model)
	}
	for p.more() {
		if p.Verb == Create && p.token.is("SELECT") {
			p.Kind = Data // This is statement format, since row format logs the definition without its SELECT.
			p.query()
			return
		}
		if !p.sequence() {
			p.tableClause(p.advance())
		}
	}
}

// tableClause notes what a token of a CREATE TABLE or an ALTER TABLE says of other tables and of the clock.
func (p *parser) tableClause(t token) {
	switch {
	case t.is("."):
		p.advance() // A keyword after a dot is a name.
	case t.is("FOREIGN", "CONSTRAINT"):
		p.ForeignKeys = true
	case t.is("REFERENCES"):
		p.ForeignKeys = true
		p.name(Parent)
	case p.Verb == Create && t.is("START") && p.token.is("TRANSACTION"):
		// MySQL adds these words to a CREATE ... SELECT. They would forbid a checkpoint in the same transaction.
		p.replace(span{t.start, p.token.end}, "")
	case p.Verb == Alter && t.is("CURRENT_TIMESTAMP", "NOW", "LOCALTIME", "LOCALTIMESTAMP", "CURDATE", "CURRENT_DATE", "CURTIME", "CURRENT_TIME"):
		p.UsesClock = true
	case p.Verb == Alter && t.is("RENAME") && !p.token.is("COLUMN", "INDEX", "KEY"):
		p.accept("TO", "AS", "=")
		p.name(NewName)
	case p.Verb == Alter && t.is("TABLE"):
		p.name(Partner)
	}
}
