package web

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/internal/duration"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator"
)

// PipelineReply is one line of JSON in the reply to a pipeline command. The last has Done or Error.
type PipelineReply struct {
	Progress *replicator.VerifyProgress `json:"progress,omitempty"`
	Step     string                     `json:"step,omitempty"` // This is a step of a cut-over that has succeeded.
	Done     string                     `json:"done,omitempty"`
	Error    string                     `json:"error,omitempty"`

	// These come only together with Done. WayBack is a config, as YAML.
	Warning string                     `json:"warning,omitempty"`
	Advice  []replicator.CutOverAdvice `json:"advice,omitempty"`
	WayBack string                     `json:"way_back,omitempty"`
}

// PipelinePath returns the path at which a pipeline takes a command. The name must be escaped.
func PipelinePath(name, command string) string { return "/api/v1/pipelines/" + name + "/" + command }

// pipelineCall is one command in progress.
type pipelineCall struct {
	*replicator.Pipeline
	request *http.Request
	monitor *monitor.Monitor
	replies *replyStream
}

func (c pipelineCall) report(progress replicator.VerifyProgress) {
	c.replies.send(PipelineReply{Progress: &progress})
}

// pipelineCommand carries out one command. Its reply is sent only if there is no error.
type pipelineCommand func(context.Context, pipelineCall) (PipelineReply, error)

var pipelineCommands = map[string]pipelineCommand{
	"pause": func(ctx context.Context, c pipelineCall) (PipelineReply, error) {
		return PipelineReply{Done: "paused"}, c.Pause(ctx)
	},
	"resume": func(_ context.Context, c pipelineCall) (PipelineReply, error) {
		return PipelineReply{Done: "resumed"}, c.Resume()
	},
	"skip": func(ctx context.Context, c pipelineCall) (PipelineReply, error) {
		return PipelineReply{Done: "skipped"}, c.Skip(ctx, c.request.FormValue("gtid"))
	},
	"reset": func(ctx context.Context, c pipelineCall) (PipelineReply, error) {
		report, err := c.Reset(ctx)
		return PipelineReply{Done: report.String()}, err
	},
	"recopy": func(ctx context.Context, c pipelineCall) (PipelineReply, error) {
		report, err := c.Recopy(ctx, c.request.FormValue("table"))
		return PipelineReply{Done: report.String()}, err
	},
	"wait": func(ctx context.Context, c pipelineCall) (PipelineReply, error) {
		report, err := c.Wait(ctx, c.request.Form["ignore_server"]...)
		return PipelineReply{Done: fmt.Sprintf("applied up to %s", report.Reached), Warning: report.Warning}, err
	},
	"verify": func(ctx context.Context, c pipelineCall) (PipelineReply, error) {
		repair, err := c.flag("repair")
		switch {
		case err != nil:
			return PipelineReply{}, err
		case repair:
			return PipelineReply{Done: "compared"}, c.Repair(ctx, c.report)
		}
		return PipelineReply{Done: "compared"}, c.Verify(ctx, c.report)
	},
	"cutover": cutOver,
}

func (r *routes) addPipelineRoutes() {
	for name, command := range pipelineCommands {
		r.handleAdmin("POST "+PipelinePath("{name}", name), func(w http.ResponseWriter, req *http.Request) { r.runPipelineCommand(w, req, command) })
	}
}

// runPipelineCommand runs a command for as long as the client waits, or as long as its ?timeout= allows.
func (r *routes) runPipelineCommand(w http.ResponseWriter, req *http.Request, runPipelineCommand pipelineCommand) {
	p, err := r.Monitor.Pipeline(req.PathValue("name"))
	timeout, timeoutErr := duration.Parse(cmp.Or(req.FormValue("timeout"), "0"))
	switch {
	case errors.Is(err, monitor.ErrNoPipeline):
		writeJSON(w, http.StatusNotFound, PipelineReply{Error: err.Error()})
		return
	case err != nil:
		writeJSON(w, http.StatusBadRequest, PipelineReply{Error: err.Error()})
		return
	case timeoutErr != nil || timeout < 0:
		writeJSON(w, http.StatusBadRequest, PipelineReply{Error: "the timeout must be a time such as 90s"})
		return
	}
	ctx := req.Context()
	if timeout > 0 {
		// Only a timeout that was asked for sets a deadline, because Wait retries an unreachable source until the deadline.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	replies := newReplyStream(w)
	done, err := runPipelineCommand(ctx, pipelineCall{Pipeline: p, request: req, monitor: r.Monitor, replies: replies})
	if err != nil {
		replies.send(PipelineReply{Error: server.Mask(err)})
		return
	}
	replies.send(done)
}

// replyStream puts a time limit on each line of a reply, in place of the server's limit on the whole.
type replyStream struct {
	w       http.ResponseWriter
	control *http.ResponseController
	begun   bool
}

func newReplyStream(w http.ResponseWriter) *replyStream {
	s := &replyStream{w: w, control: http.NewResponseController(w)}
	// The read deadline is lifted too, because net/http cancels the request when it passes.
	_ = s.control.SetReadDeadline(time.Time{})
	_ = s.control.SetWriteDeadline(time.Time{})
	w.Header().Set("Content-Type", "application/json")
	return s
}

func (s *replyStream) send(reply PipelineReply) {
	_ = s.control.SetWriteDeadline(time.Now().Add(writeTimeout))
	if reply.Error != "" && !s.begun {
		s.w.WriteHeader(http.StatusConflict)
	}
	s.begun = true
	_ = json.NewEncoder(s.w).Encode(reply) // If the client has gone, the request's context ends the command.
	_ = s.control.Flush()
	_ = s.control.SetWriteDeadline(time.Time{})
}
