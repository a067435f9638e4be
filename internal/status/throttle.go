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
	Value     float64        `json:"value"` // seconds of lag with its uncertainty, or Threads_running when Busy
	Threshold float64        `json:"threshold"`
	Message   string         `json:"message,omitempty"`
	Server    string         `json:"server,omitempty"` // the server that causes the refusal
	Cause     lag.Cause      `json:"cause"`
}

// ThrottleResult is how a check came out.
type ThrottleResult uint8

// The results. Only ThrottleOK lets the client go on.
const (
	ThrottleUnknown ThrottleResult = iota // a reading is missing or stale
	ThrottleOK
	ThrottleLag
	ThrottleBusy
	ThrottlePaced // the throttle has just stopped refusing, and lets clients through a few at a time
	ThrottleDenied
)

// AllThrottleResults lists every ThrottleResult.
var AllThrottleResults = [...]ThrottleResult{ThrottleUnknown, ThrottleOK, ThrottleLag, ThrottleBusy, ThrottlePaced, ThrottleDenied}

var throttleNames = reading.Names[ThrottleResult]{"unknown", "ok", "lag", "busy", "paced", "denied"}

func (r ThrottleResult) String() string                   { return throttleNames[r] }
func (r ThrottleResult) MarshalText() ([]byte, error)     { return []byte(r.String()), nil }
func (r *ThrottleResult) UnmarshalText(text []byte) error { return throttleNames.Parse(text, r) }
