package doctor

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/status"
)

func TestAPausedPipelineIsNotToldToResumeAfterAPurge(t *testing.T) {
	f := healthy()
	f.run.State = status.PipelinePaused
	f.dw.NeedsPurged = true
	var codes []string
	for _, finding := range f.examine() {
		codes = append(codes, finding.Code)
		assert.NotContains(t, finding.Advice, "pipeline resume")
		assert.Contains(t, finding.Advice, "its target")
	}
	assert.ElementsMatch(t, []string{"pipeline_paused", "binlog_headroom"}, codes)
}
