package vm_test

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/lua"
	"purser/lua/luatest"
)

// These tests drive real workers through package lua, as the head and the agent do.
func TestMain(m *testing.M) { luatest.Main(m) }

var catalog = resource.Catalog{
	{Name: "scratch", Type: resource.Size, Flags: "hn"},
	{Name: "rack", Type: resource.String, Flags: "h"},
	{Name: "ssd", Type: resource.Boolean, Flags: "h"},
	{Name: "weight", Type: resource.Float},
	{Name: "matlab", Type: resource.Long, Flags: "q"},
}

// now is the time of every call, in seconds since 1970.
const now = 1_900_000_000

func at(seconds int64) model.Time { return model.At(time.Unix(seconds, 0)) }

// resources parses a list such as "nodes=2 mem=4gb".
func resources(text string) resource.List {
	var list resource.List
	for item := range strings.FieldsSeq(text) {
		name, text, _ := strings.Cut(item, "=")
		value, err := catalog.Parse(name, text)
		if err != nil {
			panic(err)
		}
		list = list.With(value)
	}
	return list
}

// newJob returns a job of ann's that asks for some resources, and has not been submitted.
func newJob(asked string) *lua.Job {
	list := resources(asked)
	request, err := catalog.Build(list, false)
	if err != nil {
		panic(err)
	}
	return &lua.Job{
		Name: "fit", Owner: "ann", Group: "physics", Queue: "batch", Count: 1, Index: -1,
		Resources: list, Request: request, Chosen: list.Names(),
	}
}

// fixture is one call of a handler, and the cluster that answers it.
type fixture struct {
	event model.Event
	call  lua.Call
	// files lie beside the handler's own.
	files     luatest.Files
	simulated bool
	// answer stands for the head. If it is nil, every query is an error.
	answer lua.Host
	// queries is what the latest run asked and assigned, in order.
	queries []lua.Query
}

func on(event model.Event) *fixture {
	call := lua.Call{
		Now: at(now), Server: "head", Catalog: catalog,
		Job: newJob("ncpus=2"), Node: &lua.Node{Name: "n1"},
	}
	return &fixture{event: event, call: call}
}

func (f *fixture) open(t *testing.T, body string) *lua.Hooks {
	t.Helper()
	files := luatest.Handler(f.event, body)
	maps.Copy(files, f.files)
	load := files.Load()
	load.Simulated = f.simulated
	return luatest.Open(t, load)
}

func (f *fixture) host(query lua.Query) (lua.Answer, error) {
	f.queries = append(f.queries, query)
	if f.answer == nil {
		return luatest.NoHost(query)
	}
	return f.answer(query)
}

// run calls a handler with this body, which begins on line 2 of site.lua, in a new worker.
func (f *fixture) run(t *testing.T, body string) lua.Result {
	t.Helper()
	hooks := f.open(t, body)
	defer hooks.Close()
	f.queries = nil
	return hooks.Call(f.call, f.host)
}

// mustRun is run for a body that must not fail.
func (f *fixture) mustRun(t *testing.T, body string) lua.Result {
	t.Helper()
	result := f.run(t, body)
	if result.Error != "" {
		t.Fatalf("%s fails: %s", body, result.Error)
	}
	return result
}

// cases maps Lua source to what it should give.
type cases map[string]string

// checkValues prints each list of expressions, and compares the text.
func (f *fixture) checkValues(t *testing.T, all cases) {
	t.Helper()
	for expressions, want := range all {
		result := f.run(t, "print("+expressions+")")
		if result.Error != "" || !slices.Equal(result.Log, []string{want}) {
			t.Errorf("%s gives %q and the error %q, not %q", expressions, result.Log, result.Error, want)
		}
	}
}

// checkErrors runs each statement, which must fail on its own line with a message that contains the text.
func (f *fixture) checkErrors(t *testing.T, all cases) {
	t.Helper()
	for statement, want := range all {
		got := f.run(t, statement).Error
		if !strings.HasPrefix(got, "hooks/site.lua:2: ") || !strings.Contains(got, want) {
			t.Errorf("%s gives the error %q, not %q", statement, got, want)
		}
	}
}

func (f *fixture) checkQueries(t *testing.T, want ...lua.Query) {
	t.Helper()
	if !reflect.DeepEqual(f.queries, want) {
		t.Errorf("the queries are\n%+v, not\n%+v", f.queries, want)
	}
}

// always returns a host that gives one answer to every query.
func always(answer lua.Answer) lua.Host {
	return func(lua.Query) (lua.Answer, error) { return answer, nil }
}

func textValue(text string) model.StoreValue {
	return model.StoreValue{Kind: model.TextValue, Text: text}
}

func numberValue(n float64) model.StoreValue {
	return model.StoreValue{Kind: model.NumberValue, Number: n}
}
