package replicator

import (
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/verify"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// The stages are internal. These are the parts of them that a caller needs to configure a pipeline and to read its reports.

// The rules of a pipeline.
type (
	Rules   = rules.Rules
	Route   = rules.Route
	Filter  = rules.Filter
	Pattern = rules.Pattern
	Action  = rules.Action
)

// Actions lists what a Filter can skip.
var Actions = rules.Actions

// ParsePattern reads DATABASE.TABLE, with wildcards.
func ParsePattern(text string) (Pattern, error) { return rules.ParsePattern(text) }

// WriterKind says how rows are sent to the target.
type WriterKind = writer.Kind

// The writers.
const (
	AutoWriter = writer.Auto
	RowsWriter = writer.Rows
	SQLWriter  = writer.SQL
)

// VerifyProgress is one report of Pipeline.Verify.
type VerifyProgress = verify.Progress

// CutOverAdvice is something that a cut-over leaves to the operator.
type CutOverAdvice = verify.Advice

// ObjectKind is the kind of thing that such a report is about.
type ObjectKind = verify.Kind

// TableKind is the ObjectKind of a table.
const TableKind = verify.Table
