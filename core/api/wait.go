package api

import "purser/core/model"

// WaitRequest is the body of POST /v1/jobs/wait. It is answered when the job has finished, or after half a minute.
type WaitRequest struct {
	Job model.JobRef `json:"job"`
	// Attach also ends the wait when an interactive job is ready for its client.
	Attach bool `json:"attach,omitempty"`
}

// WaitResponse is the response to POST /v1/jobs/wait.
type WaitResponse struct {
	Job JobStatus `json:"job"`
	// Endpoint is set for an interactive job that is ready for its client.
	Endpoint *AttachEndpoint `json:"door,omitempty"`
}

// AttachEndpoint is the address and the secret with which a client connects to a job's supervisor on a node.
type AttachEndpoint struct {
	// Address has no host part if the node is the head's own host.
	Address string `json:"address"`
	Secret  string `json:"secret"`
}

// Wait waits for a job to finish. The head answers after half a minute in any case, so check the job's state.
func (c *Client) Wait(wait WaitRequest) (WaitResponse, error) {
	return post[WaitResponse](c, "jobs/wait", wait)
}
