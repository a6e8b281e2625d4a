package api

import "purser/core/model"

// Policy is a digest of each thing on which the heads must agree.
type Policy struct {
	// Settings covers dialect, [scheduler] and [limits].
	Settings string `json:"settings"`
	Hooks    string `json:"hooks"`
	Zone     string `json:"time_zone"`
}

// Differences names the parts that are not the same.
func (p Policy) Differences(other Policy) (parts []string) {
	for i, same := range []bool{p.Settings == other.Settings, p.Hooks == other.Hooks, p.Zone == other.Zone} {
		if !same {
			parts = append(parts, []string{"purser.toml (dialect, [scheduler] or [limits])", "hooks", "time zone"}[i])
		}
	}
	return parts
}

// HeadRole is a head's part in elections.
type HeadRole string

// A head is Joining until it has all the log and history, and a Standby while it would be only the second voter.
const (
	Leader   HeadRole = "leader"
	Follower HeadRole = "follower"
	Joining  HeadRole = "joining"
	Standby  HeadRole = "standby"
	Leaving  HeadRole = "leaving"
)

// HeadHealth is what a head says of itself.
type HeadHealth struct {
	Version string `json:"version"`
	Policy  Policy `json:"policy"`
	// Index is that of the last log entry which it has applied.
	Index uint64 `json:"index"`
	// Complete is true if its history and accounting files have no gap.
	Complete bool `json:"complete"`
	// Trouble is what keeps it from its work.
	Trouble string `json:"trouble,omitempty"`
	// Ahead is by how many milliseconds its clock leads that of the head which answers.
	Ahead int64 `json:"ahead_ms"`
}

// HeadStatus is an entry of GET /v1/heads. A head answers that by itself while there is no leader.
type HeadStatus struct {
	Name    string     `json:"name"`
	Address string     `json:"address"`
	Role    HeadRole   `json:"role"`
	Up      bool       `json:"up"`
	Heard   model.Time `json:"heard,omitempty"`
	HeadHealth
}

// Removal is the body of POST /v1/heads/remove.
type Removal struct {
	Name string `json:"name"`
}

// Heads lists them.
func (c *Client) Heads() ([]HeadStatus, error) { return get[[]HeadStatus](c, "heads") }

// RemoveHead returns when the head is Leaving.
func (c *Client) RemoveHead(name string) error {
	_, err := post[struct{}](c, "heads/remove", Removal{name})
	return err
}
