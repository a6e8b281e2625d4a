package admit

import (
	"reflect"
	"slices"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/sched"
	"purser/core/state"
)

// The last reservations are for managers alone, so that users cannot keep them from booking maintenance.
const (
	reservationsForUsers = 900
	reservationsPerUser  = 50
)

// checkMayReserve returns an error unless an ordinary user may make one more reservation.
func (a Admitter) checkMayReserve(who model.Identity) error {
	server := a.State.Server
	if !model.WithDefault(false, server.Reservations) {
		return model.Errorf(model.Forbidden,
			"only a manager may make a reservation, unless the server has resv_enable = true")
	}
	if list, refused := server.ReservationAccess.Refuses(who); refused {
		return model.Errorf(model.Forbidden, "the server's acl_resv_%s does not allow %s@%s", list, who.User, who.Host)
	}
	if err := a.checkServerAccess(who); err != nil {
		return err
	}
	if n := len(a.reservationsOf(who.User)); n >= reservationsPerUser {
		return model.Errorf(model.TooLarge, "%s already has %d reservations, and the limit for one user is %d",
			who.User, n, reservationsPerUser)
	}
	if n := a.State.Reservations.Len(); n >= reservationsForUsers {
		return model.Errorf(model.TooLarge,
			"there are already %d reservations, and only a manager may go beyond %d",
			n, reservationsForUsers)
	}
	return nil
}

func (a Admitter) reservationsOf(user string) (own []*model.Reservation) {
	for r := range a.State.Reservations.Values() {
		if r.Owner == user {
			own = append(own, r)
		}
	}
	return own
}

// checkReservedTime applies max_resv_time to a new reservation together with its owner's others.
func (a Admitter) checkReservedTime(r *model.Reservation) error {
	var seconds int64
	for _, own := range append(a.reservationsOf(r.Owner), r) {
		for _, window := range own.Windows {
			seconds += window.Seconds()
		}
	}
	limit := model.WithDefault(model.DefaultReservedTime, a.State.Server.MaxReservedTime)
	if seconds > limit {
		return model.Errorf(model.OverLimit,
			"the reservations of %s would last %s in total, but the server's max_resv_time is %s",
			r.Owner, resource.FormatDuration(seconds), resource.FormatDuration(limit))
	}
	return nil
}

// reserveAsJob admits a user's reservation as it would a job with the same request, so that reserving is no way
// round the queues, the hooks or the limits. It uses the first queue that would run such a job.
func (a Admitter) reserveAsJob(
	in sched.Inputs, asked *state.Reserve, job *model.Spec, who model.Identity,
) (*state.Reserve, error) {
	if err := a.checkReservedTime(asked.Reservation); err != nil {
		return nil, err
	}
	var refusals []error
	var previous, denied *state.Reserve
	for _, queue := range a.queuesOpenTo(who) {
		command, err := a.admitAsJob(asked, job, who, queue)
		if err != nil {
			refusals = append(refusals, err)
			continue
		}
		placeReservation(in, command, previous)
		previous = command
		if command.Denied != "" {
			denied = command
			continue
		}
		if err := a.checkReservationLimits(command.Reservation); err != nil {
			refusals = append(refusals, err)
			continue
		}
		command.Caps = a.reservationCaps(command.Reservation)
		return command, nil
	}
	switch {
	case denied != nil && len(refusals) > 0:
		denied.Denied += "; in another queue, " + refusals[0].Error()
		return denied, nil
	case denied != nil:
		return denied, nil
	case len(refusals) > 0:
		return nil, refusals[0]
	}
	return nil, model.Errorf(model.Forbidden, "%s@%s may not submit to any queue, and so may not make a reservation",
		who.User, who.Host)
}

// placeReservation finds nodes for a reservation. It reuses the result for the previous queue if the request is the
// same.
func placeReservation(in sched.Inputs, command, previous *state.Reserve) {
	r := command.Reservation
	if previous != nil && reflect.DeepEqual(r.Request, previous.Reservation.Request) {
		r.Nodes = previous.Reservation.Nodes
		command.Denied = previous.Denied
		return
	}
	r.Nodes, command.Denied = sched.Confirm(in, r)
}

// queuesOpenTo lists the queues that someone may submit to, the default one first.
func (a Admitter) queuesOpenTo(who model.Identity) (names []string) {
	for queue := range a.State.Queues.Values() {
		_, refused := queue.Refuses(who)
		switch {
		case refused, queue.Reserved, !queue.Enabled, model.WithDefault(false, queue.FromRouteOnly):
		case queue.Name == a.State.Server.DefaultQueue:
			names = slices.Insert(names, 0, queue.Name)
		default:
			names = append(names, queue.Name)
		}
	}
	return names
}

// admitAsJob admits a reservation's equivalent job to one queue. It returns a copy of the operation, with the
// request as the defaults and the hooks have left it.
func (a Admitter) admitAsJob(
	asked *state.Reserve, spec *model.Spec, who model.Identity, name string,
) (*state.Reserve, error) {
	job := &model.Job{
		ID:       model.PlainID(a.State.NextJob),
		Spec:     spec,
		JobState: model.JobState{Phase: model.PhasePending, Created: a.Now},
	}
	c := newCandidate(Requester{Identity: who}, job)
	c.action = actionReserve
	c.environment = model.Environment{}
	c, err := a.admitToQueue(c, name)
	if err != nil {
		return nil, err
	}
	r := *asked.Reservation
	queue := a.State.Queues.Get(c.spec.Queue)
	seconds := r.Windows[0].Seconds()
	walltime := c.spec.Walltime()
	switch {
	case c.holds != 0:
		return nil, model.Errorf(model.Rejected, "%s", c.comment.Text)
	case walltime > 0 && walltime < seconds:
		return nil, model.Errorf(model.Rejected,
			"a hook limits a job with this request to a walltime of %s, so a reservation cannot last longer",
			resource.FormatDuration(walltime))
	case queue.Route || queue.Reserved || !queue.Started:
		return nil, model.Errorf(model.QueueDisabled,
			"queue %s would not run a job with this request now, so it cannot be reserved", queue.Name)
	case a.hasDedicatedNodes(queue.Name):
		return nil, model.Errorf(model.Forbidden,
			"queue %s runs only on its own nodes, which users cannot reserve", queue.Name)
	}
	r.Resources = c.spec.Resources.With(resource.Number(resource.Walltime, resource.Duration, seconds))
	r.Request = &c.spec.Request
	r.Charge = &model.Charge{
		User:    who.User,
		Group:   c.spec.Group,
		Account: c.spec.Account,
		Project: c.spec.Project,
		QoS:     c.spec.QoS(),
		Queue:   queue.Name,
	}
	command := *asked
	command.Reservation = &r
	return &command, nil
}

// hasDedicatedNodes reports whether any node is dedicated to a queue, whose jobs then run only on such nodes.
func (a Admitter) hasDedicatedNodes(queue string) bool {
	for node := range a.State.Nodes.Values() {
		if node.Queue == queue {
			return true
		}
	}
	return false
}

// checkReservationLimits applies the limits that depend on which nodes a reservation has got, and how much of them.
func (a Admitter) checkReservationLimits(r *model.Reservation) error {
	if err := a.checkInteractiveNodes(r); err != nil {
		return err
	}
	return a.State.CheckReservation(r)
}

// checkInteractiveNodes refuses a reservation that would leave fewer nodes unreserved than interactive_nodes asks
// for.
func (a Admitter) checkInteractiveNodes(r *model.Reservation) error {
	kept := model.WithDefault(0, a.State.Server.InteractiveNodes)
	if kept == 0 {
		return nil
	}
	nodes := model.ReservedNodeNames(r.Nodes)
	for other := range a.State.ReservedIn(state.Scope{}) {
		if slices.ContainsFunc(other.Windows, r.Overlaps) {
			nodes = append(nodes, model.ReservedNodeNames(other.Nodes)...)
		}
	}
	slices.Sort(nodes)
	if int64(a.State.Nodes.Len()-len(slices.Compact(nodes))) < kept {
		return model.Errorf(model.OverLimit, "it would not leave %s for interactive jobs (interactive_nodes)",
			model.Plural(kept, "node"))
	}
	return nil
}

// reservationCaps bounds what the jobs in a reservation may use of the resources that it has not reserved. Those
// jobs run in the reservation's queue, beyond the reach of the queue that admitted it. So they get none of what
// that queue limits in total, and at most its resources_max of the rest. Nor do they get what has a price, if a budget
// pays for the reservation instead of for them.
func (a Admitter) reservationCaps(r *model.Reservation) (caps resource.List) {
	reserved := r.OccupiedTotals().Amounts
	queue := a.State.Queues.Get(r.Charge.Queue)
	bound := func(name string, amount int64) {
		if d := a.State.Catalog.Definition(name); d.Counted() && reserved.Get(name) == 0 {
			caps = caps.With(resource.Number(name, d.Type, amount))
		}
	}
	for _, most := range queue.Max {
		bound(most.Name, most.Amount)
	}
	for _, pool := range queue.Available {
		bound(pool.Name, 0)
	}
	for limit := range queue.LimitsOn(r.Charge.Spec()) {
		if limit.AppliesTo == model.RunningJobs && limit.Max.Name != "" {
			bound(limit.Max.Name, 0)
		}
	}
	if spec := r.Charge.Spec(); a.State.PayerOf(spec.Account) != "" {
		for _, rate := range a.State.RatesFor(spec) {
			if rate.PerHour > 0 {
				bound(rate.Resource, 0)
			}
		}
	}
	return caps
}
