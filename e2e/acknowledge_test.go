package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// startReplicated starts a source with one table, and that many read-only replicas of it.
func startReplicated(t *testing.T, replicas int) []*lab.Server {
	servers := lab.StartAll(t, lab.MariaDB, 1+replicas)
	source := servers[0]
	source.Exec("CREATE DATABASE shop; CREATE TABLE shop.orders (id INT PRIMARY KEY AUTO_INCREMENT)")
	for _, replica := range servers[1:] {
		replica.Exec("SET GLOBAL read_only = ON")
		replica.Follow(source)
		replica.CatchUp(source)
	}
	return servers
}

func acknowledge(t *testing.T, e *lab.Exporter, name string) commandResult {
	t.Helper()
	return truelag(t, "acknowledge", name, "--url="+e.URL)
}

func TestARemovedChannelIsReportedUntilItIsAcknowledged(t *testing.T) {
	t.Parallel()
	servers := startReplicated(t, 2)
	detached := servers[1]
	name := "lab/" + detached.Name()
	e := startExporter(t, lab.Config(servers...), "--web.enable-admin-api")
	awaitReplica(t, e, detached.Name(), "caught up", isCaughtUp)

	detached.Replica("STOP REPLICA")
	detached.Replica("RESET REPLICA ALL")
	isDetached := func(r status.Replica) bool { return r.Cause == lag.CauseDetached }
	before := awaitReplica(t, e, detached.Name(), "detached", isDetached)

	e.Signal(syscall.SIGHUP)
	lab.Wait(t, "the reload", func() bool { return strings.Contains(e.Log(), "config reloaded") })
	after := awaitReplica(t, e, detached.Name(), "still detached", isDetached)
	assert.Equal(t, before.Reason, after.Reason, "the reload forgot that the channel was removed")
	assert.Contains(t, truelag(t, "doctor", "--url="+e.URL).stdout, "`truelag acknowledge "+name+"`")

	for wrongName, want := range map[string]struct {
		code    int
		message string
	}{
		detached.Name():            {2, "name the server as TOPOLOGY/SERVER"},
		"lab/":                     {2, "name the server as TOPOLOGY/SERVER"},
		"shop/" + detached.Name():  {1, `there is no topology "shop"`},
		"lab/nobody":               {1, `topology lab has no "nobody"`},
		"lab/" + servers[2].Name(): {1, "has no fault that can be acknowledged"},
	} {
		got := acknowledge(t, e, wrongName)
		assert.Equal(t, want.code, got.code, wrongName)
		assert.Contains(t, got.stderr, want.message, wrongName)
		assert.Empty(t, got.stdout, wrongName)
	}
	require.True(t, isDetached(e.Replica(detached.Name())), "a wrong name cleared the fault")

	assert.Equal(t, commandResult{stdout: name + ": cleared a missing source\n"}, acknowledge(t, e, name))
	assert.NotContains(t, e.Get("/metrics"), `cause="detached"`)
	lab.Wait(t, "status to find all well", func() bool { return truelag(t, "status", "--url="+e.URL).code == 0 })

	again := acknowledge(t, e, name)
	assert.Equal(t, 1, again.code)
	assert.Contains(t, again.stderr, name+" has no fault that can be acknowledged")
}

func TestAPromotedServerReportsLostTransactionsUntilTheyAreAcknowledged(t *testing.T) {
	t.Parallel()
	servers := startReplicated(t, 1)
	old := servers[0]
	promoted := servers[1]
	name := "lab/" + promoted.Name()
	e := startExporter(t, lab.Config(servers...), "--web.enable-admin-api")
	awaitReplica(t, e, promoted.Name(), "caught up", isCaughtUp)

	promoted.Replica("STOP REPLICA")
	for range 3 {
		old.Exec("INSERT INTO shop.orders VALUES ()")
	}
	awaitReplica(t, e, promoted.Name(), "three behind", func(r status.Replica) bool { return r.Behind == reading.Some[uint64](3) })
	old.Kill()
	promoted.Replica("RESET REPLICA ALL")
	promoted.Exec("SET GLOBAL read_only = OFF")
	lab.StartLoad(t, promoted)
	lab.Wait(t, "the promotion", func() bool { return e.Status().Topologies[0].Servers[1].Role == status.RoleOrigin })

	series := fmt.Sprintf(`truelag_lost_transactions{channel="",server=%q,topology="lab"}`, promoted.Name())
	const evidence = "committed on the old source and never received: 3"
	assert.Contains(t, e.Get("/metrics"), series+" 3\n")
	assert.Regexp(t, `(?m)^`+promoted.Name()+` +origin .*, 3 lost$`, truelag(t, "status", "--url="+e.URL).stdout)
	assert.Contains(t, e.Get("/"), "3 lost")
	findings := truelag(t, "doctor", "--url="+e.URL).stdout
	assert.Contains(t, findings, "WARNING "+name+": a failover left transactions behind")
	assert.Equal(t, 1, strings.Count(findings, evidence), findings)
	assert.Contains(t, findings, "`truelag acknowledge "+name+"`")

	assert.Equal(t, commandResult{stdout: name + ": cleared lost transactions\n"}, acknowledge(t, e, name))
	assert.NotContains(t, e.Get("/metrics"), series)
	assert.NotContains(t, truelag(t, "status", "--url="+e.URL).stdout, " lost")
	assert.NotContains(t, truelag(t, "doctor", "--url="+e.URL).stdout, evidence)
	assert.NotContains(t, e.Get("/"), "3 lost")
}
