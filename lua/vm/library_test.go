package vm_test

import (
	"slices"
	"strings"
	"testing"

	"purser/core/model"
	"purser/lua"
)

func TestVerdicts(t *testing.T) {
	for _, c := range []struct {
		event   model.Event
		body    string
		verdict lua.Verdict
		reason  string
	}{
		{model.OnAdmit, `return true`, "", ""},
		{model.OnAdmit, `return purser.reject("too\nbig")`, lua.Reject, "too big"},
		{model.OnAdmit, `purser.reject("no return")`, lua.Reject, "no return"},
		{model.OnAdmit, `purser.hold("wait")`, lua.Hold, "wait"},
		{model.OnAdmit, `purser.hold("wait") purser.reject("no")`, lua.Reject, "no"},
		{model.OnAdmit, `purser.reject("no") purser.hold("wait")`, lua.Reject, "no"},
		{model.OnJobSetup, `purser.reject("no disk")`, lua.Reject, "no disk"},
		{model.OnBeforeRun, `purser.postpone("later")`, lua.Postpone, "later"},
		{model.OnNodeHealth, `purser.drain("too hot")`, lua.Drain, "too hot"},
	} {
		if result := on(c.event).mustRun(t, c.body); result.Verdict != c.verdict || result.Reason != c.reason {
			t.Errorf("%s gives %q, %q", c.body, result.Verdict, result.Reason)
		}
	}
}

func TestPostponements(t *testing.T) {
	f := on(model.OnBeforeRun)
	for body, want := range map[string]int64{`purser.postpone("x")`: 30, `purser.postpone("x", 90)`: 90} {
		if got := f.mustRun(t, body).Seconds; got != want {
			t.Errorf("%s gives %d seconds", body, got)
		}
	}
	f.checkErrors(t, cases{
		`purser.postpone(" ")`:      "purser.postpone needs a reason",
		`purser.postpone("x", 0)`:   "a job can be postponed for 1 to 604800 seconds",
		`purser.postpone("x", 1e9)`: "a job can be postponed for 1 to 604800 seconds",
		`purser.postpone("x", 0/0)`: "a job can be postponed for 1 to 604800 seconds",
	})
}

func TestMessagesAreBounded(t *testing.T) {
	result := on(model.OnAdmit).mustRun(t, `for i = 1, 200 do purser.warn("w" .. i) purser.log("a\n", i, nil, job) end`)
	if len(result.Warnings) != 100 || result.Warnings[99] != "w100" {
		t.Errorf("the warnings are %q", result.Warnings)
	}
	if len(result.Log) != 100 || !strings.HasPrefix(result.Log[0], "a  1 nil job with the fields account, ") {
		t.Errorf("the log is %q", result.Log)
	}
}

func TestOutputKeepsItsLines(t *testing.T) {
	f := on(model.OnJobCleanup)
	got := f.mustRun(t, `purser.output("a\nb\n") purser.output("c")`).Output
	if !slices.Equal(got, []string{"a\nb\n", "c"}) {
		t.Errorf("the output is %q", got)
	}
	f.checkErrors(t, cases{
		`purser.output(string.rep("x", 16385))`:    "up to 100 times, with up to 16384 bytes each time",
		`for i = 1, 101 do purser.output("x") end`: "up to 100 times",
	})
}

func TestUnits(t *testing.T) {
	f := on(model.OnAdmit)
	f.checkValues(t, cases{
		`purser.duration("2h"), purser.duration(" 01:30:00 "), purser.duration("2h")`: "7200 5400 7200",
		`purser.size("4gb"), purser.size("1.5k")`:                                     "4294967296 1536",
		`purser.format_duration(5400.4)`:                                              "01:30:00",
		`purser.format_size(2^30), purser.format_size(123456789)`:                     "1gb 118mb",
	})
	f.checkErrors(t, cases{
		`purser.duration("soon")`:     `"soon" is not a time`,
		`purser.size("lots")`:         `"lots" is not a size`,
		`purser.format_size(-1)`:      "zero or more expected",
		`purser.format_duration(0/0)`: "zero or more expected",
	})
}

func TestTime(t *testing.T) {
	t.Setenv("TZ", "UTC")
	f := on(model.OnAdmit)
	f.checkValues(t, cases{
		`purser.now()`: "1900000000",
		`purser.date().text, purser.date().weekday`: "2030-03-17 17:46:40 Sun",
		`purser.json.encode(purser.date(90061))`: `{"day":2,"hour":1,"min":1,"month":1,"sec":1,` +
			`"text":"1970-01-02 01:01:01","weekday":"Fri","year":1970}`,
		`purser.time("1970-01-02"), purser.time("1970-01-02 00:01")`:                   "86400 86460",
		`purser.time("1970-01-01 00:00:05"), purser.time("1970-01-01T02:00:00+01:00")`: "5 3600",
	})
	f.checkErrors(t, cases{`purser.time("noon")`: `"noon" is not a time such as 2030-01-15 08:00`})
}

func TestAnswersThatCanGoStaleAreVolatile(t *testing.T) {
	f := on(model.OnAdmit)
	f.answer = always(lua.Answer{Queues: []lua.Queue{{Name: "batch"}}, Nodes: []lua.Node{{Name: "n1"}}})
	for expression, want := range map[string]bool{
		`job.ncpus`: false, `ctx.user.name`: false, `purser.date(0)`: false, `purser.node("n1").ncpus`: false,
		`purser.now()`: true, `job.waited`: true, `ctx.user.queued`: true, `ctx.user.groups`: true,
		`purser.store.get("k")`: true, `purser.queue("batch")`: true, `purser.node("n1").up`: true,
	} {
		if got := f.mustRun(t, "local _ = "+expression).Volatile; got != want {
			t.Errorf("after %s, Volatile is %v", expression, got)
		}
	}
}
