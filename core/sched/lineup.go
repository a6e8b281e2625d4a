package sched

import (
	"cmp"
	"container/heap"
	"slices"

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
	// byOwner has the places of each user's waiters.
	byOwner      map[string][]int
	longestWaits map[int64]model.Time
	recentTurns  map[string]model.Place
	// reranked counts how often passes have found waiters out of place.
	reranked int
}

const asleep = -1

type waiter struct {
	entry
	scope           string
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
		waiters: make([]waiter, 0, len(p.passedOver)), places: map[*model.Job]int{},
		byOwner: map[string][]int{}, longestWaits: p.longestWaits, recentTurns: p.recentTurns()}
	if p.plan.Review == 0 && !p.hasTiers {
		l.until = forever
	}
	// A job may have been passed over before its owner had a turn.
	p.reranked = 0
	for _, e := range p.passedOver {
		p.rerank(e)
	}
	if p.reranked > 0 {
		slices.SortFunc(p.passedOver, func(a, b *entry) int { return a.compare(&b.rank) })
	}
	for _, e := range p.passedOver {
		spec := e.job.Spec
		if c := p.cluster(spec.Queue, asItIs); c.within == nil && !e.OverSoft {
			q := c.query(e.id(), spec, p.turn)
			w := waiter{entry: *e, scope: p.backfillScope(spec.Queue), cores: spec.Request.Total().Cores,
				walltime: spec.Walltime(), missed: c.missesLike(q)}
			if w.missed != nil {
				w.wanted = askOf(q)
			}
			l.byOwner[spec.Owner] = append(l.byOwner[spec.Owner], len(l.waiters))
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
	if len(changed) > len(l.waiters)/4 || l.reranked > len(l.waiters) {
		return false
	}
	p.rankedAt, p.tree, p.use, p.plan.Review = l.rankedAt, l.tree, l.use, l.review
	p.resumed, p.longestWaits = l, l.longestWaits
	p.joinShapes(changed)
	c, waiters := p.cluster("", asItIs), l.waiters
	// sated is the last waiter whose scope was found to have all its promises.
	var sated *waiter
	p.walkLine(func() {
		for ; len(waiters) > 0 && (len(p.line) == 0 || waiters[0].compare(&p.line[0].rank) < 0); waiters = waiters[1:] {
			w := &waiters[0]
			isSated := sated != nil && w.scope == sated.scope
			if !isSated && p.promised[w.scope] >= max(p.Policy.BackfillDepth, 1) {
				sated, isSated = w, true
			}
			if w.present == l.passes && (!isSated || c.mayStart(w, p.turn)) {
				e := w.entry
				if e.job.Array != nil {
					e.members = e.job.Array.Next()
				}
				heap.Push(&p.line, &e)
			}
		}
	})
	l.reranked += p.reranked
	return true
}

// appendFronts adds a user's waiters that are still the first of their shapes.
func (l *lineup) appendFronts(fronts []*model.Job, user string) []*model.Job {
	for _, place := range l.byOwner[user] {
		if w := &l.waiters[place]; w.present == l.passes {
			fronts = append(fronts, w.job)
		}
	}
	return fronts
}

func (c *cluster) mayStart(w *waiter, turn int) bool {
	if w.cores > c.idleCores {
		return false
	}
	w.wanted.end, w.wanted.turn = endOf(c.Now, w.walltime), turn
	return c.personal || w.missed == nil || !w.missed.ruleOut(&w.wanted)
}
