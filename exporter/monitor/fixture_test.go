package monitor_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/heartbeat"
	"github.com/truelag/truelag/internal/doctor"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// onEach runs a test on the usual versions, or on all of them in a full run.
func onEach(t *testing.T, test func(*testing.T, lab.Version), usual ...lab.Version) {
	t.Parallel()
	for _, v := range lab.Versions(usual...) {
		t.Run(string(v), func(t *testing.T) {
			t.Parallel()
			test(t, v)
		})
	}
}

// options log in with exactly the grants that `truelag init` prints.
func options(servers ...*lab.Server) monitor.Options {
	o := monitor.Options{Name: "lab", Interval: 100 * time.Millisecond}
	for _, s := range servers {
		o.Servers = append(o.Servers, s.MonitorAccount(beat.ReadAction()))
	}
	return o
}

var beat = heartbeat.Options{Schema: "percona", Table: "heartbeat", Interval: 200 * time.Millisecond}

// watcher is a running Monitor, with the assertions that the tests share.
type watcher struct {
	*monitor.Monitor
	t   *testing.T
	log lab.LogBuffer
}

func watch(t *testing.T, o monitor.Options) *watcher {
	w := &watcher{t: t}
	w.Monitor = monitor.New(zerolog.New(&w.log))
	t.Cleanup(w.Close)
	w.Apply([]monitor.Options{o})
	return w
}

func (w *watcher) topology() status.Topology { return w.Status().Topologies[0] }

func (w *watcher) server(s *lab.Server) status.Server { return w.serverNamed(s.Name()) }

func (w *watcher) serverNamed(name string) status.Server {
	servers := w.topology().Servers
	return servers[slices.IndexFunc(servers, func(o status.Server) bool { return o.Name == name })]
}

func (w *watcher) channel(s *lab.Server, name string) (status.Replica, bool) {
	for _, r := range w.topology().Replicas {
		if r.Server == s.Name() && r.Channel == name {
			return r, true
		}
	}
	return status.Replica{}, false
}

type condition func(status.Replica) bool

// await returns the first status of a server's default channel that meets all the conditions.
func (w *watcher) await(s *lab.Server, conditions ...condition) status.Replica {
	w.t.Helper()
	return w.awaitOn(s, "", conditions...)
}

func (w *watcher) awaitOn(s *lab.Server, channel string, conditions ...condition) (r status.Replica) {
	w.t.Helper()
	unmet := -1
	if !lab.Poll(func() (ok bool) {
		r, ok = w.channel(s, channel)
		unmet = slices.IndexFunc(conditions, func(c condition) bool { return !c(r) })
		return ok && unmet < 0
	}) {
		last, _ := json.Marshal(r)
		w.t.Fatalf("condition %d never held. The last status was:\n%s\nThe log has:\n%s", unmet+1, last, w.log.String())
	}
	return r
}

// throughout calls check with the statuses of a server until it has been read that many more times.
func (w *watcher) throughout(s *lab.Server, readings uint64, check func(status.Replica)) {
	w.t.Helper()
	until := w.server(s).Samples + readings
	lab.Wait(w.t, "more readings", func() bool {
		r, _ := w.channel(s, "")
		check(r)
		return w.server(s).Samples >= until || w.t.Failed()
	})
}

// awaitFinding returns the doctor's first finding with that code.
func (w *watcher) awaitFinding(code string) doctor.Finding {
	w.t.Helper()
	var found []doctor.Finding
	var i int
	if !lab.Poll(func() bool {
		found = doctor.Examine(w.Status())
		i = slices.IndexFunc(found, func(f doctor.Finding) bool { return f.Code == code })
		return i >= 0
	}) {
		w.t.Fatalf("the doctor never found %s, but: %+v", code, found)
	}
	return found[i]
}

// follow runs the statements of a finding's advice, which the pattern's group picks out.
func (w *watcher) follow(code, pattern string, on *lab.Server) {
	w.t.Helper()
	advice := w.awaitFinding(code).Advice
	statements := regexp.MustCompile(pattern).FindStringSubmatch(advice)
	require.NotNil(w.t, statements, advice)
	on.Exec(statements[1])
}

func state(s lag.State) condition { return func(r status.Replica) bool { return r.State == s } }
func cause(c lag.Cause) condition { return func(r status.Replica) bool { return r.Cause == c } }
func behind(s reading.Seconds) condition {
	return func(r status.Replica) bool { return r.Lag.Value >= s }
}

func flagged(a lag.Anomaly) condition {
	return func(r status.Replica) bool { return r.Anomalies[a].Raised }
}

func follows(s *lab.Server) condition {
	return func(r status.Replica) bool { return r.Source == s.Name() }
}

func well(r status.Replica) bool {
	return r.State == lag.CaughtUp && r.Cause == lag.CauseNone && r.Lag == reading.Some[reading.Seconds](0)
}

// agrees holds when the ground truth is within the status's own bound. The benchmark measures how tight that is.
func agrees(load *lab.Load, replica *lab.Server) condition {
	return func(r status.Replica) bool {
		off := r.Lag.Value - load.Truth(replica)
		return r.Lag.Known && max(off, -off) <= r.Uncertainty.Value+0.05
	}
}

// watchPair starts a monitor with no flag raised, and waits until all is well.
func watchPair(t *testing.T, p lab.Pair) *watcher {
	t.Helper()
	w := watch(t, options(p.Source, p.Replica))
	w.await(p.Replica, well)
	return w
}

func (w *watcher) assertNoStatementFailed() {
	w.t.Helper()
	for line := range strings.Lines(w.log.String()) {
		assert.NotContains(w.t, line, `"poller"`)
	}
}

func through(link *lab.Link, o server.Options) server.Options {
	o.Address = link.Address
	return o
}
