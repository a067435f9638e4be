package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/status"
)

func TestACrashOfTheSourceIsOneEvent(t *testing.T) {
	t.Parallel()
	servers := startReplicated(t, 2)
	source := servers[0]
	e := startExporter(t, lab.Config(servers...))
	for _, replica := range servers[1:] {
		awaitReplica(t, e, replica.Name(), "caught up", isCaughtUp)
	}
	url := "--url=" + e.URL
	assert.Equal(t, commandResult{stdout: "The exporter remembers no episode.\n"}, truelag(t, "episodes", url))
	assert.Equal(t, commandResult{stdout: "[]\n"}, truelag(t, "episodes", "--json", url))

	crashedAt := time.Now()
	source.Kill()
	lab.Wait(t, "an episode on each server", func() bool { return len(episodes(t, e)) == 3 })
	text := truelagWith(t, []string{"TZ=UTC"}, "episodes", "--since=1d", url).stdout
	assert.Regexp(t, `(?m)^`+crashedAt.UTC().Format(time.DateOnly)+` \S+ +ongoing .*lab/`+source.Name()+` +outage .*refused`, text)
	assert.Equal(t, 2, strings.Count(text, " connection_error "), text)
	assert.Equal(t, 2, strings.Count(text, " + lab/"), text)

	source.Launch()
	source.Await()
	for _, replica := range servers[1:] {
		replica.Replica("STOP REPLICA")
		replica.Replica("START REPLICA")
	}
	lab.Wait(t, "all to end", func() bool {
		return !slices.ContainsFunc(episodes(t, e), func(e status.Episode) bool { return e.End.IsZero() })
	})
	var listed []status.Episode
	require.NoError(t, json.Unmarshal([]byte(truelag(t, "episodes", "--json", "--since=10m", url).stdout), &listed))
	require.Len(t, listed, 3)
	for _, episode := range listed {
		assert.Contains(t, text, episode.ID)
		assert.Equal(t, listed[0].Event, episode.Event)
		assert.Equal(t, episode.Server == source.Name(), episode.Kind == lag.OutageEpisode)
		assert.WithinDuration(t, crashedAt, episode.Start, 2*time.Second)
	}
	assert.Contains(t, truelag(t, "episodes", "--since=1s", url).stdout, "There has been no episode since ")

	wrong := truelag(t, "episodes", "--since=lately", url)
	assert.Equal(t, 2, wrong.code)
	assert.Contains(t, wrong.stderr, "--since")
}
