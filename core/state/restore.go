package state

import (
	"slices"

	"purser/core/ledger"
	"purser/core/model"
	"purser/core/resource"
)

const mayHaveRun = "it may have run " + model.SinceBackup

// restoreHold is the hold on a job that may have run since the backup.
func (s *State) restoreHold() model.HoldReason {
	if s.followsFormat2() {
		return model.HoldReason{Holds: model.SystemHold, Text: mayHaveRun}
	}
	return model.HoldReason{Holds: model.RestoreHold, Text: mayHaveRun}
}

// Restore is the first command after a backup has been loaded. No job starts by itself until it is known not to have run.
type Restore struct {
	Epoch   uint64 `json:"epoch"`
	NextJob int64  `json:"next_job"`
	// Heads replaces them all.
	Heads model.Heads `json:"heads,omitempty"`
}

func (s *State) restore(c *Restore) {
	s.Epoch, s.FirstLost, s.NextJob = c.Epoch, s.NextJob, max(s.NextJob, c.NextJob)
	s.Heads = c.Heads
	// Any of them may have been revoked since.
	s.dropUserTokens(func(*model.UserToken) bool { return true })
	for _, id := range slices.Collect(s.Jobs.Keys()) {
		job := *s.Jobs.Get(id)
		if job.Phase == model.Done {
			continue
		}
		holdWhole(&job, s.restoreHold())
		// At revision zero a run keeps the walltime that its node knows, which may have been raised since.
		job.Revision = 0
		job.Note(s.now, model.Step{Text: "restored from a backup"})
		s.put(job)
	}
	// A reboot that was waiting may have been done or called off.
	for _, node := range slices.Collect(s.Nodes.Values()) {
		_ = s.reboot(&Reboot{Nodes: []string{node.Name}, Over: true}) // The node exists.
	}
}

// Unreconciled is true of a node that has not yet told a restored head what it runs.
func (s *State) Unreconciled(name string) bool {
	node := s.Nodes.Get(name)
	return node != nil && s.Epoch > 1 && node.Epoch != s.Epoch
}

// Reconcile makes the books of a restored head agree with all that one node holds.
type Reconcile struct {
	Node string  `json:"node"`
	Runs []Found `json:"runs,omitempty"`
}

// Found is a run on a node. Spec is nil unless an earlier head vouches for it.
type Found struct {
	Run     model.RunID   `json:"run"`
	Spec    *model.Spec   `json:"spec,omitempty"`
	Shares  []model.Share `json:"shares,omitempty"`
	Started model.Time    `json:"started,omitempty"`
	Frozen  int           `json:"frozen,omitempty"`
	// Walltime is set if it has been altered since the run began.
	Walltime int64 `json:"walltime,omitempty"`
}

func (s *State) reconcile(c *Reconcile) error {
	if !s.Unreconciled(c.Node) {
		return nil
	}
	for _, found := range c.Runs {
		// An array can take another member once the history has it.
		if array := s.Jobs.Get(model.ArrayID(found.Run.Job.Seq)); array != nil && array.Phase == model.Done && s.adoptable(found) {
			return stale("array " + array.ID.String())
		}
	}
	for _, holding := range s.Ledger.Node(c.Node).Holdings {
		if !slices.ContainsFunc(c.Runs, func(found Found) bool { return found.Run == holding.Run }) {
			s.endUnseen(c.Node, holding.Run)
		}
	}
	for _, found := range c.Runs {
		if s.adoptable(found) {
			s.adopt(found)
		}
		if holding, held := s.Ledger.Node(c.Node).Find(found.Run); held && holding.Status.Live() {
			s.confirm(found, holding)
		}
	}
	node := *s.Nodes.Get(c.Node)
	node.Epoch = s.Epoch
	s.putNode(node)
	return nil
}

// spareDependents holds the jobs that wait for the result of one whose result is lost. They may be running.
func (s *State) spareDependents(parent model.JobID) {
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
		holdWhole(&child, model.HoldReason{Holds: model.OtherHold, By: "a restore", Text: why})
		s.put(child)
	}
}

func (s *State) endUnseen(node string, run model.RunID) {
	if job := s.Jobs.Get(run.Job); job != nil && job.Run() == run && job.Phase != model.Done && (job.Spec.NoRerun || job.Deleted || job.Losses+1 >= maxLosses) {
		s.spareDependents(run.Job)
	}
	s.end(&End{node, run, model.Outcome{Cause: model.Lost, Detail: "it ended " + model.SinceBackup + ", and how is not known"}})
	if job := s.Jobs.Get(run.Job); job != nil && job.Phase != model.Done && job.Run() == run {
		doubted := *job
		doubted.Holds |= s.restoreHold().Holds
		explainHold(&doubted, s.restoreHold())
		if s.put(doubted); run.Job.IsMember() {
			array := *s.Jobs.Get(model.ArrayID(run.Job.Seq))
			array.Comment = HeldBecause + mayHaveRun
			s.put(array)
		}
	}
}

// adoptable is true of a run that began after the backup.
func (s *State) adoptable(found Found) bool {
	if found.Spec == nil || s.Ledger.Allocation(found.Run) != nil {
		return false
	}
	if job := s.Find(found.Run.Job); job != nil {
		return job.Phase != model.Done && job.Array == nil && job.Runs < found.Run.Number
	}
	return found.Run.Job.Seq >= s.FirstLost
}

func (s *State) adopt(found Found) {
	job, spec := s.Find(found.Run.Job), *found.Spec
	if s.Queues.Get(spec.Queue) == nil {
		s.Queues.Set(spec.Queue, &model.Queue{Name: spec.Queue})
		s.Revisions.Settings++
	}
	if job == nil {
		// Its script is lost.
		spec.Script, spec.Environment, spec.NoRerun = model.HashOf(nil), model.HashOf(nil), true
		job = &model.Job{ID: found.Run.Job, Created: found.Started, Place: model.Place{Since: found.Started, Seq: found.Run.Job.Seq}}
		if s.NextJob = max(s.NextJob, job.ID.Seq+1); job.ID.IsMember() {
			s.addMember(job, &spec)
		}
	} else {
		spec.Script, spec.Environment = job.Spec.Script, job.Spec.Environment
		s.Ledger.SetStatus(job.Run(), ledger.Fenced)
		s.unlink(job)
	}
	s.Ledger.Restore(&ledger.Allocation{Run: found.Run, Queue: spec.Queue, Shares: found.Shares, Tokens: spec.Request.Tokens, Status: ledger.Active,
		Exclusive: spec.Request.Exclusive, SingleUser: spec.Request.SingleUser, Interactive: spec.Interactive})
	adopted := model.Job{ID: job.ID, Spec: &spec, Phase: model.Active, Created: job.Created, Eligible: job.Eligible, Place: job.Place, Runs: found.Run.Number,
		Losses: job.Losses, Started: found.Started, Shares: found.Shares, Trace: job.Trace}
	holdWhole(&adopted, s.restoreHold())
	adopted.Note(s.now, model.Step{Text: "found running after a restore"})
	s.put(adopted)
	for _, share := range found.Shares {
		if s.Nodes.Get(share.Node) == nil {
			s.putNode(model.Node{Name: share.Node})
		} else if !s.Unreconciled(share.Node) {
			// That node has said all that it holds, and must not be sent the run as a new one.
			s.endUnseen(share.Node, found.Run)
		}
	}
}

// addMember makes room for a member in an array that was submitted after the backup.
func (s *State) addMember(member *model.Job, spec *model.Spec) {
	job := model.Or(model.Job{ID: model.ArrayID(member.ID.Seq), Spec: spec, Phase: model.Pending, Created: member.Created, Place: member.Place,
		Array: &model.Array{Step: 1, Progress: model.Progress{Partial: true}}, Comment: "Only the members that were running at a restore are known"}, s.Jobs.Get(model.ArrayID(member.ID.Seq)))
	array, one := *job.Array, resource.One(member.ID.Index)
	array.Members, array.Pending = array.Members.Union(one), array.Pending.Union(one)
	array.Text, array.Progress.Total, job.Array = array.Members.String(), array.Members.Len(), &array
	s.put(job)
}

// confirm ends the doubt about a job whose script is still there, and takes its walltime and suspension from the node.
func (s *State) confirm(found Found, holding ledger.Holding) {
	job := *s.Jobs.Get(found.Run.Job)
	doubted := job.Comment == HeldBecause+mayHaveRun
	if holding.Index == 0 && (doubted || !s.followsFormat2()) {
		job.Holds &^= s.restoreHold().Holds
	}
	if holding.Index == 0 && doubted {
		job.Comment = ""
	}
	if found.Walltime != 0 && found.Walltime != job.Spec.Walltime() {
		value := resource.Number(resource.Walltime, resource.Duration, found.Walltime)
		job.Spec = new(*job.Spec)
		job.Spec.Resources, job.Spec.Given = job.Spec.Resources.With(value), job.Spec.Given.With(value)
	}
	if found.Frozen != 0 && job.Pause.Count != found.Frozen {
		s.suspend(&job, "Found suspended after a restore; qsig -s resume lets it go on")
		job.Pause.Count = found.Frozen
	}
	if s.put(job); found.Frozen != 0 {
		s.Ledger.Lend(found.Run, holding.Share.Node)
	}
}
