package lag

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

func TestAnomalies(t *testing.T) {
	const null = -1
	type sample struct{ mysql, hop, skew reading.Seconds }
	for name, c := range map[string]struct {
		readings []sample // 100 ms apart
		want     []Anomaly
	}{
		"healthy":                          {[]sample{{0, 0, 0}, {1, 0.1, 0}, {0, 0, 0}}, nil},
		"zero within rounding":             {[]sample{{0, 1.9, 0}, {0, 1.9, 0}}, nil},
		"zero on a starved relay log":      {[]sample{{0, 2, 0}, {0, 2.1, 0}}, []Anomaly{FalseZero}},
		"zero for an instant":              {[]sample{{5, 5, 0}, {0, 5, 0}, {5, 5, 0}, {0, 5, 0}, {5, 5, 0}}, nil},
		"NULL is not zero":                 {[]sample{{null, 5, 0}, {null, 5, 0}}, nil},
		"back to a false zero once":        {[]sample{{5, 5, 0}, {0, 5, 0}, {0, 5, 0}, {5, 5, 0}}, []Anomaly{FalseZero}},
		"back to a false zero twice":       {[]sample{{5, 5, 0}, {0, 5, 0}, {0, 5, 0}, {5, 5, 0}, {0, 5, 0}, {0, 5, 0}}, []Anomaly{FalseZero, ZeroFlapping}},
		"a true zero between":              {[]sample{{5, 5, 0}, {0, 0, 0}, {0, 5, 0}, {0, 5, 0}, {5, 5, 0}, {0, 5, 0}, {0, 5, 0}}, []Anomaly{FalseZero}},
		"a leap past the truth":            {[]sample{{0, 0, 0}, {8, 0.1, 0}, {0, 0, 0}}, []Anomaly{BigTransactionJump}},
		"a leap to the truth":              {[]sample{{0, 1, 0}, {8, 7.5, 0}, {8, 7.6, 0}}, nil},
		"a leap from NULL":                 {[]sample{{null, 0, 0}, {8, 0.1, 0}, {8, 0.2, 0}}, nil},
		"the replica's clock steps":        {[]sample{{1, 1, 0}, {31, 1, 30}, {31, 1, 30}}, []Anomaly{ClockSkew}},
		"the source's step is seen late":   {[]sample{{0, 0, 0}, {30, 0.1, 0}, {30, 0.1, 30}}, []Anomaly{ClockSkew}},
		"an old skew explains a late leap": {[]sample{{0, 0, 30}, {30, 0.1, 30}, {30, 0.1, 30}}, []Anomaly{ClockSkew}},
		"a clock that was set back":        {[]sample{{0, 0, -2}}, []Anomaly{ClockSkew}},
	} {
		var d detector
		var seen Anomalies
		for i, r := range c.readings {
			d.observe(secondsBehindSample{at: at(i).Answered, mysql: reading.Maybe[reading.Seconds]{Value: max(r.mysql, 0), Known: r.mysql != null}, hop: r.hop, recentLag: r.hop, skew: r.skew})
			for a, present := range d.present {
				seen[a].Raised = seen[a].Raised || present
			}
		}
		assert.Equal(t, c.want, seen.Raised(), name)
	}
}

func TestOneTransactionApplyingForTwoSecondsIsAJump(t *testing.T) {
	var d detector
	d.observe(secondsBehindSample{applying: 1900 * time.Millisecond})
	assert.False(t, d.present[BigTransactionJump])
	d.observe(secondsBehindSample{applying: 2 * time.Second})
	assert.True(t, d.present[BigTransactionJump])
}

func TestARestartBetweenTwoReadingsIsAStartOfTheThreads(t *testing.T) {
	channelAt := func(address string, offset uint64) reading.Channel {
		c := reading.Channel{Address: address}
		c.Receiver.State, c.Applier.State = reading.ThreadRunning, reading.ThreadRunning
		c.Received.File, c.Applied.File = position.File{Name: "b.000001", Offset: 900}, position.File{Name: "b.000001", Offset: offset}
		return c
	}
	for name, c := range map[string]struct {
		next  reading.Channel
		start int
	}{
		"it goes on":             {channelAt("a:1", 600), 0},
		"an earlier offset":      {channelAt("a:1", 4), 1},
		"it has another address": {channelAt("b:1", 600), 1},
	} {
		l := link{Channel: c.next, readAt: at(1).Answered}
		l.runsSince = at(0).Answered
		l.observeThreads(channelAt("a:1", 500))
		assert.Equal(t, at(c.start).Answered, l.runsSince, name)
	}
}
