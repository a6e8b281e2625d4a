package admit

import (
	"reflect"
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/resource"
	"purser/core/sched"
	"purser/core/state"
)

// The last reservations are for managers alone, so that users cannot keep them from booking maintenance.
const (
	reservationsForUsers = 900
	reservationsPerUser  = 50
)

// checkReserver says whether an ordinary user may make one more reservation.
func (g Gate) checkReserver(who model.Person) error {
	server := g.State.Server
	if !model.Or(false, server.Reservations) {
		return model.Errorf(model.Forbidden, "only a manager may reserve, unless the site sets resv_enable = true")
	}
	if list, refused := server.Reservers.Refuses(who); refused {
		return model.Errorf(model.Forbidden, "the server's acl_resv_%s does not admit %s@%s", list, who.User, who.Host)
	}
	if err := g.checkPerson(who); err != nil {
		return err
	}
	if n := len(g.reservationsOf(who.User)); n >= reservationsPerUser {
		return model.Errorf(model.TooLarge, "%s already has %d reservations, and the limit for one user is %d",
			who.User, n, reservationsPerUser)
	}
	if n := g.State.Reservations.Len(); n >= reservationsForUsers {
		return model.Errorf(model.TooLarge,
			"there are already %d reservations, and past %d only a manager may make one",
			n, reservationsForUsers)
	}
	return nil
}

func (g Gate) reservationsOf(user string) (own []*model.Reservation) {
	for r := range g.State.Reservations.Values() {
		if r.Owner == user {
			own = append(own, r)
		}
	}
	return own
}

func (g Gate) checkReservedTime(r *model.Reservation) error {
	var seconds int64
	for _, own := range append(g.reservationsOf(r.Owner), r) {
		for _, window := range own.Windows {
			seconds += window.Seconds()
		}
	}
	if limit := model.Or(model.DefaultReservedTime, g.State.Server.ReservedTime); seconds > limit {
		return model.Errorf(model.OverLimit,
			"the reservations of %s would last %s in all, and the server's max_resv_time is %s",
			r.Owner, resource.FormatDuration(seconds), resource.FormatDuration(limit))
	}
	return nil
}

// reserveAsJob admits a user's reservation as it would a job of the same request, so that it is no way round the
// queues, the hooks or the limits. The first queue that would run that job will do.
func (g Gate) reserveAsJob(in sched.Inputs, asked *state.Reserve, job *model.Spec,
	who model.Person) (*state.Reserve, error) {
	if err := g.checkReservedTime(asked.Reservation); err != nil {
		return nil, err
	}
	var refusal error
	var previous, denied *state.Reserve
	for _, queue := range g.queuesOpenTo(who) {
		command, err := g.admitAsJob(asked, job, who, queue)
		if err == nil {
			findRoom(in, command, previous)
			previous = command
			if command.Denied != "" {
				denied = command
				continue
			}
			err = g.checkKept(command.Reservation)
		}
		if err == nil {
			command.Caps = g.capsOf(command.Reservation)
			return command, nil
		}
		if refusal == nil {
			refusal = err
		}
	}
	switch {
	case denied != nil && refusal != nil:
		denied.Denied += "; in another queue, " + refusal.Error()
		return denied, nil
	case denied != nil:
		return denied, nil
	case refusal != nil:
		return nil, refusal
	}
	return nil, model.Errorf(model.Forbidden, "no queue admits %s@%s", who.User, who.Host)
}

// findRoom searches afresh only if the request differs from that of the previous queue.
func findRoom(in sched.Inputs, command, previous *state.Reserve) {
	r := command.Reservation
	if previous != nil && reflect.DeepEqual(r.Request, previous.Reservation.Request) {
		r.Plots, command.Denied = previous.Reservation.Plots, previous.Denied
		return
	}
	r.Plots, command.Denied = sched.Confirm(in, r)
}

// queuesOpenTo lists the queues that someone may submit to, the default one first.
func (g Gate) queuesOpenTo(who model.Person) (names []string) {
	for queue := range g.State.Queues.Values() {
		_, refused := queue.Refuses(who)
		switch {
		case refused, queue.Reserved, !queue.Enabled, model.Or(false, queue.FromRouteOnly):
		case queue.Name == g.State.Server.DefaultQueue:
			names = slices.Insert(names, 0, queue.Name)
		default:
			names = append(names, queue.Name)
		}
	}
	return names
}

// admitAsJob gives a copy of the command, with the request as the defaults and the hooks have left it.
func (g Gate) admitAsJob(asked *state.Reserve, spec *model.Spec, who model.Person,
	name string) (*state.Reserve, error) {
	job := &model.Job{ID: model.PlainID(g.State.NextJob), Spec: spec, Phase: model.Pending, Created: g.Now}
	t := newTicket(Asker{Person: who}, job)
	t.action, t.environment = reserving, model.Environment{}
	t, err := g.enter(t, name)
	if err != nil {
		return nil, err
	}
	command, r := *asked, *asked.Reservation
	queue, seconds := g.State.Queues.Get(t.spec.Queue), r.Windows[0].Seconds()
	switch walltime := t.spec.Walltime(); {
	case t.holds != 0:
		return nil, model.Errorf(model.Rejected, "%s", strings.TrimPrefix(t.comment, state.HeldBecause))
	case walltime > 0 && walltime < seconds:
		return nil, model.Errorf(model.Rejected, "the site's policy gives such a job only %s",
			resource.FormatDuration(walltime))
	case queue.Route || queue.Reserved || !queue.Started:
		return nil, model.Errorf(model.QueueDisabled, "queue %s would not run such a job now", queue.Name)
	case g.hasTiedNodes(queue.Name):
		return nil, model.Errorf(model.Forbidden,
			"queue %s runs only on its own nodes, which users cannot reserve", queue.Name)
	}
	r.Resources = t.spec.Resources.With(resource.Number(resource.Walltime, resource.Duration, seconds))
	r.Request = &t.spec.Request
	r.Charge = &model.Charge{User: who.User, Group: t.spec.Group, Account: t.spec.Account, Project: t.spec.Project,
		QoS: t.spec.QoS(), Queue: queue.Name}
	command.Reservation = &r
	return &command, nil
}

func (g Gate) hasTiedNodes(queue string) bool {
	for node := range g.State.Nodes.Values() {
		if node.Queue == queue {
			return true
		}
	}
	return false
}

// checkKept applies the limits, once it is known which nodes a reservation would have and how much of them.
func (g Gate) checkKept(r *model.Reservation) error {
	if err := g.checkInteractiveNodes(r); err != nil {
		return err
	}
	return g.State.CheckReservation(r)
}

// checkInteractiveNodes keeps users' reservations off as many nodes as are kept for interactive jobs.
func (g Gate) checkInteractiveNodes(r *model.Reservation) error {
	kept := model.Or(0, g.State.Server.InteractiveNodes)
	if kept == 0 {
		return nil
	}
	nodes := model.PlotNodes(r.Plots)
	for other := range g.State.ReservedIn(state.Scope{}) {
		if slices.ContainsFunc(other.Windows, r.Overlaps) {
			nodes = append(nodes, model.PlotNodes(other.Plots)...)
		}
	}
	slices.Sort(nodes)
	if int64(g.State.Nodes.Len()-len(slices.Compact(nodes))) < kept {
		return model.Errorf(model.OverLimit, "it would not leave %s for interactive jobs (interactive_nodes)",
			model.Plural(kept, "node"))
	}
	return nil
}

// capsOf bounds what the jobs in a reservation may have of the resources that it does not keep. They run in another
// queue than the one that admitted it, so they may have none of what that limits, and only its
// resources_max of the rest.
func (g Gate) capsOf(r *model.Reservation) (caps resource.List) {
	kept, queue := r.Kept().Amounts, g.State.Queues.Get(r.Charge.Queue)
	bound := func(name string, amount int64) {
		if d := g.State.Catalog.Definition(name); d.Counted() && kept.Get(name) == 0 {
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
		if limit.Census == model.RunningJobs && limit.Most.Name != "" {
			bound(limit.Most.Name, 0)
		}
	}
	return caps
}
