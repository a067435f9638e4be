package meter

import (
	"slices"
	"time"

	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// sample is the counters at one moment.
type sample struct {
	at time.Time
	status.PipelineTotals
	rows, batches, queueRows int
	inTarget                 time.Duration
}

// SampleEvery is how often Sample should be called.
const SampleEvery = 500 * time.Millisecond

func (m *Meter) sample(now time.Time, queueRows int) sample {
	return sample{at: now, PipelineTotals: m.totals(), rows: m.tally.AllRows(), batches: m.batches, queueRows: queueRows, inTarget: m.inTarget}
}

// Sample records the counters, and drops the samples that are too old for the recent rates.
func (m *Meter) Sample(now time.Time, queueRows int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.window = append(m.window, m.sample(now, queueRows))
	for now.Sub(m.window[0].at) > status.PipelineWindow {
		m.window = slices.Delete(m.window, 0, 1)
	}
}

// Fill sets p's totals and rates. It uses p's ActiveWorkers and QueueRows.
func (m *Meter) Fill(p *status.Pipeline, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	last := m.sample(now, p.QueueRows)
	p.Totals = last.PipelineTotals
	p.Recent = rates(m.window[0], last, p.ActiveWorkers)
	for _, table := range m.keyless {
		p.KeylessTables = append(p.KeylessTables, table.String())
	}
	queued := last.queueRows
	for _, s := range m.window {
		queued += s.queueRows
	}
	p.Recent.QueueRows = float64(queued) / float64(len(m.window)+1)
}

func rates(first, last sample, workers int) status.PipelineRates {
	seconds := max(last.at.Sub(first.at), time.Millisecond).Seconds()
	rate := func(from, to uint64) float64 { return float64(to-from) / seconds }
	rows := float64(last.rows - first.rows)
	r := status.PipelineRates{
		QPS: rows / seconds, Events: rate(first.Events, last.Events), Transactions: rate(first.Transactions, last.Transactions),
		Compacted: rate(first.Compacted, last.Compacted), Retries: map[string]float64{}, Stages: map[string]status.StageRate{},
	}
	inTarget := last.inTarget - first.inTarget
	if inTarget > 0 {
		r.IdealQPS = reading.Some(float64(workers) * rows / inTarget.Seconds())
		r.BatchRows = reading.Some(rows / float64(last.batches-first.batches))
	}
	for i, n := range last.WorkerRows {
		r.WorkerRows = append(r.WorkerRows, rate(first.WorkerRows[i], n))
	}
	for reason, n := range last.Retries {
		r.Retries[reason] = rate(first.Retries[reason], n)
	}
	for name, to := range last.Stages {
		from := first.Stages[name]
		spent := to.Seconds - from.Seconds
		r.Stages[name] = status.StageRate{MeanSeconds: spent / float64(max(to.Count-from.Count, 1)), Busy: spent / seconds}
	}
	return r
}
