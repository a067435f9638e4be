package page

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// outline writes each row with an indent for its level, and the lag on its link.
func outline(page document) (lines []string) {
	for _, row := range page.all(".row") {
		level, _ := strconv.Atoi(row.attribute("aria-level"))
		line := strings.Repeat("  ", level-1)
		for _, hop := range row.texts(".hop") {
			line += "(" + hop + ") "
		}
		lines = append(lines, line+append(row.texts(".who"), row.text())[0])
	}
	return lines
}

func TestEachShapeOfTopologyIsDrawnAsATree(t *testing.T) {
	for name, want := range map[string][]string{
		"ring":    {"a mysql 8.4.2", "  (7.0s) b slow apply", "    (0s) c", "      (0s) a closes the ring", "    (0s) d"},
		"merge":   {"eu mysql 8.4.2", "  (0s) all [eu] has several sources", "    (0s) report", "us mysql 8.4.2", "  (0s) all [us] has several sources"},
		"galera":  {"Galera cluster", "  (0s) node1 [galera]", "    (0s) report", "  (9.0s) node2 [galera] desynced"},
		"partial": {"Source not listed", "  (?) db7", "No source", "  (?) db8 detached"},
	} {
		assert.Equal(t, want, outline(everyShape().get(t, "/?topology="+name)), name)
	}
	assert.Equal(t, []string{
		"db1 mysql 8.4.2", "  (45.0s) db2 slow receive false zero dc=fra", "    (0s) db4 upstream", "  (0s) db3", "  (0s) dw pipeline → new:3306",
	}, outline(incident().get(t, "/")))
}

func TestASourceThatHasNeverAnsweredIsNotCalledUnlisted(t *testing.T) {
	f := fixtureOf(behind("db1", "", lag.StateUnknown, lag.CauseUnknown, 0), behind("db2", "", lag.StateUnknown, lag.CauseUnknown, 0))
	f.topologies[0].Servers[0].Up = false
	assert.Equal(t, []string{"Source not known", "  (?) db1", "  (?) db2"}, outline(f.get(t, "/")))
}

func TestTwoGaleraClustersAreDrawnApart(t *testing.T) {
	f := fixtureOf(inGalera(healthy("a1", "")), inGalera(healthy("b1", "")), healthy("b1", "a1"))
	f.topologies[0].Servers[0].Galera = &reading.Galera{ClusterUUID: "aaaaaaaa-1"}
	f.topologies[0].Servers[1].Galera = &reading.Galera{ClusterUUID: "bbbbbbbb-1"}
	assert.Equal(t, []string{
		"Galera cluster aaaaaaaa", "  (0s) a1 [galera]", "    (0s) b1 feeds its cluster", "Galera cluster bbbbbbbb", "  (0s) b1 [galera]",
	}, outline(f.get(t, "/")))
}

func TestAServersPageHasWhatIsAboveItAndItsOwnReplicas(t *testing.T) {
	f := incident()
	assert.Equal(t, []string{"db1", "db2", "db4"}, f.get(t, "/?topology=shop&server=db2").servers(".row"))
	assert.Len(t, f.get(t, "/?topology=shop&server=db4").all(".finding"), 3, "the cause of its lag is upstream")
	assert.Equal(t, []string{"db2", "db3"}, f.get(t, "/?topology=shop&server=db1").servers(".card"), "an origin has the charts of its worst replicas")
	assert.Equal(t, []string{"all", "all"}, everyShape().get(t, "/?topology=merge&server=all").servers(".card"))
}

func TestEveryChannelHasOneRowWhateverFollowsWhat(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom([]string{"a", "b", "c", "d", "e"})
		var replicas []status.Replica
		var want []string
		for i := range rapid.IntRange(0, 8).Draw(t, "channels") {
			source := rapid.OneOf(name, rapid.Just("")).Draw(t, "source")
			replicas = append(replicas, onChannel(fmt.Sprint(i), healthy(name.Draw(t, "server"), source)))
			want = append(want, fmt.Sprint(i))
		}
		var got []string
		for _, tree := range newView(fixtureOf(replicas...), address{Span: "10s"}).Trees {
			for _, r := range tree.Rows {
				if r.member != nil && r.Replica != nil {
					got = append(got, r.Channel())
				}
			}
		}
		assert.ElementsMatch(t, want, got)
	})
}

func TestALargeFleetKeepsItsPageSmallAndHidesNoFault(t *testing.T) {
	one := largeFleet(1, 1999)
	one.set(behind("db2000", "db1", lag.Stopped, lag.CauseApplyError, 9))
	page := one.get(t, "/?topology=shard1&span=10s")
	assert.Len(t, page.all(".row"), maxRows)
	assert.Contains(t, page.servers(".row"), "db2000")
	assert.Contains(t, page.text(), "1,750 more, none in a worse state.")
	assert.Len(t, one.get(t, "/?topology=shard1&span=10s&rows=all").all(".row"), 2000)

	many := largeFleet(500, 3)
	many.topologies[499].Replicas[2] = behind("db4", "db1", lag.Stopped, lag.CauseApplyError, 9)
	page = many.get(t, "/")
	assert.Equal(t, "shard500", page.first(".topology").first("h2").text())
	assert.Len(t, append(page.all(".topology"), page.first("#other-links").all("a")...), 500)
	assert.Less(t, many.request("/").Body.Len(), 400<<10)
}
