package e2e

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
)

// TestChaosDuringCopy is TestChaos with a copy that is not whole at each fault. A copy that ends is compared, and then ordered again.
func TestChaosDuringCopy(t *testing.T) {
	runs := []chaosRun{{lab.MySQL84, 4, replicator.RowsWriter, false, 6}}
	if lab.Full() {
		runs = []chaosRun{
			{lab.MySQL84, 4, replicator.RowsWriter, false, 50}, {lab.MariaDB, 4, replicator.RowsWriter, true, 50},
			{lab.MySQL57, 2, replicator.SQLWriter, false, 50}, {lab.MariaDB, 1, replicator.SQLWriter, false, 50},
		}
	}
	for i, run := range runs {
		t.Run(fmt.Sprintf("%+v", run), func(t *testing.T) {
			t.Parallel()
			c := prepareChaos(t, run, func(*lab.Server) string { return "{copy: true}" })
			c.source.Exec(fmt.Sprintf(largeTables, lab.Numbers(chaosRows)))
			c.exporter = startExporter(t, c.config, "--web.enable-admin-api")
			random := rand.New(rand.NewPCG(uint64(i), 1))
			for faults, copies := 0, 0; faults < run.faults; copies++ {
				stop := c.repeat(append(c.writers(), c.largeTableWriter())...)
				if copies > 0 {
					c.recopy([][]string{nil, {"bank.customers"}, {"bank.*"}}[copies%3]...)
				}
				if copies == 0 && lab.Full() {
					c.takeOverCopy()
				}
				for ; faults < run.faults && c.awaitCopyProgress(random.IntN(3) > 0); faults++ {
					time.Sleep(time.Duration(random.IntN(20_000)) * time.Microsecond) // Faults then fall at every point of a range.
					c.inject(random.IntN(20))
				}
				stop()
				c.compareCopy()
				t.Logf("copy %d is exact after %d faults in all", copies+1, faults)
			}
		})
	}
}

const chaosRows = 20_000

// largeTables are copied in ranges, and get their plain indexes afterwards. The format takes a query for the numbers i.
const largeTables = `CREATE TABLE bank.customers (id INT PRIMARY KEY, n INT UNIQUE, visits INT, KEY (visits));
	CREATE TABLE bank.cards (code VARCHAR(32) PRIMARY KEY, customer INT, uses INT,
		FOREIGN KEY (customer) REFERENCES bank.customers (id) ON DELETE CASCADE ON UPDATE CASCADE, KEY (uses));
	INSERT INTO bank.customers SELECT 2 * i, i, 0 FROM %s;
	INSERT INTO bank.cards SELECT MD5(n), id, 0 FROM bank.customers`

// largeTableWriter changes rows, moves them from one range to another, and sets off cascades.
func (c *chaos) largeTableWriter() client {
	statements := []string{
		"UPDATE bank.customers SET visits = visits + 1 WHERE n = %[1]d",
		"UPDATE bank.cards SET uses = uses + 1 WHERE code = MD5(%[1]d)",
		"UPDATE IGNORE bank.customers SET id = 2 * %[2]d + 1 WHERE n = %[1]d",
		"UPDATE IGNORE bank.cards SET code = MD5(-%[2]d) WHERE code = MD5(%[1]d)",
		"DELETE FROM bank.customers WHERE n = %[1]d; INSERT IGNORE INTO bank.customers VALUES (2 * %[1]d, %[1]d, 0)",
	}
	return client{5 * time.Millisecond, func() {
		_, _ = c.source.DB.Exec(fmt.Sprintf(statements[rand.IntN(len(statements))], rand.IntN(chaosRows), rand.IntN(chaosRows)))
	}}
}

func (c *chaos) recopy(tables ...string) {
	ordered := truelag(c.T, append([]string{"pipeline", "recopy", "copy", "--url=" + c.exporter.URL}, tables...)...)
	require.Zero(c, ordered.code, ordered.stderr)
	lab.Wait(c, "the status to show the copy", func() bool { return pipelineOf(c.exporter).Copy != nil })
}

// awaitCopyProgress waits until the pipeline is at work on a copy, and perhaps until that has committed more rows.
// It reports false once the copy is whole.
func (c *chaos) awaitCopyProgress(needsRows bool) (isCopying bool) {
	before := pipelineOf(c.exporter).Totals.CopiedRows
	lab.Wait(c, "the copy to go on", func() bool {
		p := pipelineOf(c.exporter)
		require.NotEqual(c, status.PipelineFailed, p.State, p.Error)
		isCopying = p.State == status.PipelineCopying
		return p.State == status.PipelineRunning || isCopying && (!needsRows || p.Totals.CopiedRows > before)
	})
	c.progressedAt.Store(new(time.Now()))
	return isCopying
}

// takeOverCopy freezes the owner in the middle of its copy, and lets it wake once a standby has taken over.
func (c *chaos) takeOverCopy() {
	require.True(c, c.awaitCopyProgress(true))
	frozen := c.exporter
	frozen.Signal(syscall.SIGSTOP)
	c.config, c.standbyConfig = c.standbyConfig, c.config
	c.exporter = startExporter(c.T, c.config, "--web.enable-admin-api")
	require.True(c, c.awaitCopyProgress(true))
	frozen.Signal(syscall.SIGCONT)
	lab.Wait(c, "the old owner to stand by", func() bool { return pipelineOf(frozen).State == status.PipelineStandby })
	frozen.Kill()
}

func (c *chaos) compareCopy() {
	c.compare()
	for _, table := range []string{"bank.customers", "bank.cards", "bank.journal"} {
		requireSameTable(c.T, c.source, c.target, table)
	}
}
