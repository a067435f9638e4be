package source

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAReplicaIsForgottenOnlyOnceTheSourceHasGoneOnWithoutIt(t *testing.T) {
	left := time.Unix(1000, 0)
	tests := map[string]struct {
		after      time.Duration
		isWritable bool
		want       []uint32
	}{
		"soon after":                     {forgetReplicaAfter, true, []uint32{2}},
		"long after, while writable":     {forgetReplicaAfter + time.Second, true, []uint32{}},
		"long after, but only read-only": {24 * time.Hour, false, []uint32{2}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			var seen seenReplicas
			seen.note([]uint32{3, 2}, true, left)
			seen.note([]uint32{3}, test.isWritable, left.Add(test.after))
			assert.Equal(t, test.want, seen.departed())
		})
	}
}
