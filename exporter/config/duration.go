package config

import (
	"time"

	"github.com/truelag/truelag/internal/duration"
)

// durationText is a span of time as people type it: 100ms, 1 s, 1d. It stays text until its key's limits are known.
type durationText string

// parseInRange parses the duration and checks it against its limits. A key that is left out gets defaultValue.
func (d durationText) parseInRange(minimum, maximum, defaultValue time.Duration, at location) (time.Duration, error) {
	if d == "" {
		return defaultValue, nil
	}
	parsed, err := duration.Parse(string(d))
	switch {
	case err != nil:
		return 0, at.errorf("%q is not a number with a unit, such as 100ms or 1.5s", d)
	case parsed < minimum || parsed > maximum:
		return 0, at.errorf("%v is not between %v and %v", parsed, minimum, maximum)
	}
	return parsed, nil
}
