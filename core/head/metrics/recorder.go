package metrics

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"purser/core/api"
	"purser/core/config"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/sched"
	"purser/core/state"
	"purser/core/store/history"
)

const (
	// sampleLength is the time that one stored sample covers.
	sampleLength = model.Time(60_000)
	// maxShares is how many branches of the tree of shares a sample has.
	maxShares = 10
)

// Recorder counts what has happened since a head started, and stores a sample of each minute in the history. It is
// safe for concurrent use.
type Recorder struct {
	// The store and the scheduler update these three themselves.
	Commits, Passes *Histogram
	Refusals        atomic.Int64

	history *history.History
	waits   *Histogram

	// hooksMu guards hooks.
	hooksMu sync.Mutex
	hooks   hookTotals

	mu     sync.Mutex
	events map[model.JobEventType]int64
	ends   map[Ending]int64
	// minute is the sample that is not yet stored. starts has the starts since the last reading.
	minute, starts model.Sample
	// capacity is that of all nodes, as of the revisions in capacityOf.
	capacity   resource.Bundle
	capacityOf state.Revisions
}

// NewRecorder returns a Recorder whose counts are zero.
func NewRecorder(hist *history.History) *Recorder {
	delays := []float64{0.001, 0.005, 0.025, 0.1, 0.25, 1, 5}
	return &Recorder{
		history: hist,
		events:  map[model.JobEventType]int64{},
		ends:    map[Ending]int64{},
		Commits: NewHistogram(delays...),
		Passes:  NewHistogram(delays...),
		waits:   NewHistogram(1, 10, 60, 300, 900, 3600, 4*3600, 12*3600, 86400, 3*86400, 7*86400),
	}
}

// Ending is how a run ended: "succeeded", "failed", or a model.Cause other than an exit.
type Ending string

func endingOf(outcome *model.Outcome) Ending {
	if outcome.Succeeded() {
		return "succeeded"
	}
	if outcome.Cause == model.Exited {
		return "failed"
	}
	return Ending(outcome.Cause)
}

// CountEntries counts the events, waits and ends in some accounting entries.
func (r *Recorder) CountEntries(entries []*model.AccountingEntry) {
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
			r.starts.Starts++
			r.starts.Waited += wait
			r.starts.LongestWait = max(r.starts.LongestWait, wait)
		case entry.Kind == model.JobEnded || entry.Kind == model.JobRequeued:
			r.ends[endingOf(entry.Job.Outcome)]++
		}
	}
}

// TakeReading adds the present state to this minute's sample, and stores the last minute's once that is over. It
// must be called each second.
func (r *Recorder) TakeReading(live *state.State, policy *config.Scheduler, now model.Time) error {
	whole := r.addReading(live, now)
	if whole.Readings == 0 {
		return nil
	}
	whole.Shares = largestShares(live, policy, now)
	return r.history.AddSample(whole)
}

// addReading adds one reading. It returns the last minute's sample if this is the first reading of a new minute.
func (r *Recorder) addReading(live *state.State, now model.Time) (whole model.Sample) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if live.Revisions != r.capacityOf {
		r.capacity = resource.Bundle{}
		r.capacityOf = live.Revisions
		for node := range live.Nodes.Values() {
			r.capacity = r.capacity.Plus(node.Capacity(), 1)
		}
	}
	reading := r.starts
	used := live.Kept()
	jobs := live.TotalCounts()
	reading.At = now - now%sampleLength
	reading.Readings = 1
	reading.Queued = float64(jobs[model.Queued])
	reading.Running = float64(jobs[model.Running] + jobs[model.Exiting])
	reading.Cores = float64(r.capacity.Cores)
	reading.CoresUsed = float64(used.Cores)
	reading.GPUs = float64(r.capacity.GPUs)
	reading.GPUsUsed = float64(used.GPUs)
	if reading.At != r.minute.At {
		whole = r.minute
		r.minute = model.Sample{}
	}
	r.minute = r.minute.Plus(reading)
	r.starts = model.Sample{}
	return whole
}

// largestShares returns the top branches of the tree of shares that have used the most.
func largestShares(live *state.State, policy *config.Scheduler, now model.Time) (shares []model.ShareUse) {
	tree := sched.FairShare(sched.Inputs{State: live, Policy: policy, Now: now})
	for _, branch := range tree.Branches {
		if len(branch.Path) == 1 && branch.CoreHours > 0 {
			used := branch.CoreHours / tree.CoreHours
			shares = append(shares, model.ShareUse{Name: branch.Path[0], Used: used, Target: branch.Target})
		}
	}
	slices.SortStableFunc(shares, func(a, b model.ShareUse) int { return cmp.Compare(b.Used, a.Used) })
	return shares[:min(len(shares), maxShares)]
}

// Trends returns the samples of the last hours, the present minute included.
func (r *Recorder) Trends(live *state.State, policy *config.Scheduler, now model.Time, hours int) (api.Trends, error) {
	const mostSamples = 240
	if hours*3600 > history.SampleSeconds {
		return api.Trends{}, model.Errorf(model.TooLarge, "hours must be at most %d", history.SampleSeconds/3600)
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
	return api.Trends{Now: now, Step: int64(step), Samples: append([]api.Sample{}, api.NewSamples(samples)...)}, err
}
