package throttle

import (
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/truelag/truelag/internal/status"
)

// Gate answers as Decide does, but also refuses writes while a replica's backlog is too long. After a refusal for lag or load
// it admits clients a few at a time, because all the waiting clients together would at once bring that back.
// It is not safe for concurrent use.
type Gate struct {
	forecast     forecast
	writeRefused time.Time // This is the last time that a write of normal priority was told to wait.

	afterLag  pacer
	afterBusy pacer
	ramp      ramp

	previous    originLoad // This is the last reading of the busiest origin.
	admitted    float64    // This counts the requests admitted since that reading.
	serviceRate float64    // This is how many requests the origin finishes each second, smoothed.
}

const (
	// Lag reacts slowly to load, so after a refusal for lag the rate starts at minRate requests a second. At each rampStep it
	// doubles, or halves if the lag has risen by more than lagNoise seconds. Without this, a job that is much faster than its
	// replica would overshoot at every reopening.
	minRate  = 20.0
	maxRate  = 1e7
	rampStep = 250 * time.Millisecond
	lagNoise = 0.1

	// After a refusal for load, the rate is the origin's own service rate, corrected so that Threads_running reaches targetShare of
	// the watermark within correctionTime. The resulting short queue keeps the origin busy between readings.
	targetShare    = 0.7
	correctionTime = 60 * time.Millisecond
	smoothing      = 0.3

	// pacingEndsAfter is how long a pacer must have refused nobody before it stops pacing.
	pacingEndsAfter = 2 * time.Second

	// lowPriorityWait is how long clients of low priority are denied after another client has been told to wait. It is freno's.
	lowPriorityWait = time.Second
)

// Check answers one request.
func (g *Gate) Check(t *status.Topology, o Options, r Request, now time.Time) status.Admission {
	a := Decide(t, o, r)
	if slices.Contains(o.ExemptApps, r.App) || a.Result == status.ThrottleDenied {
		return a
	}
	if r.LowPriority && now.Sub(g.writeRefused) < lowPriorityWait {
		return overrule(a, status.ThrottleDenied, "App denied: it has low priority, and other apps are being throttled")
	}
	a = g.pace(a, t, o, r, now)
	if !r.Read {
		g.forecast.lastYes = time.Time{}
		if a.Result == status.ThrottleOK {
			g.forecast.lastYes = now
		}
	}
	mustWait := a.Result != status.ThrottleOK && a.Result != status.ThrottleUnknown
	if mustWait && !r.Read && !r.LowPriority {
		g.writeRefused = now
	}
	return a
}

// pace notes a refusal of Decide, or adds one of its own.
func (g *Gate) pace(a status.Admission, t *status.Topology, o Options, r Request, now time.Time) status.Admission {
	origin, ok := busiestOrigin(t, o)
	if ok && !origin.at.Equal(g.previous.at) {
		g.updateBusyRate(origin, now)
	}
	tooLong := g.forecast.overLimit(o.maxLag(), now)
	switch {
	case a.Result == status.ThrottleBusy:
		began := g.afterBusy.noteRefusal(now)
		if began {
			g.afterBusy.setRate(now, max(g.serviceRate, minRate), burst(g.previous))
		}
	case a.Result != status.ThrottleOK:
		// One reader's own strict limit must not slow the other clients.
		if !r.hasOwnLimit() {
			g.afterLag.noteRefusal(now)
			g.ramp = ramp{}
		}
	case tooLong != nil && !r.Read:
		a = overrule(a, status.ThrottlePaced, tooLong.describe(o.maxLag(), now))
		a.Server = tooLong.server
	case !g.passesPacers(o, r, a.Value, now):
		a = overrule(a, status.ThrottlePaced, "the gate is reopening gradually; ask again")
	default:
		g.admitted++
	}
	return a
}

func (r Request) hasOwnLimit() bool { return r.MaxLag > 0 }

// passesPacers takes a token from each pacer that applies to the request.
func (g *Gate) passesPacers(o Options, r Request, lag float64, now time.Time) bool {
	if !r.hasOwnLimit() && !g.passesRamp(lag, now) {
		return false
	}
	return !o.limitsThreadsFor(r) || g.afterBusy.allow(now)
}

// ramp is the last step of the reopening after lag: its time, the rate that it set, and the lag at that time. It is zero while
// requests are refused for lag.
type ramp struct {
	at             time.Time
	perSecond, lag float64
}

func (g *Gate) passesRamp(lag float64, now time.Time) bool {
	r := &g.ramp
	if g.afterLag.bucket != nil && now.Sub(r.at) >= rampStep {
		factor := 2.0
		if lag > r.lag+lagNoise {
			factor = 0.5
		}
		perSecond := min(max(r.perSecond*factor, minRate), maxRate)
		*r = ramp{at: now, perSecond: perSecond, lag: lag}
		// A client that waits 100 ms when refused must find that time's tokens saved up.
		g.afterLag.setRate(now, r.perSecond, int(r.perSecond/10))
	}
	return g.afterLag.allow(now)
}

// updateBusyRate sets the rate from a new reading. A request that was admitted and is no longer running has been served.
func (g *Gate) updateBusyRate(origin originLoad, now time.Time) {
	elapsed := origin.at.Sub(g.previous.at).Seconds()
	if origin.name == g.previous.name && elapsed > 0 {
		served := max(0, g.admitted-float64(origin.running)+float64(g.previous.running))
		g.serviceRate += smoothing * (served/elapsed - g.serviceRate)
	}
	g.previous = origin
	g.admitted = 0
	room := targetShare*float64(origin.watermark) - float64(origin.running)
	g.afterBusy.setRate(now, max(g.serviceRate+room/correctionTime.Seconds(), minRate), burst(origin))
}

func burst(origin originLoad) int { return 1 + int(origin.watermark/2) }

// pacer is a token bucket that exists from a refusal until pacingEndsAfter has passed without another.
type pacer struct {
	bucket      *rate.Limiter
	lastRefusal time.Time
}

// noteRefusal records a refusal, and reports whether pacing begins with it.
func (p *pacer) noteRefusal(now time.Time) bool {
	p.lastRefusal = now
	if p.bucket != nil {
		return false
	}
	p.bucket = rate.NewLimiter(minRate, 1)
	return true
}

func (p *pacer) setRate(now time.Time, perSecond float64, burst int) {
	if p.bucket != nil {
		p.bucket.SetLimitAt(now, rate.Limit(perSecond))
		p.bucket.SetBurstAt(now, burst)
	}
}

func (p *pacer) allow(now time.Time) bool {
	if p.bucket == nil || now.Sub(p.lastRefusal) > pacingEndsAfter {
		p.bucket = nil
		return true
	}
	if p.bucket.AllowN(now, 1) {
		return true
	}
	p.lastRefusal = now
	return false
}
