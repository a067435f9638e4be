package page

import (
	"encoding/json"
	"fmt"
	"html/template"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/dustin/go-humanize"

	"github.com/truelag/truelag/internal/reading"
)

// templateFuncs format values for the templates. None of them returns HTML, so all text is escaped.
var templateFuncs = template.FuncMap{
	"words":   func(name any) string { return words(fmt.Sprint(name)) },
	"seconds": formatSeconds,
	"number":  func(n float64) string { return humanize.Comma(int64(math.Round(n))) },
	"count":   func(n int) string { return humanize.Comma(int64(n)) },
	"float":   func(n int) float64 { return float64(n) },
	"millis":  func(seconds float64) string { return humanize.FtoaWithDigits(1000*seconds, 1) + " ms" },
	"percent": func(part, whole float64) string { return fmt.Sprintf("%.0f%%", 100*min(1, part/max(whole, 1e-9))) },
	"bytes":   func(n int64) string { return humanize.IBytes(uint64(n)) },
	"join":    strings.Join,
	"pieces":  splitCode,
	"plain":   func(text string) string { return strings.ReplaceAll(text, "`", "") },
	"json": func(value any) (string, error) {
		text, err := json.Marshal(value)
		return string(text), err
	},
}

func words(name string) string { return strings.ReplaceAll(name, "_", " ") }

func formatSeconds(s reading.Maybe[reading.Seconds]) string {
	if !s.Known {
		return "unknown"
	}
	return s.Value.String()
}

// formatDuration rounds to seconds, and leaves out the zeros of "1h0m0s". time.ParseDuration reads the result.
func formatDuration(d time.Duration) string {
	text := strings.Replace(d.Round(time.Second).String(), "m0s", "m", 1)
	return strings.Replace(text, "h0m", "h", 1)
}

// formatTime is a time in the zone of day. It has the date only if that is another than day's.
func formatTime(t, day time.Time) string {
	t = t.In(day.Location())
	if t.Format(time.DateOnly) == day.Format(time.DateOnly) {
		return t.Format(time.TimeOnly)
	}
	return t.Format("Jan 2 15:04:05")
}

func formatPeriod(from, to, now time.Time) string {
	return formatTime(from, now) + " – " + formatTime(to, from.In(now.Location()))
}

// piece is a part of a message.
type piece struct {
	Text   string
	IsCode bool
}

// splitCode finds the commands and names that advice and errors put between backticks.
func splitCode(message string) (pieces []piece) {
	for {
		before, rest, _ := strings.Cut(message, "`")
		code, after, isClosed := strings.Cut(rest, "`")
		if !isClosed {
			return append(pieces, piece{Text: message})
		}
		pieces = append(pieces, piece{Text: before}, piece{Text: code, IsCode: true})
		message = after
	}
}

// elementID returns the same id for the same thing at each refresh. That is how the script knows which element to keep.
func elementID(kind string, names ...string) string {
	return kind + "-" + strconv.FormatUint(xxhash.Sum64String(strings.Join(names, "\x00")), 36)
}

// shortList is the first items of a list, and the number of those left out.
type shortList[T any] struct {
	Items []T
	More  int
}

// Total is the length of the whole list.
func (l shortList[T]) Total() int { return len(l.Items) + l.More }

func shorten[T any](all []T, limit int) shortList[T] {
	n := min(len(all), limit)
	return shortList[T]{all[:n], len(all) - n}
}
