package copier

import (
	"slices"
	"sync"
	"time"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/ddl"
)

// gate holds the stream back before a transaction that would change a table which is being loaded or indexed.
// A load writes rows as they were at one checkpoint, so the stream must not move that table past it. The zero value is open.
type gate struct {
	mu     sync.Mutex
	claims []*claim
	// released is closed at the next release. It is nil unless the stream waits, which it has done since waitingSince.
	released     chan struct{}
	waitingSince time.Time
}

// claim is some of the target's tables, in lower case.
type claim struct {
	tables map[ddl.Name]bool
	// ancestors are those from which a cascade can reach the tables. They may still get new rows.
	ancestors map[ddl.Name]bool
}

// close must be called in a step. Any goroutine may call release.
func (g *gate) close(c *claim) (release func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.claims = append(g.claims, c)
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.claims = slices.DeleteFunc(g.claims, func(other *claim) bool { return other == c })
		if g.released != nil {
			close(g.released)
			g.released = nil
		}
	}
}

// wait returns nil unless some claim blocks the stream. Otherwise it returns a channel that closes at the next release.
func (g *gate) wait(blocks func(*claim) bool) <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !slices.ContainsFunc(g.claims, blocks) {
		return nil
	}
	if g.released == nil {
		g.released = make(chan struct{})
		g.waitingSince = time.Now()
	}
	return g.released
}

// waited returns for how long the stream has been held back.
func (g *gate) waited() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.released == nil {
		return 0
	}
	return time.Since(g.waitingSince)
}

// HoldsBack implements apply.Copy. What a transaction that is not plain will touch is not known yet, so any claim blocks it.
func (c *Copier) HoldsBack(t *binlog.Transaction, isPlain bool) <-chan struct{} {
	if c.ended {
		return make(chan struct{})
	}
	return c.gate.wait(func(claimed *claim) bool {
		return !isPlain || slices.ContainsFunc(t.Changes, func(change binlog.Change) bool {
			if !change.Op.IsRows() {
				return false
			}
			to := c.destination(change.Table)
			return claimed.tables[to] || claimed.ancestors[to] && change.Op != binlog.Insert
		})
	})
}

// destination returns the target's table for one of the binlog's, in lower case. It is zero for a table that is left out.
func (c *Copier) destination(log *binlog.Table) ddl.Name {
	const maxCached = 1 << 16
	to, found := c.destinations[log]
	if found {
		return to
	}
	if c.destinations == nil || len(c.destinations) > maxCached {
		c.destinations = map[*binlog.Table]ddl.Name{}
	}
	if m := c.DDL.Rules.Map(nameOf(log)); m.LeftOut == "" {
		to = m.To.Folded()
	}
	c.destinations[log] = to
	return to
}

func nameOf(log *binlog.Table) ddl.Name { return ddl.Name{Schema: log.Schema, Table: log.Name} }
