package collector

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
)

// This file writes Prometheus's text format. The client library builds, checks and sorts an object for each series.
// For the 58,000 series of 1,000 servers, that takes over 100 ms. The tests check that both give the same lines.

// page holds the lines of one scrape, by the index of their metric, because the lines of a metric must stand together.
type page struct{ lines [][]byte }

// sparePage keeps the memory of one scrape for the next. A sync.Pool would drop it in between.
var sparePage atomic.Pointer[page]

func newPage() *page {
	return cmp.Or(sparePage.Swap(nil), &page{lines: make([][]byte, len(allMetrics))})
}

// label is a name and a value. The value has been escaped.
type label struct{ name, value string }

var labelEscaper = strings.NewReplacer(`\`, `\\`, "\n", `\n`, `"`, `\"`)

// escape also replaces bytes that are not UTF-8, because Prometheus would refuse the whole scrape for them.
func escape(value string) string { return labelEscaper.Replace(strings.ToValidUTF8(value, "\uFFFD")) }

// add appends the line of one series. The suffix is for the parts of a histogram.
func (p *page) add(m *metric, suffix string, labels []label, value float64) {
	line := p.lines[m.index]
	line = append(line, m.name...)
	line = append(line, suffix...)
	separator := byte('{')
	for _, l := range labels {
		line = append(line, separator)
		line = append(line, l.name...)
		line = append(line, `="`...)
		line = append(line, l.value...)
		line = append(line, '"')
		separator = ','
	}
	line = append(line, "} "...)
	line = strconv.AppendFloat(line, value, 'g', -1, 64)
	p.lines[m.index] = append(line, '\n')
}

// writeTo writes the metrics that have a series, in the order of their names.
func (p *page) writeTo(w io.Writer) error {
	byName := slices.SortedFunc(slices.Values(allMetrics), func(a, b *metric) int { return strings.Compare(a.name, b.name) })
	for _, m := range byName {
		if len(p.lines[m.index]) == 0 {
			continue
		}
		if _, err := fmt.Fprintf(w, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", m.name, m.help, m.kind); err != nil {
			return err
		}
		if _, err := w.Write(p.lines[m.index]); err != nil {
			return err
		}
	}
	return nil
}

// release keeps the page's memory for the next scrape.
func (p *page) release() {
	for i := range p.lines {
		p.lines[i] = p.lines[i][:0]
	}
	sparePage.Store(p)
}
