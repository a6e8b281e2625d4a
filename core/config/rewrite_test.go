package config

import (
	"errors"
	"maps"
	"strings"
	"testing"

	"purser/core/model"
)

func wantedScheduler(t testing.TB, text string) *Scheduler {
	wanted, err := ReadScheduler(text)
	if err != nil {
		t.Skip(err)
	}
	wanted.NodesAreTasks = true
	wanted.Weights.Wait = 2
	wanted.Weights.Job = 0
	users := map[string]Member{}
	maps.Copy(users, wanted.Users)
	users["ann"] = Member{Priority: 5}
	users["a.\"b\"\n[server]"] = Member{Target: Target{Percent: 2.5, Floor: true}}
	users["bare"] = Member{}
	wanted.Users = users
	return &wanted
}

var layouts = []string{
	"",
	"# mine\nname = 'head' # too",
	"\ufeff[scheduler]\r\nbackfill_depth = 4 # mine\r\n",
	"scheduler.weights.size = 3 # mine\n[agent]\ncores = 2\n",
	"scheduler = {backfill_depth = 4, weights = {size = 3}}\n# mine\n",
	"[scheduler]\n# mine\nweights = { wait = 1, size = 0.5 }\npreempt_order = [\n  'requeue', # [x]\n]\n",
	"[scheduler.weights]\nwait = 1\n[agent] # mine\nhealth_check = '''\n/[scheduler]'''\n" +
		"[scheduler.users.ann]\nshares = 2\n",
	"[scheduler.users.ben]\npriority = 1\n[[agent.gpu]] # mine\nuuid = 'GPU-1'\ndevice = '/dev/nvidia0'\n" +
		"[scheduler]\nweights.size = 1\n",
}

func TestRewriteKeepsTheRest(t *testing.T) {
	for _, text := range layouts {
		if _, err := ReadScheduler(text); err != nil {
			t.Fatal(err)
		}
		wanted := wantedScheduler(t, text)
		made, err := Rewrite(text, wanted)
		if err != nil {
			t.Errorf("%q: %v", text, err)
			continue
		}
		for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
			if !strings.Contains(made, line) {
				t.Errorf("%q is gone from\n%s", line, made)
			}
		}
		if again, err := Rewrite(made, wanted); again != made || err != nil {
			t.Errorf("a second time gives %v and\n%s", err, again)
		}
	}
}

func TestRewritePolicyReachesAnyPolicy(t *testing.T) {
	const tables = "dialect = 'cplant' # mine\n[scheduler.users.gone]\npriority = 0\nshares = 2\n" +
		"[limits]\nhook_time = 7\n"
	const dotted = "[scheduler]\nusers.gone.priority = 0\n[scheduler.qos]\nquick = {}\n"
	defaults := DefaultScheduler()
	for _, text := range append(layouts, tables, dotted) {
		for _, wanted := range []*Scheduler{&defaults, wantedScheduler(t, "")} {
			made, err := RewritePolicy(text, model.OpenPBS, wanted)
			before := Config{Scheduler: DefaultScheduler()}
			after := Config{Scheduler: DefaultScheduler()}
			if err := errors.Join(err, before.decode(text), after.decode(made)); err != nil {
				t.Fatalf("%q gives %q: %v", text, made, err)
			}
			if after.Dialect != model.OpenPBS || after.Scheduler.Text() != wanted.Text() ||
				after.Name != before.Name || after.Limits != before.Limits || after.Agent.Cores != before.Agent.Cores {
				t.Errorf("%q gives %q", text, made)
			}
			for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
				if !strings.Contains(made, line) {
					t.Errorf("%q is gone from\n%s", line, made)
				}
			}
			if again, err := RewritePolicy(made, model.OpenPBS, wanted); again != made || err != nil {
				t.Errorf("a second time gives %v and\n%s", err, again)
			}
		}
	}
}

// FuzzRewrite checks that the result has the wanted [scheduler], and all else as it was.
func FuzzRewrite(f *testing.F) {
	for _, text := range layouts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		wanted := wantedScheduler(t, text)
		made, err := Rewrite(text, wanted)
		if err != nil {
			return
		}
		before := Config{Scheduler: DefaultScheduler()}
		after := Config{Scheduler: DefaultScheduler()}
		if before.decode(text) != nil || after.decode(made) != nil || after.Scheduler.Text() != wanted.Text() ||
			before.Name != after.Name || before.Server != after.Server || before.Agent.Cores != after.Agent.Cores {
			t.Errorf("%q gives %q", text, made)
		}
	})
}
