package status

import "slices"

// Event is the episodes that probably have one cause, in the order of their starts.
type Event []*Episode

// GroupByEvent groups the episodes that are wanted. The events are in the order of their starts, and point into episodes.
func GroupByEvent(episodes []Episode, isWanted func(*Episode) bool) (events []Event) {
	var byStart []*Episode
	for i := range episodes {
		if isWanted(&episodes[i]) {
			byStart = append(byStart, &episodes[i])
		}
	}
	slices.SortStableFunc(byStart, func(a, b *Episode) int { return a.Start.Compare(b.Start) })

	places := map[string]int{}
	for _, e := range byStart {
		place, isKnown := places[e.Event]
		if !isKnown || e.Event == "" {
			place = len(events)
			places[e.Event] = place
			events = append(events, nil)
		}
		events[place] = append(events[place], e)
	}
	return events
}
