package api

import (
	"io"
	"net/http"
	"time"

	"purser/core/model"
)

// BackupTime bounds the taking of a backup.
const BackupTime = 6 * time.Hour

// TokenStatus is an entry of GET /v1/tokens.
type TokenStatus struct {
	ID      string     `json:"id"`
	Role    model.Role `json:"role"`
	By      string     `json:"by"`
	Created model.Time `json:"created"`
	Expires model.Time `json:"expires"`
	// Hosts are those that have joined with it.
	Hosts []string `json:"hosts"`
}

// Revocation is the body of POST /v1/tokens/revoke. Token is an id, or a whole token.
type Revocation struct {
	Token string `json:"token"`
}

// Reboot is the body of POST /v1/nodes/reboot. Nodes has names, ranges and :PROPERTY.
type Reboot struct {
	Nodes  []string `json:"nodes"`
	Cancel bool     `json:"cancel,omitempty"`
}

// Rebooting is its answer.
type Rebooting struct {
	Nodes []string `json:"nodes"`
}

// Tokens lists those that can be used.
func (c *Client) Tokens() ([]TokenStatus, error) { return get[[]TokenStatus](c, "tokens") }

// Revoke ends a token.
func (c *Client) Revoke(token string) (TokenStatus, error) {
	return post[TokenStatus](c, "tokens/revoke", Revocation{token})
}

// Reboot returns once the request is recorded.
func (c *Client) Reboot(r Reboot) (Rebooting, error) { return post[Rebooting](c, "nodes/reboot", r) }

// Changes lists the latest changes of settings, oldest first.
func (c *Client) Changes() ([]model.ChangeRecord, error) {
	return get[[]model.ChangeRecord](c, "changes")
}

// Backup hands one to a reader. It is not tried again.
func (c *Client) Backup(read func(io.Reader) error) error {
	if _, err := c.Cluster(); err != nil {
		return err
	}
	patient := *c
	patient.Patience = BackupTime
	return patient.try(http.MethodGet, "backup", "", nil, read)
}

// Report is the body of POST /v1/report. It covers the runs that ended at From or later, and before To.
type Report struct {
	By   model.Grouping `json:"by"`
	From model.Time     `json:"from"`
	To   model.Time     `json:"to"`
	// User, if it is set, narrows it to theirs.
	User string `json:"user,omitempty"`
}

// Reported is its answer.
type Reported struct {
	Rows []model.UsageTotals `json:"rows"`
	// Only is the User, or the caller if they may not see other users' jobs.
	Only string `json:"only,omitempty"`
}

// Report sums up usage.
func (c *Client) Report(r Report) (Reported, error) { return post[Reported](c, "report", r) }

// Stop ends the head's daemon.
func (c *Client) Stop() error {
	_, err := post[struct{}](c, "server/stop", struct{}{})
	return err
}

// Profiling is the body of POST /v1/profile. It asks where the leader spends the next Seconds or, for none, its memory.
type Profiling struct {
	Seconds int `json:"seconds,omitempty"`
}

// Profile is its answer. Data is for go tool pprof.
type Profile struct {
	Data []byte `json:"data"`
}
