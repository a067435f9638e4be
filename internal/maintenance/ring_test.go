package maintenance

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

func TestAStandbysMaintenanceExcusesTheOriginsReplicasOnlyWhileTheyKeepUp(t *testing.T) {
	var s Schedule
	require.NoError(t, s.Change("db2", Request{For: time.Hour, Reason: "reboot"}, start))
	for _, floor := range []reading.Seconds{0, 5, 0} {
		ring := chain(conditions{"db2": down, "side": {cause: lag.CauseUpstream}})
		ring.Replicas = append(ring.Replicas, status.Replica{Server: "db1", Source: "db2"})
		side, origin := &ring.Replicas[3], &ring.Replicas[4]
		side.Floor = reading.Some(floor)
		s.Advance(ring, start)
		s.Mark(ring, start)
		assert.True(t, origin.AffectedByMaintenance())
		assert.Equal(t, floor == 0, side.AffectedByMaintenance(), floor)
	}
}
