package sched

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
)

// Survey keeps a picture of the idle cluster from one question to the next. It is safe for concurrent use, and may be nil.
type Survey struct {
	mu      sync.Mutex
	basis   basis
	cluster *cluster
}

// Impossible says why a job could not start even if every node were up and idle.
func (s *Survey) Impossible(in Inputs, spec *model.Spec) (why string, never bool) {
	// The first nodes have yet to join.
	if in.State.Nodes.Len() == 0 {
		return "", false
	}
	if s == nil || in.State.ReservationOf(spec.Queue) != nil {
		s = new(Survey)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if now := (basis{Revisions: in.State.Revisions, policy: in.Policy}); now != s.basis {
		p := newPass(in)
		if p.lasting = map[view]*cluster{}; now.policy == s.basis.policy {
			p.lasting[whenWhole] = s.cluster
		}
		s.basis, s.cluster = now, p.cluster(spec.Queue, whenWhole)
	}
	s.cluster.pools = &pools{Inputs: &in, tracks: map[state.Scope]*track{}}
	defer func() { s.cluster.pools = nil }()
	if o := s.cluster.impossible(spec); o != nil {
		return o.words(), true
	}
	return "", false
}

// Force finds room for qrun, on some hosts or on any. It ignores the line, limits and
// promises, but not what is in use and not reservations.
func Force(in Inputs, job *model.Job, hosts []string) (*state.Start, error) {
	e := NewExplainer(in)
	if job.Array != nil || job.Phase != model.Pending {
		return nil, model.Errorf(model.WrongState, "job %s is not one job that waits", job.ID)
	} else if job.Startable() == 0 || in.State.Queues.Get(job.Spec.Queue).Route {
		return nil, model.Errorf(model.WrongState, "%s", e.ownObstacles(job)[0].words())
	}
	c := e.cluster(job.Spec.Queue, asItIs)
	q := c.query(job.ID, job.Spec, 1)
	q.forced, q.hosts, q.advice = true, hosts, nil
	placements, o := c.fit(q, nil)
	if o != nil {
		return nil, model.Errorf(model.CannotRun, "%s", c.refine(q, *o).words())
	}
	return c.start(q, placements), nil
}

// Confirm finds nodes for a new reservation. If no others will do it takes nodes that are down, which may soon be back.
func Confirm(in Inputs, r *model.Reservation) (plots []model.Plot, denied string) {
	plots, denied = findPlots(in, r)
	if denied == "" {
		return plots, ""
	}
	in.Up = func(string) bool { return true }
	return findPlots(in, r)
}

// findPlots finds the same nodes for each window of a reservation. Waiting jobs
// do not count against it, unless others are already making way for them.
func findPlots(in Inputs, r *model.Reservation) (plots []model.Plot, denied string) {
	c := newPass(in).cluster("", asItIs)
	for _, id := range slices.SortedFunc(maps.Keys(in.Promises), model.JobID.Compare) {
		promise, job := in.Promises[id], in.State.Find(id)
		gone := slices.ContainsFunc(promise.placements, func(p state.Placement) bool { return c.node(p.Node) == nil })
		if promise.preempting && !gone && job != nil && job.Phase == model.Pending && job.Spec.Form == promise.form {
			c.book(c.move(c.query(id, job.Spec, 0), c.soon()), promise.placements)
		}
	}
	q := &query{spec: &model.Spec{Options: model.Options{Queue: r.ID}, Request: *r.Request}, Window: r.Windows[0], repeats: r.Windows[1:], turn: 1, reserving: true}
	placements, o := c.fit(q, nil)
	if o != nil {
		q.unlimitedEnd = in.Now.Plus(reservationSight)
		placements, o = c.fit(q, nil)
	}
	if o != nil {
		denied = o.words()
		if occupants := c.occupants(q, []obstacle{*o}); len(occupants) > 0 {
			denied += "; " + occupants[0].Text
		}
		return nil, denied
	}
	plots = c.plots(r.Request, placements)
	for i := range plots {
		n := c.node(plots[i].Node)
		if r.Request.Exclusive {
			plots[i].Amounts = WholePlot(n.Node).Amounts.Max(plots[i].Amounts)
		}
		if n.isKeptWhole(r.Request) || r.Request.AllCores || n.sharing == model.SingleUser {
			plots[i].Kept = n.Capacity()
		}
	}
	return plots, ""
}

// WholePlot is a node's part in a reservation that nothing else may share.
func WholePlot(n *model.Node) model.Plot {
	return model.Plot{Node: n.Name, Amounts: resource.Bundle{Cores: n.Capacity().Cores}}
}

// Degradation says which of its nodes a reservation cannot count on.
func Degradation(in Inputs, r *model.Reservation) string {
	var problems []string
	if lost := lostNodes(in.State, r, in.Up); lost != "" {
		problems = append(problems, lost)
	}
	if inSight(r) <= in.Now {
		problems = append(problems, in.overstayers(r)...)
	}
	return strings.Join(problems, "; ")
}

// lostNodes says which of its nodes a reservation has lost.
func lostNodes(s *state.State, r *model.Reservation, up func(string) bool) string {
	if r.Request == nil {
		return ""
	}
	closed := map[string]string{}
	for other := range s.Reservations.Values() {
		if other.Request == nil && slices.ContainsFunc(other.Windows, func(w model.Window) bool { return slices.ContainsFunc(r.Windows, w.Overlaps) }) {
			for _, plot := range other.Plots {
				closed[plot.Node] = "taken by reservation " + other.ID
			}
		}
	}
	var problems []string
	for _, plot := range r.Plots {
		problem := closed[plot.Node]
		switch n := s.Nodes.Get(plot.Node); {
		case n == nil:
			problem = "deleted"
		case !n.Capacity().Max(plot.Amounts).Equal(n.Capacity()):
			problem = "smaller than it was"
		case n.Offline:
			problem = "offline"
		case !up(n.Name):
			problem = "down"
		}
		if problem != "" {
			problems = append(problems, fmt.Sprintf("%s is %s", plot.Node, problem))
		}
	}
	return strings.Join(problems, "; ")
}

// degraded lists the reservations that would be better off on other nodes, and have not begun.
func (in *Inputs) degraded() (ids []string) {
	for r := range in.State.Reservations.Values() {
		if !r.Open && !r.Over() && lostNodes(in.State, r, in.Up) != "" {
			ids = append(ids, r.ID)
		}
	}
	return ids
}

// relocation moves one at a time, so that two never take the same room.
func (in *Inputs) relocation(ids []string) *state.Relocate {
	for _, id := range ids {
		moved := *in.State.Reservations.Get(id)
		plots, denied := findPlots(*in, &moved)
		isSame := slices.EqualFunc(plots, moved.Plots, func(a, b model.Plot) bool {
			return a.Node == b.Node && a.Amounts.Equal(b.Amounts)
		})
		moved.Plots = plots
		if denied == "" && !isSame && in.State.CheckReservation(&moved) == nil {
			return &state.Relocate{ID: id, Plots: plots}
		}
	}
	return nil
}

// Openings lists what a new job like this one could have at once: for each node, the most first.
func (e *Explainer) Openings(spec *model.Spec) []model.Opening {
	e.walk()
	c, openings := e.cluster(spec.Queue, asItIs), []model.Opening{}
	q := c.query(model.JobID{}, spec, e.lastTurn)
	q.sight = 0
	for i := range c.nodes {
		n, ends := &c.nodes[i], []model.Time{forever}
		if _, why := c.bar(n, q); why != "" || c.leader != nil && c.leader.turn < q.turn {
			continue
		}
		for claim := range n.future(model.Window{Start: c.Now, End: forever}) {
			if claim.Start > c.Now {
				ends = append(ends, claim.Start)
			}
		}
		slices.SortFunc(ends, func(a, b model.Time) int { return cmp.Compare(b, a) })
		var steps []model.Opening
		for _, q.End = range ends {
			o := n.offer(q)
			step := model.Opening{Node: n.Name, Cores: o.free.Cores, Mem: max(o.free.Mem, 0)}
			if known(q.End) {
				step.Seconds = q.End.SecondsSince(c.Now)
			}
			if o.clash == nil && step.Cores > 0 && (len(steps) == 0 || step.Cores > steps[0].Cores) && (step.Seconds > 0 || !known(q.End)) {
				steps = slices.Insert(steps, 0, step)
			}
		}
		openings = append(openings, steps...)
	}
	return openings
}

// Overlapping lists the running jobs that may last into a reservation, without being its guests.
func Overlapping(in Inputs, r *model.Reservation) (jobs []model.JobID) {
	if r.Over() || r.Request != nil && len(in.overstayers(r)) == 0 {
		return nil
	}
	for _, plot := range r.Plots {
		for _, c := range in.nodeClaims(nil, in.State.Ledger.Node(plot.Node), nil) {
			if c.spec != nil && c.End > r.Windows[0].Start && (r.Request == nil || c.isUnlimited()) &&
				(r.Guests == nil || !r.Guests.Include(c.spec)) {
				jobs = append(jobs, c.job)
			}
		}
	}
	slices.SortFunc(jobs, model.JobID.Compare)
	return slices.Compact(jobs)
}
