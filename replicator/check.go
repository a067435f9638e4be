package replicator

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/rs/zerolog"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/source"
	"github.com/truelag/truelag/replicator/internal/target"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// FixedSource is the Topology of a pipeline whose source never changes.
type FixedSource server.Options

func (s FixedSource) Source() (server.Options, bool) { return server.Options(s), true }
func (FixedSource) ServerIDs() []uint32              { return nil }

// Check tries all that a pipeline needs, and lists where each source table goes. It changes nothing.
func Check(ctx context.Context, options Options, from server.Options) []status.Check {
	c := &checker{
		Pipeline:     New(options, FixedSource(from), zerolog.Nop()),
		Checklist:    status.Checklist{Subject: options.Name},
		beginsCopy:   options.Start.Copy,
		faultyTables: map[ddl.Name]bool{},
	}
	defer c.source.Close()
	to, err := c.openTarget(ctx)
	if !c.record(err, "target "+options.Target.Address+" is reachable", "check the target's address, user and password") {
		return c.Checks
	}
	defer to.Close()
	c.to = to
	if c.readEnded(ctx, to) == nil && c.ended.Load() {
		c.record(nil, "a cut-over has ended the pipeline, so you can take it out of the config", "")
		return c.Checks
	}
	// The lock lets Examine notice if the source and the target are one server.
	marker, err := to.Connect(ctx)
	if err == nil {
		defer marker.Close()
		err = marker.Exec(ctx, "DO GET_LOCK('"+c.source.TargetMark+"', 1)")
	}
	if err == nil {
		c.db, _, err = c.source.DB()
	}
	if err == nil {
		c.facts, err = c.source.Examine(ctx, c.db)
	}
	if c.record(source.Named(from, err), "source "+from.Name+" logs rows", "check the source's address, user and password") {
		c.checkStart(ctx)
		if c.relay != nil {
			c.record(c.checkRelay(), "the relay directory is its own, and writable by this user", "")
		}
		usesSQLWriter := c.checkWriter(ctx)
		c.checkTables(ctx, usesSQLWriter)
		switch {
		case c.beginsCopy || len(c.added) > 0:
			c.checkCopy(ctx, usesSQLWriter)
		case c.isCopying():
			c.Pass("a copy is under way; the definitions can be compared when it is whole")
		default:
			c.checkDefinitions(ctx)
		}
		c.checkDefinitionGrants(ctx)
	}
	return c.Checks
}

// checker is the state of one call of Check. Its Pipeline is never run.
type checker struct {
	*Pipeline
	status.Checklist
	// db and facts are the source's.
	db    *sql.DB
	facts source.Facts
	to    *target.Server
	// start is where the pipeline would go on from, or nil if that is unknown.
	start *checkpoint.ResumePosition
	// beginsCopy says that the next run would copy all, so that the target need have no table yet.
	beginsCopy bool
	// added matches the tables that the next run would copy because the rules are wider.
	added []Pattern
	// faultyTables holds the target's tables for which checkTable has recorded a warning or a failure.
	faultyTables map[ddl.Name]bool
}

// record notes a pass if err is nil, and reports whether it is. Otherwise it notes a failure, with err's own fix or else the usual one.
func (c *checker) record(err error, passed, usualFix string) bool {
	stop := fault.AsStop(err)
	switch {
	case stop != nil:
		c.Fail(server.Mask(stop.Cause), stop.Fix)
	case err != nil:
		c.Fail("not so: "+passed+": "+server.Mask(err), usualFix)
	default:
		c.Pass(passed)
	}
	return err == nil
}

func (c *checker) checkStart(ctx context.Context) {
	grant := fmt.Sprintf("on the source: GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %s", c.facts.Account)
	_, _, err := checkpoint.Read(ctx, c.to, c.options.Name)
	if !c.record(err, "the target lets it keep a checkpoint", "on the target: GRANT ALL ON truelag.* TO "+c.to.Account) {
		return
	}
	next, err := c.foreseeRun(ctx, c.to)
	place := next.at
	c.beginsCopy = c.beginsCopy && !next.hasCheckpoint
	c.added = next.added
	what := "it starts at %.200s"
	switch {
	case next.hasCheckpoint:
		what = "it goes on from its checkpoint, %.200s"
	case c.beginsCopy:
		what = "it starts with a copy; the source is now at %.200s"
	}
	if err == nil {
		err = c.source.Try(ctx, place)
	}
	if err == nil {
		_, err = source.LastFile(ctx, c.db, c.facts.Info)
	}
	if err != nil {
		c.record(err, "it can read the binlog", grant)
		return
	}
	c.Pass(fmt.Sprintf(what, place))
	c.start = &place
	if !place.ByGTID {
		c.Warn("the source has GTIDs off, so the pipeline cannot follow a failover", "set gtid_mode=ON before the pipeline's first start")
	}
}

// checkWriter reports whether the pipeline would use the sql writer, which addresses columns by name.
func (c *checker) checkWriter(ctx context.Context) (byName bool) {
	kind, why, err := writer.Foresee(ctx, c.options.Writer, c.facts.Flavor, c.to)
	switch {
	case err != nil:
		c.record(err, "it has a writer", "")
	case kind == writer.SQL && c.options.Writer == writer.Auto && why.Fix != "":
		c.Warn("it uses the slower sql writer: "+why.Reason, why.Fix)
	default:
		c.Pass(fmt.Sprintf("it uses the %s writer: %s", kind, why.Reason))
	}
	return kind == writer.SQL
}

func (c *checker) checkTables(ctx context.Context, byName bool) {
	tables, keys, err := c.sourceTables(ctx)
	if err != nil {
		c.record(err, "the source's tables can be listed", "")
		return
	}
	if len(tables) == 0 {
		c.Warn("the source shows no tables to "+c.facts.Account, "if it has any, on the source: GRANT SELECT ON *.* TO "+c.facts.Account)
	}
	if err := keys.CheckRules(c.options.Rules); err != nil {
		c.Fail(err.Error(), schema.FixRules)
	}
	for _, pattern := range c.options.Rules.Unmatched(tables) {
		c.Warn(fmt.Sprintf("the pattern %s matches no table on the source", pattern), "check its spelling")
	}
	var destinations []ddl.Name
	for _, table := range tables {
		destinations = append(destinations, c.options.Rules.Map(table).To)
	}
	sources, err := schema.Describe(ctx, c.db, tables)
	targets, targetErr := schema.Describe(ctx, c.to.DB, destinations)
	if err := errors.Join(err, targetErr); err != nil {
		c.record(err, "the tables' definitions can be read", "")
		return
	}
	for i, table := range tables {
		c.checkTable(table, sources[table], schema.FindOnTarget(targets, c.to, destinations[i]), byName)
		if c.Checks[len(c.Checks)-1].Result != status.Passed {
			c.faultyTables[c.to.Stored(destinations[i])] = true
		}
	}
	c.checkRows(ctx, tables, sources, targets, keys)
}

// checkTable adds one check. A difference is only a warning, because DDL that is still on its way may remove it.
func (c *checker) checkTable(name ddl.Name, from, to *schema.Definition, byName bool) {
	m := c.options.Rules.Map(name)
	what := fmt.Sprintf("%s -> %s", name, m.To)
	if m.Merged {
		what += ", merged"
	}
	if len(m.Skip) > 0 {
		what += fmt.Sprint(", skipping ", m.Skip)
	}
	stop := fault.AsStop(schema.CheckWritable(c.to, m.To, to))
	switch {
	case m.LeftOut != "" || from == nil:
		c.Pass(name.String() + " is left out")
	case c.willCopy(name): // checkCopy judges what the target has.
		c.Pass(what)
	case stop != nil && to != nil:
		c.Fail(what+": "+stop.Cause.Error(), stop.Fix)
	case stop != nil:
		c.Warn(what+": "+stop.Cause.Error(), "unless its CREATE TABLE is still to come: "+stop.Fix)
	case byName && to.Triggers > 0:
		c.Fail(what+": it has triggers on the target, which the sql writer would fire", writer.FixTriggers)
	case to.Compare(from, byName) != nil:
		c.Warn(what+": "+to.Compare(from, byName).Error(), "unless DDL on it is still to come: "+schema.FixTable)
	default:
		c.Pass(what)
	}
}
