package vm_test

import (
	"testing"

	"purser/core/model"
	"purser/lua"
	"purser/lua/luatest"
)

func TestPlainValuesSurviveTheWayToTheHostAndBack(t *testing.T) {
	f := on(model.OnAdmit)
	f.answer = func(query lua.Query) (lua.Answer, error) { return lua.Answer{Value: query.Value}, nil }
	for source, want := range map[string]model.StoreValue{
		`nil`:    {},
		`false`:  {Kind: model.BoolValue},
		`true`:   {Kind: model.BoolValue, Number: 1},
		`0`:      numberValue(0),
		`-2.5`:   numberValue(-2.5),
		`2^53`:   numberValue(1 << 53),
		`""`:     textValue(""),
		`"12"`:   textValue("12"),
		`"a\0é"`: textValue("a\x00é"),
	} {
		f.mustRun(t, `assert(purser.store.set("key", `+source+`) == `+source+`)`)
		f.checkQueries(t, lua.Query{Kind: lua.WriteStore, Name: "key", Value: want})
	}
	f.checkErrors(t, cases{
		`purser.store.set("key", {})`:            "a table cannot be stored; use a number, a string, a boolean or nil",
		`job.tags.f = print`:                     "a function cannot be stored",
		`job.tags.a = string.rep("x", 2^20 + 1)`: "a string of 1048577 bytes is too long",
	})
}

func TestEncodingJSON(t *testing.T) {
	f := on(model.OnAdmit)
	for value, want := range (cases{
		`nil`:                        `null`,
		`{1, 2.5, "a\n", true}`:      `[1,2.5,"a\n",true]`,
		`{z = 1, a = {b = {false}}}`: `{"a":{"b":[false]},"z":1}`,
		`{}`:                         `{}`,
		`{"first", key = 1}`:         `{"1":"first","key":1}`,
		`2^40`:                       `1099511627776`,
		`job.resources`:              `{"ncpus":2}`,
	}) {
		f.checkValues(t, cases{"purser.json.encode(" + value + ")": want})
	}
	f.checkErrors(t, cases{
		`purser.json.encode({print})`: "a function cannot be encoded as JSON",
		`purser.json.encode(0/0)`:     "NaN",
		`local t = {}; t[1] = t; purser.json.encode(t)`: "the table contains itself, or is nested more than 64 " +
			"levels deep",
	})
}

func TestDecodingJSON(t *testing.T) {
	on(model.OnAdmit).mustRun(t, `
		local v = purser.json.decode('{"n": 1.5, "list": ["a", {"deep": false}], "none": null, "empty": ""}')
		assert(v.n == 1.5 and #v.list == 2 and v.list[2].deep == false and v.none == nil and v.empty == "")
		local none, reason = purser.json.decode("{")
		assert(none == nil and type(reason) == "string")`)
}

func TestPairsListsTheSetFieldsOfAnObject(t *testing.T) {
	on(model.OnAdmit).mustRun(t, `
		local copy = {}
		for name, value in pairs(job) do copy[name] = value end
		assert(copy.owner == "ann" and copy.rerunnable == false, "a field is missing")
		assert(copy.account == nil and copy.hold == nil, "an unset field or a method is listed")`)
}

func TestDataFiles(t *testing.T) {
	f := on(model.OnAdmit)
	f.files = luatest.Files{
		"site.toml":  "limit = 8\nfrom = 1970-01-02T00:00:00Z\n[[rule]]\nusers = ['ann']\n",
		"a/b.json":   "\ufeff[1, 2]",
		"banned.txt": "# who\r\n ann \r\n\r\nben",
	}
	f.checkValues(t, cases{
		`purser.json.encode(purser.data("site.toml"))`:       `{"from":86400,"limit":8,"rule":[{"users":["ann"]}]}`,
		`purser.data("a/b.json")[2]`:                         "2",
		`purser.data("banned.txt") == "# who\n ann \n\nben"`: "true",
		`table.concat(purser.lines("banned.txt"), ",")`:      "ann,ben",
	})
	f.checkErrors(t, cases{
		`purser.data("absent.txt")`: "there is no data file hooks/absent.txt",
		`purser.lines("site.toml")`: "site.toml is not plain text; use purser.data",
	})
}
