package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestACutOverWhoseReplyBreaksOffIsInDoubt(t *testing.T) {
	exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintln(w, `{"step": "all definitions are the same"}`)
	}))
	defer exporter.Close()
	err := cutOverPipeline(t.Context(), &pipelineCommand{verb: "cutover", name: "move", client: new(exporterClient(exporter.URL))})
	assert.ErrorContains(t, err, "may or may not have ended")
}
