// Package status has the values that the metrics, the JSON, the page, the CLI and the doctor all show. It is pure.
// The monitor and the pipelines fill them in, and nothing changes them afterwards.
package status

import (
	"time"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
)

// Status is everything that truelag knows at one moment.
type Status struct {
	At         time.Time  `json:"at"`
	Topologies []Topology `json:"topologies"`
}

// Topology is one configured list of servers.
type Topology struct {
	Name           string                         `json:"name"`
	Labels         Labels                         `json:"labels,omitempty"`
	AlertLag       reading.Maybe[reading.Seconds] `json:"alert_lag_seconds"` // unknown if the alert rules' own threshold applies
	Servers        []Server                       `json:"servers"`           // in the config's order, and then the discovered ones
	Replicas       []Replica                      `json:"replicas"`          // one for each channel, pipelines included
	Pipelines      []Pipeline                     `json:"pipelines"`
	HeartbeatStale reading.Maybe[bool]            `json:"heartbeat_stale"`
	Inspections    Inspections                    `json:"inspections,omitempty"`
	Throttle       Throttle                       `json:"throttle"`
	Discovery      Discovery                      `json:"discovery"`
	Configured     Configured                     `json:"configured"`
}

// Role is a server's place in its topology.
type Role string

// The roles.
const (
	RoleUnknown      Role = ""
	RoleOrigin       Role = "origin"       // transactions start here
	RoleIntermediate Role = "intermediate" // it has a source, and has replicas
	RoleReplica      Role = "replica"
)

// Server is one listed or discovered server.
type Server struct {
	Name           string                          `json:"name"`
	Address        string                          `json:"address"`
	Labels         Labels                          `json:"labels,omitempty"`        // the topology's, overridden by its own
	DiscoveredBy   Mechanism                       `json:"discovered_by,omitempty"` // empty if the config lists it
	Up             bool                            `json:"up"`
	Error          string                          `json:"error,omitempty"` // why it is not up, with the fix where one is known
	Flavor         string                          `json:"flavor"`          // mysql or mariadb; empty until it has answered once
	Version        string                          `json:"version"`
	Role           Role                            `json:"role"`
	Samples        uint64                          `json:"samples"`
	ThreadsRunning reading.Maybe[uint64]           `json:"threads_running"`
	Lost           reading.Maybe[uint64]           `json:"lost_transactions"` // only for an origin, which has no channel to report them on
	ThreadsAt      time.Time                       `json:"-"`                 // when ThreadsRunning was read
	Settings       reading.Settings                `json:"settings"`
	Galera         *reading.Galera                 `json:"galera,omitempty"`
	SemiSync       reading.Maybe[reading.SemiSync] `json:"semi_sync"` // unknown unless it is switched on for the server as a source
	Problems       []Problem                       `json:"problems,omitempty"`
	Maintenance    *Maintenance                    `json:"maintenance,omitempty"`
	ServerPositions
}

// Kind says whether a replica is a server's own applier, or a pipeline.
type Kind string

// The kinds.
const (
	KindNative   Kind = "native"
	KindPipeline Kind = "pipeline"
)

// Replica is one channel of a server, or a pipeline.
type Replica struct {
	Server  string `json:"server"`
	Channel string `json:"channel"`
	Kind    Kind   `json:"kind"`
	Source  string `json:"source"`           // a server's name; empty if the source is not listed
	Labels  Labels `json:"labels,omitempty"` // its server's; a pipeline has the topology's
	lag.ReplicaStatus
	ChannelPositions

	Maintenance         *Maintenance `json:"maintenance,omitempty"`          // its server's, or the pipeline's
	UpstreamMaintenance string       `json:"upstream_maintenance,omitempty"` // the server above it whose maintenance has made it fall behind
}

// Episode is a lag.Episode with its topology.
type Episode struct {
	Topology string `json:"topology"`
	Labels   Labels `json:"labels,omitempty"` // those that its server has now
	lag.Episode
	Culprit reading.Maybe[Transaction] `json:"big_transaction"` // known with `inspect: true`

	Maintenance *EpisodeMaintenance `json:"maintenance,omitempty"`
}
