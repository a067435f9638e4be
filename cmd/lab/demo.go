package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"github.com/fatih/color"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

var _ = register("demo", "Show what truelag reports for a healthy replica, a slow link and a big transaction.",
	func(cmd *kingpin.CmdClause) func(*run) {
		version := cmd.Flag("server", "The server to use, instead of the one on PATH or in the cache.").Enum(versionNames()...)
		return func(r *run) { runDemo(r, lab.Version(*version)) }
	})

const demoPipeline = "pipeline"

// demo is a source with a native replica and a pipeline, and truelag watching them.
type demo struct {
	*run
	replica    *lab.Server
	link       *lab.Link
	load       *lab.Load
	exporter   *lab.Exporter
	prometheus *lab.Prometheus // This is nil if Prometheus is not installed.
	pages      int             // This counts the notifications from Alertmanager that have been printed.
	started    time.Time
}

func runDemo(r *run, v lab.Version) {
	if v == "" {
		v = lab.AnyVersion(r)
	}
	fmt.Printf("Starting three %s servers on 127.0.0.1: a source, a native replica and a pipeline's target.\n", v)
	d, update := startDemo(r, v)
	fmt.Printf("Metrics:     %s/metrics\nStatus page: %[1]s/\n", d.exporter.URL)
	if d.prometheus != nil {
		fmt.Printf("Prometheus:  %s/alerts\n", d.prometheus.URL)
	}

	d.scene("Healthy: 50 commits a second.")
	d.show(3*time.Second, func(r status.Replica) bool { return r.ByHeartbeat.Known })

	if v == lab.MySQL9 {
		// MySQL 9 has no serial applier, and its parallel applier reports the right lag on a slow link.
		d.scene("Silent link: the replica gets nothing. Watch `mysql` stay at 0.")
		d.link.Silence()
	} else {
		d.scene("Slow link: the replica gets a quarter of what is written, and applies it at once. Watch `mysql` stay at 0.")
		d.link.Slow(lab.LoadBytesPerSecond / 4)
	}
	d.show(8*time.Second, func(r status.Replica) bool {
		return r.Anomalies[lag.FalseZero].Raised && (d.prometheus == nil || d.pages > 0)
	})
	d.scene("The link is mended.")
	d.link.Heal()
	d.show(2*time.Second, caughtUp)

	d.scene("Big transaction: one UPDATE runs for 8 s. Lag counts from its commit. Watch `mysql` leap by the whole 8 s.")
	go d.load.Transaction(update)
	d.show(8*time.Second, func(r status.Replica) bool { return r.Anomalies[lag.BigTransactionJump].Raised })
	d.show(2*time.Second, caughtUp)

	fmt.Printf("\nSeconds_Behind misled, and truelag flagged it: %s.\n", anomalyNames(d.exporter.Replica(d.replica.Name())))
}

func caughtUp(r status.Replica) bool { return r.State == lag.CaughtUp }

func startDemo(r *run, v lab.Version) (d *demo, update string) {
	servers := lab.StartAll(r, v, 3)
	source := servers[0]
	target := servers[2]
	d = &demo{run: r, replica: servers[1], link: lab.NewLink(r, source.Address)}
	d.replica.Exec("SET GLOBAL read_only = ON")
	d.replica.FollowOn(source, lab.Channel{Via: d.link})
	d.replica.SetApplierWorkers(0)
	start := source.GTIDs()
	d.load = lab.StartLoad(r, source)
	update = lab.LongUpdate(source, 18, 8*time.Second)

	config := lab.Config(source, d.replica) + fmt.Sprintf(`    heartbeat: {write: true, interval: 200ms}
    pipelines:
      - {name: %s, target: {address: %q, user: root}, start: {gtid: %q}}
`, demoPipeline, target.Address, start)
	d.replica.CatchUp(source)
	d.exporter = startTruelag(r, config)
	lab.Wait(r, "the pipeline to catch up", func() bool { return caughtUp(d.exporter.Replica(demoPipeline)) })
	if lab.HavePrometheus() {
		d.prometheus = lab.StartPrometheus(r, d.exporter.Address)
	}
	d.started = time.Now()
	return d, update
}

const demoRow = "%5s %7s | %8s %9s %6s  %-15s | %8s | %s\n"

func (d *demo) scene(title string) {
	fmt.Printf("\n%s\n", color.New(color.Bold).Sprint(title))
	fmt.Printf(demoRow, "time", "truth", "position", "heartbeat", "mysql", "cause", "pipeline", "flags")
}

// show prints a row each second, and also whenever Seconds_Behind jumps or an anomaly is raised. It goes on for at least
// minTime, and then until done returns true.
func (d *demo) show(minTime time.Duration, done func(status.Replica) bool) {
	var printed status.Replica
	var printedAt time.Time
	for start := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		r := d.exporter.Replica(d.replica.Name())
		hasJumped := r.ByMySQL.Value > printed.ByMySQL.Value+1
		if time.Since(printedAt) >= time.Second || anomalyNames(r) != anomalyNames(printed) || hasJumped {
			printed = r
			printedAt = time.Now()
			fmt.Printf(demoRow, fmt.Sprintf("%.0fs", time.Since(d.started).Seconds()), fmt.Sprintf("%.2f", d.load.Truth(d.replica)),
				cell(r.ByPosition, 2), cell(r.ByHeartbeat, 2), cell(r.ByMySQL, 0), r.Cause,
				cell(d.exporter.Replica(demoPipeline).Lag, 2), color.YellowString("%s", anomalyNames(r)))
			d.showPages()
		}
		elapsed := time.Since(start)
		switch {
		case elapsed >= minTime && done(printed):
			return
		case elapsed > lab.WaitTimeout:
			fmt.Fprint(os.Stderr, d.exporter.Log())
			d.Fatalf("this scene did not come to its end")
		}
	}
}

func (d *demo) showPages() {
	if d.prometheus == nil {
		return
	}
	for _, page := range d.prometheus.Pages("lab")[d.pages:] {
		d.pages++
		for _, alert := range page.Alerts {
			color.Red("      Alertmanager: %s is %s for %s, cause %s", alert.Labels["alertname"], page.Status, alert.Labels["server"], alert.Annotations["cause"])
		}
	}
}

func cell(m reading.Maybe[reading.Seconds], digits int) string {
	if !m.Known {
		return "-"
	}
	return fmt.Sprintf("%.*f", digits, m.Value)
}

func anomalyNames(r status.Replica) string {
	var names []string
	for _, a := range r.Anomalies.Raised() {
		names = append(names, a.String())
	}
	return strings.Join(names, ", ")
}
