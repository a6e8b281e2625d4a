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

// world is one cluster and all that happens to it. It has one thread and one source of chance.
type world struct {
	*rand.Rand
	now       millis
	agenda    agenda
	scheduled int
	steps     int
	// trace is nil unless someone will read it.
	trace io.Writer
	// counts has the faults and the outcomes.
	counts map[happening]int

	config config.Config
	// cleanupHook makes the first node of a job wait for the others' usage.
	cleanupHook bool
	weather     weather
	consensus   consensus
	heads       []*head
	nodes       []*node
	// history is the finished jobs that the state has forgotten.
	history  map[model.JobID]*model.Job
	workload workload
	witness  witness
}

// actor is one life of a process. What it meant to do dies with it, and waits while it is paused.
type actor struct {
	name        string
	dead        bool
	pausedUntil millis
	crash       func()
}

func (a *actor) awake(now millis) bool { return !a.dead && a.pausedUntil <= now }

type event struct {
	at     millis
	number int
	// by is nil for what the world itself does.
	by *actor
	do func()
}

type agenda []event

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(e any)   { *a = append(*a, e.(event)) }

func (a agenda) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(a[i].at, a[j].at), cmp.Compare(a[i].number, a[j].number)) < 0
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

func (w *world) after(delay millis, by *actor, do func()) {
	w.scheduled++
	heap.Push(&w.agenda, event{w.now + delay, w.scheduled, by, do})
}

func (w *world) every(period millis, by *actor, do func()) {
	w.after(period, by, func() {
		do()
		w.every(period, by, do)
	})
}

// step does the next thing that happens anywhere, and checks the promises.
func (w *world) step() {
	e := heap.Pop(&w.agenda).(event)
	switch w.now = e.at; {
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

func (w *world) send(p *pipe, delay millis, to *actor, deliver func()) {
	p.waiting, p.last = append(p.waiting, deliver), max(p.last, w.now+delay)
	w.after(p.last-w.now, to, func() {
		first := p.waiting[0]
		p.waiting = p.waiting[1:]
		first()
	})
}

// wake does its work once for any number of requests.
type wake struct {
	by     *actor
	work   func()
	raised bool
}

func (w *world) raise(k *wake) {
	if !k.raised {
		k.raised = true
		w.after(w.between(0, 2), k.by, func() {
			k.raised = false
			k.work()
		})
	}
}

func (w *world) between(low, high millis) millis { return low + millis(w.Int64N(int64(high-low)+1)) }

func (w *world) oneIn(n int) bool { return w.IntN(n) == 0 }

func oneOf[T any](w *world, choices ...T) T { return choices[w.IntN(len(choices))] }

func (w *world) note(who, format string, args ...any) {
	if w.trace != nil {
		_, _ = fmt.Fprintf(w.trace, "%9.3f %-12s %s\n", float64(w.now)/1000, who, fmt.Sprintf(format, args...)) // A trace that cannot be written changes no verdict.
	}
}

func (w *world) count(what happening, who string) {
	w.counts[what]++
	w.note(who, "** %s", what)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
