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

// Report is the figures of one trial or, with Baseline and Change, of the second of two. Times are seconds.
type Report struct {
	Summary
	Input    Input    `json:"input"`
	Baseline *Summary `json:"baseline,omitempty"`
	Change   *Change  `json:"change,omitempty"`
}

// Input describes the workload.
type Input struct {
	Source  string   `json:"source"`
	Jobs    int      `json:"jobs"`
	Dropped []Loss   `json:"dropped"`
	Notes   []string `json:"notes"`
	// MeanWait is what the jobs really waited, if the input says.
	MeanWait *float64 `json:"recorded_mean_wait_s,omitempty"`
}

// Figures are of some jobs that ran to their end.
type Figures struct {
	Jobs         int     `json:"jobs"`
	CoreHours    float64 `json:"core_hours"`
	MeanWait     float64 `json:"mean_wait_s"`
	MedianWait   float64 `json:"median_wait_s"`
	P95Wait      float64 `json:"p95_wait_s"`
	MaxWait      float64 `json:"max_wait_s"`
	MeanSlowdown float64 `json:"mean_bounded_slowdown"`
}

// Group is the jobs of one user, queue or class.
type Group struct {
	Name string `json:"name"`
	Figures
	// Order is the place of a class among the others.
	Order int `json:"-"`
}

// Summary is all that is told of one trial.
type Summary struct {
	Policy string `json:"policy"`
	Nodes  int64  `json:"nodes"`
	Cores  int64  `json:"cores"`
	Figures
	// Utilization is the part of all core time from Begin to End that jobs held.
	Utilization float64 `json:"utilization"`
	Begin       int64   `json:"begin"`
	End         int64   `json:"end"`
	Preemptions int     `json:"preemptions"`
	// CutShort counts the jobs that the policy gave less walltime than they needed.
	CutShort int      `json:"cut_short"`
	NotRun   []Loss   `json:"not_run"`
	Notes    []string `json:"notes"`

	ByUser    []Group `json:"by_user"`
	ByQueue   []Group `json:"by_queue"`
	BySize    []Group `json:"by_size"`
	ByRunTime []Group `json:"by_run_time"`
	ByWait    []Group `json:"by_wait"`

	Load []Sample `json:"-"`
}

// Change compares the jobs that ran in both trials. A difference of under a minute is none.
type Change struct {
	Sooner int `json:"jobs_sooner"`
	Later  int `json:"jobs_later"`
	Same   int `json:"jobs_same"`
	// Gains and Losses begin with the users whose jobs together differ most.
	Gains  []Shift `json:"gains"`
	Losses []Shift `json:"losses"`
}

// Shift is how one user's mean wait changes.
type Shift struct {
	User   string  `json:"user"`
	Jobs   int     `json:"jobs"`
	Before float64 `json:"mean_wait_before_s"`
	After  float64 `json:"mean_wait_after_s"`
}

// NewReport takes one result or two.
func NewReport(source string, w *Workload, results ...*Result) *Report {
	r := &Report{Summary: summarise(results[len(results)-1]), Input: Input{Source: source, Jobs: w.Size(), Dropped: w.Dropped.List(), Notes: append([]string{}, w.Notes...)}}
	var waited, known float64
	for _, fate := range results[0].Fates {
		if fate.Run.Waited >= 0 {
			waited, known = waited+seconds(fate.Run.Waited), known+1
		}
	}
	if known > 0 {
		r.Input.MeanWait = new(round(waited / known))
	}
	if len(results) > 1 {
		r.Baseline, r.Change = new(summarise(results[0])), compare(results[0], results[1])
	}
	return r
}

func seconds(t model.Time) float64 { return float64(t) / 1000 }

func round(x float64) float64 { return math.Round(x*1e4) / 1e4 }

func summarise(r *Result) Summary {
	s := Summary{Policy: r.Name, Nodes: r.Nodes, Cores: r.Cores, Preemptions: r.Preemptions, Notes: r.Notes}
	var ran []*Fate
	var lost Losses
	begin := r.Load[0].At
	end := begin
	for i := range r.Fates {
		fate := &r.Fates[i]
		if end = max(end, fate.End); fate.Lost != "" {
			lost.Add(fate.ID(), fate.Lost)
		} else if fate.counts() {
			ran = append(ran, fate)
		}
		if fate.End != 0 && fate.Ran < fate.Run.Length {
			s.CutShort++
		}
	}
	s.Figures, s.NotRun, s.Begin, s.End, s.Load = figuresOf(ran), lost.List(), int64(begin/1000), int64(end/1000), r.Load
	if end > begin && r.Cores > 0 {
		busy, _ := MeanLoad(r.Load, model.Window{Start: begin, End: end})
		s.Utilization = round(busy / float64(r.Cores))
	}
	s.ByUser = groupBy(ran, func(f *Fate) (string, int) { return f.Job.User, 0 })
	s.ByQueue = groupBy(ran, func(f *Fate) (string, int) { return f.Queue, 0 })
	s.BySize = groupBy(ran, func(f *Fate) (string, int) { return sizeClass(f.Cores) })
	s.ByRunTime = groupBy(ran, func(f *Fate) (string, int) { return timeClass(f.Ran) })
	s.ByWait = groupBy(ran, func(f *Fate) (string, int) { return timeClass(f.Wait()) })
	return s
}

// MeanLoad is the cores that were busy, and the jobs that waited, on average in a window.
func MeanLoad(load []Sample, w model.Window) (busy, waiting float64) {
	after, _ := slices.BinarySearchFunc(load, w.Start+1, func(s Sample, at model.Time) int { return cmp.Compare(s.At, at) })
	for i := max(after-1, 0); i < len(load) && load[i].At < w.End; i++ {
		until := w.End
		if i+1 < len(load) {
			until = min(until, load[i+1].At)
		}
		part := float64(until-max(load[i].At, w.Start)) / float64(w.End-w.Start)
		busy, waiting = busy+part*float64(load[i].Busy), waiting+part*float64(load[i].Waiting)
	}
	return busy, waiting
}

func figuresOf(fates []*Fate) Figures {
	if len(fates) == 0 {
		return Figures{}
	}
	waits := make([]float64, len(fates))
	var waited, slowdown, coreSeconds float64
	for i, fate := range fates {
		waits[i] = seconds(fate.Wait())
		waited, slowdown, coreSeconds = waited+waits[i], slowdown+fate.Slowdown(), coreSeconds+seconds(fate.Ran)*float64(fate.Cores)
	}
	slices.Sort(waits)
	n := float64(len(fates))
	percentile := func(percent int) float64 { return waits[(len(waits)*percent+99)/100-1] }
	return Figures{len(fates), round(coreSeconds / 3600), round(waited / n), percentile(50), percentile(95), percentile(100), round(slowdown / n)}
}

// groupBy puts classes in their order, and otherwise the heaviest users of the cluster first.
func groupBy(fates []*Fate, class func(*Fate) (name string, order int)) []Group {
	members := map[Group][]*Fate{}
	for _, fate := range fates {
		var g Group
		g.Name, g.Order = class(fate)
		members[g] = append(members[g], fate)
	}
	groups := []Group{}
	for g, fates := range members {
		g.Figures = figuresOf(fates)
		groups = append(groups, g)
	}
	slices.SortFunc(groups, func(a, b Group) int {
		return cmp.Or(a.Order-b.Order, cmp.Compare(b.CoreHours, a.CoreHours), cmp.Compare(a.Name, b.Name))
	})
	return groups
}

// sizeClass ends each class at a power of two.
func sizeClass(cores int64) (name string, order int) {
	power := bits.Len64(uint64(cores - 1))
	if power < 2 {
		return fmt.Sprint(cores), power + 1
	}
	return fmt.Sprintf("%d-%d", 1<<(power-1)+1, 1<<power), power + 1
}

func timeClass(t model.Time) (name string, order int) {
	order, _ = slices.BinarySearch([]int64{60, 600, 3600, 4 * 3600, 12 * 3600, model.Day}, int64(t/1000)+1)
	return [...]string{"under 1m", "1m-10m", "10m-1h", "1h-4h", "4h-12h", "12h-1d", "1d or more"}[order], order + 1
}

func compare(before, after *Result) *Change {
	const least = 60
	c, totals := &Change{Gains: []Shift{}, Losses: []Shift{}}, map[string]Shift{}
	for i := range before.Fates {
		old, next := &before.Fates[i], &after.Fates[i]
		if !old.counts() || !next.counts() {
			continue
		}
		switch difference := seconds(next.Wait() - old.Wait()); {
		case difference <= -least:
			c.Sooner++
		case difference >= least:
			c.Later++
		default:
			c.Same++
		}
		t := totals[old.Job.User]
		totals[old.Job.User] = Shift{old.Job.User, t.Jobs + 1, t.Before + seconds(old.Wait()), t.After + seconds(next.Wait())}
	}
	for _, t := range slices.SortedFunc(maps.Values(totals), func(a, b Shift) int {
		return cmp.Or(cmp.Compare(math.Abs(b.After-b.Before), math.Abs(a.After-a.Before)), cmp.Compare(a.User, b.User))
	}) {
		if t.Before, t.After = round(t.Before/float64(t.Jobs)), round(t.After/float64(t.Jobs)); t.After <= t.Before-least {
			c.Gains = append(c.Gains, t)
		} else if t.After >= t.Before+least {
			c.Losses = append(c.Losses, t)
		}
	}
	return c
}
