package system

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// Wake rouses one goroutine. It is never lost and never queued twice.
type Wake chan struct{}

// NewWake returns one that has not been raised.
func NewWake() Wake { return make(Wake, 1) }

// Raise never blocks.
func (w Wake) Raise() {
	select {
	case w <- struct{}{}:
	default:
	}
}

// Lower is for the goroutine that waits, when it is about to look anyway.
func (w Wake) Lower() {
	select {
	case <-w:
	default:
	}
}

// Latest is a value of which a reader needs only the newest.
type Latest[T any] struct {
	Changed Wake
	value   atomic.Pointer[T]
}

// NewLatest holds the zero value.
func NewLatest[T any]() *Latest[T] {
	l := &Latest[T]{Changed: NewWake()}
	l.value.Store(new(T))
	return l
}

// Set never blocks.
func (l *Latest[T]) Set(value T) {
	l.value.Store(&value)
	l.Changed.Raise()
}

// Get returns the newest value.
func (l *Latest[T]) Get() T { return *l.value.Load() }

// Pause sleeps, unless ctx ends first.
func Pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// PatientWake lets news that can wait go with the next that cannot.
type PatientWake struct {
	Wake
	patience time.Duration
	mu       sync.Mutex
	timer    *time.Timer
}

// NewPatientWake returns one that has not been raised.
func NewPatientWake(patience time.Duration) *PatientWake {
	return &PatientWake{Wake: NewWake(), patience: patience}
}

// RaiseSoon raises it when its patience has run out, unless it is lowered first.
func (w *PatientWake) RaiseSoon() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer == nil {
		w.timer = time.AfterFunc(w.patience, w.Raise)
	}
}

// Lower is for the goroutine that waits, each time before it looks.
func (w *PatientWake) Lower() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.Wake.Lower(); w.timer != nil {
		w.timer.Stop()
		w.timer = nil
	}
}
