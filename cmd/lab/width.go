package main

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/truelag/truelag/internal/lab"
)

var _ = register("width", "Time every command and endpoint on a small input, and on wide ones.", func(cmd *kingpin.CmdClause) func(*run) {
	var names []string
	for _, a := range axes {
		names = append(names, a.name)
	}
	chosen := cmd.Arg("axis", "Which to run. The default is all.").Default(names...).Enums(names...)
	times := cmd.Flag("times", "How many times the usual size a wide input is.").Default("10").Int()
	return func(r *run) { benchWidth(r, *chosen, *times) }
})

// figure is one cell of the table.
type figure struct{ row, value string }

func benchWidth(r *run, chosen []string, times int) {
	truelag()
	head := []string{""}
	var columns [][]figure
	for _, a := range axes {
		if slices.Contains(chosen, a.name) {
			r.part(func(r *run) {
				in := a.build(r, a.usual*times)
				head = append(head, in.title)
				columns = append(columns, slices.Concat(in.timeCommands(), in.timeExporter()))
			})
		}
	}
	printFigures("Each command's median of 3 runs, and each endpoint's of 21", head, columns)
}

func printFigures(title string, head []string, columns [][]figure) {
	tableHead(title, head...)
	for i, first := range columns[0] {
		cells := []string{first.row}
		for _, column := range columns {
			cells = append(cells, column[i].value)
		}
		tableRow(cells...)
	}
}

func medianTime(runs int, work func()) string {
	times := make([]time.Duration, runs)
	for i := range times {
		start := time.Now()
		work()
		times[i] = time.Since(start)
	}
	return milliseconds(quantile(times, 0.5))
}

func (in *input) timeCommands() (figures []figure) {
	config := "--config.file=" + lab.WriteFile(in.run, "truelag.yaml", in.config)
	login := []string{"--user=root", "--server=" + in.source.Address}
	files, err := filepath.Glob(filepath.Join(in.source.DataDir, "binlog.0*"))
	lab.Must(in.run, err)
	for _, c := range []struct {
		row  string
		args []string
	}{
		{"`check`", []string{"check", config}},
		{"`init`", append([]string{"init"}, login...)},
		{"`status`", []string{"status", config}},
		{"`doctor`", []string{"doctor", config}},
		{"`binlog FILE`", append([]string{"binlog"}, files...)},
		{"`binlog --server`", append([]string{"binlog", "--gtid=" + in.purged}, login...)},
		{"`binlog --since`", append([]string{"binlog", "--since=2s", "--until=1s"}, login...)},
		{"`candidates`", []string{"candidates", config}},
	} {
		figures = append(figures, figure{c.row, medianTime(3, func() { in.command(c.args...) })})
	}
	return figures
}

// command runs truelag, which must succeed. There are two exceptions. `check` rightly objects to a server that is listed twice.
// `candidates` warns of set-ups that are not meant for a promotion.
func (in *input) command(args ...string) {
	cmd := lab.Command(in.run, truelag(), args...)
	cmd.Env = append(cmd.Env, "HOME="+in.source.DataDir) // That directory has no .my.cnf.
	out, err := cmd.CombinedOutput()
	mayFail := in.aliased && args[0] == "check" || args[0] == "candidates" && strings.Contains(string(out), "Warning:")
	if err != nil && !mayFail {
		in.run.Fatalf("%s, truelag %s: %v\n%.2000s", in.title, args[0], err, out)
	}
}

func (in *input) timeExporter() (figures []figure) {
	r := in.run
	args := []string{"--config.file=" + lab.WriteFile(r, "truelag.yaml", in.config), "--storage.path=" + lab.TempDir(r), "--web.enable-admin-api"}
	start := time.Now()
	e := lab.StartExporter(r, truelag(), args...)
	in.awaitCaughtUp(e)
	figures = append(figures, figure{"`run`, until all is caught up", milliseconds(time.Since(start))})

	cpu := processCPU(r, e.PID())
	start = time.Now()
	time.Sleep(2 * time.Second)
	figures = append(figures, figure{"`run`, of a core", fmt.Sprintf("%.1f%%", 100*float64(processCPU(r, e.PID())-cpu)/float64(time.Since(start)))})

	figures = append(figures, in.timeRequests(e)...)
	if in.write != nil {
		in.awaitInspection(e)
	}
	figures = append(figures, figure{"`run`, peak memory", fmt.Sprintf("%.0f MiB", peakMiB(r, e.PID()))})
	return append(figures, figure{"`run` again, with its state", medianTime(1, func() { in.awaitCaughtUp(e.Restart(args...)) })})
}

func (in *input) awaitCaughtUp(e *lab.Exporter) {
	lab.Wait(in.run, "every channel to be caught up", func() bool {
		replicas := e.Status().Topologies[0].Replicas
		return len(replicas) == in.channels && !slices.ContainsFunc(replicas, isBehind)
	})
}

func (in *input) timeRequests(e *lab.Exporter) (figures []figure) {
	replica := e.Status().Topologies[0].Replicas[0].Server
	for _, command := range []string{"status", "doctor", "candidates", "episodes"} {
		figures = append(figures, figure{"`" + command + " --url`", medianTime(3, func() { in.command(command, "--url="+e.URL) })})
	}
	for _, path := range []string{
		"/", "/?topology=lab", "/metrics", "/probe?target=lab", "/api/v1/status", "/api/v1/episodes",
		"/check/job/mysql/lab", "/check-read/job/mysql/lab/0", "/aggregated-metrics", "/health/lab/SERVER", "/wait/lab/SERVER", "/wait/lab",
	} {
		url := e.URL + strings.ReplaceAll(path, "SERVER", replica)
		lab.Wait(in.run, path+" to answer 200", func() bool {
			status, _, _ := lab.Request(http.MethodGet, url, nil)
			return status == http.StatusOK
		})
		figures = append(figures, figure{"`" + path + "`", medianTime(21, func() { fetch(in.run, url) })})
	}
	return append(figures, figure{"`maintenance`", medianTime(3, func() {
		in.command("maintenance", "lab/"+replica, "--for=1s", "--reason=timing", "--url="+e.URL)
	})})
}

// awaitInspection writes the wide part of the binlog again, and waits until the exporter has inspected it.
func (in *input) awaitInspection(e *lab.Exporter) {
	inspected := func() (transactions uint64) {
		for _, i := range e.Status().Topologies[0].Inspections {
			transactions += i.Workload.Value.Transactions
		}
		return transactions
	}
	lab.Wait(in.run, "the inspector to connect", func() bool { return inspected() > 0 })
	before := inspected()
	logged := in.source.GTIDs()
	in.write()
	written := in.source.GTIDs().Minus(logged).Count()
	lab.Wait(in.run, "the inspector to catch up", func() bool { return inspected() >= before+written })
}
