package model

import (
	"slices"
	"sort"
	"strconv"
	"strings"

	"purser/core/resource"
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

// Seconds is its length.
func (w Window) Seconds() int64 { return w.End.SecondsSince(w.Start) }

// Guests are the jobs that may use a reservation which has no queue. One match is enough.
type Guests struct {
	Users    []string `json:"users,omitempty"`
	Groups   []string `json:"groups,omitempty"`
	Accounts []string `json:"accounts,omitempty"`
	Queues   []string `json:"queues,omitempty"`
	QoS      []string `json:"qos,omitempty"`
	// Walltime, if set, lets in every job that asks for no more.
	Walltime int64 `json:"walltime,omitempty"`
}

// Include tells whether a job is among them.
func (g *Guests) Include(spec *Spec) bool {
	return slices.Contains(g.Users, spec.Owner) || slices.Contains(g.Groups, spec.Group) || slices.Contains(g.Accounts, spec.Account) ||
		slices.Contains(g.Queues, spec.Queue) || slices.Contains(g.QoS, spec.QoS()) || spec.Walltime() > 0 && spec.Walltime() <= g.Walltime
}

// Plot is the part of a reservation, or of a job's expected run, that lies on one node.
type Plot struct {
	Node    string          `json:"node"`
	Amounts resource.Bundle `json:"amounts"`
	// Kept is the node's whole capacity, if a reservation keeps all other jobs off it.
	Kept resource.Bundle `json:"kept,omitzero"`
}

// PlotNodes lists their nodes.
func PlotNodes(plots []Plot) (nodes []string) {
	for _, plot := range plots {
		nodes = append(nodes, plot.Node)
	}
	return nodes
}

// ExecVnode gives OpenPBS's form, such as (node01:ncpus=8)+(node02:ncpus=8).
func ExecVnode(plots []Plot) string {
	parts := make([]string, len(plots))
	for i, plot := range plots {
		parts[i] = "(" + plot.Node + ":ncpus=" + strconv.FormatInt(plot.Amounts.Cores, 10) + ")"
	}
	return strings.Join(parts, "+")
}

// Reservation keeps resources from other jobs for one or more windows of time.
type Reservation struct {
	// ID is such as R63, which is also the name of its queue, or such as maint.0 if it has Guests instead.
	ID      string `json:"id"`
	Name    string `json:"name,omitempty"`
	Owner   string `json:"owner"`
	Host    string `json:"host"`
	Created Time   `json:"created"`
	// Windows are those that have not ended, in order. Past is the number that have.
	Windows []Window `json:"windows"`
	Past    int      `json:"past,omitempty"`
	// Last is the latest that has ended, or was cut short.
	Last Window `json:"last,omitzero"`
	// Rule is the recurrence from which the windows were made.
	Rule      string        `json:"rule,omitempty"`
	Resources resource.List `json:"resources,omitempty"`
	// Request is nil for a reservation of named nodes, which takes them whole whatever else is planned there.
	Request *resource.Request `json:"request,omitempty"`
	Plots   []Plot            `json:"plots"`
	Guests  *Guests           `json:"guests,omitempty"`
	// Partial is true if it has Guests, and leaves what its plots do not name to other jobs.
	Partial bool `json:"partial,omitempty"`
	// Weekly, if set, is the pattern from which the head renews the windows for ever.
	Weekly Weekly `json:"weekly,omitempty"`
	// Open is true during a window.
	Open bool `json:"open,omitempty"`
	// Charge is nil for a manager's reservation, which counts against nobody.
	Charge *Charge `json:"charge,omitempty"`
}

// Charge is whom a user's reservation counts against: all that a job of the same request would have counted against.
type Charge struct {
	User    string `json:"user"`
	Group   string `json:"group"`
	Account string `json:"account,omitempty"`
	Project string `json:"project,omitempty"`
	QoS     string `json:"qos,omitempty"`
	// Queue is the one that would have run that job.
	Queue string `json:"queue"`
}

// Spec is as much of that job as limits look at.
func (c *Charge) Spec() *Spec {
	return &Spec{
		Owner:     c.User,
		Options:   Options{Group: c.Group, Account: c.Account, Project: c.Project, Queue: c.Queue},
		Resources: resource.List{{Name: resource.QoS, Type: resource.String, Text: c.QoS}},
	}
}

// CountsFor tells whether a party's limits count the reservation.
func (c *Charge) CountsFor(party Party) bool {
	switch party.Kind {
	case ByUser:
		return party.Name == c.User
	case ByGroup:
		return party.Name == c.Group
	case ByAccount:
		return party.Name == c.Account
	case ByProject:
		return party.Name == c.Project
	case ByQoS:
		return party.Name == c.QoS
	}
	return party.Kind == Overall
}

// Over reservations last only until their jobs have gone.
func (r *Reservation) Over() bool { return len(r.Windows) == 0 }

// Next is the window that is open or comes next, or else the last.
func (r *Reservation) Next() Window {
	if r.Over() {
		return r.Last
	}
	return r.Windows[0]
}

// Queue is empty for a reservation that has guests instead.
func (r *Reservation) Queue() string { return textIf(r.Guests == nil, r.ID) }

// FullID adds the server's name, as OpenPBS does, unless the id is in Maui's form.
func (r *Reservation) FullID(server string) string { return r.ID + textIf(r.Guests == nil, "."+server) }

// Is tells whether an id, as it was typed, means this reservation.
func (r *Reservation) Is(id, server string) bool {
	host, longer := strings.CutPrefix(id, r.ID+".")
	return id == r.ID || longer && host != "" && SameHost(host, server)
}

// Due is when it next opens or closes, or zero.
func (r *Reservation) Due() Time {
	switch {
	case r.Over():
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

// Kept is what it counts for during a window: one job, with all that it keeps from others.
func (r *Reservation) Kept() Tally {
	amounts := Or(resource.Request{}, r.Request).Tokens.With(resource.NodeCount, int64(len(r.Plots)))
	for _, plot := range r.Plots {
		amounts = amounts.Plus(plot.Amounts.Max(plot.Kept), 1)
	}
	return Tally{Jobs: 1, Amounts: amounts}
}

// Total is all that it offers its jobs by name.
func (r *Reservation) Total() resource.Bundle {
	total := Or(resource.Request{}, r.Request).Tokens
	for _, plot := range r.Plots {
		total = total.Plus(plot.Amounts, 1)
	}
	return total
}

// ReservationStatus is a reservation as the API reports it.
type ReservationStatus struct {
	Reservation
	Server string `json:"server"`
	// Access is that of its queue.
	Access Access `json:"access,omitzero"`
	// Degraded says which of its nodes it cannot count on, and why.
	Degraded string `json:"degraded,omitempty"`
}
