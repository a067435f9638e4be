package ddlexec

import (
	"context"
	"errors"
	"slices"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/inventory"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// A session that logs statements also logs what it does to its temporary tables, under names that real tables can have too.
// The log flags such a statement as ThreadSpecific. But it also flags DDL on a real table, in a procedure that has used a temporary one.
// So the flag is not enough, and each session's temporary tables are followed from their CREATE.

func sessionOf(serverID uint32, st *binlog.Statement) inventory.Session {
	return inventory.Session{ServerID: serverID, Thread: st.Thread}
}

// actsOnTemporary reports whether a statement acts on temporary tables that are known, and on no real one.
func (d *Executor) actsOnTemporary(session inventory.Session, st *binlog.Statement, s *ddl.Statement) bool {
	isTemporary := func(name ddl.Name) bool { return d.inventory.IsTemporary(session, name) }
	switch {
	case s.Type == ddl.TemporaryTable:
		return true
	case len(s.Refs) == 0 || s.Kind != ddl.Table && s.Kind != ddl.Data || s.Verb == ddl.Create || s.Verb == ddl.Drop:
		return false
	case s.Verb == ddl.Rename:
		// Only MariaDB's RENAME TABLE sees temporary tables, and it does not flag them.
		return st.Session.MariaDB && !slices.ContainsFunc(s.Effects(), func(e ddl.Effect) bool { return !isTemporary(e.Name) })
	}
	return st.ThreadSpecific && isTemporary(s.Refs[0].Name)
}

// isTemporary reports whether a statement concerns only temporary tables. It returns a Stop for one that also concerns real tables.
func (d *Executor) isTemporary(ctx context.Context, job Job) (bool, error) {
	s := job.Statement
	session := sessionOf(job.ServerID, job.Logged)
	copies := s.Kind == ddl.Table && s.Named(ddl.Model) != ddl.Name{}
	isDoubtful := s.Kind == ddl.Table && (s.Verb == ddl.Truncate || s.Verb == ddl.Alter || copies) && job.Logged.ThreadSpecific
	if isDoubtful && !d.actsOnTemporary(session, job.Logged, s) {
		if err := d.findOldTemporaryTables(ctx, job); err != nil {
			return false, err
		}
	}
	switch {
	case d.actsOnTemporary(session, job.Logged, s):
		return true, nil
	case isDoubtful && copies && d.inventory.IsTemporary(session, s.Named(ddl.Model)) && d.Rules.Map(s.Refs[0].Name).LeftOut == "":
		return false, fault.Stopf("create the table on the target by hand, then skip this transaction",
			"a session that logs statements copied the definition of a temporary table, which the target does not have").On(s.Refs[0].Name)
	case s.Kind == ddl.Table && s.Verb == ddl.Rename && job.Logged.Session.MariaDB:
		return false, d.checkRenameIsNotTemporary(ctx, job)
	case isDoubtful && !copies:
		// Its session may have made a temporary table before the binlog that was searched.
		return false, d.doubtSubjects(ctx, job)
	}
	return false, nil
}

// checkRenameIsNotTemporary returns a Stop if a table that MariaDB renamed was temporary. It logs that even for a session that logs rows.
func (d *Executor) checkRenameIsNotTemporary(ctx context.Context, job Job) error {
	effects := job.Statement.Effects()
	isSwap := true
	for _, e := range effects {
		isRefilled := slices.ContainsFunc(effects, func(other ddl.Effect) bool { return other.To == e.Name })
		isSwap = isSwap && isRefilled
		if d.Rules.Map(e.Name).LeftOut != "" {
			continue
		}
		stayed, err := d.nameUnchangedSince(ctx, job, e.To, false)
		if err == nil && !stayed && !isRefilled {
			stayed, err = d.nameUnchangedSince(ctx, job, e.Name, true)
		}
		if err != nil {
			return err
		}
		if stayed || d.inventory.IsTemporary(sessionOf(job.ServerID, job.Logged), e.Name) {
			return fault.Stopf("rename on the target by hand only what the source has really renamed, then skip this transaction",
				"the statement did not rename the source's table: MariaDB also logs the RENAME of a temporary table").On(e.Name)
		}
	}
	if isSwap {
		return d.doubtSubjects(ctx, job) // The source has the same names after a swap as before it.
	}
	return nil
}

// nameUnchangedSince reports whether a name on the source is taken, or free, and has been so ever since a statement.
func (d *Executor) nameUnchangedSince(ctx context.Context, job Job, name ddl.Name, taken bool) (bool, error) {
	db, _, err := d.Source.Connect(ctx)
	if err != nil {
		return false, err
	}
	exists, err := schema.Exists(ctx, db, name)
	if fault.IsRefusal(err) || err == nil && exists != taken {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	later, err := d.Source.FindLater(ctx, job.AfterTransaction, func(s *ddl.Statement) bool {
		return s.Changes(name) || s.Kind == ddl.View && slices.ContainsFunc(s.Effects(), func(e ddl.Effect) bool { return e.Folded() == name.Folded() })
	})
	return !later, err
}

// lookBackBytes bounds the binlog that is searched for temporary tables which are older than the pipeline.
const lookBackBytes = 1 << 30

var errReached = errors.New("reached the statement")

// findOldTemporaryTables finds the temporary tables that were made before the pipeline's start. It does so once in a run.
func (d *Executor) findOldTemporaryTables(ctx context.Context, job Job) error {
	if d.lookedBack {
		return nil
	}
	first, err := d.lookBackStart(ctx, job.Start)
	if err != nil || first.Name == "" {
		return err
	}
	err = d.Source.Scan(ctx, checkpoint.ResumePosition{Position: position.Position{File: first}}, func(t *binlog.Transaction) error {
		if t.End.Compare(job.Start) > 0 {
			return errReached
		}
		return d.noteTemporaries(ctx, t)
	})
	if err != nil && !errors.Is(err, errReached) {
		return err
	}
	d.lookedBack = true
	return nil
}

func (d *Executor) noteTemporaries(ctx context.Context, t *binlog.Transaction) error {
	for _, c := range t.Changes {
		if c.Op != binlog.Query {
			continue
		}
		s, err := d.ParseLogged(ctx, c.Statement)
		if err != nil {
			return err
		}
		session := sessionOf(t.ServerID, c.Statement)
		if d.actsOnTemporary(session, c.Statement, s) {
			d.inventory.NoteTemporary(session, s.Effects())
		}
	}
	return nil
}

// lookBackStart returns the start of the earliest file to search, or the zero File if the source has purged the statement's own.
func (d *Executor) lookBackStart(ctx context.Context, at position.File) (first position.File, err error) {
	db, _, err := d.Source.Connect(ctx)
	if err != nil {
		return first, err
	}
	files, err := server.Query(ctx, db, "SHOW BINARY LOGS")
	if fault.IsDenial(err) {
		return position.File{Name: at.Name, Offset: uint64(len(binlog.Magic))}, nil
	}
	i := slices.IndexFunc(files, func(file server.Row) bool { return file.Text("log_name") == at.Name })
	for size := at.Offset; i >= 0; i-- {
		first = position.File{Name: files[i].Text("log_name"), Offset: uint64(len(binlog.Magic))}
		if i > 0 {
			size += files[i-1].Uint("file_size")
		}
		if size > lookBackBytes {
			break
		}
	}
	return first, err
}
