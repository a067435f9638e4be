package monitor

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/status"
)

// topology joins the samplers of one list of servers to the tracker that rules on them.
type topology struct {
	name       string
	log        zerolog.Logger
	ruler      *crew
	picture    atomic.Pointer[picture]
	gate       gate
	ignored    *Overrides
	inspectors inspectors

	mu        sync.Mutex // guards what follows, and each sampler's facts; never held while a server is asked
	tracker   *lag.Tracker
	samplers  []*sampler
	targets   []*sampler
	pipelines []*pipeline

	configured status.Configured
}

type picture struct {
	status.Topology
	at, expires time.Time
}

// A picture is served for pictureLife, or for restFactor times as long as it took to make. So however often callers
// ask about a large topology, they leave the mutex to the samplers most of the time.
const (
	pictureLife     = 10 * time.Millisecond
	restFactor      = 4
	mostPictureLife = 100 * time.Millisecond
)

func newTopology(name string, log zerolog.Logger, ignored *Overrides) *topology {
	return &topology{name: name, log: log.With().Str("topology", name).Logger(), tracker: lag.NewTracker(), ruler: newCrew(), ignored: ignored}
}

func (t *topology) apply(o Options) {
	var before []status.Pipeline
	for _, p := range t.pipelines {
		before = append(before, p.describe())
	}
	wanted, wantedTargets := o.samplings(), o.targets()
	pipelines := retain(t.pipelines, o.Pipelines, pipelineName) // first, since one may take a while to finish its batch
	t.ruler.stop()
	samplers, targets := retain(t.samplers, wanted, sampling.name), retain(t.targets, wantedTargets, sampling.name)
	t.gate.configure(o.Throttle)
	defer t.inspectors.configure(t, o)

	t.mu.Lock()
	defer t.mu.Unlock()
	o.Configure(t.tracker, o.Interval)
	t.configured = o.configured()
	t.ruler = newCrew()
	t.samplers = fill(samplers, func(i int) *sampler { return startSampler(t, wanted[i]) })
	t.targets = fill(targets, func(i int) *sampler { return startTargetSampler(t, wantedTargets[i]) })
	t.pipelines = fill(pipelines, func(i int) *pipeline { return startPipeline(t, o.Pipelines[i], before) })
	for _, p := range t.pipelines {
		t.ruler.every(o.Interval, p.observe)
	}
	t.picture.Store(&picture{})
	// It rules on one round's readings while the next round's are in flight.
	t.ruler.every(o.Interval, func(context.Context) { t.tick() })
}

func (t *topology) close() {
	t.inspectors.configure(t, Options{})
	retain(t.pipelines, nil, pipelineName)
	t.ruler.stop()
	retain(slices.Concat(t.samplers, t.targets), nil, sampling.name)
}

func (t *topology) track(use func(*lag.Tracker)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	use(t.tracker)
}

// tick rules whether or not anyone asks, tells the samplers what is needed, and logs what has begun.
func (t *topology) tick() {
	var begun []lag.Episode
	t.track(func(tracker *lag.Tracker) {
		now := t.paint().at
		for _, s := range t.samplers {
			needs := tracker.Needs(s.Name, now)
			s.needs.Store(&needs)
		}
		begun = tracker.NewEpisodes()
	})
	for _, e := range begun {
		t.logEpisode(e)
	}
}

func (t *topology) logEpisode(e lag.Episode) {
	event := t.log.Warn().Str("server", e.Server).Str("channel", e.Channel).Stringer("cause", e.Cause)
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

func (t *topology) current() *picture {
	if p := t.picture.Load(); time.Now().Before(p.expires) {
		return p
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if p := t.picture.Load(); time.Now().Before(p.expires) {
		return p // made while this caller waited
	}
	return t.paint()
}

// paint needs the mutex.
func (t *topology) paint() *picture {
	now := time.Now()
	verdicts := t.tracker.Evaluate(now)
	p := &picture{at: now, Topology: status.Topology{
		Name: t.name, Configured: t.configured, HeartbeatStale: t.tracker.HeartbeatStale(now), Inspections: t.inspectors.describe(),
		Servers: make([]status.Server, len(t.samplers)), Pipelines: make([]status.Pipeline, len(t.pipelines)),
	}}
	for i, s := range t.samplers {
		p.Servers[i] = s.describe(now)
	}
	for i, pipeline := range t.pipelines {
		p.Pipelines[i] = pipeline.describe()
	}
	p.Replicas = replicas(verdicts, p.Pipelines)
	p.Throttle = t.gate.describe(&p.Topology, t.ignored)
	p.expires = now.Add(min(max(pictureLife, restFactor*time.Since(now)), mostPictureLife))
	t.picture.Store(p)
	return p
}

func replicas(verdicts []lag.ChannelStatus, pipelines []status.Pipeline) []status.Replica {
	all := make([]status.Replica, 0, len(verdicts))
	for _, v := range verdicts {
		r := status.Replica{Server: v.Server, Channel: v.Channel, Kind: status.KindNative, Source: v.Source, ReplicaStatus: v.ReplicaStatus}
		if i := slices.IndexFunc(pipelines, func(p status.Pipeline) bool { return p.Name == v.Server }); i >= 0 {
			if pipelines[i].State == status.PipelineStandby {
				continue // its owner reports the lag
			}
			if r.Kind = status.KindPipeline; !r.Floor.Known {
				r.Reason = cmp.Or(pipelines[i].Error, r.Reason)
			}
		}
		all = append(all, r)
	}
	return all
}

func (t *topology) episodes() (episodes []status.Episode) {
	t.track(func(tracker *lag.Tracker) {
		inspections := t.inspectors.describe()
		for _, e := range tracker.Episodes() {
			episodes = append(episodes, status.Episode{Topology: t.name, Episode: e, Culprit: inspections.Explain(e)})
		}
	})
	return episodes
}
