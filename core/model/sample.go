package model

// Sample describes the cluster's load over an interval. Cores, GPUs and jobs are means of its readings, which are
// taken each second.
type Sample struct {
	// At is the start of the interval.
	At       Time  `json:"at"`
	Readings int64 `json:"readings"`
	// Cores and GPUs are those of all the nodes.
	Cores     float64 `json:"cores"`
	CoresUsed float64 `json:"cores_used"`
	GPUs      float64 `json:"gpus"`
	GPUsUsed  float64 `json:"gpus_used"`
	Queued    float64 `json:"queued"`
	Running   float64 `json:"running"`
	// Starts counts the runs that began. Waited adds up their waits, in seconds.
	Starts      int64   `json:"starts"`
	Waited      float64 `json:"waited"`
	LongestWait float64 `json:"longest_wait"`
	// Shares lists the largest top-level branches of the fair share tree, at the end of the interval.
	Shares []ShareUse `json:"shares,omitempty"`
}

// ShareUse compares a branch's fraction of all usage, after decay, with its fair share. Both are from 0 to 1.
type ShareUse struct {
	Name   string  `json:"name"`
	Used   float64 `json:"used"`
	Target float64 `json:"target"`
}

// Plus merges the sample with the one that follows it.
func (s Sample) Plus(later Sample) Sample {
	if s.Readings == 0 {
		return later
	}
	weight := float64(later.Readings) / float64(s.Readings+later.Readings)
	mean := func(a, b float64) float64 { return a + (b-a)*weight }
	return Sample{
		At:          s.At,
		Readings:    s.Readings + later.Readings,
		Cores:       mean(s.Cores, later.Cores),
		CoresUsed:   mean(s.CoresUsed, later.CoresUsed),
		GPUs:        mean(s.GPUs, later.GPUs),
		GPUsUsed:    mean(s.GPUsUsed, later.GPUsUsed),
		Queued:      mean(s.Queued, later.Queued),
		Running:     mean(s.Running, later.Running),
		Starts:      s.Starts + later.Starts,
		Waited:      s.Waited + later.Waited,
		LongestWait: max(s.LongestWait, later.LongestWait),
		Shares:      later.Shares,
	}
}
