package verify

import (
	"context"
	"fmt"
	"time"
)

// Progress is one report from a comparison.
type Progress struct {
	Rows      int64 `json:"rows"`       // compared so far
	TotalRows int64 `json:"total_rows"` // the source's estimate
	Tables    int   `json:"tables"`     // finished so far
	// At most one of these is set. The two ends are proved equal only if no report has a Difference or an Unchecked.
	Difference *Difference `json:"difference,omitempty"`
	Unchecked  *Unchecked  `json:"unchecked,omitempty"`
	Note       string      `json:"note,omitempty"`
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

	keys keyRange
}

// Unchecked is something that the rules replicate, and that could not be compared.
type Unchecked struct {
	Kind   Kind   `json:"kind"`
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

type comparison struct {
	Pair
	objects  *objects
	report   func(Progress)
	progress Progress
	view     *view
	warned   bool
	// misdefined holds the objects whose definitions have been reported to differ.
	misdefined map[Object]bool
	// In the table in hand: the differences, how many there were before neighbours were joined, and what was not compared.
	found    []Difference
	narrowed int
	skipped  []string
}

// Verify compares every replicated object's definition, and then every table's rows, in chunks.
// It takes no locks but those of a plain SELECT. The pools should be new: see grants.Read.
func (p Pair) Verify(ctx context.Context, report func(Progress)) error {
	c := &comparison{Pair: p, report: report, misdefined: map[Object]bool{}}
	defer c.dropView()
	if err := c.definitions(ctx); err != nil {
		return fmt.Errorf("comparing definitions: %w", err)
	}
	return c.rows(ctx)
}

func (c *comparison) definitions(ctx context.Context) (err error) {
	if c.objects, err = c.openObjects(ctx); err != nil {
		return err
	}
	defer c.objects.close()
	findings, err := c.objects.settle(ctx, func() error { return c.catchUp(ctx) })
	for _, f := range findings {
		text := f.Text
		if f.Fix != "" {
			text += "; " + f.Fix
		}
		switch {
		case f.Verdict == Differs:
			c.misdefined[f.Object] = true
			c.differs(Difference{Kind: f.Object.Kind, Table: f.Object.Name.String(), Problem: text})
		case f.Verdict == NotCompared:
			c.unchecked(f.Object, text)
		case f.Object == Object{}:
			c.note("%s", text)
		default:
			c.note("%s: %s", f.Object, text)
		}
	}
	return err
}

func (c *comparison) note(format string, args ...any) {
	p := c.progress
	p.Note = fmt.Sprintf(format, args...)
	c.report(p)
}

func (c *comparison) differs(d Difference) {
	p := c.progress
	p.Difference = &d
	c.report(p)
}

func (c *comparison) unchecked(object Object, reason string) {
	p := c.progress
	p.Unchecked = &Unchecked{Kind: object.Kind, Name: object.Name.String(), Reason: reason}
	c.report(p)
}

func (c *comparison) dropView() {
	if c.view != nil {
		c.view.close()
	}
	c.view = nil
}

// catchUp returns once the target has all that the source has now, unless the pipeline has stopped.
func (c *comparison) catchUp(ctx context.Context) error {
	c.dropView()
	return c.refresh(ctx, margins[0])
}

// refresh makes sure of a view that is not too old.
func (c *comparison) refresh(ctx context.Context, margin time.Duration) (err error) {
	if c.view != nil && time.Since(c.view.taken) < viewLife {
		return nil
	}
	c.dropView()
	if c.view, err = c.open(ctx, margin); err == nil && c.view.behind && !c.warned {
		c.warned = true
		c.note("the pipeline has stopped, so what the source has changed since then will differ too")
	}
	return err
}
