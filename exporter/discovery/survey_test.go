package discovery_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/exporter/discovery"
	"github.com/truelag/truelag/internal/server"
)

func TestDiscoveryRefusesTooManyAddresses(t *testing.T) {
	start := make([]server.Options, discovery.MaxServers+1)
	dir := t.TempDir()
	for i := range start {
		start[i].Address = fmt.Sprintf("unix://%s/%d", dir, i)
	}
	_, err := discovery.Survey(t.Context(), start)
	assert.ErrorContains(t, err, "more than 2000 addresses")
}
