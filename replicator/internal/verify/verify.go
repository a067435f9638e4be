package verify

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/truelag/truelag/replicator/internal/chunk"
)

// Progress is one report from a comparison.
type Progress struct {
	// Rows and Tables count what has been compared so far. TotalRows is the source's estimate for all tables.
	Rows      int64 `json:"rows"`
	TotalRows int64 `json:"total_rows"`
	Tables    int   `json:"tables"`
	// At most one of these is set. The two ends are proved equal only if no report has a Difference or an Unchecked.
	Difference *Difference `json:"difference,omitempty"`
	Unchecked  *Unchecked  `json:"unchecked,omitempty"`
	Repaired   *Repaired   `json:"repaired,omitempty"`
	Note       string      `json:"note,omitempty"`
}

// Compared says how much has been compared, as in "30,000 rows in 4 tables".
func (p Progress) Compared() string {
	rows := english.PluralWord(int(p.Rows), "row", "")
	return fmt.Sprintf("%s %s in %s", humanize.Comma(p.Rows), rows, english.Plural(p.Tables, "table", ""))
}

// Difference is a part of a table, or of another object, that is not the same on both sides.
type Difference struct {
	Kind  Kind   `json:"kind"`
	Table string `json:"table"` // the target's name for it
	// Range is a condition on the key, or else Problem says what differs.
	Range      string `json:"range,omitempty"`
	Problem    string `json:"problem,omitempty"`
	SourceRows int64  `json:"source_rows"`
	TargetRows int64  `json:"target_rows"`

	// These are set together with Range.
	keys  chunk.Range
	table *table
}

// Repaired counts the rows that a repair has changed in a table. A row that had a wrong value may be both removed and written.
type Repaired struct {
	Table   string `json:"table"`
	Written int    `json:"written"`
	Removed int    `json:"removed"`
}

// Unchecked is something that the rules replicate, and that could not be compared.
type Unchecked struct {
	Kind   Kind   `json:"kind"`
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// comparison is the state of one call of Verify.
type comparison struct {
	Pair
	objects  *objects
	report   func(Progress)
	progress Progress
	// snapshots is nil while there are none.
	snapshots *snapshots
	// notedBehind says that the caller has been told that the pipeline has stopped.
	notedBehind bool
	// definitionDiffers holds the objects whose definitions have been reported to differ.
	definitionDiffers map[Object]bool
	// hasUnchecked says that something could not be compared, such as a table that an account cannot see.
	hasUnchecked bool
	// repairRounds counts how often each table has been repaired.
	repairRounds map[Object]int

	// These are about the table that is being compared. The count narrowed is of differences before neighbours were joined,
	// and skipped says what was not compared.
	differences []Difference
	narrowed    int
	skipped     []string
}

// Verify compares every replicated object's definition, and then every table's rows, in chunks.
// It takes no locks but those of a plain SELECT. The pools should be new: see grants.Read.
func (p Pair) Verify(ctx context.Context, report func(Progress)) error {
	c := &comparison{Pair: p, report: report, definitionDiffers: map[Object]bool{}, repairRounds: map[Object]int{}}
	defer c.closeSnapshots()
	if err := c.compareDefinitions(ctx); err != nil {
		return fmt.Errorf("comparing definitions: %w", err)
	}
	return c.compareRows(ctx)
}

func (c *comparison) compareDefinitions(ctx context.Context) (err error) {
	c.objects, err = c.openObjects(ctx)
	if err != nil {
		return err
	}
	defer c.objects.close()
	findings, err := c.objects.compareUntilStable(ctx, func() error { return c.catchUp(ctx) })
	c.reportFindings(findings)
	return err
}

func (c *comparison) reportFindings(findings []Finding) {
	for _, f := range findings {
		text := f.Text
		if f.Fix != "" {
			text += "; " + f.Fix
		}
		switch {
		case f.Verdict == Differs:
			c.definitionDiffers[f.Object] = true
			c.reportDifference(Difference{Kind: f.Object.Kind, Table: f.Object.Name.String(), Problem: text})
		case f.Verdict == NotCompared:
			c.reportUnchecked(f.Object, text)
		case f.Object == Object{}:
			c.note("%s", text)
		default:
			c.note("%s: %s", f.Object, text)
		}
	}
}

func (c *comparison) note(format string, args ...any) {
	p := c.progress
	p.Note = fmt.Sprintf(format, args...)
	c.report(p)
}

func (c *comparison) reportDifference(d Difference) {
	p := c.progress
	p.Difference = &d
	c.report(p)
}

func (c *comparison) reportUnchecked(object Object, reason string) {
	c.hasUnchecked = true
	p := c.progress
	p.Unchecked = &Unchecked{Kind: object.Kind, Name: object.Name.String(), Reason: reason}
	c.report(p)
}

func (c *comparison) closeSnapshots() {
	if c.snapshots != nil {
		c.snapshots.close()
	}
	c.snapshots = nil
}

// catchUp returns once the target has all that the source has now, unless the pipeline has stopped.
func (c *comparison) catchUp(ctx context.Context) error {
	c.closeSnapshots()
	return c.refreshSnapshots(ctx, margins[0])
}

// refreshSnapshots takes new snapshots if there are none, or if they are too old.
func (c *comparison) refreshSnapshots(ctx context.Context, margin time.Duration) (err error) {
	if c.snapshots != nil && time.Since(c.snapshots.taken) < maxSnapshotAge {
		return nil
	}
	c.closeSnapshots()
	c.snapshots, err = c.takeSnapshots(ctx, margin)
	if err != nil {
		return err
	}
	if c.snapshots.targetIsBehind && !c.notedBehind {
		c.notedBehind = true
		c.note("the pipeline has stopped, so what the source has changed since then will differ too")
	}
	return nil
}
