package doctor

import "strings"

// explainCopy is for a pipeline that runs and is still copying. Its lag is unknown, which is no fault.
func (p pipelineContext) explainCopy() []Finding {
	c := p.run.Copy
	active := formatIf(len(c.Active) > 0, "at work on %s", strings.Join(c.Active, ", "))
	if c.IsStalled() {
		return oneFinding(Warning, "copy_stalled", "the copy makes no progress",
			"Look for the pipeline's connections in the processlist of the source and of the target. "+
				"It may wait for a lock, or for a server that is too busy.", c.Summary(), active)
	}
	return oneFinding(Note, "pipeline_copying", "the pipeline is copying, and has done "+c.Percent(),
		"Wait. Its lag is unknown until the copy is whole.", c.Summary(), active)
}
