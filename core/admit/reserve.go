package admit

import (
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
	command, err := g.reserve(in, who, manager, request)
	return command, who.Doubt(err)
}

func (g Gate) reserve(in sched.Inputs, who model.Person, manager bool, request *api.Reserve) (*state.Reserve, error) {
	r := &model.Reservation{Name: request.Name, Owner: who.User, Host: who.Host, Rule: request.Rule, Guests: request.Guests}
	command := &state.Reserve{Settings: g.State.Revisions.Settings, Reservation: r}
	if err := g.checkRights(who, manager, request); err != nil {
		return nil, err
	}
	if err := checkReservation(request); err != nil {
		return nil, err
	}
	var err error
	if r.Windows, err = windows(request, in.Now); err != nil {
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
	given, err := g.parseReserved(request.Resources)
	if err != nil {
		return nil, err
	}
	job := &model.Spec{
		// A patient job is not refused for want of nodes. A reservation is denied for that.
		Options: model.Options{Name: "reservation", Group: who.Group, Account: request.Account, WorkDir: "/",
			Patient: true},
		Owner:      who.User,
		SubmitHost: who.Host,
		Given:      given.With(resource.Number(resource.Walltime, resource.Duration, r.Windows[0].Seconds())),
	}
	job.Chosen = job.Given.Names()
	if job.Account != "" {
		job.Chosen = append(job.Chosen, "account")
	}
	if !manager {
		return g.reserveAsJob(in, command, job, who)
	}
	completed, err := g.rules("").Complete(given, resource.Policy{Chunk: g.State.Server.Chunk})
	if err != nil {
		return nil, err
	}
	job.Request = completed.Request
	if err := g.checkNodeCount(job); err != nil {
		return nil, err
	}
	r.Resources, r.Request = job.Given, &job.Request
	r.Plots, command.Denied = sched.Confirm(in, r)
	return command, nil
}

func (g Gate) checkRights(who model.Person, manager bool, request *api.Reserve) error {
	switch {
	case !manager && (request.Nodes != nil || request.Guests != nil):
		return model.Errorf(model.Forbidden, "only a manager may reserve nodes by name")
	case !manager:
		return g.checkReserver(who)
	case request.Account != "":
		return model.Errorf(model.BadValue, "a manager's reservation is charged to no account")
	case g.State.Reservations.Len() >= maxReservations:
		return model.Errorf(model.TooLarge, "there are already %d reservations, which is the limit", maxReservations)
	}
	return nil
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
	return model.CheckText(strings.Join(append(all, request.Rule, request.Account), ","))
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

// parseReserved takes only the resources that say what to keep, and where.
func (g Gate) parseReserved(given []model.ResourceText) (resource.List, error) {
	list, err := g.parse(&model.Spec{}, given)
	if err != nil {
		return nil, err
	}
	for _, value := range list {
		if d := g.State.Catalog.Definition(value.Name); resource.Builtin(d.Name) && !resource.Locates(d.Name) {
			return nil, model.Errorf(model.BadValue, "%s has no meaning for a reservation", d.Name)
		}
	}
	return list, nil
}
