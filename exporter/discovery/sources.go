package discovery

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/truelag/truelag/internal/status"
)

// list is the last good content of one file, or the last good answer for one DNS name.
type list struct {
	By      status.Mechanism `json:"by"`
	Source  string           `json:"source"` // This is the file's path, or the DNS name.
	Targets []Target         `json:"targets"`

	GoneSince time.Time `json:"gone_since,omitzero"` // This is set while no wildcard matches the file.
}

// goneFileLife is the least time for which a file that has been deleted still counts. Editors and scripts delete a file
// and then write it again, and its servers must not lose their faults in between.
const goneFileLife = 2 * time.Second

// readLists reads every file and DNS name. One that fails keeps the list that it had.
func (r *refresh) readLists(ctx context.Context, before []list, now time.Time) {
	keep := func(by status.Mechanism, source string, targets []Target, err error) {
		isThis := func(l list) bool { return l.By == by && l.Source == source }
		switch {
		case slices.ContainsFunc(r.lists, isThis): // Two patterns match one file.
		case err == nil:
			r.lists = append(r.lists, list{By: by, Source: source, Targets: targets})
		default:
			r.keepLastGood(by, err, before, isThis)
		}
	}
	for _, pattern := range r.Files {
		paths, err := expand(pattern)
		if err != nil {
			r.keepLastGood(status.ByFiles, err, before, func(l list) bool { return matchesPath(pattern, l.Source) })
		}
		for _, path := range paths {
			targets, err := r.ReadFile(path)
			keep(status.ByFiles, path, targets, err)
		}
	}
	r.keepGoneFiles(before, now)
	answers := make([][]Target, len(r.DNS))
	errs := make([]error, len(r.DNS))
	inParallel(len(r.DNS), func(i int) {
		r.withTimeout(ctx, r.DNS[i], func(ctx context.Context) { answers[i], errs[i] = r.lookUp(ctx, r.DNS[i]) })
	})
	for i, name := range r.DNS {
		keep(status.ByDNS, name, answers[i], errs[i])
	}
}

// keepGoneFiles carries over the lists of the files that have only just been deleted.
func (r *refresh) keepGoneFiles(before []list, now time.Time) {
	for _, l := range before {
		isWanted := slices.ContainsFunc(r.Files, func(pattern string) bool { return matchesPath(pattern, l.Source) })
		isThere := slices.ContainsFunc(r.lists, func(other list) bool { return other.Source == l.Source })
		if l.By != status.ByFiles || !isWanted || isThere {
			continue
		}
		if l.GoneSince.IsZero() {
			l.GoneSince = now
		}
		if now.Sub(l.GoneSince) < goneFileLife {
			r.lists = append(r.lists, l)
		}
	}
}

// keepLastGood records a failure, and carries over the lists that it affects.
func (r *refresh) keepLastGood(by status.Mechanism, err error, before []list, isAffected func(list) bool) {
	r.fail(by, err)
	if !slices.ContainsFunc(before, isAffected) {
		r.neverRead = err
	}
	for _, l := range before {
		if isAffected(l) {
			r.lists = append(r.lists, l)
		}
	}
}

// expand differs from filepath.Glob in that a directory that cannot be read is an error, and not an empty list.
// A path without wildcards is returned even if there is no such file, so that reading it fails.
func expand(pattern string) ([]string, error) {
	if !strings.ContainsAny(filepath.Base(pattern), "*?[") {
		return []string{pattern}, nil
	}
	entries, err := os.ReadDir(filepath.Dir(pattern))
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, entry := range entries {
		path := filepath.Join(filepath.Dir(pattern), entry.Name())
		// Editors and tools keep their unfinished copies in hidden files.
		if matchesPath(pattern, path) && !strings.HasPrefix(entry.Name(), ".") {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

func matchesPath(pattern, path string) bool {
	matches, _ := filepath.Match(filepath.Base(pattern), filepath.Base(path)) // The config has checked the pattern.
	return matches && filepath.Dir(pattern) == filepath.Dir(path)
}

// lookUp returns the servers that one DNS name stands for. A name that does not exist is an error, and not an empty list:
// it may be mistyped, and Kubernetes answers so when no pod of a Service is ready.
func (o Options) lookUp(ctx context.Context, name string) ([]Target, error) {
	host, portText, err := net.SplitHostPort(name)
	if err != nil {
		return o.lookUpSRV(ctx, name)
	}
	port, _ := parsePort(portText) // The config has checked it.
	addresses, err := o.lookUpHost(ctx, host, port)
	var targets []Target
	for _, address := range addresses {
		targets = append(targets, Target{Address: address, TLSName: strings.TrimSuffix(host, ".")})
	}
	return targets, err
}

func (o Options) lookUpSRV(ctx context.Context, name string) ([]Target, error) {
	_, records, err := o.resolver().LookupSRV(ctx, "", "", name)
	if err != nil {
		return nil, fmt.Errorf("%w (a name without a port asks for SRV records)", lookUpError(name, err))
	}
	var targets []Target
	for _, record := range records {
		// The target "." says that there is no such service, and is left out here.
		if e, ok := parseEndpoint(record.Target + ":" + strconv.Itoa(int(record.Port))); ok {
			targets = append(targets, Target{Address: e.String()})
		}
	}
	// The resolver shuffles the records.
	slices.SortFunc(targets, func(a, b Target) int { return strings.Compare(a.Address, b.Address) })
	return targets, nil
}
