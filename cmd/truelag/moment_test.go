package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.FixedZone("east", 2*3600))

func TestAMomentIsADurationAgoOrATime(t *testing.T) {
	for text, ago := range map[string]time.Duration{
		"10m": 10 * time.Minute, " 10 M ago ": 10 * time.Minute, "-10m": 10 * time.Minute, "1.5h": 90 * time.Minute,
		"2d": 48 * time.Hour, "now": 0, "0": 0,
		"11:30": 30 * time.Minute, "11:59:59.5": time.Second / 2, "12:01": 24*time.Hour - time.Minute, "09:30 UTC": 30 * time.Minute,
		"2026-03-01": 12 * time.Hour, "2026-03-01 11:00": time.Hour, "2026-03-01t11:00:00": time.Hour,
		"2026-03-01T09:00:00Z": time.Hour, "2026-03-01 09:00:00 utc": time.Hour, "2026-03-01T04:00:00.25-05:00": time.Hour - time.Second/4,
		"2026-03-01 10:00:00 +0100": time.Hour,
	} {
		at, err := parseMoment(text, noon)
		require.NoError(t, err, text)
		assert.Equal(t, ago, noon.Sub(at), text)
	}
	for _, text := range []string{"", "10", "ago", "yesterday", "25:00", "2026-02-30", "--5m", "03/01/2026"} {
		_, err := parseMoment(text, noon)
		assert.ErrorContains(t, err, "neither a duration ago", text)
	}
}

func TestAZoneNameIsRefusedWithAWayOut(t *testing.T) {
	for _, text := range []string{"11:00 CET", "2026-03-01 11:00:00.5 pst", "11:00 Europe/Berlin"} {
		_, err := parseMoment(text, noon)
		assert.ErrorContains(t, err, "use UTC or an offset", text)
	}
}

func TestATimeOfDayEndsARangeAsSoonAsItCan(t *testing.T) {
	for _, c := range []struct {
		since, until string
		length       time.Duration
	}{
		{"11:58", "12:01", 3 * time.Minute},
		{"23:50", "00:10", 20 * time.Minute},
		{"2026-02-20 14:00", "14:05", 5 * time.Minute},
		{"11:00", "10:30 UTC", 90 * time.Minute},
		{"10m", "5m", 5 * time.Minute},
	} {
		command := binlogCommand{since: c.since, until: c.until, hasSince: true, hasUntil: true}
		require.NoError(t, command.parseWindow(noon))
		assert.Equal(t, c.length, command.window.Until.Sub(command.window.Since), c)
	}
}

func FuzzParseMoment(f *testing.F) {
	f.Add("2026-03-01T04:00:00.25-05:00")
	f.Add("1h30m ago")
	f.Fuzz(func(t *testing.T, text string) {
		at, err := parseMoment(text, noon)
		if err != nil || at.UTC().Year() < 1 || at.UTC().Year() > 9999 {
			return
		}
		again, err := parseMoment(at.UTC().Format(time.RFC3339Nano), noon)
		require.NoError(t, err)
		require.True(t, at.Equal(again))
	})
}
