// Package maintenance keeps the times in which servers are left out of the alerts and the throttle. It reads no clock and
// does no I/O. It changes no lag, state or cause: it only adds marks to a status.
//
// A window has two parts. In the stated time, the server may do anything. In the time to catch up that follows, it must
// be on its way back: the window ends as soon as the server has caught up, or is seen not to be trying.
package maintenance

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

const (
	// MaxLength limits the stated time, and also the time to catch up.
	MaxLength = 30 * 24 * time.Hour
	// MaxWindows and maxReasonLength bound the memory of one topology's schedule.
	MaxWindows      = 1000
	maxReasonLength = 200
)

// ErrFull is the error for one window more than MaxWindows.
var ErrFull = fmt.Errorf("the topology has %d maintenances already, which is the limit", MaxWindows)

// Request asks to begin or to end a window.
type Request struct {
	End     bool
	For     time.Duration
	Reason  string                       // To end, an empty reason means all of the server's windows.
	CatchUp reading.Maybe[time.Duration] // If it is unknown, the window keeps what it has, or gets the default.
}

// Validate says what is wrong with a request.
func (r Request) Validate() error {
	switch {
	case r.End && r.For != 0:
		return errors.New("a maintenance cannot both end and last for a time")
	case !r.End && (r.For <= 0 || r.For > MaxLength):
		return errors.New("say how long the maintenance is for: more than 0, and at most 30 days")
	case r.CatchUp.Value < 0 || r.CatchUp.Value > MaxLength:
		return errors.New("the time to catch up must be from 0 to 30 days")
	case !r.End && r.Reason == "":
		return errors.New("give a reason, so that others know why the server does not alert")
	case !utf8.ValidString(r.Reason) || strings.ContainsFunc(r.Reason, unicode.IsControl):
		return errors.New("the reason must be one line of UTF-8 text")
	case utf8.RuneCountInString(r.Reason) > maxReasonLength:
		return fmt.Errorf("the reason is longer than %d characters", maxReasonLength)
	}
	return nil
}

// Schedule holds one topology's windows. A server has one window for each reason, so that a backup which ends its own
// does not end an operator's. The zero value is empty. It is not safe for concurrent use.
type Schedule struct {
	// Interval is the time between two readings of a server.
	Interval time.Duration

	windows []*Window
}

// Change carries out a valid request.
func (s *Schedule) Change(server string, r Request, now time.Time) error {
	if r.End {
		s.end(server, r, now)
		return nil
	}
	return s.begin(server, r, now)
}

// begin replaces the end of a window that has the same reason. So a request can be repeated, and can extend or shorten one.
func (s *Schedule) begin(server string, r Request, now time.Time) error {
	i := slices.IndexFunc(s.windows, func(w *Window) bool { return w.Server == server && w.Reason == r.Reason })
	if i < 0 {
		if len(s.windows) >= MaxWindows {
			return ErrFull
		}
		i = len(s.windows)
		s.windows = append(s.windows, &Window{Server: server, Reason: r.Reason, Since: now})
	}
	s.windows[i].Until = now.Add(r.For)
	s.windows[i].setCatchUp(r)
	return nil
}

// end starts the time to catch up.
func (s *Schedule) end(server string, r Request, now time.Time) {
	for _, w := range s.windows {
		if w.Server != server || (r.Reason != "" && w.Reason != r.Reason) {
			continue
		}
		if w.Until.After(now) {
			w.Until = now
		}
		w.setCatchUp(r)
	}
}

// Of returns a server's maintenance, or nil. Of several windows, it shows the one whose stated time ends last.
func (s *Schedule) Of(server string, now time.Time) *status.Maintenance {
	var shown *status.Maintenance
	for _, w := range s.windows {
		if w.Server == server {
			shown = endingLast(shown, w.describe(now))
		}
	}
	return shown
}

func endingLast(a, b *status.Maintenance) *status.Maintenance {
	if a == nil || b.Until.After(a.Until) {
		return b
	}
	return a
}

// Rename lets a server that has moved to another address keep its windows.
func (s *Schedule) Rename(from, to string) {
	for _, w := range s.windows {
		if w.Server == from {
			w.Server = to
		}
	}
}

// Ending is a window that has just ended.
type Ending struct {
	Server, Reason string
	Outcome        Outcome
}

// Advance follows the servers' progress in a status. It drops the windows that are over, and returns them.
func (s *Schedule) Advance(t *status.Topology, now time.Time) (ended []Ending) {
	if len(s.windows) == 0 {
		return nil
	}
	index := newTopologyIndex(t)
	s.windows = slices.DeleteFunc(s.windows, func(w *Window) bool {
		w.Waiting = index.findWaiting(w)
		outcome := w.outcome(index.progress(w), s.Interval, now)
		if outcome != goesOn {
			ended = append(ended, Ending{Server: w.Server, Reason: w.Reason, Outcome: outcome})
		}
		return outcome != goesOn
	})
	return ended
}

// Mark adds the windows to a status.
func (s *Schedule) Mark(t *status.Topology, now time.Time) {
	if len(s.windows) == 0 {
		return
	}
	index := newTopologyIndex(t)
	for _, w := range s.windows {
		index.mark(w, w.describe(now))
	}
}

// Saved is a schedule in the form in which it outlasts the process.
type Saved struct {
	At      time.Time `json:"at"`
	Windows []Window  `json:"windows"`
}

// Save returns a copy of the windows.
func (s *Schedule) Save(now time.Time) Saved {
	saved := Saved{At: now}
	for _, w := range s.windows {
		saved.Windows = append(saved.Windows, *w)
	}
	return saved
}

// Restore takes the saved windows. The argument savedAt is the moment of saved.At by today's clock, which may have been stepped.
func (s *Schedule) Restore(saved Saved, savedAt time.Time) {
	s.windows = nil
	for _, w := range saved.Windows {
		w.Since = savedAt.Add(w.Since.Sub(saved.At))
		w.Until = savedAt.Add(w.Until.Sub(saved.At))
		s.windows = append(s.windows, &w)
	}
}
