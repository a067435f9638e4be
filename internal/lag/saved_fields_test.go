package lag

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

const (
	fromConfig   = "the config gives it"
	workedOut    = "each evaluation, or each change of the topology, works it out again"
	readAgain    = "it counts only while it is fresh, and is read again"
	ofTheProcess = "it is about this process"
)

// notSaved lists the fields of the state that are left out on purpose, as TYPE.FIELD, with the reason.
var notSaved = map[string]string{
	"Tracker.opts":               fromConfig,
	"Tracker.byName":             workedOut,
	"Tracker.relink":             workedOut,
	"Tracker.topologyChanged":    workedOut,
	"Tracker.topologyChanges":    ofTheProcess,
	"Tracker.firstRead":          ofTheProcess,
	"Tracker.restart":            ofTheProcess,
	"Tracker.watch":              ofTheProcess,
	"episodeLog.limit":           fromConfig,
	"episodeLog.unseen":          ofTheProcess,
	"episodeLog.soughtSince":     ofTheProcess,
	"node.followers":             workedOut,
	"node.lostFollower":          workedOut,
	"node.tree":                  workedOut,
	"cluster.nodes":              workedOut,
	"cluster.feeds":              workedOut,
	"cluster.isFed":              workedOut,
	"cluster.fault":              workedOut,
	"cluster.upcoming":           workedOut,
	"cluster.sampledUpTo":        readAgain,
	"membership.pausedAt":        readAgain,
	"Reading.Galera":             readAgain,
	"Reading.Aurora":             readAgain,
	"link.upstream":              workedOut,
	"link.hop":                   workedOut,
	"link.originLag":             workedOut,
	"datedLag.excerpts":          readAgain,
	"datedLag.kept":              readAgain,
	"estimate.ceiling":           workedOut,
	"estimate.isNearCeiling":     workedOut,
	"estimate.isFromBinlog":      workedOut,
	"progress.workAt":            readAgain,
	"Work.Activity":              readAgain,
	"Work.Committed":             readAgain,
	"Work.Arriving":              readAgain,
	"Work.Blocker":               readAgain,
	"Work.Receiver":              readAgain,
	"Channel.SecondsBehind":      readAgain,
	"Channel.ClockDiff":          readAgain,
	"Channel.ClockDiffAtConnect": readAgain,
	"Channel.Work":               readAgain,
	"Channel.Full":               readAgain,
	"Channel.Caveat":             readAgain,
	"detector.previous":          "a leap is judged only between two readings in a row",
	"detector.leapt":             "a leap is judged only between two readings in a row",
}

// TestEveryFieldIsSavedOrListed gives every field of the state a value of its own, saves it, and looks for the value afterwards.
func TestEveryFieldIsSavedOrListed(t *testing.T) {
	f := &filler{node: &node{}, link: &link{}, episode: &Episode{}}
	before := &Tracker{}
	for _, object := range []any{f.node, f.link, f.episode, before} {
		f.fill(reflect.ValueOf(object).Elem())
	}
	before.episodes.outages = map[string]*outage{f.episode.Server: {f.episode, start, start, true}}
	now := start.Add(time.Hour)
	after, err := load(before.Save(now), now)
	require.NoError(t, err)

	c := comparison{seen: map[unsafe.Pointer]bool{}, listed: map[string]bool{}, lost: map[string]bool{}}
	c.compare("Tracker", reflect.ValueOf(before), reflect.ValueOf(after))
	assert.Empty(t, slices.Sorted(maps.Keys(c.lost)), "add each to its type's code method in a saved_*.go file, or to notSaved")
	assert.ElementsMatch(t, slices.Collect(maps.Keys(notSaved)), slices.Collect(maps.Keys(c.listed)), "notSaved lists a field that is gone")
}

// filler sets each value to one that is not zero. All pointers to a node, a link or an episode lead to the same one.
type filler struct {
	count   int
	node    *node
	link    *link
	episode *Episode
}

func (f *filler) special(kind reflect.Type) any {
	switch kind {
	case reflect.TypeFor[*node]():
		return f.node
	case reflect.TypeFor[*link]():
		return f.link
	case reflect.TypeFor[*Episode]():
		return f.episode
	case reflect.TypeFor[time.Time]():
		return start.Add(time.Duration(f.count) * time.Millisecond)
	case reflect.TypeFor[position.Set]():
		written := position.ByWriter(position.GTID{Stream: position.Domain(3), Seq: uint64(f.count + 1), Server: 7})
		return written.Minus(position.ByWriter(position.GTID{Stream: position.Domain(3), Seq: 1, Server: 7}))
	case reflect.TypeFor[series]():
		var s series
		s.slotOf(int64(f.count), 900).raise(trueLag, reading.Some[reading.Seconds](1))
		s.slotOf(int64(f.count+slotsPerBlock), 900).raise(trueLag, reading.Some[reading.Seconds](2))
		return s
	}
	return nil
}

func (f *filler) fill(v reflect.Value) {
	f.count++
	v = exposed(v)
	if value := f.special(v.Type()); value != nil {
		v.Set(reflect.ValueOf(value))
		return
	}
	switch {
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			f.fill(v.Field(i))
		}
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		f.fill(v.Elem())
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		f.fill(v.Index(0))
	case v.Kind() == reflect.Array:
		for i := range v.Len() {
			f.fill(v.Index(i))
		}
	case v.Kind() == reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		f.fill(key)
		f.fill(value)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	default:
		f.fillPlain(v)
	}
}

func (f *filler) fillPlain(v reflect.Value) {
	switch {
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.Kind() == reflect.String:
		v.SetString(fmt.Sprint("text ", f.count))
	case v.Kind() == reflect.Uint8:
		v.SetUint(uint64(1 + f.count%2)) // every enumeration has these values
	case v.CanUint():
		v.SetUint(uint64(f.count))
	case v.CanInt():
		v.SetInt(int64(f.count))
	case v.CanFloat():
		v.SetFloat(float64(f.count))
	default:
		panic(fmt.Sprintf("the test cannot fill a %v", v.Type()))
	}
}

// exposed lets a test set and read a field that is not exported.
func exposed(v reflect.Value) reflect.Value {
	if !v.CanAddr() {
		return v
	}
	return reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem()
}

// comparison finds the fields that differ between two states.
type comparison struct {
	seen         map[unsafe.Pointer]bool
	listed, lost map[string]bool
}

func (c comparison) compare(field string, a, b reflect.Value) {
	a, b = exposed(a), exposed(b)
	isOpaque := a.Type() == reflect.TypeFor[time.Time]() || a.Type() == reflect.TypeFor[position.Set]()
	switch {
	case a.Kind() == reflect.Struct && !isOpaque:
		c.compareFields(field, a, b)
	case a.Kind() == reflect.Pointer && !b.IsNil():
		if !c.seen[b.UnsafePointer()] {
			c.seen[b.UnsafePointer()] = true
			c.compare(field, a.Elem(), b.Elem())
		}
	case (a.Kind() == reflect.Slice || a.Kind() == reflect.Array) && a.Len() == b.Len():
		for i := range a.Len() {
			c.compare(field, a.Index(i), b.Index(i))
		}
	case a.Kind() == reflect.Map && b.MapIndex(a.MapKeys()[0]).IsValid():
		c.compare(field, a.MapIndex(a.MapKeys()[0]), b.MapIndex(a.MapKeys()[0]))
	case !reflect.DeepEqual(a.Interface(), b.Interface()):
		c.lost[field] = true
	}
}

func (c comparison) compareFields(field string, a, b reflect.Value) {
	typeName, _, _ := strings.Cut(a.Type().Name(), "[")
	for i := range a.NumField() {
		name := typeName + "." + a.Type().Field(i).Name
		switch {
		case notSaved[name] != "":
			c.listed[name] = true
		case typeName == "Maybe":
			c.compare(field, a.Field(i), b.Field(i))
		default:
			c.compare(name, a.Field(i), b.Field(i))
		}
	}
}
