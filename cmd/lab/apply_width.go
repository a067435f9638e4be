package main

import (
	"fmt"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/truelag/truelag/internal/lab"
)

// pipelineInput is a history for a pipeline to copy, and then to be asked about.
type pipelineInput struct {
	title                        string
	tables, digits, bytes, uuids int // each table has ten to the power of digits rows, of so many bytes
}

var pipelineInputs = []pipelineInput{
	{title: "10 tables", tables: 10, digits: 3, bytes: 100},
	{title: "2,000 tables", tables: 2000, digits: 1, bytes: 100},
	{title: "1,000,000 rows", tables: 1, digits: 6, bytes: 100},
	{title: "1,000 UUIDs", tables: 10, digits: 3, bytes: 100, uuids: 1000},
	{title: "10 rows of 10 MiB", tables: 1, digits: 1, bytes: 10 << 20},
}

var _ = register("apply-width", "Time the pipeline's commands on a small input, and on wide ones.", func(*kingpin.CmdClause) func(*run) {
	return func(r *run) {
		truelag()
		head := []string{""}
		var columns [][]figure
		for _, in := range pipelineInputs {
			head = append(head, in.title)
			r.part(func(r *run) { columns = append(columns, in.time(r)) })
		}
		printFigures("Medians of 3, except for what can be done only once", head, columns)
	}
})

func (in pipelineInput) time(r *run) []figure {
	servers := lab.StartAll(r, lab.MySQL84, 2, tuned(lab.MySQL84)...)
	source := servers[0]
	target := servers[1]
	source.Exec("SET GLOBAL gtid_purged = ?", retiredGTIDs(in.uuids))
	config := pipelineConfig(r, source, target)
	e := exportPipeline(r, config)
	command := func(args ...string) func() {
		return func() { lab.Output(r, lab.Command(r, truelag(), args...)) }
	}
	control := func(verb string, more ...string) func() {
		return command(append([]string{"pipeline", verb, "bench", "--url=" + e.URL}, more...)...)
	}

	figures := []figure{{"`pause`", medianTime(3, control("pause"))}}
	in.write(source)
	figures = append(figures,
		figure{"`resume`, and `wait` for the history", medianTime(1, func() { control("resume")(); control("wait")() })},
		figure{"`wait`, when caught up", medianTime(3, control("wait"))},
		figure{"`verify`", medianTime(3, control("verify"))},
		figure{"`check`", medianTime(3, command("check", config))})
	figures = append(figures, timeSingleRows(source, target)...)

	target.Exec("DELETE FROM sbtest.t0 WHERE id % 10 = 1")
	figures = append(figures,
		figure{"`verify --repair`, with a tenth of one table missing", medianTime(1, control("verify", "--repair"))},
		figure{"`recopy` of one table, and `wait`", medianTime(1, func() { control("recopy", "sbtest.t0")(); control("wait")() })})
	source.Exec("SET GLOBAL super_read_only = ON")
	return append(figures,
		figure{"`cutover`", medianTime(1, control("cutover"))},
		figure{"`reset`", medianTime(1, control("reset"))},
		figure{"peak memory", fmt.Sprintf("%.0f MiB", peakMiB(r, e.PID()))})
}

func (in pipelineInput) write(source *lab.Server) {
	source.Exec("CREATE DATABASE sbtest")
	for i := range in.tables {
		source.Exec(fmt.Sprintf("CREATE TABLE sbtest.t%d (id INT PRIMARY KEY, pad LONGBLOB); INSERT INTO sbtest.t%[1]d SELECT n, REPEAT('w', %d) FROM %s",
			i, in.bytes, numbers(in.digits)))
	}
}

// timeSingleRows commits rows one at a time, so that each needs a checkpoint of its own.
func timeSingleRows(source, target *lab.Server) []figure {
	const rows = 201
	id := 0
	logged := binlogBytes(target)
	took := medianTime(rows, func() {
		id--
		source.Exec("INSERT INTO sbtest.t0 VALUES (?, '')", id)
		for target.Int("SELECT COUNT(*) FROM sbtest.t0 WHERE id = ?", id) == 0 {
			pause(100 * time.Microsecond)
		}
	})
	return []figure{{"one row, until it is seen", took}, {"the target's binlog for it", fmt.Sprintf("%d B", (binlogBytes(target)-logged)/rows)}}
}
