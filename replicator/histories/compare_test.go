package histories_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// description is a state as lines of text, under headings such as "app.t1 rows". Equal states have equal descriptions.
type description map[string][]string

// detail says how much of a state two servers can be expected to spell alike.
type detail struct {
	sameFlavor  bool
	sameVersion bool
}

var (
	displayWidth = regexp.MustCompile(`(int|year)\(\d+\)`)
	oldSpellings = strings.NewReplacer("utf8mb3", "utf8", "geometrycollection", "geomcollection")
)

func (d detail) column(c column) string {
	dataType, collation := displayWidth.ReplaceAllString(c.dataType, "$1"), oldSpellings.Replace(c.collation)
	if !d.sameFlavor {
		collation, _, _ = strings.Cut(collation, "_") // each flavour has default collations that the other lacks
		if dataType == "longtext" || dataType == "json" {
			dataType, collation = "json", ""
		}
	}
	return fmt.Sprintf("%s %s %s nullable=%t generated=%t auto_increment=%t", c.name, dataType, collation, c.nullable, c.generated, c.autoIncrement)
}

// rows describes the cells of some of a table's columns.
func (d detail) rows(t table, columns []string) []string {
	lines := []string{}
	for _, row := range t.rows {
		var cells []string
		for _, wanted := range columns {
			at, cell := slices.Index(t.columnNames(), wanted), "no such column"
			if at >= 0 && t.columns[at].virtual && !d.sameVersion {
				continue // no server stores it, and MySQL 9 computes a quotient to fewer digits than the others
			}
			if at >= 0 {
				cell = row[at]
			}
			if !d.sameFlavor {
				cell = plainJSON(cell)
			}
			cells = append(cells, fmt.Sprintf("%s%q", wanted, cell))
		}
		lines = append(lines, strings.Join(cells, " "))
	}
	return lines
}

func (t table) columnNames() (names []string) {
	for _, c := range t.columns {
		names = append(names, c.name)
	}
	return names
}

// describe returns a state's description. The expected state says which parts of each table are to be compared.
func (d detail) describe(s state, want expectation) description {
	all := description{"databases": s.databases}
	for n, t := range s.tables {
		if want.ignores(n) {
			continue
		}
		heading := n.String()
		if common, uneven := want.commonColumns[n]; uneven {
			all[heading+" rows"] = d.rows(t, common)
			all[heading+" columns"] = t.columnNames()
			continue
		}
		all[heading+" rows"] = d.rows(t, t.columnNames())
		all[heading+" indexes"] = slices.Collect(maps.Values(t.indexes))
		for i, c := range t.columns {
			all[heading+" columns"] = append(all[heading+" columns"], fmt.Sprintf("%d: %s", i, d.column(c)))
		}
		if d.sameVersion && want.tables[n].created != "" {
			all[heading+" definition"] = strings.Split(strings.ReplaceAll(t.created, ",\n", "\n"), "\n")
		}
	}
	for _, o := range s.objects {
		if !want.ignores(o.name) {
			all["objects"] = append(all["objects"], fmt.Sprintf("%s %s %s %s", o.kind, o.name, o.host, o.body))
		}
	}
	if want.anyDatabases {
		delete(all, "databases")
	}
	return all
}

// differences lists the lines that only one of two states has. It is empty if they are equal.
func (d detail) differences(want expectation, got state) string {
	wanted, found := d.describe(want.state, want), d.describe(got, want)
	var lines []string
	for heading := range wanted {
		for _, line := range without(wanted[heading], found[heading]) {
			lines = append(lines, fmt.Sprintf("%s, missing: %s", heading, line))
		}
	}
	for heading := range found {
		for _, line := range without(found[heading], wanted[heading]) {
			lines = append(lines, fmt.Sprintf("%s, unexpected: %s", heading, line))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// without takes one line of all away for each of some, so that equal rows of a table without a key are counted.
func without(all, some []string) []string {
	left := slices.Clone(all)
	for _, line := range some {
		at := slices.Index(left, line)
		if at >= 0 {
			left = slices.Delete(left, at, at+1)
		}
	}
	return left
}
