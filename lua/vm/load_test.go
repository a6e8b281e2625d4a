package vm_test

import (
	"log/slog"
	"slices"
	"strings"
	"testing"

	"purser/core/model"
	"purser/lua"
	"purser/lua/luatest"
)

func TestLoadErrorsNameTheFileAndLine(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"a.lua", "x = 1\nx = = 2\n", `hooks/a.lua:2: syntax error near "="`},
		{"a.lua", "if x then\nx = 1\n\n", "hooks/a.lua:2: syntax error at the end of the file"},
		{"a.lua", "\ufeff#!/usr/bin/lua\r\n\r\nerror('stop')\r\n", "hooks/a.lua:3: stop"},
		{"a.lua", "\xff\xfex\x00=\x001\x00", "hooks/a.lua:1: the file is not UTF-8"},
		{"a.lua", "\nbreak", "hooks/a.lua:2: no loop to break"},
		{"a.lua", "\nerror({})", "hooks/a.lua:1: table: "},
		{"a.lua", "\nrequire('absent')", "hooks/a.lua:2: there is no hooks/lib/absent.lua"},
		{"a.lua", "\npurser.on('admitt', print)", `hooks/a.lua:2: there is no event "admitt"; did you mean admit?`},
		{"a.lua", "purser.on('queuejob', print)", `hooks/a.lua:1: there is no event "queuejob"; for OpenPBS`},
		{"a.lua", "purser.on('submit', print)", `hooks/a.lua:1: there is no event "submit"; the events are admit, `},
		{"a.lua", "purser.on('admit')", "hooks/a.lua:1: bad argument #2"},
		{"a.lua", "purser.on('admit', print, {every = 5})", "hooks/a.lua:1: every = 5 is not an option of admit"},
		{"a.lua", "purser.on('periodic', print, {every = 0})", "hooks/a.lua:1: every = 0 is not an option"},
		{"a.lua", "purser.on('job_end', print, {on_error = 'skip'})", "hooks/a.lua:1: on_error = skip is not an"},
		{"a.lua", "purser.nodes()", "hooks/a.lua:1: the cluster can be queried only inside a handler"},
		{"a.lua", "purser.now()", "hooks/a.lua:1: the time can be read only inside a handler"},
		{"lib/unused.lua", "\n\nreturn return", "hooks/lib/unused.lua:3: syntax error"},
		{"unused.json", "{\n\"a\": 1,\n\"b\" 2\n}", "hooks/unused.json:3: "},
		{"unused.toml", "a = 1\nb = ]\n", "hooks/unused.toml:2: "},
	} {
		files := luatest.Files{"site.lua": "", c.name: c.text}
		hooks, err := lua.Open(files.Load(), nil, slog.New(slog.DiscardHandler))
		hooks.Close()
		if err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%q gives %v, not %s", c.text, err, c.want)
		}
	}
}

func TestHandlersComeInFileOrderWithTheirOptions(t *testing.T) {
	hooks := luatest.Open(t, luatest.Files{
		"10.lua":       "purser.on('admit', print)\npurser.on('periodic', print)\npurser.on('priority', print)",
		"20.lua":       "purser.on('admit', print, {on_error = 'skip'})",
		"30.lua":       "purser.on('node_health', print, {on_error = 'refuse', every = 5})",
		"old/site.lua": "error('only the top level is run')",
	}.Load())
	want := []model.Handler{
		{Event: model.OnAdmit, Source: "hooks/10.lua:1", Strict: true},
		{Event: model.OnPeriodic, Source: "hooks/10.lua:2", Every: 60},
		{Event: model.OnPriority, Source: "hooks/10.lua:3"},
		{Event: model.OnAdmit, Source: "hooks/20.lua:1"},
		{Event: model.OnNodeHealth, Source: "hooks/30.lua:1", Strict: true, Every: 5},
	}
	if !slices.Equal(hooks.Handlers, want) {
		t.Errorf("the handlers are %+v", hooks.Handlers)
	}
	if got := hooks.For(model.OnAdmit); !slices.Equal(got, []int{0, 3}) {
		t.Errorf("those of admit are %v", got)
	}
}

func TestCallErrorsNameTheFileAndLine(t *testing.T) {
	f := on(model.OnAdmit)
	f.files = luatest.Files{"lib/rules.lua": "return {\ncheck = function()\nerror('deep')\nend}"}
	for body, want := range (cases{
		"\n\nerror('two\\nlines')":  "hooks/site.lua:4: two lines",
		"require('rules').check()":  "hooks/lib/rules.lua:3: deep",
		"error('no position', 0)":   "hooks/site.lua:1: no position",
		"local n = job.mem + 1":     "hooks/site.lua:2: cannot perform add operation between nil and number",
		"purser.on('admit', print)": "hooks/site.lua:2: purser.on belongs at the top of a file, not within a handler",
		"return false": "hooks/site.lua:1: admit returned false, but returning a value decides nothing; " +
			"call a function such as purser.reject",
	}) {
		if got := f.run(t, body).Error; got != want {
			t.Errorf("%s gives %q, not %q", body, got, want)
		}
	}
}

func TestRequireRunsAModuleOnce(t *testing.T) {
	f := on(model.OnAdmit)
	f.files = luatest.Files{"lib/site/rules.lua": "return {limit = 8}"}
	f.checkValues(t, cases{`require("site.rules").limit, require("site.rules") == require("site.rules")`: "8 true"})
}
