package sched_test

import (
	"fmt"
	"slices"
	"testing"

	"purser/core/config"
	"purser/core/model"
	"purser/core/state"
	"purser/tests/statetest"
)

// The limits of each user in TestSchedulerLimitsOnRandomSites.
const (
	mostIdleJobs             = 2
	mostProcessorSeconds     = 6000
	mostProcessorEquivalents = 6
)

// TestSchedulerLimitsOnRandomSites adds some of max_idle, max_run_ps, max_run_pe, eligible time, caps and a queue's
// own backfill depth to a random site. Each step also checks that no backfill reservation is delayed.
func TestSchedulerLimitsOnRandomSites(t *testing.T) {
	for seed := range *statetest.Seeds / 2 {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			s := newRandomSite(t, seed)
			// A job that has been at a limit may delay a later one, which a simple site does not allow.
			s.simple = false
			s.setServer("eligible_time_enable=true")
			s.setQueue("batch", fmt.Sprint("backfill_depth=", 1+seed%4))
			s.config.Scheduler.Caps = config.Caps{"wait": 10, "resources": 6}
			limitsSeconds := seed%2 == 0
			if limitsSeconds {
				s.setServer(fmt.Sprintf("max_run_ps=[u:PBS_GENERIC=%d]", mostProcessorSeconds))
			} else {
				s.setServer(fmt.Sprintf("max_run_pe=[u:PBS_GENERIC=%d]", mostProcessorEquivalents))
			}
			if seed%4 < 2 {
				s.setServer(fmt.Sprintf("max_idle=[u:PBS_GENERIC=%d]", mostIdleJobs))
			}
			ineligible := map[model.JobID]int64{}
			for range 60 {
				before := s.now
				s.step()
				s.checkWaitsAreSettled()
				s.audit()
				s.checkLimits()
				s.checkLoads(limitsSeconds)
				s.checkIneligibleTimes(ineligible, int64(s.now-before))
			}
			s.checkWaitsSurviveASnapshot()
		})
	}
}

// checkLoads checks what each user's running jobs have asked for, and how many idle jobs the user has.
func (s *randomSite) checkLoads(limitsSeconds bool) {
	cores := map[string]int64{}
	seconds := map[string]int64{}
	for _, job := range s.jobs(model.PhaseRunning) {
		asked := job.Spec.Request.Total().Cores
		cores[job.Spec.Owner] += asked
		seconds[job.Spec.Owner] += asked * (job.Spec.Walltime() - job.Elapsed(s.now) - 1)
	}
	for user := range cores {
		if limitsSeconds && seconds[user] > mostProcessorSeconds {
			s.Fatalf("%s has %d processor-seconds", user, seconds[user])
		}
		if !limitsSeconds && cores[user] > mostProcessorEquivalents {
			s.Fatalf("%s has %d cores", user, cores[user])
		}
	}
	idle := map[string]int{}
	for id := range s.state.IdleJobs.Keys() {
		if job := s.state.Find(id); job != nil && job.Phase == model.PhasePending {
			idle[job.Spec.Owner]++
			if idle[job.Spec.Owner] > mostIdleJobs {
				s.Fatalf("%s has %d idle jobs", job.Spec.Owner, idle[job.Spec.Owner])
			}
		}
	}
}

// checkIneligibleTimes checks that no job's ineligible time has fallen, or has grown by more than the time that passed.
func (s *randomSite) checkIneligibleTimes(last map[model.JobID]int64, passedMillis int64) {
	for _, job := range s.jobs(model.PhasePending) {
		current := s.state.IneligibleMillis(job.ID, s.now)
		previous, seen := last[job.ID]
		// A member of an array begins with the time of its array.
		if (seen || !job.ID.IsMember()) && (current < previous || current > previous+passedMillis) {
			s.Fatalf("in %d ms, job %s went from %d to %d ms", passedMillis, job.ID, previous, current)
		}
		last[job.ID] = current
	}
}

// checkWaitsAreSettled checks that the scheduler soon has nothing more to write about waits. The head makes a pass
// after each such command, so any that kept changing would fill the log.
func (s *randomSite) checkWaitsAreSettled() {
	isAboutWaits := func(c state.Command) bool {
		return state.OpOf[state.SetIdleJobs](c) != nil || state.OpOf[state.SetIneligible](c) != nil
	}
	for range 5 {
		s.now++
		s.fireTimers()
		if !slices.ContainsFunc(s.plan().Commands, isAboutWaits) {
			return
		}
		s.scheduleUntilIdle()
	}
	s.Fatalf("each pass changes which jobs are idle or at a limit")
}

func (s *randomSite) checkWaitsSurviveASnapshot() {
	loaded := statetest.Load(s.T, statetest.Dump(s.state))
	for _, job := range s.jobs(model.PhasePending) {
		sameTime := loaded.IneligibleMillis(job.ID, s.now) == s.state.IneligibleMillis(job.ID, s.now)
		if !sameTime || loaded.IdleJobs.Get(job.ID) != s.state.IdleJobs.Get(job.ID) {
			s.Fatalf("a snapshot changes the wait of job %s", job.ID)
		}
	}
}
