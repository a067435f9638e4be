package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/truelag/truelag/internal/inspect"
	"github.com/truelag/truelag/internal/status"
)

// maxTableRows is the most rows that a table of the report shows. The JSON has all of them.
const maxTableRows = 10

// emptyReport repeats the times that were searched, because a mistaken zone or day is the usual reason for finding nothing.
func (c *binlogCommand) emptyReport() string {
	text := "No transactions"
	if c.follow {
		return text + ".\n" // Earlier reports have covered the start.
	}
	if c.hasSince {
		text += " from " + c.window.Since.Local().Format(clockLayout)
	}
	if c.hasUntil {
		text += " until " + c.window.Until.Local().Format(clockLayout)
	}
	text += ".\n"
	if c.hasSince && c.hasWholeSeconds {
		text += "MySQL 5.7 and MariaDB stamp a long statement with its start, not its commit. Try an earlier --since.\n"
	}
	return text
}

func renderReport(out io.Writer, r inspect.Report) {
	fmt.Fprintf(out, "%s, %s, from %s to %s\n", bold(counted(r.Transactions, "transaction")), humanize.IBytes(r.Bytes),
		r.From.Local().Format(time.DateTime), r.To.Local().Format(clockLayout))
	fmt.Fprintf(out, "%s: %s, %s, %s\n", counted(r.Rows, "row change"),
		counted(r.Inserts, "insert"), counted(r.Updates, "update"), counted(r.Deletes, "delete"))
	if r.Statements > 0 {
		fmt.Fprintf(out, "%s (DDL, or changes logged as SQL), whose rows are not counted\n", counted(r.Statements, "statement"))
	}
	if r.Unreadable > 0 {
		fmt.Fprintf(out, "%s whose changes cannot be counted\n", counted(r.Unreadable, "other event"))
	}
	renderParallelism(out, r.Workload)
	renderTransactions(out, "Biggest transactions", r.Biggest)
	renderTransactions(out, "Longest transactions", r.Longest)
	renderTables(out, r.Tables)
	renderSection(out, "Hot rows", "table\tkey\tchanges\tshare", r.HotRows, func(h inspect.HotRow) []string {
		return []string{h.Table, h.Key, comma(h.Changes), fmt.Sprintf("%.1f%%", 100*h.Share)}
	})
	fmt.Fprintln(out)
}

func renderParallelism(out io.Writer, w status.Workload) {
	if w.Clock == status.NoClock {
		fmt.Fprintf(out, "\n%s\n  This binlog has no logical clock, so a replica must apply it serially, or by database.\n", bold("Parallelism"))
		return
	}
	renderSection(out, "Parallelism", "workers\tspeed-up, at most", w.Speedups, func(s status.Speedup) []string {
		return []string{fmt.Sprint(s.Workers), fmt.Sprintf("%.1fx", s.Factor)}
	})
	if w.Clock == status.GroupCommit {
		fmt.Fprintln(out, "  That is by group commit; MariaDB's optimistic mode may do better.")
	}
}

func renderTransactions(out io.Writer, title string, all []status.Transaction) {
	renderSection(out, title, "transaction\tcommitted\trows\tsize\tran for\ttables", all[:min(len(all), maxTableRows/2)], func(t status.Transaction) []string {
		tables := strings.Join(t.Tables, ", ")
		if tables == "" {
			tables = "(no rows)"
		}
		return []string{t.ID, t.At.Local().Format(time.DateTime), comma(t.Rows), humanize.IBytes(t.Bytes), t.Duration.Duration().String(), tables}
	})
}

func renderTables(out io.Writer, all []inspect.TableLoad) {
	const heading = "table\tinserts\tupdates\tdeletes\tsize"
	cells := func(t inspect.TableLoad) []string {
		return []string{t.Name, comma(t.Inserts), comma(t.Updates), comma(t.Deletes), humanize.IBytes(t.Bytes)}
	}
	renderSection(out, "Busiest tables", heading, all, cells)

	var keyless []inspect.TableLoad
	unknown := 0
	for _, t := range all {
		switch {
		case !t.HasKey.Known:
			unknown++
		case !t.HasKey.Value:
			keyless = append(keyless, t)
		}
	}
	renderSection(out, "Tables changed without a primary key", heading, keyless, cells)
	if unknown > 0 {
		fmt.Fprintf(out, "  Keys unknown for %d of %d tables: that takes binlog_row_metadata=FULL, or --server and a privilege on them.\n", unknown, len(all))
	}
}

// renderSection prints a titled table.
func renderSection[T any](out io.Writer, title, heading string, rows []T, cells func(T) []string) {
	fmt.Fprintf(out, "\n%s\n", bold(title))
	if len(rows) == 0 {
		fmt.Fprintln(out, "  none found")
		return
	}
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "  "+heading)
	for _, row := range rows[:min(len(rows), maxTableRows)] {
		line := cells(row)
		for i := range line {
			line[i] = printable(line[i])
		}
		fmt.Fprintln(w, "  "+strings.Join(line, "\t"))
	}
	_ = w.Flush() // The caller gets any error when it flushes out.
	more := len(rows) - maxTableRows
	if more > 0 {
		fmt.Fprintf(out, "  and %d more\n", more)
	}
}

func comma(n uint64) string { return humanize.Comma(int64(n)) }

func counted(n uint64, noun string) string {
	return comma(n) + " " + english.PluralWord(int(n), noun, "")
}
