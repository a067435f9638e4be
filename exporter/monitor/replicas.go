package monitor

import (
	"cmp"
	"slices"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/status"
)

// replicas marks the channels that are pipelines. It leaves out a pipeline on standby, whose owner reports the lag,
// and one that has ended.
func replicas(channels []lag.ChannelStatus, pipelines []status.Pipeline) []status.Replica {
	all := make([]status.Replica, 0, len(channels))
	for _, v := range channels {
		r := status.Replica{Server: v.Server, Channel: v.Channel, Kind: status.KindNative, Source: v.Source, ReplicaStatus: v.ReplicaStatus}
		i := slices.IndexFunc(pipelines, func(p status.Pipeline) bool { return p.Name == v.Server })
		if i >= 0 {
			p := &pipelines[i]
			if p.State == status.PipelineStandby || p.State == status.PipelineEnded {
				continue
			}
			describeAsPipeline(&r, p)
		}
		all = append(all, r)
	}
	return all
}

func describeAsPipeline(r *status.Replica, p *status.Pipeline) {
	r.Kind = status.KindPipeline
	switch {
	case p.Copy != nil:
		r.Source = cmp.Or(p.Source, r.Source)
		r.ReplicaStatus = whileCopying(r.ReplicaStatus, p)
	case !r.Floor.Known:
		r.Reason = cmp.Or(p.Error, r.Reason)
	}
}

// whileCopying returns the status of a pipeline whose target still lacks rows of any age. It has no lag, wherever it is
// in the binlog. Only its counters stay.
func whileCopying(before lag.ReplicaStatus, p *status.Pipeline) lag.ReplicaStatus {
	r := lag.ReplicaStatus{
		Reason:  cmp.Or(p.Error, "it is still copying the source's rows"),
		Watched: before.Watched, Within: before.Within, Anomalies: before.Anomalies,
	}
	switch p.State {
	case status.PipelineFailed:
		r.State, r.Cause = lag.Stopped, lag.CauseApplyError
	case status.PipelinePaused:
		r.State, r.Cause = lag.Stopped, lag.CauseThreadStopped
	}
	return r
}
