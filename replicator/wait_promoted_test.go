package replicator_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/server"
)

func testWaitPromotedWithApplier(s trio) {
	p := s.runIn(s.listAll(), s.options())
	s.third.Follow(s.source)
	s.insert(1)
	s.third.CatchUp(s.source)
	s.makeReadOnly(s.source)
	_, err := p.Wait(patiently(s.T))
	require.NoError(s, err, "a writable replica that nobody has written to holds nothing that the target lacks")

	s.on(s.third, "INSERT INTO t VALUES (2)")
	// On MariaDB, the source now gives the same number to another transaction.
	s.insert(3)
	s.third.CatchUp(s.source)
	// For the cut-over, the operator has stopped the writes on the new origin too.
	s.makeReadOnly(s.third)
	_, err = p.Wait(s.Context())
	assert.ErrorContains(s, err, s.third.Name()+" has transactions that the source lacks")
	_, err = p.Wait(patiently(s.T), s.third.Name())
	assert.NoError(s, err)
}

func testWaitReplicaOfTarget(s trio) {
	// The third server gets the source's GTIDs first, as it would from a dump.
	s.third.Follow(s.source)
	s.insert(1)
	s.third.CatchUp(s.source)
	s.third.Replica("STOP REPLICA")
	s.third.Replica("RESET REPLICA ALL")
	if s.fromMariaDB() {
		s.third.Exec("SET GLOBAL gtid_slave_pos = ''") // The target numbers its transactions from 1 too.
	}
	p := s.runIn(s.listAll(), s.options())
	s.third.Follow(s.target)
	s.insert(2)
	_, err := p.CatchUp(patiently(s.T))
	require.NoError(s, err)
	s.third.CatchUp(s.target)
	s.makeReadOnly(s.source)
	_, err = p.Wait(patiently(s.T))
	assert.NoError(s, err)
}

func listOnly(source server.Options) *listedTopology {
	l := &listedTopology{servers: []server.Options{source}}
	l.source.Store(&source)
	return l
}

func testWaitUnlistedReplica(s trio) {
	id := s.third.Text("SELECT @@server_id")
	s.third.Follow(s.source)
	p := s.runIn(listOnly(s.source.Options()), s.options())
	s.insert(1)
	s.third.CatchUp(s.source)
	s.source.Exec("SET GLOBAL read_only = ON")
	_, err := p.Wait(patiently(s.T))
	s.source.Exec("SET GLOBAL read_only = OFF")
	require.NoError(s, err, "a replica that is connected has not been promoted")

	s.third.Replica("STOP REPLICA")
	s.third.Replica("RESET REPLICA ALL")
	s.on(s.third, "INSERT INTO t VALUES (2)")
	listReplicas := "SHOW REPLICAS"
	if s.fromMariaDB() {
		listReplicas = "SHOW SLAVE HOSTS"
	}
	lab.Wait(s.T, "the source to see that its replica has gone", func() bool {
		s.insert(3)
		return len(s.source.Rows(listReplicas)) == 0
	})
	s.makeReadOnly(s.source)
	// Waiting cannot cure this, so the error comes long before the deadline.
	_, err = p.Wait(patiently(s.T))
	assert.ErrorContains(s, err, "server_id "+id+" has stopped replicating from it, and is not listed")
	assert.ErrorContains(s, err, "wait with --ignore-server="+id)
	_, err = p.Wait(patiently(s.T), id)
	assert.NoError(s, err)
}

func TestWaitNeedsNoGrantToListMariaDBsReplicas(t *testing.T) {
	t.Parallel()
	servers := lab.StartAll(t, lab.MariaDB, 3)
	s := trio{scene{pair{servers[0], servers[1]}, t, fmt.Sprint("d", pipelines.Add(1))}, servers[2]}
	for _, each := range servers {
		s.wipe(each)
	}
	account := s.account(s.source, "SELECT, REPLICATION SLAVE, BINLOG MONITOR, SLAVE MONITOR ON *.*")
	p := s.runIn(listOnly(account), s.options())
	s.third.Follow(s.source)
	s.makeReadOnly(s.source)
	_, err := p.Wait(patiently(t))
	assert.NoError(t, err)
}
