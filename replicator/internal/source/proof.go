package source

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/binlog/remote"
	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/fault"
)

// sourceServer is the server that is the source for now.
type sourceServer struct {
	Facts
	db      server.Querier
	options server.Options
}

// Holds reports whether a position lies in the source's history.
func (s *Source) Holds(ctx context.Context, at checkpoint.ResumePosition) (bool, error) {
	p, err := s.inspectCurrent(ctx)
	if err == nil {
		err = p.proveHistory(ctx, at)
	}
	_, isLacking := errors.AsType[*LackError](err)
	isOtherHistory := fault.AsStop(err) != nil || isLacking
	if isOtherHistory {
		return false, nil
	}
	return err == nil, Named(p.options, err)
}

// prove returns an error unless the server can send all that has come after a position.
func (p sourceServer) prove(ctx context.Context, at checkpoint.ResumePosition) error {
	// Each check takes a connection of its own, so they run side by side. The second means nothing if the first fails.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var anonymous errgroup.Group
	anonymous.Go(func() error { return p.checkNoneAnonymous(ctx, at) })
	err := p.proveHistory(ctx, at)
	if err != nil {
		cancel()
	}
	return cmp.Or(err, anonymous.Wait())
}

// proveHistory returns an error unless the server's history is the one that a position lies in.
// Where the binlog before the position has been purged, it can only check that the log has moved on, and not begun again.
func (p sourceServer) proveHistory(ctx context.Context, at checkpoint.ResumePosition) error {
	last := at.Last
	sameServer := last.LoggedBy == p.ServerID
	if last.IsZero() || !sameServer && !last.IsTransaction() {
		return nil
	}
	if sameServer {
		found, err := p.holdsInPlace(ctx, last)
		if found || err != nil {
			return err
		}
	}
	if at.ByGTID && last.IsTransaction() {
		err := p.proveByGTID(ctx, at)
		if server.Errno(err) != errno.CannotSend {
			return err
		}
		if !sameServer {
			return nil // It has been purged. The server refuses to go on if anything after it has been purged too.
		}
	}
	oldest, err := remote.ReadHead(ctx, p.options, "")
	if err != nil || oldest.Start.Index() > last.Start.Index() {
		return err
	}
	return otherHistory(last)
}

func otherHistory(last checkpoint.Fingerprint) error {
	return fault.Stopf("go back to the source that the pipeline followed; or "+checkpoint.StartOver,
		"the source has another history than the checkpoint: its binlog at %s is not what the pipeline read there, "+
			"so it has been reset or restored, or is another server", last)
}

// holdsInPlace reports whether the binlog still has what a fingerprint stands for, at the same offset.
func (p sourceServer) holdsInPlace(ctx context.Context, last checkpoint.Fingerprint) (bool, error) {
	if !last.IsTransaction() {
		head, err := remote.ReadHead(ctx, p.options, last.Start.Name)
		return head.Created == last.Began, ignoreUnreadable(err)
	}
	found := false
	err := p.scanFile(ctx, last.Start, func(t *binlog.Transaction) error {
		if t.Outcome == binlog.Idle && t.End.Compare(last.Start) <= 0 {
			return nil
		}
		found = t.Start == last.Start && t.Digest == last.Digest
		if found || t.Outcome != binlog.Continues {
			return errFound
		}
		return nil
	})
	return found, ignoreUnreadable(err)
}

// checkNoneAnonymous returns a Stop if a transaction without a GTID comes next after a GTID set. Asked for that set,
// MySQL passes over whole files of them in silence, as after gtid_mode has been off for a while.
func (p sourceServer) checkNoneAnonymous(ctx context.Context, at checkpoint.ResumePosition) error {
	if !at.ByGTID || p.Flavor != server.MySQL || at.Last.LoggedBy != p.ServerID {
		return nil
	}
	err := p.scanFile(ctx, cmp.Or(at.File, at.Last.Start), func(t *binlog.Transaction) error {
		if t.Outcome == binlog.Idle || at.GTIDs.Has(t.GTID) {
			return nil
		}
		return errFound
	})
	if isAnonymous(err) {
		return anonymousStop(at)
	}
	return ignoreUnreadable(err)
}

// isAnonymous reports whether err is MySQL's refusal to send a transaction without a GTID while GTIDs are on.
func isAnonymous(err error) bool {
	return server.Errno(err) == errno.CannotSend && strings.Contains(err.Error(), "anonymous transaction")
}

func anonymousStop(at checkpoint.ResumePosition) error {
	return fault.Stopf("keep gtid_mode=ON there, "+checkpoint.StartOver,
		"the source has logged a transaction without a GTID after %.300s, which a checkpoint of GTIDs cannot follow", at)
}

// IsUnreadable reports whether err says that the binlog has no such file, or no transaction at that offset.
func IsUnreadable(err error) bool {
	return server.Errno(err) == errno.CannotSend ||
		errors.Is(err, binlog.ErrCorrupt) || errors.Is(err, binlog.ErrMidTransaction) || errors.Is(err, binlog.ErrNoOffsets)
}

func ignoreUnreadable(err error) error {
	if IsUnreadable(err) {
		return nil
	}
	return err
}

// proveByGTID asks for the position's last transaction again, and compares it.
func (p sourceServer) proveByGTID(ctx context.Context, at checkpoint.ResumePosition) error {
	var found, matches bool
	err := p.scanGTIDs(ctx, setBefore(at.GTIDs, at.Last.GTID), func(t *binlog.Transaction) error {
		if t.GTID != at.Last.GTID {
			return nil
		}
		found = true
		matches = at.Last.Matches(checkpoint.FingerprintOf(t))
		if matches || t.Outcome != binlog.Continues {
			return errFound
		}
		return nil
	})
	switch {
	case err != nil || matches:
		return err
	case found:
		return otherHistory(at.Last)
	case p.Flavor == server.MariaDB && p.appliedUnlogged(at.Last.GTID):
		return nil
	}
	return behind(at.Last)
}

// appliedUnlogged reports whether a MariaDB server's own binlog begins just after a transaction, as when it was loaded from a dump.
func (p sourceServer) appliedUnlogged(g position.GTID) bool {
	applied, err := position.ParseSet(p.vars["gtid_slave_pos"])
	return err == nil && applied.Last(g.Stream) == g
}

// setBefore returns the position from which a server sends g again.
func setBefore(set position.Set, g position.GTID) position.Set {
	if !g.MariaDB {
		only := position.NewBuilder(position.Set{})
		only.Add(g)
		return set.Minus(only.Set())
	}
	// MariaDB sends what its server wrote after that number, even if it wrote nothing with that number.
	earlier := position.NewBuilder(set.Only(func(s position.Stream) bool { return s != g.Stream }))
	g.Seq--
	earlier.Add(g)
	return earlier.Set()
}

// scanFile scans from an offset, until use returns errFound.
func (p sourceServer) scanFile(ctx context.Context, from position.File, use func(*binlog.Transaction) error) error {
	return ignoreFound(scan(ctx, p.options, remote.Request{From: position.Position{File: from}}, use))
}

// scanGTIDs scans what is not in a set, until use returns errFound.
func (p sourceServer) scanGTIDs(ctx context.Context, from position.Set, use func(*binlog.Transaction) error) error {
	return ignoreFound(scan(ctx, p.options, remote.Request{From: position.Position{GTIDs: from}, ByGTID: true}, use))
}

func ignoreFound(err error) error {
	if errors.Is(err, errFound) {
		return nil
	}
	return err
}
