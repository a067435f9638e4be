package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

type frenoReply struct {
	StatusCode                int
	Value, Threshold          float64
	Message, Server, Cause    string
	ThreadsRunning, Watermark int
}

type deniedApp struct {
	ExpireAt time.Time
	Ratio    float64
}

func deniedApps(t *testing.T, e *lab.Exporter) (apps map[string]deniedApp) {
	require.NoError(t, json.Unmarshal([]byte(e.Get("/throttled-apps")), &apps))
	return apps
}

func TestThrottle(t *testing.T) {
	t.Parallel()
	p := lab.StartPair(t, lab.MariaDB, lab.Channel{})
	config := lab.Config(p.Source, p.Replica) + "    throttle: {max_threads_running: 8, exempt_apps: [dba]}\n"
	config += fmt.Sprintf("  - {name: other, user: root, servers: [{address: %q}]}\n", lab.FreeAddress(t))
	e := startExporter(t, config, "--web.enable-admin-api")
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
		assert.Greater(t, await(check+"?p=low", 417, "low priority").Value, 2.0)
		await("/check-read/job/mysql/lab/3600", 200, "")
		await("/check-read/job/mysql/lab/0", 429, "Threshold exceeded")

		assert.Equal(t, 200, post("/skip-host/"+p.Replica.Name()+"/ttl/5"))
		assert.Contains(t, e.Get("/skipped-hosts"), p.Replica.Name())
		await(check, 200, "")
		assert.Equal(t, 200, post("/recover-host/"+p.Replica.Name()))
		await(check, 429, "Threshold exceeded")
		p.Link.Heal()
		await(check, 200, "")
		await(check+"?p=low", 200, "")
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
		assert.Equal(t, 8, reply.Watermark)
		assert.Greater(t, reply.ThreadsRunning, 8)
		assert.InDelta(t, 1, reply.Threshold, 0)
		assert.LessOrEqual(t, reply.Value, 1.0, "Value is the lag, not the threads")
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
	t.Run("an app is denied in one topology only", func(t *testing.T) {
		assert.Equal(t, 200, post("/throttle-app/job?store_name=other"))
		assert.Equal(t, 417, get("/check/job/mysql/other").StatusCode)
		await(check, 200, "")
		assert.WithinDuration(t, time.Now().Add(time.Hour), deniedApps(t, e)["job/other"].ExpireAt, time.Minute)
		assert.Equal(t, 200, post("/unthrottle-app/job"))
		assert.Equal(t, 417, get("/check/job/mysql/other").StatusCode)
		assert.Equal(t, 200, post("/unthrottle-app/job?store_name=other"))
		assert.Empty(t, deniedApps(t, e))
	})
	t.Run("an app is denied a share of its checks", func(t *testing.T) {
		assert.Equal(t, 200, post("/throttle-app/job/ttl/5/ratio/0.9"))
		until := deniedApps(t, e)["job"].ExpireAt
		assert.Equal(t, 200, post("/throttle-app/job/ratio/0.5"))
		assert.Equal(t, deniedApp{until, 0.5}, deniedApps(t, e)["job"], "a new ratio keeps the time")
		assert.Equal(t, 200, post("/throttle-app/job/ttl/10"))
		assert.InDelta(t, 0.5, deniedApps(t, e)["job"].Ratio, 0, "a new time keeps the ratio")
		denied := 0
		for range 200 {
			if get(check).StatusCode == http.StatusExpectationFailed {
				denied++
			}
		}
		assert.InDelta(t, 100, denied, 45)
		assert.Equal(t, 200, post("/unthrottle-app/job"))
	})
	t.Run("freno's other routes", func(t *testing.T) {
		for _, path := range []string{"/lb-check", "/leader-check"} {
			assert.Equal(t, 200, get(path).StatusCode)
			status, _ := request(t, http.MethodHead, e.URL+path)
			assert.Equal(t, 200, status)
		}
		assert.Regexp(t, `^\{"mysql/lab":"\d+\.\d{6}","mysql/other":"error: .+"\}`, e.Get("/aggregated-metrics"))
		assert.Equal(t, 200, post("/skip-host/"+p.Replica.Address))
		assert.Contains(t, e.Get("/skipped-hosts"), p.Replica.Name())
		assert.Equal(t, 200, post("/recover-host/"+p.Replica.Name()))
	})
	t.Run("bad input", func(t *testing.T) {
		await("/check/job/mysql/nowhere", 404, `no topology is called "nowhere"`)
		await("/check/job/redis/lab", 404, "must be mysql")
		await("/check-if-exists/job/mysql/nowhere", 200, "no topology")
		await("/check-read-if-exists/job/mysql/nowhere/1", 200, "no topology")
		await("/check-read/job/mysql/lab/soon", 400, "must be a number")
		await("/check-read/job/mysql/lab/NaN", 400, "must be a number")
		assert.Equal(t, 405, post(check))
		assert.Equal(t, 400, post("/throttle-app/job/ttl/never"))
		assert.Equal(t, 404, post("/skip-host/nobody/ttl/1"))
		assert.Equal(t, 404, post("/recover-host/nobody"))
		for _, path := range []string{"/ratio/2", "/ratio/-1", "/ratio/NaN", "/ttl/1/ratio/half", "/ttl/0", "?store_name=", "?storename=lab", "?store_name=lab&store_name=x"} {
			assert.Equal(t, 400, post("/throttle-app/job"+path), path)
		}
		assert.Equal(t, 404, post("/throttle-app/job?store_name=nowhere"))
		assert.Equal(t, 404, post("/unthrottle-app/job?store_name=nowhere"))
		assert.JSONEq(t, "{}", e.Get("/throttled-apps"))
	})
	t.Run("app names make no series", func(t *testing.T) {
		for i := range 20 {
			get(fmt.Sprintf("/check/app%d/mysql/lab", i))
		}
		assert.Equal(t, 2*len(status.AllThrottleResults), strings.Count(e.Get("/metrics"), "truelag_throttle_checks_total{"))
	})
	t.Run("a replica that does not answer shuts it", func(t *testing.T) {
		p.Replica.Freeze()
		reply := await(check, 500, "is unknown")
		assert.Equal(t, p.Replica.Name(), reply.Server)
		assert.InDelta(t, 86400, reply.Value, 0, "an unknown lag is never 0")
		assert.InDelta(t, 86400, get("/check/dba/mysql/lab").Value, 0)
	})
}
