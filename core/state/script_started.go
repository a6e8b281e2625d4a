package state

import "purser/core/model"

// ScriptStarted is a node's report that a run's script has started. It is logged only if AwaitsScriptStart is true.
type ScriptStarted struct {
	Run model.RunID `json:"run"`
}

func (c *ScriptStarted) apply(s *State, _ *Result) error {
	if s.AwaitsScriptStart(c.Run) {
		job := *s.Jobs.Get(c.Run.Job)
		job.StartConfirmed = true
		s.putJob(job)
	}
	return nil
}

// AwaitsScriptStart reports whether some job may be waiting for this run's script to start.
func (s *State) AwaitsScriptStart(run model.RunID) bool {
	if !s.hasDependentsOnSeq(run.Job.Seq) {
		return false
	}
	job := s.Jobs.Get(run.Job)
	return job != nil && !job.StartConfirmed && job.Phase != model.PhaseDone && job.Run() == run
}
