package status

import (
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
)

// Throttle is a topology's throttle: what it would answer now, and what it has answered.
type Throttle struct {
	Admission                                 // what a write would be told now, pacing aside
	Checks    [len(AllThrottleResults)]uint64 `json:"checks"` // indexed by ThrottleResult
	InUse     bool                            `json:"in_use"` // a client has asked in the last minute
}

// Admission is the answer to one check.
type Admission struct {
	Result    ThrottleResult `json:"result"`
	Value     float64        `json:"value"`     // the worst lag in seconds, with its uncertainty
	Threshold float64        `json:"threshold"` // the limit on Value
	Message   string         `json:"message,omitempty"`
	Server    string         `json:"server,omitempty"` // the server that causes the refusal
	Cause     lag.Cause      `json:"cause"`

	LagUnknown bool `json:"lag_unknown,omitempty"` // some lag is unknown, so Value is only a floor

	// These are set when the result is ThrottleBusy.
	ThreadsRunning uint64 `json:"threads_running,omitempty"`
	Watermark      uint64 `json:"watermark,omitempty"`
}

// ThrottleResult is how a check came out.
type ThrottleResult uint8

// The results. Only ThrottleOK lets the client go on.
const (
	ThrottleUnknown ThrottleResult = iota // a reading is missing or stale
	ThrottleOK
	ThrottleLag
	ThrottleBusy
	ThrottlePaced // lag is within the limit, but a backlog is too long, or the throttle is just reopening
	ThrottleDenied
)

// AllThrottleResults lists every ThrottleResult.
var AllThrottleResults = [...]ThrottleResult{ThrottleUnknown, ThrottleOK, ThrottleLag, ThrottleBusy, ThrottlePaced, ThrottleDenied}

var throttleNames = reading.Names[ThrottleResult]{"unknown", "ok", "lag", "busy", "paced", "denied"}

func (r ThrottleResult) String() string                   { return throttleNames[r] }
func (r ThrottleResult) MarshalText() ([]byte, error)     { return []byte(r.String()), nil }
func (r *ThrottleResult) UnmarshalText(text []byte) error { return throttleNames.Parse(text, r) }
