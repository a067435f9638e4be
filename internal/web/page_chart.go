package web

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/truelag/truelag/internal/lag"
)

// chart is a replica's history, ready to draw. In its paths x counts seconds, and y runs down from 0 to chartHeight.
type chart struct {
	Span                  int64
	Top                   lag.Seconds
	Lag, Heartbeat, MySQL string
	Bands                 []band
	Times, Levels         []tick
}

const chartHeight = 200

// band shades a spell of one anomaly. Positions are percentages of the plot.
type band struct {
	Name    string
	X       float64
	Width   float64
	Named   bool // false where the name would cover its neighbour's
	Row     int
	Flipped bool // the name ends at the band's right edge, so that it stays within the plot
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
	c.Lag = c.path(points, start, step, func(p *lag.Point) lag.Maybe[float32] { return p.Lag })
	c.Heartbeat = c.path(points, start, step, func(p *lag.Point) lag.Maybe[float32] { return p.Heartbeat })
	c.MySQL = c.path(points, start, step, func(p *lag.Point) lag.Maybe[float32] { return p.MySQL })
	c.Bands = c.bands(points, start)
	c.Levels = []tick{{0, short(c.Top)}, {50, short(c.Top / 2)}, {100, "0"}}
	for i := range int64(3) {
		c.Times = append(c.Times, tick{float64(i) * 100 / 3, "−" + short(lag.Seconds(c.Span*(3-i)/3))})
	}
	return c
}

// roundUp picks a top for the axis whose half is a round figure too. At least 2 s keeps noise flat.
func roundUp(seconds float64) lag.Seconds {
	for _, top := range []float64{2, 4, 6, 10, 16, 20, 30, 40, 60, 120, 240, 360, 600, 1200, 1800, 3600} {
		if seconds <= top {
			return lag.Seconds(top)
		}
	}
	return lag.Seconds(7200 * math.Ceil(seconds/7200))
}

func short(s lag.Seconds) string {
	switch {
	case s >= 3600:
		return fmt.Sprintf("%gh", s/3600)
	case s >= 60:
		return fmt.Sprintf("%gm", s/60)
	}
	return fmt.Sprintf("%gs", s)
}

// path draws the highest value of each step. It breaks where the figure is unknown, and spends nothing on flat stretches.
func (c chart) path(points []lag.Point, start, step int64, figure func(*lag.Point) lag.Maybe[float32]) string {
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
		var top lag.Maybe[float32]
		for ; i < len(points) && points[i].Unix/step == bucket; i++ {
			if v := figure(&points[i]); v.Known {
				top, x = lag.Some(max(top.Value, v.Value)), points[i].Unix-start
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
	// Evidence comes and goes within one spell, and a name needs about this much of a phone's plot.
	const nameWidth = 35
	join := max(3, c.Span/100)
	share := func(seconds int64) float64 { return math.Round(1000*float64(seconds)/float64(c.Span)) / 10 }
	row := 0
	for _, anomaly := range lag.AllAnomalies {
		var spells [][2]int64
		for i := range points {
			switch at, n := points[i].Unix-start, len(spells); {
			case !points[i].Evidence[anomaly] || at <= 0:
			case n > 0 && at-spells[n-1][1] <= join:
				spells[n-1][1] = at
			default:
				spells = append(spells, [2]int64{at - 1, at})
			}
		}
		lastNamed := math.Inf(1)
		for _, spell := range slices.Backward(spells) {
			b := band{Name: words(anomaly.String()), X: share(spell[0]), Width: max(0.4, share(spell[1]-spell[0])), Row: row}
			b.Flipped = b.X > 100-nameWidth
			if b.Named = b.X+nameWidth <= lastNamed; b.Named {
				lastNamed = min(b.X, 100-nameWidth)
			}
			bands = append(bands, b)
		}
		row += min(1, len(spells))
	}
	return bands
}

// NameX is where the band's name is anchored.
func (b band) NameX() float64 {
	if b.Flipped {
		return math.Round(10*min(100, b.X+b.Width)) / 10
	}
	return b.X
}

// NameY is the baseline of the band's name, in pixels.
func (b band) NameY() int { return 14 + 14*b.Row }
