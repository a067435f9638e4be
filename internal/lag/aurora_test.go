package lag

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/reading"
)

func TestAnAuroraReaderTakesAurorasFigure(t *testing.T) {
	lag := reading.Some[reading.Seconds](3)
	for name, c := range map[string]struct {
		reader reading.Aurora
		reason string
	}{
		"measured":    {reading.Aurora{Writer: "w", Lag: lag, Age: 0.5}, ""},
		"an old row":  {reading.Aurora{Writer: "w", Lag: lag, Age: 60}, "has not updated"},
		"a wrong age": {reading.Aurora{Writer: "w", Lag: lag, Age: -3600}, "has not updated"},
		"no writer":   {reading.Aurora{Lag: lag}, "no writer"},
		"refused":     {reading.Aurora{Failure: "denied"}, "denied"},
	} {
		t.Run(name, func(t *testing.T) {
			tracker, read := NewTracker(), at(1)
			tracker.Configure(Options{Interval: 100 * time.Millisecond}, members("writer", "reader"))
			c.reader.Instance = "r"
			tracker.Observe("writer", reading.Reading{Bracket: read, Aurora: &reading.Aurora{Instance: "w", Writer: "w"}})
			tracker.Observe("reader", reading.Reading{Bracket: read, ReadOnly: true, Aurora: &c.reader})
			all := tracker.Record(read.Answered)
			writer, reader := all[0], all[1]

			assert.Equal(t, CaughtUp, writer.State)
			assert.True(t, tracker.TakesWrites("writer", read.Answered))
			assert.False(t, tracker.MemberStatus("reader", read.Answered).Origin)
			if c.reason != "" {
				assert.False(t, reader.Lag.Known)
				assert.Equal(t, StateUnknown, reader.State)
				assert.Contains(t, reader.Reason, c.reason)
				return
			}
			assert.Equal(t, lag, reader.Lag)
			assert.GreaterOrEqual(t, reader.Uncertainty.Value, c.reader.Age)
			assert.Equal(t, Aurora, reader.Method)
			assert.Equal(t, "writer", reader.Source)
		})
	}
}
