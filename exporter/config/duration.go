package config

import (
	"strings"
	"time"
)

// duration is a span of time as people type it: 100ms, 1 s, 2M. It stays text until its key's limits are known.
type duration string

func (d duration) within(least, most, otherwise time.Duration, at place) (time.Duration, error) {
	if d == "" {
		return otherwise, nil
	}
	parsed, err := time.ParseDuration(strings.ToLower(strings.Join(strings.Fields(string(d)), "")))
	switch {
	case err != nil:
		return 0, at.errorf("%q is not a number with a unit, such as 100ms or 1.5s", d)
	case parsed < least || parsed > most:
		return 0, at.errorf("%v is not between %v and %v", parsed, least, most)
	}
	return parsed, nil
}
