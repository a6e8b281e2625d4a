package api

import "purser/core/model"

// Sample describes the cluster's load over an interval. Cores, GPUs and jobs are means of its readings, which are
// taken each second.
type Sample struct {
	// At is the start of the interval.
	At       model.Time `json:"at"`
	Readings int64      `json:"readings"`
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

// NewSamples converts the samples that the history keeps.
func NewSamples(samples []model.Sample) []Sample {
	return convertAll(samples, func(s model.Sample) Sample {
		return Sample{
			At:          s.At,
			Readings:    s.Readings,
			Cores:       s.Cores,
			CoresUsed:   s.CoresUsed,
			GPUs:        s.GPUs,
			GPUsUsed:    s.GPUsUsed,
			Queued:      s.Queued,
			Running:     s.Running,
			Starts:      s.Starts,
			Waited:      s.Waited,
			LongestWait: s.LongestWait,
			Shares:      convertAll(s.Shares, func(u model.ShareUse) ShareUse { return ShareUse(u) }),
		}
	})
}

// TrendQuery is the parameters of GET /v1/trends.
type TrendQuery struct {
	// Hours is how far to look back, up to 720. The default is 24.
	Hours int `json:"hours,omitempty"`
}

// Trends is the cluster's load over time, oldest first. A time when the head was down has no sample.
type Trends struct {
	Now model.Time `json:"now"`
	// Step is the milliseconds that each sample covers.
	Step    int64    `json:"step"`
	Samples []Sample `json:"samples"`
}
