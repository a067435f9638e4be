package page

import (
	"fmt"
	"math"
	"strings"

	"github.com/truelag/truelag/internal/reading"
)

// A sparkline's paths are in a box of this size, which tree.html repeats.
const (
	sparklineColumns = 60
	sparklineHeight  = 20
)

// minChartTop is the least lag at the top of a chart, so that noise looks flat.
const minChartTop reading.Seconds = 2

// sparkline is a replica's lag in the page's time range, as SVG paths. Each column shows the highest lag of its time.
type sparkline struct {
	Lag     string // A lag of 0 is a thin line. A time without a known lag has nothing.
	Unknown string // These are the columns in which lag was unknown at any time.
	Peak    reading.Maybe[reading.Seconds]
}

func newSparkline(steps []step, shown timeRange) (s sparkline) {
	from, length := shown.From.Unix(), shown.To.Unix()-shown.From.Unix()
	var highest [sparklineColumns]reading.Maybe[reading.Seconds]
	var known, unknown [sparklineColumns]int
	for _, st := range steps {
		first := min(max(0, (st.Unix-from)*sparklineColumns/length), sparklineColumns-1)
		last := min(((st.end-from)*sparklineColumns-1)/length, sparklineColumns-1)
		for column := first; column <= last; column++ {
			if st.Lag.Known {
				highest[column] = reading.Some(max(highest[column].Value, reading.Seconds(st.Lag.Value)))
				s.Peak = reading.Some(max(s.Peak.Value, highest[column].Value))
			} else {
				unknown[column] = sparklineHeight
			}
		}
	}
	top := max(s.Peak.Value, minChartTop)
	for column, lag := range highest {
		if lag.Known {
			known[column] = 1 + int(math.Round(float64(lag.Value/top)*(sparklineHeight-1)))
		}
	}
	s.Lag, s.Unknown = columnsPath(known[:]), columnsPath(unknown[:])
	return s
}

// columnsPath outlines columns of these heights, for filling. It is empty if they are all 0.
func columnsPath(heights []int) string {
	var path strings.Builder
	previous := 0
	for x, height := range heights {
		if height != previous {
			fmt.Fprintf(&path, "H%dV%d", x, sparklineHeight-height)
		}
		previous = height
	}
	if path.Len() == 0 {
		return ""
	}
	return fmt.Sprintf("M0 %[1]d%[2]sH%[3]dV%[1]dZ", sparklineHeight, path.String(), len(heights))
}
