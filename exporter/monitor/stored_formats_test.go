package monitor

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/exporter/state"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
)

// What users have stored must open in every later release. So testdata/state has a file of each format, which is never changed.
// After raising the format, add its file with: go test ./exporter/monitor -run EveryStoredFormat -store-format

var storeFormat = flag.Bool("store-format", false, "add a file of the present format to testdata/state")

// storedFacts say what is in a stored file: a source, and a replica that has been stopped and has an errant transaction.
type storedFacts struct {
	Source, Replica storedServer
	Lag, Watched    reading.Seconds
	Episodes        []status.Episode
}

type storedServer struct {
	reading.Identity
	Name  string
	GTIDs position.Set
}

func storedPath(format int, extension string) string {
	return filepath.Join("testdata", "state", fmt.Sprint("format-", format, extension))
}

func TestEveryStoredFormatOpens(t *testing.T) {
	if *storeFormat {
		storePresentFormat(t)
	}
	for format := 1; format <= state.Format; format++ {
		var want storedFacts
		require.NoError(t, json.Unmarshal([]byte(lab.ReadFile(t, storedPath(format, ".json"))), &want))
		file, err := zstd.DecodeTo(nil, []byte(lab.ReadFile(t, storedPath(format, ".db.zst"))))
		require.NoError(t, err)
		var log lab.LogBuffer
		m := remembering(t, filepath.Dir(lab.WriteFile(t, state.FileName, string(file))), zerolog.New(&log))
		checkStoredLag(t, m.storage, want)

		m.Apply(topologyOf(server.Options{Name: want.Source.Name, Address: lab.FreeAddress(t)}, server.Options{Name: want.Replica.Name, Address: lab.FreeAddress(t)}))
		assert.NotContains(t, log.String(), "damaged")
		assert.GreaterOrEqual(t, m.Status().Topologies[0].Replicas[0].Watched, want.Watched-0.001)
		assert.True(t, m.DeniedApps.applies("archiver"))
		require.Len(t, m.Episodes(), len(want.Episodes))
		for i, e := range m.Episodes() {
			assert.Equal(t, want.Episodes[i].ID, e.ID)
			assert.Equal(t, want.Episodes[i].Cause, e.Cause)
			assert.Equal(t, want.Episodes[i].Reason, e.Reason)
			assert.True(t, want.Episodes[i].Start.Equal(e.Start))
		}
	}
}

// checkStoredLag shows the tracker the servers as they were, an hour after it was saved.
func checkStoredLag(t *testing.T, s *storage, want storedFacts) {
	records, _ := s.read(topologySection("lab"))
	counters, _ := s.read(countersSection("lab"))
	maps.Copy(records, counters)
	tracker, now := lag.NewTracker(), time.Now()
	tracker.Configure(lag.Options{Interval: 100 * time.Millisecond}, []lag.Member{{Name: want.Source.Name}, {Name: want.Replica.Name}})
	require.NoError(t, tracker.Restore(records, lag.Downtime{Length: time.Hour, Exact: true}, now))
	assert.NotEmpty(t, tracker.History(want.Replica.Name, "", lag.LongHistorySpan))

	stopped, has := reading.Thread{State: reading.ThreadStopped}, position.Position{GTIDs: want.Replica.GTIDs}
	channel := reading.Channel{Source: want.Source.Identity, Receiver: stopped, Applier: stopped, HasGTIDs: true, AutoPosition: true, Received: has, Applied: has}
	var r lag.ChannelStatus
	for tracker.Resuming() {
		now = now.Add(100 * time.Millisecond)
		read := func(s storedServer, channels ...reading.Channel) {
			tracker.Observe(s.Name, reading.Reading{
				Bracket: reading.Bracket{Asked: now, Answered: now}, Identity: s.Identity, ReadOnly: len(channels) > 0,
				Logged: reading.Some(s.GTIDs), Replayed: s.GTIDs, Channels: channels,
			})
		}
		read(want.Source)
		read(want.Replica, channel)
		r = tracker.Record(now)[0]
	}
	assert.InDelta(t, float64(3600+want.Lag), float64(r.Lag.Value), 1.5)
	assert.True(t, r.Headroom.Known)
	assert.Equal(t, reading.Some[uint64](1), r.Errant)
}

func storePresentFormat(t *testing.T) {
	require.NoFileExists(t, storedPath(state.Format, ".db.zst"))
	p, dir := lab.StartPair(t, lab.MySQL84, lab.Channel{}), t.TempDir()
	p.Replica.Exec("CREATE DATABASE errant")
	m := remembering(t, dir, zerolog.Nop())
	m.Apply(topologyOf(p.Source.Options(), p.Replica.Options()))
	replica := func() status.Replica { return m.Status().Topologies[0].Replicas[0] }
	lab.Wait(t, "the errant transaction", func() bool { return replica().Errant.Value == 1 })
	p.Replica.Replica("STOP REPLICA")
	lab.Wait(t, "lag", func() bool { return replica().Lag.Value > 5 })
	p.Load.Pause()
	require.NoError(t, m.DeniedApps.Add("archiver", 200*365*24*time.Hour))

	describe := func(s *lab.Server) storedServer {
		return storedServer{reading.Identity{ServerID: uint32(s.Int("SELECT @@server_id")), UUID: s.Text("SELECT @@server_uuid")}, s.Name(), s.GTIDs()}
	}
	facts := storedFacts{Source: describe(p.Source), Replica: describe(p.Replica), Lag: replica().Lag.Value, Watched: replica().Watched, Episodes: m.Episodes()}
	m.Close()
	text, err := json.MarshalIndent(facts, "", "  ")
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(filepath.Dir(storedPath(state.Format, "")), 0o755))
	require.NoError(t, os.WriteFile(storedPath(state.Format, ".json"), append(text, '\n'), 0o644))
	file := lab.ReadFile(t, filepath.Join(dir, state.FileName))
	require.NoError(t, os.WriteFile(storedPath(state.Format, ".db.zst"), zstd.EncodeTo(nil, []byte(file)), 0o644))
}
