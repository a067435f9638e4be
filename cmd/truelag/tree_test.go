package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

func TestTreeShowsRingsUnreachableServersAndEscapesNames(t *testing.T) {
	up := func(name string, role status.Role) status.Server {
		return status.Server{Name: name, Up: true, Role: role, Flavor: "mysql", Version: "8.4.2"}
	}
	well := lag.ReplicaStatus{Lag: reading.Some[reading.Seconds](0), ByMySQL: reading.Some[reading.Seconds](0), State: lag.CaughtUp, Cause: lag.CauseNone}
	assert.Equal(t, `shop                LAG    STATE      CAUSE      MYSQL  HEARTBEAT  NOTES
d                   ?      unknown    unknown    -      -          cannot log in
a                          origin                                  mysql 8.4.2
├─ b                0s     caught_up  none       0s     -
│  └─ a             0s     caught_up  none       0s     -
└─ c [\x1b[2Jeast]  ≥4.0s  stalled    lock_wait  -      -          blocked by connection 17
`, renderTrees(status.Status{Topologies: []status.Topology{{
		Name:    "shop",
		Servers: []status.Server{up("b", status.RoleIntermediate), up("a", status.RoleOrigin), up("c", status.RoleReplica), {Name: "d", Error: "cannot log in"}},
		Replicas: []status.Replica{
			{Server: "b", Source: "a", ReplicaStatus: well},
			{Server: "a", Source: "b", ReplicaStatus: well},
			{Server: "c", Source: "a", Channel: "\x1b[2Jeast", ReplicaStatus: lag.ReplicaStatus{Floor: reading.Some[reading.Seconds](4), State: lag.Stalled, Cause: lag.CauseLockWait, Blocker: 17}},
			{Server: "d"},
		},
	}}}))
}

func TestTreeShowsGaleraAndSemiSync(t *testing.T) {
	well := lag.ReplicaStatus{Lag: reading.Some[reading.Seconds](0), State: lag.CaughtUp, Cause: lag.CauseNone, Cluster: lag.GaleraCluster}
	origin := func(name string, semiSync reading.SemiSync) status.Server {
		return status.Server{Name: name, Up: true, Role: status.RoleOrigin, Flavor: "mariadb", Version: "10.11.6", SemiSync: reading.Some(semiSync)}
	}
	node := origin("node", reading.SemiSync{Active: true, Replicas: 2})
	node.Galera = &reading.Galera{State: reading.GaleraSynced, Size: 3}
	text := renderTrees(status.Status{Topologies: []status.Topology{{
		Name:     "shop",
		Servers:  []status.Server{origin("alone", reading.SemiSync{}), node},
		Replicas: []status.Replica{{Server: "node", Channel: "galera", ReplicaStatus: well}},
	}}})
	assert.Regexp(t, `alone .* mariadb 10.11.6, semi-sync has fallen back to asynchronous\n`, text)
	assert.Regexp(t, `node \[galera\] .* synced in a cluster of 3, semi-sync on, 2 acknowledging\n`, text)
}
