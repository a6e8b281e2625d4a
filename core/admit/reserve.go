package admit

import (
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/sched"
	"purser/core/state"
)

const (
	// maxOccurrences bounds the windows of one recurring reservation.
	maxOccurrences  = 1000
	maxReservations = 1000
	// lateStart is how many seconds ago a reservation may begin, because times are often given to the minute.
	lateStart = 60
)

// Reserve checks a request for a reservation, finds nodes for it and returns the operation that makes it. If there
// is no room, that is not an error: the operation's Denied says why.
func (a Admitter) Reserve(
	in sched.Inputs, who model.Identity, manager bool, request *api.ReserveRequest,
) (*state.Reserve, error) {
	command, err := a.reserve(in, who, manager, request)
	return command, who.OrLookupFailure(err)
}

func (a Admitter) reserve(
	in sched.Inputs, who model.Identity, manager bool, request *api.ReserveRequest,
) (*state.Reserve, error) {
	if err := a.checkReservationRights(who, manager, request); err != nil {
		return nil, err
	}
	if err := checkReservation(request); err != nil {
		return nil, err
	}
	windows, err := reservationWindows(request, in.Now)
	if err != nil {
		return nil, err
	}
	for _, queue := range model.WithDefault(api.ReservationACL{}, request.ACL).Queues {
		if a.State.Queues.Get(queue) == nil {
			return nil, a.State.UnknownQueueError(queue)
		}
	}
	r := &model.Reservation{
		Name:    request.Name,
		Owner:   who.User,
		Host:    who.Host,
		Windows: windows,
		Rule:    request.Rule,
		ACL:     (*model.ReservationACL)(request.ACL),
	}
	command := &state.Reserve{Settings: a.State.Revisions.Settings, Reservation: r, Access: queueAccess(who, request)}
	if request.Nodes != nil {
		r.Nodes, err = a.wholeNodes(request.Nodes)
		return command, err
	}
	given, err := a.parseReserved(request.Resources)
	if err != nil {
		return nil, err
	}
	job := equivalentJob(who, request.Account, given, windows[0])
	if !manager {
		return a.reserveAsJob(in, command, job, who)
	}
	completed, err := a.rules("").Complete(given, resource.Policy{Chunk: a.State.Server.Chunk})
	if err != nil {
		return nil, err
	}
	job.Request = completed.Request
	if err := a.checkNodeCount(job); err != nil {
		return nil, err
	}
	r.Resources = job.Explicit
	r.Request = &job.Request
	r.Nodes, command.Denied = sched.Confirm(in, r)
	return command, nil
}

// queueAccess returns the access lists of a reservation's queue. They admit its owner, unless only groups are named.
func queueAccess(owner model.Identity, request *api.ReserveRequest) model.Access {
	access := model.Access{Users: request.Users, Groups: request.Groups, Hosts: request.FromHosts}
	if len(request.Users) > 0 || len(request.Groups) == 0 {
		access.UserACL = new(true)
		access.Users = append(slices.Clip(request.Users), owner.User)
	}
	if len(request.Groups) > 0 {
		access.GroupACL = new(true)
		access.Either = new(true)
	}
	if len(request.FromHosts) > 0 {
		access.HostACL = new(true)
	}
	return access
}

// equivalentJob returns a job that asks for a reservation's resources, for the length of one window.
func equivalentJob(owner model.Identity, account string, given resource.List, window model.Window) *model.Spec {
	job := &model.Spec{
		Options:    model.Options{Name: "reservation", Group: owner.Group, Account: account, WorkDir: "/"},
		Owner:      owner.User,
		SubmitHost: owner.Host,
		Explicit:   given.With(resource.Number(resource.Walltime, resource.Duration, window.Seconds())),
	}
	// A lack of nodes must not be an error in admission: the scheduler denies the reservation for that.
	job.WaitIfUnrunnable = true
	job.SetByUser = job.Explicit.Names()
	if account != "" {
		job.SetByUser = append(job.SetByUser, "account")
	}
	return job
}

// checkReservationRights refuses a reservation that the caller may not make.
func (a Admitter) checkReservationRights(who model.Identity, manager bool, request *api.ReserveRequest) error {
	switch {
	case !manager && (request.Nodes != nil || request.ACL != nil):
		return model.Errorf(model.Forbidden, "only a manager may reserve nodes by name")
	case !manager:
		return a.checkMayReserve(who)
	case request.Account != "":
		return model.Errorf(model.BadValue, "a manager's reservation is not charged, so it cannot have an account")
	case a.State.Reservations.Len() >= maxReservations:
		return model.Errorf(model.TooLarge, "there are already %d reservations, which is the limit", maxReservations)
	}
	return nil
}

// checkReservation refuses a request whose fields are malformed, or do not go together.
func checkReservation(request *api.ReserveRequest) error {
	acl := model.WithDefault(api.ReservationACL{}, request.ACL)
	lists := slices.Concat(request.Users, request.Groups, request.FromHosts)
	switch {
	case request.Name != "" && !resource.ValidLabel(request.Name), request.ACL != nil && request.Name == "":
		return model.Errorf(model.BadValue, "%q is not a name: use letters, digits, _, . and -", request.Name)
	case request.Nodes != nil && len(request.Resources) > 0:
		return model.Errorf(model.BadValue, "a reservation needs either nodes or resources, but not both")
	case request.ACL != nil && (request.Nodes == nil || len(lists) > 0):
		return model.Errorf(model.BadValue,
			"a list of allowed jobs (acl) needs named nodes, and cannot be combined with a queue's access lists")
	}
	all := slices.Concat(lists, acl.Users, acl.Groups, acl.Accounts, acl.Queues, acl.QoS)
	if slices.Contains(all, "") {
		return model.Errorf(model.BadValue, "an access list has an empty name")
	}
	return model.CheckText(strings.Join(append(all, request.Rule, request.Account), ","))
}

// wholeNodes reserves the whole of each node that some lists name.
func (a Admitter) wholeNodes(lists []string) (nodes []model.NodeReservation, _ error) {
	names, err := a.State.ChooseNodes(lists...)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		nodes = append(nodes, sched.WholeNode(a.State.Nodes.Get(name)))
	}
	return nodes, nil
}

// parseReserved parses the resources of a reservation. It accepts only those that say what to reserve, and where.
func (a Admitter) parseReserved(given []model.ResourceText) (resource.List, error) {
	list, err := a.parseResources(&model.Spec{}, given)
	if err != nil {
		return nil, err
	}
	for _, value := range list {
		if d := a.State.Catalog.Definition(value.Name); !affectsScheduling(d.Name) {
			return nil, model.Errorf(model.BadValue, "%s has no meaning for a reservation", d.Name)
		}
	}
	return list, nil
}
