package status

import (
	"time"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// PipelineState is what a pipeline is doing.
type PipelineState string

// The states of a pipeline.
const (
	PipelineRunning   PipelineState = "running"
	PipelineRetrying  PipelineState = "retrying" // also while it first connects
	PipelineThrottled PipelineState = "throttled"
	PipelinePaused    PipelineState = "paused"
	PipelineStandby   PipelineState = "standby"
	PipelineFailed    PipelineState = "failed"
	PipelineCopying   PipelineState = "copying" // in place of running, while the copy is not whole
	PipelineEnded     PipelineState = "ended"   // by a cut-over, for good
)

// PipelineStates lists every PipelineState.
var PipelineStates = []PipelineState{
	PipelineRunning, PipelineRetrying, PipelineThrottled, PipelinePaused, PipelineStandby, PipelineFailed, PipelineCopying, PipelineEnded,
}

// PipelineWindow is the time over which PipelineRates are taken.
const PipelineWindow = 10 * time.Second

// Pipeline is the state and the gauges of one pipeline. Its lag is in its Replica.
type Pipeline struct {
	Name  string        `json:"name"`
	State PipelineState `json:"state"`
	// Error says why it has failed or is retrying, and what to do. It holds no row value or SQL text.
	Error string `json:"error,omitempty"`
	// FailedAt is the transaction that it has stopped on, as `pipeline skip` takes it.
	FailedAt string `json:"failed_at,omitempty"`
	// Copy is set for as long as a copy is not whole, whatever the state is. The pipeline's lag is unknown meanwhile.
	Copy *Copy `json:"copy,omitempty"`

	Source     string                           `json:"source"`
	Target     string                           `json:"target"`
	Writer     string                           `json:"writer"` // rows or sql; empty until it is chosen
	SafeMode   bool                             `json:"safe_mode"`
	Checkpoint reading.Maybe[position.Position] `json:"checkpoint"`

	Workers       int `json:"workers"`
	ActiveWorkers int `json:"active_workers"` // fewer than Workers after lock conflicts
	BatchLimit    int `json:"batch_limit_rows"`
	QueueRows     int `json:"queue_rows"`

	// ApplyFileGap is the number of binlog files from the source's newest to the checkpoint's.
	ApplyFileGap reading.Maybe[int] `json:"apply_file_gap"`
	Relay        *Relay             `json:"relay,omitempty"`

	TargetRoundTrip reading.Maybe[float64] `json:"target_round_trip_seconds"`
	// KeylessTables names some of the tables without a key that have had rows updated or deleted.
	KeylessTables []string `json:"keyless_tables,omitempty"`

	Recent PipelineRates  `json:"recent"`
	Totals PipelineTotals `json:"totals"`
	// Earlier is how the pipeline performed before a reload gave it other workers or another batch size. The monitor sets it.
	Earlier *Tuning `json:"earlier,omitempty"`
}

// Tuning is a pipeline's settings, and the rates that it had with them.
type Tuning struct {
	Workers    int           `json:"workers"`
	BatchLimit int           `json:"batch_limit_rows"`
	Recent     PipelineRates `json:"recent"`
}

// Relay is the state of a pipeline's relay log.
type Relay struct {
	Bytes    int64              `json:"bytes"`
	MaxBytes int64              `json:"max_bytes"`
	FileGap  reading.Maybe[int] `json:"file_gap"`
	// Waiting says why fetching has paused: the log is at max_size, or the disk is full.
	Waiting string `json:"waiting,omitempty"`
}

// PipelineRates are means over the last PipelineWindow. Rows are source row changes, before compaction.
type PipelineRates struct {
	QPS float64 `json:"qps"`
	// IdealQPS is what QPS would be if every active worker were always waiting for the target. Unknown when idle.
	IdealQPS  reading.Maybe[float64] `json:"ideal_qps"`
	BatchRows reading.Maybe[float64] `json:"batch_rows"`
	QueueRows float64                `json:"queue_rows"`

	// These are counts per second.
	Events       float64            `json:"events"`
	Transactions float64            `json:"transactions"`
	Compacted    float64            `json:"compacted"`
	WorkerRows   []float64          `json:"worker_rows"`
	Retries      map[string]float64 `json:"retries"`

	Stages map[string]StageRate `json:"stages"`
}

// StageRate is the recent load on one stage.
type StageRate struct {
	MeanSeconds float64 `json:"mean_seconds"`
	// Busy is the seconds spent in the stage each second. The workers' stages can reach the number of workers.
	Busy float64 `json:"busy"`
}

// PipelineTotals count from the pipeline's start.
type PipelineTotals struct {
	Events       uint64            `json:"events_read"`
	Transactions uint64            `json:"transactions_applied"`
	Rows         map[string]uint64 `json:"rows_applied"` // by operation
	Compacted    uint64            `json:"rows_compacted"`
	CopiedRows   uint64            `json:"rows_copied"`
	WorkerRows   []uint64          `json:"worker_rows"`
	Retries      map[string]uint64 `json:"retries"` // by reason
	Skipped      map[string]uint64 `json:"skipped"` // by reason

	// Stages are read, relay_write, transform, statement and transaction.
	Stages map[string]Histogram `json:"-"`
}

// Histogram counts durations.
type Histogram struct {
	Count   uint64
	Seconds float64
	Buckets map[float64]uint64 // for each upper bound in seconds, how many took no longer
}
