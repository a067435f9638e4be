package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/status"
)

func TestAWipedReplicaIsNoCandidate(t *testing.T) {
	t.Parallel()
	p := startPromotionLab(t, lab.MySQL57, lab.Channel{})
	p.a.Replica("STOP REPLICA")
	p.a.Exec("DROP DATABASE shop; RESET MASTER")
	awaitReplica(t, p.exporter, p.a.Name(), "to be empty", func(r status.Replica) bool { return r.Applied.GTIDs.IsEmpty() })
	// A dump does this before it loads any row.
	p.a.Exec("SET GLOBAL gtid_purged = ?", p.origin.GTIDs().String())
	p.exporterSays(func(t assert.TestingT, r ranking) {
		assert.Equal(t, p.origin.GTIDs().String(), r.of(p.a).Applied.GTIDs.String())
		assert.Contains(t, fmt.Sprint(r.of(p.a).RuledOut), "reset or restored")
		assert.False(t, r.of(p.a).WouldLose.Known)
		assert.Equal(t, p.b.Name(), r.Best)
	})
}

func TestTheExporterSeesAPurgeFromJustBeforeTheOriginDied(t *testing.T) {
	t.Parallel()
	p := startPromotionLab(t, lab.MySQL57, lab.Channel{})
	p.a.Replica("STOP REPLICA")
	p.write(3)
	p.b.CatchUp(p.origin)
	p.c.CatchUp(p.b)
	p.purgeBinlog(p.b)
	p.origin.Kill()
	p.exporterSays(func(t assert.TestingT, r ranking) {
		assert.Equal(t, serverNames(p.a), r.of(p.b).CannotFollow)
		assert.Equal(t, p.c.Name(), r.Best, "it has as much, and all can follow it")
	})
}

func TestAReplicaThatIgnoresTheOriginsServerIDIsRuledOut(t *testing.T) {
	t.Parallel()
	p := startPromotionLab(t, lab.MariaDB, lab.Channel{})
	p.a.Exec(fmt.Sprintf("STOP REPLICA; CHANGE MASTER TO IGNORE_SERVER_IDS = (%d); START REPLICA", p.origin.Info.ServerID))
	p.exporterSays(func(t assert.TestingT, r ranking) {
		assert.Equal(t, []string{"it has a replication filter"}, r.of(p.a).RuledOut)
	})
}

func TestTheManualSavesTheRelayLogOfADelayedMariaDBReplica(t *testing.T) {
	t.Parallel()
	p := startPromotionLab(t, lab.MariaDB, lab.Channel{})
	p.a.Replica("STOP REPLICA")
	p.a.FollowOn(p.origin, lab.Channel{Delay: 3600})
	p.b.Replica("STOP REPLICA")
	p.c.Exec("STOP REPLICA; SET GLOBAL replicate_events_marked_for_skip = FILTER_ON_MASTER; START REPLICA")
	p.write(3)
	p.awaitReceived(p.a)
	p.origin.Kill()
	p.exporterSays(func(t assert.TestingT, r ranking) {
		assert.Equal(t, p.b.Name(), r.Best)
		assert.Equal(t, []string{"it has a replication filter"}, r.of(p.c).RuledOut)
		assert.Contains(t, fmt.Sprint(r.Warnings), p.a.Name()+" drops its relay log")
	})

	recipe := strings.Split(lab.FirstExample(t, "../docs/promotion.md", "sql"), ";")
	p.a.Exec(recipe[0])
	row := p.a.Rows(recipe[1])[0]
	filledIn := strings.NewReplacer("relay.000002", row.Text("relay_log_file"), "1234", row.Text("relay_log_pos"))
	p.a.Exec(filledIn.Replace(recipe[2] + ";" + recipe[3]))
	lab.Wait(t, "the rows to be applied", func() bool { return p.a.Int("SELECT COUNT(*) FROM shop.journal") == 3 })
	p.b.FollowOn(p.a, lab.Channel{})
	lab.Wait(t, "the rows to reach the best replica", func() bool { return p.b.Int("SELECT COUNT(*) FROM shop.journal") == 3 })
}
