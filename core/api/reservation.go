package api

import (
	"purser/core/model"
	"purser/core/model/resource"
)

// Reservation keeps resources from other jobs for one or more windows of time.
type Reservation struct {
	// ID is such as R63, which is also the name of its queue. A reservation that has an ACL in place of a queue has
	// an id such as maint.0.
	ID      string     `json:"id"`
	Name    string     `json:"name,omitempty"`
	Owner   string     `json:"owner"`
	Host    string     `json:"host"`
	Created model.Time `json:"created"`
	// Windows are those that have not ended, in order. Past is the number that have.
	Windows []model.Window `json:"windows"`
	Past    int            `json:"past,omitempty"`
	// Last is the latest window that has ended, or was cut short.
	Last model.Window `json:"last,omitzero"`
	// Rule is the recurrence from which the windows were made.
	Rule      string        `json:"rule,omitempty"`
	Resources resource.List `json:"resources,omitempty"`
	// Request is left out for a reservation of named nodes, which takes them whole whatever else is planned there.
	Request *resource.Request `json:"request,omitempty"`
	// Nodes lists what is reserved on each node.
	Nodes []NodeReservation `json:"plots"`
	// ACL says which jobs may use a reservation that has no queue.
	ACL *ReservationACL `json:"guests,omitempty"`
	// Partial is true if it has an ACL, and leaves the rest of its nodes to other jobs.
	Partial bool `json:"partial,omitempty"`
	// Weekly, if set, is the pattern from which the head renews the windows for ever.
	Weekly []WeeklyWindow `json:"weekly,omitempty"`
	// Open is true during a window.
	Open bool `json:"open,omitempty"`
	// Charge is left out for a manager's reservation, which counts against nobody.
	Charge *Charge `json:"charge,omitempty"`
	// Bill is left out unless a user's reservation has a budget, or other rates than the default ones.
	Bill *Bill `json:"bill,omitempty"`
}

// NodeReservation is the part of a reservation, or of a job's expected run, that lies on one node.
type NodeReservation struct {
	Node    string          `json:"node"`
	Amounts resource.Bundle `json:"amounts"`
	// WholeNode is the node's whole capacity, if a reservation keeps all other jobs off it.
	WholeNode resource.Bundle `json:"kept,omitzero"`
}

// ReservationACL says which jobs may use a reservation that has no queue. One match is enough.
type ReservationACL struct {
	Users    []string `json:"users,omitempty"`
	Groups   []string `json:"groups,omitempty"`
	Accounts []string `json:"accounts,omitempty"`
	Queues   []string `json:"queues,omitempty"`
	QoS      []string `json:"qos,omitempty"`
	// Walltime, if set, admits every job whose walltime is at most this many seconds.
	Walltime int64 `json:"walltime,omitempty"`
}

// WeeklyWindow is a part of each week, in seconds on the clock from Sunday at midnight. It may end in the next week.
type WeeklyWindow struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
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

// NewReservation converts the model's reservation.
func NewReservation(r *model.Reservation) Reservation {
	return Reservation{
		ID:        r.ID,
		Name:      r.Name,
		Owner:     r.Owner,
		Host:      r.Host,
		Created:   r.Created,
		Windows:   r.Windows,
		Past:      r.Past,
		Last:      r.Last,
		Rule:      r.Rule,
		Resources: r.Resources,
		Request:   r.Request,
		Nodes:     NewNodeReservations(r.Nodes),
		ACL:       (*ReservationACL)(r.ACL),
		Partial:   r.Partial,
		Weekly:    NewWeekly(r.Weekly),
		Open:      r.Open,
		Charge:    (*Charge)(r.Charge),
		Bill:      newBill(r.Bill),
	}
}

// Model converts the reservation to the model's.
func (r *Reservation) Model() *model.Reservation {
	return &model.Reservation{
		ID:        r.ID,
		Name:      r.Name,
		Owner:     r.Owner,
		Host:      r.Host,
		Created:   r.Created,
		Windows:   r.Windows,
		Past:      r.Past,
		Last:      r.Last,
		Rule:      r.Rule,
		Resources: r.Resources,
		Request:   r.Request,
		Nodes:     ModelNodeReservations(r.Nodes),
		ACL:       (*model.ReservationACL)(r.ACL),
		Partial:   r.Partial,
		Weekly:    ModelWeekly(r.Weekly),
		Open:      r.Open,
		Charge:    (*model.Charge)(r.Charge),
		Bill:      r.Bill.model(),
	}
}

// Expired is true of a reservation that has no window left. It lasts until its jobs have gone.
func (r *Reservation) Expired() bool { return len(r.Windows) == 0 }

// Next returns the window that is open or comes next, or else the last.
func (r *Reservation) Next() model.Window { return r.Model().Next() }

// NewNodeReservations converts the model's node reservations.
func NewNodeReservations(nodes []model.NodeReservation) []NodeReservation {
	return convertAll(nodes, func(n model.NodeReservation) NodeReservation { return NodeReservation(n) })
}

// ModelNodeReservations converts node reservations to the model's.
func ModelNodeReservations(nodes []NodeReservation) []model.NodeReservation {
	return convertAll(nodes, func(n NodeReservation) model.NodeReservation { return model.NodeReservation(n) })
}

// NewWeekly converts the model's weekly pattern.
func NewWeekly(weekly model.Weekly) []WeeklyWindow {
	return convertAll(weekly, func(w model.WeeklyWindow) WeeklyWindow { return WeeklyWindow(w) })
}

// ModelWeekly converts a weekly pattern to the model's.
func ModelWeekly(weekly []WeeklyWindow) model.Weekly {
	return convertAll(weekly, func(w WeeklyWindow) model.WeeklyWindow { return model.WeeklyWindow(w) })
}

// ReservationStatus is a reservation as the API reports it.
type ReservationStatus struct {
	Reservation
	Server string `json:"server"`
	// Access holds the access lists of the reservation's queue.
	Access Access `json:"access,omitzero"`
	// Degraded says which of the reserved nodes are unavailable, and why.
	Degraded string `json:"degraded,omitempty"`
}

// Queue returns the name of the reservation's queue. It is empty for one that has an ACL instead.
func (r *Reservation) Queue() string { return r.Model().Queue() }

// FullID returns the id as the commands print it.
func (r *Reservation) FullID(server string) string { return r.Model().FullID(server) }

// Is tells whether an id, as it was typed, means this reservation.
func (r *Reservation) Is(id, server string) bool { return r.Model().Is(id, server) }
