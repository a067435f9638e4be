package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

func TestTreeShowsACopysProgress(t *testing.T) {
	counts := reading.Copy{Step: reading.CopyingRows, Tables: 8, TablesDone: 3, Rows: 2000, EstimatedRows: 5000, Active: []string{"shop.orders", "shop.\x1b[2J"}}
	progress := &status.Copy{Copy: counts, Ratio: 0.4, RowsPerSecond: reading.Some(300.), Remaining: reading.Some[reading.Seconds](10)}
	s := status.Status{Topologies: []status.Topology{{
		Name:     "shop",
		Servers:  []status.Server{{Name: "old", Up: true, Role: status.RoleOrigin, Flavor: "mysql", Version: "5.7.20"}},
		Replicas: []status.Replica{{Server: "move", Source: "old", Kind: status.KindPipeline}},
		Pipelines: []status.Pipeline{
			{Name: "move", Target: "new:3306", State: status.PipelineCopying, Copy: progress},
			{Name: "done", Target: "other:3306", State: status.PipelineEnded},
		},
	}}}
	assert.Equal(t, `shop                LAG  STATE    CAUSE  MYSQL  HEARTBEAT  NOTES
old                      origin                            mysql 5.7.20
└─ move (pipeline)  ?    copying  -      -      -          40% copied
Pipeline move into new:3306 is copying
  40%: 3 of 8 tables, 2,000 of about 5,000 rows, 300 rows a second, 10s left
  now: shop.orders, shop.\x1b[2J
Pipeline done into other:3306 has ended with a cut-over
`, renderTrees(s))
	assert.False(t, isHealthy(s))
	assert.Contains(t, renderCopy(progress, true), "[████████████░░░░░░░░░░░░░░░░░░] 40%: 3 of 8 tables")
}
