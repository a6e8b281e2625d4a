package admit

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/teambition/rrule-go"

	"purser/core/api"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/sched"
	"purser/core/state"
)

const (
	maxOccurrences  = 1000
	maxReservations = 1000
	// lateStart is how many seconds ago a reservation may begin, because times are often given to the minute.
	lateStart = 60
)

// Reserve checks a request for a reservation, and looks for room.
func (g Gate) Reserve(in sched.Inputs, who model.Person, manager bool, request *api.Reserve) (*state.Reserve, error) {
	r := &model.Reservation{Name: request.Name, Owner: who.User, Host: who.Host, Rule: request.Rule, Guests: request.Guests}
	command := &state.Reserve{Settings: g.State.Revisions.Settings, Reservation: r}
	err := cmp.Or(g.checkReserver(who, manager, request), checkReservation(request))
	if err == nil {
		r.Windows, err = windows(request, in.Now)
	}
	if err != nil {
		return nil, err
	}
	command.Access = model.Access{Users: request.Users, Groups: request.Groups, Hosts: request.FromHosts}
	if a := &command.Access; len(a.Users) > 0 || len(a.Groups) == 0 {
		a.UserACL, a.Users = new(true), append(slices.Clip(a.Users), who.User)
	}
	if len(request.Groups) > 0 {
		command.Access.GroupACL, command.Access.Either = new(true), new(true)
	}
	if len(request.FromHosts) > 0 {
		command.Access.HostACL = new(true)
	}
	for _, queue := range model.Or(model.Guests{}, r.Guests).Queues {
		if g.State.Queues.Get(queue) == nil {
			return nil, model.Errorf(model.UnknownQueue, "there is no queue %q", queue)
		}
	}
	if request.Nodes != nil {
		r.Plots, err = g.wholePlots(request.Nodes)
		return command, err
	}
	if err := g.settleRequest(r, request.Resources, who, manager); err != nil {
		return nil, err
	}
	r.Plots, command.Denied = sched.Confirm(in, r)
	return command, nil
}

func (g Gate) checkReserver(who model.Person, manager bool, request *api.Reserve) error {
	server := g.State.Server
	list, refused := server.Reservers.Refuses(who)
	switch {
	case g.State.Reservations.Len() >= maxReservations:
		return model.Errorf(model.TooLarge, "there are already %d reservations, which is the limit", maxReservations)
	case manager:
		return nil
	case request.Nodes != nil || request.Guests != nil:
		return model.Errorf(model.Forbidden, "only a manager may reserve nodes by name")
	case !model.Or(true, server.Reservations):
		return model.Errorf(model.Forbidden, "the server has resv_enable = False")
	case refused:
		return model.Errorf(model.Forbidden, "the server's acl_resv_%s does not admit %s@%s", list, who.User, who.Host)
	}
	return g.checkPerson(who)
}

func checkReservation(request *api.Reserve) error {
	guests := model.Or(model.Guests{}, request.Guests)
	lists := slices.Concat(request.Users, request.Groups, request.FromHosts)
	switch {
	case request.Name != "" && !resource.ValidLabel(request.Name), request.Guests != nil && request.Name == "":
		return model.Errorf(model.BadValue, "%q is not a name: use letters, digits, _, . and -", request.Name)
	case request.Nodes != nil && len(request.Resources) > 0:
		return model.Errorf(model.BadValue, "a reservation names either nodes or resources")
	case request.Guests != nil && (request.Nodes == nil || len(lists) > 0):
		return model.Errorf(model.BadValue, "guests go with named nodes, and not with the access lists of a queue")
	}
	all := slices.Concat(lists, guests.Users, guests.Groups, guests.Accounts, guests.Queues, guests.QoS)
	if slices.Contains(all, "") {
		return model.Errorf(model.BadValue, "an access list has an empty name")
	}
	return model.CheckText(strings.Join(append(all, request.Rule), ","))
}

func windows(request *api.Reserve, now model.Time) ([]model.Window, error) {
	const lastYear = 9999
	first := model.Window{Start: request.Start, End: request.End}
	switch {
	case first.Start < now.Plus(-lateStart):
		return nil, model.Errorf(model.BadTime, "the start, %s, has passed", first.Start)
	case first.End <= max(first.Start, now) || first.End.Clock().Year() > lastYear:
		return nil, model.Errorf(model.BadTime, "the end must follow both the start and the present, and come before the year %d", lastYear+1)
	case request.Rule == "":
		return []model.Window{first}, nil
	}
	rule, err := parseRule(request)
	if err != nil {
		return nil, model.Errorf(model.BadRule, "%v", err)
	}
	var windows []model.Window
	next := rule.Iterator()
	for start, more := next(); more; start, more = next() {
		window := model.Window{Start: model.At(start), End: model.At(start) + first.End - first.Start}
		if len(windows) == maxOccurrences {
			return nil, model.Errorf(model.BadRule, "the rule gives more than the limit of %d occurrences", maxOccurrences)
		} else if len(windows) > 0 && window.Overlaps(windows[len(windows)-1]) {
			return nil, model.Errorf(model.BadTime, "each occurrence must end before the next begins")
		}
		windows = append(windows, window)
	}
	if len(windows) == 0 {
		return nil, model.Errorf(model.BadRule, "the rule gives no occurrence")
	}
	return windows, nil
}

// parseRule takes only the parts of a rule that cannot send the search on for ever.
func parseRule(request *api.Reserve) (*rrule.RRule, error) {
	zone, err := time.LoadLocation(request.Zone)
	if err != nil {
		return nil, err
	}
	text := strings.Trim(strings.ToUpper(strings.ReplaceAll(request.Rule, " ", "")), ";")
	for part := range strings.SplitSeq(text, ";") {
		name, value, _ := strings.Cut(part, "=")
		if !slices.Contains([]string{"FREQ", "INTERVAL", "COUNT", "UNTIL", "BYDAY", "BYHOUR"}, name) {
			return nil, model.Errorf(model.BadRule, "%q is not one of FREQ, INTERVAL, COUNT, UNTIL, BYDAY and BYHOUR", name)
		}
		// A date stands for the whole of its day.
		if name == "UNTIL" && !strings.Contains(value, "T") {
			text = strings.Replace(text, part, part+"T235959", 1)
		}
	}
	option, err := rrule.StrToROptionInLocation(text, zone)
	switch {
	case err != nil:
		return nil, err
	case option.Count <= 0 && option.Until.IsZero():
		return nil, model.Errorf(model.BadRule, "a COUNT or an UNTIL is required")
	case option.Interval > maxOccurrences || option.Freq > rrule.DAILY && len(option.Byhour) > 0 && option.Interval > 1:
		return nil, model.Errorf(model.BadRule, "INTERVAL is at most %d, and goes with BYHOUR only if FREQ is DAILY or longer", maxOccurrences)
	case slices.ContainsFunc(option.Byweekday, func(day rrule.Weekday) bool { return max(day.N(), -day.N()) > 4 }):
		return nil, model.Errorf(model.BadRule, "a day in BYDAY is counted from 1 to 4, or from -1 to -4")
	case option.Freq > rrule.HOURLY && len(option.Byhour)+len(option.Byweekday) > 0:
		return nil, model.Errorf(model.BadRule, "BYDAY and BYHOUR need a FREQ of HOURLY or longer")
	}
	option.Dtstart = request.Start.Clock().In(zone)
	return rrule.NewRRule(*option)
}

func (g Gate) wholePlots(lists []string) (plots []model.Plot, err error) {
	names, err := g.State.ChooseNodes(lists...)
	for _, name := range names {
		plots = append(plots, sched.WholePlot(g.State.Nodes.Get(name)))
	}
	return plots, err
}

func (g Gate) settleRequest(r *model.Reservation, given []model.ResourceText, who model.Person, manager bool) error {
	spec := &model.Spec{}
	list, err := g.parse(spec, given)
	if err != nil {
		return err
	}
	if spec.Request, err = g.build(list.WithChunkDefaults(g.State.Server.Chunk)); err != nil {
		return err
	}
	for _, value := range list {
		if d := g.State.Catalog.Definition(value.Name); resource.Builtin(d.Name) && !resource.Locates(d.Name) {
			return model.Errorf(model.BadValue, "%s has no meaning for a reservation", d.Name)
		}
	}
	spec.Resources = list.With(resource.Number(resource.Walltime, resource.Duration, r.Windows[0].Seconds()))
	r.Resources, r.Request = spec.Resources, &spec.Request
	if err := g.checkNodeCount(spec); err != nil || manager {
		return err
	}
	// Unlike an exclusive job, such a reservation can use every core of its nodes.
	whole := *spec
	whole.Request.AllCores = spec.Request.Exclusive
	return cmp.Or(g.checkReservedTime(r), g.checkAsJob(&whole, who))
}

func (g Gate) checkReservedTime(r *model.Reservation) error {
	limit, seconds := model.Or(model.DefaultReservedTime, g.State.Server.ReservedTime), int64(0)
	for _, other := range append(slices.Collect(g.State.Reservations.Values()), r) {
		for i := 0; other.Owner == r.Owner && i < len(other.Windows); i++ {
			seconds += other.Windows[i].Seconds()
		}
	}
	if seconds > limit {
		return model.Errorf(model.OverLimit, "the reservations of %s would last %s in all, and the server's max_resv_time is %s", r.Owner, resource.FormatDuration(seconds), resource.FormatDuration(limit))
	}
	return nil
}

// checkAsJob keeps a reservation from being a way round the queues or the hooks: one of them must be open to such a job.
func (g Gate) checkAsJob(spec *model.Spec, who model.Person) error {
	refusal := model.Errorf(model.Forbidden, "no queue admits %s@%s", who.User, who.Host)
	for queue := range g.State.Queues.Values() {
		if _, refused := queue.Refuses(who); refused || queue.Route || queue.Reserved || !queue.Enabled {
			continue
		}
		spec.Queue = queue.Name
		if refusal = cmp.Or(g.checkBounds(spec, "queue "+queue.Name, &model.Policy{Max: queue.Max}, &model.Policy{}),
			g.checkBounds(spec, "the server", &g.State.Server.Policy, &queue.Policy)); refusal != nil {
			continue
		}
		if refusal = g.askAsJob(spec.Resources, who, queue.Name); refusal == nil {
			break
		}
	}
	return refusal
}

// askAsJob heeds only the hooks' verdict, and none of their changes.
func (g Gate) askAsJob(resources resource.List, who model.Person, queue string) error {
	spec := &model.Spec{Options: model.Options{Name: "reservation", Queue: queue, Group: who.Group, WorkDir: "/"}, Owner: who.User, SubmitHost: who.Host,
		Given: resources, Chosen: resources.Names()}
	t := newTicket(Asker{Person: who}, &model.Job{Spec: spec, Phase: model.Pending, Created: g.Now, ID: model.PlainID(g.State.NextJob)})
	t.action, t.environment = reserving, model.Environment{}
	if len(g.Hooks.For(model.OnAdmit)) == 0 {
		return nil
	} else if err := g.settle(&t); err != nil {
		return err
	}
	t, err := g.consult(t)
	if err == nil && t.holds != 0 {
		return model.Errorf(model.Rejected, "%s", strings.TrimPrefix(t.comment, state.HeldBecause))
	}
	return err
}
