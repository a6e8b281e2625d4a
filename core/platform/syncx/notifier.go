package syncx

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// Notifier wakes one goroutine. A notification is never lost, and several that come together count as one.
type Notifier chan struct{}

// NewNotifier returns a Notifier with no notification pending.
func NewNotifier() Notifier { return make(Notifier, 1) }

// Notify wakes the goroutine that waits, now or when it next does. It never blocks.
func (n Notifier) Notify() {
	select {
	case n <- struct{}{}:
	default:
	}
}

// Clear drops a pending notification. The goroutine that waits calls it just before it reads the state anyway.
func (n Notifier) Clear() {
	select {
	case <-n:
	default:
	}
}

// Latest is a value of which a reader needs only the newest.
type Latest[T any] struct {
	Changed Notifier
	value   atomic.Pointer[T]
}

// NewLatest returns a Latest that holds the zero value.
func NewLatest[T any]() *Latest[T] {
	l := &Latest[T]{Changed: NewNotifier()}
	l.value.Store(new(T))
	return l
}

// Set replaces the value and notifies Changed. It never blocks.
func (l *Latest[T]) Set(value T) {
	l.value.Store(&value)
	l.Changed.Notify()
}

// Get returns the newest value.
func (l *Latest[T]) Get() T { return *l.value.Load() }

// Sleep waits for a duration, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// DelayedNotifier is a Notifier that can also notify after a delay, so that a change which is not urgent can be
// handled together with the next one that is.
type DelayedNotifier struct {
	Notifier
	delay time.Duration
	mu    sync.Mutex
	timer *time.Timer
}

// NewDelayedNotifier returns a DelayedNotifier with no notification pending.
func NewDelayedNotifier(delay time.Duration) *DelayedNotifier {
	return &DelayedNotifier{Notifier: NewNotifier(), delay: delay}
}

// NotifySoon notifies after the delay, unless Clear is called first.
func (n *DelayedNotifier) NotifySoon() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.timer == nil {
		n.timer = time.AfterFunc(n.delay, n.Notify)
	}
}

// Clear drops a pending or delayed notification. The goroutine that waits calls it each time before it reads the state.
func (n *DelayedNotifier) Clear() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.Notifier.Clear()
	if n.timer != nil {
		n.timer.Stop()
		n.timer = nil
	}
}
