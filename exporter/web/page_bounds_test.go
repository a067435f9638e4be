package web

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

func TestPageShowsTheBoundsOfAnUnknownLag(t *testing.T) {
	bounded, known := replicaIn("bounded", lag.StateUnknown, lag.CauseUnknown, 0), replicaIn("known", lag.Stopped, lag.CauseThreadStopped, 7)
	bounded.Floor, bounded.Ceiling = reading.Some[reading.Seconds](4), reading.Some[reading.Seconds](600)
	known.Floor, known.Ceiling = reading.Some[reading.Seconds](6), reading.Some[reading.Seconds](8)
	page := fixedFleet{topology: status.Topology{Name: "shop", Replicas: []status.Replica{bounded, known}}}.render(t)
	assert.Contains(t, page, `<p class="lag">≥ 4.0s, ≤ 10m0s</p>`)
	assert.Contains(t, page, `<p class="lag">7.0s</p>`)
}

func TestPageShowsAVeryUncertainLagAsARange(t *testing.T) {
	r, seconds := replicaIn("db2", lag.Stopped, lag.CauseThreadStopped, 16.8), reading.Some[reading.Seconds]
	r.Uncertainty, r.Floor, r.Ceiling = seconds(15.6), seconds(1.2), seconds(17.3)
	page := fixedFleet{topology: status.Topology{Name: "shop", Replicas: []status.Replica{r}}}.render(t)
	assert.Contains(t, page, `<p class="lag">1.2s–17.3s</p>`)
}
