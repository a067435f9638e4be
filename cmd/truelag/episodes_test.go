package main

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

func TestTheManualShowsWhatEpisodesPrints(t *testing.T) {
	night := time.Date(2026, 3, 1, 2, 10, 4, 0, time.UTC)
	after := func(seconds int) time.Time { return night.Add(time.Duration(seconds) * time.Second) }
	peak := reading.Some[reading.Seconds]
	var newestFirst []status.Episode
	for _, e := range []lag.Episode{
		{ID: "e04b7719c2", Event: "e04b7719c2", Server: "db3", Start: after(4000), Peak: peak(95), Cause: lag.CauseLockWait, Blocker: 812},
		{ID: "90c1d5e3aa", Event: "5d2e8f01b7", Server: "db3", Start: after(1), End: after(64), Peak: peak(19.2), Cause: lag.CauseConnectionError},
		{ID: "5d2e8f01b7", Event: "5d2e8f01b7", Server: "db2", Start: after(1), End: after(61), Peak: peak(16.4), Cause: lag.CauseConnectionError},
		{ID: "3fa9c01b2e", Event: "5d2e8f01b7", Server: "db1", Start: after(0), End: after(43), Kind: lag.OutageEpisode, Reason: "it does not answer"},
	} {
		newestFirst = append(newestFirst, status.Episode{Topology: "shop", Episode: e})
	}
	assert.Contains(t, lab.ReadFile(t, "../../docs/state.md"), "```text\n"+renderEpisodes(newestFirst, after(4093))+"```")
}

func TestEpisodesKeepsTextAsText(t *testing.T) {
	start := time.Date(2026, 3, 1, 22, 0, 0, 0, time.UTC)
	e := lag.Episode{Server: "db2", Channel: "a\tb", Start: start, End: start.Add(2 * time.Hour), Reason: "\x1b[2J\nerror"}
	text := renderEpisodes([]status.Episode{{Topology: "shop", Episode: e}}, start.In(time.FixedZone("CET", 3600)))
	assert.Regexp(t, `^START \(CET\).*\n2026-03-01 23:00:00  2026-03-02 01:00:00  2h0m0s +shop/db2 \(a\\tb\) .*\\x1b\[2J\\nerror\n$`, text)
}

func TestEpisodesMarksALengthThatWasNotAllSeen(t *testing.T) {
	start := time.Date(2026, 3, 1, 22, 0, 0, 0, time.UTC)
	end := start.Add(2900 * time.Millisecond)
	for _, e := range []lag.Episode{{Start: start, End: end, EndUnseen: true}, {Start: start, StartUnseen: true}} {
		assert.Contains(t, renderEpisodes([]status.Episode{{Episode: e}}, end), " ≥2s ")
	}
}

func BenchmarkEpisodes(b *testing.B) {
	now := time.Now()
	for _, count := range []int{1500, 15_000} {
		episodes := make([]status.Episode, count)
		for i := range episodes {
			start := now.Add(-time.Duration(i) * time.Minute)
			e := lag.Episode{ID: strconv.Itoa(i), Event: strconv.Itoa(i / 3), Server: "db2", Start: start, End: start.Add(time.Second), Cause: lag.CauseLockWait}
			episodes[i] = status.Episode{Topology: "shop", Episode: e}
		}
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			for b.Loop() {
				renderEpisodes(episodes, now)
			}
		})
	}
}
