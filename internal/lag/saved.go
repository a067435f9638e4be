package lag

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// The saved form of a Tracker is a set of records. One record holds what changes all the time. It names the others, which
// hold the older parts of timelines, histories and episodes, and seldom change. So a store can write only what has changed.
//
// Each record is in the wire format of Protocol Buffers. Each type of the state has a `code` method in a saved_*.go file,
// which lists its fields by number, and serves both to save and to restore. What a release has saved must open in every
// later one, so:
//
//   - Give a new field a new number. It is zero when an older state is restored, and that must be safe.
//   - Never change the meaning or the type of a number, and never use the number of a deleted field again.
//   - Raise SavedFormat if an older release would draw wrong conclusions from the fields that it knows.

// SavedFormat is the version of the saved form.
const SavedFormat = 1

// ErrNewerFormat is the error for a state that a later release has saved.
var ErrNewerFormat = errors.New("a newer truelag has saved it")

// Saved holds the records of a saved Tracker, by key. Nobody may change their bytes.
type Saved map[string][]byte

// The keys of the records that every saved state has.
const (
	trackerKey  = "tracker"
	countersKey = "counters"
)

// Save returns all that the Tracker needs to go on after a restart.
func (t *Tracker) Save(now time.Time) Saved {
	t.startEpoch(now)
	c := &codec{epoch: t.epoch, now: now, records: t.SaveCounters()}
	c.records[trackerKey] = c.write(func() {
		format, age := SavedFormat, now.Sub(t.epoch)
		integer(c, 1, &format)
		integer(c, 2, &age)
		t.code(c)
	})
	return c.records
}

// SaveCounters returns only the record of the counters. It may take the place of the one from an earlier Save.
func (t *Tracker) SaveCounters() Saved {
	c := &codec{}
	return Saved{countersKey: c.write(func() { t.codeCounters(c) })}
}

// Restore replaces all that the Tracker knows with a saved state. Configure must have been called.
// Members that the state does not have start afresh. After an error the Tracker is as it was.
func (t *Tracker) Restore(saved Saved, down Downtime, now time.Time) error {
	down.Length = max(0, down.Length)
	restored, err := load(saved, now.Add(-down.Length))
	if err != nil {
		return err
	}
	hadServers := slices.ContainsFunc(restored.nodes, (*node).isKnownServer)
	restored.interruptEpisodes()
	members := t.members()
	restored.RenameByAddress(members)
	// The first call drops the servers that may not be the same, as if they had been taken out of the config.
	restored.Configure(t.opts, slices.DeleteFunc(slices.Clone(members), restored.mayBeAnother))
	restored.Configure(t.opts, members)
	*t = *restored
	t.beginWatch(now)
	t.beginResuming(saved, down, now)
	t.restart.mayBeOtherTopology = hadServers
	return nil
}

// mayBeAnother reports whether a member's name may have been given to a server that its readings could not tell from the saved one.
// MariaDB has only a server_id, and many servers have the same.
func (t *Tracker) mayBeAnother(m Member) bool {
	n := t.byName[m.Name]
	if n == nil {
		return false
	}
	return (n.Kind == Pipeline) != (m.Kind == Pipeline) || (n.isMariaDB() && n.Address != m.Address)
}

// load returns the Tracker as it was when it was saved, which on the present clock was at savedAt.
func load(saved Saved, savedAt time.Time) (*Tracker, error) {
	t := NewTracker()
	c := &codec{restoring: true, records: saved}
	var format int
	c.readRecord(trackerKey, func() {
		var age time.Duration
		integer(c, 1, &format)
		integer(c, 2, &age)
		c.epoch = savedAt.Add(-age)
		t.epoch = c.epoch
		c.require(format > 0, "it has no format")
		if format <= SavedFormat {
			t.code(c)
		}
	})
	if format > SavedFormat {
		return nil, fmt.Errorf("%w, in format %d", ErrNewerFormat, format)
	}
	c.readRecord(countersKey, func() { t.codeCounters(c) })
	if c.err != nil {
		return nil, fmt.Errorf("the saved state is damaged: %w", c.err)
	}
	for _, n := range t.nodes {
		t.byName[n.Name] = n
	}
	return t, nil
}

func (t *Tracker) code(c *codec) {
	c.instant(3, &t.recordedAt)
	c.nodeList(4, &t.nodes)
	message(c, 5, &t.episodes, (*episodeLog).code)
	list(c, 8, &t.clusters, codeCluster)
	c.objects(6, 7)
}

// objects codes each node and link that has been referred to, with those that they refer to in turn. That includes former
// members and dropped links, which a loss may still name.
func (c *codec) objects(nodeField, linkField number) {
	if c.restoring {
		nodes := c.nodes.restore(c, nodeField, (*node).code)
		links := c.links.restore(c, linkField, (*link).code)
		c.require(nodes == len(c.nodes.all) && links == len(c.links.all), "a server or a channel is missing")
		return
	}
	var nodes, links int
	for nodes < len(c.nodes.all) || links < len(c.links.all) {
		for ; nodes < len(c.nodes.all); nodes++ {
			c.prefix = "server/" + c.nodes.all[nodes].Name
			c.nest(nodeField, func() { c.nodes.all[nodes].code(c) })
		}
		for ; links < len(c.links.all); links++ {
			l := c.links.all[links]
			c.prefix = "channel/" + l.node.Name + "/" + l.Name
			c.nest(linkField, func() { l.code(c) })
		}
	}
}

// table numbers the objects of one type from 1, so that others can refer to them. 0 stands for nil.
type table[T any] struct {
	all []*T
	ids map[*T]int
}

// maxObjects keeps a damaged number from taking all the memory.
const maxObjects = 1 << 16

func (t *table[T]) refer(c *codec, n number, object **T) {
	var id int
	if !c.restoring && *object != nil {
		id = t.idOf(*object)
	}
	integer(c, n, &id)
	if c.restoring && id != 0 {
		*object = t.object(c, id)
	}
}

func (t *table[T]) idOf(object *T) int {
	if t.ids == nil {
		t.ids = map[*T]int{}
	}
	if t.ids[object] == 0 {
		t.all = append(t.all, object)
		t.ids[object] = len(t.all)
	}
	return t.ids[object]
}

// object returns the object with an id. It is empty until restore has come to it.
func (t *table[T]) object(c *codec, id int) *T {
	if id < 1 || id > maxObjects {
		c.require(false, "a reference is out of range")
		return new(T)
	}
	for len(t.all) < id {
		t.all = append(t.all, new(T))
	}
	return t.all[id-1]
}

// restore fills in the objects, and returns how many there were.
func (t *table[T]) restore(c *codec, n number, code func(*T, *codec)) (count int) {
	c.eachMessage(n, func() {
		count++
		code(t.object(c, count), c)
	})
	return count
}

func (c *codec) node(n number, ref **node) { c.nodes.refer(c, n, ref) }
func (c *codec) link(n number, ref **link) { c.links.refer(c, n, ref) }

func (c *codec) nodeList(n number, nodes *[]*node) {
	list(c, n, nodes, func(ref **node, c *codec) {
		c.node(1, ref)
		c.require(*ref != nil, "a list of servers has a gap")
	})
}

// Milestones changes when the Tracker learns something that the servers cannot tell it again. That is the time to save.
// troubled says that an episode lasts, so that the timelines are worth saving more often.
func (t *Tracker) Milestones() (count uint64, troubled bool) {
	count = t.episodes.added + t.topologyChanges
	for _, n := range t.nodes {
		troubled = troubled || slices.ContainsFunc(n.reportedLinks(), func(l *link) bool { return l.episodes.trouble.Episode != nil })
	}
	return count, troubled
}
