package page

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/status"
)

// fullFleet is the most that a fleet can cost. Every replica is behind, and has a noisy day of history and 25 episodes.
type fullFleet struct {
	*fixture
	seconds, minutes []lag.Point
}

func newFullFleet(topologies, replicasEach int) fullFleet {
	f := fullFleet{fixture: largeFleet(topologies, replicasEach)}
	noise := rand.New(rand.NewPCG(1, 2))
	f.lagAt = func(string, time.Duration) (lag.Point, bool) { return pointOf(float64(noise.IntN(9000))/1000, 3), true }
	f.seconds, f.minutes = f.fixture.History("", "", "", lag.HistorySpan), f.fixture.History("", "", "", lag.LongHistorySpan)
	for _, t := range f.topologies {
		for i, r := range t.Replicas {
			t.Replicas[i] = behind(r.Server, r.Source, lag.FallingBehind, lag.CauseSlowApply, 9)
			for n := range 25 {
				e := episodeOf(fmt.Sprint(t.Name, r.Server, "-", n), r.Server, lag.CauseSlowApply, time.Duration(n)*time.Hour+time.Minute, time.Minute, 9)
				e.Topology = t.Name
				f.episodes = append(f.episodes, e)
			}
		}
	}
	f.episodes = f.fixture.Episodes()
	return f
}

func (f fullFleet) Episodes() []status.Episode { return slices.Clone(f.episodes) }

func (f fullFleet) History(_, _, _ string, span time.Duration) []lag.Point {
	if span <= lag.HistorySpan {
		return slices.Clone(f.seconds)
	}
	return slices.Clone(f.minutes[max(0, len(f.minutes)-int(span.Minutes())):])
}

// processCPU counts the garbage collector's work too, and does not depend on what else the machine does.
func processCPU(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func BenchmarkPage(b *testing.B) {
	for _, size := range []struct{ topologies, replicasEach int }{{1, 19}, {1, 1999}, {500, 3}} {
		handler := handlerOf(newFullFleet(size.topologies, size.replicasEach))
		for _, query := range []string{
			"", "span=24h", "filter=db3", "topology=shard1", "topology=shard1&rows=all", "topology=shard1&server=db2", "episode=shard1db2-3", "view=episodes",
		} {
			b.Run(fmt.Sprintf("%dx%d/%s", size.topologies, size.replicasEach+1, query), func(b *testing.B) {
				req := httptest.NewRequest(http.MethodGet, "/?"+query, nil)
				req.Header.Set("Accept-Encoding", "gzip")
				var reply *httptest.ResponseRecorder
				cpuBefore := processCPU(b)
				for b.Loop() {
					reply = httptest.NewRecorder()
					handler.ServeHTTP(reply, req)
				}
				require.Equal(b, http.StatusOK, reply.Code)
				b.ReportMetric((processCPU(b)-cpuBefore).Seconds()*1000/float64(b.N), "CPU-ms/op")
				b.ReportMetric(float64(reply.Body.Len())/1024, "KiB-sent")
			})
		}
	}
}
