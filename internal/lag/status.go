package lag

import (
	"time"

	"github.com/truelag/truelag/internal/reading"
)

// ReplicaStatus is everything that is concluded about one channel. The zero value knows nothing.
type ReplicaStatus struct {
	Cluster ClusterKind `json:"cluster,omitempty"` // set if this is no channel, but a server against its cluster

	Lag         reading.Maybe[reading.Seconds] `json:"lag_seconds"` // end to end, from the origin
	Uncertainty reading.Maybe[reading.Seconds] `json:"lag_uncertainty_seconds"`
	Peak        reading.Maybe[reading.Seconds] `json:"lag_peak_seconds"`    // over the last minute
	Excess      reading.Maybe[reading.Seconds] `json:"excess_lag_seconds"`  // Lag less the configured delay
	Floor       reading.Maybe[reading.Seconds] `json:"lag_floor_seconds"`   // the least that Lag can be
	Ceiling     reading.Maybe[reading.Seconds] `json:"lag_ceiling_seconds"` // the most that it can be
	Method      Method                         `json:"method"`              // what dated Lag

	ByPosition  reading.Maybe[reading.Seconds] `json:"position_lag_seconds"`
	ByHeartbeat reading.Maybe[reading.Seconds] `json:"heartbeat_lag_seconds"`
	ByMySQL     reading.Maybe[reading.Seconds] `json:"mysql_lag_seconds"`

	Hop     reading.Maybe[reading.Seconds] `json:"hop_lag_seconds"` // against the direct source: Receive + Apply
	Receive reading.Maybe[reading.Seconds] `json:"receive_lag_seconds"`
	Apply   reading.Maybe[reading.Seconds] `json:"apply_lag_seconds"`

	ClockDiff          reading.Maybe[reading.Seconds] `json:"clock_diff_seconds"`
	ClockDiffAtConnect reading.Maybe[reading.Seconds] `json:"clock_diff_at_connect_seconds"`
	Delay              reading.Maybe[reading.Seconds] `json:"configured_delay_seconds"`
	Delayed            bool                           `json:"delayed"` // on purpose, here or upstream; it holds while the server is down

	Behind  reading.Maybe[uint64] `json:"transactions_behind"`
	FileGap reading.Maybe[uint64] `json:"binlog_file_gap"`
	Errant  reading.Maybe[uint64] `json:"errant_transactions"`
	Lost    reading.Maybe[uint64] `json:"lost_transactions"`
	Unsent  reading.Maybe[uint64] `json:"unsent_transactions"` // the source lists them, and has passed over them

	ReceiverErrno reading.Maybe[uint16]          `json:"receiver_errno"`
	ApplierErrno  reading.Maybe[uint16]          `json:"applier_errno"`
	Headroom      reading.Maybe[reading.Seconds] `json:"binlog_headroom_seconds"`
	NeedsPurged   bool                           `json:"needs_purged_binlog"` // its source is known to have purged binlog that it needs
	CatchUp       reading.Maybe[reading.Seconds] `json:"catch_up_seconds"`

	State       State  `json:"state"`
	Cause       Cause  `json:"cause"`
	Reason      string `json:"reason,omitempty"`      // for people: the error, or why Lag is unknown
	Transaction string `json:"transaction,omitempty"` // the GTID that holds the applier up
	Blocker     uint64 `json:"blocker,omitempty"`     // the connection whose lock it waits for

	Anomalies Anomalies `json:"anomalies"`

	Watched reading.Seconds            `json:"watched_seconds"` // in all, whether or not lag was known
	Within  [len(LagLimits)]TimeWithin `json:"lag_within"`
}

// Flag is one anomaly on one channel.
type Flag struct {
	Anomaly  Anomaly `json:"name"`
	Raised   bool    `json:"raised"` // stays up for a minute after the evidence ends
	Episodes uint64  `json:"episodes"`
}

// Anomalies holds a Flag for each Anomaly, indexed by it.
type Anomalies [len(AllAnomalies)]Flag

// Raised lists the anomalies that are up.
func (a Anomalies) Raised() []Anomaly {
	var up []Anomaly
	for i, flag := range a {
		if flag.Raised {
			up = append(up, Anomaly(i))
		}
	}
	return up
}

// EpisodeKind says what an Episode is a period of.
type EpisodeKind string

// The kinds of episode.
const (
	LagEpisode     EpisodeKind = "lag" // or broken replication
	AnomalyEpisode EpisodeKind = "anomaly"
	OutageEpisode  EpisodeKind = "outage" // the server did not answer
)

// Episode is one period of lag or breakage on one channel, or of one anomaly there, or one outage of a server.
type Episode struct {
	ID          string                         `json:"id"`
	Event       string                         `json:"event"` // the ID of the first episode of the same event
	Kind        EpisodeKind                    `json:"kind"`
	Server      string                         `json:"server"`
	Channel     string                         `json:"channel"`
	Source      string                         `json:"source,omitempty"` // the channel's, if it is a member
	Anomaly     reading.Maybe[Anomaly]         `json:"anomaly"`          // known only for an AnomalyEpisode
	Start       time.Time                      `json:"start"`
	End         time.Time                      `json:"end,omitzero"` // zero while it lasts
	Peak        reading.Maybe[reading.Seconds] `json:"peak_lag_seconds"`
	Cause       Cause                          `json:"cause"` // the one under which lag rose most
	Reason      string                         `json:"reason,omitempty"`
	Transaction string                         `json:"transaction,omitempty"`
	Blocker     uint64                         `json:"blocker,omitempty"`

	// These say that truelag was not watching at the true start or end. Start and End are then the first and the last time
	// that it saw the episode, which lasted at least that long.
	StartUnseen bool `json:"start_unseen,omitempty"`
	EndUnseen   bool `json:"end_unseen,omitempty"`
}

// Point is one second or one minute of a channel's history. Each lag is the highest of that time.
type Point struct {
	Unix                  int64
	Lag, Heartbeat, MySQL reading.Maybe[float32]
	Evidence              [len(AllAnomalies)]bool // seen in this time, without the minute's hold
}

// State is where a replica is heading.
type State uint8

// The states.
const (
	StateUnknown State = iota
	CaughtUp
	CatchingUp
	FallingBehind
	Stalled
	Stopped
)

// AllStates lists every State.
var AllStates = [...]State{StateUnknown, CaughtUp, CatchingUp, FallingBehind, Stalled, Stopped}

var stateNames = reading.Names[State]{"unknown", "caught_up", "catching_up", "falling_behind", "stalled", "stopped"}

func (s State) String() string                   { return stateNames[s] }
func (s State) MarshalText() ([]byte, error)     { return []byte(s.String()), nil }
func (s *State) UnmarshalText(text []byte) error { return stateNames.Parse(text, s) }

// Cause is why a replica is behind, or cannot be judged.
type Cause uint8

// The causes.
const (
	CauseUnknown Cause = iota
	CauseNone
	CauseSlowReceive
	CauseSilentLink
	CauseConnectionError
	CauseSlowApply
	CauseLockWait
	CauseBigTransaction
	CauseDDL
	CauseApplyError
	CauseThreadStopped
	CauseConfiguredDelay
	CauseThrottled
	CauseUpstream
	CauseDetached
	CauseDiverged
	CauseFlowControl
	CauseDesynced
	CauseNonPrimary
	causeCount
)

var causeNames = reading.Names[Cause]{
	"unknown", "none", "slow_receive", "silent_link", "connection_error", "slow_apply", "lock_wait", "big_transaction",
	"ddl", "apply_error", "thread_stopped", "configured_delay", "throttled", "upstream", "detached", "diverged",
	"flow_control", "desynced", "non_primary",
}

func (c Cause) String() string                   { return causeNames[c] }
func (c Cause) MarshalText() ([]byte, error)     { return []byte(c.String()), nil }
func (c *Cause) UnmarshalText(text []byte) error { return causeNames.Parse(text, c) }

// Anomaly is a way in which the `mysql` figure misleads.
type Anomaly uint8

// The anomalies. They are saved by their values, so a new one goes last.
const (
	FalseZero Anomaly = iota
	ZeroFlapping
	BigTransactionJump
	ClockSkew
)

// AllAnomalies lists every Anomaly.
var AllAnomalies = [...]Anomaly{FalseZero, ZeroFlapping, BigTransactionJump, ClockSkew}

var anomalyNames = reading.Names[Anomaly]{"false_zero", "zero_flapping", "big_transaction_jump", "clock_skew"}

func (a Anomaly) String() string                   { return anomalyNames[a] }
func (a Anomaly) MarshalText() ([]byte, error)     { return []byte(a.String()), nil }
func (a *Anomaly) UnmarshalText(text []byte) error { return anomalyNames.Parse(text, a) }

// Method is a way of dating the oldest transaction that a replica lacks.
type Method uint8

// The methods.
const (
	NoMethod Method = iota
	Position
	Heartbeat
	MySQL
	Aurora
)

var methodNames = reading.Names[Method]{"none", "position", "heartbeat", "mysql", "aurora"}

func (m Method) String() string                   { return methodNames[m] }
func (m Method) MarshalText() ([]byte, error)     { return []byte(m.String()), nil }
func (m *Method) UnmarshalText(text []byte) error { return methodNames.Parse(text, m) }

// HasEverything reports whether the replica is caught up, and lacks nothing that will never reach it.
func (r *ReplicaStatus) HasEverything() bool {
	return r.State == CaughtUp && r.Lost.Value == 0 && r.Unsent.Value == 0
}
