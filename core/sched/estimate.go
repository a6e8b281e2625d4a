package sched

import (
	"container/heap"
	"fmt"
	"slices"

	"purser/core/model"
)

// Standing is nil for a job that has nothing left to start.
func (e *Explainer) Standing(job *model.Job) *model.Standing {
	if !waits(job) {
		return nil
	}
	r, factors := e.rank(job), e.factors(job, e.seniority(job))
	r.Factors = slices.DeleteFunc(factors[:], func(f model.Factor) bool { return f.Weight == 0 })
	if len(e.quotas(job.Spec, true)) > 0 && !e.State.Queues.Get(job.Spec.Queue).Route {
		_, q := e.ask(job)
		_, r.OverSoft = e.demoted(q)
	}
	return &model.Standing{Priority: r.Priority, Place: r.submitted, Turn: r.place, OwnOrder: r.ownOrder,
		Estimate: e.estimate(job)}
}

// forecastDepth keeps the work of a forecast about the same on clusters of any size.
func (e *Explainer) forecastDepth() int { return min(max(20_000/(e.State.Nodes.Len()+1), 10), 300) }

// withinReach is false of a lane to which the forecast would never come, which is then not worth making.
func (e *Explainer) withinReach(lane string) bool {
	if e.front == nil {
		e.front = map[string]bool{}
		order := slices.SortedFunc(slices.Values(e.line), func(a, b *entry) int { return a.compare(&b.rank) })
		for _, first := range order[:min(len(order), e.forecastDepth())] {
			e.front[e.lane(first.job)] = true
		}
	}
	return e.front[lane]
}

// forecast goes on where the pass stopped making promises, until it has reached a job.
// What it books is hidden from explanations, whose turns all come before.
func (e *Explainer) forecast(id model.JobID, lane string) (b booking, booked bool) {
	for {
		if b, booked = e.bookings[id]; booked || !e.withinReach(lane) || e.unplaced[lane] || len(e.line) == 0 || e.forecasts >= e.forecastDepth() {
			return b, booked
		}
		if e.isAbandoned() {
			return b, false
		}
		next := heap.Pop(&e.line).(*entry)
		c := e.cluster(next.job.Spec.Queue, asItIs)
		e.forecasts, e.turn = e.forecasts+1, e.turn+1
		later, placements := c.earliest(c.query(next.id(), next.job.Spec, e.turn), booking{})
		if later == nil {
			e.unplaced[e.lane(next.job)] = true
			continue
		}
		e.bookings[later.job] = c.book(later, placements)
		e.advance(next)
	}
}

func (e *Explainer) estimate(job *model.Job) model.Estimate {
	own := e.ownObstacles(job)
	deferred := len(own) == 1 && own[0].kind == model.OnTime
	if len(own) > 0 && !deferred {
		return model.Estimate{Unknown: own[0].words()}
	}
	if deferred && job.WaitUntil != job.Spec.NotBefore {
		return model.Estimate{Unknown: "it may be put off again (" + job.Comment + ")"}
	}
	c, q := e.ask(job)
	switch outlook := e.prospect(job.Spec); {
	case outlook == hopeless:
		return model.Estimate{Unknown: "it cannot run on this cluster as it is"}
	case outlook == needsNodesBack:
		return model.Estimate{Unknown: "it needs nodes that are down or offline"}
	case !e.opens(job.Spec.Queue):
		return model.Estimate{Unknown: "queue " + job.Spec.Queue + " is stopped"}
	}
	var b booking
	var booked bool
	if deferred {
		b, booked = e.after(c, c.move(q, max(job.WaitUntil, c.soon())))
	} else {
		b, booked = e.forecast(q.job, e.lane(job))
	}
	switch {
	case booked && known(b.start) && b.start > e.Now.Plus(model.Endless/2):
		return model.Estimate{Unknown: "a reservation that has no end is in its way"}
	case !booked && (deferred || e.unplaced[e.lane(job)]):
		return model.Estimate{Unknown: "the end of no job or reservation makes room for it"}
	case !booked:
		return model.Estimate{Unknown: fmt.Sprintf("more than %d jobs are ahead of it", e.forecastDepth())}
	case !known(b.start):
		return model.Estimate{Unknown: c.blame(q, b), Reserved: b.turn < e.lastTurn}
	}
	return model.Estimate{Start: b.start, Plots: c.plots(&job.Spec.Request, b.placements), Reserved: b.turn < e.lastTurn}
}

// opens is true of a queue that is started, or will be with its reservation.
func (e *Explainer) opens(queue string) bool {
	r := e.State.ReservationOf(queue)
	return e.State.Queues.Get(queue).Started || r != nil && !r.Over()
}

// after finds a start for a job that is not yet in the line, beside the places that are kept.
func (e *Explainer) after(c *cluster, q *query) (b booking, found bool) {
	placements, _ := c.fit(q, nil)
	if placements == nil {
		q, placements = c.earliest(q, booking{})
	}
	if placements == nil {
		return b, false
	}
	return booking{start: q.Start, placements: placements, turn: e.lastTurn}, true
}

// blame names a job whose unknown end a booking waits for.
func (c *cluster) blame(q *query, b booking) string {
	tracks := c.tracksOf(q)
	for _, p := range b.placements {
		tracks = append(tracks, &c.node(p.Node).track)
	}
	var culprit *claim
	for _, t := range tracks {
		for other := range t.claims(model.Window{}) {
			if other.spec != nil && other.turn < b.turn && !known(other.End) && other.End <= b.start && (culprit == nil || other.turn < culprit.turn) {
				culprit = other
			}
		}
	}
	if culprit == nil {
		return "a job ahead of it has an unknown start"
	}
	return culprit.name() + " " + c.openEnd(culprit)
}
