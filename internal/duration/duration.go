// Package duration reads a length of time as people type it, so that the config, the flags and the URLs all take the same forms.
package duration

import (
	"strings"
	"time"

	"github.com/xhit/go-str2duration/v2"
)

// Parse takes Go's durations, and also days and weeks. It ignores spaces and letter case: "1.5s", "2 H" and "1d 12h" are all valid.
func Parse(text string) (time.Duration, error) {
	withoutSpaces := strings.Join(strings.Fields(text), "")
	return str2duration.ParseDuration(strings.ToLower(withoutSpaces))
}
