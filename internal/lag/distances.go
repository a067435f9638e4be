package lag

import (
	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/reading"
)

// distances fills in the figures that are not lags.
func (ev evaluation) distances(l *link, r *ReplicaStatus) {
	r.Lost = ev.lost(l.node)
	r.Unsent = l.countUnsent()
	if l.source == nil {
		return
	}
	r.Errant = l.node.errant.count
	// Against a source that is down, only a distance above 0 is still known.
	count, isCounted := l.countBehind()
	if isCounted && (count > 0 || r.Lag.Known) {
		r.Behind = reading.Some(count)
	}
	r.FileGap = l.fileGap(r.Hop)
	r.NeedsPurged = ev.up(l.source) && ev.needsPurged(l)
	r.Headroom = ev.headroom(l, r)
}

// fileGap counts the binlog files between the source's newest and the one that l is applying.
func (l *link) fileGap(hop reading.Maybe[reading.Seconds]) reading.Maybe[uint64] {
	newest := l.source.files.head.file().Index()
	applying := l.Applied.File.Index()
	switch {
	case hop.Known && hop.Value == 0:
		return reading.Some[uint64](0)
	case newest > 0 && applying > 0 && (hop.Known || newest > applying):
		return reading.Some(max(newest, applying) - applying)
	}
	return reading.Maybe[uint64]{}
}

// countBehind counts what l lacks of all the servers upstream. It is false without GTIDs.
func (l *link) countBehind() (uint64, bool) {
	have, ok := l.appliedGTIDs()
	if !ok {
		return 0, false
	}
	logged := l.source.gtids.head.Set
	if accounted, ok := l.accountedUpstream(); ok {
		have = accounted
		for _, n := range l.upstream.nodes {
			logged = logged.Union(n.gtids.head.Set)
		}
	}
	return countMissing(logged.Minus(have), have), true
}

// headroom is the time until the source may purge what l still needs.
// It errs low, because a file expires by the time of its last write, which is no earlier than any transaction in it.
func (ev evaluation) headroom(l *link, r *ReplicaStatus) reading.Maybe[reading.Seconds] {
	kept, ok := l.source.retention.Get()
	// A rotation is no lag, but the replica still needs the old file, which has aged since then.
	lacksRotation := l.appliedOffset().Name != l.Applied.File.Name
	switch {
	case r.NeedsPurged:
		return reading.Some[reading.Seconds](0)
	case !ok || !ev.up(l.source):
		return reading.Maybe[reading.Seconds]{}
	case errno.IsCannotSend(l.Receiver.Errno):
		return reading.Some[reading.Seconds](0)
	case kept.ExpiryUnknown:
		return reading.Maybe[reading.Seconds]{}
	case kept.Expiry == reading.Never:
		return reading.Some(reading.Never)
	case r.Receive.Known && !lacksRotation:
		return reading.Some(max(0, kept.Expiry-r.Receive.Value))
	}
	// The receiver may be dated while the applier is not.
	receive := ev.receiveLag(l, l.unreceived())
	if !receive.Known && r.Lag.Known && r.Method == Position && !lacksRotation {
		receive.Maybe = r.Lag // It is no less than the receive lag.
	}
	if !receive.Known {
		return reading.Maybe[reading.Seconds]{}
	}
	return reading.Some(max(0, kept.Expiry-receive.Value))
}
