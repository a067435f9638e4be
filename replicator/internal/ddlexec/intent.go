package ddlexec

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/target"
)

// intent is recorded before a statement runs, and says how to find out afterwards whether it did.
type intent struct {
	Transaction string `json:"transaction"`
	// After is the position past the transaction, unless rows follow the statement in it.
	After *checkpoint.ResumePosition `json:"after,omitempty"`

	// GTID is the one that it runs under on the target. The server records it if and only if it ran.
	GTID string `json:"gtid,omitempty"`
	// Without one, it ran if the results of Queries no longer have these Digests. A statement that
	// changes none of them, such as TRUNCATE, can run twice, since nothing is applied in between.
	Queries []string `json:"queries,omitempty"`
	Digests []uint64 `json:"digests,omitempty"`
	// Drops says that it may have run in part, and is harmless to repeat with IF EXISTS.
	Drops bool `json:"drops,omitempty"`
}

// trackByGTID gives the session the next number of a UUID that is this pipeline's own on this target.
// It reports false if the target or the account does not allow that.
func (d *Executor) trackByGTID(ctx context.Context, conn *target.Conn, in *intent) (bool, error) {
	if !d.Target.HasGTIDs {
		return false, nil
	}
	executed, err := d.Target.LoggedGTIDs(ctx, d.Target.DB)
	if err != nil {
		return false, err
	}
	sum := sha256.Sum256([]byte("truelag " + d.Target.UUID + " " + d.Pipeline))
	own := position.Stream{UUID: [16]byte(sum[:16])}
	next := position.GTID{Stream: own, Seq: executed.Last(own).Seq + 1}.String()
	err = conn.Exec(ctx, "SET gtid_next = '"+next+"'")
	if fault.IsRefusal(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	in.GTID = next
	return true, nil
}

var showCreateNouns = map[ddl.Kind][]string{
	ddl.Database: {"DATABASE"}, ddl.Table: {"TABLE"}, ddl.View: {"TABLE"}, ddl.Trigger: {"TRIGGER"},
	ddl.Routine: {"PROCEDURE", "FUNCTION", "PACKAGE", "PACKAGE BODY"}, ddl.Event: {"EVENT"},
}

// trackByDigests notes how the objects that a statement names look before it.
func (d *Executor) trackByDigests(ctx context.Context, s *ddl.Statement, in *intent) (err error) {
	for _, ref := range s.Refs {
		for _, noun := range showCreateNouns[s.Kind] {
			in.Queries = append(in.Queries, "SHOW CREATE "+noun+" "+ref.Quoted())
		}
		if ref.Role == ddl.Partner { // Only the partner's rows change, and a second exchange would undo the first.
			in.Queries = append(in.Queries, "CHECKSUM TABLE "+ref.Quoted())
		}
	}
	if isSwap(s) {
		marker, err := d.addMarker(ctx, s)
		if err != nil {
			return err
		}
		in.Queries = append(in.Queries, "SHOW CREATE TABLE "+marker.Quoted())
	}
	in.Digests, err = schema.Digests(ctx, d.Target.DB, in.Queries)
	return err
}

// isSwap reports whether s is a RENAME that leaves the same names in use. Tables that look alike would show no change.
func isSwap(s *ddl.Statement) bool {
	gained := map[ddl.Name]int{}
	for _, ref := range s.Refs {
		gained[ref.Folded()] += map[ddl.Role]int{ddl.Subject: -1, ddl.NewName: 1}[ref.Role]
	}
	for _, n := range gained {
		if n != 0 {
			return false
		}
	}
	return s.Verb == ddl.Rename
}

// addMarker makes a swap rename a table of truelag's too, and returns its new name.
func (d *Executor) addMarker(ctx context.Context, s *ddl.Statement) (ddl.Name, error) {
	name := fmt.Sprintf("swap_%016x", xxhash.Sum64String(d.Pipeline))
	before := ddl.Name{Schema: rules.OwnSchema, Table: name}
	after := ddl.Name{Schema: rules.OwnSchema, Table: name + "_done"}
	s.AlsoRename(before, after)
	_, err := d.Target.DB.ExecContext(ctx, fmt.Sprintf("DROP TABLE IF EXISTS %s; CREATE TABLE IF NOT EXISTS %s (id INT PRIMARY KEY)", after.Quoted(), before.Quoted()))
	return after, err
}

func (d *Executor) intentHasRun(ctx context.Context, in *intent) (bool, error) {
	if in.GTID != "" {
		var ran bool
		err := d.Target.DB.QueryRowContext(ctx, "SELECT GTID_SUBSET(?, @@global.gtid_executed)", in.GTID).Scan(&ran)
		return ran, err
	}
	digests, err := schema.Digests(ctx, d.Target.DB, in.Queries)
	return err == nil && !in.Drops && !slices.Equal(digests, in.Digests), err
}

// Recover settles a statement that the previous holder of the lease may have run. If it ran, the checkpoint moves past it.
func (d *Executor) Recover(ctx context.Context) error {
	if d.Store.Intent() == nil {
		return nil
	}
	in := &intent{}
	if err := json.Unmarshal(d.Store.Intent(), in); err != nil {
		return fault.Stopf("correct the row in truelag.checkpoint", "the checkpoint's intent cannot be read: %w", err)
	}
	ran, err := d.intentHasRun(ctx, in)
	if err != nil {
		return err
	}
	if !ran || in.After == nil {
		d.pending = in
		d.pendingRan = ran
		d.Store.KeepIntent = ran
		return nil
	}
	conn, err := d.Target.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	conn.Queue("BEGIN")
	return d.Store.Commit(ctx, conn, *in.After, nil)
}
