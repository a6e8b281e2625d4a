package model

import (
	"slices"
	"sort"
	"strings"

	"purser/core/model/resource"
)

// Endless is the seconds that a reservation lasts if it is given no end.
const Endless = 200 * 365 * 86400

// Window is the time from Start up to, but not including, End.
type Window struct {
	Start Time `json:"start"`
	End   Time `json:"end"`
}

// Overlaps tells whether the two share a moment.
func (w Window) Overlaps(other Window) bool { return w.Start < other.End && other.Start < w.End }

// Seconds returns the window's length.
func (w Window) Seconds() int64 { return w.End.SecondsSince(w.Start) }

// ReservationACL says which jobs may use a reservation that has no queue. One match is enough.
type ReservationACL struct {
	Users    []string `json:"users,omitempty"`
	Groups   []string `json:"groups,omitempty"`
	Accounts []string `json:"accounts,omitempty"`
	Queues   []string `json:"queues,omitempty"`
	QoS      []string `json:"qos,omitempty"`
	// Walltime, if set, admits every job whose walltime is no longer.
	Walltime int64 `json:"walltime,omitempty"`
}

// Admits reports whether the ACL admits a job.
func (a *ReservationACL) Admits(spec *Spec) bool {
	return slices.Contains(a.Users, spec.Owner) ||
		slices.Contains(a.Groups, spec.Group) ||
		slices.Contains(a.Accounts, spec.Account) ||
		slices.Contains(a.Queues, spec.Queue) ||
		slices.Contains(a.QoS, spec.QoS()) ||
		spec.Walltime() > 0 && spec.Walltime() <= a.Walltime
}

// NodeReservation is the part of a reservation, or of a job's expected run, that lies on one node.
type NodeReservation struct {
	Node    string          `json:"node"`
	Amounts resource.Bundle `json:"amounts"`
	// WholeNode is the node's whole capacity, if a reservation keeps all other jobs off it.
	WholeNode resource.Bundle `json:"kept,omitzero" since:"3,optional"`
}

// ReservedNodeNames returns the name of each node.
func ReservedNodeNames(reserved []NodeReservation) (names []string) {
	for _, node := range reserved {
		names = append(names, node.Node)
	}
	return names
}

// Reservation keeps resources from other jobs for one or more windows of time.
type Reservation struct {
	// ID is such as R63, which is also the name of its queue. A reservation that has an ACL in place of a queue has
	// an id such as maint.0.
	ID      string `json:"id"`
	Name    string `json:"name,omitempty"`
	Owner   string `json:"owner"`
	Host    string `json:"host"`
	Created Time   `json:"created"`
	// Windows are those that have not ended, in order. Past is the number that have.
	Windows []Window `json:"windows"`
	Past    int      `json:"past,omitempty"`
	// Last is the latest window that has ended, or was cut short.
	Last Window `json:"last,omitzero"`
	// Rule is the recurrence from which the windows were made.
	Rule      string        `json:"rule,omitempty"`
	Resources resource.List `json:"resources,omitempty"`
	// Request is nil for a reservation of named nodes, which takes them whole whatever else is planned there.
	Request *resource.Request `json:"request,omitempty"`
	Nodes   []NodeReservation `json:"plots"`
	ACL     *ReservationACL   `json:"guests,omitempty"`
	// Partial is true if the reservation has an ACL, and leaves the rest of each node to other jobs.
	Partial bool `json:"partial,omitempty"`
	// Weekly, if set, is the pattern from which the head renews the windows for ever.
	Weekly Weekly `json:"weekly,omitempty"`
	// Open is true during a window.
	Open bool `json:"open,omitempty"`
	// Charge is nil for a manager's reservation, which counts against nobody.
	Charge *Charge `json:"charge,omitempty" since:"3"`
	// Bill has the terms of a user's reservation. It is nil if that has the default rates and no budget.
	Bill *Bill `json:"bill,omitempty" since:"3"`
}

// Charge says whose limits and fair share a user's reservation counts against. They are those of a job with the
// same request.
type Charge struct {
	User    string `json:"user"`
	Group   string `json:"group"`
	Account string `json:"account,omitempty"`
	Project string `json:"project,omitempty"`
	QoS     string `json:"qos,omitempty"`
	// Queue is the queue that would have run such a job.
	Queue string `json:"queue"`
}

// Spec returns a Spec with just the fields that limits look at.
func (c *Charge) Spec() *Spec {
	return &Spec{
		Owner:     c.User,
		Options:   Options{Group: c.Group, Account: c.Account, Project: c.Project, Queue: c.Queue},
		Resources: resource.List{{Name: resource.QoS, Type: resource.String, Text: c.QoS}},
	}
}

// CountsFor reports whether the reservation counts against an entity's limits.
func (c *Charge) CountsFor(entity Entity) bool {
	switch entity.Kind {
	case ByUser:
		return entity.Name == c.User
	case ByGroup:
		return entity.Name == c.Group
	case ByAccount:
		return entity.Name == c.Account
	case ByProject:
		return entity.Name == c.Project
	case ByQoS:
		return entity.Name == c.QoS
	}
	return entity.Kind == Overall
}

// Expired reports whether all the windows have ended. Such a reservation remains only until its jobs have gone.
func (r *Reservation) Expired() bool { return len(r.Windows) == 0 }

// Next returns the window that is open or comes next, or else the last.
func (r *Reservation) Next() Window {
	if r.Expired() {
		return r.Last
	}
	return r.Windows[0]
}

// Queue returns the name of the reservation's queue, or "" if it has an ACL instead.
func (r *Reservation) Queue() string { return textIf(r.ACL == nil, r.ID) }

// FullID adds the server's name, as OpenPBS does, unless the id is in Maui's form.
func (r *Reservation) FullID(server string) string { return r.ID + textIf(r.ACL == nil, "."+server) }

// Is tells whether an id, as it was typed, means this reservation.
func (r *Reservation) Is(id, server string) bool {
	host, longer := strings.CutPrefix(id, r.ID+".")
	return id == r.ID || longer && host != "" && SameHost(host, server)
}

// Due returns when the reservation next opens or closes, or zero if it is over.
func (r *Reservation) Due() Time {
	switch {
	case r.Expired():
		return 0
	case r.Open:
		return r.Windows[0].End
	}
	return r.Windows[0].Start
}

// Overlaps tells whether any window that has not ended shares a moment with w.
func (r *Reservation) Overlaps(w Window) bool {
	i := sort.Search(len(r.Windows), func(i int) bool { return r.Windows[i].End > w.Start })
	return i < len(r.Windows) && r.Windows[i].Overlaps(w)
}

// OccupiedTotals returns what the reservation counts for against limits during a window: one job, with all that it
// makes unavailable to others.
func (r *Reservation) OccupiedTotals() JobTotals {
	amounts := WithDefault(resource.Request{}, r.Request).ServerResources.With(resource.NodeCount, int64(len(r.Nodes)))
	for _, node := range r.Nodes {
		amounts = amounts.Plus(node.Amounts.Max(node.WholeNode), 1)
	}
	return JobTotals{Jobs: 1, Amounts: amounts}
}

// Total returns the resources that the reservation offers to its jobs.
func (r *Reservation) Total() resource.Bundle {
	total := WithDefault(resource.Request{}, r.Request).ServerResources
	for _, node := range r.Nodes {
		total = total.Plus(node.Amounts, 1)
	}
	return total
}
