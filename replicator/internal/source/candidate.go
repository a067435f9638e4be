package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
)

// candidate is what one of the topology's servers has just said of itself.
type candidate struct {
	Facts
	name  string
	gtids position.Set // See comparableGTIDs.
	// isTarget says that the pipeline writes to this server, which the config may list under another address.
	isTarget      bool
	isClusterNode bool
	err           error
}

// inspectCandidates asks all the listed servers at once, but for those that the operator has ruled out.
func (s *Source) inspectCandidates(ctx context.Context, check OriginCheck) []candidate {
	topology, ok := s.Topology.(Candidates)
	if !ok {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	isIgnored := func(o server.Options) bool { return slices.Contains(check.Ignored, o.Name) }
	servers := slices.DeleteFunc(slices.Clone(topology.CandidateOrigins()), isIgnored)
	candidates := make([]candidate, len(servers))
	var inspections sync.WaitGroup
	for i, options := range servers {
		inspections.Go(func() {
			candidates[i].name = options.Name
			candidates[i].err = candidates[i].inspect(ctx, options, check.Pipeline)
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
	cluster, err := server.Variables(ctx, db, "wsrep_on", "group_replication_group_name")
	if err != nil {
		return err
	}
	c.isClusterNode = cluster["wsrep_on"] == "ON" || cluster["group_replication_group_name"] != ""
	c.gtids, err = comparableGTIDs(ctx, db, c.Info)
	return errors.Join(err, c.channelsErr)
}

// doubtListed returns a doubt for each listed server that may have taken this one's place.
func (p sourceServer) doubtListed(ctx context.Context, others []candidate, target server.Info) (doubts []doubt, err error) {
	gtids, err := comparableGTIDs(ctx, p.db, p.Info)
	if err != nil {
		return nil, err
	}
	for _, other := range others {
		if other.name == p.options.Name || other.Mark == p.Mark || other.isTarget {
			continue
		}
		if other.err != nil {
			// A dead replica is common. Wait's warning already says that a writable source is no ground for a cut-over.
			if !p.isWritable() {
				doubts = append(doubts, other.unanswered())
			}
			continue
		}
		sign := other.signOfPromotion(p.Facts, gtids, writerOf(target))
		if sign != "" {
			doubts = append(doubts, doubt{server: other.name, reason: other.name + " " + sign})
		}
	}
	return doubts, nil
}

func (c candidate) unanswered() doubt {
	return doubt{server: c.name, reason: fmt.Sprintf("%s cannot be asked (%s)", c.name, server.Mask(c.err))}
}

// signOfPromotion says why the candidate may have been promoted, or may follow a server that has been. It returns "" if it shows no sign.
func (c candidate) signOfPromotion(source Facts, sourceGTIDs position.Set, target position.Writer) string {
	// In a cluster that takes writes, each node is at times ahead of the others.
	if !c.mayHaveFollowed(source, sourceGTIDs) || c.isClusterNode && source.isWritable() {
		return ""
	}
	// What a replica of the target has from the target is not missing there.
	extra := c.gtids.Minus(sourceGTIDs).Minus(c.gtids.WrittenBy(target))
	isWritableInstead := c.isWritable() && !source.isWritable()
	showsItsWrites := c.isComparable(source) && c.vars["log_bin"] == "ON"
	switch {
	case isWritableInstead && !c.replicating:
		return "is writable, holds its transactions and does not replicate"
	case isWritableInstead && !showsItsWrites:
		return "is writable, and logs no GTIDs that would show whether it has been written to"
	case c.isComparable(source) && !extra.IsEmpty():
		return fmt.Sprintf("has transactions that the source lacks, such as %s", extra.Lasts()[0])
	}
	return ""
}

func (c candidate) isComparable(source Facts) bool {
	return c.Flavor == source.Flavor && c.HasGTIDs && source.HasGTIDs
}

// mayHaveFollowed is false only if GTIDs show that the candidate has a history of its own.
func (c candidate) mayHaveFollowed(source Facts, sourceGTIDs position.Set) bool {
	if !c.isComparable(source) || sourceGTIDs.IsEmpty() {
		return true
	}
	if c.Flavor == server.MariaDB {
		// Unrelated MariaDB servers share domain 0, so only the position of the candidate's applier can tell.
		return c.vars["gtid_slave_pos"] != ""
	}
	return !c.gtids.Intersect(sourceGTIDs).IsEmpty()
}
