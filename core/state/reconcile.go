package state

import (
	"slices"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state/ledger"
)

// Unreconciled reports whether a node has yet to tell a restored head what it runs.
func (s *State) Unreconciled(name string) bool {
	node := s.Nodes.Get(name)
	return node != nil && s.Epoch > 1 && node.Epoch != s.Epoch
}

// Reconcile makes a restored state agree with what one node really runs. It ends the runs that the node no longer
// has, and adopts those that started after the backup.
type Reconcile struct {
	Node string        `json:"node"`
	Runs []ReportedRun `json:"runs,omitempty"`
}

func (c *Reconcile) apply(s *State, _ *Result) error {
	if !s.Unreconciled(c.Node) {
		return nil
	}
	for _, reported := range c.Runs {
		// A finished array cannot take another member. Once it has been archived, a retry creates its record anew.
		array := s.Jobs.Get(model.ArrayID(reported.Run.Job.Seq))
		if array != nil && array.Phase == model.PhaseDone && s.adoptable(reported) {
			return stale("array " + array.ID.String())
		}
	}
	for _, onNode := range s.Ledger.Node(c.Node).Allocations {
		if !slices.ContainsFunc(c.Runs, func(reported ReportedRun) bool { return reported.Run == onNode.Run }) {
			s.endMissingRun(c.Node, onNode.Run)
		}
	}
	for _, reported := range c.Runs {
		if s.adoptable(reported) {
			s.adopt(reported)
		}
		if onNode, held := s.Ledger.Node(c.Node).Find(reported.Run); held && onNode.Status.Live() {
			s.confirmRun(reported, onNode)
		}
	}
	node := *s.Nodes.Get(c.Node)
	node.Epoch = s.Epoch
	s.putNode(node)
	return nil
}

// ReportedRun is a run that a node has. Spec is nil unless the node has a launch for it that an earlier head
// signed.
type ReportedRun struct {
	Run           model.RunID           `json:"run"`
	Spec          *model.Spec           `json:"spec,omitempty"`
	NodeResources []model.NodeResources `json:"shares,omitempty"`
	Started       model.Time            `json:"started,omitempty"`
	Frozen        int                   `json:"frozen,omitempty"`
	// Walltime is set if it has been altered since the run began.
	Walltime int64 `json:"walltime,omitempty"`
}

// holdDependents holds the jobs that wait for the result of a parent whose result is lost. They may be running, so
// they must not be deleted: each such dependency becomes afterany.
func (s *State) holdDependents(parent model.JobID) {
	for _, e := range s.edgesOf(parent.Seq) {
		if e.Parent != parent && !e.Parent.IsArray() || e.On == model.AfterAny {
			continue
		}
		s.dependents.Delete(e)
		e.On = model.AfterAny
		s.dependents.Set(e, struct{}{})
		child := *s.Jobs.Get(e.child)
		child.Depends = slices.Clone(child.Depends)
		child.Depends[e.position] = e.Dependency
		why := mayHaveRun + "; and how job " + parent.String() + " ended is not known, so it also needs qrls -h o"
		holdAll(&child, model.HoldReason{Holds: model.OtherHold, By: "a restore", Text: why})
		s.putJob(child)
	}
}

// endMissingRun ends a run that the restored state has on a node, and the node does not. If the job is requeued it
// is held, because it may have completed.
func (s *State) endMissingRun(node string, run model.RunID) {
	job := s.unfinishedJobOf(run)
	if job != nil && (job.Spec.NoRerun || job.Deleted || job.LostRuns+1 >= maxLosses) {
		s.holdDependents(run.Job)
	}
	lost := model.Outcome{Cause: model.Lost, Detail: "it ended " + sinceBackup + ", and how is not known"}
	s.endOnNode(&End{Node: node, Run: run, Outcome: lost})

	job = s.unfinishedJobOf(run)
	if job == nil {
		return
	}
	held := *job
	held.Holds |= s.restoreHold().Holds
	recordHoldReason(&held, s.restoreHold())
	s.putJob(held)
	if run.Job.IsMember() {
		array := *s.Jobs.Get(model.ArrayID(run.Job.Seq))
		array.Comment = model.HeldComment(mayHaveRun)
		s.putJob(array)
	}
}

// unfinishedJobOf returns the job whose latest run this is, or nil if there is none or it has finished.
func (s *State) unfinishedJobOf(run model.RunID) *model.Job {
	job := s.Jobs.Get(run.Job)
	if job == nil || job.Run() != run || job.Phase == model.PhaseDone {
		return nil
	}
	return job
}

// adoptable reports whether a run started after the backup, and can be added to the state.
func (s *State) adoptable(reported ReportedRun) bool {
	if reported.Spec == nil || s.Ledger.Allocation(reported.Run) != nil {
		return false
	}
	if job := s.Find(reported.Run.Job); job != nil {
		return job.Phase != model.PhaseDone && job.Array == nil && job.Runs < reported.Run.Number
	}
	return reported.Run.Job.Seq >= s.FirstLost
}

// adopt adds a run that started after the backup, and its job and queue if those are missing too.
func (s *State) adopt(reported ReportedRun) {
	job := s.Find(reported.Run.Job)
	spec := *reported.Spec
	if s.Queues.Get(spec.Queue) == nil {
		s.Queues.Set(spec.Queue, &model.Queue{Name: spec.Queue})
		s.Revisions.Settings++
	}
	if job == nil {
		// The job was submitted after the backup, so its script is lost and it cannot be rerun.
		spec.Script = model.HashOf(nil)
		spec.Environment = model.HashOf(nil)
		spec.NoRerun = true
		job = &model.Job{
			ID: reported.Run.Job,
			JobState: model.JobState{
				Created:  reported.Started,
				Position: model.QueuePosition{Since: reported.Started, Seq: reported.Run.Job.Seq},
			},
		}
		s.NextJob = max(s.NextJob, job.ID.Seq+1)
		if job.ID.IsMember() {
			s.addAdoptedMember(job, &spec)
		}
	} else {
		spec.Script = job.Spec.Script
		spec.Environment = job.Spec.Environment
		s.Ledger.SetStatus(job.Run(), ledger.Fenced)
		s.Budgets.Release(job.Run().String(), s.now)
		s.removeEdges(job)
	}
	allocation := newAllocation(reported.Run, &spec, reported.NodeResources)
	allocation.Status = ledger.Active
	s.Ledger.Put(&allocation)
	adopted := model.Job{
		ID:    job.ID,
		Spec:  &spec,
		Trace: job.Trace,
		JobState: model.JobState{
			Phase:    model.PhaseRunning,
			Created:  job.Created,
			Eligible: job.Eligible,
			Position: job.Position,
		},
		RunState: model.RunState{
			Runs:          reported.Run.Number,
			LostRuns:      job.LostRuns,
			Started:       reported.Started,
			NodeResources: reported.NodeResources,
		},
	}
	// The run goes on even if its budget cannot cover it.
	bill, toHold, _ := s.newBill(&spec, reported.NodeResources)
	s.openBill(&adopted, bill, toHold)
	holdAll(&adopted, s.restoreHold())
	adopted.AddTrace(s.now, model.TraceEntry{Text: "found running after a restore"})
	s.putJob(adopted)
	for _, part := range reported.NodeResources {
		if s.Nodes.Get(part.Node) == nil {
			s.putNode(model.Node{Name: part.Node})
		} else if !s.Unreconciled(part.Node) {
			// That node has already reported its runs without this one, and must not be told to start it.
			s.endMissingRun(part.Node, reported.Run)
		}
	}
}

// addAdoptedMember adds a member to the record of an array that was submitted after the backup, and creates that
// record if needed.
func (s *State) addAdoptedMember(member *model.Job, spec *model.Spec) {
	id := model.ArrayID(member.ID.Seq)
	job := model.Job{
		ID:   id,
		Spec: spec,
		JobState: model.JobState{
			Phase:    model.PhasePending,
			Created:  member.Created,
			Position: member.Position,
			Array:    &model.Array{Step: 1, Progress: model.Progress{Partial: true}},
			Comment:  model.Comment{Kind: model.CommentPartialArray},
		},
	}
	if existing := s.Jobs.Get(id); existing != nil {
		job = *existing
	}
	array := *job.Array
	one := resource.One(member.ID.Index)
	array.Members = array.Members.Union(one)
	array.Pending = array.Pending.Union(one)
	array.Text = array.Members.String()
	array.Progress.Total = array.Members.Len()
	job.Array = &array
	s.putJob(job)
}

// confirmRun releases the restore's hold once a job's first node has reported the run. It also takes the run's
// walltime and suspension from the node.
func (s *State) confirmRun(reported ReportedRun, onNode ledger.NodeAllocation) {
	job := *s.Jobs.Get(reported.Run.Job)
	hasRestoreComment := job.Comment == model.HeldComment(mayHaveRun)
	// Format 2 can tell a restore's hold from an operator's only by the comment.
	if onNode.Index == 0 && (hasRestoreComment || !s.followsFormat2()) {
		job.Holds &^= s.restoreHold().Holds
	}
	if onNode.Index == 0 && hasRestoreComment {
		job.Comment = model.Comment{}
	}
	if reported.Walltime != 0 && reported.Walltime != job.Spec.Walltime() {
		value := resource.Number(resource.Walltime, resource.Duration, reported.Walltime)
		job.Spec = new(*job.Spec)
		job.Spec.Resources = job.Spec.Resources.With(value)
		job.Spec.Explicit = job.Spec.Explicit.With(value)
		if s.resizeBill(&job) != nil {
			s.unfund(&job)
		}
	}
	if reported.Frozen != 0 && job.Suspension.Count != reported.Frozen {
		s.suspend(&job, model.Comment{Kind: model.CommentFoundSuspended})
		job.Suspension.Count = reported.Frozen
	}
	s.putJob(job)
	if reported.Frozen != 0 {
		s.Ledger.Lend(reported.Run, onNode.Resources.Node)
	}
}
