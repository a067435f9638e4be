package main

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"github.com/dustin/go-humanize"

	"github.com/truelag/truelag/internal/lab"
)

// copyBench copies a database that takes no writes into an empty server, with a pipeline and with its peers.
type copyBench struct {
	version, loads, tools, keep string
	pipelineKeys, profile       string
	runs                        int
	scale                       float64
	prepare                     bool
}

var _ = register("copy", "Copy a database with a pipeline, with mydumper and myloader, and with mysqldump.", func(cmd *kingpin.CmdClause) func(*run) {
	b := &copyBench{}
	cmd.Flag("server", "mysql-8.4 or mariadb.").Default(string(lab.MySQL84)).EnumVar(&b.version, string(lab.MySQL84), string(lab.MariaDB))
	cmd.Flag("loads", "The loads to run. There is also distant-source.").Default("four,large,small,text,distant").StringVar(&b.loads)
	cmd.Flag("tools", "What copies. There is also sql, a pipeline with that writer.").Default("truelag,mydumper,mysqldump").StringVar(&b.tools)
	cmd.Flag("runs", "Take the median of so many runs.").Default("3").IntVar(&b.runs)
	cmd.Flag("scale", "Multiply the size of each load by this.").Default("1").Float64Var(&b.scale)
	cmd.Flag("keep", "Keep the sources in this directory, and use any that are there.").StringVar(&b.keep)
	cmd.Flag("prepare", "Only write the sources.").BoolVar(&b.prepare)
	cmd.Flag("pipeline", "More keys for the pipeline, such as 'workers: 8, batch: 100'.").StringVar(&b.pipelineKeys)
	cmd.Flag("cpu-profile", "Write a profile of the first seconds of the last pipeline run to this file.").StringVar(&b.profile)
	return b.run
})

func (b *copyBench) run(r *run) {
	if b.keep == "" {
		b.keep = lab.TempDir(r)
	}
	for name := range strings.SplitSeq(b.tools, ",") {
		if copyTools[name] == nil {
			r.Fatalf("there is no tool called %q", name)
		}
	}
	if !b.prepare {
		tableHead(b.version+": rows a second, as the median of each tool's runs. The other figures are of its last run.",
			"load", "tool", "rows a second", "truelag is", "runs", "CPU of the source", "of the tool", "of the target", "truelag's memory")
	}
	for name := range strings.SplitSeq(b.loads, ",") {
		t := &copyTrial{copyBench: b, load: findCopyLoad(r, name)}
		t.data = makeCopySource(r, lab.Version(b.version), t.load, b.keep, b.scale)
		if !b.prepare {
			r.part(t.run)
		}
	}
}

// copyTrial is the runs on one load.
type copyTrial struct {
	*copyBench
	load   copyLoad
	data   *backlog
	source *lab.Server
}

// copyCost is what one run has taken.
type copyCost struct {
	took                          time.Duration
	sourceCPU, toolCPU, targetCPU time.Duration
	peakMiB                       float64 // It is 0 for a peer.
}

// run takes the tools in turn, round after round, so that a slow spell of the machine falls on all of them.
func (t *copyTrial) run(r *run) {
	version := lab.Version(t.version)
	t.source = t.data.restore(r, version, "source", tuned(version)...)
	warm(t.source)
	tools := strings.Split(t.tools, ",")
	times := map[string][]time.Duration{}
	last := map[string]copyCost{}
	for range t.runs {
		for _, tool := range tools {
			r.part(func(r *run) { last[tool] = t.copyOnce(r, tool) })
			times[tool] = append(times[tool], last[tool].took.Round(10*time.Millisecond))
		}
	}
	for _, tool := range tools {
		took := quantile(times[tool], 0.5)
		ratio, memory := "", ""
		if tool != "truelag" && times["truelag"] != nil {
			ratio = fmt.Sprintf("%.2f times as fast", took.Seconds()/quantile(times["truelag"], 0.5).Seconds())
		}
		cost := last[tool]
		if cost.peakMiB > 0 {
			memory = fmt.Sprintf("%.0f MiB", cost.peakMiB)
		}
		seconds := func(d time.Duration) string { return fmt.Sprintf("%.1f s", d.Seconds()) }
		rate := humanize.Comma(int64(float64(t.data.Rows) / took.Seconds()))
		tableRow(t.load.name, tool, rate, ratio, fmt.Sprint(times[tool]), seconds(cost.sourceCPU), seconds(cost.toolCPU), seconds(cost.targetCPU), memory)
	}
}

// copyOnce copies the source into a new server, and checks its rows and its indexes.
func (t *copyTrial) copyOnce(r *run, tool string) copyCost {
	target := lab.Start(r, t.source.Version, tuned(t.source.Version)...)
	ends := copyEnds{source: delayed(r, t.source, t.load.toSource), target: delayed(r, target, t.load.toTarget)}
	truelag() // It is built before the clock starts.
	syscall.Sync()

	sourceBefore, targetBefore := processCPU(r, t.source.PID()), processCPU(r, target.PID())
	cost := copyTools[tool](r, t, ends)
	cost.sourceCPU = processCPU(r, t.source.PID()) - sourceBefore
	cost.targetCPU = processCPU(r, target.PID()) - targetBefore

	if !slices.Equal(indexes(target), indexes(t.source)) || !slices.Equal(checksums(target), t.data.Checksums) {
		r.Fatalf("%s: after %s, the target differs from the source", t.load.name, tool)
	}
	return cost
}

// delayed returns the address of a server, behind a link with a round trip if there is one.
func delayed(r *run, s *lab.Server, roundTrip time.Duration) string {
	if roundTrip == 0 {
		return s.Address
	}
	link := lab.NewLink(r, s.Address)
	link.Delay(roundTrip)
	return link.Address
}

func indexes(s *lab.Server) (parts []string) {
	for _, row := range s.Rows("SELECT CONCAT_WS(' ', table_name, index_name, non_unique, seq_in_index, column_name) AS part " +
		"FROM information_schema.statistics WHERE table_schema = 'sbtest' ORDER BY 1") {
		parts = append(parts, row.Text("part"))
	}
	return parts
}
