package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/server"
)

// Candidates is an optional part of a Topology.
type Candidates interface {
	// CandidateOrigins lists the servers that a switchover could make the origin. It may include the present source.
	CandidateOrigins() []server.Options
}

// OriginCheck is what ConfirmOrigin has to know of its pipeline.
type OriginCheck struct {
	Pipeline string
	Target   server.Info
	// Ignored has the servers that the operator has ruled out: a listed one by its name, and any other by its server_id.
	Ignored []string
}

// ErrNotOrigin says that new transactions may start on another server than the one that a Goal was read from.
var ErrNotOrigin = errors.New("it is not proved to be the origin")

const fixNameSource = "to wait for this server all the same, name it with the pipeline's key `source`"

// ConfirmOrigin returns an error unless the server that a goal was read from is still the origin.
// It asks the servers themselves, because the topology's view can be older than a switchover.
// The error is an Error of the source if waiting may cure it.
func (s *Source) ConfirmOrigin(ctx context.Context, goal Goal, check OriginCheck) error {
	// The other servers are read first, so that whatever they have received from the source is in the source's GTIDs.
	others := s.inspectCandidates(ctx, check)

	fresh := s.Fresh()
	defer fresh.Close()
	p, err := fresh.inspectCurrent(ctx)
	if err != nil {
		return Named(p.options, blameSilence(ctx, err, others))
	}
	if p.Mark != goal.mark {
		return ErrMoved
	}
	if err := p.checkHasNoSource(); err != nil {
		return Named(p.options, err)
	}
	listed, err := p.doubtListed(ctx, others, check.Target)
	if err != nil {
		return Named(p.options, err)
	}
	unlisted, err := s.doubtUnlisted(ctx, p, others, check)
	switch {
	case err != nil:
		return Named(p.options, err)
	case len(unlisted) > 0:
		return fmt.Errorf("source %s: %w", p.options.Name, notOrigin(slices.Concat(listed, unlisted)))
	case len(listed) > 0:
		return Named(p.options, notOrigin(listed))
	}
	return nil
}

// doubt is a reason why another server may have become the origin.
type doubt struct {
	// server is the server's name in OriginCheck.Ignored.
	server string
	reason string
}

func notOrigin(doubts []doubt) error {
	var reasons, flags []string
	for _, d := range doubts {
		reasons = append(reasons, d.reason)
		flags = append(flags, "--ignore-server="+d.server)
	}
	return fmt.Errorf("%w: %s; after a failover, list the new origin and wait again once `truelag status` shows the pipeline under it; "+
		"if you know that the target needs nothing from there, wait with %s", ErrNotOrigin, strings.Join(reasons, "; "), strings.Join(flags, " "))
}

// blameSilence returns err, unless servers that did not answer have used up the time. It then names those.
func blameSilence(ctx context.Context, err error, others []candidate) error {
	var silent []doubt
	for _, other := range others {
		if errors.Is(other.err, context.DeadlineExceeded) {
			silent = append(silent, other.unanswered())
		}
	}
	if ctx.Err() == nil || len(silent) == 0 {
		return err
	}
	return notOrigin(silent)
}

// checkHasNoSource returns an error if the server has a replication channel, even a stopped one, or may not say.
func (f Facts) checkHasNoSource() error {
	if f.channelsErr != nil {
		grant := "REPLICATION CLIENT"
		if f.Flavor == server.MariaDB {
			grant = "SLAVE MONITOR"
		}
		return fmt.Errorf("cannot tell whether it has become a replica: %w; run: GRANT %s ON *.* TO %s", f.channelsErr, grant, f.Account)
	}
	if f.hasChannel {
		return fmt.Errorf("%w: it has a source of its own; wait again once `truelag status` shows the pipeline under the new origin; "+
			"if this server is the origin, run RESET REPLICA ALL on it; or, %s", ErrNotOrigin, fixNameSource)
	}
	return nil
}
