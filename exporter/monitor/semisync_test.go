package monitor_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/reading"
)

func TestSemiSyncShowsItsFallbackToAsynchronous(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		version         lab.Version
		source, replica string
	}{
		{lab.MariaDB, "master", "slave"},
		{lab.MySQL57, "master", "slave"},
		{lab.MySQL84, "source", "replica"},
	} {
		t.Run(string(c.version), func(t *testing.T) {
			t.Parallel()
			p := lab.StartPair(t, c.version, lab.Channel{})
			w := watchPair(t, p)
			await := func(what string, holds func(reading.SemiSync) bool) {
				t.Helper()
				lab.Wait(t, what, func() bool {
					state, ok := w.server(p.Source).SemiSync.Get()
					return ok && holds(state)
				})
			}
			lab.Wait(t, "the settings", func() bool { return w.server(p.Source).Settings.MaxConnections.Known })
			assert.False(t, w.server(p.Source).SemiSync.Known)

			for server, role := range map[*lab.Server]string{p.Source: c.source, p.Replica: c.replica} {
				if c.version != lab.MariaDB {
					server.ExecUnlogged("INSTALL PLUGIN rpl_semi_sync_" + role + " SONAME 'semisync_" + role + ".so'")
				}
				server.Exec("SET GLOBAL rpl_semi_sync_" + role + "_enabled = ON")
			}
			p.Replica.Replica("STOP REPLICA")
			p.Replica.Replica("START REPLICA")
			await("an acknowledging replica", func(s reading.SemiSync) bool { return s.Active && s.Replicas == 1 })

			p.Replica.Replica("STOP REPLICA")
			p.Source.Exec("SET GLOBAL rpl_semi_sync_" + c.source + "_timeout = 100; CREATE DATABASE unacknowledged")
			await("the fallback", func(s reading.SemiSync) bool { return !s.Active && s.Fallbacks > 0 && s.Unacknowledged > 0 })
			assert.Equal(t, p.Source.Name(), w.awaitFinding("semi_sync_fallback").Server)

			p.Replica.Replica("START REPLICA")
			await("the recovery", func(s reading.SemiSync) bool { return s.Active })
			p.Source.Exec("SET GLOBAL rpl_semi_sync_" + c.source + "_enabled = OFF")
			lab.Wait(t, "no state", func() bool { return !w.server(p.Source).SemiSync.Known })
			w.assertNoStatementFailed()
		})
	}
}
