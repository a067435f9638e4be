package lag

import (
	"fmt"
	"hash/fnv"
	"slices"
	"time"
)

const (
	// MaxEpisodes is how many a Tracker keeps, unless episodesPerMember comes to more.
	MaxEpisodes       = 500
	episodesPerMember = 25
	// eventSpread is how far apart two episodes of one event may be. Each kind of fault takes its own time to show.
	eventSpread = 10 * time.Second
)

// episodeLog holds the latest episodes, in the order in which they were found. Those that last are still written to.
type episodeLog struct {
	kept    []*Episode
	limit   int
	added   uint64 // in all
	unseen  int    // at its end, not yet returned by NewEpisodes
	outages map[string]*outage
	// soughtSince is when this process first looked for each server that had never answered.
	soughtSince map[string]time.Time
}

// add gives a new episode its ID and its event. To make room, it drops the oldest episode that has ended.
func (j *episodeLog) add(e *Episode) {
	j.added++
	e.ID = episodeID(e, j.added)
	e.Event = e.ID
	for _, earlier := range slices.Backward(j.kept) {
		if e.sharesEventWith(earlier) {
			e.Event = earlier.Event
			break
		}
	}
	for len(j.kept) >= j.limit {
		oldest := slices.IndexFunc(j.kept, func(old *Episode) bool { return !old.End.IsZero() })
		if oldest < 0 {
			break
		}
		j.kept = slices.Delete(j.kept, oldest, oldest+1)
	}
	j.kept = append(j.kept, e)
	j.unseen = min(j.unseen+1, len(j.kept))
}

// episodeID is not a counter, so that no other topology, and no truelag that has lost its state, gives the same one.
func episodeID(e *Episode, serial uint64) string {
	hash := fnv.New64a()
	fmt.Fprintln(hash, serial, e.Start.UnixNano(), e.Server, e.Channel)
	return fmt.Sprintf("%010x", hash.Sum64()>>24)
}

// sharesEventWith reports whether a new episode and an earlier one probably have one cause.
func (e *Episode) sharesEventWith(earlier *Episode) bool {
	startTogether := e.Start.Sub(earlier.Start).Abs() <= eventSpread
	overlap := earlier.End.IsZero() || !earlier.End.Before(e.Start)
	switch {
	case e.Server == earlier.Server:
		isOutage := e.Kind == OutageEpisode || earlier.Kind == OutageEpisode
		sameChannel := isOutage || e.Channel == earlier.Channel
		// An anomaly's episode lasts for a minute after its evidence, so it may reach into the next event.
		return startTogether || (sameChannel && overlap && earlier.Kind != AnomalyEpisode)
	case e.Source == earlier.Server:
		return startTogether || (overlap && earlier.Kind != AnomalyEpisode)
	}
	sameSource := e.Source != "" && e.Source == earlier.Source
	return startTogether && (sameSource || earlier.Source == e.Server)
}

func copied(episodes []*Episode) []Episode {
	out := make([]Episode, len(episodes))
	for i, e := range episodes {
		out[i] = *e
	}
	return out
}

// Episodes returns the latest episodes, oldest first.
func (t *Tracker) Episodes() []Episode { return copied(t.episodes.kept) }

// NewEpisodes returns each episode once, soon after it starts.
func (t *Tracker) NewEpisodes() []Episode {
	j := &t.episodes
	fresh := copied(j.kept[len(j.kept)-j.unseen:])
	j.unseen = 0
	return fresh
}
