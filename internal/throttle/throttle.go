// Package throttle decides whether a client may give a topology more work. It reads no clock and does no I/O.
//
// Decide refuses when lag or Threads_running is over its limit. Gate adds a forecast of the lag from each
// replica's backlog, and a gradual reopening after a refusal. The monitor keeps one Gate for each topology, and package
// web serves its answers in freno's protocol.
package throttle

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// DefaultMaxLag is the lag past which writers are held back.
const DefaultMaxLag = time.Second

// TooBusy is the message for a server over its watermark.
const TooBusy = "MySQL Server is too busy"

// Options are a topology's limits. The zero value has the defaults.
type Options struct {
	MaxLag            time.Duration
	MaxThreadsRunning uint64 // If this is 0, the server's max_connections is the limit.
	SelectsOnly       bool   // If this is set, MaxThreadsRunning holds back reads but not writes.
	ExemptApps        []string
	Ignore            []string // The lag and the load of these servers do not count.
}

// Request is one client's question.
type Request struct {
	App    string
	Read   bool
	MaxLag reading.Seconds // If this is 0 or less, the configured limit applies.

	LowPriority bool // The client gives way while others are being refused.
	Denied      bool // An operator has denied the app.
}

func (o Options) maxLag() time.Duration { return cmp.Or(o.MaxLag, DefaultMaxLag) }

// Watermark is the most threads that may be running on a server.
func Watermark(configured, maxConnections uint64) uint64 { return cmp.Or(configured, maxConnections) }

// Busy reports whether a server is over its watermark.
func Busy(running, configured, maxConnections uint64) bool {
	return running > Watermark(configured, maxConnections)
}

// Decide answers a request from a topology's status alone. It checks the lag first, and then the origin's load.
func Decide(t *status.Topology, o Options, r Request) status.Admission {
	limit := reading.InSeconds(o.maxLag())
	if r.MaxLag > 0 {
		limit = r.MaxLag
	}
	byLag := decideByLag(t, o, limit)
	if byLag.Result == status.ThrottleOK && t.Discovery.Incomplete != "" {
		byLag = status.Admission{Value: byLag.Value, Threshold: byLag.Threshold, LagUnknown: true, Message: t.Discovery.Incomplete}
	}
	if slices.Contains(o.ExemptApps, r.App) {
		return overrule(byLag, status.ThrottleOK, "")
	}
	if r.Denied {
		return overrule(byLag, status.ThrottleDenied, "App denied")
	}
	if byLag.Result != status.ThrottleOK || !o.limitsThreadsFor(r) || ignoresOrigins(t, o) {
		return byLag
	}
	origin, ok := busiestOrigin(t, o)
	switch {
	case !ok:
		return status.Admission{Value: byLag.Value, Threshold: byLag.Threshold, Server: origin.name, Message: whyLoadIsUnknown(t, origin.name)}
	case Busy(origin.running, origin.watermark, 0):
		busy := overrule(byLag, status.ThrottleBusy, TooBusy)
		busy.Server = origin.name
		busy.ThreadsRunning = origin.running
		busy.Watermark = origin.watermark
		return busy
	}
	return byLag
}

// overrule gives an answer another result. The lag stays in it, because freno's clients read that whatever the result is.
func overrule(a status.Admission, result status.ThrottleResult, message string) status.Admission {
	return status.Admission{Result: result, Message: message, Cause: lag.CauseNone, Value: a.Value, Threshold: a.Threshold, LagUnknown: a.LagUnknown}
}

// counts reports whether a replica's lag holds clients back.
func (o Options) counts(t *status.Topology, r *status.Replica) bool {
	if r.Kind == status.KindPipeline || r.Delayed || r.AffectedByMaintenance() || slices.Contains(o.Ignore, r.Server) {
		return false
	}
	// In a ring, the origin follows its standby. That channel is left out with the standby.
	return !slices.Contains(o.Ignore, r.Source) || serverNamed(t, r.Server).Role != status.RoleOrigin
}

// limitsThreadsFor reports whether the limit on Threads_running applies to a request.
func (o Options) limitsThreadsFor(r Request) bool { return r.Read || !o.SelectsOnly }

// leavesOut reports whether the operator has set a server aside.
func (o Options) leavesOut(s *status.Server) bool {
	return s.Maintenance != nil || slices.Contains(o.Ignore, s.Name)
}

func decideByLag(t *status.Topology, o Options, limit reading.Seconds) status.Admission {
	a := status.Admission{Result: status.ThrottleOK, Threshold: float64(limit), Cause: lag.CauseNone}
	var worst, unknown *status.Replica
	for i := range t.Replicas {
		r := &t.Replicas[i]
		assumedLag := r.Floor.Value
		if r.Lag.Known {
			assumedLag = r.Lag.Value + r.Uncertainty.Value
		}
		isWorse := float64(assumedLag) > a.Value
		isFirstUnknown := !r.Lag.Known && unknown == nil
		if !isWorse && !isFirstUnknown {
			continue
		}
		// The ignore list can be long, so it is searched only for a replica that would change the answer.
		if !o.counts(t, r) {
			continue
		}
		if isFirstUnknown {
			unknown = r
		}
		if isWorse {
			worst = r
			a.Value = float64(assumedLag)
		}
	}
	a.LagUnknown = unknown != nil
	switch {
	case a.Value > a.Threshold:
		a.Result = status.ThrottleLag
		a.Server = worst.Server
		a.Cause = worst.Cause
		bound := "up to"
		if !worst.Lag.Known {
			bound = "at least"
		}
		a.Message = fmt.Sprintf("Threshold exceeded: %s is %s %v behind", worst.Server, bound, reading.Seconds(a.Value))
	case unknown != nil:
		a.Result = status.ThrottleUnknown
		a.Server = unknown.Server
		a.Cause = unknown.Cause
		reason := cmp.Or(serverNamed(t, unknown.Server).Error, unknown.Reason)
		a.Message = fmt.Sprintf("the lag of %s is unknown: %s", unknown.Server, reason)
	}
	return a
}

// originLoad is one reading of an origin's Threads_running, with the limit that applies to it.
type originLoad struct {
	name               string
	running, watermark uint64
	at                 time.Time
}

// busiestOrigin returns the origin that is nearest to its watermark. It leaves out an origin that is down: that may be a former
// origin, and if it is not, the lag is unknown anyway.
func busiestOrigin(t *status.Topology, o Options) (busiest originLoad, ok bool) {
	for i := range t.Servers {
		s := &t.Servers[i]
		if s.Role != status.RoleOrigin || !s.Up || o.leavesOut(s) {
			continue
		}
		l := originLoad{
			name:      s.Name,
			running:   s.ThreadsRunning.Value,
			watermark: Watermark(o.MaxThreadsRunning, s.Settings.MaxConnections.Value),
			at:        s.ThreadsAt,
		}
		if !s.ThreadsRunning.Known || l.watermark == 0 {
			return l, false
		}
		// This compares running/watermark of the two servers without dividing.
		if !ok || l.running*busiest.watermark > busiest.running*l.watermark {
			busiest = l
			ok = true
		}
	}
	return busiest, ok
}

// ignoresOrigins reports whether the operator has set aside every origin that could be read. Lag alone then decides.
func ignoresOrigins(t *status.Topology, o Options) bool {
	ignored := false
	for i := range t.Servers {
		s := &t.Servers[i]
		switch {
		case s.Role != status.RoleOrigin:
		case o.leavesOut(s):
			ignored = true
		case s.Up:
			return false
		}
	}
	return ignored
}

// whyLoadIsUnknown explains a missing Threads_running. The argument origin is empty if no origin answers.
func whyLoadIsUnknown(t *status.Topology, origin string) string {
	const message = "Threads_running of the origin is unknown"
	if origin == "" {
		for _, s := range t.Servers {
			if !s.Up {
				return fmt.Sprintf("%s: %s: %s", message, s.Name, s.Error)
			}
		}
		return message + ": no listed server is an origin; add the origin to the config"
	}
	for _, problem := range serverNamed(t, origin).Problems {
		if problem.Kind == status.QueryFails {
			return message + ": " + problem.String()
		}
	}
	return message
}

// serverNamed returns the zero Server if the topology has no server of that name.
func serverNamed(t *status.Topology, name string) status.Server {
	for i := range t.Servers {
		if t.Servers[i].Name == name {
			return t.Servers[i]
		}
	}
	return status.Server{}
}
