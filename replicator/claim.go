package replicator

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/loop"
	"github.com/truelag/truelag/replicator/internal/target"
)

// prepareCheckpoint returns the checkpoint, or makes the first one. After it, the target has all of truelag's tables.
func (p *Pipeline) prepareCheckpoint(ctx context.Context, to *target.Server, guard *loop.Guard) (stored checkpoint.Stored, err error) {
	if err := checkpoint.CheckLease(ctx, to, p.source.TargetMark); err != nil {
		return stored, err
	}
	if err := p.syncPause(ctx, to); err != nil {
		return stored, err
	}
	stored, err = p.loadCheckpoint(ctx, to)
	if err == nil {
		err = markOfStream(p.checkNoLoop(ctx, guard.Target))
	}
	switch {
	case err != nil:
		return stored, err
	case stored.Found:
		return stored, checkpoint.Install(ctx, to)
	case p.options.Start.Copy:
		return p.beginCopy(ctx, to)
	}
	return p.createCheckpoint(ctx, to, stored.History)
}

// claimCheckpoint takes the checkpoint, after checking that the config fits it.
func (p *Pipeline) claimCheckpoint(ctx context.Context, to *target.Server, stored checkpoint.Stored) (*checkpoint.Store, error) {
	history, added, err := p.nextHistory(ctx, to, stored)
	if err != nil {
		return nil, err
	}
	store, err := checkpoint.Claim(ctx, to, p.options.Name)
	if err == nil {
		// The copy is ordered before the new rules are recorded, so that no crash can lose it.
		err = p.claimCopy(ctx, to, store, added)
	}
	if err != nil {
		return nil, err
	}
	last := p.fingerprint(ctx, store.Position())
	historyChanged := !bytes.Equal(history.Start, stored.History.Start) || !bytes.Equal(history.Rules, stored.History.Rules)
	if historyChanged || last != store.Position().Last {
		err = store.Amend(ctx, history, last)
	}
	p.noteCheckpoint(checkpoint.Stored{Found: true, Position: store.Position(), History: history})
	return store, err
}

// loadCheckpoint reads what the target has stored for the pipeline. It returns a Stop if there has been a checkpoint, and it is gone.
func (p *Pipeline) loadCheckpoint(ctx context.Context, to *target.Server) (checkpoint.Stored, error) {
	stored, err := checkpoint.Load(ctx, to, p.options.Name)
	remembered := p.history.Load()
	switch {
	case err != nil:
		return stored, err
	case stored.Found:
		err = p.noteCopy(ctx, to, stored)
		p.noteCheckpoint(stored)
		return stored, err
	case stored.History.Begun():
		return stored, checkpointGone()
	case remembered != nil:
		return stored, errors.Join(checkpointGone(), checkpoint.RestoreHistory(ctx, to, p.options.Name, *remembered))
	}
	return stored, nil
}

// blameLostCheckpoint returns err, unless the checkpoint has been deleted. It then returns that as the cause.
// The checkpoint is written in one statement batch with the rows, so its loss first looks like a fault of their table.
func (p *Pipeline) blameLostCheckpoint(ctx context.Context, to *target.Server, err error) error {
	if fault.AsStop(err) == nil {
		return err // The next attempt loads the checkpoint.
	}
	_, lost := p.loadCheckpoint(ctx, to)
	if fault.AsStop(lost) != nil {
		return lost
	}
	return err
}

func checkpointGone() error {
	return fault.Stopf("put its row back in truelag.checkpoint and resume; or "+checkpoint.StartOver,
		"the checkpoint has gone from the target, and beginning again would apply transactions twice")
}

// noteCheckpoint publishes a checkpoint that has just been read, and keeps its History in case the target loses it.
func (p *Pipeline) noteCheckpoint(stored checkpoint.Stored) {
	if stored.Found {
		p.rememberHistory(stored.History)
		p.apply.SetApplied(stored.Position)
	}
}

// createCheckpoint makes the first checkpoint. It writes last, so a pipeline that cannot start writes nothing.
func (p *Pipeline) createCheckpoint(ctx context.Context, to *target.Server, earlier checkpoint.History) (checkpoint.Stored, error) {
	start, at, err := p.firstPosition(ctx, to, earlier)
	if err != nil {
		return checkpoint.Stored{}, err
	}
	at.Last, err = p.source.Fingerprint(ctx, at)
	if err != nil {
		return checkpoint.Stored{}, err
	}
	start.Located = &at.Position
	history, err := encodeHistory(start, recordRules(p.options.Rules))
	if err != nil {
		return checkpoint.Stored{}, err
	}
	stored := checkpoint.Stored{Found: true, Position: at, History: history}
	return stored, checkpoint.Create(ctx, to, p.options.Name, at, history)
}

// firstPosition works out where a pipeline without a checkpoint begins.
func (p *Pipeline) firstPosition(ctx context.Context, to *target.Server, earlier checkpoint.History) (start startRecord, at checkpoint.ResumePosition, err error) {
	start, err = recordStart(p.options.Start)
	if err != nil {
		return start, at, err
	}
	at, err = p.locateStart(ctx, start)
	if err != nil || earlier.WasReset() {
		return start, at, err
	}
	if err := p.checkNotBegun(); err != nil {
		return start, at, err
	}
	return start, at, p.checkStartUnused(ctx, to, at)
}

// fingerprint returns a position's fingerprint. A checkpoint of an older format has none, and takes it from the source as that is now.
// A source that is down must not hold up a relay log: the next transaction brings a fingerprint in any case.
func (p *Pipeline) fingerprint(ctx context.Context, at checkpoint.ResumePosition) checkpoint.Fingerprint {
	if !at.Last.IsZero() {
		return at.Last
	}
	last, err := p.source.Fingerprint(ctx, at)
	if err != nil {
		p.log.Debug().Err(err).Msg("cannot take the checkpoint's fingerprint from the source")
	}
	return last
}

// nextHistory returns the History to store next, and the tables that must be copied under its rules.
// It returns a Stop if the config's start or rules do not fit the stored History.
func (p *Pipeline) nextHistory(ctx context.Context, to *target.Server, stored checkpoint.Stored) (next checkpoint.History, added []Pattern, err error) {
	wanted := recordRules(p.options.Rules)
	if !stored.History.Begun() { // An older format recorded neither the start nor the rules.
		start, err := adoptStart(p.options.Start, stored.Position)
		if err == nil {
			next, err = encodeHistory(start, wanted)
		}
		return next, nil, err
	}
	start, inForce, err := decodeHistory(stored.History)
	if err != nil {
		return next, nil, fault.Stopf("put the row back as it was; or "+checkpoint.StartOver, "the pipeline's row in truelag.history cannot be read: %w", err)
	}
	if err := start.checkUnchanged(p.options.Start); err != nil {
		return next, nil, err
	}
	if !start.isCheckpointAtStart(stored.Position) {
		if added, err = p.checkRuleChange(ctx, to, inForce, start.hasCopied()); err != nil {
			return next, nil, err
		}
	}
	next, err = encodeHistory(start, wanted)
	return next, added, err
}

func decodeHistory(h checkpoint.History) (start startRecord, rules rulesRecord, err error) {
	err = errors.Join(json.Unmarshal(h.Start, &start), json.Unmarshal(h.Rules, &rules))
	return start, rules, err
}

func encodeHistory(start startRecord, rules rulesRecord) (h checkpoint.History, err error) {
	h.Start, err = json.Marshal(start)
	if err != nil {
		return h, err
	}
	h.Rules, err = json.Marshal(rules)
	return h, err
}

// nextRun is how a run would begin.
type nextRun struct {
	at checkpoint.ResumePosition
	// hasCheckpoint says that at is a checkpoint, and not the pipeline's start.
	hasCheckpoint bool
	// added matches the tables that wider rules would have copied.
	added []Pattern
}

// foreseeRun returns how a run would begin. It changes nothing.
func (p *Pipeline) foreseeRun(ctx context.Context, to *target.Server) (next nextRun, err error) {
	guard, err := p.newGuard(ctx, to)
	if err != nil {
		return next, err
	}
	stored, err := p.loadCheckpoint(ctx, to)
	if err == nil {
		err = p.checkNoLoop(ctx, guard.Target)
	}
	next = nextRun{at: stored.Position, hasCheckpoint: stored.Found}
	switch {
	case err != nil:
	case stored.Found:
		_, next.added, err = p.nextHistory(ctx, to, stored)
	case p.options.Start.Copy:
		next.at, err = p.presentPosition(ctx)
	default:
		_, next.at, err = p.firstPosition(ctx, to, stored.History)
	}
	return next, err
}
