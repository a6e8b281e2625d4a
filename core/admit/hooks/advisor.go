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

// Refresh is how soon answers that rest on the time, or on other jobs, are asked for again.
const Refresh = 10 * time.Second

// SchedulerEvents are those whose answers are cached.
var SchedulerEvents = []model.Event{model.OnPriority, model.OnNodeFilter, model.OnNodeScore}

// Advisor calls a set of hooks.
type Advisor struct {
	// Hooks may be nil.
	Hooks *lua.Hooks
	Outside
	// Dry calls leave no mark in the log or the statistics.
	Dry bool
	// Round rises whenever answers about nodes must be worked out afresh, although no node has changed.
	Round uint32
	// Shared, if set, lets the jobs of one round share their advice about nodes.
	Shared *SharedAdvice
}

// SharedAdvice is the advice about nodes that one round has given.
type SharedAdvice struct {
	generation uint64
	judged     map[string]*model.Node
	byKey      map[string]*sched.NodeAdvice
}

// Call calls one handler. If it fails, what it wrote to the store is dropped.
func (a Advisor) Call(desk *Desk, call lua.Call, host lua.Host) lua.Result {
	call.Now, call.Server, call.Catalog = desk.Now, desk.State.Server.Name, desk.State.Catalog
	call.Dialect = a.Dialect
	before, run := desk.Txn.Writes, a.Hooks.Call
	if a.Dry {
		run = a.Hooks.Try
	}
	result := run(call, host)
	if result.Error != "" {
		desk.Txn.Writes = before
	}
	return result
}

// Advise asks the hooks of some events about the first jobs of a list: as many as they have time for, and at least one.
// volatile says that the answers may change although the jobs and the nodes do not.
func (a Advisor) Advise(in sched.Inputs, jobs []*model.Job, events ...model.Event) (counsels []sched.Counsel, volatile bool) {
	desk := a.Desk(in.State, in.Now)
	generation, priority := uint64(a.Round)<<32|uint64(uint32(in.State.Revisions.Nodes)), sched.Priorities(in)
	batch, counsels, choices := make([]lua.Job, len(jobs)), make([]sched.Counsel, len(jobs)), make([][]*choice, len(jobs))
	for i, job := range jobs {
		batch[i], counsels[i].Job = lua.JobOf(job), job
		batch[i].Priority = priority(job)
	}
	for _, handler := range a.Hooks.For(events...) {
		result := a.Call(desk, lua.Call{Handler: handler, Batch: batch, Generation: generation}, desk.Answer)
		if result.Error != "" {
			result.Opinions = slices.Repeat([]lua.Opinion{{Error: result.Error}}, len(batch))
		}
		volatile, batch = volatile || result.Volatile, batch[:min(len(batch), len(result.Opinions))]
		made := choicesOf(result)
		for i, opinion := range result.Opinions[:len(batch)] {
			switch {
			case opinion.Error != "" && a.Hooks.Handlers[handler].Strict:
				volatile, counsels[i].Refusal = true, opinion.Error
			case opinion.Error != "":
				volatile = true
			case a.Hooks.Handlers[handler].Event == model.OnPriority:
				weigh(&counsels[i], batch[i].Priority, opinion)
				batch[i].Priority = opinion.Priority
			default:
				choices[i] = append(choices[i], &made[opinion.Choice])
			}
		}
	}
	shared := a.shared(in, generation)
	for i := range batch {
		counsels[i].Nodes = shared.merge(choices[i])
	}
	return counsels[:len(batch)], volatile
}

// weigh adds one handler's opinion of a job that had some priority. A priority that the handler has not built on that
// one stays as it is, however the job's wait and its owner's share change before the hooks are next asked.
func weigh(counsel *sched.Counsel, had float64, opinion lua.Opinion) {
	counsel.Absolute = counsel.Absolute || opinion.Absolute
	if counsel.Absolute {
		counsel.Bonus = opinion.Priority
		return
	}
	// Without rounding, the errors of the subtraction would decide among jobs that get the same bonus.
	const precision = 1e9
	counsel.Bonus += math.Round((opinion.Priority-had)*precision) / precision
}

type choice struct {
	lua.NodeChoice
	key string
}

func choicesOf(result lua.Result) (choices []choice) {
	for _, c := range result.Choices {
		choices = append(choices, choice{c, string(model.HashOf(fmt.Appendf(nil, "%q%v", c.Refusals, c.Scores))[:16])})
	}
	return choices
}

func (a Advisor) shared(in sched.Inputs, generation uint64) *SharedAdvice {
	const maxShared = 4096
	s := a.Shared
	if s == nil {
		return &SharedAdvice{byKey: map[string]*sched.NodeAdvice{}}
	}
	if s.byKey == nil || s.generation != generation || len(s.byKey) > maxShared {
		if *s = (SharedAdvice{generation: generation, byKey: map[string]*sched.NodeAdvice{}}); len(a.Hooks.For(model.OnNodeFilter)) > 0 {
			s.judged = maps.Collect(in.State.Nodes.All())
		}
	}
	return s
}

// merge adds up the scores, and keeps the first reason for each refusal.
func (s *SharedAdvice) merge(choices []*choice) *sched.NodeAdvice {
	if len(choices) == 0 {
		return nil
	}
	key := fmt.Sprint(s.generation)
	for _, c := range choices {
		key += c.key
	}
	if s.byKey[key] == nil {
		advice := &sched.NodeAdvice{Key: key, Refusals: map[string]string{}, Scores: map[string]float64{}, Judged: s.judged}
		for _, c := range slices.Backward(choices) {
			maps.Copy(advice.Refusals, c.Refusals)
			for node, score := range c.Scores {
				advice.Scores[node] += score
			}
		}
		s.byKey[key] = advice
	}
	return s.byKey[key]
}
