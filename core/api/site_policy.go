package api

import (
	"fmt"

	"purser/core/model"
)

// SitePolicy is the part of the configuration that all heads share.
type SitePolicy struct {
	// Version is the number of the version. It is ignored in a request.
	Version int64         `json:"version,omitempty"`
	Dialect model.Dialect `json:"dialect"`
	// Scheduler is the text of a purser.toml that has only the [scheduler] table.
	Scheduler string `json:"scheduler"`
	// Hooks has all the files of the hooks directory.
	Hooks model.HookSet `json:"hooks"`
}

// PolicyStatus is the response to GET /v1/policy.
type PolicyStatus struct {
	// Versions are those that the cluster keeps, oldest first. The last is in force. There are none until every head
	// has been upgraded from the first release.
	Versions []PolicyVersion `json:"versions"`
	// Heads has an entry for each head that is up.
	Heads []PolicyFiles `json:"heads"`
}

// PolicyVersion describes one version of the policy.
type PolicyVersion struct {
	Version int64      `json:"version"`
	At      model.Time `json:"at"`
	By      string     `json:"by"`
	What    string     `json:"what"`
}

// PolicyFiles says how one head's files compare with the cluster's policy.
type PolicyFiles struct {
	Head string `json:"head"`
	// Dir is the head's configuration directory.
	Dir string `json:"dir"`
	// Version is the one with which the head has compared its files.
	Version int64 `json:"version"`
	// Differences names the first few keys and files that differ. It is empty if none does.
	Differences string `json:"differences,omitempty"`
	// SettingsError and HooksError say why an edit of purser.toml, or of the hooks, has not been published.
	SettingsError string `json:"settings_error,omitempty"`
	HooksError    string `json:"hooks_error,omitempty"`
}

// Problems has a sentence for each way in which the files are not the cluster's policy.
func (f PolicyFiles) Problems() (problems []string) {
	for _, reason := range []string{f.SettingsError, f.HooksError} {
		if reason != "" {
			problems = append(problems, "an edit on "+f.Head+" is not published: "+reason)
		}
	}
	if f.Differences != "" {
		problems = append(problems,
			fmt.Sprintf("the files on %s differ from version %d of the policy in %s", f.Head, f.Version, f.Differences))
	}
	return problems
}

// RollbackRequest is the body of POST /v1/policy/rollback.
type RollbackRequest struct {
	Version int64 `json:"version"`
}

// PublishResponse is the response to a request that changes the policy.
type PublishResponse struct {
	// Version is the one that is now in force.
	Version int64 `json:"version"`
	// Changes names the first few changes. It is empty if the policy was as requested already.
	Changes string `json:"changes,omitempty"`
}

// PolicyStatus lists the versions of the policy, and compares each head's files with the one in force.
func (c *Client) PolicyStatus() (PolicyStatus, error) { return get[PolicyStatus](c, "policy") }

// SitePolicy returns the policy in force.
func (c *Client) SitePolicy() (SitePolicy, error) { return get[SitePolicy](c, "policy/files") }

// PublishPolicy replaces the whole policy.
func (c *Client) PublishPolicy(policy SitePolicy) (PublishResponse, error) {
	return post[PublishResponse](c, "policy/files", policy)
}

// RollBackPolicy publishes an earlier version of the policy again.
func (c *Client) RollBackPolicy(version int64) (PublishResponse, error) {
	return post[PublishResponse](c, "policy/rollback", RollbackRequest{Version: version})
}
