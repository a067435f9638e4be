package lag

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/reading"
)

func TestTheFaultsOfAServerThatIsDroppedAreNamed(t *testing.T) {
	for fault, cause := range map[string]func(*world){
		"a divergence": func(w *world) {
			w.sourceDown = true
			w.Observe("source", reading.Reading{Bracket: at(w.tick + 1), Identity: reading.Identity{ServerID: 1}, Logged: reading.Some(upTo(5))})
		},
		"a missing source": func(w *world) {
			w.replicaDown = true
			w.Observe("replica", reading.Reading{Bracket: at(w.tick + 1), Identity: reading.Identity{ServerID: 2}, ReadOnly: true, Replayed: upTo(100)})
		},
	} {
		w, renamed := newWorld(), members("source", "renamed")
		renamed[1].Address = "elsewhere:3306"
		w.Configure(w.opts, []Member{{Name: "source"}, {Name: "replica", Address: "replica:3306"}})
		w.repeat(100, 1, 1, 1)
		assert.Empty(t, w.FaultsOutside(renamed, w.now()), "a healthy server")
		for range 10 {
			cause(w)
			w.step(0, 0, 0)
		}
		want := []Fault{{"replica", fault}}
		assert.Equal(t, want, w.FaultsOutside(renamed, w.now()))
		assert.Empty(t, w.FaultsOutside(members("source", "replica"), w.now()))

		saved, restarted := w.Save(w.now()), newWorld()
		restarted.Configure(w.opts, w.members())
		assert.Empty(t, restarted.FaultsDroppedBy(saved, w.now()))
		restarted.Configure(w.opts, renamed)
		assert.Equal(t, want, restarted.FaultsDroppedBy(saved, w.now()))

		renamedInPlace := w.members()
		renamedInPlace[1].Name = "renamed"
		restarted.Configure(w.opts, renamedInPlace)
		assert.Empty(t, restarted.FaultsDroppedBy(saved, w.now()))
		require.NoError(t, restarted.Restore(saved, Downtime{Exact: true}, w.now()))
		assert.Equal(t, []Fault{{"renamed", fault}}, restarted.FaultsOutside(nil, w.now()), "a new name at the same address keeps the fault")

		w.Acknowledge("replica", w.now())
		assert.Empty(t, w.FaultsOutside(renamed, w.now()), "it has been acknowledged")
	}
}
