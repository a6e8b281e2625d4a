package settings

import (
	"slices"
	"strings"
	"time"

	"purser/core/api"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/sched"
	"purser/core/state"
)

// standingWeeks is how far ahead a weekly reservation has windows. They are renewed when half of that time is left.
const standingWeeks = 52

// addStanding adds a standing reservation, or replaces the one of the same name.
func (e *Editor) addStanding(standing api.StandingReservation) error {
	now := time.Now()
	acl := standing.ACL
	r := &model.Reservation{
		ID:      standing.Name + ".0.0",
		Name:    standing.Name,
		Owner:   e.author.User,
		Host:    e.author.Host,
		ACL:     (*model.ReservationACL)(&acl),
		Weekly:  api.ModelWeekly(standing.Weekly),
		Created: model.At(now),
	}
	if old := e.view.Reservations.Get(r.ID); old != nil {
		r.Created = old.Created
	}
	names := slices.Concat(acl.Users, acl.Groups, acl.Accounts, acl.Queues, acl.QoS)
	if !resource.ValidLabel(r.Name) || len(standing.Nodes) == 0 || slices.Contains(names, "") {
		return model.Errorf(model.BadValue,
			"it needs a valid name and at least one node, and its access lists may not contain an empty name")
	}
	for _, name := range names {
		if err := model.CheckText(name); err != nil {
			return err
		}
	}
	if err := r.Weekly.Check(); err != nil {
		return err
	}
	r.Windows = r.Weekly.Windows(now, standingWeeks)
	if len(r.Weekly) == 0 {
		r.Windows = []model.Window{{Start: min(r.Created, model.At(now)), End: r.Created.Plus(model.Endless)}}
	}
	for _, wanted := range standing.Nodes {
		_, node := e.node(wanted.Node)
		if node == nil || wanted.Cores < 0 || slices.Contains(model.ReservedNodeNames(r.Nodes), node.Name) {
			return model.Errorf(model.UnknownNode,
				"node %q is unknown or named twice, or its cores are negative", wanted.Node)
		}
		reserved := sched.WholeNode(node)
		if wanted.Cores > 0 {
			reserved.Amounts.Cores = wanted.Cores
			r.Partial = true
		}
		r.Nodes = append(r.Nodes, reserved)
	}
	slices.SortFunc(r.Nodes, func(a, b model.NodeReservation) int { return strings.Compare(a.Node, b.Node) })
	e.result.Standing = append(e.result.Standing, r)
	return nil
}

// RenewStanding returns an operation that gives new windows to a weekly reservation which is running out of them, or
// nil if none is. The state machine cannot work out the windows itself, because it knows no time zone.
func RenewStanding(view *state.State, now model.Time) *state.Configure {
	for r := range view.Reservations.Values() {
		if len(r.Weekly) > 0 && !r.Expired() && r.Windows[len(r.Windows)-1].End < now.Plus(standingWeeks/2*model.Week) {
			renewed := *r
			renewed.Windows = r.Weekly.Windows(now.Local(), standingWeeks)
			return &state.Configure{Read: view.Revisions, Standing: []*model.Reservation{&renewed}}
		}
	}
	return nil
}
