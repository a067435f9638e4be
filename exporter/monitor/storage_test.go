package monitor

import (
	"slices"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/exporter/state"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
)

// remembering returns a Monitor that keeps its state in a directory.
func remembering(t *testing.T, dir string, log zerolog.Logger) *Monitor {
	store, err := state.Open(dir, log)
	require.NoError(t, err)
	m := New(log)
	m.Remember(store)
	t.Cleanup(func() {
		m.Close()
		_ = store.Close()
	})
	return m
}

func topologyOf(servers ...server.Options) []Options {
	return []Options{{Name: "lab", Interval: 100 * time.Millisecond, Servers: servers}}
}

func TestStorageOnARealServer(t *testing.T) {
	t.Parallel()
	s := lab.Start(t, lab.MariaDB)
	samples := func(m *Monitor) uint64 { return m.Status().Topologies[0].Servers[0].Samples }

	t.Run("a disk that hangs delays no reading, and no scrape for long", func(t *testing.T) {
		m := remembering(t, t.TempDir(), zerolog.Nop())
		m.Apply(topologyOf(s.Options()))
		m.storage.turn <- struct{}{} // This is what a write that never ends holds.
		defer func() { <-m.storage.turn }()
		asked, before := time.Now(), samples(m)
		m.SaveCounters()
		assert.Less(t, time.Since(asked), decisionWait/2)
		lab.Wait(t, "more readings", func() bool { return samples(m) > before+10 })
	})
	t.Run("a write that fails is told", func(t *testing.T) {
		var log lab.LogBuffer
		m := remembering(t, t.TempDir(), zerolog.New(&log))
		m.Apply(topologyOf(s.Options()))
		require.True(t, m.Remembers())
		require.NoError(t, m.storage.store.Close())
		assert.ErrorIs(t, m.DeniedApps.Add("archiver", time.Hour), ErrNotSaved)
		assert.True(t, m.DeniedApps.applies("archiver"))
		assert.False(t, m.Remembers())
		assert.Contains(t, log.String(), "cannot save the state")
	})
	t.Run("records that make no sense are kept aside", func(t *testing.T) {
		var log lab.LogBuffer
		m := remembering(t, t.TempDir(), zerolog.New(&log))
		nonsense := state.Records{"tracker": []byte("nonsense"), valuesKey: []byte("{}")}
		require.NoError(t, m.storage.store.Write(state.Section{Name: topologySection("lab"), Records: nonsense, At: time.Now()}))
		m.Apply(topologyOf(s.Options()))
		lab.Wait(t, "readings", func() bool { return m.Status().Topologies[0].Servers[0].Up })
		assert.Contains(t, log.String(), "state.db.damaged-")
	})
	t.Run("a topology that comes back to the config goes on", func(t *testing.T) {
		m := remembering(t, t.TempDir(), zerolog.Nop())
		link := lab.NewLink(t, s.Address)
		dying := s.Options()
		dying.Address = link.Address
		m.Apply(topologyOf(dying))
		lab.Wait(t, "readings", func() bool { return samples(m) > 0 })
		link.Silence()
		lab.Wait(t, "the outage", func() bool {
			return slices.ContainsFunc(m.Episodes(), func(e status.Episode) bool { return e.Kind == lag.OutageEpisode })
		})
		id := m.Episodes()[0].ID
		m.Apply(nil)
		m.Apply(topologyOf(dying))
		require.Len(t, m.Episodes(), 1)
		assert.Equal(t, id, m.Episodes()[0].ID)
	})
}

func TestAnOverrideLastsAsLongWhateverTheWallClockDoes(t *testing.T) {
	now := time.Now()
	for _, step := range []time.Duration{0, -24 * time.Hour, 24 * time.Hour} {
		saved := savedOverride{Until: now.Round(0).Add(20*time.Minute - step), Remaining: 30 * time.Minute}
		assert.Equal(t, 20*time.Minute, saved.end(now, 10*time.Minute).Sub(now), step)
	}
}

func TestWhenATopologyIsSaved(t *testing.T) {
	const period = 50 * time.Second
	for name, c := range map[string]struct {
		memory *memory
		after  time.Duration
	}{
		"all is quiet":     {&memory{}, period},
		"an episode lasts": {&memory{troubled: true}, 10 * time.Second},
		"there is news":    {&memory{milestones: 1}, 2 * time.Second},
	} {
		c.memory.savedAt = epoch
		assert.False(t, c.memory.isDue(epoch.Add(c.after-time.Millisecond), period), name)
		assert.True(t, c.memory.isDue(epoch.Add(c.after), period), name)
	}
}
