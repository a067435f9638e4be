package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/truelag/truelag/exporter/web"
)

// cutOverPipeline writes only the config of the way back to standard output, so that it can be saved as a file.
func cutOverPipeline(ctx context.Context, c *pipelineCommand) error {
	say := func(text string) { fmt.Fprintf(os.Stderr, "%s: %s\n", printable(c.name), text) }
	display := newVerifyDisplay(os.Stderr)
	done, err := c.send(ctx, func(reply web.PipelineReply) {
		if reply.Progress != nil {
			display.show(*reply.Progress)
			return
		}
		display.clear()
		say(printable(reply.Step))
	})
	display.clear()
	if errors.Is(err, errReplyBrokeOff) {
		return fmt.Errorf("%w; the pipeline may or may not have ended, so keep the source read-only and run the cut-over again", err)
	}
	if err != nil {
		return err
	}
	say(green(printable(done.Done)))
	for _, advice := range done.Advice {
		say(yellow(printable(advice.Text)))
		for _, statement := range advice.Statements {
			fmt.Fprintf(os.Stderr, "  %s;\n", printable(statement))
		}
	}
	if done.Warning != "" {
		say(yellow(printable(done.Warning)))
	}
	if _, err := fmt.Print(done.WayBack); err != nil {
		return fmt.Errorf("the pipeline has ended; run the cut-over again for its way back: %w", err)
	}
	return nil
}
