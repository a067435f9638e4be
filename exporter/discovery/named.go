package discovery

import (
	"context"
	"errors"
	"fmt"

	"github.com/truelag/truelag/internal/status"
)

// candidate is an address that may lead to a new member.
type candidate struct {
	record
	view *view // This is nil unless a visit has succeeded.
	err  error // This is the error of its route or, if it has an Address, of the visit.
}

// addNamed makes a member of each address that a file or DNS names. One that does not answer is a member too, and is unknown.
func (r *refresh) addNamed(ctx context.Context) {
	candidates := r.namedCandidates()
	inParallel(len(candidates), func(i int) { r.tryNamed(ctx, candidates[i]) })
	for _, c := range candidates {
		m := r.at(c.Name)
		switch {
		case errors.Is(c.err, errNotAllowed):
			r.leaveOut(c.Name, status.NotAllowed, fmt.Sprintf("%s, named by %s, is not watched: %v", c.Name, c.Source, c.err), fixNotAllowed)
			continue
		case c.Address == "":
			// A member keeps the address that its name had last.
			r.fail(c.By, c.err)
			if m == nil {
				r.leaveOut(c.Name, status.Unreachable, fmt.Sprintf("%s, named by %s, is not watched: %v", c.Name, c.Source, c.err), "check the name")
			}
		case m == nil:
			m = r.admit(ctx, c.record, c.view)
		case m.Name == c.Name:
			r.reroute(m, c.Address, nil)
		}
		if m != nil {
			m.noteNamed(c.record)
		}
	}
}

// namedCandidates returns each address once. The files come first, in the order of the config.
func (r *refresh) namedCandidates() []*candidate {
	var all []*candidate
	byName := map[string]*candidate{}
	for _, l := range r.lists {
		for _, target := range l.Targets {
			name := canonical(target.Address)
			if byName[name] == nil {
				byName[name] = &candidate{record: record{Name: name, TLSName: target.TLSName, By: l.By, Source: l.Source}}
				all = append(all, byName[name])
			}
			byName[name].Labels = MergeLabels(byName[name].Labels, target.Labels)
		}
	}
	return all
}

// tryNamed finds a candidate's route, and visits it unless it is a member's own address. It changes only the candidate.
func (r *refresh) tryNamed(ctx context.Context, c *candidate) {
	m := r.at(c.Name)
	switch {
	case m == nil:
		r.try(ctx, c)
	case m.isListed():
		c.Address = m.Address // The config may list a server outside allow.
	default:
		r.withTimeout(ctx, c.Name, func(ctx context.Context) { c.Address, c.err = r.route(ctx, c.Name, m.Address) })
	}
}

// try visits a candidate, if that is allowed.
func (r *refresh) try(ctx context.Context, c *candidate) {
	r.withTimeout(ctx, c.Name, func(ctx context.Context) {
		c.Address, c.err = r.route(ctx, c.Name, "")
		if c.err == nil {
			c.view, c.err = visit(ctx, r.login(c.record))
		}
	})
}

// noteNamed records that a file or DNS names the member. The first to do so in a refresh counts as its source.
func (m *member) noteNamed(by record) {
	if m.Named {
		m.Labels = MergeLabels(m.Labels, by.Labels)
		return
	}
	m.Named = true
	m.Labels = by.Labels
	if !m.isListed() {
		m.By = by.By
		m.Source = by.Source
	}
}
