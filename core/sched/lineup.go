package sched

import (
	"cmp"
	"container/heap"

	"purser/core/model"
)

// longLine is the shapes that must have been passed over before it pays to keep their order.
const longLine = 200

// lineup is the jobs that a whole pass passed over, in order. For some seconds, later passes take their
// priorities as they were, and look closely only at those for which there may be room or a promise.
type lineup struct {
	rankedAt, until model.Time
	// review is until, if the order depends on the time.
	review  model.Time
	tree    *shareTree
	use     *targetUse
	waiters []waiter
	// places finds the first jobs of shapes among the waiters. It has asleep for those that are out of the line.
	places map[*model.Job]int
	passes int
}

const asleep = -1

type waiter struct {
	entry
	queue           *model.Queue
	cores, walltime int64
	wanted          ask
	// missed may be nil.
	missed *misses
	// present is the last pass in which the job was still the first of its shape.
	present int
}

// lineUp follows a whole pass. It is nil where hooks or preemption could change the order at any moment.
func (p *pass) lineUp() *lineup {
	if len(p.passedOver) < longLine || !p.plan.Whole || p.Advice != nil || len(p.Policy.PreemptOrder) > 0 {
		return nil
	}
	l := &lineup{rankedAt: p.Now, until: min(cmp.Or(p.plan.Review, forever), p.Now.Plus(reviewSeconds)), review: p.plan.Review, tree: p.tree, use: p.use,
		waiters: make([]waiter, 0, len(p.passedOver)), places: map[*model.Job]int{}}
	if p.plan.Review == 0 {
		l.until = forever
	}
	for _, e := range p.passedOver {
		spec := e.job.Spec
		if c := p.cluster(spec.Queue, asItIs); c.within == nil && !e.OverSoft {
			q := c.query(e.id(), spec, p.turn)
			w := waiter{entry: *e, queue: p.State.Queues.Get(spec.Queue), cores: spec.Request.Total().Cores, walltime: spec.Walltime(), missed: c.missesLike(q)}
			if w.missed != nil {
				w.wanted = askOf(q)
			}
			l.places[e.job], l.waiters = len(l.waiters), append(l.waiters, w)
		}
	}
	awake := make(map[string]bool, len(p.joined))
	for _, shape := range p.joined {
		awake[shape] = !p.dormant[shape]
	}
	for first := range p.State.Shapes() {
		if !awake[first.Spec.Shape] {
			l.places[first] = asleep
		}
	}
	return l
}

// resume is run for a line that is mostly known. It is false if too much has changed.
func (p *pass) resume(l *lineup) bool {
	var changed []*model.Job
	l.passes++
	for first := range p.State.Shapes() {
		if place, known := l.places[first]; !known {
			changed = append(changed, first)
		} else if place != asleep {
			l.waiters[place].present = l.passes
		}
	}
	if len(changed) > len(l.waiters)/4 {
		return false
	}
	p.rankedAt, p.tree, p.use, p.plan.Review = l.rankedAt, l.tree, l.use, l.review
	for _, first := range changed {
		p.joinShape(first)
	}
	c, waiters := p.cluster("", asItIs), l.waiters
	// sated is the queue that was last found to have all its promises.
	var sated *model.Queue
	p.walkLine(func() {
		for ; len(waiters) > 0 && (len(p.line) == 0 || waiters[0].compare(&p.line[0].rank) < 0); waiters = waiters[1:] {
			w := &waiters[0]
			if w.queue != sated && p.promised[w.queue.Name] >= max(p.Policy.BackfillDepth, 1) {
				sated = w.queue
			}
			if w.present == l.passes && (w.queue != sated || c.mayStart(w, p.turn)) {
				e := w.entry
				if e.job.Array != nil {
					e.members = e.job.Array.Next()
				}
				heap.Push(&p.line, &e)
			}
		}
	})
	return true
}

func (c *cluster) mayStart(w *waiter, turn int) bool {
	if w.cores > c.idleCores {
		return false
	}
	w.wanted.end, w.wanted.turn = endOf(c.Now, w.walltime), turn
	return c.personal || w.missed == nil || !w.missed.ruleOut(&w.wanted)
}
