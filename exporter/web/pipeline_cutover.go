package web

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/truelag/truelag/replicator"
)

func cutOver(ctx context.Context, c pipelineCall) (PipelineReply, error) {
	skipRowCheck, err := c.flag("skip_row_check")
	if err != nil {
		return PipelineReply{}, err
	}
	report, err := c.CutOver(ctx, replicator.CutOverOptions{
		Ignored:      c.request.Form["ignore_server"],
		SkipRowCheck: skipRowCheck,
		OnStep:       func(text string) { c.replies.send(PipelineReply{Step: text}) },
		OnProgress:   c.report,
	})
	if err != nil {
		return PipelineReply{}, err
	}
	reply := PipelineReply{Done: "the pipeline has ended, and the target has all of the source, up to " + report.Reached, Advice: report.Advice}
	if report.Repeated {
		reply.Done = fmt.Sprintf("the pipeline ended at %s, and the source has logged nothing since %s", report.At.Format(time.RFC3339), report.Reached)
	}
	if report.WayBack.Impossible != "" {
		reply.Warning = "there is no way back: " + report.WayBack.Impossible
		return reply, nil
	}
	reply.WayBack, err = c.monitor.WayBackConfig(c.Pipeline, report.WayBack)
	if err != nil {
		return reply, fmt.Errorf("the pipeline has ended; run the cut-over again for its way back: %w", err)
	}
	return reply, nil
}

// flag reads a query parameter that is true or false. It is false if it is left out.
func (c pipelineCall) flag(name string) (bool, error) {
	text := c.request.FormValue(name)
	if text == "" {
		return false, nil
	}
	on, err := strconv.ParseBool(text)
	if err != nil {
		return false, fmt.Errorf("%s must be true or false", name)
	}
	return on, nil
}
