package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"github.com/rs/zerolog"

	"github.com/truelag/truelag/exporter/web"
	"github.com/truelag/truelag/replicator"
)

// pipelineCommand is one subcommand of `truelag pipeline`, with its arguments.
type pipelineCommand struct {
	verb       string
	name       string
	client     *exporterClient
	gtid       string
	table      string
	configFile string
	timeout    time.Duration
	ignored    []string

	skipRowCheck bool
	repair       bool
}

func addPipeline(app *kingpin.Application, all commands) {
	group := app.Command("pipeline", "Control a pipeline of a running exporter, which needs --web.enable-admin-api.")
	add := func(verb, help string, run func(context.Context, *pipelineCommand) error) (*kingpin.CmdClause, *pipelineCommand) {
		cmd := group.Command(verb, help)
		c := &pipelineCommand{verb: verb}
		cmd.Arg("name", "The pipeline's name, or TOPOLOGY/NAME.").Required().StringVar(&c.name)
		c.client = addURLFlag(cmd)
		all[cmd.FullCommand()] = func(ctx context.Context, _ zerolog.Logger) error { return run(ctx, c) }
		return cmd, c
	}
	add("pause", "Stop applying, until resume.", controlPipeline)
	add("resume", "End a pause, or try again after a failure.", controlPipeline)
	skip, c := add("skip", "Pass over the transaction that the pipeline has stopped on. The target will lack its changes.", controlPipeline)
	skip.Flag("gtid", "That transaction, as the error names it: a GTID, or FILE:OFFSET.").Required().StringVar(&c.gtid)
	reset, c := add("reset", "Forget the checkpoint of a pipeline that is paused or has failed, so that it begins again from its start.", resetPipeline)
	reset.Flag("config.file", "Reset it with no exporter running, by this YAML config.").PlaceHolder("FILE").StringVar(&c.configFile)
	recopy, c := add("recopy", "Drop a table from the target, and copy it again. Without TABLE, do so for everything that the pipeline replicates.", controlPipeline)
	recopy.Arg("table", "DATABASE.TABLE, which may have the wildcards of the rules.").Action(c.checkTable).StringVar(&c.table)
	wait, c := add("wait", "Return once the target has all that the source has now, and AUTO_INCREMENT counters no lower.", controlPipeline)
	c.addWaitFlags(wait)
	verify, c := add("verify", "Compare the source's tables with the target's, and name the key ranges that differ.", verifyPipeline)
	verify.Flag("repair", "Rewrite the target's rows that differ, and compare again.").BoolVar(&c.repair)
	cutOver, c := add("cutover", "Prove that the target has all of a read-only source, end the pipeline for good, and print the config of the way back.", cutOverPipeline)
	c.addWaitFlags(cutOver)
	cutOver.Flag("skip-row-check", "Compare only the definitions. Use it if verify has just passed, and takes too long for your downtime.").BoolVar(&c.skipRowCheck)
}

func (c *pipelineCommand) addWaitFlags(cmd *kingpin.CmdClause) {
	cmd.Flag("timeout", "Fail after this long; 0 waits for ever.").Default("0s").DurationVar(&c.timeout)
	cmd.Flag("ignore-server", "A server that has not replaced the source: its name, or its server_id if it is not listed. Repeat it for more.").
		PlaceHolder("SERVER").StringsVar(&c.ignored)
}

// checkTable refuses an argument that is no pattern. An empty one, as from a variable that is not set, must not stand for everything.
func (c *pipelineCommand) checkTable(*kingpin.ParseContext) error {
	_, err := replicator.ParsePattern(c.table)
	return err
}

func controlPipeline(ctx context.Context, c *pipelineCommand) error {
	done, err := c.send(ctx, nil)
	if err != nil {
		return err
	}
	c.printResult(done.Done)
	if done.Warning != "" {
		c.printResult(done.Warning)
	}
	return nil
}

func (c *pipelineCommand) printResult(text string) {
	fmt.Printf("%s: %s\n", printable(c.name), printable(text))
}

// query returns the command's flags as the exporter takes them.
func (c *pipelineCommand) query() url.Values {
	query := url.Values{"ignore_server": c.ignored}
	if c.table != "" {
		query.Set("table", c.table)
	}
	if c.gtid != "" {
		query.Set("gtid", c.gtid)
	}
	if c.repair {
		query.Set("repair", "true")
	}
	if c.skipRowCheck {
		query.Set("skip_row_check", "true")
	}
	return query
}

var errReplyBrokeOff = errors.New("the exporter's reply broke off")

// send makes the request, passes on each reply before the last, and returns the last.
func (c *pipelineCommand) send(ctx context.Context, progress func(web.PipelineReply)) (web.PipelineReply, error) {
	if c.timeout < 0 {
		return web.PipelineReply{}, usagef("--timeout is negative")
	}
	query := c.query()
	if c.timeout > 0 {
		// The exporter applies the timeout itself, so that it can say how far it got. The later deadline here is for an
		// exporter that does not answer.
		query.Set("timeout", c.timeout.String())
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, c.timeout+2*time.Second)
		defer cancel()
	}
	path := web.PipelinePath(url.PathEscape(c.name), c.verb)
	body, err := c.client.call(ctx, http.MethodPost, path, query)
	if err != nil {
		return web.PipelineReply{}, err
	}
	defer body.Close()
	lines := json.NewDecoder(body)
	for {
		var reply web.PipelineReply
		err := lines.Decode(&reply)
		switch {
		case err != nil:
			return web.PipelineReply{}, fmt.Errorf("%w: %w", errReplyBrokeOff, err)
		case reply.Error != "":
			return web.PipelineReply{}, errors.New(reply.Error)
		case reply.Done != "":
			return reply, nil
		case progress != nil:
			progress(reply)
		}
	}
}
