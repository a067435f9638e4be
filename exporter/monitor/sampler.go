package monitor

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/truelag/truelag/heartbeat"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
)

// samplerOptions is all that a sampler's work depends on.
type samplerOptions struct {
	server.Options
	interval  time.Duration
	heartbeat reading.Maybe[heartbeat.Options]
}

func (o samplerOptions) name() string { return o.Name }

func (o Options) samplings() []samplerOptions {
	all := make([]samplerOptions, len(o.Servers))
	for i, s := range o.Servers {
		all[i] = samplerOptions{s, o.Interval, o.Heartbeat}
	}
	return all
}

// targets are the pipelines' targets, on which only the heartbeat is read. Each goes by its pipeline's name.
func (o Options) targets() (all []samplerOptions) {
	beat := o.Passive().Heartbeat
	for _, p := range o.Pipelines {
		p.Target.Name = p.Name
		if beat.Known {
			all = append(all, samplerOptions{p.Target, o.Interval, beat})
		}
	}
	return all
}

// sampler reads one server.
type sampler struct {
	samplerOptions
	topology     *topology
	log          zerolog.Logger
	goroutines   *group
	connections  *connections
	pollerFaults sync.Map    // the lasting *server.Fault of each poller, by its name
	answers      atomic.Bool // while it does not, only the status poller tries
	needs        atomic.Pointer[lag.Needs]
	pollers      []*poller // The topology's mutex guards the list.
	status       *poller
	load         *poller // Discovery borrows this poller's connection.
	pace         pace
	dating       dating
	// mayBePromoted says that a source is lost, and that only a list of this server's binlog files shows what it has purged.
	mayBePromoted atomic.Bool
	needsPurged   atomic.Bool // A source has been lost since its settings were last read.
	serverFacts
}

// serverFacts are what is known of a server besides its lag. The topology's mutex guards them.
type serverFacts struct {
	info        server.Info
	channels    []reading.Channel
	failure     string
	hasSeenLoss bool // topology.hasLostSource at the last reading
	refuses     bool // The last failure was the server's own reply, so it is alive.
	samples     uint64
	settings    reading.Settings
	threads     uint64
	threadsAt   time.Time
	threadsLife time.Duration
	galera      *reading.Galera
	semiSync    reading.Maybe[reading.SemiSync]

	fewConnections reading.Maybe[status.Problem]
	retentionFault *server.Fault
}

const (
	// These are for figures that cost the server more than a status reading and matter less.
	slowPeriod     = time.Second
	loadPeriod     = 5 * time.Second
	settingsPeriod = 15 * time.Second
)

func newSampler(t *topology, o samplerOptions) *sampler {
	s := &sampler{samplerOptions: o, topology: t, log: t.log.With().Str("server", o.Name).Logger(), goroutines: newGroup(), connections: newConnections(o.Options)}
	s.needs.Store(&lag.Needs{})
	return s
}

func startTargetSampler(t *topology, o samplerOptions) *sampler {
	s := newSampler(t, o)
	s.answers.Store(true) // there is no status poller to say so
	s.openHeartbeat(o.heartbeat.Value, o.inStep(lag.WorkInterval))
	return s
}

func startSampler(t *topology, o samplerOptions) *sampler {
	s := newSampler(t, o)
	slow, quick := o.inStep(slowPeriod), o.inStep(lag.WorkInterval)

	s.status = &poller{name: "status", group: statusGroup, ask: s.readStatus, failed: s.statusFailed, due: s.positionPeriod}
	s.open(o.interval, s.status)
	s.open(o.interval, &poller{name: "binlog", group: binlogGroup, ask: s.readBinlogFile, due: s.when(func(n lag.Needs) time.Duration {
		return cmp.Or(onlyIf(n.Offsets, s.positionPeriod()), onlyIf(n.Binlog, slow))
	})})
	s.open(quick, &poller{name: "applier", group: readingGroup, ask: s.readApplier, due: s.when(func(n lag.Needs) time.Duration {
		return cmp.Or(onlyIf(n.Work, quick), onlyIf(s.dating.needsCommitTimes.Load(), slow))
	})})
	s.load = &poller{name: "load", group: readingGroup, ask: s.loadReader(), due: s.when(func(n lag.Needs) time.Duration {
		return cmp.Or(onlyIf(n.Origin && t.throttle.askedWithin(slowPeriod), throttlePeriod), onlyIf(s.needsPurged.Load(), quick), s.restingLoadPeriod())
	})}
	s.open(quick, s.load)
	if beat, ok := o.heartbeat.Get(); ok {
		s.openHeartbeat(beat, quick)
	}
	s.openGaleraPoller()
	s.openOldestBinlogPoller()
	s.openBinlogEndPoller()
	return s
}

// inStep rounds a period up to whole intervals, because waking the process costs more than a reading does.
func (o samplerOptions) inStep(period time.Duration) time.Duration {
	return (period + o.interval - 1).Truncate(o.interval)
}

func onlyIf(needed bool, period time.Duration) time.Duration {
	if !needed {
		return 0
	}
	return period
}

func (s *sampler) when(period func(lag.Needs) time.Duration) func() time.Duration {
	return func() time.Duration { return onlyIf(s.answers.Load(), period(*s.needs.Load())) }
}

// setNeeds needs the topology's mutex.
func (s *sampler) setNeeds(needs lag.Needs) {
	switch {
	case needs != *s.needs.Load():
		s.needs.Store(new(needs))
		s.wakePollers()
	case (needs.Origin || needs.Binlog) && s.topology.throttle.askedWithin(slowPeriod):
		s.wakePollers()
	}
}

func (s *sampler) options() samplerOptions { return s.samplerOptions }

func (s *sampler) stop() {
	s.goroutines.stop()
	s.connections.close()
}

// keep records the outcome of a question, if it succeeded.
func (s *sampler) keep(err error, record func(*lag.Tracker)) error {
	if err == nil {
		s.topology.track(record)
	}
	return err
}

func (s *sampler) readStatus(ctx context.Context, c *server.Conn) error {
	read := c.Sample
	if s.heartbeat.Value.Write {
		read = c.Status // the writer must learn at once that its server has become a replica
	}
	reading, err := read(ctx)
	return s.keep(err, func(t *lag.Tracker) {
		s.fitConnections(c)
		if !s.answers.Swap(true) {
			s.wakePollers()
		}
		s.recordPeak(reading.Channels)
		s.info, s.channels, s.failure = c.Info, reading.Channels, ""
		s.galera = reading.Galera
		s.notePossiblePromotion(c)
		s.samples++
		for i := range reading.Channels {
			reading.Channels[i].Checkpoint = s.settings.Checkpoint.Duration()
		}
		t.Observe(s.Name, reading)
		s.adjustPaces()
		s.planDating()
	})
}

// notePossiblePromotion needs the topology's mutex.
func (s *sampler) notePossiblePromotion(c *server.Conn) {
	if s.topology.hasLostSource && !s.hasSeenLoss {
		s.needsPurged.Store(true)
		s.wakePollers()
	}
	s.hasSeenLoss = s.topology.hasLostSource
	isPossible := s.topology.hasLostSource && c.Flavor == server.MariaDB && c.LogsBinlog() && len(s.channels) > 0
	if s.mayBePromoted.Swap(isPossible) != isPossible {
		s.wakePollers()
	}
}

// fitConnections keeps the pollers within the account's limit. It needs the topology's mutex.
func (s *sampler) fitConnections(c *server.Conn) {
	readers := BinlogReaders(s.needs.Load().Origin, s.topology.configured.Inspect, len(s.topology.pipelines))
	budget := ConnectionBudget(c.ConnectionLimit(), readers)
	if s.connections.budget.Swap(int64(budget)) != int64(budget) {
		s.wakePollers()
	}
	s.fewConnections = reading.Maybe[status.Problem]{}
	if c.ConnectionLimit() > 0 && (budget > 0 || s.connections.refused.Load()) {
		s.fewConnections = reading.Some(FewConnections(c))
	}
}

func (s *sampler) statusFailed(fault *server.Fault) {
	s.answers.Store(false)
	s.pace.isClose.Store(false)
	s.topology.track(func(*lag.Tracker) { s.failure, s.refuses = fault.Detail(), server.Errno(fault) != 0 })
}

func (s *sampler) readBinlogFile(ctx context.Context, c *server.Conn) error {
	at, read, err := c.BinlogFile(ctx)
	return s.keep(err, func(t *lag.Tracker) { t.ObserveFile(s.Name, at, read) })
}

func (s *sampler) readApplier(ctx context.Context, c *server.Conn) error {
	if s.needs.Load().Work {
		if err := s.readWork(ctx, c); err != nil {
			return err
		}
	}
	if s.dating.needsCommitTimes.Load() {
		return s.readCommitTimes(ctx, c)
	}
	return nil
}

func (s *sampler) readWork(ctx context.Context, c *server.Conn) error {
	var channels []string
	s.topology.track(func(*lag.Tracker) {
		for _, channel := range s.channels {
			channels = append(channels, channel.Name)
		}
	})
	work, err := c.Work(ctx, channels)
	return s.keep(err, func(t *lag.Tracker) { t.ObserveWork(s.Name, work, time.Now()) })
}

// restingLoadPeriod is how often Threads_running is read while nobody asks the throttle, whose first answer rests on it.
func (s *sampler) restingLoadPeriod() time.Duration {
	if s.needs.Load().Origin {
		return s.inStep(slowPeriod)
	}
	return s.inStep(loadPeriod)
}

func (s *sampler) loadReader() func(context.Context, *server.Conn) error {
	var settingsAt time.Time
	var semiSyncPlugin string
	var hasSemiSync bool
	return func(ctx context.Context, c *server.Conn) error {
		threads, err := c.ThreadsRunning(ctx)
		err = s.keep(err, func(*lag.Tracker) {
			s.threads, s.threadsAt, s.threadsLife = threads, time.Now(), lag.Expiry(s.restingLoadPeriod())
		})
		// What a replica has purged is among its settings, and decides whether the others can follow it.
		needsSettings := s.needsPurged.Swap(false) || time.Since(settingsAt) >= settingsPeriod
		if err == nil && needsSettings {
			semiSyncPlugin, err = s.readSettings(ctx, c)
		}
		// Whether semi-sync has been switched on is asked only as often as the settings are.
		if err == nil && (needsSettings || hasSemiSync) {
			hasSemiSync, err = s.readSemiSync(ctx, c, semiSyncPlugin)
		}
		if err == nil && needsSettings {
			settingsAt = time.Now()
		}
		return err
	}
}

func (s *sampler) readSettings(ctx context.Context, c *server.Conn) (semiSyncPlugin string, err error) {
	settings, retention, err := c.Settings(ctx)
	return settings.SemiSyncPlugin, s.keep(err, func(t *lag.Tracker) {
		s.settings = settings
		s.retentionFault = retention.Unknown
		t.ObserveRetention(s.Name, retention.Retention)
	})
}

func (s *sampler) openHeartbeat(o heartbeat.Options, period time.Duration) {
	readerOn := perConnection(o, heartbeat.NewReader)
	s.open(period, &poller{
		name: "heartbeat", group: readingGroup,
		due: s.when(func(lag.Needs) time.Duration { return period }),
		ask: func(ctx context.Context, c *server.Conn) error {
			beats, read, err := readerOn(c).Read(ctx)
			return s.keep(err, func(t *lag.Tracker) { t.ObserveBeats(s.Name, beats, read) })
		},
	})
	if !o.Write {
		return
	}
	writerOn := perConnection(o, heartbeat.NewWriter)
	s.open(o.Interval, &poller{
		name: "heartbeat writer", group: binlogGroup,
		due: s.when(func(n lag.Needs) time.Duration { return onlyIf(n.Beat, o.Interval) }),
		ask: func(ctx context.Context, c *server.Conn) error { return writerOn(c).Write(ctx) },
	})
}

// perConnection keeps a heartbeat's reader or writer for as long as its poller stays on one connection.
func perConnection[T any](o heartbeat.Options, create func(heartbeat.Options, *server.Conn) T) func(*server.Conn) T {
	var conn *server.Conn
	var kept T
	return func(c *server.Conn) T {
		if c != conn {
			conn, kept = c, create(o, c)
		}
		return kept
	}
}

// describe needs the topology's mutex.
func (s *sampler) describe(now time.Time) status.Server {
	tracker := s.topology.tracker
	d := status.Server{Name: s.Name, Address: s.Address, Up: tracker.Up(s.Name, now), Samples: s.samples, Settings: s.settings}
	if !d.Up {
		d.Error = cmp.Or(s.failure, "it does not answer")
	}
	if s.samples == 0 {
		return d
	}
	d.Flavor, d.Version, d.Role = string(s.info.Flavor), s.info.Version.String(), status.RoleReplica
	standing := tracker.MemberStatus(s.Name, now)
	switch {
	case standing.Origin:
		d.Role = status.RoleOrigin
	case standing.Followed:
		d.Role = status.RoleIntermediate
	}
	d.Lost = standing.Lost
	if d.Up {
		d.Problems = s.problems(standing.Followed)
		d.Galera = s.galera
	}
	if d.Up && now.Sub(s.threadsAt) <= s.threadsLife {
		d.ThreadsRunning, d.ThreadsAt = reading.Some(s.threads), s.threadsAt
		d.SemiSync = s.semiSync // it is read with Threads_running
	}
	return d
}

// problems needs the topology's mutex. Retention matters only on a server that is followed.
func (s *sampler) problems(followed bool) (all []status.Problem) {
	for _, value := range s.pollerFaults.Range {
		fault := value.(*server.Fault)
		all = append(all, status.Problem{Kind: status.QueryFails, What: fault.What(), Fix: fault.Fix})
	}
	// Several pollers may fail to log in for one reason.
	slices.SortFunc(all, func(a, b status.Problem) int { return cmp.Compare(a.What, b.What) })
	all = slices.Compact(all)
	if s.fewConnections.Known {
		all = append(all, s.fewConnections.Value)
	}
	if problem, ok := s.dating.problem(); ok {
		all = append(all, problem)
	}
	if followed && s.retentionFault != nil {
		all = append(all, UnknownRetention(s.retentionFault))
	}
	return all
}

// UnknownRetention is the problem of a server that would not say how long it keeps its binlog.
func UnknownRetention(fault *server.Fault) status.Problem {
	return status.Problem{Kind: status.RetentionUnknown, What: "its replicas' binlog headroom is unknown: " + fault.What(), Fix: fault.Fix}
}
