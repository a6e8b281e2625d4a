package api

import (
	"errors"
	"slices"

	"purser/core/model"
)

const (
	// MaxImportedRuns is the most runs in one ImportRuns.
	MaxImportedRuns = 1000
	// maxImportedAmount bounds the times of an imported run, and what it has on a node, so that no sum overflows.
	maxImportedAmount = 1 << 50
)

// ImportRuns is the body of POST /v1/import/runs. It adds runs of another batch system to the reports. A run replaces
// an earlier one with the same job, start and end.
type ImportRuns struct {
	// Runs has at most 1000 runs.
	Runs []ImportedRun `json:"runs"`
}

// ImportedRun is one run of another batch system.
type ImportedRun struct {
	// Job is the old system's id of the job.
	Job     string     `json:"job"`
	Started model.Time `json:"started"`
	Ended   model.Time `json:"ended"`
	User    string     `json:"user"`
	Group   string     `json:"group,omitempty"`
	Account string     `json:"account,omitempty"`
	Project string     `json:"project,omitempty"`
	Queue   string     `json:"queue,omitempty"`
	// Requeued is true if the run was not its job's last.
	Requeued     bool  `json:"requeued,omitempty"`
	Failed       bool  `json:"failed,omitempty"`
	WaitedMillis int64 `json:"waited_ms,omitempty"`
	// WallMillis leaves out the time for which the run was suspended.
	WallMillis int64 `json:"wall_ms,omitempty"`
	// MemAsked is the bytes of memory that the job requested.
	MemAsked int64 `json:"mem_asked,omitempty"`
	// CPUMillis and MemUsed are left out if they were not measured.
	CPUMillis *int64 `json:"cpu_ms,omitempty"`
	MemUsed   *int64 `json:"mem_used,omitempty"`
	// Price is in credits. No budget is charged.
	Price float64 `json:"price,omitempty"`
	// Nodes has at least one node. Its name is empty if it is not known.
	Nodes []ImportedNode `json:"nodes"`
}

// ImportedNode is what an imported run kept from others on one node.
type ImportedNode struct {
	Node  string  `json:"node"`
	Cores float64 `json:"cores,omitempty"`
	GPUs  float64 `json:"gpus,omitempty"`
	// Hourly is the price of all that was kept on the node, in credits for an hour.
	Hourly float64 `json:"hourly,omitempty"`
}

// Check returns an error if the head would refuse the run.
func (r *ImportedRun) Check() error {
	if r.Job == "" || r.User == "" || len(r.Nodes) == 0 {
		return errors.New("a run must have a job id, a user and a node")
	}
	if r.Ended < r.Started {
		return errors.New("a run cannot end before it starts")
	}
	names := []string{r.Job, r.User, r.Group, r.Account, r.Project, r.Queue}
	amounts := []float64{float64(r.Started), float64(r.Ended), float64(r.WaitedMillis), float64(r.WallMillis)}
	for _, node := range r.Nodes {
		names = append(names, node.Node)
		amounts = append(amounts, node.Cores, node.GPUs, node.Hourly)
	}
	for _, name := range names {
		if err := model.CheckText(name); err != nil {
			return err
		}
	}
	isOutOfRange := func(amount float64) bool { return amount < 0 || amount > maxImportedAmount }
	isNegative := min(r.MemAsked, model.WithDefault(0, r.CPUMillis), model.WithDefault(0, r.MemUsed)) < 0
	if slices.ContainsFunc(amounts, isOutOfRange) || isNegative || r.Price < 0 || r.Price > model.MaxCredits.Float() {
		return errors.New("a time, an amount or the price is negative or too large")
	}
	return nil
}

// Model converts a run that has passed Check.
func (r *ImportedRun) Model() model.ImportedRun {
	nodes := make([]model.NodeShare, len(r.Nodes))
	for i, node := range r.Nodes {
		nodes[i] = model.NodeShare(node)
	}
	return model.ImportedRun{
		Job:          r.Job,
		Started:      r.Started,
		Ended:        r.Ended,
		User:         r.User,
		Group:        r.Group,
		Account:      r.Account,
		Project:      r.Project,
		Queue:        r.Queue,
		Requeued:     r.Requeued,
		Failed:       r.Failed,
		WaitedMillis: r.WaitedMillis,
		WallMillis:   r.WallMillis,
		MemAsked:     r.MemAsked,
		CPUMillis:    r.CPUMillis,
		MemUsed:      r.MemUsed,
		Price:        model.CreditsOf(r.Price),
		Nodes:        nodes,
	}
}

// ImportRuns adds runs of another batch system to the reports.
func (c *Client) ImportRuns(request ImportRuns) error {
	_, err := post[struct{}](c, "import/runs", request)
	return err
}
