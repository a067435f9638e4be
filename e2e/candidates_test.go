package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/candidates"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// promotionLab is an origin with the replicas a and b, and c below b. An exporter watches them from the start.
type promotionLab struct {
	t               *testing.T
	origin, a, b, c *lab.Server
	exporter        *lab.Exporter
	config          string
}

func startPromotionLab(t *testing.T, v lab.Version, channel lab.Channel, flags ...string) promotionLab {
	servers := lab.StartAll(t, v, 4, flags...)
	p := promotionLab{t: t, origin: servers[0], a: servers[1], b: servers[2], c: servers[3]}
	for replica, source := range map[*lab.Server]*lab.Server{p.a: p.origin, p.b: p.origin, p.c: p.b} {
		replica.Exec("SET GLOBAL read_only = ON")
		replica.FollowOn(source, channel)
	}
	p.origin.Exec("CREATE DATABASE shop; CREATE TABLE shop.journal (id INT AUTO_INCREMENT PRIMARY KEY)")
	p.catchUp()
	p.config = lab.WriteFile(t, "truelag.yaml", lab.Config(servers...))
	p.exporter = lab.StartExporter(t, binary, "--config.file="+p.config, "--web.enable-admin-api")
	awaitReplica(t, p.exporter, p.c.Name(), "caught up", isCaughtUp)
	return p
}

func (p promotionLab) catchUp() {
	p.a.CatchUp(p.origin)
	p.b.CatchUp(p.origin)
	p.c.CatchUp(p.b)
}

func (p promotionLab) write(transactions int) {
	for range transactions {
		p.origin.Exec("INSERT INTO shop.journal VALUES ()")
	}
}

// awaitReceived returns once the exporter has seen a replica receive all that the origin has.
func (p promotionLab) awaitReceived(replica *lab.Server) {
	end := p.origin.BinlogFile()
	awaitReplica(p.t, p.exporter, replica.Name(), "to have received all", func(r status.Replica) bool { return r.Received.File == end })
}

// ranking is the command's JSON.
type ranking struct {
	candidates.Ranking
	code int
}

func (r ranking) of(s *lab.Server) candidates.Candidate {
	return r.Candidates[slices.IndexFunc(r.Candidates, func(c candidates.Candidate) bool { return c.Server == s.Name() })]
}

func (r ranking) order() (names []string) {
	for _, c := range r.Candidates {
		names = append(names, c.Server)
	}
	return names
}

func serverNames(servers ...*lab.Server) (names []string) {
	for _, s := range servers {
		names = append(names, s.Name())
	}
	return names
}

func (p promotionLab) rank(flag string) (r ranking) {
	result := truelag(p.t, "candidates", "lab", "--json", flag)
	require.NoError(p.t, json.Unmarshal([]byte(result.stdout), &r.Ranking), result.stderr)
	r.code = result.code
	return r
}

// failures collects failed assertions without ending the test.
type failures []string

func (f *failures) Errorf(format string, args ...any) { *f = append(*f, fmt.Sprintf(format, args...)) }

// exporterSays waits until the exporter's readings give a ranking that passes the check.
func (p promotionLab) exporterSays(check func(assert.TestingT, ranking)) {
	p.t.Helper()
	var failed failures
	lab.Poll(func() bool {
		failed = nil
		check(&failed, p.rank("--url="+p.exporter.URL))
		return len(failed) == 0
	})
	require.Empty(p.t, failed)
}

// bothSay also runs the command without the exporter, which must be right at once.
func (p promotionLab) bothSay(check func(assert.TestingT, ranking)) {
	p.t.Helper()
	p.exporterSays(check)
	check(p.t, p.rank("--config.file="+p.config))
}

// leaveBehindUnequally makes a look best, though b has received 5 transactions more. c is as far as b has applied.
func (p promotionLab) leaveBehindUnequally() {
	p.b.Replica("STOP REPLICA SQL_THREAD")
	p.write(3)
	p.a.CatchUp(p.origin)
	p.a.Replica("STOP REPLICA IO_THREAD")
	p.write(5)
	p.awaitReceived(p.b)
}

func (p promotionLab) assertIsNotReady(t assert.TestingT, r ranking) {
	assert.Equal(t, []string{p.b.Name() + " has not applied all that it has received: let its applier finish first"}, r.Warnings)
	assert.Equal(t, 1, r.code)
}

func TestCandidatesByGTID(t *testing.T) {
	t.Parallel()
	for _, v := range lab.Versions(lab.MySQL84, lab.MariaDB) {
		t.Run(string(v), func(t *testing.T) {
			t.Parallel()
			p := startPromotionLab(t, v, lab.Channel{})
			p.checkHealthy()
			p.checkWhatRulesOut()
			p.checkMoreReceivedWins()
			p.checkPurgedAndUnreachable()
		})
	}
}

func (p promotionLab) checkHealthy() {
	p.bothSay(func(t assert.TestingT, r ranking) {
		assert.Equal(t, serverNames(p.a, p.b, p.c), r.order())
		assert.Equal(t, []candidates.Origin{{Server: p.origin.Name(), Listed: true, Up: true}}, r.Origins)
		assert.Equal(t, 0, r.code, r.Warnings)
		for _, c := range r.Candidates {
			assert.Equal(t, reading.Some(candidates.Loss{Transactions: reading.Some[uint64](0)}), c.WouldLose)
			assert.Equal(t, reading.Some(true), c.ReadOnly)
			assert.Equal(t, p.origin.GTIDs().String(), c.Applied.GTIDs.String())
		}
	})
	for _, flag := range []string{"--url=" + p.exporter.URL, "--config.file=" + p.config} {
		result := truelag(p.t, "candidates", "nowhere", flag)
		assert.Equal(p.t, commandResult{stderr: "truelag: no topology is called \"nowhere\"; choose from: lab\n", code: 2}, result)
	}
}

func (p promotionLab) checkWhatRulesOut() {
	setDelay := func(seconds int) {
		p.a.Replica("STOP REPLICA")
		p.a.Replica(fmt.Sprint("CHANGE REPLICATION SOURCE TO SOURCE_DELAY=", seconds))
		p.a.Replica("START REPLICA")
	}
	setFilter := func(db string) {
		p.b.Replica("STOP REPLICA")
		if p.b.Version == lab.MariaDB {
			p.b.Exec("SET GLOBAL replicate_ignore_db = ?", db)
		} else {
			p.b.Exec("CHANGE REPLICATION FILTER REPLICATE_IGNORE_DB = (" + db + ")")
		}
		p.b.Replica("START REPLICA")
	}
	setDelay(3600)
	setFilter("logs")
	p.bothSay(func(t assert.TestingT, r ranking) {
		assert.Equal(t, []string{"it has a delay of 1h0m0s"}, r.of(p.a).RuledOut)
		assert.Equal(t, []string{"it has a replication filter"}, r.of(p.b).RuledOut)
		assert.Contains(t, fmt.Sprint(r.of(p.c).RuledOut), "through "+p.b.Name())
		assert.Empty(t, r.Best)
		assert.Equal(t, 1, r.code)
	})
	setDelay(0)
	setFilter("")

	maintain := truelag(p.t, "maintenance", "lab/"+p.a.Name(), "--for=1h", "--reason=disk", "--url="+p.exporter.URL)
	require.Zero(p.t, maintain.code, maintain.stderr)
	p.exporterSays(func(t assert.TestingT, r ranking) {
		assert.Equal(t, serverNames(p.b, p.c, p.a), r.order())
		assert.Contains(t, fmt.Sprint(r.of(p.a).RuledOut), "in maintenance (disk)")
	})
	code, body := request(p.t, http.MethodPost, p.exporter.URL+"/api/v1/maintenance/lab/"+p.a.Name()+"/end")
	require.Equal(p.t, http.StatusOK, code, body)
	p.exporterSays(func(t assert.TestingT, r ranking) { assert.Equal(t, p.a.Name(), r.Best) })
}

func (p promotionLab) checkMoreReceivedWins() {
	p.leaveBehindUnequally()
	// These would put a ahead of b, if they counted.
	before := p.a.GTIDs()
	for i := range 7 {
		p.a.Exec(fmt.Sprint("CREATE DATABASE errant", i))
	}
	errant := p.a.GTIDs().Minus(before).String()
	check := func(t assert.TestingT, r ranking) {
		assert.Equal(t, serverNames(p.b, p.a, p.c), r.order())
		assert.True(t, r.of(p.b).WouldLose.Known && r.of(p.b).WouldLose.Value.IsNothing())
		assert.Equal(t, reading.Some[uint64](8), r.of(p.b).Unapplied)
		assert.Equal(t, reading.Some[uint64](5), r.of(p.a).WouldLose.Value.Transactions)
		assert.Contains(t, r.of(p.a).WouldLose.Value.HeldBy, p.b.Name())
		assert.Equal(t, reading.Some[uint64](8), r.of(p.c).WouldLose.Value.Transactions)
		assert.Equal(t, []string{errant, "", ""}, []string{r.of(p.a).Errant, r.of(p.b).Errant, r.of(p.c).Errant})
		p.assertIsNotReady(t, r)
	}
	p.bothSay(check)

	p.origin.Kill()
	p.bothSay(func(t assert.TestingT, r ranking) {
		assert.Equal(t, []candidates.Origin{{Server: p.origin.Name(), Listed: true}}, r.Origins)
		check(t, r)
	})
	text := truelag(p.t, "candidates", "--url="+p.exporter.URL).stdout
	for _, line := range []string{"does not answer\n", "1. " + p.b.Name(), "(8 still to apply)", "would lose  5 transactions", "errant      " + errant} {
		assert.Contains(p.t, text, line)
	}

	// The rows show that the ranking is true.
	p.b.Replica("START REPLICA SQL_THREAD")
	lab.Wait(p.t, "b to apply its relay log", func() bool { return p.b.Int("SELECT COUNT(*) FROM shop.journal") == 8 })
	assert.EqualValues(p.t, 3, p.a.Int("SELECT COUNT(*) FROM shop.journal"))
	p.exporterSays(func(t assert.TestingT, r ranking) { assert.Equal(t, 0, r.code, r.Warnings) })
}

func (p promotionLab) purgeBinlog(s *lab.Server) {
	s.Exec("FLUSH NO_WRITE_TO_BINLOG BINARY LOGS")
	newest := s.BinlogFile().Name
	lab.Wait(p.t, "the binlog to be purged", func() bool {
		s.Exec("PURGE BINARY LOGS TO '" + newest + "'")
		return len(s.Rows("SHOW BINARY LOGS")) == 1
	})
}

func (p promotionLab) checkPurgedAndUnreachable() {
	p.c.CatchUp(p.b)
	p.c.Kill()
	p.purgeBinlog(p.b)
	r := p.rank("--config.file=" + p.config)
	assert.Equal(p.t, serverNames(p.b, p.a, p.c), r.order())
	assert.Equal(p.t, serverNames(p.a), r.of(p.b).CannotFollow)
	assert.False(p.t, r.of(p.c).WouldLose.Known, "unknown is not nothing")
	assert.Contains(p.t, r.Warnings, p.c.Name()+" could not be compared, and may have more")
	assert.Equal(p.t, 1, r.code)

	// The server itself shows that a cannot follow b.
	p.a.Replica("STOP REPLICA")
	p.a.PointAt(p.b, lab.Channel{})
	awaitReplica(p.t, p.exporter, p.a.Name(), "to be refused", func(r status.Replica) bool { return r.ReceiverErrno.Value != 0 && r.Receiver == status.ThreadStopped })
}

func TestCandidatesByOffset(t *testing.T) {
	t.Parallel()
	for _, v := range lab.Versions(lab.MySQL57, lab.MariaDB) {
		t.Run(string(v), func(t *testing.T) {
			t.Parallel()
			p := startPromotionLab(t, v, lab.Channel{ByOffset: true}, lab.WithoutGTIDs)
			p.leaveBehindUnequally()
			end := p.origin.BinlogFile()
			check := func(t assert.TestingT, r ranking) {
				assert.Equal(t, serverNames(p.b, p.a, p.c), r.order())
				assert.Equal(t, end, r.of(p.b).Received.File)
				loss := r.of(p.a).WouldLose.Value
				assert.Equal(t, []position.File{r.of(p.a).Received.File, end}, []position.File{loss.From, loss.To})
				assert.Contains(t, loss.HeldBy, p.b.Name())
				assert.Equal(t, r.of(p.b).Applied.File, r.of(p.c).WouldLose.Value.From)
				assert.True(t, r.of(p.b).WouldLose.Known && r.of(p.b).WouldLose.Value.IsNothing(), r.of(p.b).WouldLose)
				p.assertIsNotReady(t, r)
			}
			p.bothSay(check)
			p.origin.Kill()
			p.bothSay(check)
		})
	}
}

// Each replica has a part of the history that the other lacks: a domain on MariaDB, and a UUID on MySQL.
func TestCandidatesThatEachLackSomething(t *testing.T) {
	t.Parallel()
	for _, v := range lab.Versions(lab.MySQL57, lab.MariaDB) {
		t.Run(string(v), func(t *testing.T) {
			t.Parallel()
			p := startPromotionLab(t, v, lab.Channel{})
			p.origin.Kill()
			// Each gets a last transaction of the origin by hand, as from a rescued binlog.
			replay := func(s *lab.Server, stream, number int) {
				as := fmt.Sprintf("SET gtid_next = '0000000%d-0000-0000-0000-000000000000:%d'", stream, number)
				done := "SET gtid_next = AUTOMATIC"
				if v == lab.MariaDB {
					as = fmt.Sprintf("SET gtid_domain_id = %d, server_id = %d", stream, p.origin.ID)
					done = "SET gtid_domain_id = DEFAULT, server_id = DEFAULT"
				}
				s.Exec(fmt.Sprintf("%s; CREATE DATABASE rescued_%d_%d; %s", as, stream, number, done))
			}
			replay(p.a, 1, 1)
			replay(p.b, 2, 1)
			replay(p.b, 2, 2)
			p.c.CatchUp(p.b)

			r := p.rank("--config.file=" + p.config)
			assert.Equal(t, serverNames(p.b, p.c, p.a), r.order())
			assert.Equal(t, reading.Some[uint64](1), r.of(p.b).WouldLose.Value.Transactions)
			assert.Equal(t, serverNames(p.a), r.of(p.b).WouldLose.Value.HeldBy)
			assert.Equal(t, reading.Some[uint64](2), r.of(p.a).WouldLose.Value.Transactions)
			assert.Contains(t, fmt.Sprint(r.Warnings), "first get what you can from "+p.a.Name())
			assert.Equal(t, 1, r.code)
		})
	}
}
