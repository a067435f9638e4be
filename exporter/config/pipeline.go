package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator"
)

type pipelineKeys struct {
	Name              string       `yaml:"name"`
	Source            string       `yaml:"source"`
	Target            endpointKeys `yaml:"target"`
	Start             startKeys    `yaml:"start"`
	ServerID          uint32       `yaml:"server_id"`
	Workers           *int         `yaml:"workers"`
	Batch             *int         `yaml:"batch"`
	Writer            string       `yaml:"writer"`
	SafeMode          bool         `yaml:"safe_mode"`
	MaxThreadsRunning uint32       `yaml:"max_threads_running"`
	Relay             *relayKeys   `yaml:"relay"`
	Include           []string     `yaml:"include"`
	Exclude           []string     `yaml:"exclude"`
	Routes            []routeKeys  `yaml:"routes"`
	Filters           []filterKeys `yaml:"filters"`
}

type startKeys struct {
	GTID     *string `yaml:"gtid"`
	File     string  `yaml:"file"`
	Position uint64  `yaml:"position"`
	Dump     string  `yaml:"dump"`
	Copy     bool    `yaml:"copy"`
}

type relayKeys struct {
	Dir     string `yaml:"dir"`
	MaxSize string `yaml:"max_size"`
}

type routeKeys struct {
	From string `yaml:"from"`
	To   string `yaml:"to"`
}

type filterKeys struct {
	Tables string   `yaml:"tables"`
	Skip   []string `yaml:"skip"`
}

// pipelines converts a topology's pipelines. A target inherits the login in defaults. The set taken holds the names of the
// topology's servers, which a pipeline must not reuse.
func (l loader) pipelines(keys []pipelineKeys, defaults login, servers []server.Options, at location, taken nameSet) (all []replicator.Options, err error) {
	for i, k := range keys {
		at := at.item(i)
		o, err := l.pipeline(k, at)
		if err != nil {
			return nil, err
		}
		if o.Name, err = taken.add(k.Name, at.key("name")); err != nil {
			return nil, err
		}
		if o.Target, err = l.endpoint(defaults, k.Target, at.key("target")); err != nil {
			return nil, err
		}
		if o.Source != "" && !slices.ContainsFunc(servers, func(s server.Options) bool { return s.Name == o.Source }) {
			return nil, at.key("source").errorf("the topology has no server called %q", o.Source)
		}
		if err := checkNothingShared(o, all, at); err != nil {
			return nil, err
		}
		all = append(all, o)
	}
	return all, nil
}

// checkNothingShared refuses a pipeline that would share its checkpoint or its relay directory with another.
func checkNothingShared(o replicator.Options, others []replicator.Options, at location) error {
	for _, other := range others {
		switch {
		case o.Name == other.Name && o.Target.Address == other.Target.Address:
			return at.key("name").errorf("another pipeline of this name writes to %s, and the two would share a checkpoint", o.Target.Address)
		case o.Relay.Dir != "" && o.Relay.Dir == other.Relay.Dir:
			return at.key("relay").key("dir").errorf("pipeline %s has the same relay directory", other.Name)
		}
	}
	return nil
}

func (l loader) pipeline(k pipelineKeys, at location) (o replicator.Options, err error) {
	o = replicator.Options{
		Source:            strings.TrimSpace(k.Source),
		ServerID:          k.ServerID,
		SafeMode:          k.SafeMode,
		MaxThreadsRunning: int(k.MaxThreadsRunning),
	}
	if o.Workers, err = countInRange(k.Workers, replicator.MaxWorkers, at.key("workers")); err != nil {
		return o, err
	}
	if o.Batch, err = countInRange(k.Batch, replicator.MaxBatch, at.key("batch")); err != nil {
		return o, err
	}
	o.Writer = replicator.WriterKind(strings.ToLower(strings.TrimSpace(k.Writer)))
	if !slices.Contains([]replicator.WriterKind{"", replicator.AutoWriter, replicator.RowsWriter, replicator.SQLWriter}, o.Writer) {
		return o, at.key("writer").errorf("%q is not auto, rows or sql", k.Writer)
	}
	if o.Start, err = l.start(k.Start, at.key("start")); err != nil {
		return o, err
	}
	if o.Start.Copy && o.SafeMode {
		return o, at.key("safe_mode").errorf("a copy is exact, and needs no safe mode; leave the key out")
	}
	if k.Relay != nil {
		if o.Relay, err = l.relay(*k.Relay, at.key("relay")); err != nil {
			return o, err
		}
	}
	o.Rules, err = k.rules(at)
	return o, err
}

// countInRange checks a count against its maximum. It returns 0, which means the default, for a key that is left out.
func countInRange(n *int, maximum int, at location) (int, error) {
	if n == nil {
		return 0, nil
	}
	if *n < 1 || *n > maximum {
		return 0, at.errorf("%d is not between 1 and %d", *n, maximum)
	}
	return *n, nil
}

func (l loader) start(k startKeys, at location) (s replicator.Start, err error) {
	file := strings.TrimSpace(k.File)
	dump := strings.TrimSpace(k.Dump)
	s.Copy = k.Copy
	switch {
	case k.Copy && (k.GTID != nil || file != "" || dump != ""):
		return s, at.errorf("a copy finds its own position; leave out gtid, file and dump")
	case k.GTID != nil && file != "", k.GTID != nil && dump != "", file != "" && dump != "":
		return s, at.errorf("set only one of gtid, file and dump")
	case (file == "") != (k.Position == 0):
		return s, at.errorf("file and position go together; a file's first event is at position 4")
	case file != "" && k.Position < 4:
		return s, at.key("position").errorf("a file's first event is at position 4")
	case file != "":
		s.File = position.File{Name: filepath.Base(file), Offset: k.Position}
	case dump != "":
		// The dump is not read here, because it may have been deleted once the pipeline has a checkpoint.
		s.Dump = l.resolvePath(dump)
	case k.GTID != nil:
		s.ByGTID = true
		if s.GTIDs, err = position.ParseSet(*k.GTID); err != nil {
			return s, at.key("gtid").errorf("%w", err)
		}
	}
	return s, nil
}

func (l loader) relay(k relayKeys, at location) (r replicator.Relay, err error) {
	const minSize = 1 << 20
	if strings.TrimSpace(k.Dir) == "" {
		return r, at.errorf("it needs a dir")
	}
	r.Dir = filepath.Clean(l.resolvePath(strings.TrimSpace(k.Dir)))
	if k.MaxSize == "" {
		return r, nil
	}
	size, err := humanize.ParseBytes(strings.TrimSpace(k.MaxSize))
	if err != nil || size < minSize || size > math.MaxInt64 {
		return r, at.key("max_size").errorf("%q is not a size of 1MiB or more, such as 10GiB", k.MaxSize)
	}
	r.MaxSize = int64(size)
	return r, nil
}

func (k pipelineKeys) rules(at location) (r replicator.Rules, err error) {
	if k.Include != nil && len(k.Include) == 0 {
		return r, at.key("include").errorf("an empty list could mean everything or nothing; leave the key out for everything")
	}
	if r.Include, err = parsePatterns(k.Include, at.key("include")); err != nil {
		return r, err
	}
	if r.Exclude, err = parsePatterns(k.Exclude, at.key("exclude")); err != nil {
		return r, err
	}
	for i, keys := range k.Routes {
		from, fromErr := replicator.ParsePattern(keys.From)
		to, toErr := replicator.ParsePattern(keys.To)
		route := replicator.Route{From: from, To: to}
		if err := cmp.Or(fromErr, toErr, route.Check(r.Routes)); err != nil {
			return r, at.key("routes").item(i).errorf("%w", err)
		}
		r.Routes = append(r.Routes, route)
	}
	for i, keys := range k.Filters {
		filter, err := keys.filter()
		if err != nil {
			return r, at.key("filters").item(i).errorf("%w", err)
		}
		r.Filters = append(r.Filters, filter)
	}
	return r, nil
}

func parsePatterns(texts []string, at location) (all []replicator.Pattern, err error) {
	for i, text := range texts {
		pattern, err := replicator.ParsePattern(text)
		if err != nil {
			return nil, at.item(i).errorf("%w", err)
		}
		all = append(all, pattern)
	}
	return all, nil
}

func (k filterKeys) filter() (f replicator.Filter, err error) {
	if f.Tables, err = replicator.ParsePattern(k.Tables); err != nil {
		return f, err
	}
	for _, word := range k.Skip {
		action := replicator.Action(strings.ToLower(strings.TrimSpace(word)))
		if !slices.Contains(replicator.Actions, action) {
			return f, fmt.Errorf("cannot skip %q; the choices are %v", word, replicator.Actions)
		}
		f.Skip = append(f.Skip, action)
	}
	if f.Skip == nil {
		return f, errors.New("it skips nothing")
	}
	return f, nil
}
