package model

// Sample is how the cluster fared over some time. Cores and jobs are means over its readings, one a second.
type Sample struct {
	// At is when the time began.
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
	// Shares is the largest branches at the top of the tree of shares, at the end of the time.
	Shares []ShareUse `json:"shares,omitempty"`
}

// ShareUse is a branch's part of all use, after decay, and the part that its shares come to. Both are from 0 to 1.
type ShareUse struct {
	Name   string  `json:"name"`
	Used   float64 `json:"used"`
	Target float64 `json:"target"`
}

// Plus joins a later sample on.
func (s Sample) Plus(later Sample) Sample {
	if s.Readings == 0 {
		return later
	}
	weight := float64(later.Readings) / float64(s.Readings+later.Readings)
	mean := func(a, b float64) float64 { return a + (b-a)*weight }
	return Sample{s.At, s.Readings + later.Readings, mean(s.Cores, later.Cores), mean(s.CoresUsed, later.CoresUsed), mean(s.GPUs, later.GPUs), mean(s.GPUsUsed, later.GPUsUsed),
		mean(s.Queued, later.Queued), mean(s.Running, later.Running), s.Starts + later.Starts, s.Waited + later.Waited, max(s.LongestWait, later.LongestWait), later.Shares}
}
