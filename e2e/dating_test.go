package e2e

import (
	"encoding/json"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/status"
)

func TestStatusDatesAStoppedReplicaWithTheGrantThatItAdvises(t *testing.T) {
	t.Parallel()
	p := lab.StartPair(t, lab.MySQL84, lab.Channel{})
	p.Source.MonitorAccount()
	p.Replica.MonitorAccount()
	offer := truelag(t, "init", "--user=root", "--server="+p.Source.Address).stdout
	assert.Regexp(t, `(?s)Optional.*GRANT REPLICATION SLAVE ON \*\.\* TO .*every changed row`, offer)

	p.Replica.Replica("STOP REPLICA")
	lab.Wait(t, "lag", func() bool { return p.Load.Truth(p.Replica) > 2 })
	env := []string{"TRUELAG_PASSWORD=" + lab.MonitorPassword}
	args := []string{"status", "--user=truelag", "--server=" + p.Source.Address, "--server=" + p.Replica.Address}
	bounded := truelagWith(t, env, args...).stdout
	assert.Regexp(t, `≥\d\.\ds +stopped +thread_stopped .* at most \d+\.\ds behind`, bounded)
	advice := regexp.MustCompile(`its binlog would tell how far a replica is behind.*run: (GRANT REPLICATION SLAVE .*);`).FindStringSubmatch(bounded)
	require.NotNil(t, advice, bounded)

	p.Source.ExecUnlogged(advice[1])
	var s status.Status
	require.NoError(t, json.Unmarshal([]byte(truelagWith(t, env, append(args, "--json")...).stdout), &s))
	truth := p.Load.Age(int(p.Replica.Int("SELECT COALESCE(MAX(id), 0) FROM "+p.Load.Table)), s.At)
	assert.InDelta(t, float64(truth), float64(s.Topologies[0].Replicas[0].Lag.Value), 0.1)
	assert.Empty(t, s.Topologies[0].Servers[0].Problems)
	assert.Less(t, s.Topologies[0].Servers[1].Samples, uint64(20), "it does not watch for longer than it has to")
}
