package main

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/schollz/progressbar/v3"

	"github.com/truelag/truelag/replicator/verify"
)

func verifyPipeline(ctx context.Context, c *pipelineCommand) error {
	bar := newProgressBar(0, progressbar.OptionSetDescription("comparing rows"), progressbar.OptionShowCount())
	var last verify.Progress
	differences := 0
	_, err := c.send(ctx, func(p verify.Progress) {
		last = p
		if p.Difference != nil || p.Note != "" {
			_ = bar.Clear()
		}
		if p.Note != "" {
			fmt.Println(yellow("note:"), printable(p.Note))
		}
		if d := p.Difference; d != nil {
			differences++
			fmt.Println(red("differs:"), printable(describeDifference(d)))
		}
		bar.ChangeMax64(max(p.TotalRows, p.Rows) + 1) // the total is an estimate, and a full bar would end
		_ = bar.Set64(p.Rows)
	})
	if _ = bar.Clear(); err != nil {
		return err
	}
	compared := fmt.Sprintf("%s rows in %s", humanize.Comma(last.Rows), english.Plural(last.Tables, "table", ""))
	if differences > 0 {
		fmt.Printf("%s: %s among %s\n", printable(c.name), red(english.Plural(differences, "difference", "")), compared)
		return errFinding
	}
	fmt.Printf("%s: %s are %s\n", printable(c.name), compared, green("the same"))
	return nil
}

func describeDifference(d *verify.Difference) string {
	if d.Problem != "" {
		return d.Table + ": " + d.Problem
	}
	return fmt.Sprintf("%s: %s (rows: %d on the source, %d on the target)", d.Table, d.Range, d.SourceRows, d.TargetRows)
}
