package inspect

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/lab"
)

func logFiles(t *testing.T, s *lab.Server, base string) []string {
	paths, err := filepath.Glob(filepath.Join(s.DataDir, base+".0*"))
	require.NoError(t, err)
	return paths
}

// MariaDB starts a new relay log when one is full, even inside a transaction. MySQL waits for its end.
func TestRelayLogsGiveTheReportOfTheBinlog(t *testing.T) {
	t.Parallel()
	servers := lab.StartAll(t, lab.MariaDB, 2, "--max-relay-log-size=16384", "--relay-log-purge=OFF")
	source := servers[0]
	replica := servers[1]
	replica.Follow(source)
	source.Exec(schema + strings.Repeat("INSERT INTO shop.orders (note) SELECT note FROM shop.orders;", 10))
	source.Exec("FLUSH LOCAL BINARY LOGS; UPDATE shop.orders SET note = REPEAT('y', 200); " + sale)
	replica.CatchUp(source)

	relays := logFiles(t, replica, "relay")
	want := inspectFiles(t, nil, logFiles(t, source, "binlog"))
	got := inspectFiles(t, nil, relays)
	require.Greater(t, len(relays), 20)
	assert.Equal(t, want.Transactions, got.Transactions)
	assert.Equal(t, want.Tables, got.Tables)
	assert.Equal(t, want.HotRows, got.HotRows)
	assert.Equal(t, want.Biggest[0].ID, got.Biggest[0].ID)
	assert.EqualValues(t, 1024, got.Biggest[0].Rows)

	testPartOfTheRelayLogs(t, relays)
}

// testPartOfTheRelayLogs needs the tenth file from the end to lie inside the big update, which the sale follows.
func testPartOfTheRelayLogs(t *testing.T, relays []string) {
	inside := len(relays) - 10
	in := New(nil)
	partial, err := readPaths(relays[inside:], in.Add)
	require.NoError(t, err)
	assert.Equal(t, relays[inside:inside+1], partial)
	assert.EqualValues(t, 80, in.Report().Updates)

	partial, err = readPaths(slices.Delete(slices.Clone(relays), inside, inside+1), New(nil).Add)
	require.NoError(t, err)
	assert.Equal(t, relays[inside+1:inside+2], partial, "a missing file is noticed")

	_, err = readPaths(relays[:inside+1], New(nil).Add)
	assert.ErrorContains(t, err, relays[inside]+", offset ")
	assert.ErrorContains(t, err, "give the next file too")
}

// After a broken link, a replica resumes a transaction in its next relay log, or fetches all of it again.
func TestRelayLogsAfterABrokenLink(t *testing.T) {
	for _, v := range lab.Versions(lab.MySQL84) {
		for name, byOffset := range map[string]bool{"by offset": true, "by GTID": false} {
			t.Run(string(v)+" "+name, func(t *testing.T) {
				t.Parallel()
				servers := lab.StartAll(t, v, 2, "--relay-log-purge=OFF")
				source := servers[0]
				replica := servers[1]
				link := lab.NewLink(t, source.Address)
				replica.FollowOn(source, lab.Channel{Via: link, ByOffset: byOffset})
				source.Exec(schema + strings.Repeat("INSERT INTO shop.orders (note) SELECT note FROM shop.orders;", 10))
				replica.CatchUp(source)

				start := source.BinlogFile().Offset
				link.Slow(100_000)
				source.Exec("UPDATE shop.orders SET note = REPEAT('z', 200)")
				lab.Wait(t, "part of the update to arrive", func() bool {
					return replica.Rows(replica.Info.ReplicaStatusSQL())[0].Uint("read_source_log_pos") > start+20_000
				})
				replica.Replica("STOP REPLICA IO_THREAD")
				link.Heal()
				replica.Replica("START REPLICA")
				replica.CatchUp(source)

				var last binlog.Transaction
				_, err := readPaths(logFiles(t, replica, "relay"), func(transaction *binlog.Transaction) {
					if endsTransaction(transaction) {
						last = *transaction
					}
				})
				require.NoError(t, err)
				assert.Equal(t, binlog.Committed, last.Outcome)
				assert.Equal(t, 1024, last.Rows)
			})
		}
	}
}
