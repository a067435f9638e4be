package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

var pageTime = time.Date(2026, 1, 1, 3, 0, 0, 0, time.UTC)

// fixedFleet gives each replica a full history that never repeats a value, which is the most that a page can cost.
type fixedFleet struct {
	topology status.Topology
	episodes []status.Episode
}

func (f fixedFleet) Status() status.Status {
	return status.Status{At: pageTime, Topologies: []status.Topology{f.topology}}
}
func (f fixedFleet) Episodes() []status.Episode { return f.episodes }
func (fixedFleet) History(_, _, _ string, span time.Duration) []lag.Point {
	step := lag.HistoryStep(span)
	points := make([]lag.Point, span/step)
	for i := range points {
		v := reading.Some(float32(i*i%977) / 100)
		points[i] = lag.Point{Unix: pageTime.Add(time.Duration(i+1)*step - span).Unix(), Lag: v, Heartbeat: v, MySQL: v}
	}
	return points
}

func (f fixedFleet) render(t *testing.T) string { return f.renderAt(t, "/") }

func (f fixedFleet) renderAt(t *testing.T, path string) string {
	mux := http.NewServeMux()
	reply := httptest.NewRecorder()
	addPage(mux, f)
	mux.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil))
	require.Equal(t, http.StatusOK, reply.Code, reply.Body.String())
	assert.Contains(t, reply.Header().Get("Content-Security-Policy"), "default-src 'none'")
	return reply.Body.String()
}

func replicaIn(name string, state lag.State, cause lag.Cause, behind reading.Seconds) status.Replica {
	return status.Replica{Server: name, Source: "db0", ReplicaStatus: lag.ReplicaStatus{
		State: state, Cause: cause, Lag: reading.Maybe[reading.Seconds]{Value: behind, Known: state != lag.StateUnknown},
	}}
}

func TestPagePutsTheWorstFirst(t *testing.T) {
	page := fixedFleet{topology: status.Topology{Name: "shop", Replicas: []status.Replica{
		replicaIn("fine", lag.CaughtUp, lag.CauseNone, 0),
		replicaIn("also-fine", lag.CaughtUp, lag.CauseNone, 0.2),
		replicaIn("slow", lag.FallingBehind, lag.CauseSlowApply, 5),
		replicaIn("slower", lag.FallingBehind, lag.CauseSlowApply, 50),
		replicaIn("child", lag.Stalled, lag.CauseUpstream, 9),
		replicaIn("parent", lag.Stalled, lag.CauseLockWait, 8),
		replicaIn("lost", lag.StateUnknown, lag.CauseUnknown, 0),
		replicaIn("stopped", lag.Stopped, lag.CauseApplyError, 1),
	}}}.render(t)
	var order []string
	for _, match := range regexp.MustCompile(`data-server="(.*?)"`).FindAllStringSubmatch(page, -1) {
		order = append(order, match[1])
	}
	assert.Equal(t, []string{"stopped", "parent", "child", "lost", "slower", "slow", "fine", "also-fine"}, order)
	assert.Regexp(t, `(?s)data-server="lost".*?class="lag">unknown<.*data-server="slower"`, page)
}

func TestPageKeepsTextAsText(t *testing.T) {
	const hostile = `"><img src=x onerror=alert(1)>` + "`<b>`"
	r := replicaIn(hostile, lag.Stopped, lag.CauseApplyError, 1)
	r.Channel = hostile
	r.Source = hostile
	r.Reason = hostile
	page := fixedFleet{
		status.Topology{
			Name: hostile, Replicas: []status.Replica{r},
			Servers:     []status.Server{{Name: "x" + hostile, Error: hostile}},
			Pipelines:   []status.Pipeline{{Name: hostile, State: status.PipelineFailed, Error: hostile, Target: hostile, FailedAt: hostile}},
			Inspections: status.Inspections{{Workload: reading.Some(status.Workload{Transactions: 1, HottestShare: 1, HottestTable: hostile})}},
		},
		[]status.Episode{{Topology: hostile, Culprit: reading.Some(status.Transaction{Tables: []string{hostile}})}},
	}.render(t)
	assert.NotContains(t, page, "<img")
	assert.GreaterOrEqual(t, strings.Count(page, "&lt;img"), 15)
}

func TestPageStaysSmallForALargeFleetInTrouble(t *testing.T) {
	var f fixedFleet
	for i := range 200 {
		f.topology.Replicas = append(f.topology.Replicas, replicaIn(fmt.Sprint("db", i), lag.FallingBehind, lag.CauseSlowApply, 9))
	}
	page := f.render(t)
	assert.Equal(t, 200, strings.Count(page, `class="chart"`))
	assert.Less(t, len(page), 800<<10)
}

func TestChart(t *testing.T) {
	var points []lag.Point
	for i, v := range []float32{0, 0, 0, 1, 2, -1, -1, 2, -1, 4, 4} {
		p := lag.Point{Unix: pageTime.Unix() - 10 + int64(i), Lag: reading.Maybe[float32]{Value: max(v, 0), Known: v >= 0}}
		p.Evidence[lag.FalseZero] = v == 2
		points = append(points, p)
	}
	c := newChart(points, pageTime, lag.HistorySpan, false)
	assert.Equal(t, "M50 200H52L53 150L54 100M57 100H57M59 0H60", c.Lag, "unknown must be a gap")
	assert.Empty(t, c.MySQL)
	assert.Equal(t, []tick{{0, "4s"}, {50, "2s"}, {100, "0"}}, c.Levels)
	assert.Equal(t, []band{{Name: "false zero", X: 88.3, Width: 6.7, Named: true, NameX: 88.3, NameY: 14, Flipped: true}}, c.Bands)

	long := newChart(fixedFleet{}.History("", "", "", lag.HistorySpan), pageTime, lag.HistorySpan, true)
	assert.Equal(t, "−15m", long.Times[0].Label)
	assert.Contains(t, long.Lag, " 5", "a small chart must keep the peaks")
}

func TestPageReachesBackADay(t *testing.T) {
	fleet := fixedFleet{topology: status.Topology{Name: "shop", Replicas: []status.Replica{replicaIn("db2", lag.CaughtUp, lag.CauseNone, 0)}}}
	for query, want := range map[string]string{"?span=24h": "24h", "?span=1h": "1h", "?span=nonsense": "15m", "": "15m"} {
		page := fleet.renderAt(t, "/"+query)
		assert.Contains(t, page, ">−"+want+"<", query)
		assert.Contains(t, page, `aria-current="page">`+want, query)
		line := regexp.MustCompile(`class="true" d="(.*?)"`).FindStringSubmatch(page)[1]
		assert.Equal(t, 1, strings.Count(line, "M"), "%s: the line has a gap", query)
	}
}

func TestPageNamesAnOutage(t *testing.T) {
	outage := lag.Episode{Kind: lag.OutageEpisode, Server: "db1", Start: pageTime.Add(-time.Minute), Reason: "connection refused"}
	page := fixedFleet{episodes: []status.Episode{{Topology: "shop", Episode: outage}}}.render(t)
	assert.Regexp(t, `(?s)shop/db1</b>\s+outage.*going on.*connection refused`, page)
	assert.NotContains(t, page, "peak lag")
}

func TestPageMarksAnEpisodeWhoseEndWasNotSeen(t *testing.T) {
	e := lag.Episode{Server: "db1", Start: pageTime.Add(-time.Minute), End: pageTime, EndUnseen: true}
	assert.Contains(t, fixedFleet{episodes: []status.Episode{{Episode: e}}}.render(t), "lasted at least ")
}

func TestPageShowsLostAndUnsentTransactions(t *testing.T) {
	replica := replicaIn("db2", lag.CaughtUp, lag.CauseNone, 0)
	replica.Lost = reading.Some[uint64](3)
	replica.Unsent = reading.Some[uint64](7)
	whole := replicaIn("db3", lag.CaughtUp, lag.CauseNone, 0)
	whole.Lost = reading.Some[uint64](0)
	whole.Unsent = reading.Some[uint64](0)
	promoted := status.Server{Name: "db0", Up: true, Role: status.RoleOrigin, Lost: reading.Some[uint64](5)}
	page := fixedFleet{topology: status.Topology{
		Name: "shop", Servers: []status.Server{promoted}, Replicas: []status.Replica{replica, whole},
	}}.render(t)

	assert.Contains(t, page, `<b>db0</b> 5 lost`)
	assert.Regexp(t, `(?s)data-server="db2".*>3 lost<.*>7 unsent<.*data-server="db3"`, page)
	assert.NotContains(t, page, "0 lost")
	assert.NotContains(t, page, "0 unsent")
}
