package inventory

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/grants"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// listTimeout is how long a source may take to list its objects. Without a limit, a source that has gone silent would block a failover.
const listTimeout = 2 * time.Minute

// List adds what the source has now, and stores it. It does so once in a run, since the account may have been given more to see.
// Call it before any Note. ByGTID says how the pipeline counts its position.
func (inv *Inventory) List(ctx context.Context, source schema.Source, byGTID bool) error {
	if inv.listed {
		return nil
	}
	db, info, err := source.Connect(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	_, wasListed := inv.get(firstListing)
	err = inv.addSource(ctx, db, wasListed)
	if err == nil && wasListed {
		inv.listedAt, _ = readEnd(ctx, db, info, byGTID) // Without it, the pipeline is only more careful.
	} else if err == nil {
		err = inv.markFirstListing(ctx, db, info, byGTID)
	}
	if err != nil {
		return fmt.Errorf("listing the source's objects: %w", err)
	}
	inv.listed = true
	return inv.saveNow(ctx)
}

func (inv *Inventory) addSource(ctx context.Context, db server.Querier, isLater bool) (err error) {
	if inv.grants, err = grants.Read(ctx, db); err != nil {
		return err
	}
	if err := db.QueryRowContext(ctx, "SELECT @@lower_case_table_names <> 0").Scan(&inv.foldsNames); err != nil {
		return err
	}
	objects, err := ListAll(ctx, db)
	for _, o := range objects {
		_, found := inv.get(o.Object)
		database := ddl.Object{Type: ddl.DatabaseObject, Name: ddl.Name{Schema: o.Schema}}
		if !found && !inv.SawCreate(database) {
			inv.add(o, entry{ListedLater: isLater, ListedFirst: !isLater && o.Type != ddl.DatabaseObject})
		}
	}
	return err
}

// add keeps every view and trigger, because a change in statement format can reach a replicated table through any of them.
func (inv *Inventory) add(o Listed, e entry) {
	switch o.Type {
	case ddl.DatabaseObject:
	case ddl.TableObject:
		if inv.isLeftOut(o.Name) {
			return
		}
	case ddl.ViewObject:
		e.LeftOut = !inv.rules.Verbatim(o.Name)
	case ddl.TriggerObject:
		host := inv.key(ddl.Object{Type: ddl.TableObject, Name: ddl.Name{Schema: o.Schema, Table: o.Host}})
		e.LeftOut = !inv.rules.Verbatim(host.Name)
		e.Hosts = []string{host.Table}
	default:
		if inv.rules.ProgramsLeftOut(o.Schema) != "" {
			return
		}
	}
	inv.put(o.Object, e)
}

// markFirstListing records a position that is past the drop of every object that the listing missed.
func (inv *Inventory) markFirstListing(ctx context.Context, db server.Querier, info server.Info, byGTID bool) (err error) {
	if err := inv.awaitDrops(ctx, db); err != nil {
		return err
	}
	inv.listedAt, err = readEnd(ctx, db, info, byGTID)
	if fault.IsDenial(err) && inv.rules.IsZero() {
		// A pipeline without rules needs no such privilege. Each doubt is then settled by reading the backlog.
		inv.put(firstListing, entry{})
		return nil
	}
	if fault.IsDenial(err) {
		return fmt.Errorf("%w; run: GRANT REPLICATION CLIENT ON *.* TO %s", err, info.Account)
	}
	if err == nil {
		inv.put(firstListing, entry{End: inv.listedAt})
	}
	return err
}

// readEnd returns the end of the source's binlog, in the pipeline's notation only.
func readEnd(ctx context.Context, db server.Querier, info server.Info, byGTID bool) (_ *position.Position, err error) {
	var end position.Position
	if byGTID {
		end.GTIDs, err = info.LoggedGTIDs(ctx, db)
	} else {
		end.File, err = info.BinlogEnd(ctx, db)
	}
	if err != nil {
		return nil, err
	}
	return &end, nil
}

// awaitDrops waits for DDL that has removed a table from the source, and has yet to be logged. It holds the table's lock until then.
func (inv *Inventory) awaitDrops(ctx context.Context, db server.Querier) error {
	onTarget, err := schema.Tables(ctx, inv.target.DB)
	if err != nil {
		return err
	}
	for _, table := range onTarget {
		if len(inv.Tables(table)) > 0 {
			continue
		}
		for _, origin := range inv.rules.Origins(table) {
			if strings.ContainsAny(origin.String(), "*?") {
				continue
			}
			_, err := schema.Exists(ctx, db, origin)
			if err != nil && !fault.IsRefusal(err) {
				return err
			}
		}
	}
	return nil
}
