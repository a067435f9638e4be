package spelling

import (
	"slices"
	"strconv"
	"strings"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// View reads what SHOW CREATE VIEW prints.
func (r Reader) View(text string) Definition {
	items := read(text)
	definer := find(items, "definer", "=")
	security := find(items, "sql", "security")
	view := find(items, "view")
	query := from(items, view+2)
	if startsWith(query, ".") {
		query = from(query, 2)
	}
	var account string
	for _, it := range items[min(definer+2, security):security] {
		account += it.text
	}
	options := join(items[:definer]) + join(items[min(security, view):view])
	return Definition{{Traits: Traits{Definer: account, Options: options, Body: r.expression(query)}}}
}

// Sequence reads what SHOW CREATE SEQUENCE prints.
func (Reader) Sequence(text string) Definition {
	items := read(text)
	// The settings stand between CREATE SEQUENCE name and ENGINE.
	settings := from(items[:find(items, "engine")], 3)
	return Definition{{Traits: Traits{Body: join(settings)}}}
}

// program is a trigger, a routine or an event. A server keeps its body as it was typed, and a client may drop its comments.
type program struct {
	rest   []ddl.Token // what follows its name
	traits Traits
}

// modesWithNoEffect are gone from MySQL 8, or stand for other modes that are listed beside them.
var modesWithNoEffect = []string{
	"NO_AUTO_CREATE_USER", "NO_FIELD_OPTIONS", "NO_KEY_OPTIONS", "NO_TABLE_OPTIONS",
	"ANSI", "DB2", "MAXDB", "MSSQL", "MYSQL323", "MYSQL40", "POSTGRESQL", "TRADITIONAL",
}

// Modes returns the parts of an sql_mode that have an effect of their own, in the order of their names.
func Modes(sqlMode string) []string {
	modes := slices.DeleteFunc(strings.Split(sqlMode, ","), func(mode string) bool { return slices.Contains(modesWithNoEffect, mode) })
	slices.Sort(modes)
	return modes
}

// readProgram reads up to the name that follows the keyword.
func readProgram(text, sqlMode, keyword string) program {
	modes := Modes(sqlMode)
	tokens := ddl.Tokens(text, ddl.DialectOf(modes))
	p := program{rest: tokens, traits: Traits{SQLMode: strings.Join(modes, ",")}}
	head := program{rest: p.cutThrough(keyword)}
	head.cutThrough("=")
	for _, t := range head.rest {
		p.traits[Definer] += t.Text
	}
	p.skip("body")
	p.skip("if", "not", "exists")
	p.cutName()
	return p
}

// cutThrough returns the tokens before a keyword, and moves past it.
func (p *program) cutThrough(keyword string) []ddl.Token {
	end := slices.IndexFunc(p.rest, func(t ddl.Token) bool { return t.Is(keyword) })
	if end < 0 {
		return nil
	}
	before := p.rest[:end]
	p.rest = p.rest[end+1:]
	return before
}

func (p *program) skip(keywords ...string) {
	if len(p.rest) >= len(keywords) && slices.EqualFunc(p.rest[:len(keywords)], keywords, ddl.Token.Is) {
		p.rest = p.rest[len(keywords):]
	}
}

// cutName moves past a name, and returns it without its database.
func (p *program) cutName() string {
	if len(p.rest) > 2 && p.rest[1].Is(".") {
		p.rest = p.rest[2:]
	}
	if len(p.rest) == 0 {
		return ""
	}
	last := p.rest[0].Text
	p.rest = p.rest[1:]
	return last
}

// words gives tokens without the spaces and comments between them, and without the quotes of names.
func words(tokens []ddl.Token) string {
	var b strings.Builder
	for _, t := range tokens {
		if t.Kind == ddl.String {
			b.WriteByte('s')
		}
		b.WriteString(strconv.Quote(t.Text))
	}
	return b.String()
}

// definition takes all that has not been read as the body.
func (p *program) definition() Definition {
	for len(p.rest) > 0 && p.rest[len(p.rest)-1].Is(";") {
		p.rest = p.rest[:len(p.rest)-1]
	}
	p.traits[Body] += words(p.rest)
	return Definition{{Traits: p.traits}}
}

// Trigger reads what SHOW CREATE TRIGGER prints.
func (Reader) Trigger(text, sqlMode string) Definition {
	p := readProgram(text, sqlMode, "trigger")
	timing := words(p.cutThrough("on"))
	p.traits[Timing] = strings.ToLower(timing + p.cutName())
	p.skip("for", "each", "row")
	return p.definition()
}

// Routine reads what SHOW CREATE prints for a PROCEDURE, FUNCTION or PACKAGE, which is the keyword.
func (r Reader) Routine(keyword, text, sqlMode string) Definition {
	p := readProgram(text, sqlMode, keyword)
	if !strings.EqualFold(keyword, "function") || !slices.ContainsFunc(p.rest, func(t ddl.Token) bool { return t.Is("returns") }) {
		return p.definition()
	}
	// The server prints the result's type itself, up to the end of the line.
	p.traits[Body] = words(p.cutThrough("returns"))
	if len(p.rest) == 0 {
		return p.definition()
	}
	start := p.rest[0].Start
	line, _, _ := strings.Cut(text[start:], "\n")
	p.rest = slices.DeleteFunc(p.rest, func(t ddl.Token) bool { return t.Start < start+len(line) })
	result := parser{Reader: r, rest: read(line)}
	traits := result.dataType("")
	traits[Options] = join(result.rest)
	return append(p.definition(), Part{Key: "result", Label: "its result", Traits: traits})
}

// Event reads what SHOW CREATE EVENT prints. It leaves out whether the event is enabled, since a pipeline disables events.
func (Reader) Event(text, sqlMode string) Definition {
	p := readProgram(text, sqlMode, "event")
	p.traits[Schedule] = words(p.cutThrough("preserve"))
	settings := p.cutThrough("do")
	last := len(settings) - 1
	if last >= 0 && settings[last].Kind == ddl.String {
		p.traits[Comment] = settings[last].Text
	}
	return p.definition()
}
