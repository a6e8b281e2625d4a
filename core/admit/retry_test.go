package admit

import (
	"testing"

	"purser/core/api"
	"purser/core/model"
	"purser/core/state"
)

func TestOnlyAJobThatEndedInFailureIsRetried(t *testing.T) {
	for code, want := range []refusal{{model.WrongState, "succeeded"}, {}} {
		c := newCluster(t)
		job := c.mustSubmit(api.Submission{})
		expect(t, CheckFailed(job), refusal{model.WrongState, "has not finished"})
		job = c.start(job)
		outcome := model.Outcome{Cause: model.Exited, Code: code}
		c.apply(state.Command{Op: &state.End{Node: job.NodeResources[0].Node, Run: job.Run(), Outcome: outcome}})
		expect(t, CheckFailed(c.state.Jobs.Get(job.ID)), want)
	}
}

func TestARetryRepeatsAPersonsMoveButNotAHooks(t *testing.T) {
	hook := Requester{Identity: model.Identity{User: "hooks/move.lua:1"}, Manager: true, Operator: true, Hook: true}
	for want, mover := range map[string]Requester{"other": user("ann"), "batch": hook} {
		c := newCluster(t, "other enabled=true")
		job, err := c.alter(mover, c.mustSubmit(api.Submission{}), api.Alteration{Queue: new("other")})
		if err != nil {
			t.Fatal(err)
		}
		command, _, err := c.admitter().AdmitRetry(user("ann").Identity, Retry{Job: job})
		if err != nil {
			t.Fatal(err)
		}
		if queue := state.OpOf[state.Submit](command).Spec.Queue; queue != want {
			t.Errorf("after a move by %s, the retry is in queue %s", mover.User, queue)
		}
	}
}
