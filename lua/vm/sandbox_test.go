package vm_test

import (
	"slices"
	"strings"
	"testing"

	"purser/core/model"
	"purser/lua/luatest"
)

// A name that is added here gives every site's hooks a new power, so the list is spelt out.
func TestAFileHasOnlyTheseGlobals(t *testing.T) {
	want := strings.Fields(`_G _VERSION assert error getmetatable io ipairs math next os pairs pcall print purser
		rawequal rawget rawset require select setmetatable string table tonumber tostring type unpack xpcall`)
	got := on(model.OnAdmit).mustRun(t, "for name in pairs(_G) do print(name) end").Log
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("the globals are %v", got)
	}
}

func TestHooksCannotReachTheSystem(t *testing.T) {
	f := on(model.OnAdmit)
	f.files = luatest.Files{"other.lua": ""}
	f.checkErrors(t, cases{
		`os.execute("true")`:   "hooks have no os.execute; see purser.now, purser.date and purser.run",
		`os.getenv = print`:    "hooks have no os.getenv",
		`io.open("notes.txt")`: "hooks have no io.open; see purser.data and purser.run",
		`require("os")`:        "there is no hooks/lib/os.lua",
		`require("../other")`:  "there is no hooks/lib/",
		`purser.data("../x")`:  "there is no data file hooks/../x",
		`purser.run({"true"})`: "purser.run can be used only in periodic, job_end, node_health, job_setup, job_cleanup",
	})
}

func TestOneFileCannotChangeAnother(t *testing.T) {
	f := on(model.OnAdmit)
	f.files = luatest.Files{"a.lua": `
		shared = 1
		_G.print = nil
		string.upper = nil
		table.concat = nil
		math.floor = nil`}
	f.checkValues(t, cases{
		`shared, string.upper("a"), ("b"):upper(), table.concat({1, 2}), math.floor(1.5)`: "nil A B 12 1",
	})
}

func TestTheAPICannotBeReplaced(t *testing.T) {
	f := on(model.OnAdmit)
	f.checkValues(t, cases{`getmetatable(job), getmetatable(""), string.__index`: "false false nil"})
	f.checkErrors(t, cases{
		`purser.reject = print`:       "purser.reject cannot be set here",
		`purser.store.get = print`:    "purser.store.get cannot be set here",
		`rawset(job, "owner", "ben")`: "table expected",
		`setmetatable(job, {})`:       "protected metatable",
		`setmetatable("", {})`:        "protected metatable",
	})
}

func TestEachFunctionIsOnlyForItsEvents(t *testing.T) {
	on(model.OnPriority).checkErrors(t, cases{
		`purser.reject("no")`:      "purser.reject can be used only in admit, node_filter, job_setup",
		`purser.hold("no")`:        "purser.hold can be used only in admit",
		`purser.postpone("no")`:    "purser.postpone can be used only in before_run",
		`purser.drain("no")`:       "purser.drain can be used only in node_health, job_setup, job_cleanup",
		`purser.warn("no")`:        "purser.warn can be used only in admit",
		`purser.output("no")`:      "purser.output can be used only in job_cleanup",
		`purser.jobs()`:            "purser.jobs can be used only in periodic",
		`purser.store.set("k", 1)`: "purser.store.set can be used only in admit, before_run, job_end, periodic",
		`purser.store.add("k", 1)`: "purser.store.add can be used only in admit, before_run, job_end, periodic",
		`job:hold("no")`:           "job:hold can be used only in periodic",
		`job.queue = "fast"`:       "job.queue cannot be set here",
		`job.resources.mem = 1`:    "job.resources.mem cannot be set here",
		`job.tags.a = "b"`:         "job.tags.a cannot be set here",
	})
}
