package agent

import (
	"context"
	"sync"
	"time"

	"purser/agent/supervisor"
)

// idleLife is how long a spare supervisor is kept, unless it is the last.
const idleLife = 30 * time.Second

// pool keeps supervisors between jobs, because starting one costs more than a short job does.
type pool struct {
	dir supervisor.Dir

	mu   sync.Mutex
	idle []idler
}

type idler struct {
	*supervisor.Handle
	since time.Time
}

func (p *pool) take() (*supervisor.Handle, error) {
	for handle := p.pop(); handle != nil; handle = p.pop() {
		if handle.IsAlive() {
			return handle, nil
		}
		_ = handle.Close()
	}
	return p.dir.Spawn()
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

func (p *pool) give(handle *supervisor.Handle) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, idler{handle, time.Now()})
}

// tend retires spare supervisors, all but one.
func (p *pool) tend(ctx context.Context) {
	for {
		p.mu.Lock()
		for len(p.idle) > 1 && time.Since(p.idle[0].since) > idleLife {
			_ = p.idle[0].Close()
			p.idle = p.idle[1:]
		}
		p.mu.Unlock()
		select {
		case <-ctx.Done():
			return
		case <-time.After(idleLife):
		}
	}
}
