package api

import "purser/core/model"

// Alteration is the body of POST /v1/jobs/alter. What is left out stays as it is. With Queue, it is a move.
type Alteration struct {
	Job        model.JobRef   `json:"job"`
	Name       *string        `json:"name,omitempty"`
	Queue      *string        `json:"queue,omitempty"`
	Account    *string        `json:"account,omitempty"`
	Project    *string        `json:"project,omitempty"`
	Priority   *int           `json:"priority,omitempty"`
	NoRerun    *bool          `json:"no_rerun,omitempty"`
	NotBefore  *model.Time    `json:"not_before,omitempty"`
	Stdout     *string        `json:"stdout,omitempty"`
	Stderr     *string        `json:"stderr,omitempty"`
	Join       *string        `json:"join,omitempty"`
	Keep       *string        `json:"keep,omitempty"`
	Shell      *string        `json:"shell,omitempty"`
	MailPoints *string        `json:"mail_points,omitempty"`
	MailUsers  *string        `json:"mail_users,omitempty"`
	Discard    *string        `json:"discard,omitempty"`
	Extension  *string        `json:"extension,omitempty"`
	Group      *string        `json:"group,omitempty"`
	Umask      *int           `json:"umask,omitempty"`
	Exclusive  *bool          `json:"exclusive,omitempty"`
	StageIn    *[]model.Stage `json:"stage_in,omitempty"`
	StageOut   *[]model.Stage `json:"stage_out,omitempty"`
	// Parents replaces the dependencies.
	Parents *Parents `json:"parents,omitempty"`
	// Resources with an empty value are unset.
	Resources []model.ResourceText `json:"resources,omitempty"`
	Variables model.Environment    `json:"variables,omitempty"`
	Holds     *model.Holds         `json:"holds,omitempty"`
	SlotLimit *int                 `json:"slot_limit,omitempty"`
	Comment   *string              `json:"comment,omitempty"`
}

// Parents is what a job waits for.
type Parents struct {
	Depends []model.DependencyRef `json:"depends,omitempty"`
	Awaits  int                   `json:"awaits,omitempty"`
}

// HookList is the answer to GET /v1/hooks.
type HookList struct {
	Version string     `json:"version"`
	Loaded  model.Time `json:"loaded"`
	// Error is why the files on disk are not in force.
	Error string `json:"error,omitempty"`
	// Handlers on nodes have the counts of all the nodes that are connected.
	Handlers []model.HookStats `json:"handlers"`
	// Outdated nodes have another version, or are away.
	Outdated []NodeVersion `json:"outdated_nodes,omitempty"`
}

// NodeVersion is the version of the hooks that a node last reported, or empty.
type NodeVersion struct {
	Node    string `json:"node"`
	Version string `json:"version,omitempty"`
	// Error is why it cannot load them.
	Error string `json:"error,omitempty"`
}

// HookTest is the body of POST /v1/hooks/test and /v1/hooks/replay.
type HookTest struct {
	// Set is nil for the hooks in force.
	Set        *model.HookSet `json:"set,omitempty"`
	Submission *Submission    `json:"submission,omitempty"`
	// A replay has the jobs that were submitted since a time, from the number From on.
	Since model.Time `json:"since,omitempty"`
	From  int64      `json:"from,omitempty"`
}

// The verdicts of a Rehearsal. Hooks reject, and the built-in checks refuse.
const (
	Accepted = "accepted"
	Held     = "held"
	Rejected = "rejected"
	Refused  = "refused"
)

// Rehearsal is what would become of a submission.
type Rehearsal struct {
	Verdict string             `json:"verdict"`
	Reason  string             `json:"reason,omitempty"`
	Queue   string             `json:"queue"`
	Steps   []model.Step       `json:"steps,omitempty"`
	Writes  []model.StoreWrite `json:"store,omitempty"`
	Log     []string           `json:"log,omitempty"`
}

// Replayed is a past job that would fare differently.
type Replayed struct {
	ID        model.JobID `json:"id"`
	Owner     string      `json:"owner"`
	Submitted model.Time  `json:"submitted"`
	// Then is what hooks did at the time.
	Then []model.Step `json:"then,omitempty"`
	Rehearsal
}

// Replay is one page of the answer to a replay.
type Replay struct {
	// Jobs counts those that were replayed. Unjudged ones are among them: today's settings refuse them anyway.
	Jobs      int        `json:"jobs"`
	Unjudged  int        `json:"unjudged"`
	Different []Replayed `json:"different"`
	// Next is the From of the next page, or zero after the last.
	Next int64 `json:"next,omitempty"`
}

// Alter changes or moves a job.
func (c *Client) Alter(a Alteration) (Submitted, error) { return post[Submitted](c, "jobs/alter", a) }

// Hooks describes those in force.
func (c *Client) Hooks() (HookList, error) { return get[HookList](c, "hooks") }

// TestHooks submits nothing.
func (c *Client) TestHooks(test HookTest) (Rehearsal, error) {
	return post[Rehearsal](c, "hooks/test", test)
}

// ReplayHooks gives one page.
func (c *Client) ReplayHooks(test HookTest) (Replay, error) {
	return post[Replay](c, "hooks/replay", test)
}

// Stored lists the hooks' store.
func (c *Client) Stored() ([]model.StoreWrite, error) {
	return get[[]model.StoreWrite](c, "hooks/store")
}

// Store writes to it.
func (c *Client) Store(write model.StoreWrite) error {
	_, err := post[struct{}](c, "hooks/store", write)
	return err
}
