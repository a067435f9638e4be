package apply

import "time"

// width is how many batches may be open. Conflicts halve it, and a run of clean commits raises it by one.
// Each conflict doubles the run that it takes, so a load that always conflicts settles on few workers.
type width struct{ now, most, clean, patience int }

const leastPatience, mostPatience = 8, 512

func (w *width) conflict() {
	w.now, w.clean, w.patience = max(w.now/2, 1), 0, min(2*w.patience, mostPatience)
}

func (w *width) commit() {
	if w.clean++; w.clean < w.patience {
		return
	}
	if w.clean = 0; w.now < w.most {
		w.now++
	} else {
		w.patience = max(w.patience/2, leastPatience)
	}
}

// flood tells when rows arrive so fast that a moment's wait fills a batch. Only a backlog arrives like that,
// and its many small commits would take processor time from the reader.
type flood struct {
	lastBatch time.Time
	rate      float64 // rows a second, smoothed
	// The rows that were waiting at the last look, and when there were last more than before.
	waiting int
	grew    time.Time
}

const (
	floodRate = 100_000
	floodWait = 10 * time.Millisecond
	floodLook = time.Millisecond
)

// note is told of each batch.
func (f *flood) note(rows int, now time.Time) {
	elapsed := max(now.Sub(f.lastBatch), time.Microsecond)
	weight := min(float64(elapsed)/float64(floodWait), 1)
	*f = flood{lastBatch: now, grew: now, rate: f.rate*(1-weight) + weight*float64(rows)/elapsed.Seconds()}
}

// rising reports whether a full batch is worth waiting for. It is not once the backlog has ended.
func (f *flood) rising(waiting int, now time.Time) bool {
	if waiting > f.waiting {
		f.waiting, f.grew = waiting, now
	}
	return f.rate >= floodRate && now.Sub(f.lastBatch) < floodWait && now.Sub(f.grew) < floodLook
}
