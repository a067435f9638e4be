package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/status"
)

// The lab's rules page at 3 s of lag, which a new replica has while it catches up. alert_lag restores the shipped threshold.
const changingFleet = `topologies:
  - name: lab
    user: root
    tls: {mode: disabled}
    labels: {team: payments}
    alert_lag: 5m # On a busy machine, a rebuilt replica really is far behind.
    servers: [{address: %q}]
    discover: {replication: true, allow: [%q, %q, %q, %q], refresh: 2s, forget_after: 10s}
`

// fleet is a running exporter that was given one address.
type fleet struct {
	*lab.Exporter
	t *testing.T
}

// shows waits for a change that has just been made, and checks that two refreshes were enough.
func (f fleet) shows(what string, isShown func(status.Topology) bool) {
	f.t.Helper()
	changed := time.Now()
	latest := f.Status().Topologies[0]
	limit := latest.Discovery.Refreshes + 2
	lab.Wait(f.t, what, func() bool {
		latest = f.Status().Topologies[0]
		return isShown(latest) || latest.Discovery.Refreshes > limit
	})
	require.LessOrEqual(f.t, latest.Discovery.Refreshes, limit, "%s: %s\n%s", what, f.Get("/api/v1/status"), f.Log())
	f.t.Logf("%s: shown after %v", what, time.Since(changed).Round(10*time.Millisecond))
}

// isMeasured is the condition that each replica has a known lag against the source.
func isMeasured(source *lab.Server, replicas ...*lab.Server) func(status.Topology) bool {
	return func(t status.Topology) bool {
		measured := 0
		for _, r := range t.Replicas {
			isWanted := slices.ContainsFunc(replicas, func(s *lab.Server) bool { return s.Address == r.Server })
			if isWanted && r.Source == source.Address && r.Lag.Known {
				measured++
			}
		}
		return measured == len(replicas)
	}
}

// It does not run in parallel, because a switchover that is held up for seconds rightly pages.
func TestAFleetChangesWithNoEditAndNoFalsePage(t *testing.T) {
	for _, v := range lab.Versions(lab.MySQL84) {
		t.Run(string(v), func(t *testing.T) { testChangingFleet(t, v) })
	}
}

func testChangingFleet(t *testing.T, v lab.Version) {
	decoy := lab.StartDecoy(t)
	servers := lab.StartAll(t, v, 4, "--read-only")
	origin, rebuilt, retired, added := servers[0], servers[1], servers[2], servers[3]
	outsider := lab.Start(t, v, "--read-only", "--report-port="+decoy.Port)
	origin.Exec("SET GLOBAL read_only = OFF")
	for _, replica := range []*lab.Server{rebuilt, retired, outsider} {
		replica.Follow(origin)
	}
	load := lab.StartLoad(t, origin)
	f := fleet{startExporter(t, fmt.Sprintf(changingFleet, origin.Address, origin.Address, rebuilt.Address, retired.Address, added.Address)), t}
	f.shows("the first replicas", isMeasured(origin, rebuilt, retired))
	prometheus := lab.StartPrometheus(t, f.Address)
	prometheus.AwaitScrape()

	added.Follow(origin)
	f.shows("an added replica", isMeasured(origin, added))

	retired.Shutdown()
	f.shows("a retired replica", func(t status.Topology) bool {
		return slices.ContainsFunc(t.Replicas, func(r status.Replica) bool { return r.Server == retired.Address && r.State == lag.StateUnknown })
	})

	rebuilt = rebuilt.Rebuild("--read-only")
	lab.Wait(t, "the old server to be missed", func() bool { return !f.Replica(rebuilt.Address).Lag.Known })
	rebuilt.Follow(origin)
	f.shows("a rebuilt replica", isMeasured(origin, rebuilt))

	rebuilt.CatchUp(origin)
	load.Pause()
	switchOver(origin, added, rebuilt)
	lab.StartLoad(t, added)
	f.shows("a switchover", isMeasured(added, origin, rebuilt))
	lab.Wait(t, "the retired replica to be forgotten", func() bool { return f.Replica(retired.Address).Server == "" })

	// A real fault does page. Any false page would have come before it, or with it.
	rebuilt.Replica("STOP REPLICA")
	lab.Wait(t, "the page", func() bool { return len(prometheus.Pages("lab")) > 0 })
	for _, page := range prometheus.Pages("lab") {
		require.Len(t, page.Alerts, 1)
		assert.Equal(t, lab.Labels{
			"alertname": "TruelagReplicationStopped", "severity": "critical", "job": "truelag", "topology": "lab", "server": rebuilt.Address, "team": "payments",
		}, page.Alerts[0].Labels)
	}
	assert.Empty(t, prometheus.EverReturned("truelag_lost_transactions > 0 or truelag_discovery_failing > 0"))
	assert.Contains(t, f.Get("/metrics"), `truelag_unwatched_servers{reason="not_allowed",team="payments",topology="lab"} 1`)
	assert.Contains(t, truelag(t, "doctor", "--url="+f.Address).stdout, decoy.Address+", a replica of "+origin.Address)
	assert.Zero(t, decoy.Connections())
}

// switchOver promotes a replica, and makes the old origin and another replica follow it.
func switchOver(old, promoted, other *lab.Server) {
	old.Exec("SET GLOBAL read_only = ON")
	promoted.CatchUp(old)
	other.CatchUp(old)
	promoted.Replica("STOP REPLICA")
	promoted.Replica("RESET REPLICA ALL")
	promoted.Exec("SET GLOBAL read_only = OFF")
	old.FollowOn(promoted, lab.Channel{CurrentPos: old.Version == lab.MariaDB})
	other.Replica("STOP REPLICA")
	other.Follow(promoted)
}
