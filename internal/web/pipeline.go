package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/truelag/truelag/internal/monitor"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator"
	"github.com/truelag/truelag/replicator/verify"
)

// PipelineReply is one line of JSON in the reply to a pipeline command. The last has Done or Error.
type PipelineReply struct {
	Progress *verify.Progress `json:"progress,omitempty"`
	Done     string           `json:"done,omitempty"`
	Error    string           `json:"error,omitempty"`
}

// PipelinePath is where a pipeline takes a command. The name must be escaped.
func PipelinePath(name, command string) string { return "/api/v1/pipelines/" + name + "/" + command }

// pipelineCall is one command in progress.
type pipelineCall struct {
	*replicator.Pipeline
	request *http.Request
	report  func(verify.Progress)
}

func (r *routes) pipelineRoutes() {
	for name, command := range map[string]func(context.Context, pipelineCall) (string, error){
		"pause":  func(ctx context.Context, c pipelineCall) (string, error) { return "paused", c.Pause(ctx) },
		"resume": func(_ context.Context, c pipelineCall) (string, error) { return "resumed", c.Resume() },
		"skip": func(ctx context.Context, c pipelineCall) (string, error) {
			return "skipped", c.Skip(ctx, c.request.FormValue("gtid"))
		},
		"wait": func(ctx context.Context, c pipelineCall) (string, error) {
			reached, err := c.Wait(ctx)
			return fmt.Sprintf("applied up to %s", reached), err
		},
		"verify": func(ctx context.Context, c pipelineCall) (string, error) { return "compared", c.Verify(ctx, c.report) },
	} {
		r.admin("POST "+PipelinePath("{name}", name), func(w http.ResponseWriter, req *http.Request) { r.command(w, req, command) })
	}
}

// command runs for as long as the client waits, or its ?timeout= allows.
func (r *routes) command(w http.ResponseWriter, req *http.Request, command func(context.Context, pipelineCall) (string, error)) {
	p, err := r.Monitor.Pipeline(req.PathValue("name"))
	if errors.Is(err, monitor.ErrNoPipeline) {
		writeJSON(w, http.StatusNotFound, PipelineReply{Error: err.Error()})
		return
	}
	ctx := req.Context()
	if text := req.FormValue("timeout"); err == nil && text != "" {
		var timeout time.Duration
		timeout, err = time.ParseDuration(text)
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	if err != nil {
		writeJSON(w, http.StatusBadRequest, PipelineReply{Error: err.Error()})
		return
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Time{}) // when it passes, the server takes the client for gone
	_ = control.SetWriteDeadline(time.Time{})
	streaming := false
	send := func(reply PipelineReply) {
		_ = control.SetWriteDeadline(time.Now().Add(time.Minute))
		_ = json.NewEncoder(w).Encode(reply) // if the client has gone, ctx ends
		_ = control.Flush()
		_ = control.SetWriteDeadline(time.Time{})
	}
	w.Header().Set("Content-Type", "application/json")
	done, err := command(ctx, pipelineCall{p, req, func(progress verify.Progress) {
		streaming = true
		send(PipelineReply{Progress: &progress})
	}})
	if err == nil {
		send(PipelineReply{Done: done})
		return
	}
	if !streaming {
		w.WriteHeader(http.StatusConflict)
	}
	send(PipelineReply{Error: server.Mask(err)})
}
