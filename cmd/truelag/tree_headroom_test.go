package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

func TestTreeSaysWhenNoHeadroomIsLeft(t *testing.T) {
	none := reading.Some[reading.Seconds](0)
	text := renderTrees(status.Status{Topologies: []status.Topology{{
		Name:    "shop",
		Servers: []status.Server{{Name: "origin", Up: true, Role: status.RoleOrigin}},
		Replicas: []status.Replica{
			{Server: "cut", Source: "origin", ReplicaStatus: lag.ReplicaStatus{State: lag.Stopped, Headroom: none, NeedsPurged: true}},
			{Server: "late", Source: "origin", ReplicaStatus: lag.ReplicaStatus{State: lag.Stopped, Headroom: none}},
			{Server: "well", Source: "origin", ReplicaStatus: lag.ReplicaStatus{State: lag.CaughtUp, Headroom: none}},
		},
	}}})
	assert.Regexp(t, `cut .* needs a purged binlog\n`, text)
	assert.Regexp(t, `late .* no binlog headroom\n`, text)
	assert.NotRegexp(t, `well .*binlog`, text)
}
