package api

import "purser/core/model"

// Authority describes the cluster's certificate authority, and what is left to do about it. It is the response to
// GET /v1/heads/authority and to POST /v1/heads/rotate.
type Authority struct {
	// Generation is 1 for the cluster's first authority, and rises with each rotation.
	Generation int `json:"generation"`
	// Fingerprint is as in a join token.
	Fingerprint string     `json:"fingerprint"`
	Rotated     model.Time `json:"rotated,omitempty"`
	// RemovedHeads have left the cluster with the key on their disks. A rotation is due if there are any.
	RemovedHeads []string `json:"removed_heads,omitempty"`
	// HeadsBehind and HostsBehind still trust an earlier authority.
	HeadsBehind []string `json:"heads_behind,omitempty"`
	HostsBehind []string `json:"hosts_behind,omitempty"`
	// HostsAway are not connected.
	HostsAway []string `json:"hosts_away,omitempty"`
	// JobsBehind still take tasks from whoever has an earlier authority's key. JobsInProgress is how many of them are
	// getting a new secret now. The others wait for a node, or were started by a release that cannot change it.
	JobsBehind     []string `json:"jobs_behind,omitempty"`
	JobsInProgress int      `json:"jobs_in_progress,omitempty"`
	// EndedTokens has the ids of the join tokens that the last rotation ended.
	EndedTokens []string `json:"ended_tokens,omitempty"`
	// Unenrolled are the agents of removed heads, which the last rotation shut out.
	Unenrolled []string `json:"unenrolled,omitempty"`
}

// Authority describes the cluster's certificate authority.
func (c *Client) Authority() (Authority, error) { return get[Authority](c, "heads/authority") }

// RotateAuthority replaces the cluster's certificate authority. It does not wait for the hosts to follow.
func (c *Client) RotateAuthority() (Authority, error) {
	return post[Authority](c, "heads/rotate", struct{}{})
}
