package candidates

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// In these tests the servers are db0 to db9. A MySQL set is written with one digit for the UUID of its server: 0:1-5.

func uuid(digit byte) string { return "00000000-0000-0000-0000-00000000001" + string(digit) }

func set(text string) position.Set {
	parts := strings.Split(text, ",")
	for i, part := range parts {
		if strings.Contains(part, ":") {
			parts[i] = uuid(part[0]) + part[1:]
		}
	}
	parsed, err := position.ParseSet(strings.Join(parts, ","))
	if err != nil {
		panic(err)
	}
	return parsed
}

func short(text string) string { return strings.ReplaceAll(text, uuid('0')[:35], "") }

type fixture struct{ *status.Topology }

// origin starts a topology whose origin, db0, is up.
func origin(executed string) fixture {
	f := fixture{&status.Topology{Name: "shop"}}
	f.addServer(executed).Role = status.RoleOrigin
	return f
}

// deadOrigin starts a topology whose origin has never answered.
func deadOrigin() fixture {
	return fixture{&status.Topology{Name: "shop", Servers: []status.Server{{Name: "db0", Address: "db0:3306"}}}}
}

func (f fixture) addServer(executed string) *status.Server {
	n := len(f.Servers)
	s := status.Server{Name: fmt.Sprint("db", n), Address: fmt.Sprintf("db%d:3306", n), Up: true, Role: status.RoleReplica}
	s.ServerPositions = status.ServerPositions{
		ReadOnly: reading.Some(true), ServerID: uint32(n), HasBinlog: true, LogsUpdates: true,
		Executed: reading.Some(set(executed)), Purged: reading.Some(position.Set{}),
	}
	if !s.Executed.Value.IsMariaDB() {
		s.UUID = uuid(byte('0' + n))
	}
	f.Servers = append(f.Servers, s)
	return &f.Servers[n]
}

type change func(*status.Server, *status.Replica)

// replica adds the next server, as a replica of db<source>.
func (f fixture) replica(source int, received, applied string, changes ...change) fixture {
	s := f.addServer(applied)
	r := status.Replica{Server: s.Name, Kind: status.KindNative, ChannelPositions: status.ChannelPositions{
		Received: position.Position{GTIDs: set(received)}, Applied: position.Position{GTIDs: set(applied)},
		SourceAddress: f.Servers[source].Address, AutoPosition: true, Receiver: status.ThreadConnecting, Applier: status.ThreadRunning,
	}}
	if f.Servers[source].ReadOnly.Known {
		r.Source = f.Servers[source].Name
	}
	for _, c := range changes {
		c(s, &r)
	}
	f.Replicas = append(f.Replicas, r)
	return f
}

func (f fixture) originDies() fixture {
	f.Servers[0].Up = false
	return f
}

func (f fixture) takesWrites() fixture {
	writable(&f.Servers[0], nil)
	return f
}

func (f fixture) leavesOut(what string) fixture {
	f.Discovery.Unwatched = []status.Unwatched{{What: what}}
	return f
}

func writable(s *status.Server, _ *status.Replica) { s.ReadOnly = reading.Some(false) }

func receiving(_ *status.Server, r *status.Replica) { r.Receiver = status.ThreadRunning }

func withoutSource(_ *status.Server, r *status.Replica) { r.Source, r.SourceAddress = "", "" }

func down(s *status.Server, _ *status.Replica) { s.Up = false }

func withoutGTIDs(s *status.Server, _ *status.Replica) { s.Executed.Known = false }

func offsets(received, applied uint64) change {
	return func(s *status.Server, r *status.Replica) {
		r.AutoPosition = false
		r.Received.File = position.File{Name: "b.1", Offset: received}
		r.Applied.File = position.File{Name: "b.1", Offset: applied}
		s.BinlogEnd = position.File{Name: "b.1", Offset: 5000}
	}
}

func binlogState(text string) change {
	return func(s *status.Server, _ *status.Replica) { s.LastWrites, _ = position.ParseState(text) }
}

func purged(text string) change {
	return func(s *status.Server, _ *status.Replica) { s.Purged = reading.Some(set(text)) }
}

// summary has a line for each candidate: its name, what it would lose, and what else stands out.
func summary(r Ranking) (lines []string) {
	for _, c := range r.Candidates {
		loss := "unknown"
		if c.WouldLose.Known {
			loss = c.WouldLose.Value.String()
		}
		line := c.Server + ": " + loss + after("; errant ", c.Errant) + after("; cuts off ", strings.Join(c.CannotFollow, " "))
		lines = append(lines, short(line+after("; out: ", strings.Join(c.RuledOut, ", "))))
	}
	return lines
}

func TestRank(t *testing.T) {
	bothStopped := func(_ *status.Server, r *status.Replica) {
		r.Receiver, r.Applier = status.ThreadStopped, status.ThreadStopped
	}
	for name, c := range map[string]struct {
		fixture  fixture
		want     []string
		warnings string // This has a part of each warning, with | between them.
	}{
		"received counts before applied": {
			deadOrigin().replica(0, "0:1-5", "0:1-5").replica(0, "0:1-9", "0:1-2"),
			[]string{"db2: nothing", "db1: 4 transactions (0:6-9)"}, "db2 has not applied",
		},
		"applied decides between equals": {
			deadOrigin().replica(0, "0:1-9", "0:1-5").replica(0, "0:1-9", "0:1-6"),
			[]string{"db2: nothing", "db1: nothing"}, "db2 has not applied",
		},
		"what a live origin has is not lost": {
			origin("0:1-9").takesWrites().replica(0, "0:1-8", "0:1-8", receiving), []string{"db1: 1 transaction (0:9)"}, "",
		},
		"a switchover waits for what is on its way": {
			origin("0:1-9").replica(0, "0:1-8", "0:1-8", receiving), []string{"db1: 1 transaction (0:9)"}, "db1 still lacks 1 transaction",
		},
		"a stopped receiver will never get the rest": {
			origin("0:1-9").takesWrites().replica(0, "0:1-8", "0:1-8", bothStopped), []string{"db1: 1 transaction (0:9)"}, "gets nothing more from the origin",
		},
		"a former origin follows nobody": {
			origin("0:1-9").takesWrites().replica(0, "0:1-8", "0:1-8", withoutSource), []string{"db1: 1 transaction (0:9)"}, "has no source: make it follow",
		},
		"another replica has taken writes, and still has its channel": {
			origin("0:1-9").replica(0, "0:1-9", "0:1-9").replica(0, "0:1-9", "0:1-9,2:1", writable).originDies(),
			[]string{"db1: nothing", "db2: nothing; errant 2:1"}, "db2 is not read-only, and may be taking the writes",
		},
		"a replica that is not watched may have more": {
			origin("0:1-9").replica(0, "0:1-9", "0:1-9").originDies().leavesOut("db9 is not watched"), []string{"db1: nothing"}, "db9 is not watched; it may have more",
		},
		"what a dead origin was seen to have is lost": {
			origin("0:1-9").replica(0, "0:1-8", "0:1-8").originDies(), []string{"db1: 1 transaction (0:9)"}, "promoting db1 would lose 1 transaction",
		},
		"a replica that was read after its origin has nothing errant": {
			origin("0:1-5,9:1-5").replica(0, "0:1-6,9:1-6", "0:1-6,9:1-6"), []string{"db1: nothing"}, "",
		},
		"errant transactions do not put a replica ahead": {
			origin("0:1-9").replica(0, "0:1-8,1:1-50,7:1", "0:1-8,1:1-50,7:1").replica(0, "0:1-9", "0:1-9"),
			[]string{"db2: nothing", "db1: 1 transaction (0:9); errant 1:1-50,7:1"}, "",
		},
		"nor the replicas below it, without the origin": {
			deadOrigin().replica(0, "0:1-8,1:1-50", "0:1-8,1:1-50").replica(1, "0:1-8,1:1-50", "0:1-8,1:1-50").replica(0, "0:1-9", "0:1-9"),
			[]string{"db3: nothing", "db1: 1 transaction (0:9); errant 1:1-50", "db2: 1 transaction (0:9); errant 1:1-50"}, "",
		},
		"a former origin's writes are not errant": {
			deadOrigin().replica(0, "0:1-9,1:1-52", "0:1-9,1:1-52").replica(0, "0:1-8,1:1-50", "0:1-8,1:1-50"),
			[]string{"db1: nothing; errant 1:51-52", "db2: 1 transaction (0:9)"}, "db1 has errant transactions",
		},
		"neither set contains the other": {
			deadOrigin().replica(0, "0:1-4:7", "0:1-4:7").replica(0, "0:1-6", "0:1-6"),
			[]string{"db2: 1 transaction (0:7)", "db1: 2 transactions (0:5-6)"}, "first get what you can from db1",
		},
		"a delayed replica has the most": {
			deadOrigin().replica(0, "0:1-9", "0:1", func(_ *status.Server, r *status.Replica) { r.Delay.Value = 60 }).replica(0, "0:1-8", "0:1-8"),
			[]string{"db2: 1 transaction (0:9)", "db1: nothing; out: it has a delay of 1m0s"}, "first get what you can from db1",
		},
		"binlog, applier and cluster rule out": {
			origin("0:1").
				replica(0, "0:1", "0:1", func(s *status.Server, _ *status.Replica) { s.HasBinlog = false }).
				replica(0, "0:1", "0:1", func(s *status.Server, _ *status.Replica) { s.LogsUpdates = false }).
				replica(0, "0:1", "0:1", func(_ *status.Server, r *status.Replica) { r.Cause, r.Reason = lag.CauseApplyError, "1062" }).
				replica(0, "0:1", "0:1", func(_ *status.Server, r *status.Replica) { r.Channel = reading.GroupChannel }),
			[]string{
				"db1: nothing; out: it has no binlog", "db2: nothing; out: it does not write what it applies to its binlog",
				"db3: nothing; out: its applier has failed: 1062", "db4: nothing; out: it is in a cluster, which chooses its own primary",
			}, "every replica is ruled out",
		},
		"a replica that is down may have more": {
			deadOrigin().replica(0, "0:1-5", "0:1-5", down).replica(0, "0:1-5", "0:1-5"),
			[]string{"db2: nothing", "db1: nothing; out: it does not answer"}, "db1 could not be compared",
		},
		"purged binlog decides between equals": {
			deadOrigin().replica(0, "0:1-9", "0:1-9", purged("0:1-7")).replica(0, "0:1-9", "0:1-9", purged("0:1-5")).replica(0, "0:1-5", "0:1-5"),
			[]string{"db2: nothing", "db1: nothing; cuts off db3", "db3: 4 transactions (0:6-9)"}, "",
		},
		"a receiver that still runs": {
			deadOrigin().replica(0, "0:1", "0:1", func(_ *status.Server, r *status.Replica) { r.Receiver = status.ThreadRunning }),
			[]string{"db1: nothing"}, "db1 may still be connected",
		},
		"a server that may have been promoted": {
			deadOrigin().replica(0, "0:1", "0:1").replica(0, "0:1", "0:1", func(s *status.Server, r *status.Replica) {
				s.ReadOnly, r.ChannelPositions = reading.Some(false), status.ChannelPositions{}
			}),
			[]string{"db1: nothing", "db2: nothing"}, "may have been promoted already",
		},
		"a filtered replica has the most": {
			deadOrigin().replica(0, "0:1-9", "0:1-9", func(_ *status.Server, r *status.Replica) { r.Filtered = true }).replica(0, "0:1-8", "0:1-8"),
			[]string{"db2: 1 transaction (0:9)", "db1: unknown; out: it has a replication filter"}, "(0:9); do not follow db1",
		},
		"one that does not log has the most": {
			deadOrigin().replica(0, "0:1-9", "0:1-9", func(s *status.Server, _ *status.Replica) { s.HasBinlog, s.LogsUpdates = false, false }).replica(0, "0:1-8", "0:1-8"),
			[]string{"db2: 1 transaction (0:9)", "db1: nothing; out: it has no binlog"}, "(0:9); do not follow db1",
		},
		"a position that cannot be trusted shows nothing": {
			deadOrigin().replica(0, "0:1-9", "0:1-9", func(s *status.Server, _ *status.Replica) { s.PositionFault = "it has diverged" }).replica(0, "0:1-8", "0:1-8"),
			[]string{"db2: nothing", "db1: unknown; out: it has diverged"}, "",
		},
		"a stopped applier beside a live origin": {
			origin("0:1-9").replica(0, "0:1-9", "0:1-8", func(_ *status.Server, r *status.Replica) { r.Applier = status.ThreadStopped }),
			[]string{"db1: nothing"}, "db1 has not applied",
		},
		"no replica": {origin("0:1"), nil, "no replica"},
		"MariaDB drops the relay log of a stopped channel": {
			deadOrigin().replica(0, "0-0-9", "0-0-2", bothStopped).replica(0, "0-0-5", "0-0-5"),
			[]string{"db2: 4 transactions (0-0-6..0-0-9)", "db1: 7 transactions (0-0-3..0-0-9)"}, "first get what you can from db1|db1 drops its relay log",
		},
		"MariaDB gives errant writes the origin's numbers": {
			deadOrigin().replica(0, "0-0-5", "0-0-5", binlogState("0-0-5,0-1-20")).replica(1, "0-1-20", "0-1-20", binlogState("0-0-5,0-1-20")).replica(0, "0-0-6", "0-0-6"),
			[]string{"db3: nothing", "db1: 1 transaction (0-0-6); errant 0-1-20", "db2: 1 transaction (0-0-6); errant 0-1-20"}, "",
		},
		"MariaDB uses a former origin's numbers again": {
			deadOrigin().replica(0, "0-7-105", "0-7-105", binlogState("0-7-105")).replica(0, "0-0-120", "0-0-120", binlogState("0-7-100,0-0-120")),
			[]string{"db2: 5 transactions (0-7-101..0-7-105)", "db1: 15 transactions (0-0-106..0-0-120)"}, "would lose 5 transactions",
		},
		"MariaDB by offset shows no received GTIDs": {
			deadOrigin().replica(0, "0-0-8", "0-0-8", offsets(800, 800)).replica(0, "0-0-2", "0-0-2", offsets(900, 200)),
			[]string{"db2: nothing", "db1: the origin's binlog from b.1:800 to b.1:900"}, "db2 has not applied",
		},
		"offsets in a chain": {
			deadOrigin().replica(0, "", "", withoutGTIDs, offsets(900, 700)).replica(1, "", "", withoutGTIDs, offsets(4000, 4000)).
				replica(1, "", "", withoutGTIDs, offsets(5000, 5000)).replica(0, "", "", withoutGTIDs, offsets(600, 600)),
			[]string{"db1: nothing", "db3: the origin's binlog from b.1:700 to b.1:900", "db4: the origin's binlog from b.1:600 to b.1:900", "db2: unknown"},
			"db1 has not applied|db2 could not be compared",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := Rank(c.fixture.Topology)
			assert.Equal(t, c.want, summary(r))
			parts := strings.FieldsFunc(c.warnings, func(r rune) bool { return r == '|' })
			require.Len(t, r.Warnings, len(parts))
			for i, part := range parts {
				assert.Contains(t, short(r.Warnings[i]), part)
			}
		})
	}
}

// The model keeps each replica's transactions as a plain list of numbers.
func TestTheRankingAgreesWithCountingTransactionsOneByOne(t *testing.T) {
	asSet := func(server int, numbers []int) string {
		return fmt.Sprint(server, ":", strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers), "[]"), " ", ":"))
	}
	rapid.Check(t, func(t *rapid.T) {
		f := deadOrigin()
		if rapid.Bool().Draw(t, "the origin was read") {
			f = origin("0:1").originDies()
		}
		received, unapplied, errant := map[string][]int{}, map[string]int{}, map[string]string{}
		everything := map[int]bool{1: true}
		for n := range rapid.IntRange(1, 8).Draw(t, "replicas") {
			name := fmt.Sprint("db", n+1)
			numbers := append([]int{1}, rapid.SliceOfDistinct(rapid.IntRange(2, 12), rapid.ID).Draw(t, "received")...)
			applied := rapid.IntRange(1, len(numbers)).Draw(t, "applied")
			errant[name] = rapid.SampledFrom([]string{"", asSet(n+1, []int{1})}).Draw(t, "errant")
			isFiltered := rapid.IntRange(0, 3).Draw(t, "filtered") == 0
			f.replica(0, asSet(0, numbers)+after(",", errant[name]), asSet(0, numbers[:applied])+after(",", errant[name]),
				func(_ *status.Server, r *status.Replica) { r.Filtered = isFiltered })
			received[name], unapplied[name] = numbers, len(numbers)-applied
			for _, number := range numbers {
				everything[number] = true
			}
		}

		r := Rank(f.Topology)
		require.Len(t, r.Candidates, len(received))
		var keys [][]int
		for _, c := range r.Candidates {
			lacks := len(everything) - len(received[c.Server])
			if len(c.RuledOut) == 0 {
				require.Equal(t, reading.Some(uint64(lacks)), c.WouldLose.Value.Transactions)
			}
			require.Equal(t, errant[c.Server], short(c.Errant))
			keys = append(keys, []int{len(c.RuledOut), lacks, unapplied[c.Server]})
		}
		require.True(t, slices.IsSortedFunc(keys, slices.Compare), keys)
		isSafe := slices.Max(keys[0]) == 0 && r.Candidates[0].Errant == ""
		require.Equal(t, isSafe, len(r.Warnings) == 0, r.Warnings)
	})
}
