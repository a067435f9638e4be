package source

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
)

// Candidates is an optional part of a Topology.
type Candidates interface {
	// CandidateOrigins lists the servers that a switchover could make the origin. It may include the present source.
	CandidateOrigins() []server.Options
}

// ErrNotOrigin says that new transactions may start on another server than the one that a Goal was read from.
var ErrNotOrigin = errors.New("it is not proved to be the origin")

const fixNameSource = "to wait for this server all the same, name it with the pipeline's key `source`"

// ConfirmOrigin returns an error unless the server that a goal was read from is still the origin.
// It asks the servers themselves, because the topology's view can be older than a switchover.
// It also returns the names of the servers that did not answer, and so could not be ruled out.
func (s *Source) ConfirmOrigin(ctx context.Context, goal Goal, pipeline string) (unanswered []string, err error) {
	// The other servers are read first, so that whatever they have received from the source is in the source's GTIDs.
	others := s.inspectCandidates(ctx, pipeline)

	fresh := s.Fresh()
	defer fresh.Close()
	p, err := fresh.inspectCurrent(ctx)
	if err != nil {
		return nil, Named(p.options, err)
	}
	if p.Mark != goal.mark {
		return nil, ErrMoved
	}
	if err := p.checkHasNoSource(); err != nil {
		return nil, Named(p.options, err)
	}
	logged, err := p.LoggedGTIDs(ctx, p.db)
	if err != nil {
		return nil, Named(p.options, err)
	}
	for _, other := range others {
		switch {
		case other.name == p.options.Name || other.Mark == p.Mark || other.isTarget:
		case other.err != nil:
			unanswered = append(unanswered, other.name)
		case other.hasReplaced(p.Facts, logged):
			return nil, Named(p.options, fmt.Errorf("%w: %s is writable, holds its transactions and does not replicate; wait again once "+
				"`truelag status` shows the pipeline under the new origin; or, %s", ErrNotOrigin, other.name, fixNameSource))
		}
	}
	return unanswered, nil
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

// candidate is what one of the topology's servers has just said of itself.
type candidate struct {
	Facts
	name   string
	logged position.Set
	// isTarget says that the pipeline writes to this server, which the config may list under another address.
	isTarget bool
	err      error
}

func (s *Source) inspectCandidates(ctx context.Context, pipeline string) []candidate {
	topology, ok := s.Topology.(Candidates)
	if !ok {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	servers := topology.CandidateOrigins()
	candidates := make([]candidate, len(servers))
	var inspections sync.WaitGroup
	for i, options := range servers {
		inspections.Go(func() {
			candidates[i].name = options.Name
			candidates[i].err = candidates[i].inspect(ctx, options, pipeline)
		})
	}
	inspections.Wait()
	return candidates
}

func (c *candidate) inspect(ctx context.Context, options server.Options, pipeline string) error {
	db, err := openPool(options)
	if err != nil {
		return err
	}
	defer db.Close()
	c.Facts, err = Inspect(ctx, db)
	if err != nil {
		return err
	}
	c.isTarget, err = checkpoint.IsOwned(ctx, db, pipeline)
	if err != nil {
		return err
	}
	c.logged, err = c.LoggedGTIDs(ctx, db)
	return errors.Join(err, c.channelsErr)
}

// hasReplaced reports whether the candidate looks like a replica of the source that has been promoted.
func (c candidate) hasReplaced(source Facts, sourceGTIDs position.Set) bool {
	if !c.isWritable() || c.replicating || !c.mayHaveFollowed(source, sourceGTIDs) {
		return false
	}
	if !source.isWritable() {
		return true
	}
	// Both servers are writable. That is usual in a cluster, and harmless while the candidate has no transactions of its own.
	return !c.isClusterNode() && !c.logged.Minus(sourceGTIDs).IsEmpty()
}

// mayHaveFollowed is false only if GTIDs show that the candidate has a history of its own.
func (c candidate) mayHaveFollowed(source Facts, sourceGTIDs position.Set) bool {
	if c.Flavor != source.Flavor || !c.HasGTIDs || !source.HasGTIDs || sourceGTIDs.IsEmpty() {
		return true
	}
	if c.Flavor == server.MariaDB {
		// Unrelated MariaDB servers share domain 0, so only the position of the candidate's applier can tell.
		return c.vars["gtid_slave_pos"] != ""
	}
	return !c.logged.Minus(sourceGTIDs).Equal(c.logged)
}
