package sched_test

import (
	"testing"

	"purser/core/api"
	"purser/core/model"
	"purser/tests/statetest"
)

// No wait brings such a job within the limit, so there is no time at which to look again.
func TestAJobOverASoftLoadLimitByItselfAsksForNoPass(t *testing.T) {
	s := newSite(t, 1_000_000)
	s.config.Scheduler.Weights.Wait = 0
	s.config.Scheduler.Weights.FairShare = 0
	s.addNode("n1", model.Hardware{Cores: 4, Mem: 1 << 30})
	s.setServer("max_run_ps_soft=[u:ben=60]")
	for _, user := range []string{"ann", "ben"} {
		statetest.Must(s.submit(&api.Submission{
			User:      user,
			Resources: statetest.Resources("ncpus=4,walltime=1:00:00"),
			Options:   api.Options{WorkDir: "/"},
		}))
	}
	if plan := s.plan(); len(plan.Commands) != 1 || plan.Recheck != 0 {
		t.Errorf("the plan has %d commands, and asks for a pass in %d ms", len(plan.Commands), plan.Recheck-s.now)
	}
}
