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

	pointStep int64 // This is the time between two points, in seconds.
}

const chartHeight = 200

// band shades a period in which one anomaly was seen. X, Width and NameX are percentages of the plot's width.
type band struct {
	Name     string
	X, Width float64

	Named   bool // This is false where the name would cover that of another band.
	NameX   float64
	NameY   int  // This is in pixels. Each anomaly has a line of its own.
	Flipped bool // If this is set, the name ends at NameX instead of starting there.
}

type tick struct {
	At    float64
	Label string
}

// chartSpans grow with the history, so that a truelag that has just started still fills the plot.
var chartSpans = []time.Duration{time.Minute, 3 * time.Minute, 6 * time.Minute, lag.HistorySpan}

// fittedSpan returns the seconds that a chart shows. Only the shortest of the page's spans is fitted to the history.
func fittedSpan(points []lag.Point, now time.Time, span time.Duration) int64 {
	for _, shorter := range chartSpans {
		seconds := int64(shorter.Seconds())
		if span <= lag.HistorySpan && (len(points) == 0 || now.Unix()-points[0].Unix <= seconds) {
			return seconds
		}
	}
	return int64(span.Seconds())
}

func newChart(points []lag.Point, now time.Time, span time.Duration, small bool) chart {
	c := chart{Span: fittedSpan(points, now, span), pointStep: int64(lag.HistoryStep(span).Seconds())}
	start := now.Unix() - c.Span
	var highest float32
	for _, p := range points {
		highest = max(highest, p.Lag.Value, p.Heartbeat.Value, p.MySQL.Value)
	}
	c.Top = axisTop(float64(highest))

	step := c.pointStep
	if small {
		step = max(step, c.Span/60)
	}
	c.Lag = c.path(points, start, step, func(p *lag.Point) reading.Maybe[float32] { return p.Lag })
	c.Heartbeat = c.path(points, start, step, func(p *lag.Point) reading.Maybe[float32] { return p.Heartbeat })
	c.MySQL = c.path(points, start, step, func(p *lag.Point) reading.Maybe[float32] { return p.MySQL })
	c.Bands = c.bands(points, start)
	c.Levels = []tick{{0, axisLabel(c.Top)}, {50, axisLabel(c.Top / 2)}, {100, "0"}}
	for i := range int64(3) {
		c.Times = append(c.Times, tick{float64(i) * 100 / 3, "−" + axisLabel(reading.Seconds(c.Span*(3-i)/3))})
	}
	return c
}

// axisTop picks a top for the axis whose half is a round number too. It is at least 2 s, so that noise looks flat.
func axisTop(seconds float64) reading.Seconds {
	for _, top := range []float64{2, 4, 6, 10, 16, 20, 30, 40, 60, 120, 240, 360, 600, 1200, 1800, 3600} {
		if seconds <= top {
			return reading.Seconds(top)
		}
	}
	return reading.Seconds(7200 * math.Ceil(seconds/7200))
}

func axisLabel(s reading.Seconds) string {
	switch {
	case s >= 3600:
		return fmt.Sprintf("%gh", s/3600)
	case s >= 60:
		return fmt.Sprintf("%gm", s/60)
	}
	return fmt.Sprintf("%gs", s)
}

// path returns an SVG path through the highest value of each step. The line has a gap where the value is unknown.
func (c chart) path(points []lag.Point, start, step int64, valueOf func(*lag.Point) reading.Maybe[float32]) string {
	var line svgLine
	var previousBucket int64
	for i := 0; i < len(points); {
		bucket := points[i].Unix / step
		var x int64
		var highest reading.Maybe[float32]
		for ; i < len(points) && points[i].Unix/step == bucket; i++ {
			value := valueOf(&points[i])
			if value.Known {
				highest = reading.Some(max(highest.Value, value.Value))
				x = points[i].Unix - start
			}
		}
		if !highest.Known {
			continue
		}
		y := chartHeight - int64(math.Round(float64(highest.Value)/float64(c.Top)*chartHeight))
		if line.isEmpty() || bucket != previousBucket+1 {
			line.moveTo(x, y)
		} else {
			line.lineTo(x, y)
		}
		previousBucket = bucket
	}
	return line.finish()
}

// svgLine builds the commands of an SVG path. It writes a flat stretch as one H command, which keeps the page small.
type svgLine struct {
	commands []byte
	x, y     int64
	isFlat   bool // A flat stretch up to x has yet to be written.
}

func (l *svgLine) isEmpty() bool { return len(l.commands) == 0 }

// moveTo starts a new stretch. It counts as flat, so that a lone point still gets an H command and shows as a dot.
func (l *svgLine) moveTo(x, y int64) {
	l.write('M', x, y)
	l.isFlat = true
}

func (l *svgLine) lineTo(x, y int64) {
	if y != l.y {
		l.write('L', x, y)
		return
	}
	l.x = x
	l.isFlat = true
}

func (l *svgLine) write(command byte, x, y int64) {
	l.endFlatStretch()
	l.commands = append(l.commands, command)
	l.commands = strconv.AppendInt(l.commands, x, 10)
	l.commands = append(l.commands, ' ')
	l.commands = strconv.AppendInt(l.commands, y, 10)
	l.x = x
	l.y = y
}

func (l *svgLine) endFlatStretch() {
	if l.isFlat {
		l.commands = append(l.commands, 'H')
		l.commands = strconv.AppendInt(l.commands, l.x, 10)
		l.isFlat = false
	}
}

func (l *svgLine) finish() string {
	l.endFlatStretch()
	return string(l.commands)
}

func (c chart) bands(points []lag.Point, start int64) (bands []band) {
	const lineHeight = 14
	const minWidth = 0.4
	percent := func(seconds int64) float64 { return math.Round(1000*float64(seconds)/float64(c.Span)) / 10 }
	nameY := lineHeight
	for _, anomaly := range lag.AllAnomalies {
		periods := anomalyPeriods(points, anomaly, start, max(3*c.pointStep, c.Span/100))
		// Names are placed from right to left. This percentage of the line is still free.
		free := 100.0
		for _, p := range slices.Backward(periods) {
			b := band{Name: words(anomaly.String()), X: percent(p.from), Width: max(minWidth, percent(p.to-p.from)), NameY: nameY}
			free = b.placeName(free)
			bands = append(bands, b)
		}
		if len(periods) > 0 {
			nameY += lineHeight
		}
	}
	return bands
}

// period is a stretch of time, in seconds from the start of the chart.
type period struct{ from, to int64 }

// anomalyPeriods lists when an anomaly was seen. Two periods at most maxGap seconds apart count as one.
func anomalyPeriods(points []lag.Point, anomaly lag.Anomaly, start, maxGap int64) (periods []period) {
	for i := range points {
		at := points[i].Unix - start
		if !points[i].Evidence[anomaly] || at <= 0 {
			continue
		}
		last := len(periods) - 1
		if last >= 0 && at-periods[last].to <= maxGap {
			periods[last].to = at
		} else {
			periods = append(periods, period{from: at - 1, to: at})
		}
	}
	return periods
}

// placeName puts the name inside a wide band, or beside a narrow one, where it does not hide the spike.
// It takes the part of the line that is free, and returns what is left.
func (b *band) placeName(free float64) float64 {
	// These widths are percentages of the plot, as it is on a phone.
	const (
		letterWidth = 2.2
		wideBand    = 12
		spikeWidth  = 2
	)
	size := letterWidth * float64(len(b.Name))
	from := math.Round(b.X + b.Width + spikeWidth)
	if b.Width >= wideBand {
		from = b.X
	}
	switch {
	case from+size <= free:
		b.Named = true
		b.NameX = from
		return from
	case b.X <= free && b.X >= size:
		b.Named = true
		b.NameX = b.X
		b.Flipped = true
		return b.X - size
	}
	return free
}
