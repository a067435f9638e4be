package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

func TestMissingTransactionsAreNotHealthy(t *testing.T) {
	three := reading.Some[uint64](3)
	tests := map[string]struct {
		change  func(*status.Server, *status.Replica)
		healthy bool
	}{
		"nothing is missing":   {func(*status.Server, *status.Replica) {}, true},
		"lost on a replica":    {func(_ *status.Server, r *status.Replica) { r.Lost = three }, false},
		"unsent to a replica":  {func(_ *status.Server, r *status.Replica) { r.Unsent = three }, false},
		"lost on a new origin": {func(s *status.Server, _ *status.Replica) { s.Lost = three }, false},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			server := status.Server{Up: true}
			var replica status.Replica
			replica.State = lag.CaughtUp
			test.change(&server, &replica)
			topology := status.Topology{Servers: []status.Server{server}, Replicas: []status.Replica{replica}}
			assert.Equal(t, test.healthy, isHealthy(status.Status{Topologies: []status.Topology{topology}}))
		})
	}
}
