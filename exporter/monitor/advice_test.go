package monitor_test

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/doctor"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// The faults have tests of their own. This one puts their causes on a healthy replica, to run the advice in each dialect.
func TestTheDoctorsStatementsRun(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		p := lab.StartPair(t, v, lab.Channel{Name: "east"})
		p.Replica.ReplicaOn("east", "STOP REPLICA")
		w := watch(t, options(p.Source, p.Replica))
		w.follow("thread_stopped", `run (.*)\.$`, p.Replica)
		replica := w.awaitOn(p.Replica, "east", well)

		for cause, pattern := range map[lag.Cause]string{lag.CauseSilentLink: `^Reconnect with (.*), and look`, lag.CauseSlowApply: `^Run: (.*)`} {
			server := w.server(p.Replica)
			replica.Cause, server.Up, server.Settings.ApplierWorkers = cause, true, reading.Some[uint64](1)
			found := doctor.Examine(status.Status{Topologies: []status.Topology{{
				Servers: []status.Server{server}, Replicas: []status.Replica{replica},
			}}})
			statements := regexp.MustCompile(pattern).FindStringSubmatch(found[0].Advice)
			require.NotNil(t, statements, found[0].Advice)
			p.Replica.Exec(statements[1])
			p.Replica.CatchUp(p.Source)
		}
		w = watch(t, options(p.Source, p.Replica))
		lab.Wait(t, "its settings", func() bool { return w.server(p.Replica).Settings.ApplierWorkers.Known })
		assert.EqualValues(t, 16, w.server(p.Replica).Settings.ApplierWorkers.Value)
	}, lab.MySQL57, lab.MariaDB)
}
