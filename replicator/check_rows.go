package replicator

import (
	"context"
	"fmt"
	"slices"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/source"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// rowChecker predicts the stops that only some rows would cause. It adds nothing where it finds no risk.
type rowChecker struct {
	*checker
	// vars holds the source's settings.
	vars map[string]string
	// sourceKeys are the source's foreign keys.
	sourceKeys schema.ForeignKeys
	// hasZone says whether the target has the source's time zone. It is nil until a table needs to know.
	hasZone *bool
}

// checkRows takes the source's tables in order, and the definitions on both sides by the names that each side gives them.
func (c *checker) checkRows(ctx context.Context, tables []ddl.Name, sources, targets map[ddl.Name]*schema.Definition, keys schema.ForeignKeys) {
	vars, err := server.Variables(ctx, c.db, "binlog_row_image", "binlog_annotate_row_events", "binlog_row_value_options", "time_zone")
	if err != nil {
		c.record(err, "the source's settings can be read", "")
		return
	}
	r := &rowChecker{checker: c, vars: vars, sourceKeys: keys}
	r.checkBinlog(ctx)
	for _, name := range tables {
		m := c.options.Rules.Map(name)
		from := sources[name]
		to := schema.FindOnTarget(targets, c.to, m.To)
		if to == nil && c.willCopy(name) {
			to = from
		}
		if m.LeftOut != "" || from == nil || to == nil {
			continue
		}
		r.checkZone(ctx, to)
		if r.logsPartialImages() {
			r.checkDefaults(from, to)
		}
		if c.options.SafeMode {
			r.checkSafeMode(from, to)
		}
	}
}

func (r *rowChecker) logsPartialImages() bool {
	image := r.vars["binlog_row_image"]
	return image == "MINIMAL" || image == "NOBLOB"
}

func (r *rowChecker) checkBinlog(ctx context.Context) {
	end, _ := source.LastFile(ctx, r.db, r.facts.Info) // checkStart has reported any error.
	if binlog.CheckOffsets(end) != nil {
		r.Warn(binlog.ErrNoOffsets.Error()+": `start: {file}`, `inspect` and `pipeline verify` cannot work, and truelag has never been run on such a source",
			"start the source without binlog_storage_engine")
	}
	if r.logsPartialImages() && r.vars["binlog_annotate_row_events"] == "OFF" {
		r.Warn("the source logs partial rows with binlog_annotate_row_events off, so the pipeline stops on an update that may be a REPLACE",
			"on the source, turn binlog_annotate_row_events on, or "+writer.FixAnnotations)
	}
	if r.options.SafeMode && (r.logsPartialImages() || r.vars["binlog_row_value_options"] != "") {
		r.Warn("the source logs partial rows, and safe mode stops on those that it cannot repeat", "start from an exact position, with safe_mode off")
	}
}

func (r *rowChecker) checkZone(ctx context.Context, to *schema.Definition) {
	if !to.ZoneInIndex() {
		return
	}
	if r.hasZone == nil {
		zone, err := writer.TargetZone(ctx, r.db, r.to.DB, r.vars["time_zone"])
		if err != nil {
			r.record(err, "the servers' time zones can be compared", "")
			return
		}
		r.hasZone = new(zone != "")
	}
	if !*r.hasZone {
		r.Fail(fmt.Sprintf("%s: %s", to.Name, writer.ZoneInIndex), writer.FixZone)
	}
}

func (r *rowChecker) checkDefaults(from, to *schema.Definition) {
	for _, column := range to.OtherDefaults(from) {
		r.Warn(fmt.Sprintf("%s: column %s has another default on the target, and the source's partial rows may leave it out", to.Name, column),
			"unless DDL on it is still to come: "+writer.FixDefault)
	}
}

func (r *rowChecker) checkSafeMode(from, to *schema.Definition) {
	if to.Key() == nil {
		r.Warn(fmt.Sprintf("%s: %s", to.Name, writer.NoKey), "if it takes any writes: "+writer.FixSafe)
	}
	cascadesUpdates := func(k schema.ForeignKey) bool { return k.OnUpdate != "" && k.From(from.Name) }
	if r.sourceKeys.CascadesTwice(from.Name) || slices.ContainsFunc(r.sourceKeys[from.Folded()], cascadesUpdates) {
		r.Warn(fmt.Sprintf("%s: safe mode stops if the overlap holds an update that cascades, or a delete that cascades through two levels", to.Name),
			"start from an exact position, with safe_mode off")
	}
}
