// Package sim tests internal/lag against a model of replicating servers, whose truth is known at every moment.
// It is pure, and is not shipped.
//
// A history is a Script. Draw makes one from a seed, and testdata has those that were written by hand.
// Play runs one on the model and checks the invariants. exporter/monitor plays the same scripts on real servers,
// and checks that the model agrees with them.
package sim

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Verb is what a Step does.
type Verb string

// The verbs. A server's name follows each, unless its comment says otherwise.
const (
	Interval Verb = "interval" // DURATION: how often truelag reads
	Declare  Verb = "server"   // starts a server; it takes a flavour and the server options
	Follow   Verb = "follow"   // REPLICA SOURCE: points a channel at a source and starts it
	Detach   Verb = "detach"   // RESET REPLICA ALL
	Stop     Verb = "stop"     // both threads, or the one that an option names
	Start    Verb = "start"
	Link     Verb = "link" // sets the network between a replica and its sources
	Lock     Verb = "lock" // blocks the applier
	Unlock   Verb = "unlock"

	Write          Verb = "write" // SERVER COUNT
	Load           Verb = "load"  // writes in most intervals, while the server is writable
	Idle           Verb = "idle"
	MakeReadOnly   Verb = "read-only"
	MakeWritable   Verb = "writable"
	HoldCommits    Verb = "hold-commits" // semi-sync that nobody acknowledges
	ReleaseCommits Verb = "release-commits"
	SkipGTIDs      Verb = "skip-gtids" // adds one GTID to gtid_purged
	Rotate         Verb = "rotate"
	ResetBinlog    Verb = "reset-binlog"

	Kill    Verb = "kill"
	Boot    Verb = "boot"
	Backup  Verb = "backup"  // shuts the server down, copies its files and boots it
	Restore Verb = "restore" // boots it from that copy
	Wipe    Verb = "wipe"    // boots it with no data; MySQL gets a new UUID

	Hide           Verb = "hide"  // truelag cannot reach it
	Flaky          Verb = "flaky" // its readings are late, reordered or lost
	Show           Verb = "show"
	Unlist         Verb = "unlist" // takes it out of the config
	List           Verb = "list"
	Acknowledge    Verb = "acknowledge"
	Reload         Verb = "reload"          // no argument
	RestartTruelag Verb = "restart-truelag" // no argument; it starts with no state
	KillTruelag    Verb = "kill-truelag"    // no argument
	ResumeTruelag  Verb = "resume-truelag"  // no argument; it starts with the state that it had when it was killed

	Wait   Verb = "wait"   // DURATION
	Expect Verb = "expect" // SERVER CONDITION...: they come to hold
	Always Verb = "always" // SERVER DURATION CONDITION...: they hold throughout
)

// Option modifies a Step.
type Option string

// The options.
const (
	MySQL        Option = "mysql"
	MariaDB      Option = "mariadb"
	NoGTIDs      Option = "no-gtids"
	ReadOnly     Option = "read-only" // at each boot
	NoLogUpdates Option = "no-log-updates"
	Filter       Option = "filter" // it ignores the table that a filtered write goes to
	Parallel     Option = "parallel"
	OwnDomain    Option = "own-domain"
	SharedID     Option = "shared-id" // it has the server_id of the first server

	ByOffset   Option = "by-offset" // from the present end of the source's binlog
	CurrentPos Option = "current-pos"
	Second     Option = "second" // the channel named "second", in place of the default one

	Receiver Option = "receiver"
	Applier  Option = "applier"
	Filtered Option = "filtered"

	ClockStepped Option = "clock-stepped" // the host's clock was set back while truelag was down

	Healthy Option = "healthy"
	Slow    Option = "slow"
	Silent  Option = "silent"
	Cut     Option = "cut"
)

var optionsOf = map[Verb][]Option{
	Declare: {MySQL, MariaDB, NoGTIDs, ReadOnly, NoLogUpdates, Filter, Parallel, OwnDomain, SharedID},
	Follow:  {ByOffset, CurrentPos, Second},
	Detach:  {Second},
	Stop:    {Receiver, Applier},
	Link:    {Healthy, Slow, Silent, Cut},
	Write:   {Filtered},
	Expect:  {Second},
	Always:  {Second},

	ResumeTruelag: {ClockStepped},
}

// Step is one line of a Script.
type Step struct {
	Verb       Verb
	Server     string
	Source     string
	Count      int
	Duration   time.Duration
	Options    []Option
	Conditions []Condition
}

// Has reports whether the step has an option.
func (s Step) Has(o Option) bool { return slices.Contains(s.Options, o) }

// Channel is the name of the channel that the step is about.
func (s Step) Channel() string {
	if s.Has(Second) {
		return string(Second)
	}
	return ""
}

func (s Step) String() string {
	words := []string{string(s.Verb), s.Server, s.Source}
	if s.Count > 0 {
		words = append(words, strconv.Itoa(s.Count))
	}
	if s.Duration > 0 {
		words = append(words, s.Duration.String())
	}
	for _, o := range s.Options {
		words = append(words, string(o))
	}
	for _, c := range s.Conditions {
		words = append(words, c.String())
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

// Script is a history: one Step to a line, with comments after #.
type Script []Step

func (s Script) String() string {
	var text strings.Builder
	for _, step := range s {
		fmt.Fprintln(&text, step)
	}
	return text.String()
}

// Parse reads a Script.
func Parse(text string) (Script, error) {
	var script Script
	declared := map[string]bool{"": true}
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		if len(words) == 0 {
			continue
		}
		step, err := parseStep(words)
		if step.Verb == Declare {
			declared[step.Server] = true
		}
		if err == nil && (!declared[step.Server] || !declared[step.Source]) {
			err = fmt.Errorf("%q names a server that has not been declared", line)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		script = append(script, step)
	}
	return script, nil
}

func parseStep(words []string) (step Step, err error) {
	step.Verb, words = Verb(words[0]), words[1:]
	next := func() string {
		if len(words) == 0 {
			err = fmt.Errorf("%s lacks an argument", step.Verb)
			return "0"
		}
		word := words[0]
		words = words[1:]
		return word
	}
	var numberErr error
	switch step.Verb {
	case Reload, RestartTruelag, KillTruelag, ResumeTruelag:
	case Interval, Wait:
		step.Duration, numberErr = time.ParseDuration(next())
	case Follow:
		step.Server, step.Source = next(), next()
	case Write:
		step.Server = next()
		step.Count, numberErr = strconv.Atoi(next())
	case Always:
		step.Server = next()
		step.Duration, numberErr = time.ParseDuration(next())
	default:
		if step.Verb != Expect && step.Verb != Declare && operations[step.Verb] == nil {
			return step, fmt.Errorf("%q is not a verb", step.Verb)
		}
		step.Server = next()
	}
	if err != nil {
		return step, err
	}
	if numberErr != nil {
		return step, numberErr
	}
	return step, step.parseRest(words)
}

func (s *Step) parseRest(words []string) error {
	for _, word := range words {
		if slices.Contains(optionsOf[s.Verb], Option(word)) {
			s.Options = append(s.Options, Option(word))
			continue
		}
		if s.Verb != Expect && s.Verb != Always {
			return fmt.Errorf("%s has no option %q", s.Verb, word)
		}
		condition, err := parseCondition(word)
		if err != nil {
			return err
		}
		s.Conditions = append(s.Conditions, condition)
	}
	return nil
}
