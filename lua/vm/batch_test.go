package vm_test

import (
	"fmt"
	"slices"
	"testing"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/lua"
)

// callForAll calls a scheduler's hook until it has answered for every job, as one call stops when its time is up.
// The result has an entry of Choices for each job, if the hook is about nodes.
func (f *fixture) callForAll(t *testing.T, hooks *lua.Hooks, jobs ...lua.Job) (all lua.Result) {
	t.Helper()
	for len(jobs) > 0 {
		f.call.Batch = jobs
		result := hooks.Call(f.call, f.host)
		if result.Error != "" || len(result.Scheduling) == 0 {
			t.Fatalf("the batch gives %+v", result)
		}
		for _, answer := range result.Scheduling {
			if answer.Error == "" && f.event != model.OnPriority {
				all.Choices = append(all.Choices, result.Choices[answer.Choice])
			}
		}
		all.Scheduling = append(all.Scheduling, result.Scheduling...)
		all.Calls += result.Calls
		all.Volatile = all.Volatile || result.Volatile
		jobs = jobs[len(result.Scheduling):]
	}
	return all
}

func onTwoNodes(event model.Event) *fixture {
	f := on(event)
	f.answer = always(lua.Answer{Nodes: []lua.Node{{Name: "n1", Properties: []string{"fast"}}, {Name: "n2"}}})
	return f
}

func TestPriorityAnswersForEachJob(t *testing.T) {
	f := on(model.OnPriority)
	hooks := f.open(t, `if job.name == "add" then return job.priority + 1 end
		if job.name == "fail" then error("oops") end
		return ({set = 50, text = "high", huge = 1e16})[job.name]`)
	var jobs []lua.Job
	for _, name := range []string{"add", "fail", "set", "none", "text", "huge"} {
		jobs = append(jobs, lua.Job{Name: name, Priority: 10})
	}
	want := []lua.SchedulingResult{
		{Priority: 11},
		{Priority: 10, Error: "hooks/site.lua:3: oops"},
		{Priority: 50, Absolute: true},
		{Priority: 10},
		{Priority: 10, Error: "hooks/site.lua:1: priority returned high, but must return a number up to 1e+15"},
		{Priority: 10, Error: "hooks/site.lua:1: priority returned 10000000000000000, but must return a number up " +
			"to 1e+15"},
	}
	if got := f.callForAll(t, hooks, jobs...).Scheduling; !slices.Equal(got, want) {
		t.Errorf("the answers are %+v", got)
	}
}

func TestNodeFilters(t *testing.T) {
	for body, want := range (cases{
		`return true`:                        "map[]",
		``:                                   "map[]",
		`return ctx:has("fast")`:             "map[n2:refused (hooks/site.lua:1)]",
		`return ctx:has("fast"), "too slow"`: "map[n2:too slow (hooks/site.lua:1)]",
		`if ctx.name == "n1" then purser.reject("busy") end`: "map[n1:busy (hooks/site.lua:1)]",
	}) {
		f := onTwoNodes(model.OnNodeFilter)
		result := f.callForAll(t, f.open(t, body), lua.Job{})
		if got := fmt.Sprint(result.Choices[0].Refusals); got != want {
			t.Errorf("%s refuses %s, not %s", body, got, want)
		}
	}
}

func TestNodeScoresLeaveOutZeros(t *testing.T) {
	f := onTwoNodes(model.OnNodeScore)
	result := f.callForAll(t, f.open(t, `return ctx:has("fast") and 2.5 or 0`), lua.Job{})
	if got := fmt.Sprint(result.Choices[0].Scores); got != "map[n1:2.5]" {
		t.Errorf("the scores are %s", got)
	}
}

func TestJobsThatAgreeInTheFieldsReadShareOneAnswer(t *testing.T) {
	f := onTwoNodes(model.OnNodeFilter)
	hooks := f.open(t, `return job.owner == "ann" or job.queue == "open"`)
	for _, c := range []struct {
		why            string
		job            lua.Job
		generation     uint64
		calls, refused int
	}{
		{"the first job", lua.Job{Owner: "ann", Name: "a"}, 0, 2, 0},
		{"a job that differs in an unread field", lua.Job{Owner: "ann", Name: "b"}, 0, 0, 0},
		{"another owner", lua.Job{Owner: "ben", Queue: "closed"}, 0, 2, 2},
		{"a field that only some calls read", lua.Job{Owner: "ben", Queue: "open"}, 0, 2, 0},
		{"a repeat", lua.Job{Owner: "ben", Queue: "closed"}, 0, 0, 2},
		{"a repeat after the nodes changed", lua.Job{Owner: "ben", Queue: "closed"}, 1, 2, 2},
	} {
		f.call.Generation = c.generation
		result := f.callForAll(t, hooks, c.job)
		if refused := len(result.Choices[0].Refusals); int(result.Calls) != c.calls || refused != c.refused {
			t.Errorf("%s takes %d calls, and is refused on %d nodes", c.why, result.Calls, refused)
		}
	}
	f.checkQueries(t, lua.Query{Kind: lua.AskNodes}, lua.Query{Kind: lua.AskNodes})
}

func TestACachedAnswerStaysVolatile(t *testing.T) {
	f := onTwoNodes(model.OnNodeFilter)
	hooks := f.open(t, `return ctx.up`)
	f.callForAll(t, hooks, lua.Job{})
	if again := f.callForAll(t, hooks, lua.Job{}); again.Calls != 0 || !again.Volatile {
		t.Errorf("the second answer takes %d calls, and Volatile is %v", again.Calls, again.Volatile)
	}
}

func TestCachedChoicesTellJobsApartByEachFieldThatIsRead(t *testing.T) {
	parent := []model.Dependency{{On: model.AfterOK, Parent: model.PlainID(1)}}
	for expression, other := range map[string]lua.Job{
		`job.script`:        {Script: "b"},
		`job.balance`:       {Account: "b"},
		`job.price`:         {HasPrice: true},
		`#job.depends`:      {Depends: parent},
		`job.mail_users[1]`: {MailUsers: "b"},
		`job.mail_points`:   {MailPoints: "b"},
		`job.stdout`:        {Output: lua.Output{Stdout: "/b"}},
		`job.held_by.user`:  {HeldBy: []model.HoldStatus{{Owner: model.HeldByUser, Reason: "b"}}},
		`job.kept.ncpus`:    {Kept: resource.Bundle{Cores: 2}},
	} {
		f := on(model.OnNodeFilter)
		f.answer = func(q lua.Query) (lua.Answer, error) {
			value := model.StoreValue{Kind: model.TextValue, Text: q.Subject}
			return lua.Answer{Nodes: []lua.Node{{Name: "n1"}}, Script: []byte(q.Subject), Value: value}, nil
		}
		hooks := f.open(t, `return false, "is " .. tostring(`+expression+`)`)
		result := f.callForAll(t, hooks, lua.Job{}, other, lua.Job{}, other)
		if len(result.Choices) != 4 || result.Calls != 2 {
			t.Fatalf("%s: two kinds of job gave %+v", expression, result)
		}
		reason := func(i int) string { return result.Choices[i].Refusals["n1"] }
		if reason(0) == reason(1) || reason(0) != reason(2) || reason(1) != reason(3) {
			t.Errorf("%s: the choices are %v", expression, result.Choices)
		}
	}
}
