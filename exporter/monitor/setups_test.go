package monitor_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/exporter/check"
	"github.com/truelag/truelag/exporter/discovery"
	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/internal/doctor"
	"github.com/truelag/truelag/internal/inspect"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/internal/throttle"
)

// setup is a pair of servers, on which each subtest has an account of its own.
type setup struct {
	lab.Pair
	accounts int
}

func TestOrdinarySetups(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		s := &setup{Pair: lab.StartPair(t, v, lab.Channel{})}
		t.Run("few connections are shared, and the limit is named", s.testFewConnections)
		t.Run("a limit that others have used up is named", s.testUsedUpConnections)
		t.Run("a limit per hour is named", s.testHourlyLimit)
		t.Run("a skipped origin leaves the throttle to lag", s.testSkippedOrigin)
		t.Run("discovery says what it could not see", s.testDiscovery)
		t.Run("a key that may not be seen brings its grant", s.testUnknownKey)
		t.Run("retention on RDS", s.testRDSRetention)
	}, lab.MySQL84, lab.MariaDB)
}

// account creates a login with the grants for monitoring and for more. It returns the topology and the account's name in SQL.
func (s *setup) account(limits string, more ...server.Action) (monitor.Options, string) {
	s.accounts++
	user := fmt.Sprint("monitor", s.accounts)
	account := quote.Account(user, "%")
	o := options()
	for _, on := range []*lab.Server{s.Source, s.Replica} {
		grants := on.Info.GrantSQL(account, append(more, server.ReadStatus, server.ReadBinlogPosition, server.ReadWork)...)
		on.ExecUnlogged("CREATE USER " + account + " " + limits + "; " + strings.TrimSuffix(strings.Join(grants, " "), ";"))
		login := on.Options()
		login.User = user
		o.Servers = append(o.Servers, login)
	}
	return o, account
}

// objections lists the checks that did not pass, a line each.
func objections(t *testing.T, o monitor.Options) (lines string) {
	for _, c := range check.All(t.Context(), []monitor.Options{o})[0] {
		if c.Result != status.Passed {
			lines += fmt.Sprintf("%s: %s; %s\n", c.Subject, c.What, c.Fix)
		}
	}
	return lines
}

func (s *setup) testFewConnections(t *testing.T) {
	writing := beat
	writing.Write = true
	for _, limit := range []int{3, 1} {
		o, account := s.account(fmt.Sprint("WITH MAX_USER_CONNECTIONS ", limit), writing.WriteAction())
		o.Heartbeat = reading.Some(writing)
		named := fmt.Sprintf("max_user_connections is %d", limit)
		w := watch(t, o)
		w.await(s.Replica, well, func(r status.Replica) bool { return r.ByHeartbeat.Known })
		lab.Wait(t, "the heartbeat to be written", func() bool { return w.topology().HeartbeatStale == reading.Some(false) })
		blocker := s.Load.Block(s.Replica)
		w.await(s.Replica, cause(lag.CauseLockWait))
		blocker.Close()
		assert.Contains(t, w.awaitFinding("few_connections").Evidence[0], named)
		assert.NotContains(t, w.log.String(), "max_user_connections", "no connection was refused")
		w.Close()

		lab.Wait(t, "check to name the limit", func() bool { return strings.Contains(objections(t, o), named) })
		s.Source.ExecUnlogged("ALTER USER " + account + " WITH MAX_USER_CONNECTIONS 20")
		assert.NotContains(t, objections(t, o), s.Source.Name()+": max_user_connections")
	}
}

func (s *setup) testUsedUpConnections(t *testing.T) {
	o, account := s.account("WITH MAX_USER_CONNECTIONS 8")
	for range 7 {
		other := server.NewConn(o.Servers[0])
		require.NoError(t, other.Connect(t.Context()))
		defer other.Close()
	}
	w := watch(t, o)
	found := w.awaitFinding("query_fails")
	assert.Contains(t, found.Evidence[0], "max_user_connections")
	assert.Contains(t, found.Advice, "ALTER USER "+account+" WITH MAX_USER_CONNECTIONS 20;")
	w.follow("query_fails", `run: (.*);`, s.Source)
	lab.Wait(t, "the finding to end", func() bool {
		return !slices.ContainsFunc(doctor.Examine(w.Status()), func(f doctor.Finding) bool { return f.Code == "query_fails" })
	})
}

func (s *setup) testHourlyLimit(t *testing.T) {
	o, account := s.account("WITH MAX_QUERIES_PER_HOUR 60")
	fix := "ALTER USER " + account + " WITH MAX_QUERIES_PER_HOUR 0;"
	assert.Contains(t, objections(t, o), fix)
	o.Interval /= 10
	w := watch(t, o)
	lab.Wait(t, "the limit to be named", func() bool { return strings.Contains(w.server(s.Source).Error, fix) })
}

func (s *setup) testSkippedOrigin(t *testing.T) {
	o, _ := s.account("")
	w := watch(t, o)
	await := func(want status.ThrottleResult) {
		lab.Wait(t, "the answer "+want.String(), func() bool {
			a, _ := w.Admit("lab", throttle.Request{})
			return a.Result == want
		})
	}
	require.NoError(t, w.IgnoredServers.Add(s.Source.Name(), lab.WaitTimeout))
	await(status.ThrottleOK)
	defer s.Load.Block(s.Replica).Close()
	await(status.ThrottleLag)
}

func (s *setup) testDiscovery(t *testing.T) {
	discover := func(from server.Options) (int, string) {
		found, err := discovery.Survey(t.Context(), []server.Options{from})
		require.NoError(t, err)
		return len(found.Servers), strings.Join(found.Unseen, "\n")
	}
	o, account := s.account("")
	servers, unseen := discover(o.Servers[0])
	assert.Equal(t, 1, servers)
	assert.Contains(t, unseen, "connections that read its binlog: 1, from ")
	grant := regexp.MustCompile(`cannot list its replicas: access denied; run: (.*);`).FindStringSubmatch(unseen)
	require.NotNil(t, grant, unseen)

	s.Source.Exec(grant[1])
	s.Replica.CatchUp(s.Source)
	servers, unseen = discover(o.Servers[0])
	assert.Equal(t, 2, servers)
	assert.Empty(t, unseen)

	s.Source.ExecUnlogged("REVOKE PROCESS ON *.* FROM " + account)
	servers, unseen = discover(o.Servers[0])
	assert.Equal(t, 2, servers)
	assert.Contains(t, unseen, "GRANT PROCESS")
}

func (s *setup) testUnknownKey(t *testing.T) {
	o, account := s.account("", inspect.ReadBinlog)
	o.Inspect = true
	grant := "GRANT REFERENCES ON *.* TO " + account
	assert.Contains(t, objections(t, o), grant)
	s.Source.Exec("CREATE TABLE lab.keyless (n INT); INSERT INTO lab.keyless VALUES (1), (2)")
	w := watch(t, o)
	inspection := func() status.Inspection {
		all := w.topology().Inspections
		if len(all) == 0 {
			return status.Inspection{}
		}
		return all[0]
	}
	lab.Wait(t, "inspection to begin", func() bool { return inspection().Workload.Known })
	s.Source.Exec("UPDATE lab.keyless SET n = n + 1")
	lab.Wait(t, "the table to be named", func() bool {
		return slices.ContainsFunc(inspection().UnknownKeys, func(k status.Keyless) bool { return k.Table == "lab.keyless" && k.Rows == 2 })
	})
	assert.Equal(t, grant+";", inspection().KeyGrant)

	s.Source.ExecUnlogged(grant)
	assert.Empty(t, objections(t, o))
	lab.Wait(t, "the missing key", func() bool { return len(inspection().Keyless) == 1 && len(inspection().UnknownKeys) == 0 })
	assert.Equal(t, "lab.keyless", inspection().Keyless[0].Table)
}

func (s *setup) testRDSRetention(t *testing.T) {
	s.Source.ExecUnlogged(`CREATE TABLE mysql.rds_configuration (name VARCHAR(100) PRIMARY KEY, value VARCHAR(100), description VARCHAR(300));
		INSERT INTO mysql.rds_configuration VALUES ('binlog retention hours', NULL, ''), ('source delay', '0', '')`)
	o, account := s.account("")
	// This shows the table and not its rows, as the paths of a real RDS server do.
	s.Source.ExecUnlogged("GRANT REFERENCES ON *.* TO " + account)
	grant := "GRANT SELECT ON mysql.rds_configuration TO " + account
	assert.Contains(t, objections(t, o), grant)
	w := watch(t, o)
	assert.Contains(t, w.awaitFinding("retention_unknown").Advice, grant)
	assert.False(t, w.await(s.Replica, well).Headroom.Known)
	found, err := discovery.Survey(t.Context(), o.Servers[:1])
	require.NoError(t, err)
	assert.Contains(t, found.Servers[0].Info.GrantSQL(account, found.Servers[0].Actions...), grant+";")

	s.Source.ExecUnlogged(grant)
	for value, want := range map[string]reading.Seconds{"NULL": 0, "24": 86400} {
		s.Source.ExecUnlogged("UPDATE mysql.rds_configuration SET value = " + value + " WHERE name LIKE 'binlog%'")
		w := watch(t, o)
		r := w.await(s.Replica, well, func(r status.Replica) bool { return r.Headroom.Known })
		assert.Equal(t, want, r.Headroom.Value)
		assert.Equal(t, reading.RDSRetention, w.server(s.Source).Settings.RetentionSetting)
		w.Close()
	}
}

func TestTheThrottleNamesAServerThatIsTooOld(t *testing.T) {
	t.Parallel()
	o := options()
	o.Servers = []server.Options{lab.StartAs(t, "5.6.51-log").Options()}
	assert.Contains(t, objections(t, o), "MySQL 5.6.51")
	w := watch(t, o)
	lab.Wait(t, "the version to be named", func() bool {
		a, _ := w.Admit("lab", throttle.Request{})
		return a.Result == status.ThrottleUnknown && strings.Contains(a.Message, "MySQL 5.6.51")
	})
}

func TestConnectionBudget(t *testing.T) {
	for _, c := range []struct{ limit, readers, want int }{
		{0, 5, 0}, {7, 0, 0}, {6, 0, 3}, {4, 0, 3}, {3, 0, 2}, {2, 0, 2}, {1, 0, 1}, {3, 1, 1}, {1, 1, 1}, {8, 1, 3}, {9, 1, 0},
	} {
		assert.Equal(t, c.want, monitor.ConnectionBudget(c.limit, c.readers), c)
	}
}

// MariaDB scans a table without a key once for each row, so a modest update holds its applier for long.
func TestTheDoctorOnABigUpdateOfATableWhoseKeyItMayNotSee(t *testing.T) {
	t.Parallel()
	s := setup{Pair: lab.StartPair(t, lab.MariaDB, lab.Channel{})}
	s.Source.Exec("USE lab; CREATE TABLE keyless (n INT); INSERT INTO keyless SELECT seq FROM seq_1_to_50000")
	s.Replica.CatchUp(s.Source)
	o, account := s.account("", inspect.ReadBinlog)
	o.Inspect = true
	w := watch(t, o)
	lab.Wait(t, "inspection to begin", func() bool {
		return slices.ContainsFunc(w.topology().Inspections, func(i status.Inspection) bool { return i.Workload.Known })
	})
	s.Source.Exec("UPDATE lab.keyless SET n = -n ORDER BY n DESC")
	found := w.awaitFinding("key_unknown")
	assert.Contains(t, found.Evidence, "lab.keyless: 50,000 rows updated or deleted")
	assert.Contains(t, found.Advice, "GRANT REFERENCES ON *.* TO "+account)

	w.Close()
	advice := watch(t, o).awaitFinding("big_transaction").Advice
	assert.Contains(t, advice, "truelag binlog")
	assert.NotContains(t, advice, "inspect: true")
}
