package lab

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
	"time"

	"github.com/truelag/truelag/internal/reading"
)

// LoadBytesPerSecond is about how much binlog a Load writes.
const LoadBytesPerSecond = rowsPerSecond * (rowBytes + 300)

const (
	rowsPerSecond = 50
	rowBytes      = 2000
)

// Load commits 50 numbered 2 kB rows a second and notes when each commit returned.
// That is a ground truth for lag that shares no code or method with the monitor.
type Load struct {
	Table string // The table is lab.load_ID, after the source's server_id.

	t       T
	source  *Server
	stop    func()
	mu      sync.Mutex
	commits []time.Time // Entry i is when row i+1 committed. The rows reach the binlog in this order.
	writing sync.Mutex  // This lock is held from taking a row's number until its commit has returned.
	err     error
}

// StartLoad creates the table and starts writing.
func StartLoad(t T, source *Server) *Load {
	t.Helper()
	l := &Load{Table: fmt.Sprint("lab.load_", source.ID), t: t, source: source}
	source.Exec("CREATE DATABASE IF NOT EXISTS lab; CREATE TABLE " + l.Table + " (id INT PRIMARY KEY, pad TEXT NOT NULL)")
	l.Resume()
	t.Cleanup(l.Pause)
	return l
}

// Resume starts writing again after Pause.
func (l *Load) Resume() {
	ctx, cancel := context.WithCancel(context.Background())
	var writer sync.WaitGroup
	l.stop = func() {
		cancel()
		writer.Wait()
	}
	writer.Go(func() {
		ticker := time.NewTicker(time.Second / rowsPerSecond)
		defer ticker.Stop()
		for l.commit(l.source.DB) == nil {
			select {
			case <-ticker.C:
			case <-ctx.Done():
				return
			}
		}
	})
}

// Pause returns once the last row has been committed.
func (l *Load) Pause() { l.stop() }

type execer interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

func (l *Load) commit(on execer, then ...string) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	_, err := on.ExecContext(context.Background(), fmt.Sprintf("INSERT INTO %s VALUES (%d, REPEAT('x', %d))", l.Table, l.Rows()+1, rowBytes))
	for _, statement := range then {
		if err == nil {
			_, err = on.ExecContext(context.Background(), statement)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.err = err
	if err == nil {
		l.commits = append(l.commits, time.Now())
	}
	return err
}

// Transaction runs a statement and commits it together with the next numbered row, so the truth covers it too.
func (l *Load) Transaction(statement string) {
	l.t.Helper()
	session := l.source.Session()
	defer session.Close()
	session.Exec("BEGIN; " + statement)
	Must(l.t, l.commit(session.conn, "COMMIT"))
}

// Rows returns how many rows have been committed.
func (l *Load) Rows() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.commits)
}

// Truth returns the true lag, which is the age, at this moment, of the first row that a replica or a pipeline's target lacks.
func (l *Load) Truth(replica *Server) reading.Seconds {
	l.t.Helper()
	has := int(replica.Int("SELECT COALESCE(MAX(id), 0) FROM " + l.Table))
	return l.Age(has, time.Now())
}

// Age returns the true lag at a moment for a replica that has that many rows.
func (l *Load) Age(has int, at time.Time) reading.Seconds {
	l.t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	Must(l.t, l.err)
	if has >= len(l.commits) {
		return 0
	}
	return reading.InSeconds(max(0, at.Sub(l.commits[has])))
}
