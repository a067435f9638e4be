package monitor

import (
	"slices"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/server"
)

// CandidateOrigins lists the servers that `pipeline wait` asks whether they have taken the source's place.
// A pipeline's target is left out: it is writable and has the source's data without being the origin.
func (p *pipeline) CandidateOrigins() (servers []server.Options) {
	p.topology.track(func(*lag.Tracker) {
		for _, s := range p.topology.samplers {
			writesToIt := func(other *pipeline) bool { return other.config.Target.Address == s.Address }
			if !slices.ContainsFunc(p.topology.pipelines, writesToIt) {
				servers = append(servers, s.Options)
			}
		}
	})
	return servers
}
