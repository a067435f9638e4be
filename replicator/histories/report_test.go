package histories_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// maxNeedlessPercent is the share of histories that needless stops must stay under.
const maxNeedlessPercent = 2

// verdict is what a native replica made of the transaction that a pipeline stopped on.
type verdict string

const (
	nativeStops        verdict = "a native replica stops too"
	nativeCannotDecode verdict = "a native replica cannot decode the other flavour's binlog"
	nativeIsWrong      verdict = "a native replica goes on and is wrong"
	nativeIsRight      verdict = "NEEDLESS: a native replica goes on and is right"
	noNative           verdict = "NEEDLESS: a route or a filter may be the cause, and a native replica has neither"
	copyStops          verdict = "NEEDLESS: a copy has stopped, and no native replica can be asked"
)

// stop is a pipeline's stop at a true past state.
type stop struct {
	message string
	verdict verdict
}

func (s *stop) needless() bool { return strings.HasPrefix(string(s.verdict), "NEEDLESS") }

var (
	whereStopped = regexp.MustCompile(`^(transaction \S+: )?(table .*?: )?`)
	serverError  = regexp.MustCompile(`[Ee]rror \d+`)
	particulars  = regexp.MustCompile("`[^`]*`|'[^']*'|\\S*[0-9.]\\S*")
)

// cause is the stop's message without what is particular to one history.
func (s *stop) cause() string {
	text, _, _ := strings.Cut(whereStopped.ReplaceAllString(s.message, ""), ";")
	errno := serverError.FindString(text)
	text = serverError.Split(text, 2)[0]
	return particulars.ReplaceAllString(text, "_") + errno
}

// outcome is how one history ended.
type outcome struct {
	seed                uint64
	acrossFlavors       bool
	failed              bool
	copied, leftPartway bool
	stop                *stop // nil if the pipeline reached the end
}

// report sums up the histories of a run.
type report struct {
	mu       sync.Mutex
	played   int
	exact    int
	needless int
	// acrossFlavors counts the histories between MySQL and MariaDB.
	acrossFlavors struct{ played, needless, undecodable int }
	// copied counts the histories that began with a copy, and leftPartway those in which one was stopped partway.
	copied, leftPartway int
	failed              []uint64
	stops               map[string][]uint64 // seeds by verdict and cause
}

func (r *report) add(o outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.played++
	if o.acrossFlavors {
		r.acrossFlavors.played++
	}
	if o.copied {
		r.copied++
	}
	if o.leftPartway {
		r.leftPartway++
	}
	switch {
	case o.failed:
		r.failed = append(r.failed, o.seed)
	case o.stop == nil:
		r.exact++
	default:
		if r.stops == nil {
			r.stops = map[string][]uint64{}
		}
		key := fmt.Sprintf("%s\n        %s", o.stop.cause(), o.stop.verdict)
		r.stops[key] = append(r.stops[key], o.seed)
		if o.stop.needless() {
			r.needless++
		}
		if o.stop.needless() && o.acrossFlavors {
			r.acrossFlavors.needless++
		}
		if o.stop.verdict == nativeCannotDecode {
			r.acrossFlavors.undecodable++
		}
	}
}

// acceptable holds a short run to the limit for 100 histories, because a share of a few means little.
func (r *report) acceptable() bool { return 100*r.needless < maxNeedlessPercent*max(r.played, 100) }

func (r *report) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%d histories: %d passed and %d failed %v\n", r.played, r.played-len(r.failed), len(r.failed), r.failed)
	fmt.Fprintf(&b, "%6d  began with a copy; in %d, the source went on while that had only some of the rows\n", r.copied, r.leftPartway)
	fmt.Fprintf(&b, "%6d  ended with an exact target\n", r.exact)
	fmt.Fprintf(&b, "%6d  stopped at a true past state\n", r.played-len(r.failed)-r.exact)
	fmt.Fprintf(&b, "%6d  of those stopped needlessly: %.2f%% of all, which must be under %d%%\n",
		r.needless, 100*float64(r.needless)/float64(max(r.played, 1)), maxNeedlessPercent)
	across := r.acrossFlavors
	fmt.Fprintf(&b, "        %d in %d histories within a flavour, and %d in %d between MySQL and MariaDB\n",
		r.needless-across.needless, r.played-across.played, across.needless, across.played)
	fmt.Fprintf(&b, "%6d  more stopped where a native replica cannot decode the other flavour's binlog\n", across.undecodable)
	for _, key := range slices.Sorted(maps.Keys(r.stops)) {
		seeds := slices.Sorted(slices.Values(r.stops[key]))
		fmt.Fprintf(&b, "\n%6d  %s; first seeds %v\n", len(seeds), key, seeds[:min(len(seeds), 5)])
	}
	return b.String()
}

func TestReportLimitsNeedlessStops(t *testing.T) {
	for _, c := range []struct {
		verdict    verdict
		stops      int
		acceptable bool
	}{
		{nativeIsRight, 39, true}, {nativeIsRight, 40, false}, {noNative, 40, false}, {nativeStops, 400, true}, {nativeIsWrong, 400, true},
		{nativeCannotDecode, 400, true},
	} {
		r := &report{}
		for i := range 2000 {
			var o outcome
			if i < c.stops {
				o.stop = &stop{verdict: c.verdict}
			}
			r.add(o)
		}
		require.Equal(t, c.acceptable, r.acceptable(), "%d times %s", c.stops, c.verdict)
	}
}
