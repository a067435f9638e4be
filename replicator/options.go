package replicator

import (
	"cmp"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/source"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// Topology tells a pipeline which server to read from.
type Topology = source.Topology

// Options configure a pipeline. They compare with reflect.DeepEqual. A zero number or Writer means the default.
type Options struct {
	// Name is also the key of its checkpoint in the target.
	Name string
	// Source names a server of the topology. Empty means whichever is the origin.
	Source string
	Target server.Options
	Start  Start

	ServerID uint32
	Workers  int
	// Batch is the most source row changes in one target transaction, unless a single source transaction has more.
	Batch             int
	Writer            writer.Kind
	SafeMode          bool
	MaxThreadsRunning int
	Relay             Relay
	Rules             rules.Rules
	// StorageDir is where the pipeline notes that it has begun, so that it notices a target which has lost the database `truelag`.
	// If it is empty, the pipeline remembers that only while it runs.
	StorageDir string
}

// Start says where to begin when the target has no checkpoint. At most one way is set.
type Start struct {
	// ByGTID is needed because GTIDs can be empty, and then stands for the source's whole history.
	ByGTID bool
	GTIDs  position.Set
	File   position.File
	Dump   string // the path of mysqldump's file or mydumper's directory
	// Copy has the pipeline create the tables and copy their rows by itself.
	Copy bool
}

// Relay configures the relay log. There is none without a Dir.
type Relay struct {
	Dir     string
	MaxSize int64
}

// The defaults and limits of Options.
const (
	DefaultWorkers = 4
	MaxWorkers     = checkpoint.MaxWorkers
	DefaultBatch   = 20_000
	MaxBatch       = 1_000_000

	DefaultRelaySize = 10 << 30
)

// WithDefaults returns the options that a pipeline runs under.
func (o Options) WithDefaults() Options {
	o.Workers = cmp.Or(o.Workers, DefaultWorkers)
	o.Batch = cmp.Or(o.Batch, DefaultBatch)
	o.Writer = cmp.Or(o.Writer, writer.Auto)
	o.Relay.MaxSize = cmp.Or(o.Relay.MaxSize, DefaultRelaySize)
	if o.SafeMode {
		o.Workers = 1
	}
	return o
}
