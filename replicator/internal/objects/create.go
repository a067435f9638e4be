package objects

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/ddlexec"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/target"
)

// connect opens a session in which the target takes tables in any order, and as the source has them.
func (c Copier) connect(ctx context.Context) (*target.Conn, error) {
	conn, err := c.Target.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := assignEach(ctx, conn, append(optionalSettings(c.Target), "foreign_key_checks = 0")); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// connectSingle opens a registered session that takes one statement at a time.
func (c Copier) connectSingle(ctx context.Context) (*target.Conn, error) {
	conn, err := c.Target.ConnectSingle(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.register(ctx, conn, 0); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (c Copier) register(ctx context.Context, conn *target.Conn, number int) error {
	if c.Register == nil {
		return nil
	}
	return c.Register(ctx, conn, number)
}

// Create creates a Plan's objects. It passes over those that exist, so it can be called again after a crash.
func (c Copier) Create(ctx context.Context, objects []Object) error {
	var databases, independent, referring, programs []Object
	for _, o := range objects {
		switch {
		case o.Type == ddl.DatabaseObject:
			databases = append(databases, o)
		case o.Type != ddl.TableObject:
			programs = append(programs, o)
		case o.Refers:
			referring = append(referring, o)
		default:
			independent = append(independent, o)
		}
	}
	// A table locks those that it refers to while it is created, so such tables come last, and one at a time.
	if err := c.createDatabases(ctx, databases); err != nil {
		return err
	}
	if err := c.createInParallel(ctx, independent); err != nil {
		return err
	}
	if err := c.createInSession(ctx, referring, 0); err != nil {
		return err
	}
	_, err := c.createPrograms(ctx, programs)
	return err
}

// createDatabases sends one statement at a time, since an ALTER DATABASE cannot be prepared.
func (c Copier) createDatabases(ctx context.Context, databases []Object) error {
	if len(databases) == 0 {
		return nil
	}
	conn, err := c.connectSingle(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	for _, o := range databases {
		if err := conn.Exec(ctx, string(o.Text)); err != nil && !exists(err) {
			return c.stopIfRefused(o.Object, err)
		}
	}
	return nil
}

func (c Copier) createInParallel(ctx context.Context, tables []Object) error {
	const leastPerSession = 20 // Fewer are not worth a connection.
	group, ctx := errgroup.WithContext(ctx)
	share := max((len(tables)+Sessions-1)/Sessions, leastPerSession)
	for number, part := range slices.Collect(slices.Chunk(tables, share)) {
		group.Go(func() error { return c.createInSession(ctx, part, number) })
	}
	return group.Wait()
}

// createInSession creates tables, many in each round trip.
func (c Copier) createInSession(ctx context.Context, objects []Object, number int) error {
	queries := make([]string, len(objects))
	for i, o := range objects {
		queries[i] = prepare(o) + "; EXECUTE object; SELECT 1"
	}
	answers, err := c.runEach(ctx, queries, number)
	for i, answer := range answers {
		if answer.Refusal != nil && !exists(answer.Refusal) {
			return c.stopIfRefused(objects[i].Object, answer.Refusal)
		}
	}
	return err
}

// runEach runs DDL in a session of its own.
func (c Copier) runEach(ctx context.Context, queries []string, number int) ([]server.Answer, error) {
	if len(queries) == 0 {
		return nil, nil
	}
	conn, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if err := c.register(ctx, conn, number); err != nil {
		return nil, err
	}
	return server.QueryEach(ctx, conn, queries)
}

// exists reports whether a CREATE was refused because its object is there.
func exists(err error) bool {
	return slices.Contains([]uint16{errno.DatabaseExists, errno.TableExists, errno.RoutineExists, errno.TriggerExists, errno.EventExists}, server.Errno(err))
}

// stopIfRefused turns the target's refusal to create an object into a Stop with advice. It returns any other error as it is.
func (c Copier) stopIfRefused(o ddl.Object, err error) error {
	if !fault.IsRefusal(err) {
		return err
	}
	kind := ddl.View // It stands for all that have a definer.
	fix := "remove the cause on the target, then resume"
	switch {
	case o.Type == ddl.TableObject:
		kind = ddl.Table
		fix = "remove the cause on the target, or create the table there yourself in a form that it takes; then resume"
	case o.Type == ddl.DatabaseObject:
		kind = ddl.Database
	case server.Errno(err) == errno.NoDefiner:
		fix = "on the target, create the accounts that define the views and functions which it uses, then resume"
	}
	return fault.Stopf(cmp.Or(ddlexec.SetupFix(kind, c.Target, err), fix), "the target refused to create %s: %w", describe(o), err)
}

// Drop drops objects from the target, if they exist. It does so even if foreign keys refer to them.
func (c Copier) Drop(ctx context.Context, objects []ddl.Object) error {
	queries := make([]string, len(objects))
	for i, o := range objects {
		queries[i] = dropStatement(o) + "; SELECT 1"
	}
	answers, err := c.runEach(ctx, queries, 0)
	for i, answer := range answers {
		if answer.Refusal != nil && server.Errno(answer.Refusal) != errno.NoDatabase {
			return fault.Stopf("drop it there by hand, then resume", "the target refused to drop %s: %w", describe(objects[i]), answer.Refusal)
		}
	}
	return err
}

func dropStatement(o ddl.Object) string {
	return fmt.Sprintf("DROP %s IF EXISTS %s", o.Type, o.Quoted())
}

// CheckEmpty returns a Stop if any of the target's tables has a row. A table that does not exist has none, and a sequence does not count.
func (c Copier) CheckEmpty(ctx context.Context, tables []ddl.Name) error {
	const maxNamed = 10
	filled, err := c.tablesWithRows(ctx, tables)
	if err != nil || len(filled) == 0 {
		return err
	}
	var names []string
	for _, table := range filled[:min(len(filled), maxNamed)] {
		names = append(names, table.String())
	}
	if len(filled) > maxNamed {
		names = append(names, fmt.Sprintf("%d more", len(filled)-maxNamed))
	}
	return fault.Stopf("empty or drop each on the target, or exclude it", "a copy needs empty tables, and the target has rows in %s", strings.Join(names, ", "))
}

// tablesWithRows returns those of the tables that the target has, and that are not empty.
func (c Copier) tablesWithRows(ctx context.Context, tables []ddl.Name) ([]ddl.Name, error) {
	// Each missing table would cost a round trip, so the target is listed first.
	listed, err := server.Query(ctx, c.Target.DB, "SELECT table_schema, table_name, table_type FROM information_schema.tables WHERE table_schema"+rules.NotSystem)
	if err != nil {
		return nil, err
	}
	types := map[ddl.Name]string{}
	for _, row := range listed {
		types[schema.NameIn(row)] = row.Text("table_type")
	}
	var present, filled []ddl.Name
	var queries []string
	for _, table := range tables {
		switch types[c.Target.Stored(table)] {
		case "", "SEQUENCE":
			continue
		case "SYSTEM VERSIONED":
			queries = append(queries, "SELECT 1 FROM "+table.Quoted()+" FOR SYSTEM_TIME ALL LIMIT 1")
		default:
			queries = append(queries, "SELECT 1 FROM "+table.Quoted()+" LIMIT 1")
		}
		present = append(present, table)
	}
	answers, err := server.QueryEach(ctx, c.Target.DB, queries)
	for i, answer := range answers {
		if answer.Refusal != nil && !errno.IsMissingTable(server.Errno(answer.Refusal)) {
			grant := fmt.Sprintf("on the target: GRANT ALL ON %s.* TO %s", quote.Name(present[i].Schema), c.Target.Account)
			return nil, fault.Stopf(grant, "cannot tell whether it is empty on the target: %w", answer.Refusal).On(present[i])
		}
		if len(answer.Rows) > 0 {
			filled = append(filled, present[i])
		}
	}
	return filled, err
}
