package e2e

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
)

// chaos is a pipeline between two servers, with a way to inject a fault on every side.
type chaos struct {
	*testing.T
	source, target *lab.Server
	link           *lab.Link // The pipeline reaches the source through this link.
	trap           *lab.Trap // The pipeline reaches the target through this proxy.
	// Each instance has a relay directory of its own.
	config, standbyConfig string
	exporter              *lab.Exporter
	// progressedAt is when the pipeline was last seen to make progress.
	progressedAt atomic.Pointer[time.Time]
}

type chaosRun struct {
	version lab.Version
	workers int
	writer  replicator.WriterKind
	relay   bool
	faults  int
}

// TestChaos moves money between accounts, keeps a keyless journal of it and swaps tables, under random faults.
func TestChaos(t *testing.T) {
	runs := []chaosRun{{lab.MySQL84, 4, replicator.RowsWriter, false, 10}, {lab.MariaDB, 16, replicator.SQLWriter, true, 10}}
	if lab.Full() {
		runs = []chaosRun{
			{lab.MySQL84, 4, replicator.RowsWriter, false, 200}, {lab.MariaDB, 16, replicator.RowsWriter, true, 200}, {lab.MySQL84, 1, replicator.RowsWriter, true, 60},
			{lab.MySQL84, 16, replicator.SQLWriter, true, 60}, {lab.MySQL84, 4, replicator.SQLWriter, false, 60}, {lab.MariaDB, 1, replicator.SQLWriter, false, 60},
		}
	}
	for i, run := range runs {
		t.Run(fmt.Sprintf("%+v", run), func(t *testing.T) {
			t.Parallel()
			c := prepareChaos(t, run, func(source *lab.Server) string { return fmt.Sprintf("{gtid: %q}", source.GTIDs()) })
			c.exporter = startExporter(t, c.config, "--web.enable-admin-api")
			stop := c.startClients()
			random := rand.New(rand.NewPCG(uint64(i), 0))
			for range run.faults {
				c.awaitProgress()
				time.Sleep(time.Duration(random.IntN(20_000)) * time.Microsecond) // Faults then fall at every point of a batch.
				c.inject(random.IntN(20))
			}
			c.freezeOwner()
			stop()
			c.compare()
		})
	}
}

// prepareChaos starts the servers, and creates the tables. StartAt gives the pipeline's `start` for the source while that is empty.
func prepareChaos(t *testing.T, run chaosRun, startAt func(source *lab.Server) string) *chaos {
	servers := lab.StartAll(t, run.version, 2)
	c := &chaos{T: t, source: servers[0], target: servers[1], link: lab.NewLink(t, servers[0].Address), trap: lab.NewTrap(t, servers[1].Address)}
	start := startAt(c.source)
	login := c.target.Options()
	if run.writer == replicator.SQLWriter {
		login = c.target.TableAccount()
	}
	config := func() string {
		relay := ""
		if run.relay {
			relay = fmt.Sprintf(", relay: {dir: %q, max_size: 1MiB}", t.TempDir())
		}
		return fmt.Sprintf(`topologies:
  - {name: lab, user: root, tls: {mode: disabled}, servers: [{name: source, address: %q}],
     pipelines: [{name: copy, source: source, target: {address: %q, user: %s, password: %q}, start: %s,
                  batch: 40, workers: %d, writer: %s%s}]}
`, c.link.Address, c.trap.Address, login.User, string(login.Password), start, run.workers, run.writer, relay)
	}
	c.source.Exec(`CREATE DATABASE bank; CREATE TABLE bank.accounts (id INT PRIMARY KEY, balance INT); CREATE TABLE bank.journal (amount INT, note TEXT);
		CREATE TABLE bank.odd (n INT); CREATE TABLE bank.even (n INT); INSERT INTO bank.accounts VALUES (0, 0)`)
	for id := 1; id < chaosAccounts; id++ {
		c.source.Exec("INSERT INTO bank.accounts VALUES (?, 0)", id)
	}
	c.config = config()
	c.standbyConfig = config()
	return c
}

const chaosAccounts = 50

// client is a step that an application repeats, with a pause in between. It may fail, because the servers are being killed.
type client struct {
	pause time.Duration
	step  func()
}

// repeat runs some clients until stop is called.
func (c *chaos) repeat(clients ...client) (stop func()) {
	var done atomic.Bool
	var workers sync.WaitGroup
	for _, each := range clients {
		workers.Go(func() {
			for ; !done.Load(); time.Sleep(each.pause) {
				each.step()
			}
		})
	}
	stop = func() {
		done.Store(true)
		workers.Wait()
	}
	c.Cleanup(stop)
	return stop
}

// writers move money on the source, and swap two tables there.
func (c *chaos) writers() []client {
	transfer := client{3 * time.Millisecond, func() {
		from := rand.IntN(chaosAccounts - 1)
		to := from + 1 + rand.IntN(chaosAccounts-1-from)
		amount := rand.IntN(100)
		_, _ = c.source.DB.Exec(`BEGIN; UPDATE bank.accounts SET balance = balance - ? WHERE id = ?; INSERT INTO bank.journal VALUES (?, REPEAT('j', 300));
			UPDATE bank.accounts SET balance = balance + ? WHERE id = ?; INSERT INTO bank.journal VALUES (?, ''); COMMIT`, amount, from, amount, amount, to, -amount)
	}}
	// A copy begins only between two DDL statements. So the swaps thin out while the pipeline waits, or a slow machine would never get there.
	c.progressedAt.Store(new(time.Now()))
	var swappedAt time.Time
	swap := client{100 * time.Millisecond, func() {
		if time.Since(swappedAt) < time.Since(*c.progressedAt.Load())/4 {
			return
		}
		swappedAt = time.Now()
		_, _ = c.source.DB.Exec("INSERT INTO bank.odd VALUES (1); RENAME TABLE bank.odd TO bank.spare, bank.even TO bank.odd, bank.spare TO bank.even")
	}}
	return []client{transfer, transfer, swap}
}

// startClients writes to the source and reads the target until stop is called.
func (c *chaos) startClients() (stop func()) {
	var reads, torn atomic.Int64
	reader := client{20 * time.Millisecond, func() {
		var sum int
		if c.target.DB.QueryRow("SELECT ABS(SUM(balance)) + (SELECT IFNULL(ABS(SUM(amount)), 0) FROM bank.journal) FROM bank.accounts").Scan(&sum) == nil {
			reads.Add(1)
			torn.Add(int64(min(sum, 1)))
		}
	}}
	halt := c.repeat(append(c.writers(), reader)...)
	return func() {
		halt()
		assert.Positive(c, reads.Load())
		assert.Zero(c, torn.Load(), "a reader on the target saw a part of a transaction")
	}
}

// awaitProgress waits until the pipeline has committed something more.
func (c *chaos) awaitProgress() {
	before := pipelineOf(c.exporter).Totals.Transactions
	lab.Wait(c, "the pipeline to go on", func() bool {
		p := pipelineOf(c.exporter)
		require.NotEqual(c, status.PipelineFailed, p.State, p.Error)
		return p.Totals.Transactions > before
	})
	c.progressedAt.Store(new(time.Now()))
}

func (c *chaos) inject(roll int) {
	switch {
	case roll < 7:
		c.exporter.Kill()
		c.exporter = startExporter(c.T, c.config, "--web.enable-admin-api")
	case roll < 14:
		c.trap.LoseReplyTo([]string{"COMMIT", "RENAME"}[roll%2])
		lab.Wait(c, "the reply to be lost", c.trap.ReplyLost)
	case roll < 18:
		c.link.Cut()
		lab.Wait(c, "the link to be cut", func() bool { return c.link.Connections() == 0 })
		c.link.Heal()
	case roll == 18:
		c.target.Restart()
	default:
		c.source.Shutdown() // After kill -9, the source could lack a transaction that it has already sent.
		c.source.Restart()
	}
}

// freezeOwner stops the owner until a standby has taken over, and then lets it wake.
func (c *chaos) freezeOwner() {
	c.awaitProgress()
	frozen := c.exporter
	c.exporter = startExporter(c.T, c.standbyConfig, "--web.enable-admin-api")
	lab.Wait(c, "a standby", func() bool { return pipelineOf(c.exporter).State == status.PipelineStandby })
	frozen.Signal(syscall.SIGSTOP)
	c.awaitProgress()
	frozen.Signal(syscall.SIGCONT)
	lab.Wait(c, "the old owner to stand by", func() bool { return pipelineOf(frozen).State == status.PipelineStandby })
	c.awaitProgress()
}

func (c *chaos) compare() {
	// On a busy machine the backlog can be long, so only a pipeline that stands still has failed.
	for goal, at := c.source.GTIDs(), (position.Set{}); !at.Contains(goal); {
		lab.Wait(c, "the checkpoint to move", func() bool {
			before := at
			at = at.Union(pipelineOf(c.exporter).Checkpoint.Value.GTIDs)
			return !before.Contains(at)
		})
	}
	waited := truelag(c.T, "pipeline", "wait", "copy", "--timeout=90s", "--url="+c.exporter.URL)
	require.Zero(c, waited.code, waited.stderr)
	const summary = `SELECT CONCAT_WS(' ', (SELECT COUNT(*) FROM bank.odd), (SELECT COUNT(*) FROM bank.even),
		(SELECT COUNT(*) FROM bank.journal), (SELECT SUM(amount * amount) FROM bank.journal), GROUP_CONCAT(balance ORDER BY id)) FROM bank.accounts`
	assert.Equal(c, c.source.Text(summary), c.target.Text(summary))
}
