package vm_test

import (
	"strings"
	"testing"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/lua"
)

func TestPrintListsTheFieldsOfAJob(t *testing.T) {
	printed := strings.Join(on(model.OnAdmit).mustRun(t, `print(job)`).Log, "\n")
	if !strings.HasPrefix(printed, "job with the fields account, ") || !strings.Contains(printed, ", walltime") {
		t.Errorf("print(job) gave %q", printed)
	}
}

func TestFieldsOfANewJob(t *testing.T) {
	f := on(model.OnAdmit)
	f.call.Job = newJob("select=2:ncpus=4:mem=1gb:rack=a+1:ngpus=1:ssd=true walltime=1h weight=0.25 matlab=2")
	f.checkValues(t, cases{
		`job.name, job.owner, job.group, job.queue, job.count`:                  "fit ann physics batch 1",
		`job.ncpus, job.ngpus, job.nodect, job.mem, job.walltime`:               "9 1 3 2147483648 3600",
		`job.id, job.account, job.qos, job.array_index, job.array_size`:         "nil nil nil nil nil",
		`job.started, job.nodes, job.used, job.exit_status, job.waited`:         "nil nil nil nil nil",
		`job.resources.weight, job.resources.MATLAB, job.resources.scratch`:     "0.25 2 nil",
		`#job.chunks, job.chunks[1].count, job.chunks[1].ncpus`:                 "2 2 4",
		`job.chunks[1].resources.rack, job.chunks[2].resources.ssd`:             "a true",
		`job.chunks[2].mem, job.chunks[2].resources.mpiprocs`:                   "nil nil",
		`job.given.walltime, job.given.mem, job.given.ncpus, job.given.account`: "true true true false",
	})
	f.checkErrors(t, cases{
		`print(job.waltime)`:           `job has no field "waltime"; did you mean walltime?`,
		`print(job.Resource_List)`:     `job has no field "Resource_List"; use job.resources`,
		`print(job.nnodes)`:            `job has no field "nnodes"; use job.nodect`,
		`print(job.resources.scratsh)`: "job.resources: scratsh: no such resource; did you mean scratch?",
		`print(job.given.scratsh)`:     "job.given: scratsh: no such resource",
		`job.owner = "ben"`:            "job.owner cannot be set here",
		`job.chunks[1].resources = {}`: "chunk.resources cannot be set here",
		`job.chunks[1].properties = 1`: "chunk.properties takes a list of up to 256 strings",
		`job.price = 0`:                "job.price cannot be set here",
	})
	later := on(model.OnBeforeRun)
	later.call.Job = f.call.Job
	later.checkErrors(t, cases{`job.chunks[1].ncpus = 1`: "chunk.ncpus cannot be set here"})
}

func TestGivenKnowsOtherWaysToAsk(t *testing.T) {
	f := on(model.OnAdmit)
	for asked, want := range (cases{
		"walltime=60":     "false false false",
		"pmem=1gb gpus=1": "false true true",
		"nodes=1:gpus=2":  "true false true",
		"procs=4":         "true false false",
	}) {
		f.call.Job = newJob(asked)
		f.checkValues(t, cases{`job.given.ncpus, job.given.mem, job.given.ngpus`: want})
	}
}

func TestFieldsOfAFinishedJob(t *testing.T) {
	f := on(model.OnJobEnd)
	job := f.call.Job
	job.ID = "12[0]"
	job.Index = 0
	job.Since = at(now - 100)
	job.Started = at(now - 70)
	job.Ended = at(now - 10)
	job.Nodes = []string{"n1", "n2"}
	job.Kept = resource.Bundle{Cores: 16}
	job.Cause = model.Exited
	job.ExitStatus = 3
	job.HasExitStatus = true
	job.Usage = model.Usage{WallMillis: 60_000, CPUMillis: 1500, Mem: 4096}
	job.HeldBy = []model.HoldStatus{{Owner: "hook", Text: "over budget"}}
	f.checkValues(t, cases{
		`job.id, job.array_index, job.cause, job.exit_status`:          "12[0].head 0 exited 3",
		`job.started, job.ended - job.started, job.waited`:             "1899999930 60 30",
		`table.concat(job.nodes, "+"), job.kept.ncpus, job.kept.ngpus`: "n1+n2 16 0",
		`job.used.walltime, job.used.cput, job.used.mem`:               "60 1.5 4096",
		`job.held_by.hook, job.held_by.user`:                           "over budget nil",
	})
}

func TestContextDescribesTheRequest(t *testing.T) {
	f := on(model.OnAdmit)
	f.checkValues(t, cases{`ctx.old, ctx.manager, ctx.user.name`: "nil false ann"})
	f.call.Action = "alter"
	f.call.By = "ben"
	f.call.Manager = true
	f.call.Old = newJob("ncpus=1")
	f.checkValues(t, cases{`ctx.action, ctx.by, ctx.manager, ctx.old.ncpus, job.ncpus`: "alter ben true 1 2"})
	f.checkErrors(t, cases{`ctx.old.queue = "fast"`: "job.queue cannot be set here"})
}

func TestAssignmentsReachTheHostInOrder(t *testing.T) {
	f := on(model.OnAdmit)
	f.answer = always(lua.Answer{})
	f.mustRun(t, `
		job.queue = "fast"
		job.walltime = 60
		job.resources.SCRATCH = "1gb"
		job.tags.team = "a"
		job.env.DEBUG = nil`)
	f.checkQueries(t,
		lua.Query{Kind: lua.SetField, Name: "queue", Value: textValue("fast")},
		lua.Query{Kind: lua.SetResource, Name: "walltime", Value: numberValue(60)},
		lua.Query{Kind: lua.SetResource, Name: "scratch", Value: textValue("1gb")},
		lua.Query{Kind: lua.SetTag, Name: "team", Value: textValue("a")},
		lua.Query{Kind: lua.SetVariable, Name: "DEBUG"})
}

func TestAChangedJobIsFetchedAgainOnce(t *testing.T) {
	f := on(model.OnAdmit)
	f.answer = always(lua.Answer{Job: newJob("ncpus=8 mem=1kb")})
	result := f.mustRun(t, `local old = job.ncpus; job.ncpus = 8; print(old, job.owner, job.ncpus, job.resources.mem)`)
	if result.Log[0] != "2 ann 8 1024" {
		t.Errorf("the hook sees %s", result.Log[0])
	}
	f.checkQueries(t,
		lua.Query{Kind: lua.SetResource, Name: "ncpus", Value: numberValue(8)},
		lua.Query{Kind: lua.AskJob})
}

func TestTheEnvironmentIsFetchedOnlyIfItIsRead(t *testing.T) {
	f := on(model.OnAdmit)
	f.call.Job.Environment = "hash"
	f.answer = always(lua.Answer{Words: []string{"A=1=2", "EMPTY="}})
	f.mustRun(t, `local env = job.env`)
	f.checkQueries(t)
	f.checkValues(t, cases{`job.env.A, #job.env.EMPTY, job.env.UNSET`: "1=2 0 nil"})
	f.checkQueries(t, lua.Query{Kind: lua.AskEnvironment, Subject: "hash"})
}

func TestJobSetupMaySetOnlyVariables(t *testing.T) {
	f := on(model.OnJobSetup)
	f.call.Catalog = nil // A node is not told of the site's resources.
	f.answer = always(lua.Answer{})
	f.mustRun(t, `job.env.SCRATCH = "/scratch"`)
	f.checkQueries(t, lua.Query{Kind: lua.SetVariable, Name: "SCRATCH", Value: textValue("/scratch")})
	f.checkValues(t, cases{`job.resources.scratch, job.given.scratch`: "nil false"})
	f.checkErrors(t, cases{`job.walltime = 1`: "job.walltime cannot be set here"})
}

func TestAJobFromAnEarlierCallCannotBeChanged(t *testing.T) {
	f := on(model.OnAdmit)
	hooks := f.open(t, `if saved then saved.queue = "fast" end; saved = job`)
	hooks.Call(f.call, f.host)
	if got := hooks.Call(f.call, f.host).Error; got != "hooks/site.lua:2: this job object is from an earlier call "+
		"of the hook, and can no longer be used" {
		t.Errorf("the second call gives %q", got)
	}
	f.checkQueries(t)
}
