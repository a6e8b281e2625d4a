package admit

import (
	"slices"
	"testing"

	"purser/core/api"
	"purser/core/model"
	"purser/core/model/resource"
)

func TestDefaultsFillInWhatTheUserLeftOut(t *testing.T) {
	const (
		serverDefault = "server resources_default.walltime=300"
		queueDefault  = "batch resources_default.walltime=200"
		queueMax      = "batch resources_max.walltime=400"
	)
	tests := []struct {
		name     string
		settings []string
		given    string
		walltime int64
	}{
		{"no default", nil, "", 0},
		{"the server's", []string{serverDefault}, "", 300},
		{"the queue's overrides the server's", []string{serverDefault, queueDefault}, "", 200},
		{"the user's overrides both", []string{serverDefault, queueDefault}, "walltime=100", 100},
		{"the maximum serves as a default", []string{queueMax}, "", 400},
		{"a default overrides the maximum", []string{queueMax, serverDefault}, "", 300},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			spec := newCluster(t, test.settings...).mustSubmit(api.Submission{Resources: resources(test.given)}).Spec
			if spec.Walltime() != test.walltime {
				t.Errorf("the walltime is %d, want %d", spec.Walltime(), test.walltime)
			}
			// A default must not count as the user's, or the job would take it along to another queue.
			usersOwn := test.given != ""
			chosen := slices.Contains(spec.SetByUser, resource.Walltime)
			if spec.Explicit.Has(resource.Walltime) != usersOwn || chosen != usersOwn {
				t.Errorf("the job was given %v, of which the user chose %v", spec.Explicit, spec.SetByUser)
			}
		})
	}
}

func TestAnEmptySubmissionGetsOneCoreAndTheCallersIdentity(t *testing.T) {
	spec := newCluster(t).mustSubmit(api.Submission{}).Spec
	got := []string{spec.Name, spec.Queue, spec.Owner, spec.Group, spec.SubmitHost}
	if want := []string{"STDIN", "batch", "ann", "staff", "head"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if cores := spec.Request.Total().Cores; cores != 1 {
		t.Errorf("the job has %d cores", cores)
	}
}

func TestAJobRecordsTheDialectThatItCameBy(t *testing.T) {
	tests := []struct{ site, command, want model.Dialect }{
		{site: model.Torque, want: model.Torque},
		{site: model.OpenPBS, want: model.OpenPBS},
		{site: model.Torque, command: model.OpenPBS, want: model.OpenPBS},
		{site: model.OpenPBS, command: model.Torque, want: model.Torque},
	}
	for _, test := range tests {
		c := newCluster(t)
		c.config.Dialect = test.site
		job := c.mustSubmit(api.Submission{Options: api.Options{Dialect: test.command}})
		if job.Spec.Dialect != test.want {
			t.Errorf("%+v: the job has %q", test, job.Spec.Dialect)
		}

		c.config.Dialect = model.Cplant
		job, err := c.alter(user("ann"), job, api.Alteration{Name: new("renamed")})
		if expect(t, err, refusal{}) && job.Spec.Dialect != test.want {
			t.Errorf("%+v: after the site's dialect changed, an alteration gave the job %q", test, job.Spec.Dialect)
		}
	}
}

func TestBoundsAtSubmission(t *testing.T) {
	const serverMax = "server resources_max.walltime=100"
	tests := []struct {
		name     string
		settings []string
		given    string
		want     refusal
	}{
		{"at the maximum", []string{serverMax}, "walltime=100", refusal{}},
		{"over the server's maximum", []string{serverMax}, "walltime=101", refusal{model.OverLimit, "of the server"}},
		{
			"a queue's maximum replaces the server's",
			[]string{serverMax, "batch resources_max.walltime=200"}, "walltime=200", refusal{},
		},
		{
			"under the queue's minimum",
			[]string{"batch resources_min.walltime=60"}, "walltime=59", refusal{model.OverLimit, "of queue batch"},
		},
		{"larger than any node", nil, "nodes=1:ppn=9", refusal{model.OverLimit, "cannot locate feasible nodes"}},
		{"more nodes than there are", nil, "nodes=3:ppn=8", refusal{model.OverLimit, "cannot locate feasible nodes"}},
		{"the site lets such a job wait", []string{"server refuse_unrunnable=false"}, "nodes=1:ppn=9", refusal{}},
		{
			"a default is to blame",
			[]string{"batch resources_default.mem=64gb"}, "",
			refusal{model.OverLimit, "got mem=64gb by default"},
		},
		{"an unknown resource", nil, "flavour=mint", refusal{model.UnknownResource, "flavour"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			_, err := newCluster(t, test.settings...).submit(api.Submission{Resources: resources(test.given)})
			expect(t, err, test.want)
		})
	}
}

func TestLimitsOnQueuedJobsCountEachMemberOfAnArray(t *testing.T) {
	tests := []struct {
		setting string
		code    model.Code
	}{
		{"batch max_queuable=3", model.QueueFull},
		{"batch max_user_queuable=3", model.UserQueueFull},
	}
	for _, test := range tests {
		t.Run(test.setting, func(t *testing.T) {
			c := newCluster(t, test.setting)
			first := c.mustSubmit(api.Submission{})
			_, err := c.submit(api.Submission{Array: "1-3"})
			expect(t, err, refusal{code: test.code})
			c.mustSubmit(api.Submission{Array: "1-2"})
			_, err = c.submit(api.Submission{})
			expect(t, err, refusal{code: test.code})

			// A job in a full queue can still be altered, because it is not counted twice.
			_, err = c.alter(user("ann"), first, api.Alteration{Name: new("renamed")})
			expect(t, err, refusal{})
		})
	}
}

func TestMalformedSubmissionsAreRefused(t *testing.T) {
	with := func(options api.Options) api.Submission { return api.Submission{Options: options} }
	onUnknownJob := []api.DependencyRef{{On: model.AfterOK, Job: model.JobRef{ID: model.PlainID(99)}}}
	onUnknownHost := []api.Stage{{Local: "in", Host: "elsewhere", Remote: "in"}}
	tests := []struct {
		submission api.Submission
		want       refusal
	}{
		{with(api.Options{Name: "two words"}), refusal{model.BadValue, "name must have no spaces"}},
		{with(api.Options{Account: "a\nb"}), refusal{model.BadValue, "account: "}},
		{with(api.Options{WorkDir: "relative"}), refusal{model.BadValue, "must be absolute paths"}},
		{with(api.Options{Priority: 1024}), refusal{model.BadValue, "priority must be"}},
		{with(api.Options{Dialect: "lsf"}), refusal{model.BadValue, "dialect must be"}},
		{with(api.Options{Stdout: "/dev/../dev/stdout"}), refusal{model.BadValue, "output cannot go to /dev/stdout"}},
		{with(api.Options{StageIn: onUnknownHost}), refusal{model.BadValue, "is not a host of this cluster"}},
		{api.Submission{User: "ben"}, refusal{model.BadUser, "ann cannot submit"}},
		{api.Submission{Array: "1-6"}, refusal{model.ArrayTooLarge, "the limit is 5 (max_job_array_size)"}},
		{api.Submission{Array: "1-2", Options: api.Options{Interactive: true}}, refusal{model.BadArray, "interactive"}},
		{api.Submission{Depends: onUnknownJob}, refusal{model.BadDependency, "there is no job 99"}},
		{api.Submission{Reservation: "R1"}, refusal{model.UnknownReservation, "R1"}},
	}
	c := newCluster(t, "server max_job_array_size=5")
	for _, test := range tests {
		_, err := c.submit(test.submission)
		expect(t, err, test.want)
	}
}
