package source

import (
	"context"
	"slices"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/binlog/remote"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/fault"
)

// ReadPrepared passes use the parts of the XA transaction that a commit ends. It looks for them from the newest binlog file backwards.
func (s *Source) ReadPrepared(ctx context.Context, commit *binlog.Transaction, use func(*binlog.Transaction) error) error {
	p, err := s.inspectCurrent(ctx)
	if err != nil {
		return Named(p.options, err)
	}
	start, err := p.findPrepared(ctx, commit)
	if err != nil {
		return Named(p.options, err)
	}
	if start.IsZero() {
		return fault.Stopf(checkpoint.CopyAgain, "it commits an XA transaction whose rows are in a binlog file that the source has purged")
	}
	request := remote.Request{From: position.Position{File: start}}
	return ignoreFound(withReader(ctx, p.options, request, func(reader *binlog.Reader) error {
		reader.SkipRows = false
		return passAll(reader, p.options, func(part *binlog.Transaction) error {
			err := use(part)
			if err == nil && part.Outcome == binlog.XAPrepared {
				return errFound
			}
			return err
		})
	}))
}

// findPrepared returns where the last transaction starts that was prepared under a commit's XID before it, or the zero File.
func (p sourceServer) findPrepared(ctx context.Context, commit *binlog.Transaction) (start position.File, err error) {
	files, err := server.Query(ctx, p.db, "SHOW BINARY LOGS")
	if err != nil {
		return start, err
	}
	passedCommit := false
	for _, file := range slices.Backward(files) {
		name := file.Text("log_name")
		var last position.File
		_, err := p.scanWholeFile(ctx, name, func(t *binlog.Transaction) error {
			switch {
			case t.End.Name != name:
				return errFound
			case t.Outcome == binlog.XAPrepared && t.XID == commit.XID:
				last = t.Start
			case t.Outcome == binlog.XACommitted && t.ID() == commit.ID():
				passedCommit = true
				return errFound
			}
			return nil
		})
		if err != nil || passedCommit && !last.IsZero() {
			return last, err
		}
	}
	return start, nil
}

// Fixed is the Topology of a source that never changes.
type Fixed server.Options

func (s Fixed) Source() (server.Options, bool) { return server.Options(s), true }
func (Fixed) ServerIDs() []uint32              { return nil }
