package simulation

import (
	"errors"
	"iter"
)

// coroutine stands for a goroutine of the product. It runs only within a step of the world, and hands control back
// whenever it would block, so a seed still decides the order of everything. It must not block while it holds a lock.
type coroutine struct {
	actor *actor
	next  func() (struct{}, bool)
	yield func(struct{}) bool
	stop  func()
}

// errWorldEnded unwinds a coroutine that is still blocked when its world ends.
var errWorldEnded = errors.New("the world has ended")

// startCoroutine runs a function as a goroutine of an actor, from the next step on.
func (w *world) startCoroutine(by *actor, f func()) {
	c := &coroutine{actor: by}
	c.next, c.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			// A panic is converted here, where its stack is still known.
			if cause := recover(); cause != nil && cause != any(errWorldEnded) {
				panic(asViolation(cause))
			}
		}()
		c.yield = yield
		f()
	})
	w.coroutines = append(w.coroutines, c)
	w.after(0, by, func() { w.resume(c) })
}

// resume runs a coroutine until it blocks or returns.
func (w *world) resume(c *coroutine) {
	w.running = c
	c.next()
	w.running = nil
}

// suspend blocks the running coroutine until it is resumed.
func (w *world) suspend() {
	if !w.running.yield(struct{}{}) {
		panic(errWorldEnded)
	}
}

// sleep blocks the running coroutine for some time. If its actor dies meanwhile, it never goes on.
func (w *world) sleep(delay millis) {
	c := w.running
	w.after(delay, c.actor, func() { w.resume(c) })
	w.suspend()
}

// waiter is a place at which one coroutine can wait to be woken.
type waiter struct{ blocked *coroutine }

// wait blocks the running coroutine until wakeWaiter is called.
func (w *world) wait(at *waiter) {
	at.blocked = w.running
	w.suspend()
}

// wakeWaiter resumes the coroutine that waits, if there is one. Only a step of that coroutine's actor may call it.
func (w *world) wakeWaiter(at *waiter) {
	if c := at.blocked; c != nil {
		at.blocked = nil
		w.resume(c)
	}
}

// stopCoroutines frees the coroutines that are still blocked, such as those of agents that have crashed.
func (w *world) stopCoroutines() {
	for _, c := range w.coroutines {
		c.stop()
	}
}
