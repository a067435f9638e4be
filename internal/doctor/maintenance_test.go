package doctor

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

func TestMaintenanceTurnsOnlyWhatItExplainsIntoNotes(t *testing.T) {
	backup := &status.Maintenance{Reason: "backup", Remaining: 60}
	halted := lag.ReplicaStatus{State: lag.Stopped, Cause: lag.CauseThreadStopped, Errant: reading.Some[uint64](1)}
	severities := map[string]Severity{}
	for _, f := range Examine(status.Status{Topologies: []status.Topology{{
		Servers:  []status.Server{{Name: "db2", Up: true, Maintenance: backup}, {Name: "db3", Up: true}, {Name: "db4", Maintenance: backup}},
		Replicas: []status.Replica{{Server: "db2", Channel: "east", ReplicaStatus: halted, Maintenance: backup}, {Server: "db3", ReplicaStatus: halted}},
	}}}) {
		severities[f.Server+" "+f.Code] = f.Severity
		if f.Server == "db2" && f.Code == "thread_stopped" {
			assert.Equal(t, "It is in maintenance (backup), 1m0s left.", f.Evidence[0])
		}
	}
	assert.Subset(t, severities, map[string]Severity{
		"db2 thread_stopped": Note, "db2 errant_transactions": Warning, "db3 thread_stopped": Critical, "db4 server_unreachable": Note,
	})
}
