package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"github.com/rs/zerolog"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
)

// applyBench drains backlogs with the pipeline and with the server's own applier. Both fetch and apply,
// from the same source into fresh copies of the same target.
type applyBench struct {
	version, loads, variants, keep, profile string
	runs, workers, batch                    int
	native, durable, prepare, short         bool
}

var _ = register("apply", "Drain backlogs with a pipeline and with the best-tuned native applier.", func(cmd *kingpin.CmdClause) func(*run) {
	b := &applyBench{}
	cmd.Flag("server", "mysql-8.4 or mariadb.").Default(string(lab.MySQL84)).EnumVar(&b.version, string(lab.MySQL84), string(lab.MariaDB))
	cmd.Flag("loads", "The loads to run.").Default("oltp,insert,hot,bulk").StringVar(&b.loads)
	cmd.Flag("variants", "The pipelines to run: rows, sql, relay, or front for a target that swallows the rows.").Default("rows").StringVar(&b.variants)
	cmd.Flag("runs", "Take the median of so many runs.").Default("3").IntVar(&b.runs)
	cmd.Flag("native", "Run the server's own applier too.").Default("true").BoolVar(&b.native)
	cmd.Flag("durable", "Have the target sync its logs at each commit.").BoolVar(&b.durable)
	cmd.Flag("short", "Use short backlogs, in which a pipeline's start counts for much.").BoolVar(&b.short)
	cmd.Flag("workers", "The pipeline's workers, if not the default.").IntVar(&b.workers)
	cmd.Flag("batch", "The pipeline's batch, if not the default.").IntVar(&b.batch)
	cmd.Flag("keep", "Keep the backlogs in this directory, and use any that are there.").StringVar(&b.keep)
	cmd.Flag("prepare", "Only write the backlogs.").BoolVar(&b.prepare)
	cmd.Flag("cpu-profile", "Write a profile of the last pipeline run to this file.").StringVar(&b.profile)
	return b.run
})

func (b *applyBench) run(r *run) {
	if b.keep == "" {
		b.keep = lab.TempDir(r)
	}
	fmt.Printf("%s, durable: %v. Source row changes a second: the median, and each run.\n", b.version, b.durable)
	for name := range strings.SplitSeq(b.loads, ",") {
		t := &trial{applyBench: b, load: findLoad(r, name), v: lab.Version(b.version)}
		t.backlog = makeBacklog(r, t.v, t.load, b.keep, b.short)
		if !b.prepare {
			r.part(t.run)
		}
	}
}

// trial is the runs on one load.
type trial struct {
	*applyBench
	v       lab.Version
	load    applyLoad
	backlog *backlog
	source  *lab.Server
	best    nativeSetting
}

// run takes the variants in turn, round after round, so that a slow spell of the machine falls on all of them.
func (t *trial) run(r *run) {
	t.source = t.backlog.restore(r, t.v, "source")
	fmt.Printf("%s: %d rows in %d transactions\n", t.load.name, t.backlog.Rows, t.backlog.Transactions)
	variants := strings.Split(t.variants, ",")
	if t.native {
		t.best = t.bestNative(r)
		variants = append([]string{nativeVariant}, variants...)
	}
	rates := map[string][]float64{}
	notes := map[string]string{}
	for range t.runs {
		for _, variant := range variants {
			r.part(func(r *run) {
				var took time.Duration
				took, notes[variant] = t.drain(r, variant)
				rates[variant] = append(rates[variant], float64(t.backlog.Rows)/took.Seconds())
			})
		}
	}
	for _, variant := range variants {
		rate := quantile(rates[variant], 0.5)
		ratio := ""
		if t.native {
			ratio = fmt.Sprintf("%.1fx", rate/quantile(rates[nativeVariant], 0.5))
		}
		fmt.Printf("  %-7s %8.0f %7s  %.0f  %s\n", variant, rate, ratio, rates[variant], notes[variant])
	}
}

const (
	nativeVariant = "native"
	// frontVariant is the pipeline with no target to hold it back: the rows are packed and sent, and then swallowed.
	frontVariant = "front"
)

func (t *trial) target(r *run) *lab.Server {
	flags := slices.Concat(tuned(t.v), t.load.targetFlags)
	if t.durable {
		flags = append(flags, "--sync-binlog=1", "--innodb-flush-log-at-trx-commit=1")
	}
	target := t.backlog.restore(r, t.v, "target", flags...)
	warm(target)
	return target
}

// drain applies the backlog to a fresh target, and checks the data.
func (t *trial) drain(r *run, variant string) (took time.Duration, note string) {
	target := t.target(r)
	if variant == nativeVariant {
		took = t.drainNative(r, target, t.best, time.Hour)
		note = t.best.String()
	} else {
		took, note = t.drainPipeline(r, target, variant)
	}
	if variant != frontVariant && !slices.Equal(checksums(target), t.backlog.Checksums) {
		r.Fatalf("%s: the target's data differ from the source's", t.load.name)
	}
	return took, note
}

// remoteAddress returns the address of a server as the other site sees it.
func (t *trial) remoteAddress(r *run, s *lab.Server) string {
	if t.load.distance == 0 {
		return s.Address
	}
	link := lab.NewLink(r, s.Address)
	link.Delay(t.load.distance)
	return link.Address
}

// drainPipeline runs the pipeline in this process, beside the source. Its time includes connecting and proving the writer.
func (t *trial) drainPipeline(r *run, target *lab.Server, variant string) (time.Duration, string) {
	options := replicator.Options{
		Name: "bench", Target: target.Options(), Start: replicator.Start{ByGTID: true, GTIDs: t.backlog.From}, Workers: t.workers, Batch: t.batch,
	}
	options.Target.Address = t.remoteAddress(r, target)
	switch variant {
	case "sql":
		options.Writer = replicator.SQLWriter
	case "relay":
		options.Relay.Dir = lab.TempDir(r)
	case frontVariant:
		trap := lab.NewTrap(r, target.Address)
		trap.SwallowRows()
		options.Target.Address = trap.Address
	}
	t.install(r, target)
	p := replicator.New(options, replicator.FixedSource(t.source.Options()), zerolog.New(os.Stderr).Level(zerolog.WarnLevel))
	if t.profile != "" {
		file, err := os.Create(t.profile)
		lab.Must(r, cmp.Or(err, pprof.StartCPUProfile(file)))
		defer file.Close()
		defer pprof.StopCPUProfile()
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	cpuTimes := func() [3]time.Duration {
		return [...]time.Duration{processCPU(r, t.source.PID()), processCPU(r, os.Getpid()), processCPU(r, target.PID())}
	}
	before := cpuTimes()
	start := time.Now()
	running.Go(func() { p.Run(ctx) })
	_, err := p.CatchUp(ctx)
	took := time.Since(start)
	cpu := cpuTimes()
	lab.Must(r, err)
	for i := range cpu {
		cpu[i] = (cpu[i] - before[i]).Round(time.Millisecond)
	}
	stats := p.Stats()
	retries := uint64(0)
	for _, n := range stats.Totals.Retries {
		retries += n
	}
	return took, fmt.Sprintf("%v; CPU: source %v, truelag %v, target %v; %d%% compacted, %d retries",
		took.Round(time.Millisecond), cpu[0], cpu[1], cpu[2], 100*int(stats.Totals.Compacted)/t.backlog.Rows, retries)
}

// install has another pipeline create truelag's tables. That is done once, like CHANGE REPLICATION SOURCE, which is not timed either.
func (t *trial) install(r *run, target *lab.Server) {
	options := replicator.Options{Name: "install", Target: target.Options(), Start: replicator.Start{ByGTID: true, GTIDs: t.backlog.To}}
	p := replicator.New(options, replicator.FixedSource(t.source.Options()), zerolog.Nop())
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { p.Run(ctx) })
	lab.Wait(r, "the pipeline's tables", func() bool { return p.Stats().State == status.PipelineRunning })
	cancel()
	running.Wait()
}
