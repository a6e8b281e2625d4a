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
	// User is the user who is taken to submit the job. The default is the caller. Only a manager may name another.
	User string `json:"user,omitempty"`
	// Event is the only event to try, apart from admit. By default a manager tries every event, and any other user
	// only admit. The events periodic and node_health need no submission.
	Event model.Event `json:"event,omitempty"`
	// Node is the node on which the job is taken to run. The default is the first that it could use.
	Node string `json:"node,omitempty"`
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
	// Verdict is "accepted", "held", "rejected" (by a hook) or "refused" (by the built-in checks). It is empty if the
	// test has no submission.
	Verdict string `json:"verdict"`
	Reason  string `json:"reason,omitempty"`
	Queue   string `json:"queue"`
	// Steps is what the hooks and the routing queues would do to the job.
	Steps []TraceEntry `json:"steps,omitempty"`
	// Writes is what the hooks would write to their store.
	Writes []StoreWrite `json:"store,omitempty"`
	Log    []string     `json:"log,omitempty"`
	// Handlers is what the handlers of the other events would do.
	Handlers []HandlerTrial `json:"handlers,omitempty"`
}

// HandlerTrial is what one handler of an event other than admit would do.
type HandlerTrial struct {
	Event model.Event `json:"event"`
	// Source is the handler's file and line.
	Source string `json:"place"`
	// Node is the node that the handler was taken to run on, if it is one that runs on nodes.
	Node string `json:"node,omitempty"`
	// Error is set if the handler failed.
	Error string `json:"error,omitempty"`
	// Effects has a phrase for each thing that the handler would do, such as "drain node01: bad disk".
	Effects []string `json:"effects,omitempty"`
	// Commands are the programs that the handler asked for. None was run, and each gave the status 127.
	Commands []string     `json:"commands,omitempty"`
	Writes   []StoreWrite `json:"store,omitempty"`
	Log      []string     `json:"log,omitempty"`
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
	// WithoutScript counts the jobs that could not be compared because a hook reads the script, which the history does
	// not keep.
	WithoutScript int `json:"without_script,omitempty"`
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
