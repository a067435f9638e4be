package ddl

import "strings"

// Parse reads a statement that ran with the given default database.
func Parse(text, database string, dialect Dialect) *Statement {
	p := parser{lexer: lexer{Dialect: dialect, text: text}, database: database, Statement: &Statement{text: text, dialect: dialect}}
	p.advance()
	p.statement()
	return p.Statement
}

type parser struct {
	*Statement
	lexer    lexer
	database string
	token    token // the next one
	lastEnd  int   // of the token before it
}

func (p *parser) advance() token {
	t := p.token
	p.lastEnd, p.token = t.end, p.lexer.next()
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
		p.Kind, p.Verb, p.Type = Table, Truncate, TableObject
		p.name(Subject)
	case "ANALYZE", "OPTIMIZE", "REPAIR":
		if p.accept("TABLE", "TABLES", "VIEW") {
			p.Kind, p.Verb, p.Type = Table, Maintain, TableObject
			p.list()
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

// data finds the table of a statement that plainly changes only one.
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

var objects = map[string]Kind{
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
		p.guarded = true
	}
	p.guardAt = p.token.start
	switch {
	case noun.is("INDEX"):
		p.Verb = Alter
		p.after("ON", Subject)
	case noun.is("TEMPORARY"):
		p.list()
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
			p.Replaces, p.orReplace = true, span{previous.start, noun.end}
		case noun.is("=", "@", "."): // an algorithm or a definer, which may be spelled like a noun
			p.advance()
		case noun.kind == wordToken:
			p.Kind = objects[strings.ToUpper(noun.text)]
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
	if p.token.is("RETURNS") { // it has no parameters, so it is from a shared library
		p.Kind, p.Type = Local, ""
	}
}

func (p *parser) after(word string, role Role) {
	if p.seek(word) {
		p.advance()
		p.name(role)
	}
}

func (p *parser) identifier() string { return p.decoded(p.advance()).text }

// decoded returns a token with its text in UTF-8.
func (p *parser) decoded(t token) token {
	if text, err := p.dialect.encoding().NewDecoder().String(t.text); err == nil {
		t.text = text
	}
	return t
}

// peek returns the token after the next one.
func (p *parser) peek() token {
	ahead := p.lexer
	return ahead.next()
}

func (p *parser) name(role Role) {
	ref := Ref{Role: role, span: span{start: p.token.start}}
	p.accept(".")
	ref.Name = Name{p.database, p.identifier()}
	if role == Parent && len(p.Refs) > 0 {
		ref.Schema = p.Refs[0].Schema // a parent is looked for beside its child
	}
	if p.accept(".") {
		ref.Name = Name{ref.Table, p.identifier()}
	}
	ref.end = p.lastEnd
	p.Refs = append(p.Refs, ref)
}

func (p *parser) list() {
	for more := true; more; more = p.accept(",") {
		p.name(Subject)
		if p.Verb == Rename {
			p.after("TO", NewName)
		}
	}
}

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
		p.after("ON", Host)
	}
}

func (p *parser) event() {
	p.name(Subject)
	if p.Verb == Drop {
		return
	}
	p.seek("RENAME", "ENABLE", "DISABLE", "COMMENT", "DO")
	if p.accept("RENAME") {
		p.after("TO", NewName)
		p.seek("ENABLE", "DISABLE", "COMMENT", "DO")
	}
	if p.token.is("ENABLE") {
		p.enable = span{p.token.start, p.token.end}
	} else if p.Verb == Create && p.token.is("COMMENT", "DO") {
		p.enable = span{p.token.start, p.token.start}
	}
}

func (p *parser) table() {
	if p.Verb == Drop || p.Verb == Rename {
		p.list()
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
			p.Kind = Data // row format logs the definition alone
			p.query()
			return
		}
		if !p.sequence() {
			p.tableClause(p.advance())
		}
	}
}

func (p *parser) tableClause(t token) {
	switch {
	case t.is("."):
		p.advance() // a keyword after a dot is a name
	case t.is("FOREIGN", "CONSTRAINT"):
		p.ForeignKeys = true
	case t.is("REFERENCES"):
		p.ForeignKeys = true
		p.name(Parent)
	case p.Verb == Create && t.is("START") && p.token.is("TRANSACTION"):
		p.replace(span{t.start, p.token.end}, "") // it would forbid a checkpoint in the same transaction
	case p.Verb == Alter && t.is("CURRENT_TIMESTAMP", "NOW", "LOCALTIME", "LOCALTIMESTAMP", "CURDATE", "CURRENT_DATE", "CURTIME", "CURRENT_TIME"):
		p.UsesClock = true
	case p.Verb == Alter && t.is("RENAME") && !p.token.is("COLUMN", "INDEX", "KEY"):
		p.accept("TO", "AS", "=")
		p.name(NewName)
	case p.Verb == Alter && t.is("TABLE"):
		p.name(Partner)
	}
}
