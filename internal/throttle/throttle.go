// Package throttle is the admission rule: whether a server should be given more work. It is pure.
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
	MaxThreadsRunning uint64 // 0 is the server's max_connections
	SelectsOnly       bool   // the watermark holds back reads, and not writes
	ExemptApps        []string
	Ignore            []string // servers whose lag and load do not count
}

// Request is one client's question.
type Request struct {
	App    string
	Read   bool
	MaxLag reading.Seconds // 0 or less is the configured one
}

// Watermark is the most threads that may be running on a server.
func Watermark(configured, maxConnections uint64) uint64 { return cmp.Or(configured, maxConnections) }

// Busy reports whether a server is over its watermark.
func Busy(running, configured, maxConnections uint64) bool {
	return running > Watermark(configured, maxConnections)
}

// Decide applies the rule to a snapshot.
func Decide(t *status.Topology, o Options, r Request) status.Admission {
	limit := reading.InSeconds(cmp.Or(o.MaxLag, DefaultMaxLag))
	if r.MaxLag > 0 {
		limit = r.MaxLag
	}
	byLag := decideByLag(t, o.Ignore, limit)
	if slices.Contains(o.ExemptApps, r.App) {
		return status.Admission{Result: status.ThrottleOK, Value: byLag.Value, Threshold: byLag.Threshold, Cause: lag.CauseNone}
	}
	if byLag.Result != status.ThrottleOK || !o.watches(r) || ignoresOrigins(t, o) {
		return byLag
	}
	switch origin, ok := busiestOrigin(t, o); {
	case !ok:
		return status.Admission{Value: byLag.Value, Threshold: byLag.Threshold, Server: origin.name, Message: unknownLoad(t, origin.name)}
	case Busy(origin.running, origin.watermark, 0):
		return status.Admission{
			Result: status.ThrottleBusy, Value: float64(origin.running), Threshold: float64(origin.watermark),
			Message: TooBusy, Server: origin.name, Cause: lag.CauseNone,
		}
	}
	return byLag
}

func (o Options) watches(r Request) bool { return r.Read || !o.SelectsOnly }

func decideByLag(t *status.Topology, ignore []string, limit reading.Seconds) status.Admission {
	a := status.Admission{Result: status.ThrottleOK, Threshold: float64(limit), Cause: lag.CauseNone}
	var worst, unknown *status.Replica
	for i := range t.Replicas {
		r := &t.Replicas[i]
		most := r.Floor.Value
		if r.Lag.Known {
			most = r.Lag.Value + r.Uncertainty.Value
		}
		// The list can be long, so it is searched only for a replica that would change the answer.
		worse, firstUnknown := float64(most) > a.Value, !r.Lag.Known && unknown == nil
		if (!worse && !firstUnknown) || r.Kind == status.KindPipeline || r.Delayed || slices.Contains(ignore, r.Server) {
			continue
		}
		if firstUnknown {
			unknown = r
		}
		if worse {
			worst, a.Value = r, float64(most)
		}
	}
	switch {
	case a.Value > a.Threshold:
		a.Result, a.Server, a.Cause = status.ThrottleLag, worst.Server, worst.Cause
		bound := "up to"
		if !worst.Lag.Known {
			bound = "at least"
		}
		a.Message = fmt.Sprintf("Threshold exceeded: %s is %s %v behind", worst.Server, bound, reading.Seconds(a.Value))
	case unknown != nil:
		a.Result, a.Server, a.Cause = status.ThrottleUnknown, unknown.Server, unknown.Cause
		a.Message = fmt.Sprintf("the lag of %s is unknown: %s", unknown.Server, cmp.Or(serverNamed(t, unknown.Server).Error, unknown.Reason))
	}
	return a
}

// load is one reading of an origin against its watermark.
type load struct {
	name               string
	running, watermark uint64
	at                 time.Time
}

// busiestOrigin leaves out an origin that is down: it may be a former one, and if not, lag is unknown anyway.
func busiestOrigin(t *status.Topology, o Options) (busiest load, ok bool) {
	for i := range t.Servers {
		s := &t.Servers[i]
		if s.Role != status.RoleOrigin || !s.Up || slices.Contains(o.Ignore, s.Name) {
			continue
		}
		l := load{s.Name, s.ThreadsRunning.Value, Watermark(o.MaxThreadsRunning, s.Settings.MaxConnections.Value), s.ThreadsAt}
		if !s.ThreadsRunning.Known || l.watermark == 0 {
			return l, false
		}
		if !ok || l.running*busiest.watermark > busiest.running*l.watermark {
			busiest, ok = l, true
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
		case slices.Contains(o.Ignore, s.Name):
			ignored = true
		case s.Up:
			return false
		}
	}
	return ignored
}

// unknownLoad says why an origin's load is unknown. The name is empty if no origin answers.
func unknownLoad(t *status.Topology, origin string) string {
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

// serverNamed is zero for a name that is not a server's.
func serverNamed(t *status.Topology, name string) status.Server {
	for i := range t.Servers {
		if t.Servers[i].Name == name {
			return t.Servers[i]
		}
	}
	return status.Server{}
}
