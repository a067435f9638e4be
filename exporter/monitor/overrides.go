package monitor

import (
	"fmt"
	"maps"
	"sync"
	"time"
)

// Overrides are names that an operator has set aside for a while.
type Overrides struct {
	mu    sync.Mutex
	until map[string]time.Time
	save  func() error // nil without a storage
}

// MaxOverrides bounds the memory that names can take.
const MaxOverrides = 1000

// Add sets a name aside for a time. A time of 0 takes it back. The change is on disk when Add returns.
func (o *Overrides) Add(name string, d time.Duration) error {
	if err := o.set(name, d); err != nil || o.save == nil {
		return err
	}
	return o.save()
}

func (o *Overrides) set(name string, d time.Duration) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.expire()
	if _, known := o.until[name]; !known && d > 0 && len(o.until) >= MaxOverrides {
		return fmt.Errorf("there are %d already, which is the limit", MaxOverrides)
	}
	if o.until == nil {
		o.until = map[string]time.Time{}
	}
	o.until[name] = time.Now().Add(d)
	return nil
}

// List returns each name with the time at which it ends.
func (o *Overrides) List() map[string]time.Time {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.expire()
	if len(o.until) == 0 {
		return nil
	}
	return maps.Clone(o.until)
}

func (o *Overrides) expire() {
	maps.DeleteFunc(o.until, func(_ string, until time.Time) bool { return !time.Now().Before(until) })
}

func (o *Overrides) has(name string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	until, ok := o.until[name]
	return ok && time.Now().Before(until)
}
