package page

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

func TestTheWorstReplicaComesFirst(t *testing.T) {
	page := fixtureOf(
		healthy("fine", "db1"),
		behind("also-fine", "db1", lag.CaughtUp, lag.CauseNone, 0.2),
		behind("slow", "db1", lag.FallingBehind, lag.CauseSlowApply, 5),
		behind("slower", "db1", lag.CatchingUp, lag.CauseSlowApply, 50),
		behind("child", "parent", lag.Stalled, lag.CauseUpstream, 9),
		behind("parent", "db1", lag.Stalled, lag.CauseLockWait, 8),
		behind("lost", "db1", lag.StateUnknown, lag.CauseUnknown, 0),
		behind("stopped", "db1", lag.Stopped, lag.CauseApplyError, 1),
	).get(t, "/")
	assert.Equal(t, []string{"stopped", "parent", "child", "lost", "slower", "slow", "fine", "also-fine"}, page.servers(".card"))
	assert.Equal(t, "1 stopped 2 stalled 1 unknown 1 falling behind 1 catching up 2 caught up", page.first("#tally").text())
	assert.True(t, strings.HasPrefix(page.first("title").text(), "shop/"))
}

func TestAPastRangePutsFirstWhatWasWorstThen(t *testing.T) {
	page := incident().get(t, "/?from=2026-02-28T21:50:00Z&to=2026-02-28T22:10:00Z")
	assert.Equal(t, "db3", page.servers(".card")[0])
	assert.Equal(t, "3 more after this time range", page.first("#later-events").text())
	assert.Len(t, page.all(".event"), 1)
}

func TestThePageIsGreenOnlyIfEveryReplicaIsCaughtUp(t *testing.T) {
	downOrigin := fixtureOf(healthy("db2", "db1"))
	downOrigin.topologies[0].Servers[1].Up = false
	for name, c := range map[string]struct {
		fixture    *fixture
		path, tone string
	}{
		"all is well":                 {fixtureOf(healthy("db2", "db1")), "/", "good"},
		"no topology":                 {&fixture{}, "/", "note"},
		"no server":                   {fixtureOf(), "/", "note"},
		"an origin is down":           {downOrigin, "/", "critical"},
		"a filter hides the fault":    {incident(), "/?filter=db3", "warning"},
		"the page of another replica": {incident(), "/?topology=shop&server=db3", "warning"},
	} {
		assert.Equal(t, "box "+c.tone, c.fixture.get(t, c.path).first("#headline").attribute("class"), name)
	}
}

func TestLagIsShownWithWhatIsKnownOfIt(t *testing.T) {
	blank, bounded := behind("blank", "db1", lag.StateUnknown, lag.CauseUnknown, 0), behind("bounded", "db1", lag.StateUnknown, lag.CauseUnknown, 0)
	bounded.Floor, bounded.Ceiling = seconds(4), seconds(600)
	known, vague := behind("known", "db1", lag.Stopped, lag.CauseThreadStopped, 7), behind("vague", "db1", lag.Stopped, lag.CauseThreadStopped, 16.8)
	known.Floor, known.Ceiling = seconds(6), seconds(8)
	vague.Uncertainty, vague.Floor, vague.Ceiling = seconds(15.6), seconds(1.2), seconds(17.3)
	page := fixtureOf(blank, bounded, known, vague).get(t, "/")
	assert.Equal(t, []string{"1.2s–17.3s", "7.0s", "≥ 4.0s , ≤ 10m0s", "unknown"}, page.first("#cards").texts(".lag"))
	assert.Equal(t, []string{"?", "?", "7.0s", "~16.8s"}, page.texts(".hop"))
}

func TestLostAndUnsentTransactionsAreShown(t *testing.T) {
	lacking, whole := healthy("db2", "db1"), healthy("db3", "db1")
	lacking.Lost, lacking.Unsent = reading.Some[uint64](3), reading.Some[uint64](7)
	whole.Lost, whole.Unsent = reading.Some[uint64](0), reading.Some[uint64](0)
	f := fixtureOf(lacking, whole)
	f.topologies[0].Servers[2].Lost = reading.Some[uint64](5)
	assert.Equal(t, []string{"db1 5 lost mysql 8.4.2", "db2 3 lost 7 unsent", "db3"}, f.get(t, "/").texts(".who"))
}

func TestMaintenanceAndLabelsAreShown(t *testing.T) {
	page := everyShape().get(t, "/?topology=moves")
	assert.Contains(t, page.texts(".who"), "backup maintenance thread stopped in maintenance (nightly backup), 10m0s left")
	assert.Equal(t, "1 failed 1 copying 1 in maintenance", page.first("#tally").text())
	assert.Equal(t, []string{"env=prod"}, page.texts(".chip"))
	assert.Contains(t, incident().get(t, "/").texts(".who"), "db2 slow receive false zero dc=fra")
}

func TestPlannedTroubleComesAfterOtherTrouble(t *testing.T) {
	backedUp, below := behind("backed-up", "db1", lag.Stopped, lag.CauseThreadStopped, 50), behind("below", "backed-up", lag.Stalled, lag.CauseUpstream, 50)
	backedUp.Maintenance, below.UpstreamMaintenance = &status.Maintenance{Reason: "backup", Remaining: 600}, "backed-up"
	f := fixtureOf(backedUp, below, behind("slow", "db1", lag.FallingBehind, lag.CauseSlowApply, 5))
	f.topologies[0].Servers[3].Maintenance = &status.Maintenance{Reason: "new disks", Remaining: 60}
	page := f.get(t, "/")
	assert.Equal(t, []string{"slow", "backed-up", "below"}, page.servers(".card"))
	assert.Contains(t, page.all(".card")[2].text(), "behind because of the maintenance of backed-up")
	assert.Contains(t, page.first(".row").text(), "in maintenance (new disks), 1m0s left")
}

func TestAnOriginShowsWhatItsBinlogAllows(t *testing.T) {
	f := fixtureOf(healthy("db2", "db1"))
	workload := status.Workload{Transactions: 9, Speedups: []status.Speedup{{Workers: 16, Factor: 1.2}}, HottestTable: "shop.stock", HottestShare: 0.8}
	f.topologies[0].Inspections = status.Inspections{{Server: "db1", Workload: reading.Some(workload)}}
	const note = "binlog allows 1.2× on 16 workers · one row of shop.stock takes 80%"
	assert.Equal(t, []string{"db1 mysql 8.4.2 " + note, "db2"}, f.get(t, "/").texts(".who"))
	assert.Contains(t, f.get(t, "/?server=db1").first("#server").texts("dd"), note)
}

func TestAFailedPipelineShowsItsErrorAndNoRates(t *testing.T) {
	page := everyShape().get(t, "/?topology=moves&server=broken")
	panel := page.first(".pipeline")
	assert.Contains(t, panel.attribute("class"), "critical")
	assert.Equal(t, []string{"truelag pipeline resume broken", lockedGTID}, panel.texts("code"))
	assert.NotContains(t, panel.text(), "workers")
	assert.NotContains(t, page.text(), "`")
}

func TestACopyShowsItsProgress(t *testing.T) {
	page := everyShape().get(t, "/")
	panel := page.first("#copies")
	assert.Contains(t, panel.text(), "42% copied 3 of 8 tables, 4,200,000 of about 10,000,000 rows, 21,000 rows a second, 4m36s left")
	assert.Equal(t, "0.42", panel.first("progress").attribute("value"))
	assert.NotContains(t, page.servers(".card"), "move")
}

const hostile = `"'><img src=x onerror=alert(1)>/../?a=b&c#` + "`<b>`"

func hostileFixture() *fixture {
	r := onChannel(hostile, behind(hostile, "x"+hostile, lag.Stopped, lag.CauseApplyError, 1))
	r.Reason, r.Transaction, r.Labels = hostile, hostile, status.Labels{"dc": hostile}
	r.Maintenance = &status.Maintenance{Reason: hostile}
	t := topologyOf(hostile, r, asPipeline(healthy("p"+hostile, hostile)))
	t.Servers[1].Up, t.Servers[1].Error = false, hostile
	t.Pipelines[0] = status.Pipeline{Name: "p" + hostile, State: status.PipelineFailed, Error: hostile, Target: hostile, FailedAt: hostile}
	t.Pipelines[0].Copy = &status.Copy{Copy: reading.Copy{Active: []string{hostile}}}
	t.Inspections = status.Inspections{{Server: hostile, Workload: reading.Some(status.Workload{Transactions: 1, HottestShare: 1, HottestTable: hostile})}}

	e := episodeOf("id", hostile, lag.CauseBigTransaction, time.Minute, time.Second, 3)
	e.Topology, e.Channel, e.Source, e.Reason = hostile, hostile, "x"+hostile, hostile
	e.Culprit = reading.Some(status.Transaction{ID: hostile, Tables: []string{hostile}})
	return &fixture{topologies: []status.Topology{t}, episodes: []status.Episode{e}}
}

// It follows every link to another place, so it also shows that any name makes a working address.
func TestEveryLinkLeadsSomewhereAndTextStaysText(t *testing.T) {
	for name, f := range map[string]*fixture{"hostile": hostileFixture(), "incident": incident(), "shapes": everyShape()} {
		queue := []string{"./", "./?filter=" + url.QueryEscape(hostile), "./?tz=" + url.QueryEscape(hostile), "./?from=" + url.QueryEscape(hostile)}
		seen := map[address]bool{}
		for i := 0; i < len(queue); i++ {
			page := f.get(t, queue[i])
			require.Empty(t, page.all("img"), queue[i])
			assertIDsAreUnique(t, page, queue[i])
			for _, a := range page.all("a") {
				link, err := url.Parse(a.attribute("href"))
				require.NoError(t, err)
				require.False(t, link.IsAbs() || strings.HasPrefix(link.Path, "/") || strings.Contains(link.Fragment, "Zgotmpl"), link)
				place := parseAddress(link.Query()).WithSpan("").WithFilter("")
				place.Zone = ""
				if link.Path == "./" && !seen[place] {
					seen[place] = true
					queue = append(queue, link.String())
				}
			}
		}
		assert.Greater(t, len(seen), 6, name)
	}
}

// A refresh tells elements apart by their ids.
func assertIDsAreUnique(t *testing.T, page document, link string) {
	seen := map[string]bool{}
	for n := range page.Descendants() {
		id := document{n}.attribute("id")
		assert.False(t, id != "" && seen[id], "%s has two elements with the id %s", link, id)
		seen[id] = true
	}
}

func TestAnAddressOfNothingSaysSo(t *testing.T) {
	for path, want := range map[string]string{
		"/?topology=crm":             "No topology is called",
		"/?topology=shop&server=db9": "has no server or pipeline called",
		"/?episode=0123456789":       "remembers no episode",
	} {
		reply := incident().request(path)
		assert.Equal(t, http.StatusNotFound, reply.Code, path)
		assert.Contains(t, reply.Body.String(), want, path)
	}
	assert.Contains(t, everyShape().request("/?server=a").Body.String(), "must also name its topology")
	assert.Equal(t, []string{"db2"}, incident().get(t, "/?server=db2").servers(".card"), "one topology needs no name")
}

func TestFilesAreServedAndRevalidated(t *testing.T) {
	f := incident()
	assert.Contains(t, f.request("/").Header().Get("Content-Security-Policy"), "default-src 'none'")
	for path, want := range map[string]int{"/page/style.css": 200, "/page/refresh.js": 200, "/page/": 404, "/page/third_party": 404, "/page/%2e%2e/templates/page.html": 404} {
		assert.Equal(t, want, f.request(path).Code, path)
	}
	again, reply := httptest.NewRequest(http.MethodGet, "/page/style.css", nil), httptest.NewRecorder()
	again.Header.Set("If-None-Match", f.request("/page/style.css").Header().Get("ETag"))
	handlerOf(f).ServeHTTP(reply, again)
	assert.Equal(t, http.StatusNotModified, reply.Code)
}

func FuzzAddress(f *testing.F) {
	for _, query := range []string{
		"span=1h&filter=db2", "episode=old&to=1772334000", "from=0001-01-01T00:00:00Z&to=9999-12-31+23:59&tz=Asia/Tokyo",
		"view=episodes&page=9223372036854775807", "server=db3&rows=all&from=2026-03-01T02:59:59Z",
	} {
		f.Add(query)
	}
	source := incident()
	f.Fuzz(func(t *testing.T, query string) {
		values, _ := url.ParseQuery(query)
		a := parseAddress(values)
		link, err := url.Parse(a.String())
		require.NoError(t, err)
		assert.Equal(t, a, parseAddress(link.Query()))
		assert.Contains(t, []int{http.StatusOK, http.StatusNotFound}, source.request("/?"+link.RawQuery).Code)
	})
}
