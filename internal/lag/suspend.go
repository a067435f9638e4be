package lag

import "time"

// Suspend is for a pipeline that sends no readings because it has no lag to measure: it is still copying, or it has ended.
// Its episodes end, and its time does not count against an SLO. The caller repeats it at each interval for as long as that lasts.
func (t *Tracker) Suspend(name string, now time.Time) {
	if t.Up(name, now) {
		return // Its last reading still counts.
	}
	for _, l := range t.byName[name].links {
		l.endEpisodes()
	}
	t.watch.warmUps[channelName{server: name}] = now
}
