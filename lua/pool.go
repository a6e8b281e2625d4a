package lua

import (
	"errors"
	"fmt"
	"slices"

	"purser/core/model"
)

// pool is a group of workers. A call never takes a worker from another pool.
type pool int

const (
	// foreground serves the calls that a user, the scheduler or a job waits for.
	foreground pool = iota
	// background serves the head's handlers that may run commands, and so take long.
	background
)

func poolOf(event model.Event) pool {
	if event == model.OnPeriodic || event == model.OnJobEnd {
		return background
	}
	return foreground
}

// spawn starts a worker, loads the set in it, and returns the handlers that the files registered.
func (h *Hooks) spawn() (*worker, []model.Handler, error) {
	w, err := startWorker(&h.Load, h.start)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot start a worker for hooks: %w", err)
	}
	result, err := w.serve(ToWorker{Load: &h.Load}, func(Query) (Answer, error) {
		return Answer{}, errors.New("the cluster can be queried only inside a handler, not while the file loads")
	})
	if err != nil {
		result.Error, _ = w.explainLoss(err, "hooks")
	}
	if result.Error != "" {
		w.close()
		return nil, nil, errors.New(result.Error)
	}
	return w, result.Handlers, nil
}

// acquire returns an idle worker of a pool, or else a new one.
func (h *Hooks) acquire(from pool) (*worker, error) {
	h.mu.Lock()
	for len(h.idle[from]) > 0 {
		last := len(h.idle[from]) - 1
		w := h.idle[from][last]
		h.idle[from] = h.idle[from][:last]
		if w.alive() {
			h.mu.Unlock()
			return w, nil
		}
		w.close()
	}
	h.mu.Unlock()
	w, handlers, err := h.spawn()
	if err != nil {
		return nil, err
	}
	if !slices.Equal(handlers, h.Handlers) {
		w.close()
		return nil, errors.New("the hooks must make the same calls of purser.on each time that they load")
	}
	return w, nil
}

// release returns a worker to its pool.
func (h *Hooks) release(w *worker, to pool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		w.close()
		return
	}
	h.idle[to] = append(h.idle[to], w)
}

// Close ends the idle workers, and the others as their calls return. A later call still works, in a new worker that
// ends with it.
func (h *Hooks) Close() {
	if h == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, w := range slices.Concat(h.idle[foreground], h.idle[background]) {
		w.close()
	}
	h.idle = nil
	h.closed = true
}
