package monitor_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// startGroup forms a Group Replication group, whose first member starts it.
func startGroup(t *testing.T, size int, flags ...string) ([]*lab.Server, monitor.Options) {
	if !lab.Full() {
		t.Skip("it takes half a minute to form a group; run by `make test-full`")
	}
	t.Parallel()
	members := lab.StartAll(t, lab.MySQL84, size, append(flags, "--plugin-load-add=group_replication.so",
		"--group-replication-start-on-boot=OFF", "--group-replication-group-name=aaaaaaaa-1111-2222-3333-444455556666",
		"--group-replication-communication-stack=MYSQL")...) // through the server's own port, which is on loopback
	o := options(members...)
	for _, s := range members {
		s.ExecUnlogged("GRANT SELECT ON performance_schema.replication_group_members TO truelag")
		s.Exec("SET GLOBAL group_replication_local_address = ?, GLOBAL group_replication_group_seeds = ?, GLOBAL group_replication_bootstrap_group = ?",
			s.Address, members[0].Address, s == members[0])
		s.Exec("START GROUP_REPLICATION USER = 'root'")
		lab.Wait(t, "it to be online", func() bool {
			return s.Text("SELECT member_state FROM performance_schema.replication_group_members WHERE member_id = @@server_uuid") == "ONLINE"
		})
	}
	return members, o
}

func TestGroupWithOnePrimary(t *testing.T) {
	members, o := startGroup(t, 2)
	primary, secondary := members[0], members[1]
	load := lab.StartLoad(t, primary)
	secondary.CatchUp(primary)
	w := watch(t, o)
	w.awaitOn(secondary, reading.GroupChannel, well, follows(primary))
	defer load.Block(secondary).Close()
	w.awaitOn(secondary, reading.GroupChannel, behind(1), cause(lag.CauseLockWait), agrees(load, secondary))
	require.Len(t, w.topology().Replicas, 1)
}

func TestGroupWithSeveralPrimaries(t *testing.T) {
	members, o := startGroup(t, 3, "--group-replication-single-primary-mode=OFF", "--group-replication-enforce-update-everywhere-checks=ON")
	writer, others := members[0], members[1:]
	load := lab.StartLoad(t, writer)
	w := watch(t, o)
	noneErrant := func(r status.Replica) bool { return r.Errant == reading.Some[uint64](0) && r.Lost.Value == 0 }
	allWell := func(servers ...*lab.Server) {
		for _, s := range servers {
			s.CatchUp(writer)
			w.awaitOn(s, reading.GroupChannel, well, noneErrant)
		}
	}
	allWell(members...)
	assert.Equal(t, status.ThrottleOK, w.topology().Throttle.Result)

	// One of the two has the writer for its source in the ring, and the other has not.
	for _, s := range others {
		lock := load.Block(s)
		w.awaitOn(s, reading.GroupChannel, behind(1), cause(lag.CauseLockWait), agrees(load, s))
		lock.Close()
		allWell(members...)
	}

	locks := []*lab.Session{load.Block(others[0]), load.Block(others[1])}
	for _, s := range others {
		w.awaitOn(s, reading.GroupChannel, behind(5), cause(lag.CauseLockWait), agrees(load, s))
	}
	assert.Zero(t, w.awaitOn(writer, reading.GroupChannel, well).Errant.Value, "what it alone has applied is on its way")
	for _, lock := range locks {
		lock.Close()
	}
	allWell(members...)

	leaver := others[0]
	leaver.Exec("STOP GROUP_REPLICATION")
	w.awaitOn(leaver, reading.GroupChannel, behind(1), state(lag.Stopped), agrees(load, leaver))
	assert.Contains(t, w.awaitFinding("thread_stopped").Advice, "run START GROUP_REPLICATION.")
	allWell(writer, others[1])
	assert.False(t, slices.ContainsFunc(w.topology().Replicas, follows(leaver)), "the ring has closed")
	w.assertNoStatementFailed()
}
