package monitor

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/truelag/truelag/internal/reading"
)

// Overrides are names that an operator has set aside for a while.
type Overrides struct {
	mu     sync.Mutex
	byName map[string]Override
	save   func() error // nil without a storage
}

// Override is one entry of Overrides.
type Override struct {
	Until time.Time
	Ratio float64 // It applies to this share of the checks.
}

// OverrideChange says what to set. A part that is unknown stays as it is, or gets its default in a new override.
type OverrideChange struct {
	For   reading.Maybe[time.Duration]
	Ratio reading.Maybe[float64]
}

const (
	// MaxOverrides bounds the memory that names can take.
	MaxOverrides = 1000
	// defaultOverrideTime is freno's.
	defaultOverrideTime = time.Hour
)

// AppIn is the name under which an app is denied in one topology only.
func AppIn(app, topology string) string { return app + "/" + topology }

// Add sets a name aside for a time. A time of 0 takes it back. The change is on disk when Add returns.
func (o *Overrides) Add(name string, d time.Duration) error {
	return o.Change(name, OverrideChange{For: reading.Some(d)})
}

// Change makes or changes an override. The change is on disk when it returns.
func (o *Overrides) Change(name string, c OverrideChange) error {
	if err := o.set(name, c); err != nil || o.save == nil {
		return err
	}
	return o.save()
}

func (o *Overrides) set(name string, c OverrideChange) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.expire()
	if c.For.Known && c.For.Value <= 0 {
		delete(o.byName, name)
		return nil
	}
	override, exists := o.byName[name]
	if !exists && len(o.byName) >= MaxOverrides {
		return fmt.Errorf("there are %d already, which is the limit", MaxOverrides)
	}
	if !exists || c.For.Known {
		override.Until = time.Now().Add(cmp.Or(c.For.Value, defaultOverrideTime))
	}
	switch {
	case c.Ratio.Known:
		override.Ratio = c.Ratio.Value
	case !exists:
		override.Ratio = 1
	}
	if o.byName == nil {
		o.byName = map[string]Override{}
	}
	o.byName[name] = override
	return nil
}

// List returns the overrides by name.
func (o *Overrides) List() map[string]Override {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.expire()
	if len(o.byName) == 0 {
		return nil
	}
	return maps.Clone(o.byName)
}

func (o *Overrides) expire() {
	maps.DeleteFunc(o.byName, func(_ string, override Override) bool { return !time.Now().Before(override.Until) })
}

// applies reports whether a name is set aside for one check. With a ratio below 1, chance decides.
func (o *Overrides) applies(name string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	override, ok := o.byName[name]
	return ok && time.Now().Before(override.Until) && rand.Float64() < override.Ratio
}
