package vm

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"testing"

	glua "github.com/yuin/gopher-lua"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/lua"
)

const annotationsFile = "../../etc/types/purser.lua"

// annotatedNames returns the fields and functions that the annotations give each class, and each table of functions.
// The events are under "events".
func annotatedNames(t *testing.T) map[string][]string {
	text, err := os.ReadFile(annotationsFile)
	if err != nil {
		t.Fatal(err)
	}
	names := map[string][]string{}
	var class string
	declaration := regexp.MustCompile(`(?m)^---@class purser\.(\w+)|^---@field (\w+)|^function ([\w.]+)[:.](\w+)\(`)
	for _, match := range declaration.FindAllStringSubmatch(string(text), -1) {
		switch {
		case match[1] != "":
			class = match[1]
		case match[2] != "":
			names[class] = append(names[class], match[2])
		default:
			names[match[3]] = append(names[match[3]], match[4])
		}
	}
	for _, match := range regexp.MustCompile(`event:? "(\w+)"`).FindAllStringSubmatch(string(text), -1) {
		names["events"] = append(names["events"], match[1])
	}
	names["Queue"] = append(names["Queue"], names["Server"]...)
	names["purser"] = append(names["purser"], "json", "store")
	// Hooks pass options in, and get no such object.
	delete(names, "Options")
	return names
}

// offeredNames is like annotatedNames, for the objects that hooks really get.
func offeredNames(t *testing.T) map[string][]string {
	m := &machine{LState: glua.NewState(), call: &lua.Call{}, event: model.OnNodeHealth}
	defer m.Close()
	// resultOf returns the object that a function of the API gives.
	resultOf := func(function glua.LGFunction, args ...glua.LValue) glua.LValue {
		if err := m.CallByParam(glua.P{Fn: m.NewFunction(function), NRet: 1, Protect: true}, args...); err != nil {
			t.Fatal(err)
		}
		return m.Get(-1)
	}
	view := &lua.Job{Cause: model.Exited, Request: resource.Request{Chunks: []resource.Chunk{{}}}}
	view.Depends = []model.Dependency{{}}
	j := &job{Job: view}
	library := m.library()
	objects := map[string]glua.LValue{
		"purser":       library,
		"purser.json":  objectOf(library).get("json"),
		"purser.store": objectOf(library).get("store"),
		"Job":          m.wrap(m.job(view, false)),
		"Chunk":        m.chunks(j).(*glua.LTable).RawGetInt(1),
		"Dependency":   m.depends(j).(*glua.LTable).RawGetInt(1),
		"HeldBy":       m.heldBy(j),
		"Kept":         m.kept(j),
		"Usage":        m.used(j),
		"Context":      m.context(view),
		"User":         m.wrap(userFields().of(m, "user", nil)),
		"Node":         m.node(lua.Node{}),
		"Server":       m.readOnly("server", m.queueFields("server", &lua.Queue{})),
		"Queue":        m.queue(lua.Queue{}),
		"Date":         resultOf(m.date, number(0)),
		"Disk":         resultOf(func(*glua.LState) int { return m.disk() }, glua.LNil, glua.LString(t.TempDir())),
		"Result":       resultOf(func(*glua.LState) int { return m.pushCommandResult(0, false, nil, nil) }),
	}
	names := map[string][]string{"events": eventNames(slices.Collect(maps.Keys(events)))}
	for class, value := range objects {
		names[class] = objectOf(value).names()
	}
	return names
}

// The annotations are also the source of the manual's page on the Lua API.
func TestTheAnnotationsHaveEveryNameAndNoOther(t *testing.T) {
	annotated := annotatedNames(t)
	offered := offeredNames(t)
	for _, missing := range difference(offered, annotated) {
		t.Errorf("hooks have %s; describe it in %s", missing, annotationsFile)
	}
	for _, extra := range difference(annotated, offered) {
		t.Errorf("%s describes %s, which hooks do not have", annotationsFile, extra)
	}
}

// difference lists the names that are in the first set and not in the second, each as CLASS.NAME.
func difference(first, second map[string][]string) (only []string) {
	for class, names := range first {
		for _, name := range names {
			if !slices.Contains(second[class], name) {
				only = append(only, class+"."+name)
			}
		}
	}
	slices.Sort(only)
	return only
}
