package replicator_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
)

// rangeOptions are for a copy of one small range at a time.
func (p pair) rangeOptions(databases ...string) replicator.Options {
	o := p.copyOptions(databases...)
	o.Workers = 1
	o.Batch = rangeRows
	return o
}

// blockCopy gives the target an empty table t, and keeps the copy from writing its second range until release is called.
func (p pair) blockCopy(t *testing.T, database string) (release func()) {
	p.target.Exec("CREATE DATABASE " + database + "; CREATE TABLE " + database + ".t (id INT PRIMARY KEY, k INT)")
	blocker := p.target.Session()
	blocker.Exec("BEGIN; INSERT INTO " + database + ".t VALUES (500, 0)")
	t.Cleanup(blocker.Close)
	return func() { blocker.Exec("ROLLBACK") }
}

func (r *running) awaitFirstRange() status.Pipeline {
	r.t.Helper()
	lab.Wait(r.t, "rows to be copied", func() bool { return r.Stats().Totals.CopiedRows >= rangeRows })
	return r.Stats()
}

func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

var plainTable = "CREATE TABLE t (id INT PRIMARY KEY, k INT); INSERT INTO t SELECT i, i FROM " + numbers(1000)

func TestCopyInProgress(t *testing.T) {
	t.Parallel()
	p := startPair(t, lab.MySQL84, lab.MySQL84)

	t.Run("says no until it is whole, and a standby goes on from its last range", func(t *testing.T) {
		p.source.Exec("CREATE DATABASE takeover; USE takeover;" + plainTable)
		release := p.blockCopy(t, "takeover")
		o := p.rangeOptions("takeover")
		owner := p.run(t, o)
		s := owner.awaitFirstRange()
		assert.Equal(t, status.PipelineCopying, s.State)
		assert.Equal(t, 1, s.Copy.Tables)
		standby := p.run(t, o)
		standby.await(status.PipelineStandby)
		for _, r := range []*running{owner, standby} {
			_, err := r.Wait(briefly(t))
			assert.ErrorIs(t, err, context.DeadlineExceeded)
			assert.ErrorContains(t, r.Verify(patiently(t), func(replicator.VerifyProgress) {}), "the copy is not whole")
			assert.NotNil(t, r.Stats().Copy)
		}
		owner.stop()
		release()
		_, err := standby.Wait(patiently(t))
		require.NoError(t, err)
		assert.EqualValues(t, 1000, owner.Stats().Totals.CopiedRows+standby.Stats().Totals.CopiedRows)
		assert.Zero(t, p.target.Int("SELECT COUNT(*) FROM truelag.copy WHERE pipeline = ?", o.Name))
		p.same(t, "takeover")
	})

	t.Run("a pause ends its snapshots", func(t *testing.T) {
		p.source.Exec("CREATE DATABASE paused; USE paused;" + plainTable)
		release := p.blockCopy(t, "paused")
		r := p.run(t, p.rangeOptions("paused"))
		r.awaitFirstRange()
		require.NoError(t, r.Pause(patiently(t)))
		lab.Wait(t, "the snapshots to end", func() bool { return p.source.Int("SELECT COUNT(*) FROM information_schema.innodb_trx") == 0 })
		release()
		require.NoError(t, r.Resume())
		r.catchUp()
		p.same(t, "paused")
	})

	t.Run("DDL after its snapshot does not put another table's rows in", func(t *testing.T) {
		p.source.Exec("CREATE DATABASE swapped; USE swapped;" + plainTable + "; CREATE TABLE u LIKE t; INSERT INTO u SELECT id, -k FROM t WHERE id < 9")
		release := p.blockCopy(t, "swapped")
		o := p.rangeOptions("swapped")
		r := p.run(t, o)
		r.awaitFirstRange()
		p.source.Exec("CREATE TABLE swapped.v LIKE swapped.u; INSERT INTO swapped.v VALUES (1, 1); RENAME TABLE swapped.u TO swapped.x, swapped.v TO swapped.u")
		release()
		r.catchUp()
		p.same(t, "swapped")
	})

	t.Run("waits while the source is busy", func(t *testing.T) {
		p.source.Exec("CREATE DATABASE busy; USE busy; CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
		holder := p.source.Session()
		holder.Exec("DO GET_LOCK('busy', 0)")
		waiters := make(chan error)
		for range 8 {
			go func() {
				_, err := p.source.DB.Exec("DO GET_LOCK('busy', 100), RELEASE_LOCK('busy')")
				waiters <- err
			}()
		}
		lab.Wait(t, "the load", func() bool {
			return p.source.Int("SELECT COUNT(*) FROM information_schema.processlist WHERE state = 'User lock'") == 8
		})
		o := p.rangeOptions("busy")
		o.MaxThreadsRunning = 6
		r := p.run(t, o)
		assert.Zero(t, r.await(status.PipelineThrottled).Totals.CopiedRows)
		holder.Close()
		for range 8 {
			require.NoError(t, <-waiters)
		}
		r.catchUp()
		p.same(t, "busy")
	})

	t.Run("an XA transaction that was prepared before it commits after it", func(t *testing.T) {
		p.source.Exec("CREATE DATABASE early_xa; CREATE TABLE early_xa.t (id INT PRIMARY KEY)")
		session := p.source.Session()
		defer session.Close()
		session.Exec("XA START 'x'; INSERT INTO early_xa.t VALUES (1); XA END 'x'; XA PREPARE 'x'")
		p.source.Exec("FLUSH BINARY LOGS")
		r := p.run(t, p.rangeOptions("early_xa"))
		r.catchUp()
		session.Exec("XA COMMIT 'x'")
		r.catchUp()
		assert.EqualValues(t, 1, p.target.Int("SELECT COUNT(*) FROM early_xa.t"))
	})

	t.Run("a partial update that moves a row into a copied range starts the table again", func(t *testing.T) {
		p.source.Exec("CREATE DATABASE partial; USE partial;" + largeTable)
		o := p.rangeOptions("partial")
		p.copyFirstRange(t, o, "partial")
		p.source.Exec("SET binlog_row_image = MINIMAL; UPDATE partial.t SET id = 0 WHERE id = 900; SET binlog_row_image = FULL")
		r := p.run(t, o)
		r.catchUp()
		assert.Contains(t, r.log.String(), "starts again")
		p.same(t, "partial")
	})

	t.Run("a table without snapshots is read under a lock", func(t *testing.T) {
		p.source.Exec("CREATE DATABASE myisam; USE myisam;" + strings.Replace(plainTable, "INT)", "INT) ENGINE=MyISAM", 1))
		stop := writeMeanwhile(t, p.source, "myisam", []string{"UPDATE t SET k = k + 1 WHERE id = $a", "DELETE FROM t WHERE id = $a"})
		r := p.run(t, p.rangeOptions("myisam"))
		r.catchUp()
		stop()
		r.catchUp()
		assert.Equal(t, contents(t, p.source, "myisam", false), contents(t, p.target, "myisam", false))
	})

	t.Run("refuses a target table that has rows", func(t *testing.T) {
		const create = "CREATE DATABASE full_target; CREATE TABLE full_target.t (id INT PRIMARY KEY); INSERT INTO full_target.t VALUES (1)"
		p.source.Exec(create)
		p.target.Exec(create)
		r := p.run(t, p.rangeOptions("full_target"))
		r.fails("full_target.t", "rows")
		_, err := r.Recopy(patiently(t), "")
		assert.ErrorContains(t, err, "has not begun")
	})

	t.Run("stops if its progress is lost or of a later format", func(t *testing.T) {
		p.source.Exec("CREATE DATABASE lost; USE lost;" + largeTable)
		o := p.rangeOptions("lost")
		p.copyFirstRange(t, o, "lost")
		p.target.Exec(`UPDATE truelag.copy SET state = '{"format": 2}' WHERE kind = 'order' AND pipeline = ?`, o.Name)
		r := p.run(t, o)
		r.fails("format 2")
		p.target.Exec("DELETE FROM truelag.copy WHERE pipeline = ?", o.Name)
		require.NoError(t, r.Resume())
		assert.NotNil(t, r.fails("truelag.copy", "recopy").Copy)
		r.recopy("")
		p.same(t, "lost")
	})
}

func TestCopyFollowsAFailover(t *testing.T) {
	t.Parallel()
	for _, v := range lab.Versions(lab.MySQL84) {
		t.Run(string(v), func(t *testing.T) {
			p := startPair(t, v, v)
			replica := lab.Start(t, v)
			replica.Follow(p.source)
			p.source.Exec("FLUSH BINARY LOGS; FLUSH BINARY LOGS; CREATE DATABASE shop; USE shop;" + plainTable)
			release := p.blockCopy(t, "shop")
			o := p.rangeOptions("shop")
			r := p.run(t, o)
			r.awaitFirstRange()
			p.source.Exec("UPDATE shop.t SET id = -id WHERE id IN (1, 900)")
			replica.CatchUp(p.source)
			p.source.Kill()
			replica.Replica("STOP REPLICA")
			replica.Exec("SET GLOBAL read_only = OFF; UPDATE shop.t SET k = 0 WHERE id IN (2, 901)")
			r.topology.Store(new(replica.Options()))
			release()
			r.catchUp()
			assert.InDelta(t, 1000, r.Stats().Totals.CopiedRows, 1)
			pair{replica, p.target}.same(t, "shop")
		})
	}
}

// A truelag that hangs cannot give up its snapshots, whose locks would keep DDL off the source's tables.
func TestTheSourceEndsAnAbandonedSnapshotByItself(t *testing.T) {
	t.Parallel()
	p := startPair(t, lab.MySQL84, lab.MySQL84)
	p.source.Exec("CREATE DATABASE held; USE held;" + plainTable)
	release := p.blockCopy(t, "held")
	r := p.run(t, p.rangeOptions("held"))
	r.awaitFirstRange()
	longestWait := `SELECT IFNULL(MAX(CAST(variable_value AS SIGNED)), 0) FROM performance_schema.variables_by_thread
		JOIN performance_schema.metadata_locks ON owner_thread_id = thread_id
		WHERE object_schema = 'held' AND lock_duration = 'TRANSACTION' AND variable_name IN ('wait_timeout', 'net_write_timeout')`
	lab.Wait(t, "only sessions with a short timeout to hold the table", func() bool { return p.source.Int(longestWait) == 60 })
	release()
	r.catchUp()
}
