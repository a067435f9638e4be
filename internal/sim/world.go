package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// world is the model: servers, their transactions and a clock.
type world struct {
	mayReadBinlogs bool // truelag's account has REPLICATION SLAVE

	now          time.Time
	interval     time.Duration
	random       *rand.Rand
	servers      []*server
	transactions []*transaction
	filtered     transactionSet
	dropped      transactionSet // their writer no longer has their GTIDs
	everSkipped  transactionSet // some replica has passed over them, and no GTID shows it
	resetAway    transactionSet // a MariaDB intermediate has them, and no longer in its binlog
	lastUUID     byte
	trace        func(time.Time, []lag.ChannelStatus) // told of each evaluation, if set
	observer
}

func (w *world) server(name string) *server {
	return w.servers[slices.IndexFunc(w.servers, func(s *server) bool { return s.name == name })]
}

// replicate lets every receiver and applier do what it can at this moment.
func (w *world) replicate() {
	for _, s := range w.servers {
		for _, c := range s.channels {
			if s.alive {
				w.receive(s, c)
				w.apply(s, c)
			}
		}
	}
}

func (w *world) declare(step Step) {
	s := &server{name: step.Server, id: uint32(len(w.servers) + 1), config: step, network: Healthy}
	s.address = fmt.Sprintf("%s:3306", s.name)
	if step.Has(SharedID) {
		s.id = 1
	}
	s.mariadb, s.hasGTIDs, s.logsUpdates = step.Has(MariaDB), !step.Has(NoGTIDs), !step.Has(NoLogUpdates)
	s.listed = true
	w.servers = append(w.servers, s)
	w.format(s)
	w.boot(s)
	w.configure()
}

// format gives a server empty files.
func (w *world) format(s *server) {
	w.lastUUID++
	s.disk = disk{uuid: position.Stream{UUID: [16]byte{w.lastUUID}}}
}

func (w *world) kill(s *server) {
	w.releaseCommits(s) // recovery commits all that is in the binlog
	s.alive, s.locked = false, false
	s.connections++
}

func (w *world) boot(s *server) {
	w.kill(s)
	s.alive, s.readOnly = true, s.config.Has(ReadOnly)
	s.rotate(w.now)
	for _, c := range s.channels {
		c.named.ServerID, c.recorded, c.unrecorded = 0, c.applied, nil
		c.receiver.State, c.applier.State = reading.ThreadStopped, reading.ThreadStopped
		s.startThreads(c)
	}
}

func (w *world) newTransaction(s *server, gtid position.GTID) *transaction {
	t := &transaction{id: len(w.transactions), gtid: gtid, writer: s, loggedAt: w.now}
	w.transactions = append(w.transactions, t)
	return t
}

func (w *world) write(s *server, filtered bool) {
	if s.readOnly || len(w.transactions) == maxTransactions {
		return
	}
	t := w.newTransaction(s, s.nextGTID())
	if filtered {
		t.filtered = true
		w.filtered.add(t)
	}
	s.log(t, t.gtid, w.now)
	s.noteWrite(t)
	if s.holdsCommits {
		s.waiting = append(s.waiting, t)
	} else {
		t.committedAt = w.now
		s.commit(t, t.gtid)
	}
}

func (w *world) releaseCommits(s *server) {
	for _, t := range s.waiting {
		t.committedAt = w.now
		s.commit(t, t.gtid)
	}
	s.waiting, s.holdsCommits = nil, false
}

func (s *server) channel(name string) *channel {
	if i := slices.IndexFunc(s.channels, func(c *channel) bool { return c.name == name }); i >= 0 {
		return s.channels[i]
	}
	return nil
}

func (w *world) follow(s *server, step Step) {
	source := w.server(step.Source)
	if !source.alive || source == s || s.holdsCommits {
		return
	}
	stopped := reading.Thread{State: reading.ThreadStopped}
	c := &channel{name: step.Channel(), source: source, currentPos: step.Has(CurrentPos), receiver: stopped, applier: stopped}
	c.byOffset = step.Has(ByOffset) || !s.usesGTIDs(source)
	if c.byOffset {
		c.lastRead = source.binlog[len(source.binlog)-1]
		c.applied, c.skipped = c.lastRead.end, source.logged.union(source.handled).minus(s.handled)
	}
	w.noteFollow(s, c)
	if before := s.channel(c.name); before != nil {
		if s.mariadb {
			c.named = before.named // it goes on naming its former source until it has connected
		}
		c.replaced = []*channel{before.clone()}
		*before = *c
		c = before
	} else {
		s.channels = append(s.channels, c)
	}
	s.startThreads(c)
}

func (w *world) detach(s *server, step Step) {
	if c := s.channel(step.Channel()); c != nil {
		w.noteRemoval(s, c)
		s.channels = slices.DeleteFunc(s.channels, func(other *channel) bool { return other == c })
	}
}

func (w *world) stop(s *server, step Step) {
	for _, c := range s.channels {
		if !step.Has(Applier) {
			c.receiver.State = reading.ThreadStopped
		}
		if !step.Has(Receiver) {
			c.applier.State = reading.ThreadStopped
		}
	}
}

func (w *world) start(s *server, _ Step) {
	for _, c := range s.channels {
		s.startThreads(c)
	}
}

func (w *world) skipGTIDs(s *server, _ Step) {
	if s.mariadb || !s.hasGTIDs || len(w.transactions) == maxTransactions {
		return
	}
	t := w.newTransaction(s, position.GTID{Stream: position.Stream{UUID: [16]byte{0xee, byte(len(w.transactions))}}, Seq: 1})
	s.executed, s.purged = with(s.executed, t.gtid), with(s.purged, t.gtid)
	s.unlogged.add(t)
}

func (w *world) resetBinlog(s *server, _ Step) {
	if s.holdsCommits {
		return
	}
	if s.mariadb {
		w.resetAway = w.resetAway.union(s.logged.minus(s.written))
	}
	for _, c := range s.channels {
		if c.byOffset && !s.mariadb && s.hasGTIDs {
			c.skipped = c.skipped.union(s.handled) // it forgets their GTIDs, and its offset is past them
		}
	}
	w.rewrite(s, func() {
		s.binlog, s.logged, s.binlogPos, s.binlogState = nil, transactionSet{}, nil, nil
		if !s.mariadb && s.hasGTIDs {
			s.executed, s.purged, s.unlogged, s.handled = position.Set{}, position.Set{}, transactionSet{}, transactionSet{}
		}
		s.rotate(w.now)
		s.connections++
	})
}

func (w *world) takeBackup(s *server, _ Step) {
	w.kill(s)
	s.backup = new(s.clone())
	w.boot(s)
}

func (w *world) restore(s *server, _ Step) {
	if s.backup != nil {
		replaced := s.binlog
		w.kill(s)
		w.rewrite(s, func() { s.disk = s.backup.clone() })
		w.boot(s)
		// No reading tells its new file from the one of that name which the restore has replaced.
		header := &s.binlog[len(s.binlog)-1]
		if i := slices.IndexFunc(replaced, func(e entry) bool { return e.end == header.end }); i >= 0 {
			header.at = replaced[i].at
		}
	}
}

func (w *world) wipe(s *server, _ Step) {
	w.kill(s)
	w.rewrite(s, func() { w.format(s) })
	s.backup = nil
	w.boot(s)
}

// operation is what a verb does to the model.
type operation struct {
	run func(*world, *server, Step)
	// needsServer says that it does nothing to a server that is down.
	needsServer bool
	// restructures says that truelag cannot be right about the server until it has read it again.
	restructures bool
}

var operations = map[Verb]*operation{
	Follow: {(*world).follow, true, true},
	Detach: {(*world).detach, true, true},
	Stop:   {(*world).stop, true, false},
	Start:  {(*world).start, true, true},
	Link:   {func(_ *world, s *server, step Step) { s.network = step.Options[0] }, false, false},
	Lock:   {func(_ *world, s *server, _ Step) { s.locked = true }, true, false},
	Unlock: {func(_ *world, s *server, _ Step) { s.locked = false }, true, false},
	Write: {func(w *world, s *server, step Step) {
		for range step.Count {
			w.write(s, step.Has(Filtered))
		}
	}, true, false},
	Load:           {func(_ *world, s *server, _ Step) { s.loaded = true }, false, false},
	Idle:           {func(_ *world, s *server, _ Step) { s.loaded = false }, false, false},
	MakeReadOnly:   {func(_ *world, s *server, _ Step) { s.readOnly = !s.holdsCommits }, true, false},
	MakeWritable:   {func(_ *world, s *server, _ Step) { s.readOnly = false }, true, true},
	HoldCommits:    {func(_ *world, s *server, _ Step) { s.holdsCommits = len(s.channels) == 0 }, true, false},
	ReleaseCommits: {func(w *world, s *server, _ Step) { w.releaseCommits(s) }, true, false},
	SkipGTIDs:      {(*world).skipGTIDs, true, false},
	Rotate:         {func(w *world, s *server, _ Step) { s.rotate(w.now) }, true, false},
	ResetBinlog:    {(*world).resetBinlog, true, true},
	Kill:           {func(w *world, s *server, _ Step) { w.kill(s) }, true, false},
	Boot:           {func(w *world, s *server, _ Step) { w.boot(s) }, false, true},
	Backup:         {(*world).takeBackup, true, true},
	Restore:        {(*world).restore, false, true},
	Wipe:           {(*world).wipe, false, true},
	Hide:           {func(_ *world, s *server, _ Step) { s.hidden = true }, false, false},
	Flaky:          {func(_ *world, s *server, _ Step) { s.flaky = true }, false, false},
	Show:           {func(_ *world, s *server, _ Step) { s.hidden, s.flaky = false, false }, false, false},
	Unlist:         {func(w *world, s *server, _ Step) { w.setListed(s, false) }, false, false},
	List:           {func(w *world, s *server, _ Step) { w.setListed(s, true) }, false, false},
	Acknowledge:    {func(w *world, s *server, _ Step) { w.acknowledge(s) }, false, false},
}
