package apply

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestBacklogDetector(t *testing.T) {
	const ms = time.Millisecond
	for name, test := range map[string]struct {
		batchRows int   // in each of the 10 ms before
		waiting   []int // at each millisecond since
		want      bool
	}{
		"a trickle":               {10, []int{5}, false},
		"a backlog":               {5000, []int{500, 1000, 1500}, true},
		"a backlog that is over":  {5000, []int{500, 700, 700}, false},
		"a batch that is overdue": {5000, []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, false},
	} {
		var d backlogDetector
		now, filling := time.Unix(1, 0), false
		for range 3 {
			now = now.Add(10 * ms)
			d.noteBatch(test.batchRows, now)
		}
		for _, waiting := range test.waiting {
			now = now.Add(ms)
			filling = d.isFilling(waiting, now)
		}
		assert.Equal(t, test.want, filling, name)
	}
}

func TestConcurrencyLimit(t *testing.T) {
	c := newConcurrencyLimit(16)
	for range 10_000 {
		c.noteCommit()
		if c.current() > 2 {
			c.noteConflict()
		}
	}
	assert.LessOrEqual(t, c.current(), 2, "it settles on what the load allows")
	assert.Equal(t, maxCommitsToRaise, c.commitsToRaise, "and seldom tries more")
	for range 16 * maxCommitsToRaise {
		c.noteCommit()
	}
	assert.Equal(t, 16, c.current(), "it recovers when the conflicts end")
}
