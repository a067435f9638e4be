package lag

import (
	"testing"

	"github.com/stretchr/testify/assert"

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
		assert.Empty(t, restarted.FaultsDroppedBy(saved, w.now()))
		restarted.Configure(w.opts, renamed)
		assert.Equal(t, want, restarted.FaultsDroppedBy(saved, w.now()))

		w.Acknowledge("replica", w.now())
		assert.Empty(t, w.FaultsOutside(renamed, w.now()), "it has been acknowledged")
	}
}
