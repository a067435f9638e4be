package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// unreachableServers get the highest weight, because the faults of their replicas follow from them.
func (index *topologyIndex) unreachableServers() (found []Finding) {
	for _, s := range index.topology.Servers {
		if s.Up {
			continue
		}
		f := newFinding(Critical, "server_unreachable", "truelag cannot read this server",
			"Check that it runs and can be reached. `truelag check` tests the login and the grants.",
			s.Error, fmt.Sprintf("%s readings since truelag started; replicas that follow it: %d", formatCount(s.Samples), index.followers[s.Name]))
		f.Server = s.Name
		f.weight = reading.Never
		found = append(found, f)
	}
	return found
}

// waitingUpstream gives one note for all the replicas of a source that is itself behind.
func waitingUpstream(t *status.Topology) (found []Finding) {
	waiting := map[string][]string{}
	for _, r := range t.Replicas {
		if r.Cause == lag.CauseUpstream && r.Cluster == "" {
			waiting[r.Source] = append(waiting[r.Source], r.Server)
		}
	}
	for _, source := range slices.Sorted(maps.Keys(waiting)) {
		names := waiting[source]
		f := newFinding(Note, "upstream", "its replicas are behind only because it is",
			fmt.Sprintf("Work on %s or what it follows, and they will catch up.", source),
			fmt.Sprintf("%d waiting: %s", len(names), listFirstFew(names)))
		f.Server = source
		found = append(found, f)
	}
	return found
}

func topologyFaults(t *status.Topology) (found []Finding) {
	if t.HeartbeatStale.Value {
		found = oneFinding(Warning, "heartbeat_stale", "the heartbeat has stopped, so tools that read it report lag that is not there",
			heartbeatAdvice(t),
			"the row is old on the origin itself")
	}
	for _, i := range t.Inspections {
		if i.Error != "" {
			found = append(found, oneFinding(Warning, "inspection_failed", "the binlog of "+i.Server+" cannot be inspected, so findings name no tables",
				"Remove the cause, or set `inspect: false`.", i.Error)...)
		}
	}
	return slices.Concat(found, semiSyncFallbacks(t), serverProblems(t))
}

// standbyPipelines gives a note for each pipeline that another instance runs, or that has ended. Such a pipeline has no lag to examine here.
func standbyPipelines(t *status.Topology) (found []Finding) {
	for _, p := range t.Pipelines {
		var f Finding
		switch p.State {
		case status.PipelineStandby:
			f = newFinding(Note, "pipeline_standby", "another instance runs this pipeline", "Ask that instance. This one takes over if it dies.", "target: "+p.Target)
		case status.PipelineEnded:
			f = newFinding(Note, "pipeline_ended", "a cut-over has ended this pipeline", "Take it out of the config.", "target: "+p.Target)
		default:
			continue
		}
		f.Server = p.Name
		found = append(found, f)
	}
	return found
}

// throttleFindings reports a shut throttle only if some client asks it. It reports a busy origin in any case.
func throttleFindings(t status.Throttle) []Finding {
	switch {
	case t.Result == status.ThrottleBusy:
		return oneFinding(Warning, "origin_busy", t.Server+" is over its watermark of running threads",
			"Look for a hot row or a slow query in its processlist."+formatIf(!t.InUse, " No client asks the throttle, so nothing holds the load back."),
			fmt.Sprintf("%s threads are running, and the watermark is %s", formatCount(t.ThreadsRunning), formatCount(t.Watermark)))
	case t.InUse && (t.Result == status.ThrottleLag || t.Result == status.ThrottleUnknown):
		why := formatIf(t.Result == status.ThrottleLag, "%s counts as %v behind, and the limit is %v", t.Server, reading.Seconds(t.Value), reading.Seconds(t.Threshold))
		return oneFinding(Warning, "throttle_shut", "the throttle is shut, and the jobs that ask it are waiting",
			throttleAdvice(t),
			cmp.Or(why, t.Message))
	}
	return nil
}

func throttleAdvice(t status.Throttle) string {
	if t.Cause == lag.CauseUpstream {
		return "Cure what " + t.Server + " follows."
	}
	return fmt.Sprintf("Cure %s. If it should not hold jobs back, add it to the throttle's `ignore`.", cmp.Or(t.Server, "the missing reading"))
}

// listFirstFew joins the first few names, and says how many more there are.
func listFirstFew(names []string) string {
	const maxNames = 5
	if len(names) > maxNames {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNames], ", "), len(names)-maxNames)
	}
	return strings.Join(names, ", ")
}
