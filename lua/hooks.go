package lua

import (
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"purser/core/model"
)

// failureBackoff is how long a scheduler's hook is not called after it has cost a worker. Otherwise it could cost
// one for each job.
const failureBackoff = 30 * time.Second

// Hooks is a loaded set of hooks, with its workers. It is safe for concurrent use, and nil is an empty set.
type Hooks struct {
	Load
	Version  string
	Handlers []model.Handler

	// versions has the version of each handler; see VersionOf.
	versions     []string
	start        Starter
	log          *slog.Logger
	admitLimiter *admitLimiter

	mu     sync.Mutex
	idle   map[pool][]*worker
	closed bool
	stats  []model.HookStats
	// backoffUntil has, by handler number, the time until which the handler is not called; see failureBackoff.
	backoffUntil map[int]time.Time

	// withheld counts the commands that simulated hooks have asked for.
	withheld int64
}

// IsHook tells whether a file is run when its set loads. Files in subdirectories are not.
func IsHook(file model.HookFile) bool {
	return strings.HasSuffix(file.Name, ".lua") && !strings.Contains(file.Name, "/")
}

// Open loads a set of hooks in a first worker. An error in the set names its file and line. A nil start means
// ordinary child processes.
func Open(load Load, start Starter, log *slog.Logger) (*Hooks, error) {
	h := &Hooks{
		Load:         load,
		Version:      load.Set.Version(),
		start:        start,
		log:          log,
		admitLimiter: newAdmitLimiter(),
		idle:         map[pool][]*worker{},
		backoffUntil: map[int]time.Time{},
	}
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
	// The worker that has loaded the set goes to the foreground pool, unless no handler would use it there.
	first := background
	for _, handler := range handlers {
		h.stats = append(h.stats, model.HookStats{Handler: handler})
		first = min(first, poolOf(handler.Event))
	}
	h.Handlers = handlers
	h.versions = versionsOf(load.Set, handlers)
	h.idle[first] = []*worker{w}
	return h, nil
}

// For returns the numbers of the handlers of some events, in the order in which they are to be called.
func (h *Hooks) For(events ...model.Event) (numbers []int) {
	if h == nil {
		return nil
	}
	for i := range h.Handlers {
		if slices.Contains(events, h.Handlers[i].Event) {
			numbers = append(numbers, i)
		}
	}
	return numbers
}

// awaitSlot waits until the caller of an admit handler may use a worker. Other events never wait.
func (h *Hooks) awaitSlot(call Call) (done func()) {
	if h.Handlers[call.Handler].Event != model.OnAdmit {
		return func() {}
	}
	return h.admitLimiter.acquire(call.By)
}

// Try is Call for a dry run: nothing is logged or counted.
func (h *Hooks) Try(call Call, host Host) Result {
	defer h.awaitSlot(call)()
	result, _ := h.callWorker(call, host)
	return result
}

// callWorker makes a call in a worker. lost is true if the worker could not start, died or was killed.
func (h *Hooks) callWorker(call Call, host Host) (result Result, lost bool) {
	handler := h.Handlers[call.Handler]
	w, err := h.acquire(poolOf(handler.Event))
	if err != nil {
		return Result{Error: handler.Source + ": " + err.Error(), Interrupted: true}, true
	}
	result, err = w.serve(ToWorker{Call: &call}, host)
	if err != nil {
		defer w.close()
		cause, overLimit := w.explainLoss(err, handler.Source)
		return Result{Error: cause, Interrupted: !overLimit, Calls: 1}, true
	}
	h.release(w, poolOf(handler.Event))
	return result, false
}

// Call calls a handler, and has host answer its queries. A failure is in the result, and has already been counted
// and logged.
func (h *Hooks) Call(call Call, host Host) Result {
	defer h.awaitSlot(call)()
	handler := h.Handlers[call.Handler]
	began := time.Now()
	h.mu.Lock()
	lastError := h.stats[call.Handler].LastError
	backingOff := began.Before(h.backoffUntil[call.Handler])
	h.mu.Unlock()
	if backingOff {
		return Result{Error: lastError}
	}
	result, lost := h.callWorker(call, host)
	stats := statsOf(&result, time.Since(began), len(call.Batch) > 0 && !lost)
	for _, line := range result.Log {
		h.log.Info("hook", "place", handler.Source, "text", line)
	}
	if stats.Errors > 0 && stats.LastError != lastError {
		h.log.Error("a hook failed", "event", handler.Event, "error", stats.LastError)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.withheld += result.Withheld
	h.stats[call.Handler] = h.stats[call.Handler].Plus(stats)
	if lost && (len(call.Batch) > 0 || handler.Event == model.OnBeforeRun) {
		h.backoffUntil[call.Handler] = time.Now().Add(failureBackoff)
	}
	return result
}

// statsOf counts the calls and errors of one result. isBatch is true for a batch that the worker finished.
func statsOf(result *Result, elapsed time.Duration, isBatch bool) model.HookStats {
	stats := model.HookStats{Calls: result.Calls, Time: elapsed, Longest: elapsed}
	if isBatch {
		// The worker's own clock leaves out the round trip, so the longest call counts as at least the average.
		stats.Longest = max(result.Longest, elapsed/time.Duration(max(result.Calls, 1)))
	}
	count := func(message string) {
		if message != "" {
			stats.Errors++
			stats.LastError = message
			stats.ErrorAt = model.At(time.Now())
		}
	}
	for _, answer := range result.Scheduling {
		count(answer.Error)
	}
	count(result.Error)
	return stats
}

// Stats returns the counts of calls and errors, with an entry for each handler.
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
