package web

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
)

// chart is a replica's history, ready to draw. In its paths x counts seconds, and y runs down from 0 to chartHeight.
type chart struct {
	Span                  int64
	Top                   reading.Seconds
	Lag, Heartbeat, MySQL string
	Bands                 []band
	Times, Levels         []tick
}

const chartHeight = 200

// band shades a spell of one anomaly. X, Width and NameX are percentages of the plot.
type band struct {
	Name     string
	X, Width float64

	Named   bool // false where the name would cover its neighbour's
	NameX   float64
	NameY   int  // in pixels; each anomaly has a line of its own
	Flipped bool // the name ends at NameX
}

type tick struct {
	At    float64
	Label string
}

// chartSpans grow with the history, so that a truelag that has just started still fills the plot.
var chartSpans = []time.Duration{time.Minute, 3 * time.Minute, 6 * time.Minute, lag.HistorySpan}

func newChart(points []lag.Point, now time.Time, small bool) chart {
	c := chart{Span: int64(lag.HistorySpan.Seconds())}
	for _, span := range slices.Backward(chartSpans) {
		if seconds := int64(span.Seconds()); len(points) == 0 || now.Unix()-points[0].Unix <= seconds {
			c.Span = seconds
		}
	}
	start := now.Unix() - c.Span
	var highest float32
	for _, p := range points {
		highest = max(highest, p.Lag.Value, p.Heartbeat.Value, p.MySQL.Value)
	}
	c.Top = roundUp(float64(highest))

	step := int64(1)
	if small {
		step = max(1, c.Span/60)
	}
	c.Lag = c.path(points, start, step, func(p *lag.Point) reading.Maybe[float32] { return p.Lag })
	c.Heartbeat = c.path(points, start, step, func(p *lag.Point) reading.Maybe[float32] { return p.Heartbeat })
	c.MySQL = c.path(points, start, step, func(p *lag.Point) reading.Maybe[float32] { return p.MySQL })
	c.Bands = c.bands(points, start)
	c.Levels = []tick{{0, short(c.Top)}, {50, short(c.Top / 2)}, {100, "0"}}
	for i := range int64(3) {
		c.Times = append(c.Times, tick{float64(i) * 100 / 3, "−" + short(reading.Seconds(c.Span*(3-i)/3))})
	}
	return c
}

// roundUp picks a top for the axis whose half is a round figure too. At least 2 s keeps noise flat.
func roundUp(seconds float64) reading.Seconds {
	for _, top := range []float64{2, 4, 6, 10, 16, 20, 30, 40, 60, 120, 240, 360, 600, 1200, 1800, 3600} {
		if seconds <= top {
			return reading.Seconds(top)
		}
	}
	return reading.Seconds(7200 * math.Ceil(seconds/7200))
}

func short(s reading.Seconds) string {
	switch {
	case s >= 3600:
		return fmt.Sprintf("%gh", s/3600)
	case s >= 60:
		return fmt.Sprintf("%gm", s/60)
	}
	return fmt.Sprintf("%gs", s)
}

// path draws the highest value of each step. It breaks where the figure is unknown, and spends nothing on flat stretches.
func (c chart) path(points []lag.Point, start, step int64, figure func(*lag.Point) reading.Maybe[float32]) string {
	var d []byte
	var last struct {
		x, y, bucket int64
		drawn, flat  bool
	}
	endFlat := func() {
		if last.flat {
			d = strconv.AppendInt(append(d, 'H'), last.x, 10)
		}
	}
	for i := 0; i < len(points); {
		bucket, x := points[i].Unix/step, int64(0)
		var top reading.Maybe[float32]
		for ; i < len(points) && points[i].Unix/step == bucket; i++ {
			if v := figure(&points[i]); v.Known {
				top, x = reading.Some(max(top.Value, v.Value)), points[i].Unix-start
			}
		}
		if !top.Known {
			continue
		}
		y := chartHeight - int64(math.Round(float64(top.Value)/float64(c.Top)*chartHeight))
		joined := last.drawn && bucket == last.bucket+1
		if !joined || y != last.y {
			endFlat()
			move := byte('M')
			if joined {
				move = 'L'
			}
			d = strconv.AppendInt(append(strconv.AppendInt(append(d, move), x, 10), ' '), y, 10)
		}
		// A new stretch ends with H too, so that a lone point shows as a dot.
		last.flat = !joined || y == last.y
		last.x, last.y, last.bucket, last.drawn = x, y, bucket, true
	}
	endFlat()
	return string(d)
}

func (c chart) bands(points []lag.Point, start int64) (bands []band) {
	share := func(seconds int64) float64 { return math.Round(1000*float64(seconds)/float64(c.Span)) / 10 }
	line := 14
	for _, anomaly := range lag.AllAnomalies {
		all := spells(points, anomaly, start, max(3, c.Span/100))
		free := 100. // names are placed from the right, and this much is left
		for _, spell := range slices.Backward(all) {
			b := band{Name: words(anomaly.String()), X: share(spell[0]), Width: max(0.4, share(spell[1]-spell[0])), NameY: line}
			free = b.placeName(free)
			bands = append(bands, b)
		}
		line += 14 * min(1, len(all))
	}
	return bands
}

// spells lists the first and last second of each run of evidence, bridging short gaps.
func spells(points []lag.Point, anomaly lag.Anomaly, start, bridge int64) (all [][2]int64) {
	for i := range points {
		switch at, n := points[i].Unix-start, len(all); {
		case !points[i].Evidence[anomaly] || at <= 0:
		case n > 0 && at-all[n-1][1] <= bridge:
			all[n-1][1] = at
		default:
			all = append(all, [2]int64{at - 1, at})
		}
	}
	return all
}

// placeName puts the name inside a wide band, or beside a narrow one, where it does not hide the spike.
// It takes the part of the line that is free, and returns what is left.
func (b *band) placeName(free float64) float64 {
	const letter, wide, spike = 2.2, 12, 2 // on a phone, in percentages of the plot
	size := letter * float64(len(b.Name))
	from := math.Round(b.X + b.Width + spike)
	if b.Width >= wide {
		from = b.X
	}
	switch {
	case from+size <= free:
		b.Named, b.NameX = true, from
		return from
	case b.X <= free && b.X >= size:
		b.Named, b.NameX, b.Flipped = true, b.X, true
		return b.X - size
	}
	return free
}
