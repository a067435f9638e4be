package apply

import "sync"

// watched is a value that goroutines share, and whose next change they can wait for. The zero value is ready to use.
type watched[T any] struct {
	mu    sync.Mutex
	value T
	// changed is nil until watch has been called for the present value.
	changed chan struct{}
}

func (w *watched[T]) get() T {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.value
}

// watch returns the value, and a channel that closes when it is next set.
func (w *watched[T]) watch() (T, <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.changed == nil {
		w.changed = make(chan struct{})
	}
	return w.value, w.changed
}

func (w *watched[T]) set(value T) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.value = value
	if w.changed != nil {
		close(w.changed)
		w.changed = nil
	}
}
