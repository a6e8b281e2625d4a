package monitor

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"purser/core/api"
	"purser/core/config"
	"purser/core/history"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/sched"
	"purser/core/state"
)

const (
	sampleLength = model.Time(60_000)
	// sharesKept is how many branches a sample has.
	sharesKept = 10
)

// Recorder counts what happens from a head's start, and keeps a sample of each minute in its history. It is safe for concurrent use.
type Recorder struct {
	// These are the store's and the scheduler's to count.
	Commits, Passes *Histogram
	Refusals        atomic.Int64

	history *history.History
	waits   *Histogram

	hookTurn sync.Mutex
	hooks    hookTotals

	mu     sync.Mutex
	events map[model.JobEventType]int64
	ends   map[Ending]int64
	// minute is not yet stored, and starts not yet part of it.
	minute, starts model.Sample
	capacity       resource.Bundle
	capacityOf     state.Revisions
}

// NewRecorder begins at zero.
func NewRecorder(past *history.History) *Recorder {
	delays := []float64{0.001, 0.005, 0.025, 0.1, 0.25, 1, 5}
	return &Recorder{history: past, events: map[model.JobEventType]int64{}, ends: map[Ending]int64{},
		Commits: NewHistogram(delays...), Passes: NewHistogram(delays...), waits: NewHistogram(1, 10, 60, 300, 900, 3600, 4*3600, 12*3600, 86400, 3*86400, 7*86400)}
}

// Ending is how a run ended: "succeeded", "failed", or a model.Cause other than an exit.
type Ending string

func endingOf(outcome *model.Outcome) Ending {
	if outcome.Succeeded() {
		return "succeeded"
	} else if outcome.Cause == model.Exited {
		return "failed"
	}
	return Ending(outcome.Cause)
}

// Notice counts entries.
func (r *Recorder) Notice(entries []*model.Entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, entry := range entries {
		if entry.Job == nil {
			continue
		}
		r.events[entry.Kind.EventType()]++
		switch {
		// A later run's wait would include the runs before it.
		case entry.Kind == model.JobStarted && entry.Job.Runs == 1:
			wait := float64(entry.Job.Waited()) / 1000
			r.waits.Observe(wait)
			r.starts.Starts, r.starts.Waited, r.starts.LongestWait = r.starts.Starts+1, r.starts.Waited+wait, max(r.starts.LongestWait, wait)
		case entry.Kind == model.JobEnded || entry.Kind == model.JobRequeued:
			r.ends[endingOf(entry.Job.Outcome)]++
		}
	}
}

// Read is called each second.
func (r *Recorder) Read(live *state.State, policy *config.Scheduler, now model.Time) error {
	whole := r.add(live, now)
	if whole.Readings == 0 {
		return nil
	}
	whole.Shares = largestShares(live, policy, now)
	return r.history.AddSample(whole)
}

// add gives the last minute, once that is over.
func (r *Recorder) add(live *state.State, now model.Time) (whole model.Sample) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if live.Revisions != r.capacityOf {
		r.capacity, r.capacityOf = resource.Bundle{}, live.Revisions
		for node := range live.Nodes.Values() {
			r.capacity = r.capacity.Plus(node.Capacity(), 1)
		}
	}
	reading, used, jobs := r.starts, live.Kept(), live.TotalCounts()
	reading.At, reading.Readings, reading.Queued, reading.Running = now-now%sampleLength, 1, float64(jobs[model.Queued]), float64(jobs[model.Running]+jobs[model.Exiting])
	reading.Cores, reading.CoresUsed, reading.GPUs, reading.GPUsUsed = float64(r.capacity.Cores), float64(used.Cores), float64(r.capacity.GPUs), float64(used.GPUs)
	if reading.At != r.minute.At {
		whole, r.minute = r.minute, model.Sample{}
	}
	r.minute, r.starts = r.minute.Plus(reading), model.Sample{}
	return whole
}

func largestShares(live *state.State, policy *config.Scheduler, now model.Time) (shares []model.ShareUse) {
	tree := sched.FairShare(sched.Inputs{State: live, Policy: policy, Now: now})
	for _, branch := range tree.Branches {
		if len(branch.Path) == 1 && branch.CoreHours > 0 {
			shares = append(shares, model.ShareUse{Name: branch.Path[0], Used: branch.CoreHours / tree.CoreHours, Target: branch.Target})
		}
	}
	slices.SortStableFunc(shares, func(a, b model.ShareUse) int { return cmp.Compare(b.Used, a.Used) })
	return shares[:min(len(shares), sharesKept)]
}

// Trends includes the present minute.
func (r *Recorder) Trends(live *state.State, policy *config.Scheduler, now model.Time, hours int) (api.Trends, error) {
	const mostSamples = 240
	if hours*3600 > history.SampleSeconds {
		return api.Trends{}, model.Errorf(model.TooLarge, "hours is above the limit of %d", history.SampleSeconds/3600)
	}
	step := model.Time((hours*60+mostSamples-1)/mostSamples) * sampleLength
	samples, err := r.history.Samples(now.Plus(-3600*int64(hours)), step)
	r.mu.Lock()
	minute := r.minute
	r.mu.Unlock()
	if minute.Readings > 0 {
		minute.Shares = largestShares(live, policy, now)
		samples = history.AppendSample(samples, minute, step)
	}
	return api.Trends{Now: now, Step: int64(step), Samples: append([]model.Sample{}, samples...)}, err
}
