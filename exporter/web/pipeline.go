package web

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"time"

	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator"
)

// PipelineReply is one line of JSON in the reply to a pipeline command. The last has Done or Error.
type PipelineReply struct {
	Progress *replicator.VerifyProgress `json:"progress,omitempty"`
	Done     string                     `json:"done,omitempty"`
	Warning  string                     `json:"warning,omitempty"` // beside Done
	Error    string                     `json:"error,omitempty"`
}

// PipelinePath is where a pipeline takes a command. The name must be escaped.
func PipelinePath(name, command string) string { return "/api/v1/pipelines/" + name + "/" + command }

// pipelineCall is one command in progress.
type pipelineCall struct {
	*replicator.Pipeline
	request *http.Request
	report  func(replicator.VerifyProgress)
}

// pipelineCommand returns what to say if it succeeds.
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
	"wait": func(ctx context.Context, c pipelineCall) (PipelineReply, error) {
		report, err := c.Wait(ctx)
		return PipelineReply{Done: fmt.Sprintf("applied up to %s", report.Reached), Warning: report.Warning}, err
	},
	"verify": func(ctx context.Context, c pipelineCall) (PipelineReply, error) {
		return PipelineReply{Done: "compared"}, c.Verify(ctx, c.report)
	},
}

func (r *routes) pipelineRoutes() {
	for name, command := range pipelineCommands {
		r.admin("POST "+PipelinePath("{name}", name), func(w http.ResponseWriter, req *http.Request) { r.command(w, req, command) })
	}
}

// command runs for as long as the client waits, or its ?timeout= allows.
func (r *routes) command(w http.ResponseWriter, req *http.Request, command pipelineCommand) {
	p, err := r.Monitor.Pipeline(req.PathValue("name"))
	timeout, badTimeout := time.ParseDuration(cmp.Or(req.FormValue("timeout"), "0"))
	switch {
	case errors.Is(err, monitor.ErrNoPipeline):
		writeJSON(w, http.StatusNotFound, PipelineReply{Error: err.Error()})
		return
	case err != nil:
		writeJSON(w, http.StatusBadRequest, PipelineReply{Error: err.Error()})
		return
	case badTimeout != nil || timeout < 0:
		writeJSON(w, http.StatusBadRequest, PipelineReply{Error: "the timeout must be a time such as 90s"})
		return
	}
	ctx, cancel := context.WithTimeout(req.Context(), cmp.Or(timeout, math.MaxInt64))
	defer cancel()
	replies := newReplyStream(w)
	done, err := command(ctx, pipelineCall{p, req, func(progress replicator.VerifyProgress) { replies.send(PipelineReply{Progress: &progress}) }})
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
	_ = s.control.SetReadDeadline(time.Time{}) // when it passes, the server takes the client for gone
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
	_ = json.NewEncoder(s.w).Encode(reply) // if the client has gone, the request's context ends
	_ = s.control.Flush()
	_ = s.control.SetWriteDeadline(time.Time{})
}
