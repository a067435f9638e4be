package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/snapshot"
)

func TestTreeShowsRingsStrangersAndHostileNames(t *testing.T) {
	up := func(name string, role snapshot.Role) snapshot.Server {
		return snapshot.Server{Name: name, Up: true, Role: role, Flavor: "mysql", Version: "8.4.2"}
	}
	well := lag.Ruling{Lag: lag.Some[lag.Seconds](0), ByMySQL: lag.Some[lag.Seconds](0), State: lag.CaughtUp, Cause: lag.CauseNone}
	assert.Equal(t, `shop                LAG    STATE      CAUSE      MYSQL  HEARTBEAT  NOTES
d                   ?      unknown    unknown    -      -          cannot log in
a                          origin                                  mysql 8.4.2
├─ b                0s     caught_up  none       0s     -
│  └─ a             0s     caught_up  none       0s     -
└─ c [\x1b[2Jeast]  ≥4.0s  stalled    lock_wait  -      -          blocked by connection 17
`, renderTrees(snapshot.Snapshot{Topologies: []snapshot.Topology{{
		Name:    "shop",
		Servers: []snapshot.Server{up("b", snapshot.RoleIntermediate), up("a", snapshot.RoleOrigin), up("c", snapshot.RoleReplica), {Name: "d", Error: "cannot log in"}},
		Replicas: []snapshot.Replica{
			{Server: "b", Source: "a", Ruling: well},
			{Server: "a", Source: "b", Ruling: well},
			{Server: "c", Source: "a", Channel: "\x1b[2Jeast", Ruling: lag.Ruling{Floor: lag.Some[lag.Seconds](4), State: lag.Stalled, Cause: lag.CauseLockWait, Blocker: 17}},
			{Server: "d"},
		},
	}}}))
}
