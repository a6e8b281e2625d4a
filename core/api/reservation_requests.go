package api

import "purser/core/model"

// ReserveRequest is the body of POST /v1/reservations.
type ReserveRequest struct {
	Name string `json:"name,omitempty"`
	model.Window
	// Rule is an iCalendar recurrence, read in the time zone Zone.
	Rule string `json:"rule,omitempty"`
	Zone string `json:"zone,omitempty"`
	// A reservation takes either Resources, or the whole of some Nodes.
	Resources []model.ResourceText `json:"resources,omitempty"`
	Nodes     []string             `json:"nodes,omitempty"`
	// Account is the one that a user's reservation is charged to.
	Account string `json:"account,omitempty"`
	// Users, Groups and FromHosts are the access lists of the reservation's queue.
	Users     []string `json:"users,omitempty"`
	Groups    []string `json:"groups,omitempty"`
	FromHosts []string `json:"from_hosts,omitempty"`
	// ACL says which jobs may use a reservation of named nodes, which then has no queue.
	ACL *ReservationACL `json:"guests,omitempty"`
}

// ReserveResponse is the response to POST /v1/reservations.
type ReserveResponse struct {
	ID string `json:"id"`
	// Denied says why there is no room. It is empty if the reservation was made.
	Denied string `json:"denied,omitempty"`
	// Nodes lists what is reserved on each node.
	Nodes []NodeReservation `json:"plots,omitempty"`
	// Overlapping lists the jobs that already run on those nodes, and may last into the reservation.
	Overlapping []model.JobID `json:"overlapping,omitempty"`
}

// Warning returns a warning that names the overlapping jobs, or "" if there are none.
func (r ReserveResponse) Warning() string {
	const maxNamed = 20
	if len(r.Overlapping) == 0 {
		return ""
	}
	text := model.Plural(len(r.Overlapping), "job") + " may still run when it begins, and will not be stopped:"
	for _, id := range r.Overlapping[:min(len(r.Overlapping), maxNamed)] {
		text += " " + id.String()
	}
	return text
}

// UnreserveRequest is the body of POST /v1/reservations/delete.
type UnreserveRequest struct {
	ID string `json:"id"`
}

// Reservations lists the reservations, oldest first.
func (c *Client) Reservations() ([]ReservationStatus, error) {
	return get[[]ReservationStatus](c, "reservations")
}

// Reserve asks for a reservation.
func (c *Client) Reserve(reserve ReserveRequest) (ReserveResponse, error) {
	return post[ReserveResponse](c, "reservations", reserve)
}

// Unreserve deletes a reservation and its jobs.
func (c *Client) Unreserve(id string) error {
	_, err := post[struct{}](c, "reservations/delete", UnreserveRequest{id})
	return err
}
