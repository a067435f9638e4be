package page

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // A container may have no zone files.

	"github.com/truelag/truelag/internal/duration"
	"github.com/truelag/truelag/internal/lag"
)

const (
	defaultSpan = lag.HistorySpan
	minSpan     = 10 * time.Second
	maxSpan     = lag.LongHistorySpan
)

// timeRange is the time that the charts show. Its ends are whole seconds, in the page's zone.
type timeRange struct {
	From, To time.Time
	IsLive   bool // It ends now, and so moves on at each refresh.
}

func lastSpan(span time.Duration, now time.Time) timeRange {
	return timeRange{From: now.Add(-span), To: now, IsLive: true}
}

func (r timeRange) length() time.Duration { return r.To.Sub(r.From) }

// percentAt places a time in the range, from 0 to 100.
func (r timeRange) percentAt(t time.Time) float64 {
	return min(max(100*t.Sub(r.From).Seconds()/r.length().Seconds(), 0), 100)
}

// parseZone returns UTC together with any error.
func parseZone(name string) (*time.Location, error) {
	if strings.EqualFold(name, "UTC") {
		return time.UTC, nil
	}
	zone, err := time.LoadLocation(name)
	// "Local" is the zone of truelag's host, which the browser's charts cannot know.
	if err != nil || zone == time.Local {
		return time.UTC, fmt.Errorf("tz=%.40s is not a zone such as Europe/Berlin", name)
	}
	return zone, nil
}

// parseRange reads span, from and to. A time without a zone is in the zone of now.
func parseRange(a address, now time.Time) (r timeRange, err error) {
	span := defaultSpan
	if a.Span != "" {
		span, err = duration.Parse(a.Span)
		if err != nil || span < minSpan || span > maxSpan {
			return r, fmt.Errorf("span=%.40s is not a time from 10s to 24h", a.Span)
		}
	}
	r = timeRange{To: now, IsLive: a.To == ""}
	if a.To != "" {
		r.To, err = parseTime("to", a.To, now.Location())
		if err != nil {
			return r, err
		}
	}
	r.From = r.To.Add(-span.Truncate(time.Second))
	if a.From != "" {
		r.From, err = parseTime("from", a.From, now.Location())
		if err != nil {
			return r, err
		}
	}
	if r.length() <= 0 {
		return r, fmt.Errorf("from=%.40s is not before the end of the range", a.From)
	}
	r.From = r.To.Add(-min(max(r.length(), minSpan), maxSpan))
	return r, nil
}

var timeLayouts = []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04"}

// parseTime takes a date and time, or Unix time in seconds. It also takes milliseconds, which Grafana puts in links.
func parseTime(name, text string, zone *time.Location) (time.Time, error) {
	const secondsDigits, millisecondsDigits = 10, 13
	unix, err := strconv.ParseUint(text, 10, 63)
	switch {
	case err == nil && len(text) == secondsDigits:
		return time.Unix(int64(unix), 0).In(zone), nil
	case err == nil && len(text) == millisecondsDigits:
		return time.Unix(int64(unix/1000), 0).In(zone), nil
	}
	// In a query, the + of an offset that was typed by hand turns into a space.
	for _, spelling := range []string{text, strings.Replace(text, " ", "+", 1)} {
		for _, layout := range timeLayouts {
			t, err := time.ParseInLocation(layout, spelling, zone)
			if err == nil {
				return t.Truncate(time.Second).In(zone), nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("%s=%.40s is not a time such as 2026-03-01T14:05:00Z", name, text)
}

// rangeBar is the control that changes the time range.
type rangeBar struct {
	timeRange
	Label                 string
	Spans                 []spanLink
	Earlier, Later, Wider address
	Pinned                address
	Rest                  address // what the form for another range must keep
}

type spanLink struct {
	Name      string
	Link      address
	IsCurrent bool
}

func newRangeBar(a address, r timeRange, now time.Time) rangeBar {
	bar := rangeBar{timeRange: r, Label: formatPeriod(r.From, r.To, now), Pinned: a.WithRange(r), Rest: a.WithSpan("")}
	for _, span := range []time.Duration{defaultSpan, time.Hour, 6 * time.Hour, maxSpan} {
		name := formatDuration(span)
		bar.Spans = append(bar.Spans, spanLink{Name: name, Link: a.WithSpan(name), IsCurrent: r.IsLive && r.length() == span})
	}

	// A range that would reach into the future becomes a live one.
	endingAt := func(to time.Time, length time.Duration) address {
		if to.Before(now) {
			return a.WithRange(timeRange{From: to.Add(-length), To: to})
		}
		return a.WithSpan(formatDuration(length))
	}
	half := r.length() / 2
	bar.Earlier = endingAt(r.To.Add(-half), r.length())
	bar.Later = endingAt(r.To.Add(half), r.length())
	wider := min(2*r.length(), maxSpan)
	bar.Wider = endingAt(r.To.Add((wider-r.length())/2), wider)
	return bar
}
