package api

import "purser/core/model"

// Question is the body of POST /v1/why. It has a job or a submission.
type Question struct {
	Job        *model.JobRef `json:"job,omitempty"`
	Submission *Submission   `json:"submission,omitempty"`
	// NoSuggestions spares a search that takes seconds on a large cluster.
	NoSuggestions bool `json:"no_suggestions,omitempty"`
}

// Why is the answer to a Question.
type Why struct {
	Now model.Time `json:"now"`
	// Job is nil for a submission.
	Job *model.JobStatus `json:"job,omitempty"`
	model.Explanation
}

// Openings is the body of POST /v1/openings. It describes a new job; what is left out is the caller's, or the default.
type Openings struct {
	User    string `json:"user,omitempty"`
	Group   string `json:"group,omitempty"`
	Account string `json:"account,omitempty"`
	Queue   string `json:"queue,omitempty"`
}

// Opened is the answer to an Openings. Each node's are listed with the most cores first.
type Opened struct {
	User  string          `json:"user"`
	Group string          `json:"group"`
	Nodes []model.Opening `json:"nodes"`
}

// Run is the body of POST /v1/jobs/run.
type Run struct {
	Job model.JobRef `json:"job"`
	// Nodes, if set, are the only ones to use.
	Nodes []string `json:"nodes,omitempty"`
}

// Order is the body of POST /v1/jobs/order.
type Order struct {
	Jobs [2]model.JobRef `json:"jobs"`
}

// Reserve is the body of POST /v1/reservations.
type Reserve struct {
	Name string `json:"name,omitempty"`
	model.Window
	// Rule is an iCalendar recurrence, read in the time zone Zone.
	Rule string `json:"rule,omitempty"`
	Zone string `json:"zone,omitempty"`
	// It takes Resources, or else the whole of some Nodes.
	Resources []model.ResourceText `json:"resources,omitempty"`
	Nodes     []string             `json:"nodes,omitempty"`
	// Account is the one that a user's reservation is charged to.
	Account string `json:"account,omitempty"`
	// Users, Groups and FromHosts guard its queue. With Guests it has none.
	Users     []string      `json:"users,omitempty"`
	Groups    []string      `json:"groups,omitempty"`
	FromHosts []string      `json:"from_hosts,omitempty"`
	Guests    *model.Guests `json:"guests,omitempty"`
}

// Reserved is the answer to a Reserve.
type Reserved struct {
	ID string `json:"id"`
	// Denied says why there is no room. It is empty if the reservation was made.
	Denied string       `json:"denied,omitempty"`
	Plots  []model.Plot `json:"plots,omitempty"`
	// Overlapping jobs already run on its nodes, and may last into the reservation.
	Overlapping []model.JobID `json:"overlapping,omitempty"`
}

// Warning is empty unless jobs overlap.
func (r Reserved) Warning() string {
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

// Unreserve is the body of POST /v1/reservations/delete.
type Unreserve struct {
	ID string `json:"id"`
}

// Why explains a job or a submission.
func (c *Client) Why(question Question) (Why, error) { return post[Why](c, "why", question) }

// Openings lists what a new job could have at once.
func (c *Client) Openings(ask Openings) (Opened, error) { return post[Opened](c, "openings", ask) }

// FairShare gives the tree of shares.
func (c *Client) FairShare() (model.FairShare, error) { return get[model.FairShare](c, "fairshare") }

// Run starts a job ahead of its turn.
func (c *Client) Run(run Run) error {
	_, err := post[struct{}](c, "jobs/run", run)
	return err
}

// Order lets two jobs change places.
func (c *Client) Order(order Order) error {
	_, err := post[struct{}](c, "jobs/order", order)
	return err
}

// Reservations lists them all, oldest first.
func (c *Client) Reservations() ([]model.ReservationStatus, error) {
	return get[[]model.ReservationStatus](c, "reservations")
}

// Reserve asks for a reservation.
func (c *Client) Reserve(reserve Reserve) (Reserved, error) {
	return post[Reserved](c, "reservations", reserve)
}

// Unreserve deletes a reservation and its jobs.
func (c *Client) Unreserve(id string) error {
	_, err := post[struct{}](c, "reservations/delete", Unreserve{id})
	return err
}
