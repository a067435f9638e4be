package monitor_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/replicator"
)

func TestPoolWithoutGTIDs(t *testing.T) {
	t.Parallel()
	all := startFan(t, lab.MySQL57, 1, lab.WithoutGTIDs)
	source, replica := all[0], all[1]
	f := serve(t, options(all...))
	f.await(replica, well)
	f.gives(waitFor(replica, source.Info.UUID+":1")+patiently, 400, "does not use GTIDs")
	for i := range 20 {
		write(source)
		if i%5 == 0 {
			source.Exec("FLUSH BINARY LOGS")
		}
		f.gives(waitAll(replica)+patiently, 200, "")
		require.EqualValues(t, i+1, rowCount(replica))
	}

	replica.Replica("STOP REPLICA")
	end := source.BinlogFile()
	write(source)
	f.refusesUntil(waitAll(replica), "has not applied the binlog of "+source.Name())
	const moveTo = "CHANGE REPLICATION SOURCE TO SOURCE_LOG_FILE = '%s', SOURCE_LOG_POS = %d"
	replica.Replica(fmt.Sprintf(moveTo, "binlog.000099", 4))
	f.refusesUntil(waitAll(replica), "")
	replica.Replica(fmt.Sprintf(moveTo, end.Name, end.Offset))
	replica.Replica("START REPLICA")
	f.gives(waitAll(replica)+patiently, 200, "")
	assert.Equal(t, rowCount(source), rowCount(replica))

	f.await(replica, well)
	source.Kill()
	f.comesTo(health(replica), 200, "is dead")
	f.refusesUntil(waitAll(replica), source.Name()+": cannot")
}

func TestPoolWithoutGTIDsDoubtsAWritableReplicaOfADeadSource(t *testing.T) {
	t.Parallel()
	all := startFan(t, lab.MySQL57, 2, lab.WithoutGTIDs)
	source, a, b := all[0], all[1], all[2]
	f := serve(t, options(all...))
	f.await(a, well)
	f.await(b, well)
	source.Kill()
	f.comesTo(health(a), 200, "is dead")
	b.Exec("SET GLOBAL read_only = OFF")
	write(b)
	f.comesTo(health(a), 503, "")
}

func TestPoolWithSeveralChannelsADelayAndARing(t *testing.T) {
	t.Parallel()
	all := startFan(t, lab.MariaDB, 1)
	first, replica := all[0], all[1]
	second := lab.Start(t, lab.MariaDB, "--gtid-domain-id=2")
	replica.FollowOn(second, lab.Channel{Name: "second"})
	second.Exec("CREATE DATABASE two")
	f := serve(t, options(first, second, replica))
	f.comesTo(health(replica), 200, "")
	f.gives(waitAll(replica)+patiently, 200, "")

	replica.ReplicaOn("second", "STOP REPLICA")
	replica.FollowOn(second, lab.Channel{Name: "second", Delay: 3600})
	second.Exec("DROP DATABASE two")
	f.gives(waitFor(replica, write(first))+patiently, 200, "")
	f.refusesUntil(waitAll(replica), "has not applied 2-")
	f.comesTo(health(replica)+"?max_lag=1s&keep=1", 503, "configured_delay")

	replica.ReplicaOn("second", "STOP REPLICA")
	replica.FollowOn(second, lab.Channel{Name: "second"})
	first.Follow(replica)
	second.Exec("CREATE DATABASE round")
	f.gives(waitAll(first)+patiently, 200, "")
	assert.Equal(t, "round", first.Text("SHOW DATABASES LIKE 'round'"))
}

func TestWaitForAnyReplicaWithTwoOrigins(t *testing.T) {
	t.Parallel()
	all := startFan(t, lab.MariaDB, 2)
	ofOne, ofBoth := all[1], all[2]
	second := lab.Start(t, lab.MariaDB, "--gtid-domain-id=2")
	ofBoth.FollowOn(second, lab.Channel{Name: "second"})
	f := serve(t, options(append(all, second)...))
	f.gives(waitAll(ofBoth)+patiently, 200, "")

	ofBoth.ReplicaOn("second", "STOP REPLICA")
	second.Exec("CREATE DATABASE two")
	f.refusesUntil("/wait/lab?", ofOne.Name()+": it does not get the writes of "+second.Name())
	f.refusesUntil("/wait/lab?gtid="+second.GTIDs().String(), "its applier is stopped")
	ofBoth.ReplicaOn("second", "START REPLICA")
	f.gives("/wait/lab?"+patiently, 200, `["`+ofBoth.Name()+`"]`)

	ofBoth.Exec("STOP SLAVE 'second'; RESET SLAVE 'second' ALL")
	f.comesTo(health(ofBoth), 503, "channel second: it no longer has")
}

func TestWaitDistrustsANewServerThatHasOnlyAPosition(t *testing.T) {
	t.Parallel()
	all := startFan(t, lab.MariaDB, 1)
	gtids := write(all[0])
	empty := lab.Start(t, lab.MariaDB)
	empty.Exec("SET GLOBAL gtid_slave_pos = ?", gtids)
	f := serve(t, options(all[0], all[1], empty))
	f.refusesUntil(waitFor(empty, gtids), "it has no source")
	f.gives("/wait/lab?gtid="+gtids+patiently, 200, `["`+all[1].Name()+`"]`)
}

func TestPoolOfGaleraNodes(t *testing.T) {
	t.Parallel()
	nodes := lab.StartGalera(t, 2)
	nodes[0].Exec("CREATE DATABASE lab; CREATE TABLE lab.t (id INT AUTO_INCREMENT PRIMARY KEY)")
	f := serve(t, options(nodes...))
	f.comesTo(health(nodes[1]), 200, "")
	f.gives("/wait/lab?"+patiently, 200, "")

	session := nodes[1].Session()
	session.Exec("SET GLOBAL wsrep_desync = ON; FLUSH TABLES WITH READ LOCK")
	had := nodes[1].GTIDs().String()
	write(nodes[0])
	f.refusesUntil(waitAll(nodes[1]), "")
	f.refusesUntil(waitFor(nodes[1], had), "") // Another node may have given that GTID to a later write.
	f.comesTo(health(nodes[1])+"?max_lag=1s&keep=1", 503, "desynced")
	f.gives(health(nodes[0]), 200, "")
	session.Close()
	f.gives(waitAll(nodes[1])+patiently, 200, "")
	assert.EqualValues(t, 1, rowCount(nodes[1]))
}

func TestPoolOfAGroup(t *testing.T) {
	members, o := startGroup(t, 2)
	primary, secondary := members[0], members[1]
	primary.Exec("CREATE DATABASE lab; CREATE TABLE lab.t (id INT AUTO_INCREMENT PRIMARY KEY)")
	f := serve(t, o)
	f.gives(waitAll(secondary)+patiently, 200, "")

	session := secondary.Session()
	session.Exec("LOCK TABLES lab.t READ")
	f.refusesUntil(waitFor(secondary, write(primary)), "has not applied")
	f.refusesUntil(waitAll(secondary), "has not applied")
	f.comesTo(health(secondary)+"?max_lag=1s", 503, "over_limit")
	session.Close()
	f.gives(waitAll(secondary)+patiently, 200, "")
	assert.EqualValues(t, 1, rowCount(secondary))
}

func TestPoolOfAPipelinesTarget(t *testing.T) {
	t.Parallel()
	all := lab.StartAll(t, lab.MariaDB, 2)
	source, target := all[0], all[1]
	o := options()
	o.Servers = append(o.Servers, source.Options(), target.Options())
	o.Pipelines = []replicator.Options{{Name: "move", Target: target.Options(), Start: replicator.Start{File: source.BinlogFile()}}}
	source.Exec("CREATE DATABASE lab; CREATE TABLE lab.t (id INT AUTO_INCREMENT PRIMARY KEY)")
	f := serve(t, o)
	f.comesTo("/health/lab/move", 200, "")
	for i := range 12 {
		paths := []string{"/wait/lab/move?gtid=" + write(source), "/wait/lab/move?", waitAll(target)}
		f.gives(paths[i%3]+patiently, 200, "")
		require.EqualValues(t, i+1, rowCount(target))
	}

	pipeline, err := f.Pipeline("move")
	require.NoError(t, err)
	require.NoError(t, pipeline.Pause(t.Context()))
	applied := source.GTIDs().String()
	write(source)
	f.refusesUntil("/wait/lab/move?", "move: it has not applied")
	f.refusesUntil(waitAll(target), "move: it has not applied")
	f.comesTo(health(target)+"?max_lag=1s", 503, "over_limit")

	// A target that is restored from an older backup has an older checkpoint, or none.
	f.gives("/wait/lab/move?gtid="+applied+patiently, 200, "")
	target.Exec("DELETE FROM truelag.checkpoint")
	f.refusesUntil("/wait/lab/move?gtid="+applied, "")
}

func TestPoolRefusesATargetThatIsBeingCopied(t *testing.T) {
	t.Parallel()
	all := lab.StartAll(t, lab.MariaDB, 2)
	source, target := all[0], all[1]
	source.Exec("CREATE DATABASE lab; CREATE TABLE lab.t (id INT AUTO_INCREMENT PRIMARY KEY)")
	gtids := write(source)
	session := source.Session()
	session.Exec("LOCK TABLES lab.t WRITE")
	o := options()
	o.Servers = append(o.Servers, source.Options())
	o.Pipelines = []replicator.Options{{Name: "move", Target: target.Options(), Start: replicator.Start{Copy: true}}}
	f := serve(t, o)
	f.comesTo("/health/lab/move?keep=1", 503, "its copy is not whole")
	f.gives("/health/lab/"+target.Address, 503, `"server":"move"`)
	f.refusesUntil("/wait/lab/move?gtid="+gtids, "its copy is not whole")

	session.Close()
	f.gives("/wait/lab/move?gtid="+gtids+patiently, 200, "")
	assert.EqualValues(t, 1, rowCount(target))
	f.comesTo("/health/lab/move", 200, "")
}
