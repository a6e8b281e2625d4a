package system

import (
	"context"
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

// Pause sleeps, unless ctx ends first.
func Pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
