package throttle

import (
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/truelag/truelag/internal/status"
)

// Gate is Decide with a memory. Once it has been shut it lets clients through a few at a time, since all those that
// were waiting would at once bring back what shut it. It is not safe for concurrent use.
type Gate struct {
	afterLag  pacer
	afterBusy pacer
	ramp      ramp

	previous load
	admitted float64 // since previous
	service  float64 // requests that the origin finishes each second, smoothed
}

const (
	// After lag, which answers slowly, the rate starts low. At each step it doubles, or halves if lag has risen by more
	// than its noise. A job that is much faster than its replica would otherwise overshoot at every reopening.
	firstRate = 20.0
	mostRate  = 1e7
	rampStep  = 250 * time.Millisecond
	lagNoise  = 0.1

	// After a busy spell the rate is the origin's own, corrected so as to reach this share of the watermark
	// within horizon. A standing queue keeps the origin from idling between readings.
	setPoint  = 0.7
	horizon   = 60 * time.Millisecond
	smoothing = 0.3

	// calm is how long pacing must have refused nobody before it ends.
	calm = 2 * time.Second
)

// Check answers one request.
func (g *Gate) Check(t *status.Topology, o Options, r Request, now time.Time) status.Admission {
	a := Decide(t, o, r)
	if slices.Contains(o.ExemptApps, r.App) {
		return a
	}
	if origin, ok := busiestOrigin(t, o); ok && !origin.at.Equal(g.previous.at) {
		g.steer(origin, now)
	}
	switch ownLimit := r.MaxLag > 0; {
	case a.Result == status.ThrottleBusy:
		if g.afterBusy.start(now) {
			g.afterBusy.set(now, max(g.service, firstRate), burst(g.previous))
		}
	case a.Result != status.ThrottleOK:
		if !ownLimit { // one reader's strict threshold must not slow the others
			g.afterLag.start(now)
			g.ramp = ramp{}
		}
	case (!ownLimit && !g.passesRamp(a.Value, now)) || (o.watches(r) && !g.afterBusy.allow(now)):
		a.Result, a.Message = status.ThrottlePaced, "the gate is reopening gradually; ask again"
	default:
		g.admitted++
	}
	return a
}

// ramp is the rate after lag, as last set. It is zero while lag refuses.
type ramp struct {
	at             time.Time
	perSecond, lag float64
}

func (g *Gate) passesRamp(lag float64, now time.Time) bool {
	if r := &g.ramp; g.afterLag.bucket != nil && now.Sub(r.at) >= rampStep {
		factor := 2.0
		if lag > r.lag+lagNoise {
			factor = 0.5
		}
		*r = ramp{now, min(max(r.perSecond*factor, firstRate), mostRate), lag}
		// A client that waits 100 ms when refused must find that time's tokens saved up.
		g.afterLag.set(now, r.perSecond, int(r.perSecond/10))
	}
	return g.afterLag.allow(now)
}

// steer sets the rate from a new reading. What was admitted and is not running any more has been served.
func (g *Gate) steer(origin load, now time.Time) {
	if elapsed := origin.at.Sub(g.previous.at).Seconds(); origin.name == g.previous.name && elapsed > 0 {
		served := max(0, g.admitted-float64(origin.running)+float64(g.previous.running))
		g.service += smoothing * (served/elapsed - g.service)
	}
	g.previous, g.admitted = origin, 0
	room := setPoint*float64(origin.watermark) - float64(origin.running)
	g.afterBusy.set(now, max(g.service+room/horizon.Seconds(), firstRate), burst(origin))
}

func burst(origin load) int { return 1 + int(origin.watermark/2) }

// pacer is a token bucket that exists from a refusal until calm returns.
type pacer struct {
	bucket  *rate.Limiter
	refused time.Time
}

// start notes a refusal, and reports whether pacing begins with it.
func (p *pacer) start(now time.Time) (begins bool) {
	if p.refused, begins = now, p.bucket == nil; begins {
		p.bucket = rate.NewLimiter(firstRate, 1)
	}
	return begins
}

func (p *pacer) set(now time.Time, perSecond float64, burst int) {
	if p.bucket != nil {
		p.bucket.SetLimitAt(now, rate.Limit(perSecond))
		p.bucket.SetBurstAt(now, burst)
	}
}

func (p *pacer) allow(now time.Time) bool {
	if p.bucket == nil || now.Sub(p.refused) > calm {
		p.bucket = nil
		return true
	}
	if p.bucket.AllowN(now, 1) {
		return true
	}
	p.refused = now
	return false
}
