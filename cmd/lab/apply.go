package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"github.com/rs/zerolog"
	"golang.org/x/sys/unix"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/replicator"
	"github.com/truelag/truelag/replicator/writer"
)

// applyBench drains backlogs with the pipeline and with the server's own applier. Both fetch and apply,
// from the same source into fresh copies of the same target.
type applyBench struct {
	version, loads, variants, keep, profile string
	runs, nativeRuns, workers, batch        int
	durable, prepare                        bool
}

var _ = register("apply", "Drain backlogs with a pipeline and with the best-tuned native applier.", func(cmd *kingpin.CmdClause) func(*run) {
	b := &applyBench{}
	cmd.Flag("server", "mysql-8.4 or mariadb.").Default(string(lab.MySQL84)).EnumVar(&b.version, string(lab.MySQL84), string(lab.MariaDB))
	cmd.Flag("loads", "The loads to run.").Default("oltp,insert,hot,bulk").StringVar(&b.loads)
	cmd.Flag("variants", "The pipelines to run: rows, sql, relay.").Default("rows").StringVar(&b.variants)
	cmd.Flag("runs", "Take the median of so many runs.").Default("3").IntVar(&b.runs)
	cmd.Flag("native-runs", "The same for the native applier; 0 leaves it out.").Default("3").IntVar(&b.nativeRuns)
	cmd.Flag("durable", "Have the target sync its logs at each commit.").BoolVar(&b.durable)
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
		if t.backlog = makeBacklog(r, t.v, t.load, b.keep); !b.prepare {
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
}

func (t *trial) run(r *run) {
	t.source = t.backlog.restore(r, t.v, "source")
	fmt.Printf("%s: %d rows in %d transactions\n", t.load.name, t.backlog.Rows, t.backlog.Transactions)
	native := 0.0
	if t.nativeRuns > 0 {
		best := t.bestNative(r)
		rates := t.repeat(r, t.nativeRuns, func(r *run, target *lab.Server) time.Duration { return t.drainNative(r, target, best, time.Hour) })
		native = middle(rates)
		fmt.Printf("  %-7s %8.0f          %.0f  %s\n", "native", native, rates, best)
	}
	for variant := range strings.SplitSeq(t.variants, ",") {
		var note string
		rates := t.repeat(r, t.runs, func(r *run, target *lab.Server) (took time.Duration) {
			took, note = t.drainPipeline(r, target, variant)
			return took
		})
		ratio := ""
		if native > 0 {
			ratio = fmt.Sprintf("%.1fx", middle(rates)/native)
		}
		fmt.Printf("  %-7s %8.0f %7s  %.0f  %s\n", variant, middle(rates), ratio, rates, note)
	}
}

func middle(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func (t *trial) target(r *run) *lab.Server {
	flags := slices.Concat(tuned(t.v), t.load.targetFlags)
	if t.durable {
		flags = append(flags, "--sync-binlog=1", "--innodb-flush-log-at-trx-commit=1")
	}
	target := t.backlog.restore(r, t.v, "target", flags...)
	warm(target)
	return target
}

// repeat drains the backlog so many times, and checks the data after each.
func (t *trial) repeat(r *run, runs int, drain func(*run, *lab.Server) time.Duration) (rates []float64) {
	for range runs {
		r.part(func(r *run) {
			target := t.target(r)
			rates = append(rates, float64(t.backlog.Rows)/drain(r, target).Seconds())
			if !slices.Equal(checksums(target), t.backlog.Checksums) {
				r.Fatalf("%s: the target's data differ from the source's", t.load.name)
			}
		})
	}
	return rates
}

// across returns the address of a server as the other site sees it.
func (t *trial) across(r *run, s *lab.Server) string {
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
	switch options.Target.Address = t.across(r, target); variant {
	case "sql":
		options.Writer = writer.SQL
	case "relay":
		options.Relay.Dir = lab.TempDir(r)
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
	spent := func() [3]time.Duration {
		return [...]time.Duration{cpuTime(r, t.source.PID()), cpuTime(r, os.Getpid()), cpuTime(r, target.PID())}
	}
	before, start := spent(), time.Now()
	running.Go(func() { p.Run(ctx) })
	_, err := p.CatchUp(ctx)
	took, cpu := time.Since(start), spent()
	lab.Must(r, err)
	for i := range cpu {
		cpu[i] = (cpu[i] - before[i]).Round(time.Millisecond)
	}
	stats, retries := p.Stats(), uint64(0)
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
	lab.Wait(r, "the pipeline's tables", func() bool { return p.Stats().Checkpoint.Known })
	cancel()
	running.Wait()
}

// cpuTime reads a process's CPU clock, which is finer than the ticks in /proc.
func cpuTime(r *run, pid int) time.Duration {
	const scheduled = 2
	var spent unix.Timespec
	lab.Must(r, unix.ClockGettime(int32(^pid<<3|scheduled), &spent))
	return time.Duration(spent.Nano())
}

// nativeSetting is one way to tune the server's own applier. MariaDB always keeps commit order.
type nativeSetting struct {
	workers int
	ordered bool
}

func (s nativeSetting) String() string {
	return fmt.Sprintf("%d workers, commit order: %v", s.workers, s.ordered)
}

const nativeHeat = 1200 * time.Millisecond

// bestNative gives each setting a short heat on the next stretch of the backlog.
func (t *trial) bestNative(r *run) (best nativeSetting) {
	settings := []nativeSetting{{0, true}, {4, true}, {16, true}}
	if t.v != lab.MariaDB {
		settings = append(settings, nativeSetting{4, false}, nativeSetting{16, false})
	}
	bestRate := 0.0
	for len(settings) > 0 {
		r.part(func(r *run) {
			target, limit := t.target(r), nativeHeat
			if t.load.lumpy {
				limit = time.Hour
			}
			// A heat that runs out of backlog still has a fair rate, but the next needs a fresh target.
			for left := t.backlog.Transactions; len(settings) > 0 && left > t.backlog.Transactions/4; settings = settings[1:] {
				took := t.drainNative(r, target, settings[0], limit)
				before := left
				left = int(t.backlog.To.Minus(target.GTIDs()).Count())
				if rate := float64(before-left) / took.Seconds(); rate > bestRate {
					best, bestRate = settings[0], rate
				}
				target.Replica("STOP REPLICA; RESET REPLICA")
			}
		})
	}
	return best
}

// drainNative returns when the backlog is applied, or at the limit.
func (t *trial) drainNative(r *run, target *lab.Server, s nativeSetting, limit time.Duration) time.Duration {
	_, port, _ := net.SplitHostPort(t.across(r, t.source))
	place, wait := "SOURCE_AUTO_POSITION=1", "SELECT WAIT_FOR_EXECUTED_GTID_SET(?, ?)"
	if t.v == lab.MariaDB {
		place, wait = "SOURCE_USE_GTID=slave_pos", "SELECT MASTER_GTID_WAIT(?, ?)"
		target.Exec("SET GLOBAL gtid_slave_pos=?, GLOBAL slave_parallel_mode='optimistic', GLOBAL slave_parallel_threads=?", target.GTIDs().String(), s.workers)
	} else {
		target.Exec("SET GLOBAL replica_parallel_workers=?, GLOBAL replica_preserve_commit_order=?", s.workers, s.ordered)
	}
	target.Replica(fmt.Sprintf("CHANGE REPLICATION SOURCE TO SOURCE_HOST='127.0.0.1', SOURCE_PORT=%s, SOURCE_USER='root', %s", port, place))
	start := time.Now()
	target.Replica("START REPLICA")
	target.Int(wait, t.backlog.To.String(), min(limit, 10*time.Minute).Seconds())
	return time.Since(start)
}
