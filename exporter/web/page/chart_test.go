package page

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
)

func dataOf(t *testing.T, page document) (data chartData) {
	require.NoError(t, json.Unmarshal([]byte(page.first("lag-chart").attribute("data-history")), &data))
	return data
}

func TestAStepLastsUntilTheNextUnlessReadingsWereMissed(t *testing.T) {
	for name, c := range map[string]struct {
		resolution   time.Duration
		starts, ends []int64
	}{
		"seconds":         {time.Second, []int64{0, 1, 2}, []int64{1, 2, 3}},
		"a late reading":  {time.Second, []int64{0, 1, 3}, []int64{1, 3, 4}},
		"a restart":       {time.Second, []int64{0, 1, 9}, []int64{1, 2, 10}},
		"a long interval": {time.Second, []int64{0, 5, 10, 40}, []int64{5, 10, 15, 45}},
		"minutes":         {time.Minute, []int64{0, 180}, []int64{60, 240}},
		"one minute":      {time.Minute, []int64{0}, []int64{60}},
	} {
		var points []lag.Point
		for _, start := range c.starts {
			points = append(points, lag.Point{Unix: start})
		}
		var ends []int64
		for _, s := range toSteps(points, c.resolution) {
			ends = append(ends, s.end)
		}
		assert.Equal(t, c.ends, ends, name)
	}
}

func TestAChartHasTheFinestHistoryThatIsKept(t *testing.T) {
	for span, want := range map[string]map[int64]int{"15m": {1: 900}, "20m": {60: 6, 1: 841}, "1h": {60: 61}, "24h": {60: 1379}} {
		data := dataOf(t, incident().get(t, "/?server=db2&span="+span))
		lengths := map[int64]int{}
		for i, length := range data.Lengths {
			lengths[length]++
			assert.True(t, i == 0 || data.Starts[i] >= data.Starts[i-1]+data.Lengths[i-1], "%s: step %d overlaps", span, i)
		}
		assert.Equal(t, want, lengths, span)
	}
}

func TestUnknownLagIsNeverDrawnAsZero(t *testing.T) {
	page := incident().get(t, "/?server=db3&from=2026-03-01T02:56:10Z&to=2026-03-01T02:56:20Z")
	data := dataOf(t, page)
	assert.Equal(t, make([]*float32, 10), data.Lag)
	assert.Equal(t, []band{{From: data.From, To: data.To, Kind: unknownBand}}, data.Bands)
	row := page.all(".row")[1]
	assert.Equal(t, "?", row.first(".peak").text())
	assert.Empty(t, row.all("path")[1].attribute("d"))
}

func TestASparklineKeepsPeaksAndGaps(t *testing.T) {
	shown := lastSpan(2*time.Minute, pageTime)
	at := func(second int64, p lag.Point) step {
		p.Unix = shown.From.Unix() + second
		return step{&p, p.Unix + 1}
	}
	steps := []step{at(0, pointOf(0, 0)), at(2, pointOf(8, 0)), at(3, pointOf(0, 0)), at(4, lag.Point{}), at(120, pointOf(4, 0))}
	assert.Equal(t, sparkline{
		Lag: "M0 20H0V19H1V0H2V20H59V9H60V20Z", Unknown: "M0 20H2V0H3V20H60V20Z", Peak: reading.Some[reading.Seconds](8),
	}, newSparkline(steps, shown))
}

func TestAPeakIsNeverBelowThePresentLag(t *testing.T) {
	f := fixtureOf(behind("db2", "db1", lag.FallingBehind, lag.CauseSlowApply, 9))
	assert.Equal(t, []string{"9.0s"}, f.get(t, "/").first(".tree").texts(".peak"))
	assert.Equal(t, []string{"0s"}, f.get(t, "/?to=2026-03-01T02:50:00Z").first(".tree").texts(".peak"))
}

func TestAnEmptyChartSaysWhy(t *testing.T) {
	for query, want := range map[string]string{"to=2026-02-28T19:45:00Z": "no readings", "to=2026-02-20T00:00:00Z": "keeps the charts for a day"} {
		assert.Contains(t, incident().get(t, "/?server=db2&"+query).first(".chart-note").text(), want)
	}
}
