package reading

import (
	"encoding/json"
	"math"
	"strconv"
	"time"
)

// Maybe is a figure that may be unknown. The zero value is unknown, and is null in JSON.
type Maybe[T any] struct {
	Value T
	Known bool
}

// Some returns a known figure.
func Some[T any](v T) Maybe[T] { return Maybe[T]{v, true} }

// Get returns the figure and whether it is known.
func (m Maybe[T]) Get() (T, bool) { return m.Value, m.Known }

// MarshalJSON writes the figure, or null.
func (m Maybe[T]) MarshalJSON() ([]byte, error) {
	if !m.Known {
		return []byte("null"), nil
	}
	return json.Marshal(m.Value)
}

// UnmarshalJSON reads a figure, or null.
func (m *Maybe[T]) UnmarshalJSON(data []byte) error {
	*m = Maybe[T]{Known: string(data) != "null"}
	if !m.Known {
		return nil
	}
	return json.Unmarshal(data, &m.Value)
}

// Seconds is a span of time in the unit of the metrics and the JSON.
type Seconds float64

// Never is the time until something that is not going to happen.
var Never = Seconds(math.Inf(1))

const neverJSON = `"+Inf"`

// InSeconds converts a Duration to Seconds.
func InSeconds(d time.Duration) Seconds { return Seconds(d.Seconds()) }

// Duration converts s, which must be finite, to a Duration.
func (s Seconds) Duration() time.Duration { return time.Duration(float64(s) * float64(time.Second)) }

// String formats s for people to read: 0.25s, 14.2s, 3m20s, never.
func (s Seconds) String() string {
	size := math.Abs(float64(s))
	switch {
	case s == Never:
		return "never"
	case size >= 60:
		return s.Duration().Round(time.Second).String()
	case size >= 1:
		return strconv.FormatFloat(float64(s), 'f', 1, 64) + "s"
	case size >= 0.005:
		return strconv.FormatFloat(float64(s), 'f', 2, 64) + "s"
	}
	return "0s"
}

// MarshalJSON rounds s to milliseconds. It writes Never as "+Inf", for which JSON has no number.
func (s Seconds) MarshalJSON() ([]byte, error) {
	if s == Never {
		return []byte(neverJSON), nil
	}
	rounded := math.Round(float64(s)*1e3) / 1e3
	return json.Marshal(rounded + 0) // Adding 0 turns -0 into 0.
}

// UnmarshalJSON is the inverse of MarshalJSON.
func (s *Seconds) UnmarshalJSON(data []byte) error {
	if string(data) == neverJSON {
		*s = Never
		return nil
	}
	return json.Unmarshal(data, (*float64)(s))
}
