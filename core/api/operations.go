package api

import (
	"io"
	"net/http"
	"time"
)

// BackupTime is the longest that a backup may take.
const BackupTime = 6 * time.Hour

// Backup takes a backup, and passes it to read. It waits for the head to be reachable, but does not retry the
// backup itself.
func (c *Client) Backup(read func(io.Reader) error) error {
	if _, err := c.Cluster(); err != nil {
		return err
	}
	slow := *c
	slow.RetryFor = BackupTime
	return slow.try(http.MethodGet, "backup", "", nil, read)
}

// Stop stops the leading head's daemon.
func (c *Client) Stop() error {
	_, err := post[struct{}](c, "server/stop", struct{}{})
	return err
}

// ProfileRequest is the body of POST /v1/profile. It asks for a CPU profile of the leading head over some seconds
// or, if those are left out, for a memory profile.
type ProfileRequest struct {
	Seconds int `json:"seconds,omitempty"`
}

// Profile is the response to POST /v1/profile. Its data is for go tool pprof.
type Profile struct {
	Data []byte `json:"data"`
}

// Audit is the response to GET /v1/audit. It counts what was checked, and lists any inconsistencies.
type Audit struct {
	Jobs        int      `json:"jobs"`
	Allocations int      `json:"allocations"`
	Nodes       int      `json:"nodes"`
	Findings    []string `json:"findings"`
}

// Audit has the head check its ledger against the jobs and the nodes.
func (c *Client) Audit() (Audit, error) { return get[Audit](c, "audit") }
