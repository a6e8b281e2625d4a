package vm_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/lua"
)

func TestAUserIsLookedUpOnceInACall(t *testing.T) {
	f := on(model.OnAdmit)
	f.answer = always(lua.Answer{
		Words: []string{"physics", "gpu"},
		User:  lua.User{Queued: 1, Running: 2, QueuedCores: 3, RunningCores: 4, CoreHours: 5.5},
	})
	f.checkValues(t, cases{
		`ctx.user:in_group("gpu"), ctx.user:in_group("admin"), ctx.user:in_group("gpu"), ` +
			`#purser.user("ann").groups, #ctx.user.groups`: "true false true 2 2",
	})
	f.checkQueries(t,
		lua.Query{Kind: lua.AskGroups, Subject: "ann", Name: "gpu"},
		lua.Query{Kind: lua.AskGroups, Subject: "ann", Name: "admin"},
		lua.Query{Kind: lua.AskGroups, Subject: "ann"})
	f.checkValues(t, cases{
		`ctx.user.queued, ctx.user.running`:                                  "1 2",
		`ctx.user.queued_cores, ctx.user.running_cores, ctx.user.core_hours`: "3 4 5.5",
	})
	f.checkQueries(t, lua.Query{Kind: lua.AskUser, Subject: "ann"})
	f.checkErrors(t, cases{`ctx.user.in_group("gpu")`: "call in_group with a colon, not a dot"})
}

func TestTheHostsRefusalIsALuaError(t *testing.T) {
	f := on(model.OnAdmit)
	f.answer = func(lua.Query) (lua.Answer, error) { return lua.Answer{}, errors.New("100% broken") }
	f.checkErrors(t, cases{`purser.queues()`: "100% broken"})
	f.checkValues(t, cases{`(pcall(purser.queues))`: "false"})
}

func TestQueuesAndTheServer(t *testing.T) {
	batch := lua.Queue{
		Name: "batch", Enabled: true, Priority: 5, Queued: 7, Running: 2,
		Available: resources("matlab=9"), Assigned: resources("matlab=4"),
		Max: resources("walltime=1h"), Defaults: resources("mem=1kb"),
	}
	f := on(model.OnAdmit)
	f.answer = func(query lua.Query) (lua.Answer, error) {
		if query.Subject == "absent" {
			return lua.Answer{}, nil
		}
		return lua.Answer{Queues: []lua.Queue{batch}}, nil
	}
	f.checkValues(t, cases{
		`purser.json.encode(purser.queue("batch"))`: `{"assigned":{"matlab":4},"default":{"mem":1024},"enabled":true,` +
			`"max":{"walltime":3600},"name":"batch","priority":5,"queued":7,"resources":{"matlab":9},"route":false,` +
			`"running":2,"started":false}`,
		`#purser.queues(), purser.queue("absent"), purser.queue("")`: "1 nil nil",
		`purser.server().running, purser.server().resources.matlab`:  "2 9",
	})
	f.checkErrors(t, cases{`purser.server().resources.matlab = 1`: "server.resources.matlab cannot be set here"})
}

func TestNodes(t *testing.T) {
	load := 0.0
	node := &model.Node{Name: "n1", Properties: []string{"fast"}, Available: resources("rack=a ssd=true")}
	reported := lua.NodeOf(node, &model.Telemetry{Load: &load, Memory: &model.Memory{Total: 8, Available: 6}})
	reported.Capacity = resource.Bundle{Cores: 16, Mem: 1024}
	f := on(model.OnBeforeRun)
	f.call.Nodes = []lua.Node{reported, {Name: "n2"}}
	f.checkValues(t, cases{
		`#ctx, ctx[1].name, ctx[1].ncpus, ctx[1].ngpus, ctx[1].mem`:   "2 n1 16 0 1024",
		`ctx[1].load, ctx[1].mem_total, ctx[1].mem_available`:         "0 8 6",
		`ctx[2].load, ctx[2].mem_total, ctx[2].queue`:                 "nil nil nil",
		`ctx[1]:has("fast"), ctx[1]:has("ssd"), ctx[1]:has("slow")`:   "true true false",
		`ctx[1].properties[1], ctx[1].resources.rack, ctx[1].offline`: "fast a false",
	})
	f.checkErrors(t, cases{
		`ctx[1].resources.rack = "b"`: "node.resources.rack cannot be set here",
		`ctx[1]:disk(".")`:            "node:disk can be used only in node_health",
	})
}

func TestNodeHealthReadsADisk(t *testing.T) {
	dir := t.TempDir()
	on(model.OnNodeHealth).mustRun(t, fmt.Sprintf(`
		local node = job
		local disk = node:disk(%q)
		assert(disk.total > 0 and disk.free <= disk.total and disk.read_only == false)
		local none, reason = node:disk(%q)
		assert(none == nil and reason == "no such file or directory")`, dir, dir+"/absent"))
}

func TestPeriodicSetsResources(t *testing.T) {
	f := on(model.OnPeriodic)
	f.answer = func(query lua.Query) (lua.Answer, error) {
		available := resource.List{resource.Number("matlab", resource.Long, int64(query.Value.Number))}
		return lua.Answer{Queues: []lua.Queue{{Available: available}}, Nodes: []lua.Node{{Name: "n1"}}}, nil
	}
	f.mustRun(t, `
		local server = purser.server()
		server.resources.matlab = 4
		assert(server.resources.matlab == 4)
		purser.node("n1").resources.rack = "b"`)
	f.checkQueries(t,
		lua.Query{Kind: lua.AskServer},
		lua.Query{Kind: lua.SetServerResource, Name: "matlab", Value: numberValue(4)},
		lua.Query{Kind: lua.AskNodes, Subject: "n1"},
		lua.Query{Kind: lua.SetNodeResource, Subject: "n1", Name: "rack", Value: textValue("b")})
}

func TestPeriodicListsJobsAPageAtATime(t *testing.T) {
	pages := map[string][]lua.Job{"": {{ID: "1"}, {ID: "2"}}, "2": {{ID: "3"}}}
	f := on(model.OnPeriodic)
	f.answer = func(query lua.Query) (lua.Answer, error) { return lua.Answer{Jobs: pages[query.Subject]}, nil }
	result := f.mustRun(t, `for j in purser.jobs({owner = "ann", queue = "batch", state = "Q"}) do print(j.id) end`)
	if !slices.Equal(result.Log, []string{"1.head", "2.head", "3.head"}) {
		t.Errorf("the jobs are %v", result.Log)
	}
	filter := lua.JobFilter{Owner: "ann", Queue: "batch", State: "Q"}
	f.checkQueries(t,
		lua.Query{Kind: lua.AskJobs, Filter: filter},
		lua.Query{Kind: lua.AskJobs, Filter: filter, Subject: "2"},
		lua.Query{Kind: lua.AskJobs, Filter: filter, Subject: "3"})
	f.checkErrors(t, cases{
		`purser.jobs({name = "fit"})`:    "purser.jobs can filter by owner, queue and state, but not by name",
		`purser.jobs()().queue = "fast"`: "job.queue cannot be set here",
	})
}

func TestPeriodicActsOnJobs(t *testing.T) {
	f := on(model.OnPeriodic)
	f.answer = func(query lua.Query) (lua.Answer, error) {
		if query.Kind == lua.MoveJob {
			return lua.Answer{Words: []string{"it has started"}}, nil
		}
		return lua.Answer{Jobs: []lua.Job{{ID: "7"}}}, nil
	}
	result := f.mustRun(t, `local j = purser.jobs()(); print(j:hold("why"), j:release(), j:move("fast"))`)
	if result.Log[0] != "true true false it has started" {
		t.Errorf("the actions give %s", result.Log[0])
	}
	f.checkQueries(t,
		lua.Query{Kind: lua.AskJobs},
		lua.Query{Kind: lua.HoldJob, Subject: "7", Name: "why"},
		lua.Query{Kind: lua.ReleaseJob, Subject: "7"},
		lua.Query{Kind: lua.MoveJob, Subject: "7", Name: "fast"})
}

// The head needs to know this, because an add whose result is dropped does not count as reading the key.
func TestTheStoreSaysWhetherAResultIsUsed(t *testing.T) {
	f := on(model.OnAdmit)
	f.answer = always(lua.Answer{Value: numberValue(5)})
	f.mustRun(t, `
		purser.store.set("a", "x")
		purser.store.add("b", 1)
		assert(purser.store.add("c", 2) == 5)
		local n = purser.store.get("d")`)
	f.checkQueries(t,
		lua.Query{Kind: lua.WriteStore, Name: "a", Value: textValue("x"), Unused: true},
		lua.Query{Kind: lua.AddToStore, Name: "b", Value: numberValue(1), Unused: true},
		lua.Query{Kind: lua.AddToStore, Name: "c", Value: numberValue(2)},
		lua.Query{Kind: lua.ReadStore, Name: "d"})
}
