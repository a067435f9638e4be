package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/rs/zerolog"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/truelag/truelag/internal/web"
	"github.com/truelag/truelag/replicator/verify"
)

// pipelineCommand is a request to a running exporter.
type pipelineCommand struct {
	verb, name, url string
	gtid            string
	timeout         time.Duration
}

func addPipeline(app *kingpin.Application, all commands) {
	group := app.Command("pipeline", "Control a pipeline of a running exporter, which needs --web.enable-admin-api.")
	add := func(verb, help string, run func(context.Context, *pipelineCommand) error) (*kingpin.CmdClause, *pipelineCommand) {
		cmd, c := group.Command(verb, help), &pipelineCommand{verb: verb}
		cmd.Arg("name", "The pipeline's name, or TOPOLOGY/NAME.").Required().StringVar(&c.name)
		cmd.Flag("url", "The exporter's address.").Default("http://127.0.0.1:10306").StringVar(&c.url)
		all[cmd.FullCommand()] = func(ctx context.Context, _ zerolog.Logger) error { return run(ctx, c) }
		return cmd, c
	}
	add("pause", "Stop applying, until resume or a restart.", controlPipeline)
	add("resume", "End a pause, or try again after a failure.", controlPipeline)
	skip, c := add("skip", "Pass over the transaction that the pipeline has stopped on. The target will lack its changes.", controlPipeline)
	skip.Flag("gtid", "That transaction, as the error names it: a GTID, or FILE:OFFSET.").Required().StringVar(&c.gtid)
	wait, c := add("wait", "Return once the target has all that the source has now, and AUTO_INCREMENT counters no lower.", controlPipeline)
	wait.Flag("timeout", "Fail after this long; 0 waits for ever.").Default("0s").DurationVar(&c.timeout)
	add("verify", "Compare the source's tables with the target's, and name the key ranges that differ.", verifyPipeline)
}

func controlPipeline(ctx context.Context, c *pipelineCommand) error {
	if c.timeout < 0 {
		return usagef("--timeout is negative")
	}
	done, err := c.send(ctx, nil)
	if err == nil {
		fmt.Printf("%s: %s\n", printable(c.name), printable(done))
	}
	return err
}

// send makes the request, passes on any progress, and returns the last word.
func (c *pipelineCommand) send(ctx context.Context, progress func(verify.Progress)) (string, error) {
	u, err := exporterURL(c.url, web.PipelinePath(url.PathEscape(c.name), c.verb))
	if err != nil {
		return "", err
	}
	query := url.Values{"gtid": {c.gtid}}
	if c.timeout > 0 {
		// The exporter can say how far it got. This deadline is for one that does not answer.
		query.Set("timeout", c.timeout.String())
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, c.timeout+2*time.Second)
		defer cancel()
	}
	u.RawQuery = query.Encode()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, u.String(), nil)
	if err != nil {
		return "", err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", fmt.Errorf("no answer from the exporter: %w", err)
	}
	defer resp.Body.Close()
	lines := bufio.NewScanner(resp.Body)
	for lines.Buffer(nil, 16<<20); lines.Scan(); {
		var reply web.PipelineReply
		switch err := json.Unmarshal(lines.Bytes(), &reply); {
		case err != nil:
			return "", fmt.Errorf("%s: %.200s", resp.Status, strings.TrimSpace(lines.Text()))
		case reply.Error != "":
			return "", errors.New(reply.Error)
		case reply.Done != "":
			return reply.Done, nil
		case reply.Progress != nil && progress != nil:
			progress(*reply.Progress)
		}
	}
	return "", errors.New("the exporter's reply broke off")
}

func verifyPipeline(ctx context.Context, c *pipelineCommand) error {
	bar := progressbar.NewOptions64(1, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))),
		progressbar.OptionSetDescription("comparing rows"), progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond))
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
