package monitor

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/maintenance"
	"github.com/truelag/truelag/internal/status"
)

// topology joins the samplers of one list of servers to the tracker that evaluates their readings.
type topology struct {
	name       string
	log        zerolog.Logger
	ticker     *group
	cached     atomic.Pointer[cachedStatus]
	throttle   throttleState
	ignored    *Overrides
	inspectors inspectors
	discoverer *discoverer
	memory     memory
	pool       poolState

	mu        sync.Mutex // guards what follows, and each sampler's facts; never held while a server is asked
	tracker   *lag.Tracker
	samplers  []*sampler
	targets   []*sampler
	pipelines []*pipeline

	hasLostSource bool // some replica cannot get at its source, so an operator may be choosing a new one

	configured  status.Configured
	labels      labelling
	discovery   status.Discovery
	maintenance maintenance.Schedule
	planned     plannedEpisodes
}

// cachedStatus is a status, and how long it may be served.
type cachedStatus struct {
	status.Topology
	at, expires time.Time
}

// A status is served for statusLife, or for restFactor times as long as it took to make. So however often callers
// ask about a large topology, they leave the mutex to the samplers most of the time.
const (
	statusLife    = 10 * time.Millisecond
	restFactor    = 4
	maxStatusLife = 100 * time.Millisecond
)

func newTopology(name string, log zerolog.Logger, ignored *Overrides) *topology {
	return &topology{name: name, log: log.With().Str("topology", name).Logger(), tracker: lag.NewTracker(), ticker: newGroup(), ignored: ignored}
}

// apply starts and stops samplers and pipelines so that they match the options. Those whose options are the same keep running.
func (t *topology) apply(o Options) {
	var before []status.Pipeline
	for _, p := range t.pipelines {
		before = append(before, p.describe())
	}
	wanted, wantedTargets := o.samplings(), o.targets()
	pipelines := retain(t.pipelines, o.Pipelines, pipelineName) // first, since one may take a while to finish its batch
	t.ticker.stop()
	samplers, targets := retain(t.samplers, wanted, samplerOptions.name), retain(t.targets, wantedTargets, samplerOptions.name)
	t.throttle.configure(o.Throttle)
	defer t.inspectors.configure(t, o)

	t.mu.Lock()
	defer t.mu.Unlock()
	t.followRenames(o)
	t.warnOfDropped(t.tracker.FaultsOutside(o.members(), time.Now()))
	o.Configure(t.tracker, o.Interval)
	t.restore()
	t.maintenance.Interval = o.Interval
	t.memory.members.Store(int64(len(o.Servers) + len(o.Pipelines)))
	t.configured = o.configured()
	t.labels = newLabelling(o)
	t.ticker = newGroup()
	t.samplers = fill(samplers, func(i int) *sampler { return startSampler(t, wanted[i]) })
	t.targets = fill(targets, func(i int) *sampler { return startTargetSampler(t, wantedTargets[i]) })
	t.pipelines = fill(pipelines, func(i int) *pipeline { return startPipeline(t, o.Pipelines[i], before) })
	for _, p := range t.pipelines {
		t.ticker.every(o.Interval, p.observe)
	}
	t.cached.Store(&cachedStatus{})
	// It records one round's readings while the next round's are in flight.
	t.ticker.every(o.Interval, func(context.Context) { t.tick() })
}

func (t *topology) close() {
	t.discoverer.goroutine.stop()
	t.inspectors.configure(t, Options{})
	t.ticker.stop() // first, or a pipeline that is being stopped would be remembered as broken
	retain(t.pipelines, nil, pipelineName)
	retain(slices.Concat(t.samplers, t.targets), nil, samplerOptions.name)
}

// track calls use with the mutex held.
func (t *topology) track(use func(*lag.Tracker)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	use(t.tracker)
}

// tick records the status whether or not anyone asks, tells the samplers which readings are needed, and logs new episodes.
func (t *topology) tick() {
	var begun []lag.Episode
	t.track(func(tracker *lag.Tracker) {
		now := time.Now()
		current := t.buildStatus(now, tracker.Record(now))
		t.notePlannedEpisodes(&current.Topology, now)
		for _, s := range t.samplers {
			s.setNeeds(tracker.Needs(s.Name, now))
			tracker.ExplainOutage(s.Name, s.failure)
		}
		t.memory.noteProgress(tracker)
		begun = tracker.NewEpisodes()
	})
	for _, e := range begun {
		t.logEpisode(e)
	}
}

func (t *topology) logEpisode(e lag.Episode) {
	if e.Kind == lag.OutageEpisode {
		t.log.Warn().Str("episode", e.ID).Str("server", e.Server).Str("reason", e.Reason).Msg("server is unreachable")
		return
	}
	event := t.log.Warn().Str("episode", e.ID).Str("server", e.Server).Str("channel", e.Channel).Stringer("cause", e.Cause)
	if peak, ok := e.Peak.Get(); ok {
		event.Stringer("lag", peak)
	}
	if e.Reason != "" {
		event.Str("reason", e.Reason)
	}
	if e.Transaction != "" {
		event.Str("transaction", e.Transaction)
	}
	if e.Blocker != 0 {
		event.Uint64("blocker", e.Blocker)
	}
	if anomaly, ok := e.Anomaly.Get(); ok {
		event.Stringer("anomaly", anomaly).Msg("Seconds_Behind is misleading")
	} else {
		event.Msg("replica is behind or broken")
	}
}

// current returns the cached status, or a new one if that has expired.
func (t *topology) current() *cachedStatus {
	if p := t.cached.Load(); time.Now().Before(p.expires) {
		return p
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if p := t.cached.Load(); time.Now().Before(p.expires) {
		return p // made while this caller waited
	}
	return t.refresh()
}

// refresh builds a status between two ticks, which changes no history and no episode. It needs the mutex.
func (t *topology) refresh() *cachedStatus {
	now := time.Now()
	return t.buildStatus(now, t.tracker.Evaluate(now))
}

// buildStatus joins the channels' statuses with the servers' facts and the pipelines' gauges, and caches the result.
// It needs the mutex.
func (t *topology) buildStatus(now time.Time, channels []lag.ChannelStatus) *cachedStatus {
	p := &cachedStatus{at: now, Topology: status.Topology{
		Name: t.name, Configured: t.configured, HeartbeatStale: t.tracker.HeartbeatStale(now), Inspections: t.inspectors.describe(),
		Servers: make([]status.Server, len(t.samplers)), Pipelines: make([]status.Pipeline, len(t.pipelines)),
	}}
	for i, s := range t.samplers {
		p.Servers[i] = s.describe(now)
		t.describeFromMemory(&p.Servers[i], now)
	}
	for i, pipeline := range t.pipelines {
		p.Pipelines[i] = pipeline.describe()
	}
	p.Replicas = replicas(channels, p.Pipelines)
	t.addPositions(&p.Topology)
	t.hasLostSource = t.showsLostSource(&p.Topology, now)
	t.labels.addTo(&p.Topology)
	p.Discovery = t.discovery
	t.applyMaintenance(&p.Topology, now)
	p.Throttle = t.throttle.describe(&p.Topology, t.ignored)
	p.expires = now.Add(min(max(statusLife, restFactor*time.Since(now)), maxStatusLife))
	t.cached.Store(p)
	return p
}

func (t *topology) episodes() (episodes []status.Episode) {
	t.track(func(tracker *lag.Tracker) {
		inspections := t.inspectors.describe()
		kept := tracker.Episodes()
		episodes = make([]status.Episode, 0, len(kept)) // Growing it would hold the mutex longer.
		for _, e := range kept {
			episodes = append(episodes, status.Episode{
				Topology: t.name, Labels: t.labels.of(e.Server), Episode: e, Culprit: t.culprit(e, inspections), Maintenance: t.planned.of(e.ID),
			})
		}
	})
	return episodes
}
