package model

// ImportedRun is a run of the batch system that Purser has replaced. It counts in reports, and in no budget.
type ImportedRun struct {
	// Job is the old system's id. With Started and Ended, it identifies the run.
	Job     string `json:"job"`
	Started Time   `json:"started"`
	Ended   Time   `json:"ended"`
	User    string `json:"user"`
	Group   string `json:"group,omitempty"`
	Account string `json:"account,omitempty"`
	Project string `json:"project,omitempty"`
	Queue   string `json:"queue,omitempty"`
	// Requeued is true if the run was not its job's last.
	Requeued     bool  `json:"requeued,omitempty"`
	Failed       bool  `json:"failed,omitempty"`
	WaitedMillis int64 `json:"waited_ms,omitempty"`
	// WallMillis leaves out the time for which the run was suspended.
	WallMillis int64 `json:"wall_ms,omitempty"`
	MemAsked   int64 `json:"mem_asked,omitempty"`
	// CPUMillis and MemUsed are nil if they were not measured.
	CPUMillis *int64      `json:"cpu_ms,omitempty"`
	MemUsed   *int64      `json:"mem_used,omitempty"`
	Price     Credits     `json:"price,omitempty"`
	Nodes     []NodeShare `json:"nodes"`
}
