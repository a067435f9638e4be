// Package loop stops a pipeline whose target is replicated back into its source, where each change would go round for ever.
// It checks each transaction between the reader and the queue.
//
// Every write to a checkpoint lists the servers that the changes have passed through. That row travels in the target's binlog,
// in the same transaction as the changes, so the next pipeline knows them before it applies anything. A chain only lengthens the list.
package loop

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/rules"
)

// Mark returns a short name for a server. A server_id or a server_uuid would not do: copies of a server often keep them.
func Mark(ctx context.Context, q server.Querier) (string, error) {
	mark, _, err := describe(ctx, q)
	return mark, err
}

// describe returns a server's mark, and the address that it gives itself.
func describe(ctx context.Context, q server.Querier) (mark, address string, err error) {
	var host, port, directory, hardwareAddress string
	err = q.QueryRowContext(ctx, "SELECT @@hostname, @@port, @@datadir, RIGHT(UUID(), 12)").Scan(&host, &port, &directory, &hardwareAddress)
	address = net.JoinHostPort(host, port)
	return fmt.Sprintf("%016x", xxhash.Sum64String(address+directory+hardwareAddress)), address, err
}

// A list of marks is written so that it can be found in a row image without decoding that.
const listStart, listEnd = "<via ", ">"

var markList = regexp.MustCompile(listStart + `([0-9a-f ]+)` + listEnd)

// marksIn returns the marks of the last list in data. In an update, that is the one after the change.
func marksIn(data []byte) []string {
	start := bytes.LastIndex(data, []byte(listStart))
	if start < 0 {
		return nil
	}
	match := markList.FindSubmatch(data[start:])
	if match == nil {
		return nil
	}
	return strings.Fields(string(match[1]))
}

const fixLoop = "end the replication in one of the two directions, check the source for changes that came back, and resume; " +
	"if that replication has ended already, and the source has the right data, run `truelag pipeline recopy` with no table"

// Guard watches one run's transactions for changes that have come from its target. Set the exported fields before any use.
type Guard struct {
	Target Target
	// SourceMark returns the mark of the present source, or "".
	SourceMark func() string
	// IsSharedID reports whether one of the source's own servers is known to have a server_id.
	IsSharedID func(uint32) bool
	// UnrelatedUntil returns the present end of the source's binlog, if another pipeline writes nothing there that this one takes in.
	// Otherwise it returns zero.
	UnrelatedUntil func(ctx context.Context, pipeline string) (position.File, error)
	// IsPaused reports whether the pipeline is paused. It still reads ahead then.
	IsPaused func() bool

	// unrelated holds the answer of UnrelatedUntil for each pipeline. Only Check uses it.
	unrelated map[string]unrelatedAnswer
	// sharesID says that IsSharedID has been true of the target's server_id. Only Check uses it.
	sharesID bool

	mu       sync.Mutex
	upstream []string // the marks that pipelines before this one have listed
}

// Check returns a Stop if a transaction has been on the target before.
func (g *Guard) Check(ctx context.Context, t *binlog.Transaction) error {
	if g.wasWrittenOnTarget(t) {
		fix := fixLoop
		if t.GTID.MariaDB || t.GTID.IsZero() {
			fix += ". If another server only has the same server_id, give the target a new one and resume"
		}
		return fault.Stopf(fix, "replication forms a loop: the source has transaction %s, which was first written on the target (server_id %d)", t.ID(), t.ServerID)
	}
	for i := range t.Changes {
		c := &t.Changes[i]
		if c.Table == nil || c.Table.Schema != rules.OwnSchema || c.Table.Name != "checkpoint" || c.Op != binlog.Update {
			continue
		}
		marks := marksIn(c.Data)
		if !slices.Contains(marks, g.Target.mark) {
			g.addUpstream(marks)
			continue
		}
		if err := g.checkReturned(ctx, t, pipelineIn(c)); err != nil {
			return err
		}
	}
	return nil
}

type unrelatedAnswer struct {
	until position.File
	// isFinal is false for an answer from during a pause, in which the other pipeline may go on.
	isFinal bool
}

// checkReturned judges a transaction in which another pipeline has brought changes from the target. That is no loop if they are
// to other databases. But it must lie in the past: two pipelines that ran at once would answer each other's checkpoints for ever.
func (g *Guard) checkReturned(ctx context.Context, t *binlog.Transaction, pipeline string) error {
	answer := g.unrelated[pipeline]
	isPaused := g.IsPaused()
	if t.Start.Compare(answer.until) >= 0 && (isPaused || !answer.isFinal) {
		until, err := g.UnrelatedUntil(ctx, pipeline)
		if err != nil {
			return err
		}
		if g.unrelated == nil {
			g.unrelated = map[string]unrelatedAnswer{}
		}
		answer = unrelatedAnswer{until: until, isFinal: !isPaused}
		g.unrelated[pipeline] = answer
	}
	switch {
	case answer.until.IsZero():
		return fault.Stopf(fixLoop, "replication forms a loop: the source has transaction %s, whose changes a pipeline has brought from the target", t.ID())
	case t.Start.Compare(answer.until) >= 0:
		return fault.Stopf("let that pipeline end, or pause it; then resume this one",
			"replication forms a loop: pipeline %.100q is bringing the target's changes to the source", pipeline)
	}
	return nil
}

// pipelineIn returns the key of the checkpoint that an update has changed.
func pipelineIn(c *binlog.Change) string {
	key := make([]binlog.Field, 1)
	for row := range c.Rows() {
		c.Table.Split(key, row.Before, c.Before)
	}
	return string(key[0].Bytes())
}

// wasWrittenOnTarget goes by the transaction's server_id or GTID.
// It finds a loop even if the replication back to the source filters out truelag's own tables.
func (g *Guard) wasWrittenOnTarget(t *binlog.Transaction) bool {
	// A replica drops what has its own server_id, so a source with the target's id has written the transaction itself.
	if t.Outcome == binlog.Idle || t.ServerID != g.Target.ServerID || t.ServerID == t.LoggedBy {
		return false
	}
	if t.GTID.IsZero() || t.GTID.MariaDB {
		g.sharesID = g.sharesID || g.IsSharedID(t.ServerID)
		return !g.sharesID
	}
	return t.GTID.Origin() == g.Target.UUID
}

func (g *Guard) addUpstream(marks []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, mark := range marks {
		if !slices.Contains(g.upstream, mark) {
			g.upstream = append(g.upstream, mark)
		}
	}
}

// Via lists the servers that this pipeline's changes have passed through, for its checkpoint.
func (g *Guard) Via() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	marks := slices.Concat(g.upstream, []string{g.Target.mark})
	source := g.SourceMark()
	if !slices.Contains(marks, source) {
		marks = append(marks, source)
	}
	return listStart + strings.Join(marks, " ") + listEnd
}
