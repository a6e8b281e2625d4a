package simulation

import (
	"cmp"
	"container/heap"
	"fmt"
	"io"
	"math/rand/v2"

	"purser/core/config"
	"purser/core/model"
)

// millis is true time, which no daemon can see. It starts at zero.
type millis = model.Time

const (
	second millis = 1000
	minute        = 60 * second
)

// world is one cluster and all that happens to it. Only one thing runs at a time, and all chance comes from one
// generator.
type world struct {
	*rand.Rand
	now       millis
	events    eventQueue
	scheduled int
	steps     int
	// coroutines has all that were ever started. running is the one that has control, or nil.
	coroutines []*coroutine
	running    *coroutine
	// trace is nil unless someone will read it.
	trace io.Writer
	// counts has the faults and the outcomes.
	counts map[counter]int

	config config.Config
	// cleanupHook makes the first node of a job wait for the others' usage.
	cleanupHook bool
	faults      faultPlan
	consensus   consensus
	heads       []*head
	nodes       []*node
	// history is the finished jobs that the state has forgotten.
	history  map[model.JobID]*model.Job
	workload workload
	oracle   oracle
}

// actor is one life of a process. Its events are dropped when it dies, and delayed while it is paused.
type actor struct {
	name        string
	dead        bool
	pausedUntil millis
	crash       func()
}

func (a *actor) awake(now millis) bool { return !a.dead && a.pausedUntil <= now }

// event is something that is due to happen.
type event struct {
	at millis
	// number orders the events of one moment.
	number int
	// by is nil for what the world itself does.
	by *actor
	do func()
}

// eventQueue is a heap of events, with the earliest first.
type eventQueue []event

func (a eventQueue) Len() int { return len(a) }

func (a eventQueue) Swap(i, j int) { a[i], a[j] = a[j], a[i] }

func (a *eventQueue) Push(e any) { *a = append(*a, e.(event)) }

func (a eventQueue) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(a[i].at, a[j].at), cmp.Compare(a[i].number, a[j].number)) < 0
}

func (a *eventQueue) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

// after schedules an event of an actor's, or of the world's if by is nil.
func (w *world) after(delay millis, by *actor, do func()) {
	w.scheduled++
	heap.Push(&w.events, event{w.now + delay, w.scheduled, by, do})
}

func (w *world) every(period millis, by *actor, do func()) {
	w.after(period, by, func() {
		do()
		w.every(period, by, do)
	})
}

// step does the next thing that happens anywhere, and checks the processes.
func (w *world) step() {
	e := heap.Pop(&w.events).(event)
	w.now = e.at
	switch {
	case e.by == nil || e.by.awake(w.now):
		w.steps++
		e.do()
		w.checkProcesses()
	case !e.by.dead:
		// The threads of a process that wakes go on in any order.
		w.after(e.by.pausedUntil-w.now+w.between(0, 20), e.by, e.do)
	}
}

// pipe keeps its deliveries in order, whatever their delays.
type pipe struct {
	waiting []func()
	last    millis
}

// send delivers something through a pipe, after the delay and after all that was sent before.
func (w *world) send(p *pipe, delay millis, to *actor, deliver func()) {
	p.waiting = append(p.waiting, deliver)
	p.last = max(p.last, w.now+delay)
	w.after(p.last-w.now, to, func() {
		first := p.waiting[0]
		p.waiting = p.waiting[1:]
		first()
	})
}

// notifier does its work once for any number of notifications, as a goroutine behind a syncx.Notifier does.
type notifier struct {
	by      *actor
	work    func()
	pending bool
}

// notify has a notifier's work done shortly, unless that is pending already.
func (w *world) notify(n *notifier) {
	if n.pending {
		return
	}
	n.pending = true
	w.after(w.between(0, 2), n.by, func() {
		n.pending = false
		n.work()
	})
}

// between returns a random time from low to high, both included.
func (w *world) between(low, high millis) millis { return low + millis(w.Int64N(int64(high-low)+1)) }

func (w *world) oneIn(n int) bool { return w.IntN(n) == 0 }

func oneOf[T any](w *world, choices ...T) T { return choices[w.IntN(len(choices))] }

// tracef adds a line to the trace, if there is one.
func (w *world) tracef(who, format string, args ...any) {
	if w.trace == nil {
		return
	}
	seconds := float64(w.now) / 1000
	// A trace that cannot be written changes no result.
	_, _ = fmt.Fprintf(w.trace, "%9.3f %-12s %s\n", seconds, who, fmt.Sprintf(format, args...))
}

// count counts and traces a fault or an outcome.
func (w *world) count(what counter, who string) {
	w.counts[what]++
	w.tracef(who, "** %s", what)
}

func must[T any](value T, err error) T {
	mustSucceed(err)
	return value
}

func mustSucceed(err error) {
	if err != nil {
		panic(err)
	}
}
