package model

// Grouping is what a report has a row for.
type Grouping string

// As purser report --by takes them.
const (
	PerUser    Grouping = "user"
	PerGroup   Grouping = "group"
	PerAccount Grouping = "account"
	PerQueue   Grouping = "queue"
)

// UsageTotals sums up some runs. Times are seconds.
type UsageTotals struct {
	Name string `json:"name"`
	// Jobs and Failed count final runs, and Requeues the others.
	Jobs     int64 `json:"jobs"`
	Failed   int64 `json:"failed"`
	Requeues int64 `json:"requeues"`
	// Waited is from when each job was first free to start until its final run.
	Waited      float64 `json:"waited"`
	LongestWait float64 `json:"longest_wait"`
	// CoreTime and GPUTime count all that runs and users' reservations kept from others.
	CoreTime float64 `json:"core_time"`
	GPUTime  float64 `json:"gpu_time"`
	// UnusedTime is the part of CoreTime that reservations kept and no job had.
	UnusedTime float64 `json:"unused_time"`
	// CPUGranted is the CoreTime of the runs that were measured.
	CPUUsed    float64 `json:"cpu_used"`
	CPUGranted float64 `json:"cpu_granted"`
	// These are byte-seconds of the measured runs that asked for memory, each counted at its peak.
	MemUsed    float64 `json:"mem_used"`
	MemGranted float64 `json:"mem_granted"`
}

// Plus adds other's figures.
func (t UsageTotals) Plus(other UsageTotals) UsageTotals {
	t.Jobs += other.Jobs
	t.Failed += other.Failed
	t.Requeues += other.Requeues
	t.Waited += other.Waited
	t.LongestWait = max(t.LongestWait, other.LongestWait)
	t.CoreTime += other.CoreTime
	t.GPUTime += other.GPUTime
	t.UnusedTime += other.UnusedTime
	t.CPUUsed += other.CPUUsed
	t.CPUGranted += other.CPUGranted
	t.MemUsed += other.MemUsed
	t.MemGranted += other.MemGranted
	return t
}

// Waited is the milliseconds from when a job was first free to start until its run began.
func (j *Job) Waited() int64 {
	if j.Eligible == 0 {
		return 0
	}
	return int64(max(j.Started-j.Eligible, 0))
}
