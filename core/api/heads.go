package api

import "purser/core/model"

// PolicyDigest has a hash of each part of the configuration on which the heads must agree.
type PolicyDigest struct {
	// Settings covers dialect, [scheduler] and [limits]. It and Hooks are empty once the heads share their policy.
	Settings string `json:"settings"`
	Hooks    string `json:"hooks"`
	// Limits covers [limits]. A head of the first release does not report it.
	Limits string `json:"limits,omitempty"`
	Zone   string `json:"time_zone"`
}

// Differences names the parts that both digests have, and that are not the same.
func (p PolicyDigest) Differences(other PolicyDigest) (parts []string) {
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }
	if differ(p.Settings, other.Settings) {
		parts = append(parts, "purser.toml (dialect, [scheduler] or [limits])")
	} else if differ(p.Limits, other.Limits) {
		parts = append(parts, "[limits]")
	}
	if differ(p.Hooks, other.Hooks) {
		parts = append(parts, "hooks")
	}
	if p.Zone != other.Zone {
		parts = append(parts, "time zone")
	}
	return parts
}

// HeadRole is a head's part in elections.
type HeadRole string

// The roles. A head is Joining until it has the whole log and history, and a Standby while it would be only the
// second voter.
const (
	Leader   HeadRole = "leader"
	Follower HeadRole = "follower"
	Joining  HeadRole = "joining"
	Standby  HeadRole = "standby"
	Leaving  HeadRole = "leaving"
)

// HeadHealth is what a head reports about itself.
type HeadHealth struct {
	Version string       `json:"version"`
	Policy  PolicyDigest `json:"policy"`
	// FilesDiffer is true if the head's files are not the cluster's policy. GET /v1/policy has the details.
	FilesDiffer bool `json:"files_differ,omitempty"`
	// Index is the index of the last log entry that the head has applied.
	Index uint64 `json:"index"`
	// Complete is true if its history and accounting files have no gap.
	Complete bool `json:"complete"`
	// Problem is what keeps the head from working, if anything does.
	Problem string `json:"trouble,omitempty"`
	// Format is the newest format of the log that its release can apply. FormatLevel is the one that the cluster
	// uses, which rises once every head knows a newer one. A head of the first release reports neither.
	Format      int `json:"format,omitempty"`
	FormatLevel int `json:"format_level,omitempty"`
	// ClockSkewMillis is by how many milliseconds the head's clock is ahead of that of the head which answers.
	ClockSkewMillis int64 `json:"ahead_ms"`
}

// HeadStatus is an entry of GET /v1/heads. Any head can answer that request, even while there is no leader.
type HeadStatus struct {
	Name    string   `json:"name"`
	Address string   `json:"address"`
	Role    HeadRole `json:"role"`
	Up      bool     `json:"up"`
	// LastReport is when the head last reported.
	LastReport model.Time `json:"heard,omitempty"`
	HeadHealth
}

// RemoveHeadRequest is the body of POST /v1/heads/remove.
type RemoveHeadRequest struct {
	Name string `json:"name"`
}

// Heads lists the heads.
func (c *Client) Heads() ([]HeadStatus, error) { return get[[]HeadStatus](c, "heads") }

// RemoveHead removes a head from the cluster. It returns once the head's role is Leaving.
func (c *Client) RemoveHead(name string) error {
	_, err := post[struct{}](c, "heads/remove", RemoveHeadRequest{name})
	return err
}
