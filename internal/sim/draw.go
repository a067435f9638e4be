package sim

import (
	"math/rand/v2"
	"slices"
	"time"
)

// Draw makes a history from a seed: a topology, and then faults and operators' actions.
func Draw(seed uint64) Script {
	d := &drawer{Rand: rand.New(rand.NewPCG(seed, 0)), sources: map[string]string{}}
	d.add(Step{Verb: Interval, Duration: pick(d, 250*time.Millisecond, 500*time.Millisecond, 500*time.Millisecond, time.Second, time.Second)})
	d.drawTopology()
	d.wait()
	for range 3 + d.IntN(8) {
		wasDown := d.isDown
		pick(d, actions...)(d, pick(d, d.names...))
		if wasDown {
			d.resumeTruelag()
		}
		if d.chance(75) {
			d.wait()
		}
	}
	if d.isDown {
		d.resumeTruelag()
	}
	d.calmDown()
	return d.script
}

type drawer struct {
	*rand.Rand
	script  Script
	names   []string
	sources map[string]string // as last drawn
	origin  string
	flavor  Option
	isDown  bool // truelag has been killed, and is to miss the next action
}

func pick[T any](d *drawer, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d *drawer) chance(percent int) bool { return d.IntN(100) < percent }
func (d *drawer) add(step Step)           { d.script = append(d.script, step) }

func (d *drawer) do(verb Verb, server string, options ...Option) {
	d.add(Step{Verb: verb, Server: server, Options: options})
}

// maybe returns an option with some chance.
func (d *drawer) maybe(percent int, option Option) []Option {
	if d.chance(percent) {
		return []Option{option}
	}
	return nil
}

func (d *drawer) wait() {
	d.add(Step{Verb: Wait, Duration: pick(d, 250*time.Millisecond, time.Second, time.Second, 2*time.Second, 3*time.Second, 7*time.Second)})
}

func (d *drawer) write(server string) {
	d.add(Step{Verb: Write, Server: server, Count: 1 + d.IntN(4), Options: d.maybe(10, Filtered)})
}

func (d *drawer) follow(replica, source string, options ...Option) {
	if replica == source {
		return
	}
	options = append(options, d.maybe(12, ByOffset)...)
	if d.flavor == MariaDB {
		options = append(options, d.maybe(30, CurrentPos)...)
	}
	d.add(Step{Verb: Follow, Server: replica, Source: source, Options: options})
	if !slices.Contains(options, Second) {
		d.sources[replica] = source
	}
}

func (d *drawer) drawTopology() {
	d.flavor = pick(d, MySQL, MySQL, MySQL, MariaDB, MariaDB, NoGTIDs)
	mixed := d.flavor == MySQL && d.chance(12)
	d.names = []string{"a", "b", "c", "d", "e"}[:pick(d, 2, 3, 3, 3, 4, 4, 5)]
	d.origin = d.names[0]
	for i, name := range d.names {
		options := []Option{d.flavor}
		if mixed && i == len(d.names)-1 {
			options = []Option{MariaDB}
		}
		if options[0] == MariaDB {
			options = append(options, d.maybe(20, OwnDomain)...)
		} else {
			options = append(options, d.maybe(25, Parallel)...)
		}
		if i > 0 {
			options = slices.Concat(options, d.maybe(55, ReadOnly), d.maybe(10, NoLogUpdates), d.maybe(10, Filter))
		}
		d.do(Declare, name, options...)
	}
	if mixed {
		d.names = d.names[:len(d.names)-1] // MySQL cannot follow MariaDB, so that one stays a leaf
		defer d.follow(string(rune('a'+len(d.names))), pick(d, d.names...))
	}
	for i, name := range d.names[1:] {
		d.follow(name, d.names[d.IntN(i+1)])
	}
	if len(d.names) > 1 && d.chance(8) {
		d.follow(d.origin, d.names[1])
	}
	d.write(d.origin)
	if d.chance(50) {
		d.do(Load, d.origin)
	}
}

// single is the action of one verb.
func single(verb Verb) func(*drawer, string) {
	return func(d *drawer, server string) { d.do(verb, server) }
}

// onOrigin runs an action on the server that takes the writes.
func onOrigin(action func(*drawer, string)) func(*drawer, string) {
	return func(d *drawer, _ string) { action(d, d.origin) }
}

// fault is the action of one verb, and after some writes and a while, mostly that of another.
func fault(begin, end Verb) func(*drawer, string) {
	return func(d *drawer, server string) {
		d.do(begin, server)
		d.write(d.origin)
		d.wait()
		if d.chance(65) {
			d.do(end, server)
		}
	}
}

var actions = []func(*drawer, string){
	(*drawer).write, (*drawer).write, onOrigin((*drawer).write), onOrigin((*drawer).write),
	single(Load), single(Idle), single(MakeReadOnly), single(MakeWritable), single(Start), single(Start),
	single(Detach), single(Rotate), single(SkipGTIDs), onOrigin(single(SkipGTIDs)), single(Acknowledge), single(Boot),
	single(ResetBinlog), single(Wipe), onOrigin(single(Kill)),
	fault(Stop, Start), fault(Lock, Unlock), fault(Kill, Boot), fault(Backup, Restore), fault(Hide, Show), fault(Flaky, Show),
	fault(Unlist, List), onOrigin(fault(HoldCommits, ReleaseCommits)), onOrigin(fault(Kill, Boot)),
	(*drawer).failOver, (*drawer).failOver, (*drawer).failOver,
	func(d *drawer, server string) { d.do(Stop, server, pick(d, Receiver, Applier, Applier)) },
	func(d *drawer, server string) { d.do(Stop, server, pick(d, Receiver, Applier, Applier)) },
	func(d *drawer, server string) { d.do(Link, server, pick(d, Slow, Silent, Cut, Healthy)) },
	func(d *drawer, server string) { d.do(Link, server, pick(d, Slow, Silent, Cut, Healthy)) },
	func(d *drawer, server string) { d.follow(server, pick(d, d.names...)) },
	func(d *drawer, server string) { d.follow(server, pick(d, d.names...), Second) },
	func(d *drawer, _ string) { d.add(Step{Verb: Reload}) },
	func(d *drawer, _ string) { d.add(Step{Verb: RestartTruelag}) },
	func(d *drawer, _ string) { d.killTruelag() },
}

func (d *drawer) killTruelag() {
	d.add(Step{Verb: KillTruelag})
	d.isDown = true
}

func (d *drawer) resumeTruelag() {
	d.add(Step{Verb: ResumeTruelag, Options: d.maybe(25, ClockStepped)})
	d.isDown = false
}

// failOver promotes a server as operators do: in any order, with pauses, and sometimes with a step left out.
func (d *drawer) failOver(promoted string) {
	old := d.origin
	if promoted == old {
		return
	}
	steps := []func(){
		func() { d.do(pick(d, Kill, Kill, MakeReadOnly), old) },
		func() { d.do(pick(d, Detach, Detach, Stop), promoted) },
		func() { d.do(MakeWritable, promoted) },
	}
	for _, name := range d.names {
		if name != promoted && (d.sources[name] == old || name == old) {
			steps = append(steps, func() { d.follow(name, promoted) })
		}
	}
	steps = append(steps, func() { d.write(promoted) })
	if d.chance(25) {
		d.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
	}
	for _, step := range steps {
		if d.chance(92) {
			step()
		}
		if d.chance(30) {
			d.wait()
		}
	}
	d.origin = promoted
}

// calmDown ends the writes and most faults, so that the readings settle.
func (d *drawer) calmDown() {
	for _, name := range d.names {
		d.do(Idle, name)
		if d.chance(80) {
			d.do(Show, name)
			d.do(Unlock, name)
			d.do(Link, name, Healthy)
		}
	}
	d.add(Step{Verb: Wait, Duration: 3*time.Second + 10*d.script[0].Duration})
}

// ServerSteps returns the steps that act on servers, and whose outcome on real ones does not depend on timing.
func (s Script) ServerSteps() Script {
	onServers := []Verb{Declare, Follow, Detach, Stop, Start, Write, MakeReadOnly, MakeWritable, Rotate, ResetBinlog, Kill, Boot, Backup, Restore, Wipe}
	return slices.DeleteFunc(slices.Clone(s), func(step Step) bool { return !slices.Contains(onServers, step.Verb) })
}
