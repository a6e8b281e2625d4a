package admit

import (
	"slices"
	"testing"

	"purser/core/api"
	"purser/core/model"
	"purser/core/model/resource"
)

func TestWhoMayAlterWhat(t *testing.T) {
	ask := func(list string) api.Alteration { return api.Alteration{Resources: resources(list)} }
	rename := api.Alteration{Name: new("renamed")}
	systemHold := api.Alteration{Holds: new(model.SystemHold)}
	move := api.Alteration{Queue: new("short")}
	tests := []struct {
		name    string
		running bool
		who     Requester
		change  api.Alteration
		want    refusal
	}{
		{"the owner renames", false, user("ann"), rename, refusal{}},
		{"an operator renames", false, operator(), rename, refusal{}},
		{"another user renames", false, user("ben"), rename, refusal{code: model.Forbidden}},
		{"the owner sets a system hold", false, user("ann"), systemHold, refusal{model.Forbidden, "only an operator"}},
		{"an operator sets a system hold", false, operator(), systemHold, refusal{}},
		{"more time", false, user("ann"), ask("walltime=1000"), refusal{}},
		{"more time than the queue allows", false, user("ann"), ask("walltime=1001"), refusal{code: model.OverLimit}},
		{"the same time", false, user("ann"), ask("walltime=500"), refusal{code: model.NoChange}},
		{"a move to a queue that is too short", false, user("ann"), move, refusal{model.OverLimit, "queue short"}},
		{"the owner sets soft_walltime", false, user("ann"), ask("soft_walltime=9"), refusal{code: model.ReadOnly}},
		{"an operator sets soft_walltime", false, operator(), ask("soft_walltime=9"), refusal{code: model.ReadOnly}},
		{"a slot limit", false, user("ann"), api.Alteration{SlotLimit: new(1)}, refusal{code: model.NotAnArray}},

		{"a running job is renamed", true, user("ann"), rename, refusal{}},
		{"a running job gets less time", true, user("ann"), ask("walltime=400"), refusal{}},
		{"a running job gets more time", true, user("ann"), ask("walltime=600"), refusal{model.Forbidden, "more time"}},
		{"an operator extends it past the maximum", true, operator(), ask("walltime=2000"), refusal{}},
		{"a running job gets more memory", true, operator(), ask("mem=1gb"), refusal{model.WhileRunning, "mem"}},
		{"a running job is moved", true, operator(), move, refusal{model.WrongState, "running"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			c := newCluster(t, "batch resources_max.walltime=1000", "short resources_max.walltime=100")
			job := c.mustSubmit(api.Submission{Resources: resources("walltime=500")})
			if test.running {
				job = c.start(job)
			}
			_, err := c.alter(test.who, job, test.change)
			expect(t, err, test.want)
		})
	}
}

func TestAnAlteredJobGetsTheDefaultsOfItsQueueAfresh(t *testing.T) {
	tests := []struct {
		name     string
		given    string
		change   api.Alteration
		walltime int64
	}{
		{"a move replaces a default", "", api.Alteration{Queue: new("long")}, 900},
		{"a move keeps the user's value", "walltime=50", api.Alteration{Queue: new("long")}, 50},
		{"an unset value falls back", "walltime=50", api.Alteration{Resources: resources("walltime=")}, 100},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			c := newCluster(t, "batch resources_default.walltime=100", "long resources_default.walltime=900")
			job := c.mustSubmit(api.Submission{Resources: resources(test.given)})
			job, err := c.alter(user("ann"), job, test.change)
			if expect(t, err, refusal{}) && job.Spec.Walltime() != test.walltime {
				t.Errorf("the walltime is %d, want %d", job.Spec.Walltime(), test.walltime)
			}
		})
	}
}

func TestAnAlterationIsTracedAndKeepsTheSubmission(t *testing.T) {
	c := newCluster(t)
	before := c.mustSubmit(api.Submission{Options: api.Options{Name: "first"}})
	after, err := c.alter(user("ann"), before, api.Alteration{Name: new("second")})
	if err != nil {
		t.Fatal(err)
	}
	want := []model.Difference{{Field: "name", From: "first", To: "second"}}
	if len(after.Trace) != 1 || after.Trace[0].By != "ann" || !slices.Equal(after.Trace[0].Changes, want) {
		t.Errorf("the trace is %+v", after.Trace)
	}
	if spec := after.Spec; spec.AsSubmitted().Name != "first" || spec.OutputBaseName != "first" {
		t.Errorf("it was submitted as %q, and its output is named %q", spec.AsSubmitted().Name, spec.OutputBaseName)
	}
	if before.Spec.Name != "first" {
		t.Error("the stored job was changed in place")
	}
}

func TestAJobInADisabledQueueCanStillBeAltered(t *testing.T) {
	c := newCluster(t)
	job := c.mustSubmit(api.Submission{})
	c.set("batch enabled=false")
	_, err := c.alter(user("ann"), job, api.Alteration{Name: new("renamed")})
	expect(t, err, refusal{})
}

func TestAnOversizedSoftWalltimeFromADefaultBlocksNoAlteration(t *testing.T) {
	c := newCluster(t, "router queue_type=route", "router route_destinations=batch",
		"router resources_default.soft_walltime=900")
	submission := api.Submission{Options: api.Options{Queue: "router"}, Resources: resources("walltime=500")}
	job := c.mustSubmit(submission)
	if !job.Spec.Explicit.Has(resource.SoftWalltime) {
		t.Fatalf("the job has only %v", job.Spec.Explicit)
	}
	_, err := c.alter(user("ann"), job, api.Alteration{Resources: resources("mem=1gb")})
	expect(t, err, refusal{})
}
