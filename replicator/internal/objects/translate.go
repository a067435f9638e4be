package objects

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/spelling"
)

// translate edits a table's text, so that it means to the target what it meant to the source.
func (p *planner) translate(t *table) {
	p.checkCollations(t)
	for i, column := range t.columns {
		t.columns[i] = p.translateColumn(p.translateCalls(p.translateStrings(column)))
	}
	for i, constraint := range t.constraints {
		t.constraints[i] = p.translateConstraint(t, p.translateCalls(p.translateStrings(constraint)))
	}
	converts := !p.Target.Transactional[t.engine()]
	if converts {
		t.convertToInnoDB()
	}
	t.options = p.translateOptions(p.translateStrings(t.options), converts)
	if t.options.option("ENCRYPTION").last().Text == "Y" {
		t.warn("load a keyring on the target before the copy starts", "it is encrypted, and the target refuses that unless it has a keyring")
	}
}

// translateStrings rewrites the strings that the target would not read as they are printed.
func (p *planner) translateStrings(ws words) words {
	for i := len(ws) - 1; i >= 0; i-- {
		isPlain := !strings.ContainsFunc(ws[i].sql, func(r rune) bool { return r > unicode.MaxASCII || r == '\\' })
		if ws[i].Kind != ddl.String || isPlain {
			continue
		}
		value := spelling.Unescape(ws[i].Text)
		charset, isIntroduced := strings.CutPrefix(ws.at(i-1).sql, "_")
		// MariaDB stores such a string in an expression with its bytes spelled out and its quotes bare, and then reads that as text.
		isGarbled := isIntroduced && p.Target.Flavor == server.MariaDB
		switch {
		case isGarbled && strings.HasPrefix(charset, "utf8"):
			ws = ws.replaced(i-1, i+1, literal(value))
		case isGarbled:
			ws = ws.replaced(i-1, i+1, fmt.Sprintf("convert(x'%x' using %s)", value, charset))
		case !utf8.ValidString(value):
			ws = ws.replaced(i, i+1, literal(value))
		}
	}
	return ws
}

// translateCalls gives older servers the operator REGEXP, which MySQL 8 prints as a function that only it has.
func (p *planner) translateCalls(ws words) words {
	if !p.SourceInfo.IsMySQL(8, 0, 0) || p.Target.IsMySQL(8, 0, 0) {
		return ws
	}
	for i := len(ws) - 1; i >= 0; i-- {
		if !ws[i:].startsWith("regexp_like", "(") {
			continue
		}
		arguments := ws[i:].list()
		if len(arguments) == 2 {
			ws = ws.replaced(i, ws.after(i+1), fmt.Sprintf("((%s) regexp (%s))", arguments[0], arguments[1]))
		}
	}
	return ws
}

var escapes = strings.NewReplacer(`'`, `''`, `\`, `\\`, "\x00", `\0`)

// literal writes a value as a string, which a server converts to its column's character set. Other bytes stay as they are.
func literal(value string) string {
	if !utf8.ValidString(value) {
		return fmt.Sprintf("x'%x'", value)
	}
	return "'" + escapes.Replace(value) + "'"
}

// checkCollations names the first column whose collation the target lacks.
func (p *planner) checkCollations(t *table) {
	for _, part := range t.Widest.Definition {
		name := part.Traits[spelling.ColumnCollation]
		switch {
		case name == "" || p.collations.known[name] != "":
			continue
		case p.collations.onTarget(name) == "":
			t.refuse("give the source's columns a collation that both servers have; or "+fixByHand, "the target lacks the collation %s of %s", name, part.Label)
		default:
			t.warn("`verify` will report it; to avoid that, give the source's columns a collation that both servers have",
				"the target lacks the collation %s of %s, and gets its nearest, %s", name, part.Label, p.collations.onTarget(name))
		}
		return
	}
}

// translateCollation spells out a collation that the source leaves unsaid, where the target would take another.
// The character set's name ends at the given index.
func (p *planner) translateCollation(ws words, charset string, charsetEnd int) words {
	start := ws.find("COLLATE")
	end := ws.optionEnd(start)
	name := ws.at(end - 1).Text
	if start == len(ws) {
		implied, differs := p.collations.implied(charset)
		if !differs {
			return ws
		}
		name, start, end = implied, charsetEnd, charsetEnd
	}
	if p.collations.onTarget(name) == "" {
		return ws.replaced(start, end, "") // No column has it, or checkCollations has refused the table.
	}
	return ws.replaced(start, end, "COLLATE `"+p.collations.onTarget(name)+"`")
}

func (p *planner) translateColumn(column words) words {
	if p.SourceInfo.Flavor == server.MariaDB && p.Target.Flavor == server.MySQL {
		column = fromMariaDB(column)
	}
	if column.at(1).Is("geomcollection") && !p.Target.IsMySQL(8, 0, 0) {
		column = column.replaced(1, 2, "geometrycollection")
	}
	charset := column.find("CHARACTER", "SET") + 2
	return p.translateCollation(column, column.at(charset).Text, charset+1)
}

// fromMariaDB spells one of MariaDB's columns for MySQL.
func fromMariaDB(column words) words {
	column = column.without("COMPRESSED")
	// JSON is MariaDB's name for this type and this check.
	const jsonType = "longtext CHARACTER SET utf8mb4 COLLATE utf8mb4_bin"
	check := column.find("CHECK")
	if strings.HasPrefix(column.from(1).String(), jsonType) && column.from(check).String() == "CHECK (json_valid("+column[0].sql+"))" {
		column = column[:check].replaced(1, 1+len(strings.Fields(jsonType)), "json")
	}
	start, end := defaultOf(column)
	if start < end && needsParentheses(column.at(1).Text, column[start:end]) {
		column = column.replaced(start, end, "("+column[start:end].String()+")")
	}
	return column
}

// needsParentheses reports whether MySQL takes a default only as an expression.
func needsParentheses(dataType string, value words) bool {
	first := value[0]
	switch {
	case first.Is("NULL"), first.Is("("):
		return false
	case dataType == "timestamp" || dataType == "datetime":
		return first.Kind != ddl.String && !first.Is("current_timestamp")
	}
	isLong := strings.HasSuffix(dataType, "text") || strings.HasSuffix(dataType, "blob") || dataType == "json"
	return isLong || first.Kind == ddl.QuotedName || value.has("(")
}

func (p *planner) translateConstraint(t *table, c words) words {
	switch {
	case c.has("CHECK") && p.Target.Flavor == server.MySQL && !p.Target.IsMySQL(8, 0, 16):
		t.warn("`verify` will report it; use a later version as the target", "the target ignores its check %s", c.at(1).Text)
	case c.has("INVISIBLE") && p.Target.Flavor == server.MariaDB:
		return c.replaced(c.find("INVISIBLE"), c.find("INVISIBLE")+1, "IGNORED")
	case c.has("IGNORED") && p.Target.Flavor == server.MySQL:
		return c.replaced(c.find("IGNORED"), c.find("IGNORED")+1, "INVISIBLE")
	case c.has("USING", "HASH") && c.startsWith("UNIQUE") && t.engine() == "InnoDB" && p.SourceInfo.Flavor != p.Target.Flavor:
		if p.Target.Flavor == server.MariaDB {
			return c.without("USING", "HASH") // MySQL ignores these words, and MariaDB would add a hidden column.
		}
		t.refuse(fixByHand, "its unique key %s is a hash of long values, which only MariaDB has", c.at(2).Text)
	}
	return c
}

// convertToInnoDB prepares a table whose engine the target lacks, or has without transactions.
func (t *table) convertToInnoDB() {
	t.warn("the source's writes to it wait while it is read; to avoid that, convert it to InnoDB there first",
		"it has the engine %s, and gets InnoDB on the target, since a pipeline needs transactions", t.engine())
	if t.engine() == "MEMORY" {
		for i, c := range t.constraints {
			t.constraints[i] = c.without("USING", "HASH")
		}
	}
	for _, column := range t.columns {
		leadsIndex := func(c words) bool { return isIndex(c) && firstColumn(c) == strings.ToLower(column[0].Text) }
		if column.has("AUTO_INCREMENT") && !slices.ContainsFunc(t.constraints, leadsIndex) {
			t.refuse(fixByHand, "InnoDB needs an index that starts with its AUTO_INCREMENT column %s", column[0].Text)
		}
	}
}

// translateOptions edits the options of a table and of its partitions. It leaves out the source's own places for files.
// Another engine or flavour also gets none of the options that say how rows are stored.
func (p *planner) translateOptions(options words, converts bool) words {
	dropsStorage := converts || p.SourceInfo.Flavor != p.Target.Flavor
	for i := len(options) - 1; i >= 0; i-- {
		w, end := options[i], options.optionEnd(i)
		isAssigned := options.at(i + 1).Is("=")
		switch {
		case w.Is("ENGINE") && isAssigned && converts:
			options = options.replaced(i, end, "ENGINE=InnoDB")
		case w.Is("DIRECTORY") && isAssigned && i > 0:
			i-- // DATA or INDEX comes before it.
			options = options.replaced(i, end, "")
		case w.Is("TABLESPACE") && options.at(end-1).Kind == ddl.QuotedName,
			w.Is("ENCRYPTION") && options.at(end-1).Text == "N" && dropsStorage,
			isAssigned && dropsStorage && spelling.IsStorageOption(w.Text) && !w.Is("AUTO_INCREMENT"):
			options = options.replaced(i, end, "")
		}
	}
	charset := options.find("CHARSET")
	end := options.optionEnd(charset)
	return p.translateCollation(options, options[charset:end].last().Text, end)
}
