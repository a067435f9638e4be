package verify

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/spelling"
)

// findingsOn returns the findings on one match whose definitions have been read.
func (o *objects) findingsOn(m *match) []Finding {
	var findings []Finding
	switch {
	case len(m.sources) == 0:
		findings = []Finding{o.surplus(m.target)}
	case m.target == nil:
		findings = []Finding{o.missing(m)}
	default:
		findings = o.unreadable(m)
		if findings == nil {
			findings = append(o.differences(m), o.eventStatus(m)...)
		}
	}
	for i := range findings {
		findings[i].Object = m.key
		findings[i].Sources = m.sourceNames()
	}
	return findings
}

// noSuchTable is also what the comparison of rows says.
const noSuchTable = "the target has no such table"

func (o *objects) missing(m *match) Finding {
	if m.key.Kind == Trigger && o.TriggersWait {
		return Finding{Verdict: Noted, Text: "the target does not have it yet; `truelag pipeline cutover` creates it"}
	}
	f := Finding{Verdict: Differs, Text: "the target has no such " + string(m.key.Kind)}
	if m.key.Kind == Table && !o.targetAccess.sees(&entry{Object: m.key}) {
		f.Text += ", or hides it from " + o.Target.Account
	}
	return f
}

func (o *objects) surplus(e *entry) Finding {
	isOwnDatabase := e.Kind == Database && len(o.Rules.Include) == 0
	if isOwnDatabase || mayStay(o.Rules, e) {
		return Finding{Verdict: Noted, Text: "only the target has it"}
	}
	f := Finding{Verdict: Differs, Text: "only the target has it"}
	if e.Kind.family() == Table {
		f.Fix = "if it is the target's own, exclude it"
	}
	return f
}

func (o *objects) unreadable(m *match) []Finding {
	var findings []Finding
	for _, e := range m.sources {
		if e.unreadable != "" {
			findings = append(findings, Finding{Verdict: NotCompared, Text: "the source does not show its definition", Fix: e.unreadable})
		}
	}
	if m.target.unreadable != "" {
		findings = append(findings, Finding{Verdict: NotCompared, Text: "the target does not show its definition", Fix: m.target.unreadable})
	}
	return findings
}

// differences compares each of the sources with the target. A merged table has the parts of all its shards.
func (o *objects) differences(m *match) []Finding {
	sources, target := o.parse(m)
	isMerged := len(sources) > 1
	var findings []Finding
	lackedBy := map[string]int{} // It counts the shards that lack each of the target's parts.
	for i, source := range sources {
		name := m.sources[i].Name
		for _, d := range spelling.Compare(source, target) {
			if o.isHarmless(d) || isMerged && isRenamed(d, source, target) {
				continue
			}
			if d.Surplus {
				lackedBy[d.Part.Key]++
				if lackedBy[d.Part.Key] < len(sources) {
					continue
				}
			}
			f := o.classify(d, source)
			switch {
			case isMerged && awaitsAlter(d, sources, target):
				f = Finding{Verdict: Noted, Text: d.String() + "; some shards have had an ALTER that others have not"}
			case d.Trait == spelling.Partitioning && d.Source != "" && d.Target != "" && keepsPartitions(o.Rules.Map(name)):
				f = Finding{Verdict: Noted, Text: d.String() + "; a filter keeps the partitions that the source drops"}
			}
			if !slices.ContainsFunc(findings, func(other Finding) bool { return other.Text == f.Text }) {
				findings = append(findings, f)
			}
		}
	}
	return findings
}

// parse returns the definitions of a match, with the source's tables and columns under the target's names.
func (o *objects) parse(m *match) (sources []spelling.Definition, target spelling.Definition) {
	acrossVersions := !sameSeries(o.SourceInfo, o.Target.Info)
	routed := func(table ddl.Name) ddl.Name { return o.Target.Stored(o.Rules.Map(table).To) }
	for _, e := range m.sources {
		sources = append(sources, e.definition(spelling.Reader{
			Schema:            e.Name.Schema,
			DefaultCollations: o.source.defaultCollations,
			AcrossVersions:    acrossVersions,
			Rename:            routed,
			RenamedColumns:    o.renames[e.Name],
		}))
	}
	target = m.target.definition(spelling.Reader{
		Schema:            m.target.Name.Schema,
		DefaultCollations: o.target.defaultCollations,
		AcrossVersions:    acrossVersions,
		Rename:            o.Target.Stored,
	})
	return sources, target
}

// keepsPartitions reports whether a filter passes over DROP PARTITION.
func keepsPartitions(m rules.Mapping) bool { return m.Skips(rules.Drop) || m.Skips(rules.Truncate) }

func sameSeries(a, b server.Info) bool {
	return a.Flavor == b.Flavor && a.Version[0] == b.Version[0] && a.Version[1] == b.Version[1]
}

// isRenamed reports whether the other side has an index or a constraint like this one, under another name.
// Shards in one database must name their foreign keys differently.
func isRenamed(d spelling.Difference, source, target spelling.Definition) bool {
	other := source
	if d.Missing {
		other = target
	}
	isEqual := func(part spelling.Part) bool { return maps.Equal(part.Traits, d.Part.Traits) }
	return (d.Missing || d.Surplus) && !d.Part.IsColumn && slices.ContainsFunc(other, isEqual)
}

// isHarmless reports whether a pipeline or a server's version forces a difference, and no stored value depends on it.
func (o *objects) isHarmless(d spelling.Difference) bool {
	switch d.Trait {
	case spelling.Engine: // A pipeline writes only to transactional tables.
		return d.Target == "innodb"
	case spelling.SortOrder:
		return !sortsDescending(o.SourceInfo) || !sortsDescending(o.Target.Info)
	case spelling.TimeZone: // A pipeline names the zone that SYSTEM stood for on the source.
		return d.Source == "SYSTEM"
	case spelling.DefaultCollation: // A column that takes the default is compared by itself.
		return !o.targetHas(d.Source) && charsetOf(d.Source) == charsetOf(d.Target)
	}
	return false
}

// sortsDescending is false for the servers that ignore DESC in an index.
func sortsDescending(info server.Info) bool {
	return info.IsMySQL(8, 0, 0) || info.Flavor == server.MariaDB && info.Version.AtLeast(10, 8, 0)
}

func charsetOf(collation string) string {
	charset, _, _ := strings.Cut(collation, "_")
	return charset
}

func (o *objects) targetHas(collation string) bool {
	for _, c := range o.Target.Collations {
		if spelling.Collation(c.Name) == collation {
			return true
		}
	}
	return false
}

// classify says what a difference means for a pipeline.
func (o *objects) classify(d spelling.Difference, source spelling.Definition) Finding {
	f := Finding{Verdict: Differs, Text: d.String()}
	isCollation := d.Trait == spelling.ColumnCollation || d.Trait == spelling.DefaultCollation
	switch {
	case d.Surplus && usesOwnColumn(d.Part, source): // A target may have columns of its own.
		f.Verdict = Noted
	case isCollation && d.Source != "" && !o.targetHas(d.Source):
		f.Fix = "the target has no such collation; give the column one that both servers have"
	case isCollation:
		f.Unsafe = true
		f.Fix = "give it the source's collation; docs/migration.md shows how to load a dump so that it keeps them"
	case d.Trait == spelling.Generation:
		f.Unsafe = true
		f.Fix = "give the column the source's expression"
	}
	return f
}

func usesOwnColumn(part spelling.Part, source spelling.Definition) bool {
	return slices.ContainsFunc(part.Columns, func(column string) bool {
		return column != "" && !slices.ContainsFunc(source, func(p spelling.Part) bool { return p.IsColumn && p.Columns[0] == column })
	})
}

// eventStatus expects an event that runs on the source to be disabled on the target, because its work arrives as rows.
func (o *objects) eventStatus(m *match) []Finding {
	source, target := m.sources[0].status, m.target.status
	runsOnTarget := target == "ENABLED" && o.target.runsEvents
	switch {
	case source == "DISABLED" && target != source:
		return []Finding{{Verdict: Differs, Unsafe: runsOnTarget, Text: "it is disabled only on the source", Fix: disableEvent(m.target)}}
	case source != "DISABLED" && target == "DISABLED":
		return []Finding{{Verdict: Noted, Text: "it is disabled on the target; enable it at the cut-over"}}
	case runsOnTarget:
		return []Finding{{Verdict: Noted, Unsafe: true, Text: "it runs on the target too, so its work is done twice", Fix: disableEvent(m.target)}}
	}
	return nil
}

func disableEvent(e *entry) string { return "on the target: " + alterEvent(e, "DISABLE") }

// alterEvent names the definer, because ALTER EVENT would otherwise change it.
func alterEvent(e *entry, change string) string {
	definer, _, _ := strings.Cut(strings.TrimPrefix(e.text, "CREATE "), " EVENT ")
	return fmt.Sprintf("ALTER %s EVENT %s %s", definer, e.Name.Quoted(), change)
}
