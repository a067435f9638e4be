package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

func TestTreeExplainsWhatARowCannot(t *testing.T) {
	render := func(source string, r lag.ReplicaStatus) string {
		return renderTrees(status.Status{Topologies: []status.Topology{{
			Servers:  []status.Server{{Name: "a", Up: true}, {Name: "b", Up: true}},
			Replicas: []status.Replica{{Server: "b", Source: source, ReplicaStatus: r}},
		}}})
	}
	stopped := lag.ReplicaStatus{State: lag.Stopped, Cause: lag.CauseThreadStopped}
	assert.Contains(t, render("", stopped), "another --server")
	assert.NotContains(t, render("a", stopped), "another --server")
	assert.Contains(t, render("a", lag.ReplicaStatus{State: lag.CaughtUp, Unsent: reading.Some[uint64](1)}), "\nunsent: ")

	seconds := reading.Some[reading.Seconds]
	stopped.Lag, stopped.Uncertainty, stopped.Floor, stopped.Ceiling = seconds(16.8), seconds(15.6), seconds(1.2), seconds(17.3)
	assert.Contains(t, render("a", stopped), "b  1.2s–17.3s  stopped")
}
