package web

import (
	"fmt"
	"html/template"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/truelag/truelag/internal/reading"
)

// pageFuncs format values for the templates.
var pageFuncs = template.FuncMap{
	"words": func(name fmt.Stringer) string { return words(name.String()) },
	"seconds": func(s reading.Maybe[reading.Seconds]) string {
		if !s.Known {
			return "unknown"
		}
		return s.Value.String()
	},
	"between": func(from, to time.Time) time.Duration { return to.Sub(from).Round(time.Second) },
	"number":  func(n float64) string { return humanize.Comma(int64(n + 0.5)) },
	"float":   func(n int) float64 { return float64(n) },
	"millis":  func(seconds float64) string { return humanize.FtoaWithDigits(1000*seconds, 1) + " ms" },
	"percent": func(part, whole float64) string { return fmt.Sprintf("%.0f%%", 100*min(1, part/max(whole, 1e-9))) },
	"bytes":   func(n int64) string { return humanize.IBytes(uint64(n)) },
	// Advice marks commands with backticks, so every second piece is code.
	"pieces": func(advice string) []string { return strings.Split(advice, "`") },
	"odd":    func(i int) bool { return i%2 == 1 },
}

func words(name string) string { return strings.ReplaceAll(name, "_", " ") }
