package lag

import (
	"slices"
	"time"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// This file tells whether a source has purged binlog that a replica needs.
//
// MySQL's gtid_purged answers that for a replica that connects by GTID. For any other replica, the source must list its binlog files.
// That is dear on a server with thousands of them, so it is asked for only while a replica stands still in an older file.

// oldestBinlog is the latest reading of where a server's binlog begins.
type oldestBinlog struct {
	reading.OldestBinlog
	since time.Time // the first reading that showed this file; zero if there is none
}

// ObserveOldestBinlog takes a reading of where a server's binlog begins.
func (t *Tracker) ObserveOldestBinlog(name string, oldest reading.OldestBinlog, read time.Time) {
	n := t.byName[name]
	if !n.knowsOldestBinlog() || oldest.File != n.oldest.File {
		n.oldest.since = read
	}
	n.oldest.OldestBinlog = oldest
}

// knowsOldestBinlog reports whether n.oldest is of n's present binlog. A purged file does not come back,
// so the reading holds until the binlog is reset or the server is replaced. Either starts the timeline afresh.
func (n *node) knowsOldestBinlog() bool {
	return len(n.files.marks) > 0 && n.oldest.since.After(n.files.marks[0].logged.latest)
}

// refetchesRelayLog reports whether l will drop what it has received and not applied.
// MariaDB does so when it starts a channel that goes by GTID, if both threads were stopped.
func (l *link) refetchesRelayLog() bool {
	isStopped := l.Receiver.State == reading.ThreadStopped && l.Applier.State == reading.ThreadStopped
	return isStopped && l.AutoPosition && l.node.Kind != Pipeline && l.node.isMariaDB()
}

// resumesFrom returns the position from which l would ask its source to send.
func (l *link) resumesFrom() (position.File, gtidProgress) {
	if l.refetchesRelayLog() {
		return l.Applied.File, l.applied
	}
	return l.Received.File, l.received
}

// mayBeReceiving reports whether l may be about to get past something that its source has shown since a given time.
// A source does not purge a file that it is sending, and the two servers are not read at the same moment.
func (ev evaluation) mayBeReceiving(l *link, since time.Time) bool {
	stillFor := l.readAt.Sub(later(l.receivedAt, since))
	return l.Receiver.State == reading.ThreadRunning && stillFor < Expiry(ev.opts.Interval)
}

// needsOldestBinlog reports whether only a list of the source's binlog files can tell that l has been cut off.
func (ev evaluation) needsOldestBinlog(l *link) bool {
	if l.source == nil || l.removed || !ev.up(l.node) || len(l.source.files.marks) == 0 {
		return false
	}
	file, gtids := l.resumesFrom()
	newest := l.source.files.head.file()
	if !l.AutoPosition {
		isInOlderFile := !file.IsZero() && file.Index() < newest.Index()
		return isInOlderFile && !ev.mayBeReceiving(l, l.source.files.lookup(offset(file)).logged.latest)
	}
	// Until it has connected, its offset may be one of a former source.
	isInNewestFile := file.Name == newest.Name && !l.repointed && !l.divergence.staleOffsets
	if !l.source.isMariaDB() || isInNewestFile || ev.mayBeReceiving(l, time.Time{}) {
		return false
	}
	have, ok := l.accounted(gtids, l.source)
	if !ok {
		return false
	}
	lacked := l.source.gtids.lookup(gtidPlace{Set: have})
	return lacked.missing && !ev.mayBeReceiving(l, lacked.logged.latest)
}

// needsPurged reports whether l's source has purged binlog without which l cannot connect.
func (ev evaluation) needsPurged(l *link) bool {
	source := l.source
	if l.AutoPosition && !source.isMariaDB() {
		have, ok := l.receivedGTIDs()
		return ok && !have.Contains(source.retention.Value.Purged)
	}
	if !source.knowsOldestBinlog() || ev.mayBeReceiving(l, source.oldest.since) {
		return false
	}
	file, gtids := l.resumesFrom()
	if !l.AutoPosition {
		// It asks for its file by name, so it is refused even if it has all of that file.
		return !file.IsZero() && file.Index() < source.oldest.File.Index()
	}
	have, ok := l.accounted(gtids, source)
	return ok && slices.ContainsFunc(source.oldest.After.Lasts(), func(purged position.GTID) bool {
		// The order of a domain's writers is not always known, so the numbers must agree that the replica is before this GTID.
		isNumberedLater := slices.ContainsFunc(gtids.domains, func(end domainEnd) bool {
			return end.gtid.Domain == purged.Domain && end.gtid.Seq > purged.Seq
		})
		return !have.Has(purged.ByWriter()) && !isNumberedLater
	})
}
