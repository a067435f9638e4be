package replicator

import (
	"cmp"
	"math"
	"time"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator/internal/apply"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/source"
)

// Channel is the pipeline's reading as a replica. It is false while the pipeline has no position,
// and on a standby, whose owner reports the lag.
func (p *Pipeline) Channel() (reading.Channel, bool) {
	ph, _ := p.present()
	// The applier is read first, so that the receiver never seems to be behind it.
	applying := p.apply.Status()
	receiving := p.source.Status()
	applied, known := applying.Applied.Get()
	if !known || ph.state == status.PipelineStandby {
		return reading.Channel{}, false
	}
	c := reading.Channel{
		Source: receiving.Identity, Receiver: receiving.Thread, Applier: ph.applier(applying.Paused),
		Applied: applied.Position, Received: receiving.Received, HasGTIDs: applied.ByGTID, AutoPosition: applied.ByGTID,
		Filtered:  !p.options.Rules.IsZero(),
		ClockDiff: receiving.ClockDiff, ClockDiffAtConnect: receiving.ClockDiffAtConnect,
		Work: reading.Some(reading.Work{Activity: applying.Activity}),
	}
	c.Received.GTIDs = c.Received.GTIDs.Union(applied.GTIDs)
	if c.Received.File.IsZero() {
		c.Received.File = applied.File
	}
	c.Full = applying.QueueFull
	if p.relay != nil {
		c.Full = p.relay.Status().Bytes >= p.options.Relay.MaxSize*3/4
	}
	if c.Receiver.State == reading.ThreadUnknown {
		c.Receiver.State = reading.ThreadConnecting
	}
	if ph.state == status.PipelineFailed && p.relay == nil {
		if c.Receiver.State == reading.ThreadStopped {
			c.Applier = reading.Thread{State: reading.ThreadStopped} // The error is the receiver's.
		}
		c.Receiver.State = reading.ThreadStopped
	}
	t := applying.Oldest
	if t != nil && t.Timestamp != 0 {
		c.Work.Value.Transaction = t.ID()
		if t.CommitMicros != 0 {
			c.Work.Value.Committed = t.Time()
		}
	}
	c.SecondsBehind = secondsBehind(c, applying, time.Now())
	return c, true
}

func (ph phase) applier(paused bool) reading.Thread {
	t := reading.Thread{State: reading.ThreadRunning, Errno: server.Errno(ph.err), Error: ph.text()}
	if ph.state == status.PipelineFailed || paused {
		t.State = reading.ThreadStopped
	} else if ph.state == status.PipelineRetrying {
		t.State = reading.ThreadConnecting
	}
	return t
}

// secondsBehind follows the server's formula, with its faults: whole seconds, a clock difference
// taken once for each connection, and 0 whenever all that has arrived is applied.
func secondsBehind(c reading.Channel, applying apply.Status, now time.Time) reading.Maybe[reading.Seconds] {
	switch {
	case c.Applier.State != reading.ThreadRunning:
		return reading.Maybe[reading.Seconds]{}
	case applying.Oldest == nil || applying.Oldest.Timestamp == 0:
		return reading.Maybe[reading.Seconds]{Known: c.Receiver.State == reading.ThreadRunning}
	}
	behind := now.Unix() - int64(applying.Oldest.Timestamp) - int64(math.Round(float64(c.ClockDiffAtConnect.Value)))
	return reading.Some(reading.Seconds(max(behind, 0)))
}

// Stats returns the pipeline's state and gauges.
func (p *Pipeline) Stats() status.Pipeline {
	ph, _ := p.present()
	applying := p.apply.Status()
	receiving := p.source.Status()
	o := p.options
	s := status.Pipeline{
		Name: o.Name, Source: receiving.Name, Target: o.Target.Address, SafeMode: o.SafeMode,
		Workers: o.Workers, ActiveWorkers: applying.ActiveWorkers, BatchLimit: o.Batch, QueueRows: applying.QueueRows,
	}
	s.State, s.Error = state(ph, applying, receiving)
	p.describeCopy(&s)
	if p.ended.Load() {
		s.State, s.Error = status.PipelineEnded, ""
	}
	if stop := fault.AsStop(ph.err); stop != nil {
		s.FailedAt = stop.Transaction
	}
	if applied, known := applying.Applied.Get(); known {
		s.Checkpoint = reading.Some(applied.Position)
		s.ApplyFileGap = fileGap(receiving.LastFile, applied.File)
	}
	if p.relay != nil {
		log := p.relay.Status()
		s.Relay = &status.Relay{Bytes: log.Bytes, MaxBytes: o.Relay.MaxSize, FileGap: fileGap(receiving.LastFile, log.End), Waiting: log.Waiting}
	}
	p.mu.Lock()
	s.Writer = string(p.writer)
	s.TargetRoundTrip = p.roundTrip
	p.mu.Unlock()
	p.meter.Fill(&s, time.Now())
	s.Totals.CopiedRows = p.copy.gauges.Rows.Load()
	return s
}

// state returns the state to show and its error. The order of the cases is their precedence, and an empty case shows the phase as it is.
func state(ph phase, applying apply.Status, receiving source.Status) (status.PipelineState, string) {
	switch {
	case ph.state == status.PipelineFailed || ph.state == status.PipelineStandby:
	case applying.Paused:
		return status.PipelinePaused, cmp.Or(ph.text(), receiving.Thread.Error)
	case ph.state == status.PipelineRetrying:
	case ph.state == status.PipelineCopying && !applying.Applied.Known: // It has yet to read the binlog.
	case receiving.Thread.State != reading.ThreadRunning:
		return status.PipelineRetrying, receiving.Thread.Error
	case applying.Throttled:
		return status.PipelineThrottled, ""
	}
	return ph.state, ph.text()
}

// fileGap returns by how many binlog files a position is behind the source.
func fileGap(source, reached position.File) reading.Maybe[int] {
	if source.IsZero() || reached.IsZero() {
		return reading.Maybe[int]{}
	}
	return reading.Some(max(int(source.Index())-int(reached.Index()), 0))
}
