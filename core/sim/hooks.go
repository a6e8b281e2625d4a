package sim

import (
	"maps"
	"slices"
	"time"

	"purser/core/admit"
	"purser/core/admit/hooks"
	"purser/core/api"
	"purser/core/dialect"
	"purser/core/model"
	"purser/core/sched"
	"purser/core/state"
)

// hookCache holds the results of the scheduler's hooks. Unlike a real head's it is never behind the state, because
// no virtual time passes while hooks run.
type hookCache struct {
	// hookResults is the scheduler's input. It is nil if the policy has no scheduler hooks.
	hookResults  *sched.HookResults
	resultsByJob map[model.JobID]sched.HookResult
	// changedJobs lists the jobs that commands have changed since the hooks last ran.
	changedJobs []model.JobID
	// refreshedAt is when all jobs were last refreshed.
	refreshedAt model.Time
	// revisions are those of the state when all jobs were last evaluated.
	revisions state.Revisions
	// volatile is true if the results may change with nothing but the passing of time.
	volatile bool
}

// evaluateSchedulerHooks brings the cache up to date. It evaluates the jobs that have changed, or all jobs if the
// settings have changed or volatile results have aged.
func (h *head) evaluateSchedulerHooks() {
	if h.hookResults == nil {
		return
	}
	in := h.inputs()
	ids := h.changedJobs
	isOld := time.Duration(h.now-h.refreshedAt)*time.Millisecond >= hooks.Refresh
	h.changedJobs = nil
	if h.revisions != h.state.Revisions || isOld && h.volatile {
		h.refreshedAt = h.now
		h.revisions = h.state.Revisions
		h.volatile = in.Policy.Weights.DependOnTime()
		h.hookRunner.Round++
		h.hookResults = sched.NewHookResults()
		ids = slices.AppendSeq(ids, maps.Keys(h.resultsByJob))
		clear(h.resultsByJob)
	} else if isOld && in.Policy.HelpStarvingJobs {
		// The hooks would return the same results, but a job that has begun to starve must move up in the order.
		h.refreshedAt = h.now
		for _, result := range h.resultsByJob {
			h.hookResults.Set(&in, result)
		}
	}
	slices.SortFunc(ids, model.JobID.Compare)
	var jobs []*model.Job
	for _, id := range slices.Compact(ids) {
		job := h.state.Jobs.Get(id)
		if job == nil || job.Startable() == 0 {
			h.hookResults.Drop(id)
			delete(h.resultsByJob, id)
		} else if !h.hookResults.Has(job) {
			jobs = append(jobs, job)
		}
	}
	const batch = 1000
	for len(jobs) > 0 {
		results, volatile := h.hookRunner.Evaluate(in, jobs[:min(len(jobs), batch)], hooks.SchedulerEvents...)
		for _, result := range results {
			h.resultsByJob[result.Job.ID] = result
			h.hookResults.Set(&in, result)
		}
		h.volatile = h.volatile || volatile
		jobs = jobs[len(results):]
	}
}

// archiveFinished records the result of each finished job, calls the job_end hooks for it, and removes it from the
// state.
func (h *head) archiveFinished() {
	if h.state.Archived == h.state.Ended {
		return
	}
	for number := h.state.Archived + 1; number <= h.state.Ended; number++ {
		h.recordFinished(h.state.Jobs.Get(h.state.Finished.Get(number)))
		if len(h.hookRunner.Hooks.For(model.OnJobEnd)) > 0 {
			hookCtx := h.hookRunner.NewContext(h.state, h.now)
			h.hookRunner.JobEnd(hookCtx, number)
			for _, drain := range hookCtx.DrainCommands() {
				h.commitUnchecked(drain)
			}
			if len(hookCtx.Txn.Writes) > 0 {
				_, err := h.Commit(state.Command{Txn: hookCtx.WithoutTracking()})
				h.noteWriteError(err)
			}
		}
	}
	h.commitUnchecked(state.Command{Op: &state.Archive{Through: h.state.Ended}})
}

// callPeriodic calls the periodic hooks that are due.
func (h *head) callPeriodic() {
	for _, number := range h.hookRunner.Hooks.For(model.OnPeriodic) {
		if h.isDue(h.periodic[number]) {
			h.periodic[number] = h.now.Plus(h.hookRunner.Hooks.Handlers[number].Every)
			h.noteWriteError(admit.CallPeriodic(h, h.hookRunner, number, h.now))
		}
	}
}

// noteWriteError remembers that a hook's writes were refused, for the notes of the report.
func (h *head) noteWriteError(err error) {
	if err != nil {
		h.writeErr = err
	}
}

// State returns the current state. With Commit, Alter and Change, it is what admit.CallPeriodic needs.
func (h *head) State() *state.State { return h.state }

// Alter applies a periodic hook's change to a job, which the caller has already found to exist.
func (h *head) Alter(requester admit.Requester, alteration *api.Alteration) error {
	job := h.state.Jobs.Get(alteration.Job.ID)
	command, blobs, err := h.admitter().Alter(requester, h.ownerOf(job), job, alteration)
	if err != nil {
		return err
	}
	maps.Copy(h.blobs, blobs)
	_, err = h.Commit(command)
	return err
}

// Change applies a periodic hook's change to one attribute of the server or of a node.
func (h *head) Change(_ string, change *model.Change) error {
	if change.Kind == model.ServerKind {
		server := api.ServerStatus{Server: api.NewServer(h.state.Server)}
		if _, err := dialect.ServerTable().Apply(&server, change.Edits[0], h.state.Catalog); err != nil {
			return err
		}
		return h.configure(&state.Configure{Server: server.Model()})
	}
	node := api.NodeStatus{Node: api.NewNode(h.state.Nodes.Get(change.Names[0]))}
	if _, err := dialect.NodeTable().Apply(&node, change.Edits[0], h.state.Catalog); err != nil {
		return err
	}
	return h.configure(&state.Configure{Nodes: []*model.Node{node.Model()}})
}
