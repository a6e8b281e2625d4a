package sched

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"

	"purser/core/model"
	"purser/core/resource"
)

const (
	// horizon stands for every unknown time. A job with no walltime ends at the next multiple of it.
	horizon model.Time = 1 << 50
	// forever is the end of what only an admin or a node can give back.
	forever model.Time = math.MaxInt64
)

func known(t model.Time) bool { return t < horizon }

func endOf(start model.Time, walltime int64) model.Time {
	if walltime == 0 {
		return (start/horizon + 1) * horizon
	}
	return start.Plus(walltime)
}

// claim is resources that a job or a reservation has, or will have, for a window.
type claim struct {
	model.Window
	amounts resource.Bundle
	// turn is the step of the pass that made the claim, or zero for a fact.
	turn int
	// A claim has a job and its spec, or a reservation.
	job         model.JobID
	spec        *model.Spec
	reservation *model.Reservation
	exclusive   bool
	// passive claims are what a suspended job keeps. They let others share the node.
	passive bool
	// assumed is true of a place whose start is unknown. Start is then only when later jobs must have left it.
	assumed bool
	// yields is set on the cores that a preempted job has lent.
	yields *yield
}

// yield lets the job that some cores were taken for have them, and jobs above a level that take no longer than slack.
type yield struct {
	level, seq int64
	slack      model.Time
}

// query asks what a job could have for a window.
type query struct {
	job  model.JobID
	spec *model.Spec
	model.Window
	// repeats are further windows, for a standing reservation.
	repeats []model.Window
	// turn hides the claims of that step and later ones.
	turn  int
	level int64
	// These jobs are taken to have been preempted before the window: gone ones earlier in the pass.
	evicted, gone eviction
	// booksOnly ignores what nodes report, which lags behind a preemption.
	booksOnly bool
	// forced passes over all policy, for qrun. reserving is for a reservation, which has no queue yet.
	forced, reserving bool
	// sight is set for a job with no walltime, which heeds no reservation that begins from then on.
	sight model.Time
	// unlimitedEnd, if set, is when a reservation takes the jobs with no walltime to have ended.
	unlimitedEnd model.Time
	// assumedStart is set for a place that is kept from an unknown start.
	assumedStart model.Time
	// moved is true if the pass's own booking of the job does not count against it.
	moved bool
	// advice may be nil.
	advice *NodeAdvice
	// hosts, if set, are the only nodes to use.
	hosts []string
}

// at moves the window. Without a walltime it reaches just past the horizon, and so meets what is promised there.
func (q query) at(start model.Time) *query {
	q.Window = model.Window{Start: start, End: endOf(start, q.spec.Walltime())}
	if q.spec.Walltime() == 0 {
		q.End++
		q.sight = start.Plus(reservationSight)
	}
	return &q
}

// instant shrinks the window to its first moment.
func (q query) instant() *query {
	q.End = q.Start + 1
	return &q
}

// meets tells whether a claim stands in the query's way during its window.
func (q *query) meets(c *claim) bool {
	if len(q.evicted)+len(q.gone) > 0 && c.spec != nil {
		if method := cmp.Or(q.evicted[c.job], q.gone[c.job]); method != "" && (method != model.BySuspending || !c.passive) {
			return false
		}
	}
	return c.Overlaps(q.Window) && q.heeds(c) && !q.outOfSight(c)
}

// isOwn is true of the job that a moved query is about.
func (q *query) isOwn(job model.JobID) bool { return q.moved && job.Seq == q.job.Seq }

func (q *query) heeds(c *claim) bool {
	switch r := c.reservation; {
	case c.turn >= q.turn, c.turn > 0 && q.isOwn(c.job):
		return false
	case c.yields != nil:
		return (q.level <= c.yields.level || q.End-q.Start > c.yields.slack) && q.job.Seq != c.yields.seq && !q.forced
	case r == nil:
		return true
	case r.Guests != nil:
		return q.reserving || !r.Guests.Include(q.spec)
	}
	return c.reservation.ID != q.spec.Queue
}

// track is the timeline of a node, a pool or a limit.
type track struct {
	now model.Time
	// taken is what the books say now. load lends its parts until the next call, and is not called until the future matters.
	taken resource.Bundle
	load  func() []claim
	held  []claim
	// planned claims come on top of the books.
	planned []claim
	series  []series
}

// series is a reservation's claims, which are made only for the windows that a query meets.
type series struct {
	claim
	// used is what the reservation's jobs already have on the books, of a window that is open.
	used resource.Bundle
}

func seriesOf(r *model.Reservation, amounts, used resource.Bundle) series {
	return series{claim{amounts: amounts, reservation: r, exclusive: r.Request == nil && !r.Partial || r.Request != nil && r.Request.Exclusive}, used}
}

// during counts all that follow the first few windows as one, which errs on the side of the reservation.
func (s *series) during(w model.Window, yield func(*claim) bool) bool {
	const most = 32
	windows := s.reservation.Windows
	first := sort.Search(len(windows), func(i int) bool { return windows[i].End > w.Start })
	for i := first; i < min(len(windows), first+most) && windows[i].Start < w.End; i++ {
		c := s.claim
		if c.Window = windows[i]; i == first+most-1 {
			c.End = windows[len(windows)-1].End
		} else if i == 0 && s.reservation.Open {
			c.amounts = resource.Bundle{}.Max(c.amounts.Plus(s.used, -1))
		}
		if !yield(&c) {
			return false
		}
	}
	return true
}

func (t *track) holders() []claim {
	if t.load != nil {
		t.held, t.load = slices.Clone(t.load()), nil
	}
	return t.held
}

// future is the planned claims, and those of reservations during a window.
func (t *track) future(w model.Window) iter.Seq[*claim] {
	return func(yield func(*claim) bool) {
		for i := range t.planned {
			if !yield(&t.planned[i]) {
				return
			}
		}
		for i := 0; i < len(t.series) && t.series[i].during(w, yield); {
			i++
		}
	}
}

// claims is future with the holders.
func (t *track) claims(w model.Window) iter.Seq[*claim] {
	return func(yield func(*claim) bool) {
		held := t.holders()
		for i := range held {
			if !yield(&held[i]) {
				return
			}
		}
		t.future(w)(yield)
	}
}

// peak is the most of each resource that is taken at any moment of the query's window.
func (t *track) peak(q *query) resource.Bundle {
	type edge struct {
		at   model.Time
		sign int64
		*claim
	}
	var edges []edge
	level := t.taken
	for c := range t.future(q.Window) {
		if !q.meets(c) {
			continue
		}
		if c.Start <= q.Start {
			level = level.Plus(c.amounts, 1)
		} else {
			edges = append(edges, edge{c.Start, 1, c})
		}
	}
	if len(edges) == 0 && q.Start <= t.now {
		return level
	}
	held := t.holders()
	for i := range held {
		if !q.meets(&held[i]) {
			level = level.Plus(held[i].amounts, -1)
		}
	}
	if len(edges) == 0 {
		return level
	}
	for c := range t.claims(q.Window) {
		if c.End < q.End && q.meets(c) {
			edges = append(edges, edge{c.End, -1, c})
		}
	}
	slices.SortFunc(edges, func(a, b edge) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.sign, b.sign)) })
	peak := level
	for _, e := range edges {
		if level = level.Plus(e.amounts, e.sign); e.sign > 0 {
			peak = peak.Max(level)
		}
	}
	return peak
}

// windows iterates over the query itself and one for each of its repeats.
func (q *query) windows() iter.Seq[*query] {
	return func(yield func(*query) bool) {
		for i, more := 0, yield(q); more && i < len(q.repeats); i++ {
			repeat := *q
			repeat.Window = q.repeats[i]
			more = yield(&repeat)
		}
	}
}
