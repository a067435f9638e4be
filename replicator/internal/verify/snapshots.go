package verify

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/source"
	"github.com/truelag/truelag/replicator/internal/target"
)

// view is a snapshot of the source, and snapshots of the target of which one is at the very same position.
//
// Without a lock, MySQL can only say that a snapshot lies between two positions. So the pipeline steps
// through the few transactions between them, and the target is snapped after each.
type view struct {
	source  *sql.Conn
	targets []*sql.Conn
	since   checkpoint.ResumePosition // at or before all of them
	taken   time.Time
	// behind says that the pipeline has failed and the source has moved on, so the two are not comparable exactly.
	behind bool
	// described holds definitions that were read after since.
	described *descriptions
}

const (
	// viewLife bounds how long a snapshot holds back purging and DDL.
	viewLife    = 5 * time.Second
	mostTargets = 32

	readSetup = "SET sql_mode = ''; SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ"
	snap      = "START TRANSACTION WITH CONSISTENT SNAPSHOT"
)

func (v *view) close() {
	target.Disconnect(v.source)
	v.dropTargets()
}

func (v *view) dropTargets() {
	for _, conn := range v.targets {
		target.Disconnect(conn)
	}
	v.targets = nil
}

func (v *view) snapTarget(ctx context.Context, p Pair) error {
	conn, err := session(ctx, p.Target.DB, readSetup+";"+snap)
	if err == nil {
		v.targets = append(v.targets, conn)
	}
	return err
}

// open takes a view. A source without GTIDs cannot say when a logged transaction has become visible, and is given margin for that.
func (p Pair) open(ctx context.Context, margin time.Duration) (v *view, err error) {
	v = &view{}
	if v.source, err = session(ctx, p.Source, readSetup); err != nil {
		return nil, err
	}
	if at, failed, halted := p.Pipeline.Halted(); halted {
		err = p.openHalted(ctx, v, at, failed)
	} else {
		err = p.Pipeline.RunStepwise(ctx, func(s Stepper) error { return p.align(ctx, v, s, margin) })
	}
	if err != nil {
		v.close()
		return nil, err
	}
	v.taken = time.Now()
	return v, nil
}

func (p Pair) openHalted(ctx context.Context, v *view, at checkpoint.ResumePosition, failed bool) error {
	if _, err := v.source.ExecContext(ctx, snap); err != nil {
		return err
	}
	end, err := source.End(ctx, v.source, p.SourceInfo)
	if err != nil {
		return err
	}
	if v.since, v.behind = at, !at.Covers(end); v.behind && !failed {
		return errors.New("the pipeline is paused and the source has moved on, so they cannot be compared; resume it first")
	}
	return v.snapTarget(ctx, p)
}

func (p Pair) align(ctx context.Context, v *view, s Stepper, margin time.Duration) error {
	const attempts = 50
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	for attempt := range attempts {
		v.dropTargets()
		v.since = s.Place()
		w, err := p.snapSource(ctx, v.source, v.since, margin)
		if err != nil {
			return err
		}
		if err := binlog.CheckOffsets(w.last); err != nil {
			return err
		}
		// A source sends a transaction just before it becomes visible there. And MariaDB's snapshot
		// names the last commit, which the pipeline can be past with no transaction in between.
		if !w.starts(v.since) && (w.byGTID || attempt < 10) {
			if err := fault.Sleep(ctx, 10*time.Millisecond); err != nil {
				return err
			}
			continue
		}
		if done, err := p.stepThrough(ctx, v, s, w); done || err != nil {
			return err
		}
	}
	return fmt.Errorf("in %d attempts, no snapshot of the source could be placed to within %d transactions; try again at a quieter time", attempts, mostTargets)
}

// window bounds a snapshot: it has all up to first, and nothing past last.
type window struct {
	first  position.Position
	byGTID bool // which of first's notations to use
	last   position.File
}

// starts reports whether a place is at or before the window's start.
func (w window) starts(p checkpoint.ResumePosition) bool {
	return checkpoint.ResumePosition{Position: w.first, ByGTID: w.byGTID}.Covers(p.Position)
}

func (w window) reached(p checkpoint.ResumePosition) bool {
	p.ByGTID = w.byGTID
	return p.Covers(w.first)
}

func (w window) surelyHas(t *binlog.Transaction) bool {
	if w.byGTID {
		return t.Outcome == binlog.Idle || w.first.GTIDs.Has(t.GTID)
	}
	return t.Outcome == binlog.Idle || t.Start.Compare(w.first.File) < 0
}

func (p Pair) snapSource(ctx context.Context, conn *sql.Conn, at checkpoint.ResumePosition, margin time.Duration) (w window, err error) {
	switch {
	case p.SourceInfo.Flavor == server.MariaDB:
		return snapMariaDB(ctx, conn)
	case at.ByGTID:
		w.byGTID = true
		w.first.GTIDs, err = p.SourceInfo.LoggedGTIDs(ctx, conn)
	default:
		if w.first.File, err = source.LastFile(ctx, conn, p.SourceInfo); err == nil {
			err = fault.Sleep(ctx, margin)
		}
	}
	if err == nil {
		_, err = conn.ExecContext(ctx, snap)
	}
	if err == nil {
		w.last, err = source.LastFile(ctx, conn, p.SourceInfo)
	}
	return w, err
}

// snapMariaDB gets an exact position.
func snapMariaDB(ctx context.Context, conn *sql.Conn) (w window, err error) {
	if _, err := conn.ExecContext(ctx, snap); err != nil {
		return w, err
	}
	rows, err := server.Query(ctx, conn, "SHOW STATUS LIKE 'Binlog_snapshot%'")
	for _, row := range rows {
		switch row.Text("variable_name") {
		case "Binlog_snapshot_file":
			w.last.Name = row.Text("value")
		case "Binlog_snapshot_position":
			w.last.Offset = row.Uint("value")
		}
	}
	w.first.File = w.last
	return w, err
}

// stepThrough snaps the target at each position in the window. It reports false if there are too many.
func (p Pair) stepThrough(ctx context.Context, v *view, s Stepper, w window) (done bool, err error) {
	for moved := true; moved && !w.reached(s.Place()); {
		if moved, err = s.Step(ctx, w.surelyHas); err != nil {
			return false, err
		}
	}
	for len(v.targets) < mostTargets {
		if err := v.snapTarget(ctx, p); err != nil {
			return false, err
		}
		if s.Place().File.Compare(w.last) >= 0 {
			return true, nil
		}
		one := true
		moved, err := s.Step(ctx, func(t *binlog.Transaction) bool {
			wanted := t.Outcome == binlog.Idle || one && t.Start.Compare(w.last) < 0
			one = one && t.Outcome == binlog.Idle
			return wanted
		})
		if !moved {
			return err == nil, err
		}
	}
	return false, nil
}
