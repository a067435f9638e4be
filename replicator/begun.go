package replicator

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cespare/xxhash/v2"

	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/fault"
)

// A target that is restored without the database `truelag` looks like one on which the pipeline has never run.
// So the pipeline also keeps a note on its own host: a file with the startRecord that it has begun from.

// notePath returns the name of that file, or "" if the pipeline keeps none.
func (p *Pipeline) notePath() string {
	if p.options.StorageDir == "" {
		return ""
	}
	key := xxhash.Sum64String(p.options.Name + " " + p.options.Target.Address)
	return filepath.Join(p.options.StorageDir, fmt.Sprintf("%016x.json", key))
}

// rememberHistory keeps a checkpoint's History in memory, and its start in the note.
func (p *Pipeline) rememberHistory(history checkpoint.History) {
	before := p.history.Swap(&history)
	isKnown := before != nil && bytes.Equal(before.Start, history.Start)
	if isKnown || !history.Begun() || p.notePath() == "" {
		return
	}
	err := os.MkdirAll(p.options.StorageDir, 0o700)
	if err == nil {
		err = os.WriteFile(p.notePath(), history.Start, 0o600)
	}
	if err != nil {
		p.log.Warn().Err(err).Msg("cannot note that the pipeline has begun; after a restart, it will not notice if the target has lost the database truelag")
	}
}

// forgetHistory undoes rememberHistory.
func (p *Pipeline) forgetHistory() {
	p.history.Store(nil)
	if p.notePath() != "" {
		_ = os.Remove(p.notePath()) // The target records a reset too, and that overrules the note.
	}
}

// checkNotBegun is for a target without a checkpoint. It returns a Stop if the pipeline has begun there before, from the config's start.
func (p *Pipeline) checkNotBegun() error {
	if p.notePath() == "" {
		return nil
	}
	note, err := os.ReadFile(p.notePath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	const fix = "if the target's data is exactly at `start`, run `truelag pipeline reset`; if not, " + checkpoint.StartOver
	if err != nil {
		return fault.Stopf(fix, "the target has no checkpoint, and truelag cannot tell whether it has had one: %w", err)
	}
	var earlier startRecord
	// A damaged note still shows that the pipeline has begun.
	if json.Unmarshal(note, &earlier) == nil && earlier.checkUnchanged(p.options.Start) != nil {
		return nil //nolint:nilerr // A new start says that the target has been loaded anew.
	}
	return fault.Stopf(fix, "the pipeline has run on this target before, and its checkpoint has gone, as after a restore without the database truelag; "+
		"beginning again could apply transactions twice")
}
