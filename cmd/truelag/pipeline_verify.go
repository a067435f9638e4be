package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/schollz/progressbar/v3"

	"github.com/truelag/truelag/exporter/web"
	"github.com/truelag/truelag/replicator"
)

func verifyPipeline(ctx context.Context, c *pipelineCommand) error {
	display := newVerifyDisplay(os.Stdout)
	_, err := c.send(ctx, func(reply web.PipelineReply) {
		if reply.Progress != nil {
			display.show(*reply.Progress)
		}
	})
	display.clear()
	result := &display.result
	if err != nil {
		return err
	}
	fmt.Printf("%s: %s\n", printable(c.name), result.verdict())
	for _, name := range slices.Sorted(maps.Keys(result.objects)) {
		fmt.Printf("  %s: %s\n", printable(name), result.objects[name])
	}
	if len(result.objects) > 0 {
		return errFinding
	}
	return nil
}

// verifyDisplay prints what a comparison finds, and draws its progress on a terminal.
type verifyDisplay struct {
	out    io.Writer
	bar    *progressbar.ProgressBar
	result verifyResult
}

func newVerifyDisplay(out io.Writer) *verifyDisplay {
	bar := newProgressBar(0, progressbar.OptionSetDescription("comparing rows"), progressbar.OptionShowCount())
	return &verifyDisplay{out: out, bar: bar, result: verifyResult{objects: map[string]*objectResult{}}}
}

func (d *verifyDisplay) show(p replicator.VerifyProgress) {
	line := d.result.add(p)
	if line != "" {
		d.clear()
		fmt.Fprintln(d.out, line)
	}
	// The total is only an estimate. The bar is kept short of full, because a full bar stops drawing.
	d.bar.ChangeMax64(max(p.TotalRows, p.Rows) + 1)
	_ = d.bar.Set64(p.Rows)
}

func (d *verifyDisplay) clear() { _ = d.bar.Clear() }

// verifyResult adds up the reports of a comparison.
type verifyResult struct {
	last                   replicator.VerifyProgress
	differences, unchecked int
	isRepaired             bool
	objects                map[string]*objectResult // These are the objects that are not proved equal, by name.
}

type objectResult struct {
	definition bool
	ranges     int
	unchecked  bool
}

// add counts one report. It returns the line to print for it, which may be empty.
func (r *verifyResult) add(p replicator.VerifyProgress) string {
	r.last = p
	switch {
	case p.Difference != nil:
		d := p.Difference
		r.differences++
		name, object := r.object(d.Kind, d.Table)
		if d.Problem != "" {
			object.definition = true
			return red("differs: ") + printable(name+": "+d.Problem)
		}
		object.ranges++
		return red("differs: ") + printable(fmt.Sprintf("%s: %s (rows: %d on the source, %d on the target)", name, d.Range, d.SourceRows, d.TargetRows))
	case p.Unchecked != nil:
		r.unchecked++
		name, object := r.object(p.Unchecked.Kind, p.Unchecked.Name)
		object.unchecked = true
		return red("not compared: ") + printable(name+": "+p.Unchecked.Reason)
	case p.Repaired != nil:
		r.isRepaired = true
		return green("repaired: ") + printable(fmt.Sprintf("%s: removed %s, and wrote %s",
			p.Repaired.Table, english.Plural(p.Repaired.Removed, "wrong row", ""), english.Plural(p.Repaired.Written, "row", "")))
	case p.Note != "":
		return yellow("note: ") + printable(p.Note)
	}
	return ""
}

func (r *verifyResult) object(kind replicator.ObjectKind, name string) (string, *objectResult) {
	if kind != replicator.TableKind && kind != "" {
		name = string(kind) + " " + name
	}
	if r.objects[name] == nil {
		r.objects[name] = &objectResult{}
	}
	return name, r.objects[name]
}

func (r *verifyResult) verdict() string {
	compared := r.last.Compared()
	unchecked := english.Plural(r.unchecked, "part", "") + " could not be compared"
	switch {
	case r.differences > 0 && r.unchecked > 0:
		return fmt.Sprintf("%s among %s, and %s", red(english.Plural(r.differences, "difference", "")), compared, unchecked)
	case r.differences > 0:
		return fmt.Sprintf("%s among %s", red(english.Plural(r.differences, "difference", "")), compared)
	case r.unchecked > 0:
		return fmt.Sprintf("%s: %s; no difference was found in the other %s", red("not proved"), unchecked, compared)
	case r.isRepaired:
		return fmt.Sprintf("after the repair, all definitions and %s are %s", compared, green("the same"))
	}
	return fmt.Sprintf("all definitions and %s are %s", compared, green("the same"))
}

func (o *objectResult) String() string {
	var parts []string
	if o.definition {
		parts = append(parts, "differs in its definition")
	}
	if o.ranges > 0 {
		parts = append(parts, "differs in "+english.Plural(o.ranges, "range", "")+" of rows")
	}
	if o.unchecked {
		parts = append(parts, "not fully compared")
	}
	return strings.Join(parts, "; ")
}
