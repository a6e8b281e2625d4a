package agent

import (
	"context"
	"fmt"
	"sync"
	"time"

	"purser/agent/supervisor"
	"purser/core/platform/syncx"
)

// idleTimeout is how long an idle supervisor is kept, unless it is the last.
const idleTimeout = 30 * time.Second

// pool keeps idle supervisors between jobs, because starting one costs more than a short job does.
type pool struct {
	dir supervisor.Dir

	mu sync.Mutex
	// idle has the supervisor that has been idle longest first.
	idle []idleSupervisor
}

// idleSupervisor is a supervisor in the pool.
type idleSupervisor struct {
	*supervisor.Handle
	since time.Time
}

// get returns an idle supervisor, and starts one if there is none.
func (p *pool) get() (*supervisor.Handle, error) {
	for handle := p.pop(); handle != nil; handle = p.pop() {
		if handle.IsAlive() {
			return handle, nil
		}
		_ = handle.Close()
	}
	handle, err := p.dir.Spawn()
	if err != nil {
		return nil, fmt.Errorf("cannot start a supervisor: %w", err)
	}
	return handle, nil
}

func (p *pool) pop() *supervisor.Handle {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	last := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return last.Handle
}

// put returns an idle supervisor to the pool.
func (p *pool) put(handle *supervisor.Handle) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, idleSupervisor{handle, time.Now()})
}

// closeIdle ends the supervisors that have been idle for idleTimeout, all but one, until ctx ends.
func (p *pool) closeIdle(ctx context.Context) {
	for ctx.Err() == nil {
		p.mu.Lock()
		for len(p.idle) > 1 && time.Since(p.idle[0].since) > idleTimeout {
			_ = p.idle[0].Close()
			p.idle = p.idle[1:]
		}
		p.mu.Unlock()
		syncx.Sleep(ctx, idleTimeout)
	}
}
