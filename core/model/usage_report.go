package model

import (
	"math"
	"time"
)

// Grouping says what each row of a usage report stands for.
type Grouping string

// The groupings, as purser report --by takes them.
const (
	PerUser    Grouping = "user"
	PerGroup   Grouping = "group"
	PerAccount Grouping = "account"
	PerQueue   Grouping = "queue"
	PerProject Grouping = "project"
	PerNode    Grouping = "node"
	PerMonth   Grouping = "month"
	PerDay     Grouping = "day"
)

// IsByTime reports whether the rows are months or days, and so depend on a time zone.
func (g Grouping) IsByTime() bool { return g == PerMonth || g == PerDay }

// MaxUTCOffsets bounds the changes of the clocks in a report's period. It is enough for 500 years.
const MaxUTCOffsets = 1000

// UTCOffset is how far a time zone's clocks are ahead of UTC, from some time until they next change.
type UTCOffset struct {
	From    Time  `json:"from"`
	Seconds int64 `json:"seconds"`
}

// UTCOffsets lists the offsets that a time zone has in a period, in order.
func UTCOffsets(zone *time.Location, period Window) (offsets []UTCOffset) {
	at := time.UnixMilli(int64(max(period.Start, 0))).In(zone)
	for {
		_, seconds := at.Zone()
		offsets = append(offsets, UTCOffset{From: At(at), Seconds: int64(seconds)})
		_, next := at.ZoneBounds()
		if next.IsZero() || At(next) >= period.End || len(offsets) == MaxUTCOffsets {
			return offsets
		}
		// On the last day of a leap year, ZoneBounds may give an end that has passed already.
		if !next.After(at) {
			next = at.Add(24 * time.Hour)
		}
		at = next
	}
}

// UsageTotals is one row of a usage report. Times are seconds.
type UsageTotals struct {
	Name string `json:"name"`
	// Jobs counts the final runs of jobs, and Failed those of them that failed. Requeues counts the other runs.
	Jobs     int64 `json:"jobs"`
	Failed   int64 `json:"failed"`
	Requeues int64 `json:"requeues"`
	// Waited adds up the time from when each job became eligible until its final run started.
	Waited      float64 `json:"waited"`
	LongestWait float64 `json:"longest_wait"`
	// CoreTime and GPUTime count all that runs and users' reservations made unavailable to others.
	CoreTime float64 `json:"core_time"`
	GPUTime  float64 `json:"gpu_time"`
	// UnusedTime is the part of CoreTime that reservations held and no job used.
	UnusedTime float64 `json:"unused_time"`
	// CPUUsed is the CPU time of the runs that were measured, and CPUGranted is their CoreTime.
	CPUUsed    float64 `json:"cpu_used"`
	CPUGranted float64 `json:"cpu_granted"`
	// MemUsed and MemGranted are byte-seconds of the measured runs that asked for memory. Each run's use is its
	// peak.
	MemUsed    float64 `json:"mem_used"`
	MemGranted float64 `json:"mem_granted"`
	// Price is the credits that the runs cost, and what reservations left unused.
	Price float64 `json:"price"`
}

// Plus returns the sum of two rows, under the name of the first.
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
	// Prices are whole millionths, so rounding keeps their sum exact.
	t.Price = math.Round((t.Price+other.Price)*float64(OneCredit)) / float64(OneCredit)
	return t
}

// Waited returns the milliseconds from when the job became eligible until its run started.
func (j *Job) Waited() int64 {
	if j.Eligible == 0 {
		return 0
	}
	return int64(max(j.Started-j.Eligible, 0))
}
