package ddlexec

import (
	"context"
	"errors"
	"maps"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/dump"
	"github.com/truelag/truelag/replicator/internal/source"
)

// The inventory cannot say whether the source had an object that it has dropped or made anew before it was listed,
// or one that its account cannot see. This file looks for other evidence that the target's object came from the source.

// earlierObjects holds objects that the source is known to have had. Each set is nil until it is needed, and is then read once in a run.
// After that, the target loses an object whenever the source does.
type earlierObjects struct{ logged, dumped objectSet }

// objectSet holds objects under their keys in the inventory.
type objectSet map[ddl.Object]bool

// MayBeTargetsOwn tries the evidence in the order of its cost.
func (f *facts) MayBeTargetsOwn(o ddl.Object) bool {
	if f.SourceHas(o).IsCertain() && !f.mayBeListedTooLate(o) {
		return false
	}
	return !f.isShownDropped(o) && !f.wasLogged(o) && !f.wasDumped(o)
}

// mayBeListedTooLate reports whether a view or a program may be in the inventory only because the source has created it since the statement began.
// For a table, SourceHas has looked into that.
func (f *facts) mayBeListedTooLate(o ddl.Object) bool {
	isAheadOfFirst := f.inventory.WasOnlyListedFirst(o) && !f.inventory.IsPastFirstListing(f.at)
	return o.Type != ddl.TableObject && (isAheadOfFirst || f.inventory.WasListedLater(o))
}

// isShownDropped reports whether the statement drops only this object, and the binlog says that it found something to drop.
func (f *facts) isShownDropped(o ddl.Object) bool {
	return f.logged.ChangedDictionary && len(f.effects) == 1 && f.effects[0].Action == ddl.Drops && f.effects[0].Object == o
}

// wasLogged reports whether the source's binlog before the statement shows that it had an object.
func (f *facts) wasLogged(o ddl.Object) bool {
	if f.earlier.logged == nil {
		var err error
		f.earlier.logged, err = f.findLoggedObjects(f.ctx, f.at)
		f.noteError(err)
	}
	return f.earlier.logged[f.inventory.Key(o)]
}

// wasDumped reports whether the target was loaded with an object.
func (f *facts) wasDumped(o ddl.Object) bool {
	if f.earlier.dumped == nil && f.Dump != "" {
		objects, _ := dump.Objects(f.ctx, f.Dump) // A dump that has been deleted shows nothing.
		f.noteError(f.ctx.Err())
		f.earlier.dumped = objectSet{}
		for _, dumped := range objects {
			f.earlier.dumped[f.inventory.Key(dumped)] = true
		}
	}
	return f.earlier.dumped[f.inventory.Key(o)]
}

// findLoggedObjects returns the objects that the DDL before a position has left on the source, as far back as lookBackBytes.
func (d *Executor) findLoggedObjects(ctx context.Context, at checkpoint.ResumePosition) (objectSet, error) {
	objects := objectSet{}
	first, err := d.lookBackStart(ctx, at.File)
	if err != nil || first.Name == "" {
		return objects, err
	}
	err = d.Source.Scan(ctx, checkpoint.ResumePosition{Position: position.Position{File: first}}, func(t *binlog.Transaction) error {
		if t.Outcome != binlog.Idle && !isBefore(t, at) {
			return errReached
		}
		return d.noteObjects(ctx, objects, t)
	})
	if source.IsUnreadable(err) {
		return objectSet{}, nil // What could not be read may have dropped any of them.
	}
	if err != nil && !errors.Is(err, errReached) {
		return nil, err
	}
	return objects, nil
}

func isBefore(t *binlog.Transaction, at checkpoint.ResumePosition) bool {
	if at.ByGTID && !t.GTID.IsZero() {
		return at.GTIDs.Has(t.GTID)
	}
	return t.End.Compare(at.File) <= 0
}

func (d *Executor) noteObjects(ctx context.Context, objects objectSet, t *binlog.Transaction) error {
	for _, c := range t.Changes {
		if c.Op != binlog.Query {
			continue
		}
		s, err := d.ParseLogged(ctx, c.Statement)
		if err != nil {
			return err
		}
		objects.apply(s.Effects(), d.inventory.Key)
	}
	return nil
}

// apply changes the set as one statement does. It removes before it adds, because renames can swap names.
func (objects objectSet) apply(effects []ddl.Effect, key func(ddl.Object) ddl.Object) {
	var made []ddl.Object
	for _, e := range effects {
		switch {
		case e.Action == ddl.Creates:
			made = append(made, e.Object)
		case e.Action == ddl.Renames:
			view := key(ddl.Object{Type: ddl.ViewObject, Name: e.Name})
			renamed := ddl.Object{Type: e.Type, Name: e.To}
			if objects[view] {
				renamed.Type = ddl.ViewObject
			}
			made = append(made, renamed)
			delete(objects, view)
			delete(objects, key(e.Object))
		case e.Action == ddl.Drops && e.Type == ddl.DatabaseObject:
			maps.DeleteFunc(objects, func(o ddl.Object, _ bool) bool { return o.Schema == key(e.Object).Schema })
		case e.Action == ddl.Drops:
			delete(objects, key(e.Object))
		}
	}
	for _, o := range made {
		objects[key(o)] = true
	}
}
