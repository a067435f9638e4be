package e2e

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/status"
)

func TestTheThrottleStillWatchesAReplicaWhileTheOriginsStandbyIsDown(t *testing.T) {
	t.Parallel()
	p := lab.StartPair(t, lab.MariaDB, lab.Channel{})
	standby := lab.Start(t, lab.MariaDB, "--read-only")
	standby.Follow(p.Source)
	standby.CatchUp(p.Source)
	p.Source.FollowOn(standby, lab.Channel{CurrentPos: true})
	e := startExporter(t, lab.Config(p.Source, standby, p.Replica), "--web.enable-admin-api")
	await := func(what string, want int) {
		lab.Wait(t, what, func() bool {
			code, _ := request(t, http.MethodGet, e.URL+"/check-read/app/mysql/lab/1")
			return code == want
		})
	}
	await("the throttle to open", http.StatusOK)
	require.Zero(t, truelag(t, "maintenance", "lab/"+standby.Name(), "--for=1h", "--reason=reboot", "--url="+e.URL).code)
	standby.Kill()
	awaitReplica(t, e, p.Replica.Name(), "to wait for the standby", func(r status.Replica) bool { return r.UpstreamMaintenance != "" })
	await("the throttle to be open without the standby", http.StatusOK)

	session := p.Load.Block(p.Replica)
	await("the locked replica to shut it", http.StatusTooManyRequests)
	session.Close()
	await("the throttle to open again", http.StatusOK)
}

// The limit is wide, so that the lag stays far below it on a busy machine too.
func TestABacklogShutsTheThrottleBeforeTheLagDoes(t *testing.T) {
	t.Parallel()
	for _, v := range lab.Versions(lab.MySQL84, lab.MariaDB) {
		t.Run(string(v), func(t *testing.T) {
			t.Parallel()
			p := lab.StartPair(t, v, lab.Channel{})
			p.Load.Pause()
			p.Source.Exec("CREATE TABLE lab.bulk (id INT AUTO_INCREMENT PRIMARY KEY, pad TEXT)")
			e := startExporter(t, lab.Config(p.Source, p.Replica)+"    throttle: {max_lag: 20s}\n")
			ask := func(path string) (reply frenoReply) {
				_, body := request(t, http.MethodGet, e.URL+path)
				require.NoError(t, json.Unmarshal([]byte(body), &reply), body)
				return reply
			}
			const check = "/check/job/mysql/lab"
			isOpen := func() bool { return ask(check).StatusCode == http.StatusOK }
			lab.Wait(t, "the throttle to open", isOpen)

			// Each chunk is a second of work for the link.
			p.Link.Slow(20_000)
			var reply frenoReply
			lab.Wait(t, "a refusal", func() bool {
				p.Source.Exec("INSERT INTO lab.bulk (pad) VALUES (REPEAT('x', 20000))")
				reply = ask(check)
				return reply.Server != "" // A refusal that is only the gradual opening after the start names no server.
			})
			assert.Equal(t, http.StatusTooManyRequests, reply.StatusCode)
			assert.Contains(t, reply.Message, "to apply what is already written")
			assert.Equal(t, p.Replica.Name(), reply.Server)
			assert.Less(t, reply.Value, reply.Threshold)
			assert.Equal(t, http.StatusOK, ask("/check-read/app/mysql/lab/20").StatusCode, "the replica is still fresh enough to read")

			p.Link.Heal()
			lab.Wait(t, "the throttle to open again", isOpen)
		})
	}
}
