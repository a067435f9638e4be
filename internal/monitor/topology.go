package monitor

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/snapshot"
)

// topology joins the samplers of one list of servers to the tracker that rules on them.
type topology struct {
	name    string
	log     zerolog.Logger
	ruler   *crew
	picture atomic.Pointer[picture]

	mu       sync.Mutex // guards what follows, and each sampler's facts; never held while a server is asked
	tracker  *lag.Tracker
	samplers []*sampler
}

type picture struct {
	snapshot.Topology
	at time.Time
}

// pictureLife bounds both how stale a snapshot is and how often callers can have one made.
const pictureLife = 10 * time.Millisecond

func newTopology(name string, log zerolog.Logger) *topology {
	return &topology{name: name, log: log.With().Str("topology", name).Logger(), tracker: lag.NewTracker(), ruler: newCrew()}
}

func (t *topology) apply(o Options) {
	t.ruler.stop()
	wanted := o.samplings()
	samplers := retain(t.samplers, wanted)

	t.mu.Lock()
	defer t.mu.Unlock()
	beat := o.Heartbeat.Value
	t.tracker.Configure(lag.Options{Interval: o.Interval, BeatInterval: beat.Interval, BeatsInUTC: beat.UTC || beat.Write}, o.names())
	for i := range samplers {
		if samplers[i] == nil {
			samplers[i] = startSampler(t, wanted[i])
		}
	}
	t.samplers = samplers
	t.picture.Store(&picture{})
	// Half an interval on, this round's readings are in.
	t.ruler = newCrew()
	t.ruler.every(o.Interval, o.Interval/2, func(context.Context) { t.tick() })
}

func (t *topology) close() {
	t.ruler.stop()
	retain(t.samplers, []sampling(nil))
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

func (t *topology) snapshot() snapshot.Topology {
	if p := t.picture.Load(); time.Since(p.at) < pictureLife {
		return p.Topology
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.paint().Topology
}

func (t *topology) paint() *picture {
	now := time.Now()
	if p := t.picture.Load(); now.Sub(p.at) < pictureLife {
		return p
	}
	verdicts := t.tracker.Rule(now)
	p := &picture{at: now, Topology: snapshot.Topology{
		Name: t.name, HeartbeatStale: t.tracker.HeartbeatStale(now),
		Replicas: make([]snapshot.Replica, len(verdicts)), Pipelines: []snapshot.Pipeline{},
	}}
	for _, s := range t.samplers {
		p.Servers = append(p.Servers, s.describe(now))
	}
	for i, v := range verdicts {
		p.Replicas[i] = snapshot.Replica{Server: v.Server, Channel: v.Channel, Kind: snapshot.KindNative, Source: v.Source, Ruling: v.Ruling}
	}
	t.picture.Store(p)
	return p
}

func (t *topology) episodes() (episodes []snapshot.Episode) {
	t.track(func(tracker *lag.Tracker) {
		for _, e := range tracker.Episodes() {
			episodes = append(episodes, snapshot.Episode{Topology: t.name, Episode: e})
		}
	})
	return episodes
}
