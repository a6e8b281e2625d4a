package admit

import (
	"slices"
	"testing"

	"purser/core/api"
	"purser/core/model"
)

// routingSettings make the queue "router", which tries "short" and then "long". Only it can put a job in "long".
var routingSettings = []string{
	"short resources_max.walltime=100",
	"long resources_max.walltime=1000",
	"long from_route_only=true",
	"router queue_type=route",
	"router route_destinations=short,long",
}

func TestWhichQueueAJobEndsUpIn(t *testing.T) {
	tests := []struct {
		name     string
		settings []string
		queue    string
		given    string
		hold     bool
		want     string
		refusal  refusal
	}{
		{name: "the default queue", want: "batch"},
		{name: "another default queue", settings: []string{"server default_queue=short"}, want: "short"},
		{name: "the queue that is named", queue: "short", want: "short"},
		{name: "an unknown queue", queue: "nowhere", refusal: refusal{model.UnknownQueue, "nowhere"}},
		{name: "a queue behind a router", queue: "long", refusal: refusal{model.RouteOnly, "long"}},
		{
			name: "a disabled queue", settings: []string{"batch enabled=false"},
			refusal: refusal{model.QueueDisabled, "batch"},
		},
		{
			name: "a queue for others", settings: []string{"batch acl_user_enable=true", "batch acl_users=ben"},
			refusal: refusal{model.Forbidden, "acl_users of queue batch"},
		},
		{name: "the first destination that fits", queue: "router", given: "walltime=100", want: "short"},
		{name: "a later destination", queue: "router", given: "walltime=101", want: "long"},
		{name: "no destination", queue: "router", given: "walltime=1001", refusal: refusal{model.NoRoute, "long: "}},
		{
			name: "a router's default decides", settings: []string{"router resources_default.walltime=500"},
			queue: "router", want: "long",
		},
		{
			name: "the destination is disabled for now", settings: []string{"long enabled=false"},
			queue: "router", given: "walltime=101", want: "router",
		},
		{name: "a stopped router", settings: []string{"router started=false"}, queue: "router", want: "router"},
		{name: "a held job", queue: "router", hold: true, want: "router"},
		{
			name: "a held job that could never be routed", queue: "router", given: "walltime=1001", hold: true,
			refusal: refusal{model.NoRoute, "long: "},
		},
		{
			name: "a router that routes held jobs", settings: []string{"router route_held_jobs=true"},
			queue: "router", hold: true, want: "short",
		},
		{
			name: "routers in a circle",
			settings: []string{
				"back queue_type=route", "back route_destinations=router", "router route_destinations=back",
			},
			queue: "router", refusal: refusal{model.NoRoute, "no usable route_destinations"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			c := newCluster(t, slices.Concat(routingSettings, test.settings)...)
			options := api.Options{Queue: test.queue}
			job, err := c.submit(api.Submission{Options: options, Resources: resources(test.given), Hold: test.hold})
			if expect(t, err, test.refusal) && job.Spec.Queue != test.want {
				t.Errorf("the job is in %s, want %s", job.Spec.Queue, test.want)
			}
		})
	}
}

func TestAJobLeavesARouterOnceADestinationTakesIt(t *testing.T) {
	c := newCluster(t, slices.Concat(routingSettings, []string{"long enabled=false"})...)
	job := c.mustSubmit(api.Submission{Options: api.Options{Queue: "router"}, Resources: resources("walltime=500")})
	ownerOf := func(job *model.Job) model.Identity { return user(job.Spec.Owner).Identity }
	if commands, _ := c.admitter().RouteWaitingJobs(ownerOf); len(commands) != 0 || !HasJobsToRoute(c.state) {
		t.Fatalf("the job does not wait in the router: there are %d commands", len(commands))
	}

	c.set("long enabled=true")
	commands, _ := c.admitter().RouteWaitingJobs(ownerOf)
	for _, command := range commands {
		c.apply(command)
	}
	if queue := c.state.Jobs.Get(job.ID).Spec.Queue; queue != "long" || HasJobsToRoute(c.state) {
		t.Errorf("the job is in %s", queue)
	}
}
