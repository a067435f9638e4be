package main

import (
	"fmt"
	"strings"

	"github.com/truelag/truelag/internal/status"
)

const (
	copyBarWidth = 30
	// maxActiveTables is how many of the tables that are being copied are named.
	maxActiveTables = 4
)

// copyOf returns the progress of a pipeline that is copying, and nil for any other replica.
func (t *tree) copyOf(r status.Replica) *status.Copy {
	for _, p := range t.Pipelines {
		if p.Name == r.Server {
			return p.Copy
		}
	}
	return nil
}

// renderCopy returns the lines that show a copy's progress below its pipeline.
func renderCopy(c *status.Copy, withBar bool) string {
	line := c.Percent() + ": " + c.Summary()
	if withBar {
		filled := int(c.Ratio * copyBarWidth)
		filled = min(max(filled, 0), copyBarWidth)
		line = fmt.Sprintf("[%s%s] %s", strings.Repeat("█", filled), strings.Repeat("░", copyBarWidth-filled), line)
	}
	text := "  " + printable(line) + "\n"
	if len(c.Active) == 0 {
		return text
	}
	active := strings.Join(c.Active[:min(len(c.Active), maxActiveTables)], ", ")
	if len(c.Active) > maxActiveTables {
		active += fmt.Sprintf(" and %d more", len(c.Active)-maxActiveTables)
	}
	return text + "  now: " + printable(active) + "\n"
}
