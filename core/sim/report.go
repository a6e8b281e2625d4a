package sim

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/bits"
	"slices"

	"purser/core/model"
)

// Report holds the figures of one replay. If two policies were compared, Summary is the second's, Baseline is the
// first's, and Change compares them. Times are in seconds.
type Report struct {
	Summary
	Input    Input    `json:"input"`
	Baseline *Summary `json:"baseline,omitempty"`
	Change   *Change  `json:"change,omitempty"`
}

// Input describes the workload.
type Input struct {
	Source  string      `json:"source"`
	Jobs    int         `json:"jobs"`
	Dropped []Exclusion `json:"dropped"`
	Notes   []string    `json:"notes"`
	// MeanWait is how long the jobs really waited, if the input records that.
	MeanWait *float64 `json:"recorded_mean_wait_s,omitempty"`
}

// Figures holds the statistics of a set of jobs that ran to their end.
type Figures struct {
	Jobs         int     `json:"jobs"`
	CoreHours    float64 `json:"core_hours"`
	MeanWait     float64 `json:"mean_wait_s"`
	MedianWait   float64 `json:"median_wait_s"`
	P95Wait      float64 `json:"p95_wait_s"`
	MaxWait      float64 `json:"max_wait_s"`
	MeanSlowdown float64 `json:"mean_bounded_slowdown"`
}

// Group holds the figures of one user, one queue, or one range of sizes or times.
type Group struct {
	Name string `json:"name"`
	Figures
	// Order is the position of a range among the others. It is zero for users and queues.
	Order int `json:"-"`
}

// Summary holds all the figures of one replay.
type Summary struct {
	Policy string `json:"policy"`
	Nodes  int64  `json:"nodes"`
	Cores  int64  `json:"cores"`
	Figures
	// Utilization is the fraction of all core time from Begin to End that jobs held.
	Utilization float64 `json:"utilization"`
	Begin       int64   `json:"begin"`
	End         int64   `json:"end"`
	Preemptions int     `json:"preemptions"`
	// CutShort counts the jobs that the policy gave less walltime than they needed.
	CutShort int         `json:"cut_short"`
	NotRun   []Exclusion `json:"not_run"`
	Notes    []string    `json:"notes"`

	ByUser    []Group `json:"by_user"`
	ByQueue   []Group `json:"by_queue"`
	BySize    []Group `json:"by_size"`
	ByRunTime []Group `json:"by_run_time"`
	ByWait    []Group `json:"by_wait"`

	Load []Sample `json:"-"`
}

// Change compares the jobs that ran in both replays. A difference of under a minute counts as none.
type Change struct {
	Sooner int `json:"jobs_sooner"`
	Later  int `json:"jobs_later"`
	Same   int `json:"jobs_same"`
	// Gains and Losses list the users whose mean wait falls and rises, by the size of the change in their total
	// wait.
	Gains  []UserChange `json:"gains"`
	Losses []UserChange `json:"losses"`
}

// UserChange is how one user's mean wait differs between two replays.
type UserChange struct {
	User   string  `json:"user"`
	Jobs   int     `json:"jobs"`
	Before float64 `json:"mean_wait_before_s"`
	After  float64 `json:"mean_wait_after_s"`
}

// NewReport builds the report for one result, or for two, of which the first is the baseline.
func NewReport(source string, w *Workload, results ...*Result) *Report {
	r := &Report{
		Summary: summarise(results[len(results)-1]),
		Input: Input{
			Source:  source,
			Jobs:    w.Size(),
			Dropped: w.Dropped.List(),
			Notes:   append([]string{}, w.Notes...),
		},
	}
	var waited, known float64
	for _, job := range results[0].Jobs {
		if job.Run.Waited >= 0 {
			waited += seconds(job.Run.Waited)
			known++
		}
	}
	if known > 0 {
		r.Input.MeanWait = new(round(waited / known))
	}
	if len(results) > 1 {
		r.Baseline = new(summarise(results[0]))
		r.Change = compare(results[0], results[1])
	}
	return r
}

func seconds(t model.Time) float64 { return float64(t) / 1000 }

// round rounds to four decimal places.
func round(x float64) float64 { return math.Round(x*1e4) / 1e4 }

func summarise(r *Result) Summary {
	s := Summary{Policy: r.Name, Nodes: r.Nodes, Cores: r.Cores, Preemptions: r.Preemptions, Notes: r.Notes}
	var ran []*JobResult
	var notRun Exclusions
	begin := r.Load[0].At
	end := begin
	for i := range r.Jobs {
		job := &r.Jobs[i]
		end = max(end, job.End)
		if job.NotRunReason != "" {
			notRun.Add(job.ID(), job.NotRunReason)
		} else if job.countsInFigures() {
			ran = append(ran, job)
		}
		if job.End != 0 && job.Ran < job.Run.Length {
			s.CutShort++
		}
	}
	s.Figures = figuresOf(ran)
	s.NotRun = notRun.List()
	s.Begin = int64(begin / 1000)
	s.End = int64(end / 1000)
	s.Load = r.Load
	if end > begin && r.Cores > 0 {
		busy, _ := MeanLoad(r.Load, model.Window{Start: begin, End: end})
		s.Utilization = round(busy / float64(r.Cores))
	}
	s.ByUser = groupBy(ran, func(f *JobResult) (string, int) { return f.Job.User, 0 })
	s.ByQueue = groupBy(ran, func(f *JobResult) (string, int) { return f.Queue, 0 })
	s.BySize = groupBy(ran, func(f *JobResult) (string, int) { return sizeClass(f.Cores) })
	s.ByRunTime = groupBy(ran, func(f *JobResult) (string, int) { return timeClass(f.Ran) })
	s.ByWait = groupBy(ran, func(f *JobResult) (string, int) { return timeClass(f.Wait()) })
	return s
}

// MeanLoad returns the mean number of busy cores, and of waiting jobs, during a window.
func MeanLoad(load []Sample, w model.Window) (busy, waiting float64) {
	byTime := func(s Sample, at model.Time) int { return cmp.Compare(s.At, at) }
	after, _ := slices.BinarySearchFunc(load, w.Start+1, byTime)
	for i := max(after-1, 0); i < len(load) && load[i].At < w.End; i++ {
		until := w.End
		if i+1 < len(load) {
			until = min(until, load[i+1].At)
		}
		part := float64(until-max(load[i].At, w.Start)) / float64(w.End-w.Start)
		busy += part * float64(load[i].Busy)
		waiting += part * float64(load[i].Waiting)
	}
	return busy, waiting
}

func figuresOf(jobs []*JobResult) Figures {
	if len(jobs) == 0 {
		return Figures{}
	}
	waits := make([]float64, len(jobs))
	var waited, slowdown, coreSeconds float64
	for i, job := range jobs {
		waits[i] = seconds(job.Wait())
		waited += waits[i]
		slowdown += job.Slowdown()
		coreSeconds += seconds(job.Ran) * float64(job.Cores)
	}
	slices.Sort(waits)
	n := float64(len(jobs))
	percentile := func(percent int) float64 { return waits[(len(waits)*percent+99)/100-1] }
	return Figures{
		Jobs:         len(jobs),
		CoreHours:    round(coreSeconds / 3600),
		MeanWait:     round(waited / n),
		MedianWait:   percentile(50),
		P95Wait:      percentile(95),
		MaxWait:      percentile(100),
		MeanSlowdown: round(slowdown / n),
	}
}

// groupBy groups jobs by the name that class gives them. Groups are sorted by their order, and then by core hours,
// the most first.
func groupBy(jobs []*JobResult, class func(*JobResult) (name string, order int)) []Group {
	members := map[Group][]*JobResult{}
	for _, job := range jobs {
		var g Group
		g.Name, g.Order = class(job)
		members[g] = append(members[g], job)
	}
	groups := []Group{}
	for g, jobs := range members {
		g.Figures = figuresOf(jobs)
		groups = append(groups, g)
	}
	slices.SortFunc(groups, func(a, b Group) int {
		return cmp.Or(a.Order-b.Order, cmp.Compare(b.CoreHours, a.CoreHours), cmp.Compare(a.Name, b.Name))
	})
	return groups
}

// sizeClass returns the name and the position of the range that a number of cores falls in. Each range ends at a
// power of two.
func sizeClass(cores int64) (name string, order int) {
	power := bits.Len64(uint64(cores - 1))
	if power < 2 {
		return fmt.Sprint(cores), power + 1
	}
	return fmt.Sprintf("%d-%d", 1<<(power-1)+1, 1<<power), power + 1
}

// timeClass returns the name and the position of the range that a duration falls in.
func timeClass(t model.Time) (name string, order int) {
	bounds := [...]int64{60, 600, 3600, 4 * 3600, 12 * 3600, model.Day}
	names := [...]string{"under 1m", "1m-10m", "10m-1h", "1h-4h", "4h-12h", "12h-1d", "1d or more"}
	i, _ := slices.BinarySearch(bounds[:], int64(t/1000)+1)
	return names[i], i + 1
}

// compare compares the waits of the jobs that ran in both replays of one workload.
func compare(before, after *Result) *Change {
	const threshold = 60 // In seconds. A smaller difference counts as none.
	c := &Change{Gains: []UserChange{}, Losses: []UserChange{}}
	// Before and After hold sums here. They are divided into means below.
	totals := map[string]UserChange{}
	for i := range before.Jobs {
		old := &before.Jobs[i]
		next := &after.Jobs[i]
		if !old.countsInFigures() || !next.countsInFigures() {
			continue
		}
		difference := seconds(next.Wait() - old.Wait())
		switch {
		case difference <= -threshold:
			c.Sooner++
		case difference >= threshold:
			c.Later++
		default:
			c.Same++
		}
		total := totals[old.Job.User]
		total.User = old.Job.User
		total.Jobs++
		total.Before += seconds(old.Wait())
		total.After += seconds(next.Wait())
		totals[total.User] = total
	}
	largestFirst := func(a, b UserChange) int {
		return cmp.Or(cmp.Compare(math.Abs(b.After-b.Before), math.Abs(a.After-a.Before)), cmp.Compare(a.User, b.User))
	}
	for _, user := range slices.SortedFunc(maps.Values(totals), largestFirst) {
		user.Before = round(user.Before / float64(user.Jobs))
		user.After = round(user.After / float64(user.Jobs))
		if user.After <= user.Before-threshold {
			c.Gains = append(c.Gains, user)
		} else if user.After >= user.Before+threshold {
			c.Losses = append(c.Losses, user)
		}
	}
	return c
}
