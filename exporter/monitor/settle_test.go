package monitor_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
)

func TestSettleWaitsForASuspectedDivergence(t *testing.T) {
	t.Parallel()
	servers := lab.StartAll(t, lab.MySQL84, 2)
	source, replica := servers[0], servers[1]
	replica.FollowOn(source, lab.Channel{})
	source.Exec("CREATE DATABASE a; CREATE DATABASE b; CREATE DATABASE c")
	replica.CatchUp(source)
	replica.Replica("STOP REPLICA")
	source.Exec("RESET BINARY LOGS AND GTIDS")
	source.Exec("CREATE DATABASE d")

	w := watch(t, options(source, replica))
	w.Settle(t.Context(), 5*time.Second, 0)
	r, _ := w.channel(replica, "")
	assert.Equal(t, lag.CauseDiverged, r.Cause)
}
