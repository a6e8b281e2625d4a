package syncx

import "context"

// Probe shows whether a work loop is responsive. The loop receives from it whenever it is idle.
type Probe chan struct{}

// Ping returns when the loop has received from the probe, or ctx has ended.
func (p Probe) Ping(ctx context.Context) {
	select {
	case p <- struct{}{}:
	case <-ctx.Done():
	}
}
