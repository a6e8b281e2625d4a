package api

import "purser/core/model"

// HookList is the response to GET /v1/hooks.
type HookList struct {
	Version string     `json:"version"`
	Loaded  model.Time `json:"loaded"`
	// Error is why the files on disk could not be loaded. The last good version stays in force.
	Error string `json:"error,omitempty"`
	// Handlers has the statistics of each handler. Those that run on nodes are summed over all connected nodes.
	Handlers []model.HookStats `json:"handlers"`
	// Outdated lists the nodes that have another version of the hooks, or are not connected.
	Outdated []NodeVersion `json:"outdated_nodes,omitempty"`
}

// NodeVersion is the version of the hooks that a node last reported, if it has reported one.
type NodeVersion struct {
	Node    string `json:"node"`
	Version string `json:"version,omitempty"`
	// Error is why the node cannot load the hooks.
	Error string `json:"error,omitempty"`
}

// HookTest is the body of POST /v1/hooks/test and /v1/hooks/replay.
type HookTest struct {
	// Set holds the hooks to try. The default is those in force.
	Set *model.HookSet `json:"set,omitempty"`
	// Submission is the job that a test tries them on.
	Submission *Submission `json:"submission,omitempty"`
	// A replay covers the jobs that were submitted at Since or later, starting from the job number From.
	Since model.Time `json:"since,omitempty"`
	From  int64      `json:"from,omitempty"`
}

// The verdicts of a DryRunResult. A job is rejected by a hook, and refused by the built-in checks.
const (
	Accepted = "accepted"
	Held     = "held"
	Rejected = "rejected"
	Refused  = "refused"
)

// DryRunResult is what would become of a submission.
type DryRunResult struct {
	// Verdict is "accepted", "held", "rejected" (by a hook) or "refused" (by the built-in checks).
	Verdict string `json:"verdict"`
	Reason  string `json:"reason,omitempty"`
	Queue   string `json:"queue"`
	// Steps is what the hooks and the routing queues would do to the job.
	Steps []TraceEntry `json:"steps,omitempty"`
	// Writes is what the hooks would write to their store.
	Writes []StoreWrite `json:"store,omitempty"`
	Log    []string     `json:"log,omitempty"`
}

// ReplayedJob is a past job that the hooks would treat differently.
type ReplayedJob struct {
	ID        model.JobID `json:"id"`
	Owner     string      `json:"owner"`
	Submitted model.Time  `json:"submitted"`
	// Then is what hooks did at the time.
	Then []TraceEntry `json:"then,omitempty"`
	DryRunResult
}

// Replay is one page of the response to POST /v1/hooks/replay.
type Replay struct {
	// Jobs counts the jobs that were replayed. Unjudged counts those among them that today's settings refuse
	// whatever the hooks do.
	Jobs      int           `json:"jobs"`
	Unjudged  int           `json:"unjudged"`
	Different []ReplayedJob `json:"different"`
	// Next is the "from" of the next page. It is left out on the last.
	Next int64 `json:"next,omitempty"`
}

// Hooks describes the hooks in force.
func (c *Client) Hooks() (HookList, error) { return get[HookList](c, "hooks") }

// TestHooks runs hooks on a submission, without submitting it.
func (c *Client) TestHooks(test HookTest) (DryRunResult, error) {
	return post[DryRunResult](c, "hooks/test", test)
}

// ReplayHooks runs hooks on past jobs, and returns one page of results.
func (c *Client) ReplayHooks(test HookTest) (Replay, error) {
	return post[Replay](c, "hooks/replay", test)
}
