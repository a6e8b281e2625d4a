package api

import (
	"purser/core/model"
	"purser/core/model/resource"
)

// MaxControlJobs is the most jobs in one ControlRequest.
const MaxControlJobs = 10_000

// ControlRequest is the body of POST /v1/jobs/delete, hold, release, signal, suspend, resume, rerun and message.
type ControlRequest struct {
	Jobs []model.JobRef `json:"jobs"`
	// Indices chooses among the members of each array.
	Indices resource.Set `json:"indices,omitempty"`
	// Holds says which holds to set or release. The default is the user hold.
	Holds   model.Holds `json:"holds,omitempty"`
	Force   bool        `json:"force,omitempty"`
	Message string      `json:"message,omitempty"`
	Signal  int         `json:"signal,omitempty"`
	// All adds every unfinished job that the caller may delete. The response has no entries for those.
	All bool `json:"all,omitempty"`
	// Users limits All to the jobs of these users. Only an operator may name another user.
	Users []string `json:"users,omitempty"`
	// Kill is a forced deletion that a job's owner may ask for. The job counts as killed by signal 9.
	Kill bool `json:"kill,omitempty"`
	// Grace is the seconds between TERM and KILL. Quiet deletions send no mail.
	Grace *int64 `json:"grace,omitempty"`
	Quiet bool   `json:"quiet,omitempty"`
	// Streams lists the output streams to which a message is written.
	Streams []model.Stream `json:"streams,omitempty"`
}

// ControlResponse has an entry for each job of a ControlRequest: null if the action succeeded, or else why it was
// refused.
type ControlResponse struct {
	Refusals []*model.Error `json:"refusals"`
}

// Control applies an action such as "delete" or "hold" to some jobs. A long list is sent as several requests.
func (c *Client) Control(action string, control ControlRequest) (resp ControlResponse, err error) {
	rest := control.Jobs
	for {
		count := min(len(rest), MaxControlJobs)
		part := control
		part.Jobs = rest[:count]
		rest = rest[count:]
		if len(rest) > 0 {
			part.All = false
			part.Users = nil
		}
		done, err := post[ControlResponse](c, "jobs/"+action, part)
		resp.Refusals = append(resp.Refusals, done.Refusals...)
		if err != nil || len(rest) == 0 {
			return resp, err
		}
	}
}

// RunRequest is the body of POST /v1/jobs/run.
type RunRequest struct {
	Job model.JobRef `json:"job"`
	// Nodes, if set, are the only nodes that the job may use.
	Nodes []string `json:"nodes,omitempty"`
}

// Run starts a job ahead of its turn.
func (c *Client) Run(run RunRequest) error {
	_, err := post[struct{}](c, "jobs/run", run)
	return err
}

// OrderRequest is the body of POST /v1/jobs/order.
type OrderRequest struct {
	Jobs [2]model.JobRef `json:"jobs"`
}

// Order exchanges the queue positions of two jobs.
func (c *Client) Order(order OrderRequest) error {
	_, err := post[struct{}](c, "jobs/order", order)
	return err
}
