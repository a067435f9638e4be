package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
)

// Invariant is something that must hold after every evaluation.
type Invariant string

// The invariants.
const (
	LagWithinBounds   Invariant = "the true lag is within the uncertainty, and above the floor"
	NoFalseHealth     Invariant = "a replica that lacks a commit is not healthy, unless that is reported as lost"
	NoFalseAlarm      Invariant = "a replica that has all that it will get is not behind or diverged"
	OnlyPromotedWrite Invariant = "the heartbeat and a pipeline choose only an origin"
	Expectation       Invariant = "the script's expectations hold"
)

// Violation is an invariant that did not hold.
type Violation struct {
	Invariant Invariant
	Server    string
	Detail    string
}

func (v *Violation) Error() string {
	return fmt.Sprintf("not so: %s: %s: %s", v.Invariant, v.Server, v.Detail)
}

func (w *world) violate(invariant Invariant, s *server, format string, args ...any) {
	if w.violation == nil {
		w.violation = &Violation{invariant, s.name, fmt.Sprintf(format, args...)}
	}
}

func describe(v *lag.ChannelStatus) string {
	return fmt.Sprintf("truelag says %s, %s, lag %s ± %s, floor %s, by %s, lost %s %q",
		v.State, v.Cause, spell(v.Lag), spell(v.Uncertainty), spell(v.Floor), v.Method, spell(v.Lost), v.Reason)
}

func (w *world) checkInvariants() {
	for _, s := range w.servers {
		s.everDiverged = s.everDiverged || w.holdsDropped(s)
		if w.isListening() {
			w.updateKnowledge(s)
		} else {
			s.unsettle()
		}
	}
	for i := range w.verdicts {
		v := &w.verdicts[i]
		s := w.server(v.Server)
		c := s.channel(v.Channel)
		if c == nil {
			continue
		}
		path := append(upstream(s, c, true), s)
		if slices.ContainsFunc(path, func(above *server) bool { return above.listed && !w.isCurrent(above) }) {
			c.emptySince = time.Time{}
			continue
		}
		if !slices.ContainsFunc(path, w.holdsDropped) {
			w.checkBounds(s, c, path, v)
		}
		w.checkHealth(s, path, v)
		w.checkAlarm(s, c, path, v)
	}
	for _, s := range w.servers {
		if s.needs.Beat || w.pipelineChoice == s.name {
			w.checkChoice(s)
		}
	}
}

// rounding is far less than any interval.
const rounding reading.Seconds = 1e-6

func (w *world) age(since time.Time) reading.Seconds {
	if since.IsZero() {
		return 0
	}
	return reading.InSeconds(w.now.Sub(since))
}

// datable leaves out the transactions whose commit on their origin nothing leads back to.
func (w *world) datable(lacking transactionSet, s *server, c *channel, path []*server) transactionSet {
	var fromAbove transactionSet
	var watchedSince time.Time
	for _, above := range path {
		if above.watchedSince.After(watchedSince) {
			watchedSince = above.watchedSince
		}
		if s.certainlyFollows(above, nil) {
			fromAbove = fromAbove.union(above.written)
		}
		if !above.listed && len(above.channels) > 0 && !above.written.isEmpty() {
			lacking = lacking.intersect(above.written) // out of sight, it may log older transactions after its own
		}
	}
	if !slices.ContainsFunc(path, func(above *server) bool { return slices.ContainsFunc(above.channels, above.isInRing) }) {
		// What a former origin committed before truelag watched these servers is dated from its arrival on the new one.
		return lacking.minus(w.olderThan(lacking.minus(fromAbove), watchedSince))
	}
	// Through a ring only MySQL's GTIDs lead back.
	if w.sharesGTIDs() && !s.mariadb && !c.byOffset {
		return lacking.intersect(fromAbove)
	}
	return lacking.intersect(c.source.written)
}

// checkBounds allows for one thing: a replica may have caught up since it was last read.
func (w *world) checkBounds(s *server, c *channel, path []*server, v *lag.ChannelStatus) {
	lacking := w.datable(w.certain(s, c, nil), s, c, path)
	least := w.age(w.firstCommit(lacking))
	if v.Lag.Known && v.Lag.Value+v.Uncertainty.Value+rounding < least {
		w.violate(LagWithinBounds, s, "the lag is %v, and %s", least, describe(v))
	}
	if v.Ceiling.Known && v.Ceiling.Value+rounding < least {
		w.violate(LagWithinBounds, s, "the lag is %v, above the ceiling of %v, and %s", least, v.Ceiling.Value, describe(v))
	}
	if v.Floor.Value == 0 && v.Lag.Value <= v.Uncertainty.Value {
		return
	}
	if !c.source.unlogged.minus(s.handled).minus(c.cleared).isEmpty() && len(c.source.channels) > 0 {
		return // until offsets show that it will never come, such a GTID is dated like those around it
	}
	oldest := w.oldestPossible(s, c)
	for _, above := range path {
		oldest = earliest(oldest, above.seen.oldest)
		if above.changedAt.After(s.seen.at) {
			oldest = earliest(oldest, w.oldestOf(above.logged.minus(s.seen.applied))) // it was read before they were on their way
		}
		if !w.sharesGTIDs() || c.byOffset {
			oldest = earliest(oldest, w.oldestOf(above.unlogged)) // offsets further down cannot take its date back
		}
		for _, feed := range slices.Concat(above.channels, above.removed) {
			if s.mariadb && above != s {
				oldest = earliest(oldest, w.oldestOf(feed.skipped)) // a later GTID of the same writer stands for them too
			}
		}
		oldest = earliest(oldest, w.oldestOf(above.written.intersect(w.dropped))) // a new transaction may have its GTID
	}
	most := w.age(oldest) + rounding
	if v.Floor.Value > most || v.Lag.Value-v.Uncertainty.Value > most {
		w.violate(LagWithinBounds, s, "the lag is at most %v, and %s", most, describe(v))
	}
}

func (w *world) checkHealth(s *server, path []*server, v *lag.ChannelStatus) {
	if v.State != lag.CaughtUp {
		return
	}
	var allowed reading.Seconds
	var unsent uint64
	for _, other := range w.verdicts {
		if other.Server != s.name {
			continue
		}
		if other.State != lag.CaughtUp {
			return // that channel may be the one to bring it
		}
		allowed, unsent = max(allowed, other.Lag.Value+other.Uncertainty.Value), unsent+other.Unsent.Value
	}
	if proved := s.provedDropped.intersect(s.handled); !proved.isEmpty() && w.sharesGTIDs() {
		if writer := w.transactions[proved.first()].writer; writer.listed && (s.mariadb && (len(writer.binlogPos) == 0 || !lastIn(writer.binlogPos, writer.domain()).IsZero()) || writer.uuid == w.transactions[proved.first()].gtid.Stream) && s.certainlyFollows(writer, nil) {
			w.violate(NoFalseHealth, s, "it has transactions that %s has dropped, and %s", writer.name, describe(v))
		}
	}
	if slices.ContainsFunc(path, w.holdsDropped) || slices.ContainsFunc(path, func(above *server) bool { return !above.listed }) {
		return
	}
	lacking := s.due.minus(s.acknowledged).minus(s.handled).minus(s.rows).minus(w.dropped).minus(w.leftOutOnPurpose(s))
	for _, c := range s.channels {
		lacking = lacking.minus(w.certain(s, c, nil)) // checkBounds has seen to those
		for _, above := range upstream(s, c, false) {
			if slices.ContainsFunc(above.channels, above.isInRing) {
				lacking = lacking.minus(above.logged) // they are dated from their arrival in the ring
			}
		}
	}
	lacking = w.olderThan(lacking, w.now.Add(-allowed.Duration()))
	reported := v.Lost.Value + unsent
	isCounted := w.sharesGTIDs() && !s.mariadb
	if !lacking.isEmpty() && (reported == 0 || (isCounted && reported < uint64(lacking.count()))) {
		w.violate(NoFalseHealth, s, "it lacks %d commits, the oldest of %s, and %s", lacking.count(), w.transactions[lacking.first()].writer.name, describe(v))
	}
}

// leftOutOnPurpose are the transactions that a filter or an operator's choice of position keeps from a server.
// Only MySQL's GTIDs show those that were passed over.
func (w *world) leftOutOnPurpose(s *server) (left transactionSet) {
	for _, other := range w.servers {
		if other.config.Has(Filter) {
			left = left.union(w.filtered)
		}
		for _, c := range other.channels {
			left = left.union(c.skipped.minus(c.cleared)) // offsets have yet to show it
			if s.mariadb || !w.sharesGTIDs() {
				w.everSkipped = w.everSkipped.union(c.skipped).union(w.passedOverAtConnect(other, c))
			}
		}
	}
	return left.union(w.everSkipped).union(w.resetAway)
}

func (w *world) checkAlarm(s *server, c *channel, path []*server, v *lag.ChannelStatus) {
	everDiverged := slices.ContainsFunc(path, func(above *server) bool { return above.everDiverged })
	if v.Cause == lag.CauseDiverged && !everDiverged {
		w.violate(NoFalseAlarm, s, "it has nothing that was dropped, and %s", describe(v))
	}
	isSteady := w.allInView(path) && !slices.ContainsFunc(path, func(above *server) bool { return above.flaky || above.hidden || !above.alive })
	hasMoved := slices.ContainsFunc(path, func(above *server) bool { return above.binlog[len(above.binlog)-1].at.After(c.emptySince) })
	if !isSteady || hasMoved || everDiverged || c.emptySince.IsZero() || !w.oldestPossible(s, c).IsZero() {
		c.emptySince = w.now
	}
	if w.now.Sub(c.emptySince) < w.settleTime() {
		return
	}
	if v.Floor.Value > 0 || v.Lag.Value > 0 || (v.State != lag.CaughtUp && w.isPlainlyWell()) {
		w.violate(NoFalseAlarm, s, "it has everything, and %s", describe(v))
	}
}

// isPlainlyWell reports whether all the servers form one running tree below a writable origin. Then "unknown" is a
// false alarm too.
func (w *world) isPlainlyWell() bool {
	roots := 0
	for _, s := range w.servers {
		if !w.inView(s) || !s.logsUpdates || len(s.removed) > 0 || len(s.channels) > 1 {
			return false
		}
		if len(s.channels) == 0 {
			roots++
			if s.readOnly {
				return false
			}
		}
		for _, c := range s.channels {
			if c.wasInRing || w.now.Sub(c.calmSince) < w.settleTime() || c.applier.State != reading.ThreadRunning {
				return false
			}
		}
	}
	return roots == 1
}

func (w *world) checkChoice(s *server) {
	switch origin := s.strandedFrom; {
	case s.needs.Beat && !s.seen.writable:
		w.violate(OnlyPromotedWrite, s, "the heartbeat is written on a read-only server")
	case s.seen.isReplica && s.isReplica() && !slices.ContainsFunc(w.servers, w.hasChangedUnseen):
		w.violate(OnlyPromotedWrite, s, "it is chosen while it still has a channel to a source")
	case origin == nil || !w.isCurrent(s):
	case s.strandingSeen:
		w.violate(OnlyPromotedWrite, s, "it is chosen, though it lost its channel while %s was taking writes", origin.name)
	case w.inView(origin) && origin.seen.writable && len(origin.channels) == 0 && w.sharesGTIDs() && s.written.isEmpty() && !w.sharesFollower(s, origin) && !origin.seen.ownWrites.isEmpty() && s.strandedAt.IsZero():
		w.violate(OnlyPromotedWrite, s, "it is chosen, though it has never taken a write and %s has", origin.name)
	}
}
