package spelling

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// Table reads what SHOW CREATE TABLE prints.
func (r Reader) Table(text string) Definition {
	items := read(text)
	list := slices.IndexFunc(items, func(it item) bool { return it.kind == group })
	r.renameColumns(from(items, max(list, 0)))
	rest := from(items, list+1)
	partitions := find(rest, "partition", "by")
	table := r.tableOptions(rest[:partitions])
	table[Partitioning] = r.partitioning(rest[partitions:])

	definition := Definition{{Traits: table}}
	for _, element := range split(at(items, list).items) {
		if at(element, 0).kind == name {
			definition = append(definition, r.column(element, table[DefaultCollation])...)
		} else {
			definition = append(definition, r.constraint(element))
		}
	}
	return definition
}

// renameColumns applies RenamedColumns, in place, to every quoted name among the items.
func (r Reader) renameColumns(items []item) {
	for i, it := range items {
		r.renameColumns(it.items)
		if it.kind == name {
			items[i].text = cmp.Or(r.RenamedColumns[strings.ToLower(it.text)], it.text)
		}
	}
}

// storageOptions say how rows are stored, and change nothing that a query can see. A counter is left to `pipeline wait`.
var storageOptions = []string{
	"auto_increment", "row_format", "key_block_size", "pack_keys", "checksum", "page_checksum", "delay_key_write", "transactional",
	"min_rows", "max_rows", "avg_row_length", "stats_persistent", "stats_auto_recalc", "stats_sample_pages", "autoextend_size",
	"compression", "page_compressed", "page_compression_level", "tablespace", "storage", "directory", "nodegroup",
}

// setting cuts NAME [=] VALUE off the front of some items.
func setting(items []item) (key string, value item, rest []item) {
	if at(items, 1).is("=") {
		return strings.ToLower(items[0].text), at(items, 2), from(items, 3)
	}
	return strings.ToLower(items[0].text), at(items, 1), from(items, 2)
}

// IsStorageOption reports whether a table's or an index's option changes nothing that a query can see.
func IsStorageOption(name string) bool { return slices.Contains(storageOptions, strings.ToLower(name)) }

func isStorageOption(it item) bool { return IsStorageOption(it.text) }

func (r Reader) tableOptions(items []item) Traits {
	traits := Traits{}
	var others []item
	for len(items) > 0 {
		first := items[0]
		key, value, rest := setting(items)
		switch {
		case first.is("default", "data", "index"): // It only leads up to the option's name.
			rest = items[1:]
		case key == "charset":
			traits[DefaultCollation] = r.DefaultCollations[value.text]
		case key == "collate":
			traits[DefaultCollation] = value.text
		case key == "engine":
			traits[Engine] = value.text
		case key == "comment":
			traits[Comment] = value.text
		case key == "encryption" && strings.EqualFold(value.text, "N"), isStorageOption(first):
		default:
			others = append(others, first)
			rest = items[1:]
		}
		items = rest
	}
	traits[Options] = join(others)
	return traits
}

// serverGivenName matches the names that servers make up for constraints, each in its own way.
var serverGivenName = regexp.MustCompile(`_(chk|ibfk)_\d+$|^CONSTRAINT_\d+$|^\d+$`)

// IsServerGivenName reports whether a constraint's name is one that a server makes up.
func IsServerGivenName(name string) bool { return serverGivenName.MatchString(name) }

func (r Reader) constraint(items []item) Part {
	label := ""
	if startsWith(items, "constraint") {
		label = at(items, 1).text
		items = from(items, 2)
	}
	var part Part
	kind := "check"
	switch {
	case startsWith(items, "check"):
		part = r.check(at(items, 1), from(items, 2))
	case startsWith(items, "foreign", "key"):
		part = r.foreignKey(items[2:])
		kind = "foreign key"
	case at(items, find(items, "key")).kind != none:
		return r.index(items)
	default:
		return Part{Key: join(items), Label: "a " + strings.ToUpper(at(items, 0).text) + " clause"}
	}
	part.Label = kind + " " + label
	if !IsServerGivenName(label) {
		part.Key = strings.ToLower(part.Label)
	}
	return part
}

// check returns a part that is matched by what it says.
func (r Reader) check(expression item, options []item) Part {
	traits := Traits{Condition: condition(at(r.parse([]item{expression}), 0)).String(), Options: join(options)}
	return Part{Key: fmt.Sprint(traits), Traits: traits}
}

// foreignKey returns a part that is matched by its columns and its parent.
func (r Reader) foreignKey(items []item) Part {
	columns := at(items, 0)
	parent := ddl.Name{Schema: r.Schema, Table: at(items, 2).text}
	rest := from(items, 3)
	if startsWith(rest, ".") {
		parent = ddl.Name{Schema: parent.Table, Table: at(rest, 1).text}
		rest = from(rest, 2)
	}
	actions := join(from(rest, 1))
	for _, usual := range []string{"on delete restrict", "on delete no action", "on update restrict", "on update no action"} {
		actions = strings.TrimSpace(strings.Replace(actions, usual, "", 1))
	}
	traits := Traits{KeyColumns: columns.String(), Parent: r.rename(parent).Quoted() + at(rest, 0).String(), Actions: actions}
	return Part{Key: traits[KeyColumns] + traits[Parent], Traits: traits}
}

func (r Reader) index(items []item) Part {
	key := find(items, "key")
	kind := strings.TrimSpace(join(items[:key]) + " index")
	rest := items[key+1:]
	part := Part{Key: "primary key", Label: "the primary key", Traits: Traits{Type: kind}}
	if at(rest, 0).kind == name {
		part.Key = "index " + strings.ToLower(rest[0].text)
		part.Label = kind + " " + rest[0].text
		rest = rest[1:]
	}
	for i, column := range split(at(rest, 0).items) {
		if at(column, len(column)-1).is("desc") {
			column = column[:len(column)-1]
			part.Traits[SortOrder] += fmt.Sprint(i, " ")
		}
		part.Columns = append(part.Columns, strings.ToLower(at(column, 0).text))
		part.Traits[KeyColumns] += r.expression(column) + ","
	}
	rest = from(rest, 1)
	for len(rest) > 0 {
		_, value, after := setting(rest)
		first := rest[0]
		switch {
		case first.is("comment"):
			part.Traits[Comment] = value.text
		case first.is("using"), isStorageOption(first): // InnoDB builds the same index whatever USING says.
		case first.is("ignored"): // It is MariaDB's word for it.
			part.Traits[Options] += "invisible "
			after = rest[1:]
		default:
			part.Traits[Options] += first.String() + " "
			after = rest[1:]
		}
		rest = after
	}
	return part
}

func (r Reader) partitioning(items []item) string {
	var clause []item
	for i, it := range items {
		before := at(items, i-1)
		switch {
		case it.kind != group:
			clause = append(clause, it)
		case at(it.items, 0).is("partition"):
			clause = append(clause, partitionList(it.items, find(clause, "partitions") < len(clause))...)
		case before.is("range", "list", "hash"):
			clause = append(clause, item{kind: group, items: r.parse(quoteNames(it.items))})
		default:
			clause = append(clause, item{kind: group, items: quoteNames(it.items)})
		}
	}
	return join(clause)
}

// quoteNames makes names of the bare words in an expression, which MySQL 5.7 keeps as it was typed.
func quoteNames(items []item) []item {
	quoted := slices.Clone(items)
	for i, it := range quoted {
		switch {
		case it.kind == group:
			quoted[i].items = quoteNames(it.items)
		case it.kind == word && levels[it.text] == 0 && !it.is(",", "~") && at(items, i+1).kind != group:
			quoted[i].kind = name
		}
	}
	return quoted
}

// partitionList gives a list of partitions with the usual names and nothing else as PARTITIONS N.
func partitionList(items []item, hasCount bool) []item {
	items = withoutStorage(items)
	partitions := split(items)
	for i, partition := range partitions {
		if len(partition) != 2 || partition[1].text != fmt.Sprint("p", i) {
			return []item{{kind: group, items: items}}
		}
	}
	if hasCount {
		return nil
	}
	return []item{{kind: word, text: "partitions"}, {kind: number, text: fmt.Sprint(len(partitions))}}
}

func withoutStorage(items []item) []item {
	var kept []item
	for len(items) > 0 {
		first, rest := items[0], items[1:]
		switch {
		case at(kept, len(kept)-1).is("partition", "subpartition"):
			kept = append(kept, item{kind: name, text: strings.ToLower(first.text)})
		case first.is("data", "index"):
		case first.is("engine"), first.kind == word && isStorageOption(first):
			_, _, rest = setting(items)
		case first.kind == group:
			kept = append(kept, item{kind: group, items: withoutStorage(first.items)})
		default:
			kept = append(kept, first)
		}
		items = rest
	}
	return kept
}
