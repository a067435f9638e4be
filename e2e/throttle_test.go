package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

type frenoReply struct {
	StatusCode             int
	Value, Threshold       float64
	Message, Server, Cause string
}

func TestThrottle(t *testing.T) {
	t.Parallel()
	p := lab.StartPair(t, lab.MariaDB, lab.Channel{})
	e := startExporter(t, lab.Config(p.Source, p.Replica)+"    throttle: {max_threads_running: 8, exempt_apps: [dba]}\n", "--web.enable-admin-api")
	get := func(path string) (reply frenoReply) {
		status, body := request(t, http.MethodGet, e.URL+path)
		require.NoError(t, json.Unmarshal([]byte(body), &reply), body)
		require.Equal(t, status, reply.StatusCode)
		return reply
	}
	await := func(path string, status int, message string) (reply frenoReply) {
		t.Helper()
		require.True(t, lab.Poll(func() bool {
			reply = get(path)
			return reply.StatusCode == status && strings.Contains(reply.Message, message)
		}), "%s: %+v", path, reply)
		return reply
	}
	post := func(path string) int {
		status, _ := request(t, http.MethodPost, e.URL+path)
		return status
	}
	const check = "/check/job/mysql/lab"
	assert.InDelta(t, 1, await(check, 200, "").Threshold, 0)

	t.Run("the manual's examples", func(t *testing.T) {
		loop := strings.NewReplacer("127.0.0.1:10306", e.Address, "shop", "lab").Replace(lab.FirstExample(t, "../docs/throttle.md", "sh"))
		args := strings.Fields(regexp.MustCompile(`curl (.*?);`).FindStringSubmatch(loop)[1])
		lab.Wait(t, "curl to be let through", func() bool { return lab.Command(t, "curl", args...).Run() == nil })
		reply := json.NewDecoder(strings.NewReader(lab.FirstExample(t, "../docs/throttle.md", "json")))
		reply.DisallowUnknownFields()
		assert.NoError(t, reply.Decode(&frenoReply{}))
	})
	t.Run("a false zero shuts it", func(t *testing.T) {
		p.Link.Silence()
		r := awaitReplica(t, e, p.Replica.Name(), "a false zero", func(r status.Replica) bool { return r.Lag.Value > 2 && r.Cause == lag.CauseSilentLink })
		assert.Equal(t, reading.Some[reading.Seconds](0), r.ByMySQL)
		reply := await(check, 429, "Threshold exceeded")
		assert.Equal(t, []string{p.Replica.Name(), "silent_link"}, []string{reply.Server, reply.Cause})
		assert.Greater(t, reply.Value, 2.0)
		status, _ := request(t, http.MethodHead, e.URL+check)
		assert.NotEqual(t, 200, status)
		assert.Equal(t, 200, get("/check/dba/mysql/lab").StatusCode)
		await("/check-read/job/mysql/lab/3600", 200, "")
		await("/check-read/job/mysql/lab/0", 429, "Threshold exceeded")

		assert.Equal(t, 200, post("/skip-host/"+p.Replica.Name()+"/ttl/5"))
		assert.Contains(t, e.Get("/skipped-hosts"), p.Replica.Name())
		await(check, 200, "")
		assert.Equal(t, 200, post("/recover-host/"+p.Replica.Name()))
		await(check, 429, "Threshold exceeded")
		p.Link.Heal()
		await(check, 200, "")
	})
	t.Run("the watermark shuts it", func(t *testing.T) {
		holder := p.Source.Session()
		holder.Exec("BEGIN; SELECT id FROM " + p.Load.Table + " WHERE id = 1 FOR UPDATE")
		var buyers sync.WaitGroup
		for range 10 {
			buyers.Go(func() { _, _ = p.Source.DB.Exec("UPDATE " + p.Load.Table + " SET pad = '' WHERE id = 1") })
		}
		reply := await(check, 429, "MySQL Server is too busy")
		assert.Equal(t, p.Source.Name(), reply.Server)
		assert.InDelta(t, 8, reply.Threshold, 0)
		holder.Close()
		buyers.Wait()
		await(check, 200, "")
	})
	t.Run("an app is denied for a time", func(t *testing.T) {
		assert.Equal(t, 200, post("/throttle-app/job/ttl/5"))
		assert.Equal(t, 417, get(check).StatusCode)
		await("/check/other/mysql/lab", 200, "")
		assert.Equal(t, 200, post("/throttle-app/job/ttl/200ms"))
		await(check, 200, "")
		assert.JSONEq(t, "{}", e.Get("/throttled-apps"))
	})
	t.Run("bad input", func(t *testing.T) {
		await("/check/job/mysql/nowhere", 404, `no topology is called "nowhere"`)
		await("/check/job/redis/lab", 404, "must be mysql")
		await("/check-if-exists/job/mysql/nowhere", 200, "no topology")
		await("/check-read-if-exists/job/mysql/nowhere/1", 200, "no topology")
		await("/check-read/job/mysql/lab/soon", 500, "must be a number")
		await("/check-read/job/mysql/lab/NaN", 500, "must be a number")
		assert.Equal(t, 405, post(check))
		assert.Equal(t, 400, post("/throttle-app/job/ttl/never"))
		assert.Equal(t, 404, post("/skip-host/nobody/ttl/1"))
	})
	t.Run("app names make no series", func(t *testing.T) {
		for i := range 20 {
			get(fmt.Sprintf("/check/app%d/mysql/lab", i))
		}
		assert.Equal(t, len(status.AllThrottleResults), strings.Count(e.Get("/metrics"), "truelag_throttle_checks_total{"))
	})
	t.Run("a replica that does not answer shuts it", func(t *testing.T) {
		p.Replica.Freeze()
		assert.Equal(t, p.Replica.Name(), await(check, 500, "is unknown").Server)
	})
}
