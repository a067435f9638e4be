package page

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/net/html"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var pageTime = time.Date(2026, 3, 1, 3, 0, 0, 0, time.UTC)

var seconds = reading.Some[reading.Seconds]

// fixture is a Source with statuses that a test has made up. The tests in e2e show the page real servers.
type fixture struct {
	mu         sync.Mutex
	topologies []status.Topology
	episodes   []status.Episode
	// lagAt gives a server's lags at a time before pageTime. It returns false if truelag did not run then.
	lagAt    func(server string, ago time.Duration) (lag.Point, bool)
	requests int
}

// Status stays within one second, so that the charts do not move. Each has another time, as the script demands.
func (f *fixture) Status() status.Status {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.requests++
	return status.Status{At: pageTime.Add(time.Duration(f.requests%1000) * time.Millisecond), Topologies: f.topologies}
}

func (f *fixture) Episodes() []status.Episode {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.SortedStableFunc(slices.Values(f.episodes), func(a, b status.Episode) int { return b.Start.Compare(a.Start) })
}

// History gives each minute the point of its second with the highest lag.
func (f *fixture) History(_, server, _ string, span time.Duration) (points []lag.Point) {
	step := lag.HistoryStep(span)
	for ago := min(span, lag.LongHistorySpan).Truncate(step) - step; ago >= 0; ago -= step {
		point, ran := f.pointAt(server, ago)
		for within := time.Second; within < step && within <= ago; within += time.Second {
			other, _ := f.pointAt(server, ago-within)
			if other.Lag.Value > point.Lag.Value {
				point = other
			}
		}
		if ran {
			point.Unix = pageTime.Add(-ago).Unix()
			points = append(points, point)
		}
	}
	return points
}

func (f *fixture) pointAt(server string, ago time.Duration) (lag.Point, bool) {
	if f.lagAt == nil {
		return pointOf(0, 0), true
	}
	return f.lagAt(server, ago)
}

func pointOf(trueLag, mysql float64) lag.Point {
	return lag.Point{Lag: reading.Some(float32(trueLag)), MySQL: reading.Some(float32(mysql))}
}

// set changes one replica of the first topology. A status never changes once it is served, so it makes a copy.
func (f *fixture) set(r status.Replica) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.topologies = slices.Clone(f.topologies)
	replicas := slices.Clone(f.topologies[0].Replicas)
	replicas[slices.IndexFunc(replicas, func(old status.Replica) bool { return old.Server == r.Server })] = r
	f.topologies[0].Replicas = replicas
}

func (f *fixture) add(e status.Episode) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.episodes = append(f.episodes, e)
}

func healthy(name, source string) status.Replica {
	return behind(name, source, lag.CaughtUp, lag.CauseNone, 0)
}

func behind(name, source string, state lag.State, cause lag.Cause, by reading.Seconds) status.Replica {
	r := status.Replica{Server: name, Source: source, Kind: status.KindNative}
	r.State, r.Cause = state, cause
	if state != lag.StateUnknown {
		r.Lag, r.Hop, r.ByMySQL = seconds(by), seconds(by), seconds(0)
	}
	if cause == lag.CauseUpstream {
		r.Hop = seconds(0)
	}
	return r
}

// topologyOf lists a server for each name that the replicas have. One without a channel is an origin.
func topologyOf(name string, replicas ...status.Replica) status.Topology {
	t := status.Topology{Name: name, Replicas: replicas}
	isListed := map[string]bool{"": true}
	list := func(name string, role status.Role, labels status.Labels) {
		if !isListed[name] {
			isListed[name] = true
			t.Servers = append(t.Servers, status.Server{
				Name: name, Address: name + ":3306", Up: true, Role: role, Flavor: "mysql", Version: "8.4.2", Labels: labels,
			})
		}
	}
	for _, r := range replicas {
		if r.Kind == status.KindPipeline {
			t.Pipelines = append(t.Pipelines, status.Pipeline{Name: r.Server, State: status.PipelineRunning, Source: r.Source, Target: "new:3306"})
		} else {
			list(r.Server, status.RoleReplica, r.Labels)
		}
	}
	for _, r := range replicas {
		list(r.Source, status.RoleOrigin, nil)
	}
	return t
}

func fixtureOf(replicas ...status.Replica) *fixture {
	return &fixture{topologies: []status.Topology{topologyOf("shop", replicas...)}}
}

// largeFleet has one origin in each topology.
func largeFleet(topologies, replicasEach int) *fixture {
	f := &fixture{}
	for t := range topologies {
		var replicas []status.Replica
		for i := range replicasEach {
			replicas = append(replicas, healthy(fmt.Sprint("db", i+2), "db1"))
		}
		f.topologies = append(f.topologies, topologyOf(fmt.Sprint("shard", t+1), replicas...))
	}
	return f
}

func asPipeline(r status.Replica) status.Replica {
	r.Kind = status.KindPipeline
	return r
}

func onChannel(channel string, r status.Replica) status.Replica {
	r.Channel = channel
	return r
}

func inGalera(r status.Replica) status.Replica {
	r.Cluster, r.Channel = lag.GaleraCluster, string(lag.GaleraCluster)
	return r
}

// episodeOf is an episode of lag in the topology "shop". It still lasts if its length is negative.
func episodeOf(id, server string, cause lag.Cause, ago, length time.Duration, peak reading.Seconds) status.Episode {
	e := lag.Episode{ID: id, Event: id, Kind: lag.LagEpisode, Server: server, Source: "db1", Cause: cause, Start: pageTime.Add(-ago), Peak: seconds(peak)}
	if length >= 0 {
		e.End = e.Start.Add(length)
	}
	return status.Episode{Topology: "shop", Episode: e}
}

func anomalyIn(e status.Episode, anomaly lag.Anomaly) status.Episode {
	e.ID += "-anomaly"
	e.Kind, e.Anomaly = lag.AnomalyEpisode, reading.Some(anomaly)
	return e
}

const lockedGTID = "660a28bb-0669-11f2-9413-02fc00000001:896"

// incident has a slow link on db2 now. Before that, db3 had a lock wait, a big transaction, and a time of unknown lag.
// Five hours ago db3 had another lock wait, and before that truelag did not run for an hour.
func incident() *fixture {
	slow := behind("db2", "db1", lag.FallingBehind, lag.CauseSlowReceive, 45)
	slow.Receive, slow.Apply, slow.Labels = seconds(45), seconds(0), status.Labels{"dc": "fra"}
	slow.Anomalies[lag.FalseZero].Raised = true
	f := fixtureOf(slow, behind("db4", "db2", lag.FallingBehind, lag.CauseUpstream, 45), healthy("db3", "db1"), asPipeline(healthy("dw", "db1")))
	f.lagAt = lagInTheIncident

	lock := episodeOf("lock", "db3", lag.CauseLockWait, 400*time.Second, 20*time.Second, 20)
	lock.Blocker, lock.Transaction = 812, lockedGTID
	big := episodeOf("big", "db3", lag.CauseBigTransaction, 350*time.Second, 10*time.Second, 10)
	big.Culprit = reading.Some(status.Transaction{Rows: 120_000, Bytes: 2 << 20, Tables: []string{"shop.orders"}})
	link := episodeOf("link", "db2", lag.CauseSlowReceive, 88*time.Second, -1, 45)
	below := episodeOf("below", "db4", lag.CauseUpstream, 89*time.Second, -1, 45)
	below.Source, link.Event = "db2", "below"
	f.episodes = []status.Episode{
		lock, big, anomalyIn(big, lag.BigTransactionJump), below, link, anomalyIn(link, lag.FalseZero),
		episodeOf("old", "db3", lag.CauseLockWait, 5*time.Hour, 30*time.Second, 30),
	}
	return f
}

func lagInTheIncident(server string, ago time.Duration) (lag.Point, bool) {
	s := ago.Seconds()
	within := func(start, length float64) bool { return s <= start && s >= start-length }
	p := pointOf(0, 0)
	switch {
	case server == "db2" && within(90, 90):
		p = pointOf((90-s)/2, 0)
		p.Evidence[lag.FalseZero] = s < 86
	case server == "db4" && within(90, 90):
		p = pointOf((90-s)/2, 0)
	case server == "db3" && within(400, 20):
		p = pointOf(400-s, 400-s)
	case server == "db3" && within(350, 10):
		p = pointOf(350-s, 365-s)
		p.Evidence[lag.BigTransactionJump] = true
	case server == "db3" && within(240, 60):
		p = lag.Point{}
	case server == "db3" && within(5*3600, 30):
		p = pointOf(5*3600-s, 5*3600-s)
	}
	return p, !within(8*3600, 3600)
}

// everyShape has each kind of topology, and each state that the page has a word for.
func everyShape() *fixture {
	backup := behind("backup", "db1", lag.Stopped, lag.CauseThreadStopped, 300)
	backup.Maintenance = &status.Maintenance{Reason: "nightly backup", Remaining: 600}
	moves := topologyOf("moves", backup,
		asPipeline(behind("broken", "db1", lag.Stopped, lag.CauseApplyError, 70)),
		asPipeline(behind("move", "db1", lag.StateUnknown, lag.CauseUnknown, 0)))
	moves.Labels = status.Labels{"env": "prod"}
	moves.Pipelines[0].State, moves.Pipelines[0].Workers, moves.Pipelines[0].ActiveWorkers = status.PipelineFailed, 4, 4
	moves.Pipelines[0].Error, moves.Pipelines[0].FailedAt = "error 1062 in shop.orders; repair the row and run `truelag pipeline resume broken`", lockedGTID
	moves.Pipelines[1].State = status.PipelineCopying
	moves.Pipelines[1].Copy = &status.Copy{Ratio: 0.42, RowsPerSecond: reading.Some(21_000.0), Remaining: seconds(276), Copy: reading.Copy{
		Step: reading.CopyingRows, Tables: 8, TablesDone: 3, Rows: 4_200_000, EstimatedRows: 10_000_000, Active: []string{"shop.orders"},
	}}
	moves.Pipelines = append(moves.Pipelines, status.Pipeline{Name: "spare", State: status.PipelineStandby, Target: "dw:3306"})

	return &fixture{topologies: []status.Topology{
		moves,
		topologyOf("ring", healthy("a", "c"), behind("b", "a", lag.CatchingUp, lag.CauseSlowApply, 7), healthy("c", "b"), healthy("d", "b")),
		topologyOf("merge", onChannel("eu", healthy("all", "eu")), onChannel("us", healthy("all", "us")), healthy("report", "all")),
		topologyOf("galera", inGalera(healthy("node1", "")), inGalera(behind("node2", "", lag.FallingBehind, lag.CauseDesynced, 9)), healthy("report", "node1")),
		topologyOf("partial", behind("db7", "", lag.StateUnknown, lag.CauseUnknown, 0), behind("db8", "", lag.StateUnknown, lag.CauseDetached, 0)),
	}}
}

func handlerOf(source Source) http.Handler {
	mux := http.NewServeMux()
	AddRoutes(mux, source)
	return mux
}

func (f *fixture) request(path string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	handlerOf(f).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil))
	return reply
}

// document is a parsed page, or an element of one.
type document struct{ *html.Node }

// get returns a page that must exist. It takes a link as the page writes it.
func (f *fixture) get(t *testing.T, link string) document {
	t.Helper()
	reply := f.request(strings.TrimPrefix(link, "."))
	require.Equal(t, http.StatusOK, reply.Code, reply.Body.String())
	root, err := html.Parse(reply.Body)
	require.NoError(t, err)
	return document{root}
}

func (d document) attribute(name string) string {
	for _, a := range d.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}

// all returns the elements below d that have a tag, a .class or an #id.
func (d document) all(selector string) (found []document) {
	for n := range d.Descendants() {
		e := document{n}
		hasClass := selector[0] == '.' && slices.Contains(strings.Fields(e.attribute("class")), selector[1:])
		if n.Type == html.ElementNode && (n.Data == selector || hasClass || "#"+e.attribute("id") == selector) {
			found = append(found, e)
		}
	}
	return found
}

// first panics if there is no such element, which fails the test.
func (d document) first(selector string) document { return d.all(selector)[0] }

// text has one space between any two words, and between any two elements.
func (d document) text() string {
	var words []string
	for n := range d.Descendants() {
		if n.Type == html.TextNode {
			words = append(words, strings.Fields(n.Data)...)
		}
	}
	return strings.Join(words, " ")
}

func (d document) texts(selector string) (texts []string) {
	for _, e := range d.all(selector) {
		texts = append(texts, e.text())
	}
	return texts
}

// servers names the servers of some rows or cards.
func (d document) servers(selector string) (names []string) {
	for _, e := range d.all(selector) {
		names = append(names, e.attribute("data-server"))
	}
	return names
}
