package config

import (
	"strings"
	"time"
)

// duration is a span of time as people type it: 100ms, 1 s, 2M. It stays text until its key's limits are known.
type duration string

// parseInRange parses the duration and checks it against its limits. A key that is left out gets defaultValue.
func (d duration) parseInRange(minimum, maximum, defaultValue time.Duration, at location) (time.Duration, error) {
	if d == "" {
		return defaultValue, nil
	}
	withoutSpaces := strings.Join(strings.Fields(string(d)), "")
	parsed, err := time.ParseDuration(strings.ToLower(withoutSpaces))
	switch {
	case err != nil:
		return 0, at.errorf("%q is not a number with a unit, such as 100ms or 1.5s", d)
	case parsed < minimum || parsed > maximum:
		return 0, at.errorf("%v is not between %v and %v", parsed, minimum, maximum)
	}
	return parsed, nil
}
