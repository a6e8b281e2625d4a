package lua

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"purser/core/model"
)

// rest is how long a scheduler's hook is left alone after it has cost a worker, lest it cost one for each job.
const rest = 30 * time.Second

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

// Hooks is a set that has loaded, with its workers. It is safe for concurrent use, and nil is an empty set.
type Hooks struct {
	Load
	Version  string
	Handlers []model.Handler

	start Starter
	log   *slog.Logger
	turns *turns

	mu     sync.Mutex
	idle   map[pool][]*worker
	closed bool
	stats  []model.HookStats
	// resting is until when each handler is left alone.
	resting map[int]time.Time

	withheld int64
}

// IsHook tells whether a file is run when its set loads.
func IsHook(file model.HookFile) bool {
	return strings.HasSuffix(file.Name, ".lua") && !strings.Contains(file.Name, "/")
}

// Open loads a set. Its error names a file and a line. start may be nil.
func Open(load Load, start Starter, log *slog.Logger) (*Hooks, error) {
	h := &Hooks{Load: load, Version: load.Set.Version(), start: start, log: log,
		turns: newTurns(), idle: map[pool][]*worker{}, resting: map[int]time.Time{}}
	if start == nil {
		h.start = startProcess
	}
	if !slices.ContainsFunc(load.Set.Files, IsHook) {
		return h, nil
	}
	w, handlers, err := h.spawn()
	if err != nil {
		return nil, err
	}
	first := background
	for _, handler := range handlers {
		h.stats = append(h.stats, model.HookStats{Handler: handler})
		first = min(first, poolOf(handler.Event))
	}
	h.Handlers, h.idle[first] = handlers, []*worker{w}
	return h, nil
}

func (h *Hooks) spawn() (*worker, []model.Handler, error) {
	w, err := startWorker(&h.Load, h.start)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot start a worker for hooks: %w", err)
	}
	result, err := w.converse(ToWorker{Load: &h.Load}, func(Question) (Answer, error) {
		return Answer{}, errors.New("the cluster can be asked only from within a handler, not while the file loads")
	})
	if err != nil {
		result.Error, _ = w.autopsy(err, "hooks")
	}
	if result.Error != "" {
		w.close()
		return nil, nil, errors.New(result.Error)
	}
	return w, result.Handlers, nil
}

func (h *Hooks) take(from pool) (*worker, error) {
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
	if err == nil && !slices.Equal(handlers, h.Handlers) {
		w.close()
		return nil, errors.New("the hooks call purser.on differently each time that they load")
	}
	return w, err
}

// alive is for an idle worker, whose pipe has nothing to tell but its death.
func (w *worker) alive() (alive bool) {
	if conn, err := w.output.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) {
			ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			alive = ready <= 0
		})
	}
	return alive
}

func (h *Hooks) give(w *worker, to pool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		w.close()
	} else {
		h.idle[to] = append(h.idle[to], w)
	}
}

// Close ends the workers as their calls return. A later call still works, in a worker of its own.
func (h *Hooks) Close() {
	if h == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, w := range slices.Concat(h.idle[foreground], h.idle[background]) {
		w.close()
	}
	h.idle, h.closed = nil, true
}

// For lists an event's handlers by their numbers, in the order in which they are called.
func (h *Hooks) For(events ...model.Event) (numbers []int) {
	for i := 0; h != nil && i < len(h.Handlers); i++ {
		if slices.Contains(events, h.Handlers[i].Event) {
			numbers = append(numbers, i)
		}
	}
	return numbers
}

func (h *Hooks) awaitTurn(call Call) (done func()) {
	if h.Handlers[call.Handler].Event != model.OnAdmit {
		return func() {}
	}
	return h.turns.await(call.By)
}

// Try makes a call that leaves no mark in the log or the statistics.
func (h *Hooks) Try(call Call, host Host) Result {
	defer h.awaitTurn(call)()
	result, _ := h.try(call, host)
	return result
}

func (h *Hooks) try(call Call, host Host) (result Result, lost bool) {
	handler := h.Handlers[call.Handler]
	w, err := h.take(poolOf(handler.Event))
	if err != nil {
		return Result{Error: handler.Place + ": " + err.Error(), Interrupted: true}, true
	}
	if result, err = w.converse(ToWorker{Call: &call}, host); err != nil {
		defer w.close()
		cause, overLimit := w.autopsy(err, handler.Place)
		return Result{Error: cause, Interrupted: !overLimit, Calls: 1}, true
	}
	h.give(w, poolOf(handler.Event))
	return result, false
}

// Call calls a handler. A failure is in the result, and has been counted and logged.
func (h *Hooks) Call(call Call, host Host) Result {
	defer h.awaitTurn(call)()
	handler, began := h.Handlers[call.Handler], time.Now()
	h.mu.Lock()
	lastError, resting := h.stats[call.Handler].LastError, began.Before(h.resting[call.Handler])
	h.mu.Unlock()
	if resting {
		return Result{Error: lastError}
	}
	result, lost := h.try(call, host)
	stats := model.HookStats{Calls: result.Calls, Time: time.Since(began)}
	// The calls of a batch share the way to the worker and back, which its own clock leaves out.
	if stats.Longest = max(result.Longest, stats.Time/time.Duration(max(result.Calls, 1))); len(call.Batch) == 0 || lost {
		stats.Longest = stats.Time
	}
	for _, opinion := range append(result.Opinions, Opinion{Error: result.Error}) {
		if opinion.Error != "" {
			stats.Errors, stats.LastError, stats.ErrorAt = stats.Errors+1, opinion.Error, model.At(time.Now())
		}
	}
	for _, line := range result.Log {
		h.log.Info("hook", "place", handler.Place, "text", line)
	}
	if stats.Errors > 0 && stats.LastError != lastError {
		h.log.Error("a hook failed", "event", handler.Event, "error", stats.LastError)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.withheld += result.Withheld
	if h.stats[call.Handler] = h.stats[call.Handler].Plus(stats); lost && (len(call.Batch) > 0 || handler.Event == model.OnBeforeRun) {
		h.resting[call.Handler] = time.Now().Add(rest)
	}
	return result
}

// Stats has an entry for each handler.
func (h *Hooks) Stats() []model.HookStats {
	if h == nil {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.stats)
}

// Withheld counts the commands that simulated hooks have asked for.
func (h *Hooks) Withheld() int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.withheld
}
