package state

import (
	"slices"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state/ledger"
)

// suspend tells a run's nodes to freeze it. The caller stores the job.
func (s *State) suspend(job *model.Job, comment model.Comment) {
	if job.Suspension.Since == 0 {
		job.Suspension.Count++
		job.Suspension.Since = s.now
	}
	job.Suspension.Resuming = false
	job.Comment = comment
	s.Ledger.SetStatus(job.Run(), ledger.Suspended)
}

// resume makes a suspended run wait for its cores. The caller stores the job, and resumeJobs does the rest.
func (s *State) resume(job *model.Job) {
	job.Suspension.Resuming = true
	s.Ledger.SetStatus(job.Run(), ledger.Resuming)
}

// Frozen is a node's report that a run's processes there have stopped. Other jobs may then use the run's cores on
// that node. Count is the number of the suspension that it is about.
type Frozen struct {
	Node  string      `json:"node"`
	Run   model.RunID `json:"run"`
	Count int         `json:"count"`
}

// AwaitsFrozen reports whether a Frozen would change anything: it is about the current suspension, and is not a repeat.
func (s *State) AwaitsFrozen(c *Frozen) bool {
	onNode, held := s.Ledger.Node(c.Node).Find(c.Run)
	return held && onNode.Status == ledger.Suspended && !onNode.Lent &&
		s.Jobs.Get(c.Run.Job).Suspension.Count == c.Count
}

func (c *Frozen) apply(s *State, _ *Result) error {
	if s.AwaitsFrozen(c) {
		s.Ledger.Lend(c.Run, c.Node)
	}
	return nil
}

// resumeJobs resumes the suspended jobs whose cores are free again. It runs after every command, so that freed
// cores go to those jobs before the scheduler sees them.
func (s *State) resumeJobs() {
	for _, id := range slices.Collect(s.resuming.Keys()) {
		job := *s.Jobs.Get(id)
		var lent resource.Bundle
		for index := range s.Ledger.Allocation(job.Run()).Lent.All() {
			lent.Cores += job.NodeResources[index].Amounts.Cores
		}
		if s.checkPools(job.Spec.Queue, lent) != nil || !s.Ledger.Resume(job.Run()) {
			continue
		}
		job.Suspension = model.Suspension{
			Count:           job.Suspension.Count,
			SuspendedMillis: job.Suspension.SuspendedMillis + s.now - job.Suspension.Since,
		}
		job.Comment = model.Comment{}
		s.putJob(job)
	}
}
