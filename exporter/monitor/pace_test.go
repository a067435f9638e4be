package monitor_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/status"
)

func TestAReplicaIsReadMoreOftenOnlyWhileItIsBehind(t *testing.T) {
	t.Parallel()
	p := lab.StartPair(t, lab.MariaDB, lab.Channel{})
	w := watchPair(t, p)
	// A loaded machine can only lower this figure.
	readingsASecond := func(s *lab.Server) float64 {
		start, before := time.Now(), w.server(s).Samples
		w.throughout(s, 20, func(status.Replica) {})
		return float64(w.server(s).Samples-before) / time.Since(start).Seconds()
	}
	lock := p.Load.Block(p.Replica)
	lab.Wait(t, "more readings of both", func() bool { return readingsASecond(p.Replica) > 25 && readingsASecond(p.Source) > 13 })
	shown := w.await(p.Replica, behind(1)).Lag.Value
	lock.Close()
	assert.GreaterOrEqual(t, w.await(p.Replica, well).Peak.Value, shown)

	p.Load.Pause()
	p.Replica.CatchUp(p.Source)
	w.throughout(p.Replica, 10, func(status.Replica) {})
	assert.Less(t, readingsASecond(p.Replica), 11.5)
	assert.Less(t, readingsASecond(p.Source), 11.5)
}
