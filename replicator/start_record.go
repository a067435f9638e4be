package replicator

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/dump"
	"github.com/truelag/truelag/replicator/internal/fault"
)

// startRecord is how a checkpoint stores the start that it began from.
// Another start in the config means that the target has been loaded anew, and that the checkpoint is not of its data.
type startRecord struct {
	// Given is what the config or its dump said.
	Given dump.Position `json:"given"`
	// Located is the first checkpoint. It is nil if that had an older format.
	Located *position.Position `json:"located,omitempty"`
	// Dump is the dump's name without its directory. Stamp tells it from another dump without reading it all.
	Dump  string `json:"dump,omitempty"`
	Stamp uint64 `json:"stamp,omitempty"`
	// Copy says that the config's start is a copy. Recopied says that the operator has had everything copied since.
	Copy     bool `json:"copy,omitempty"`
	Recopied bool `json:"recopied,omitempty"`
	// OverlapEnd is where the source's binlog ended when safe mode was turned on. It is nil outside safe mode.
	OverlapEnd *position.Position `json:"overlap_end,omitempty"`
}

func (s Start) isZero() bool { return !s.ByGTID && s.File.IsZero() && s.Dump == "" && !s.Copy }

// hasCopied reports whether truelag itself has loaded the target.
func (r startRecord) hasCopied() bool { return r.Copy || r.Recopied }

// quickStartRecord is recordStart without reading a dump's position, which can take minutes.
func quickStartRecord(s Start) startRecord {
	if s.Dump == "" {
		return startRecord{Given: dump.Position{Position: position.Position{GTIDs: s.GTIDs, File: s.File}, HasGTIDs: s.ByGTID}, Copy: s.Copy}
	}
	stamp, _ := dump.Stamp(s.Dump) // The dump may have been deleted long ago.
	return startRecord{Dump: filepath.Base(s.Dump), Stamp: stamp}
}

// recordStart returns the record of a start, with the position that its dump holds.
func recordStart(s Start) (r startRecord, err error) {
	if s.isZero() {
		return r, fault.Stopf(fixStart, "the target has no checkpoint, and truelag never guesses one")
	}
	r = quickStartRecord(s)
	if s.Dump == "" {
		return r, nil
	}
	r.Given, err = dump.ReadFile(s.Dump)
	if err != nil {
		return r, fault.NewStop(err, fixStart)
	}
	return r, nil
}

// adoptStart takes the config's start for the one that a checkpoint of an older format began from, unless it is ahead of it.
func adoptStart(s Start, at checkpoint.ResumePosition) (startRecord, error) {
	r := quickStartRecord(s)
	ahead := !at.Covers(r.Given.Position)
	if ahead && at.Flavor == server.MySQL { // On MariaDB, sequence numbers can go back.
		return r, otherStart(fmt.Sprintf("`start:` is ahead of the checkpoint, %.200s", at))
	}
	return r, nil
}

// checkUnchanged returns a Stop unless the config's start is the recorded one, or is left out.
func (r startRecord) checkUnchanged(s Start) error {
	if s.isZero() || s.Copy && r.Copy || s.Dump != "" && r.isSameDump(quickStartRecord(s)) {
		return nil
	}
	if s.Copy {
		return fault.Stopf(checkpoint.CopyAgain+"; or take `start:` out of the config", "the checkpoint began from %s, and `start:` is now a copy", r)
	}
	now, err := recordStart(s)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return otherStart("`start:` names another dump than the checkpoint began from, " + r.String())
	case err != nil:
		return otherStart(fmt.Sprintf("the checkpoint began from %s, and `start:` has changed: %v", r, fault.AsStop(err).Cause))
	case r.Copy || !r.isAt(now.Given):
		return otherStart(fmt.Sprintf("the checkpoint began from %s, and `start:` is now %s", r, now))
	}
	return nil
}

// isSameDump goes by the stamp, or by the name if the dump has been deleted or emptied.
func (r startRecord) isSameDump(now startRecord) bool {
	if now.Stamp == 0 {
		return now.Dump == r.Dump
	}
	return now.Stamp == r.Stamp
}

// isAt reports whether a position is the recorded one, in either notation.
func (r startRecord) isAt(p dump.Position) bool {
	if r.Located == nil {
		return p.HasGTIDs == r.Given.HasGTIDs && p.GTIDs.Equal(r.Given.GTIDs) && p.File == r.Given.File
	}
	if p.HasGTIDs && !p.Loose {
		return p.GTIDs.String() == r.Located.GTIDs.String()
	}
	return !p.File.IsZero() && p.File == r.Given.File
}

// isCheckpointAtStart reports whether a checkpoint has yet to pass its first transaction.
func (r startRecord) isCheckpointAtStart(at checkpoint.ResumePosition) bool {
	switch {
	case r.Located == nil || r.hasCopied():
		return false
	case at.ByGTID:
		return at.GTIDs.String() == r.Located.GTIDs.String()
	}
	return at.File == r.Located.File
}

func (r startRecord) String() string {
	at := fmt.Sprintf("%.200q", r.Given.Position)
	switch {
	case r.Copy:
		return "a copy"
	case r.Dump == "":
		return at
	case r.Given.String() == "":
		return "the dump " + r.Dump
	}
	return "the dump " + r.Dump + " at " + at
}

func otherStart(cause string) error {
	return fault.Stopf("if the target has been loaded anew, run `truelag pipeline reset`; if it has not, take `start:` out of the config", "%s", cause)
}
