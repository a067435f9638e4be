package remote

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
)

const (
	// An excerpt ends after excerptBytes or excerptCommits. That is about what a server has sent anyway before it can be
	// stopped, and it dates a slow replica for some seconds.
	excerptBytes   = 1 << 20
	excerptCommits = 256
	// maxScanBytes limits a read that has yet to find what it needs.
	maxScanBytes = 32 << 20
	// steadyGap is the most by which the transactions after one may be younger than it, for it to count as a short one.
	steadyGap = 2 * time.Second
	// neighbours is how many of those are looked at.
	neighbours = 32
)

// errEnough ends a read that has reached its limit.
var errEnough = errors.New("enough of the binlog has been read")

// ReadExcerpt reads the commit times of the first transactions that a replica lacks.
// It asks as server_id 0 and does not wait for more, so it displaces no replica and holds no thread on the server.
func ReadExcerpt(ctx context.Context, source server.Options, q reading.ExcerptQuery) (reading.Excerpt, error) {
	excerpt, err := readFromPosition(ctx, source, q)
	if errno.IsCannotSend(server.Errno(err)) {
		return readOldest(ctx, source, q, err)
	}
	if err != nil {
		return reading.Excerpt{}, err
	}
	if mayHaveRunLong(excerpt.Commits) {
		excerpt.Commits = slices.Concat(readPrevious(ctx, source, q, excerpt.Commits[0]), excerpt.Commits)
	}
	return excerpt, nil
}

// readFromPosition tries the offset first. To find a GTID, the server has to read the file from its start.
func readFromPosition(ctx context.Context, source server.Options, q reading.ExcerptQuery) (reading.Excerpt, error) {
	if !q.File.IsZero() {
		excerpt, err := readLacking(ctx, source, atFile(q.File), q)
		if !q.Have.Known || errno.IsDenial(server.Errno(err)) || startsWithNext(excerpt.Commits, q.Have.Value) {
			return excerpt, err
		}
	}
	return readLacking(ctx, source, afterGTIDs(q.GTIDs), q)
}

func atFile(file position.File) Request { return Request{From: position.Position{File: file}} }

func afterGTIDs(set position.Set) Request {
	return Request{From: position.Position{GTIDs: set}, ByGTID: true}
}

// startsWithNext proves that an offset has skipped nothing: the first transaction's GTID follows one that the replica has.
func startsWithNext(commits []reading.Commit, have position.Set) bool {
	if len(commits) == 0 {
		return false
	}
	previous := commits[0].GTID
	previous.Seq--
	return previous.Seq == 0 || reading.Has(have, previous)
}

// readLacking reads from the first transaction that the replica lacks, until it has enough for an excerpt.
func readLacking(ctx context.Context, source server.Options, from Request, q reading.ExcerptQuery) (reading.Excerpt, error) {
	var reached position.File
	commits, err := scan(ctx, source, from, func(s *binlog.CommitScanner, received int) bool {
		reached = s.Position()
		for len(s.Commits) > 1 && !q.Lacks(s.Commits[0]) {
			s.Commits = s.Commits[1:]
		}
		if len(s.Commits) == 0 || !q.Lacks(s.Commits[0]) {
			return false
		}
		// A whole second says only when a transaction began. It takes the next one to tell when it had ended.
		isDated := !s.Commits[0].Original.IsZero() || len(s.Commits) > 1
		return isDated && (received >= excerptBytes || len(s.Commits) >= excerptCommits)
	})
	switch {
	case err != nil:
		return reading.Excerpt{}, err
	case len(commits) == 0:
		return reading.Excerpt{EmptyUpTo: reached}, nil
	case !q.Lacks(commits[0]):
		commits = commits[1:]
	}
	return reading.Excerpt{Commits: commits}, nil
}

// readOldest is for a position that the server has refused. The oldest transactions that it still has give the lag a floor.
func readOldest(ctx context.Context, source server.Options, q reading.ExcerptQuery, refusal error) (reading.Excerpt, error) {
	oldest, err := readLacking(ctx, source, atFile(position.File{}), q)
	if err != nil {
		return reading.Excerpt{}, refusal
	}
	return reading.Excerpt{Commits: oldest.Commits, Purged: true}, nil
}

// mayHaveRunLong reports whether the first transaction may have been committed long after the second that it is stamped with.
func mayHaveRunLong(commits []reading.Commit) bool {
	if len(commits) == 0 || !commits[0].Original.IsZero() {
		return false
	}
	first := commits[0]
	isMuchLater := func(c reading.Commit) bool { return c.Second.Sub(first.Second) > steadyGap }
	return first.Size >= excerptBytes || slices.ContainsFunc(commits[:min(len(commits), neighbours)], isMuchLater)
}

// readPrevious returns the transaction that was logged just before first, which first cannot have been committed before.
// It returns none if that cannot be read at a small cost. The excerpt is of use without it.
func readPrevious(ctx context.Context, source server.Options, q reading.ExcerptQuery, first reading.Commit) []reading.Commit {
	var from Request
	switch {
	case first.End.Offset-min(first.Size, first.End.Offset) < maxScanBytes/2:
		from = atFile(position.File{Name: first.End.Name})
	case q.Have.Known && first.GTID.Seq > 2:
		from = afterGTIDs(withoutPrevious(q.GTIDs, first.GTID))
	default:
		return nil
	}
	commits, err := scan(ctx, source, from, func(s *binlog.CommitScanner, _ int) bool {
		s.Commits = s.Commits[max(0, len(s.Commits)-2):]
		return len(s.Commits) > 0 && q.Lacks(s.Commits[len(s.Commits)-1])
	})
	if err != nil || len(commits) == 0 || q.Lacks(commits[0]) {
		return nil
	}
	return commits[:1]
}

// withoutPrevious moves a position back, so that it lacks the GTID before next too.
func withoutPrevious(at position.Set, next position.GTID) position.Set {
	if next.MariaDB {
		earlier := position.NewBuilder(at)
		earlier.Pass(position.GTID{Stream: next.Stream, Server: next.Server, Seq: next.Seq - 2})
		return earlier.Set()
	}
	previous := position.NewBuilder(position.Set{})
	previous.Add(position.GTID{Stream: next.Stream, Seq: next.Seq - 1})
	return at.Minus(previous.Set())
}

// scan reads commit times until isEnough says so, the binlog ends, or maxScanBytes have arrived.
// isEnough is also asked while a large event arrives.
func scan(ctx context.Context, source server.Options, from Request, isEnough func(s *binlog.CommitScanner, received int) bool) ([]reading.Commit, error) {
	stream, err := Dial(ctx, source, from)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	var scanner binlog.CommitScanner
	checkLimits := func() error {
		if isEnough(&scanner, stream.received) || stream.received >= maxScanBytes {
			return errEnough
		}
		return nil
	}
	stream.OnWait = checkLimits
	for err == nil {
		var event []byte
		event, err = stream.Next()
		if err == nil {
			err = scanner.Add(event)
		}
		if err == nil {
			err = checkLimits()
		}
	}
	if errors.Is(err, errEnough) || errors.Is(err, io.EOF) {
		return scanner.Commits, nil
	}
	return nil, err
}
