package web

import (
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/maintenance"
	"github.com/truelag/truelag/internal/status"
)

func TestLengthsOfMaintenance(t *testing.T) {
	for text, want := range map[string]time.Duration{"90m": 90 * time.Minute, "1.5h": 90 * time.Minute, "2 H": 2 * time.Hour, "1d12h": 36 * time.Hour} {
		r, err := ParseMaintenance(url.Values{"for": {text}, "reason": {" backup\r\n"}}, false)
		require.NoError(t, err, text)
		assert.Equal(t, maintenance.Request{For: want, Reason: "backup"}, r)
	}
	for _, text := range []string{"", "90", "0", "-1h", "31d", "soon", "99999999999999h"} {
		_, err := ParseMaintenance(url.Values{"for": {text}, "reason": {"backup"}}, false)
		assert.Error(t, err, text)
	}
	_, err := ParseMaintenance(url.Values{"catchup": {"1h"}}, true)
	assert.ErrorContains(t, err, `there is no parameter "catchup"`)
}

func FuzzParseMaintenance(f *testing.F) {
	f.Add("2h", "backup", "1d")
	f.Fuzz(func(t *testing.T, length, reason, catchUp string) {
		r, err := ParseMaintenance(url.Values{"for": {length}, "reason": {reason}, "catch_up": {catchUp}}, false)
		if err == nil {
			assert.Positive(t, r.For)
			assert.LessOrEqual(t, r.For+r.CatchUp.Value, 2*maintenance.MaxLength)
		}
	})
}

func TestPageMarksMaintenanceAndPutsOtherTroubleFirst(t *testing.T) {
	planned := &status.Maintenance{Reason: "<b>backup</b>", Remaining: 600}
	backedUp := replicaIn("backed-up", lag.Stopped, lag.CauseThreadStopped, 50)
	backedUp.Maintenance = planned
	below := replicaIn("below", lag.Stalled, lag.CauseUpstream, 50)
	below.UpstreamMaintenance = "backed-up"
	page := fixedFleet{topology: status.Topology{
		Name:     "shop",
		Servers:  []status.Server{{Name: "db0", Up: true, Maintenance: &status.Maintenance{Reason: "new disks", Remaining: 60}}},
		Replicas: []status.Replica{backedUp, below, replicaIn("slow", lag.FallingBehind, lag.CauseSlowApply, 5)},
	}}.render(t)

	assert.Regexp(t, `(?s)data-server="slow".*data-server="backed-up".*50\.0s.*data-server="below"`, page)
	assert.Contains(t, page, "in maintenance (&lt;b&gt;backup&lt;/b&gt;), 10m0s left")
	assert.Contains(t, page, "behind because of the maintenance of backed-up")
	assert.Contains(t, page, "in maintenance (new disks), 1m0s left")
}
