package hooks

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"purser/core/model"
	"purser/core/sched"
	"purser/lua"
)

// Refresh is how often results that depend on the time, or on other jobs, are computed again.
const Refresh = 10 * time.Second

// SchedulerEvents are the events whose results the scheduler takes as an input. The head caches those results.
var SchedulerEvents = []model.Event{model.OnPriority, model.OnNodeFilter, model.OnNodeScore}

// Evaluate calls the hooks of some scheduler events for the first jobs of a list: as many as the hooks have time for,
// and at least one. volatile is true if the results may change although the jobs and the nodes do not.
func (r Runner) Evaluate(
	in sched.Inputs, jobs []*model.Job, events ...model.Event,
) (results []sched.HookResult, volatile bool) {
	c := r.NewContext(in.State, in.Now)
	generation := uint64(r.Round)<<32 | uint64(uint32(in.State.Revisions.Nodes))
	priority := sched.Priorities(in)
	batch := make([]lua.Job, len(jobs))
	results = make([]sched.HookResult, len(jobs))
	choices := make([][]*nodeChoice, len(jobs))
	for i, job := range jobs {
		batch[i] = c.JobOf(job)
		batch[i].Priority = priority(job)
		results[i].Job = job
	}
	for _, number := range r.Hooks.For(events...) {
		handler := r.Hooks.Handlers[number]
		reply := r.Call(c, lua.Call{Handler: number, Batch: batch, Generation: generation}, c.Answer)
		if reply.Error != "" {
			reply.Scheduling = slices.Repeat([]lua.SchedulingResult{{Error: reply.Error}}, len(batch))
		}
		volatile = volatile || reply.Volatile
		batch = batch[:min(len(batch), len(reply.Scheduling))]
		distinct := nodeChoicesOf(reply)
		for i, forJob := range reply.Scheduling[:len(batch)] {
			// A filter that could not check a group may have been about to refuse the job, so it is never skipped.
			isUndecided := forJob.LookupFailed && handler.Event == model.OnNodeFilter
			switch {
			case forJob.Error != "" && (handler.Strict || isUndecided):
				volatile = true
				results[i].Refusal = forJob.Error
			case forJob.Error != "":
				volatile = true
			case handler.Event == model.OnPriority:
				addPriority(&results[i], batch[i].Priority, forJob)
				batch[i].Priority = forJob.Priority
			default:
				choices[i] = append(choices[i], &distinct[forJob.Choice])
			}
		}
	}
	shared := r.sharedResults(in, generation)
	for i := range batch {
		results[i].Nodes = shared.merge(choices[i])
	}
	return results[:len(batch)], volatile
}

// addPriority records the priority that one handler returned for a job, given the one that it was passed.
//
// If the handler computed it from the one that it was passed, the difference is kept as a bonus. Otherwise it is
// absolute, and stays as it is however the job's wait and its owner's fair share change before the next call.
func addPriority(result *sched.HookResult, passed float64, returned lua.SchedulingResult) {
	result.Absolute = result.Absolute || returned.Absolute
	if result.Absolute {
		result.Bonus = returned.Priority
		return
	}
	// Without rounding, the errors of the subtraction would decide among jobs that get the same bonus.
	const precision = 1e9
	result.Bonus += math.Round((returned.Priority-passed)*precision) / precision
}

// nodeChoice is the nodes that one handler refuses and the scores that it gives, with a hash of them.
type nodeChoice struct {
	lua.NodeChoice
	key string
}

func nodeChoicesOf(result lua.Result) (choices []nodeChoice) {
	for _, c := range result.Choices {
		hash := model.HashOf(fmt.Appendf(nil, "%q%v", c.Refusals, c.Scores))
		choices = append(choices, nodeChoice{c, string(hash[:16])})
	}
	return choices
}

// SharedResults caches the results about nodes of one round, so that jobs with equal results share one copy.
type SharedResults struct {
	generation uint64
	// filtered is the nodes as the node_filter hooks saw them.
	filtered map[string]*model.Node
	byKey    map[string]*sched.NodeHookResult
}

// sharedResults returns the cache for a generation. It empties a cache that is outdated or too large.
func (r Runner) sharedResults(in sched.Inputs, generation uint64) *SharedResults {
	const maxShared = 4096
	s := r.Shared
	if s == nil {
		return &SharedResults{byKey: map[string]*sched.NodeHookResult{}}
	}
	if s.byKey == nil || s.generation != generation || len(s.byKey) > maxShared {
		*s = SharedResults{generation: generation, byKey: map[string]*sched.NodeHookResult{}}
		if len(r.Hooks.For(model.OnNodeFilter)) > 0 {
			s.filtered = maps.Collect(in.State.Nodes.All())
		}
	}
	return s
}

// merge combines the choices of several handlers for one job. It adds up the scores, and keeps the first reason for
// each refusal.
func (s *SharedResults) merge(choices []*nodeChoice) *sched.NodeHookResult {
	if len(choices) == 0 {
		return nil
	}
	key := fmt.Sprint(s.generation)
	for _, c := range choices {
		key += c.key
	}
	if cached := s.byKey[key]; cached != nil {
		return cached
	}
	merged := &sched.NodeHookResult{
		Key:      key,
		Refusals: map[string]string{},
		Scores:   map[string]float64{},
		Judged:   s.filtered,
	}
	for _, c := range slices.Backward(choices) {
		maps.Copy(merged.Refusals, c.Refusals)
		for node, score := range c.Scores {
			merged.Scores[node] += score
		}
	}
	s.byKey[key] = merged
	return merged
}
