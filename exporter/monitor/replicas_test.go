package monitor

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

func TestAPipelineHasNoLagWhileItCopiesAndIsNoReplicaOnceItHasEnded(t *testing.T) {
	zero := reading.Some[reading.Seconds](0)
	caughtUp := []lag.ChannelStatus{{Server: "move", ReplicaStatus: lag.ReplicaStatus{Lag: zero, Ceiling: zero, State: lag.CaughtUp, Watched: 7}}}
	for state, want := range map[status.PipelineState]lag.State{
		status.PipelineCopying:  lag.StateUnknown,
		status.PipelineRetrying: lag.StateUnknown,
		status.PipelinePaused:   lag.Stopped,
		status.PipelineFailed:   lag.Stopped,
	} {
		all := replicas(caughtUp, []status.Pipeline{{Name: "move", Source: "old", State: state, Copy: &status.Copy{}}})
		require.Len(t, all, 1)
		assert.Equal(t, want, all[0].State, state)
		assert.False(t, all[0].Lag.Known || all[0].Ceiling.Known, state)
		assert.Equal(t, "old", all[0].Source)
		assert.EqualValues(t, 7, all[0].Watched)
	}
	assert.Empty(t, replicas(caughtUp, []status.Pipeline{{Name: "move", State: status.PipelineEnded}}))
}
