package apply

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestFlood(t *testing.T) {
	const ms = time.Millisecond
	for name, test := range map[string]struct {
		batchRows int   // in each of the 10 ms before
		waiting   []int // at each millisecond since
		want      bool
	}{
		"a trickle":               {10, []int{5}, false},
		"a backlog":               {5000, []int{500, 1000, 1500}, true},
		"a backlog that is over":  {5000, []int{500, 700, 700}, false},
		"a batch that is too due": {5000, []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, false},
	} {
		var f flood
		now, rising := time.Unix(1, 0), false
		for range 3 {
			now = now.Add(10 * ms)
			f.note(test.batchRows, now)
		}
		for _, waiting := range test.waiting {
			now = now.Add(ms)
			rising = f.rising(waiting, now)
		}
		assert.Equal(t, test.want, rising, name)
	}
}

func TestWidth(t *testing.T) {
	w := NewState(16).width
	for range 10_000 {
		if w.commit(); w.now > 2 {
			w.conflict()
		}
	}
	assert.LessOrEqual(t, w.now, 2, "it settles on what the load allows")
	assert.Equal(t, mostPatience, w.patience, "and seldom tries more")
	for range 16 * mostPatience {
		w.commit()
	}
	assert.Equal(t, 16, w.now, "it recovers when the conflicts end")
}
