package lua

import (
	"slices"
	"strings"
	"sync"
	"time"

	"purser/core/model"
)

// Clock calls the handlers that run periodically. Each has its own period, and never overlaps itself. A handler is
// first due as soon as its set is loaded. The zero value is ready for use by one goroutine.
type Clock struct {
	hooks *Hooks
	due   map[int]time.Time
	timer *time.Timer
	wake  chan struct{}
	calls sync.WaitGroup

	mu      sync.Mutex
	running []handlerID
}

// handlerID identifies a handler, even across a reload of the hooks.
type handlerID struct {
	file    string
	content model.Hash
	// position counts the earlier handlers of the same event in the file.
	position int
}

// mayEqual tells whether two ids could be the same handler. After an edit, any handler of the file could be any other.
func (o handlerID) mayEqual(other handlerID) bool {
	return o.file == other.file && (o.content != other.content || o.position == other.position)
}

func (h *Hooks) idOf(number int) handlerID {
	fileOf := func(handler model.Handler) string {
		file, _, _ := strings.Cut(handler.Source, ":")
		return file
	}
	handler := h.Handlers[number]
	o := handlerID{file: fileOf(handler)}
	for _, earlier := range h.Handlers[:number] {
		if earlier.Event == handler.Event && fileOf(earlier) == o.file {
			o.position++
		}
	}
	for _, file := range h.Set.Files {
		if SourceName(file) == o.file {
			o.content = model.HashOf(file.Data)
		}
	}
	return o
}

// Tick runs call, in a goroutine of its own, for each handler of an event that is due and not running.
// The channel fires when Tick should be called again, because a call has returned or a handler has become due.
func (c *Clock) Tick(h *Hooks, event model.Event, call func(number int)) <-chan struct{} {
	if c.wake == nil {
		c.wake = make(chan struct{}, 1)
	}
	if c.hooks != h || c.due == nil {
		c.hooks = h
		c.due = map[int]time.Time{}
	}
	now := time.Now()
	var soonest time.Time
	for _, number := range h.For(event) {
		if !now.Before(c.due[number]) {
			if !c.start(h.idOf(number), func() { call(number) }) {
				continue
			}
			c.due[number] = now.Add(time.Duration(h.Handlers[number].Every) * time.Second)
		}
		if soonest.IsZero() || c.due[number].Before(soonest) {
			soonest = c.due[number]
		}
	}
	c.stopTimer()
	if !soonest.IsZero() {
		c.timer = time.AfterFunc(time.Until(soonest), c.notify)
	}
	return c.wake
}

// start runs a call in a new goroutine. It does nothing, and returns false, if the handler may still be running.
func (c *Clock) start(handler handlerID, call func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if slices.ContainsFunc(c.running, handler.mayEqual) {
		return false
	}
	c.running = append(c.running, handler)
	c.calls.Go(func() {
		call()
		c.mu.Lock()
		defer c.mu.Unlock()
		c.running = slices.DeleteFunc(c.running, func(o handlerID) bool { return o == handler })
		c.notify()
	})
	return true
}

// notify asks for another Tick, and never blocks.
func (c *Clock) notify() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *Clock) stopTimer() {
	if c.timer != nil {
		c.timer.Stop()
	}
}

// Stop cancels the timer, and waits for the calls that are running.
func (c *Clock) Stop() {
	c.stopTimer()
	c.calls.Wait()
}
