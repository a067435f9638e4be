package main

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/truelag/truelag/internal/duration"
)

var (
	dateLayouts  = []string{"2006-01-02 15:04:05", "2006-01-02 15:04", "2006-01-02"}
	clockLayouts = []string{"15:04:05", "15:04"}
	zoneLayouts  = []string{"", "Z07:00", " Z07:00", "Z0700", " Z0700"}

	isoSeparator = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)T`)
	namedUTC     = regexp.MustCompile(` ?(UTC|GMT)$`)
	namedZone    = regexp.MustCompile(`:\d\d(?:\.\d+)? ?([A-Z]{3,5}|[A-Z]+/[A-Z_/]+)$`)
)

// parseMoment reads a duration ago, or a time. A time without a zone is in the zone of now.
// A time of day without a date is the latest one that is not after now.
func parseMoment(text string, now time.Time) (time.Time, error) {
	return parseMomentAfter(text, now, time.Time{})
}

// parseMomentAfter is parseMoment for the end of a range. A time of day is then the first one after start, unless start is zero.
func parseMomentAfter(text string, now, start time.Time) (time.Time, error) {
	words := strings.Join(strings.Fields(strings.ToUpper(text)), " ")
	if ago, ok := parseAgo(words); ok {
		return now.Add(-ago), nil
	}
	words = namedUTC.ReplaceAllString(isoSeparator.ReplaceAllString(words, "$1 "), "Z")
	if at, ok := parseAnyLayout(words, dateLayouts, now.Location()); ok {
		return at, nil
	}
	clock, ok := parseAnyLayout(words, clockLayouts, now.Location())
	if !ok && namedZone.MatchString(words) {
		return time.Time{}, fmt.Errorf("%.100q names a zone, and such names can be ambiguous; use UTC or an offset, such as \"14:05 +01:00\"", text)
	}
	if !ok {
		return time.Time{}, fmt.Errorf("%.100q is neither a duration ago, such as 10m, nor a time, such as 14:05 or \"2026-03-01 14:05:30\"", text)
	}
	if start.IsZero() {
		at := onDayOf(now, clock)
		if at.After(now) {
			at = at.AddDate(0, 0, -1)
		}
		return at, nil
	}
	at := onDayOf(start, clock)
	if !at.After(start) {
		at = at.AddDate(0, 0, 1)
	}
	return at, nil
}

// onDayOf puts a time of day on the date that a moment has in that time's zone.
func onDayOf(moment, clock time.Time) time.Time {
	year, month, day := moment.In(clock.Location()).Date()
	return time.Date(year, month, day, clock.Hour(), clock.Minute(), clock.Second(), clock.Nanosecond(), clock.Location())
}

// parseAgo takes forms such as 90m, -2h and 1d ago.
func parseAgo(words string) (time.Duration, bool) {
	text := strings.ToLower(strings.ReplaceAll(strings.TrimSuffix(words, "AGO"), " ", ""))
	text = strings.TrimPrefix(text, "-")
	if text == "now" {
		return 0, true
	}
	ago, err := duration.Parse(text)
	return ago, err == nil && ago >= 0
}

func parseAnyLayout(text string, layouts []string, local *time.Location) (time.Time, bool) {
	for _, layout := range layouts {
		for _, zone := range zoneLayouts {
			if at, err := time.ParseInLocation(layout+zone, text, local); err == nil {
				return at, true
			}
		}
	}
	return time.Time{}, false
}
