package lag

import (
	"cmp"

	"github.com/truelag/truelag/internal/reading"
)

// memberLag is how a member stands against its own cluster.
type memberLag struct {
	lag    estimate // since the commit on the origin
	hop    estimate // since the commit in the cluster: the same, unless a channel feeds the cluster
	behind reading.Maybe[uint64]
	cause  Cause  // CauseUnknown, unless the member's state explains a lag
	reason string // never empty if the lag is unknown
}

func (ev evaluation) measureMember(n *node) memberLag {
	var measured memberLag
	switch {
	case !ev.up(n):
		return memberLag{reason: "it does not answer"}
	case n.Galera != nil:
		measured = ev.measureGalera(n)
	case n.Aurora != nil:
		measured = ev.measureAurora(n)
	default:
		return memberLag{cause: CauseDetached, reason: "it no longer runs as part of its cluster; " +
			"start it as a member again, take it out of the config, or run `truelag acknowledge`"}
	}
	if fault := ev.clusterOf(n).fault; fault.reason != "" && ev.isServing(n) {
		return memberLag{cause: fault.cause, reason: fault.reason}
	}
	return measured
}

// memberStatus is evaluation.status for a member's series against its cluster.
func (ev evaluation) memberStatus(n *node) (ChannelStatus, measurement) {
	l, own := n.membership.link, ev.measureMember(n)
	c := ChannelStatus{Server: n.Name, Channel: l.Name, ReplicaStatus: unknown(own.cause, own.reason)}
	if writer := ev.auroraWriterOf(n); writer != nil {
		c.Source = writer.Name
	}
	r := &c.ReplicaStatus
	r.Cluster = n.membership.kind
	var f measurement
	if ev.up(n) {
		// The member's own channels have series of their own.
		above := ev.lagOfFeeds(ev.clusterOf(n), func(feed *link) bool { return feed.node != n })
		f = measurement{lag: worst(own.lag, above.lag), hop: own.hop, ancestry: ancestry{delay: above.delay}}
		r.setLag(f)
		r.Behind = own.behind
		r.Delay = reading.Some[reading.Seconds](0)
		r.Delayed = above.delay > 0
		if f.lag.method == Position {
			r.ByPosition = f.lag.Maybe
		}
		r.Cause = memberCause(own, f)
		r.Reason = cmp.Or(own.reason, above.reason)
		ev.addState(l, f, r)
	}
	if r.Cause == CauseNonPrimary {
		r.State = Stopped
	}
	ev.addRecorded(l, r)
	return c, f
}

func memberCause(own memberLag, f measurement) Cause {
	switch {
	case !own.lag.Known && own.cause != CauseUnknown, own.cause == CauseFlowControl:
		return own.cause // flow control harms the whole cluster, however small the lag is
	case !f.behind() && !own.lag.Known:
		return CauseUnknown
	case !f.behind() && !f.lag.Known:
		return CauseUpstream
	case !f.behind() && f.delay > 0 && f.lag.Value > noticeable:
		return CauseConfiguredDelay
	case !f.behind():
		return CauseNone
	case max(own.hop.Value, own.hop.floor) < f.excess()/2:
		return CauseUpstream
	}
	return cmp.Or(own.cause, CauseSlowApply)
}
