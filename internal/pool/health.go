package pool

import (
	"fmt"
	"maps"
	"time"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
)

// DefaultMaxLag is the limit for a check that gives none.
const DefaultMaxLag = 5 * time.Second

// A server leaves the pool the moment that it is over the limit. Only its return is delayed, so that it does not flap.
const (
	// quickReturn is the least time out of the pool. It is enough for a server whose lag is under half the limit.
	quickReturn = 2 * time.Second
	// slowReturn is how long any other server must stay within the limit.
	slowReturn = 10 * time.Second
	// maxRemembered bounds a Judge's memory, since each client may choose a limit of its own.
	maxRemembered = 100_000
)

// Check is a load balancer's question about one server.
type Check struct {
	MaxLag time.Duration
	Keep   int   // If no replica is within the limit, this many stay in.
	Among  Label // These are the replicas that Keep counts.
}

// Result is the kind of an answer.
type Result uint8

// These are the results. A server belongs in the pool only with OK or Kept.
const (
	Unknown Result = iota
	OK
	Kept
	OverLimit
	Recovering
	InMaintenance
)

// AllResults lists every Result.
var AllResults = [...]Result{Unknown, OK, Kept, OverLimit, Recovering, InMaintenance}

var resultNames = reading.Names[Result]{"unknown", "ok", "kept", "over_limit", "recovering", "maintenance"}

func (r Result) String() string { return resultNames[r] }

// IsIn reports whether the server belongs in the pool.
func (r Result) IsIn() bool { return r == OK || r == Kept }

// Health is the answer to a Check.
type Health struct {
	Server  string
	Result  Result
	Ceiling reading.Maybe[reading.Seconds] // This is the most that its lag can be.
	Cause   lag.Cause
	Reason  string // This is empty for a plain OK.
}

// Judge answers the checks of one topology. The zero value is ready. It is not safe for concurrent use.
type Judge struct {
	overAt   map[serverLimit]time.Time // This is when each server was last found over each limit.
	kept     map[keepRule]keptSet
	prunedAt time.Time
}

type serverLimit struct {
	server string
	limit  time.Duration
}

// Check answers for one member of a view. The view's age counts as lag, so an old view never gives a yes that a new one would not.
func (j *Judge) Check(v *View, m *Member, c Check, now time.Time) Health {
	j.prune(now)
	h := Health{Server: m.Name, Result: j.byLag(v, m, c.MaxLag, now), Cause: m.cause}
	if m.unknown == "" {
		h.Ceiling = reading.Some(v.ceilingOf(m, now))
	}
	key := serverLimit{m.Name, c.MaxLag}
	switch {
	case h.Result == OK:
		delete(j.overAt, key)
	case h.Result == OverLimit && len(j.overAt) < maxRemembered:
		j.overAt[key] = now
	}
	isOutByLag := h.Result == OverLimit || h.Result == Recovering
	if isOutByLag && j.keeps(v, m, c, now) {
		h.Result = Kept
	}
	h.Reason = explain(h, m, c)
	return h
}

func (v *View) ceilingOf(m *Member, now time.Time) reading.Seconds {
	return m.ceiling + reading.InSeconds(max(0, now.Sub(v.At)))
}

// byLag is the result without `keep`. It changes nothing.
func (j *Judge) byLag(v *View, m *Member, limit time.Duration, now time.Time) Result {
	ceiling := v.ceilingOf(m, now)
	switch {
	case m.maintenance != nil:
		return InMaintenance
	case m.unknown != "":
		return Unknown
	case ceiling > reading.InSeconds(limit):
		return OverLimit
	}
	wait := slowReturn
	if ceiling <= reading.InSeconds(limit)/2 {
		wait = quickReturn
	}
	overAt, wasOver := j.overAt[serverLimit{m.Name, limit}]
	if wasOver && now.Sub(overAt) < wait {
		return Recovering
	}
	return OK
}

// prune forgets what can no longer change an answer.
func (j *Judge) prune(now time.Time) {
	if j.overAt == nil {
		j.overAt = map[serverLimit]time.Time{}
		j.kept = map[keepRule]keptSet{}
	}
	if now.Sub(j.prunedAt) < slowReturn {
		return
	}
	j.prunedAt = now
	maps.DeleteFunc(j.overAt, func(_ serverLimit, at time.Time) bool { return now.Sub(at) >= slowReturn })
	maps.DeleteFunc(j.kept, func(_ keepRule, set keptSet) bool { return now.Sub(set.at) >= keptLife })
}

func explain(h Health, m *Member, c Check) string {
	switch {
	case h.Result == InMaintenance:
		return "it is " + m.maintenance.String()
	case h.Result == Unknown:
		return "its lag is unknown: " + m.unknown
	case h.Result == OverLimit:
		return fmt.Sprintf("it is up to %v behind, and max_lag is %v", h.Ceiling.Value, c.MaxLag)
	case h.Result == Recovering:
		return fmt.Sprintf("it was over max_lag a moment ago; it returns after %v within it, or after %v if it is under half of it", slowReturn, quickReturn)
	case h.Result == Kept:
		return fmt.Sprintf("kept by keep=%d: it is up to %v behind, but no replica is steadily within max_lag, which is %v", c.Keep, h.Ceiling.Value, c.MaxLag)
	case !m.sourceDeadAt.IsZero():
		return "a server upstream is dead, and it has all that this server is known to have committed"
	case m.hasLost:
		return "it lacks transactions that will never arrive, which is no lag; see `truelag doctor`"
	}
	return ""
}
