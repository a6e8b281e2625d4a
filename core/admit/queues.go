package admit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/resource"
	"purser/core/sched"
)

// ticket is a job on its way into a queue.
type ticket struct {
	// spec has what does not depend on the queue.
	spec model.Spec
	who  model.Person
	jobs int
	// from is the queue that it is in, if any, and trail the routing queues that it has passed.
	from  string
	trail []string
	// held and waiting jobs stay in a routing queue, unless that says otherwise.
	held, waiting bool
}

// enter gives the job as a queue would have it, or as the queue to which that routes it would.
func (g Gate) enter(t ticket, name string) (*model.Spec, error) {
	queue, err := g.open(t, name)
	if err != nil {
		return nil, err
	}
	spec := t.spec
	spec.Queue = name
	if err := g.settleResources(&spec, queue); err != nil {
		return nil, err
	}
	if queue.Route {
		t.spec.Given = spec.Given
		onward, err := g.route(t, queue)
		stays := !queue.Started || t.held && !model.Or(false, queue.RouteHeld) || t.waiting && !model.Or(false, queue.RouteWaiting)
		if err == nil && !stays || model.HasCode(err, model.NoRoute) {
			return onward, err
		}
	} else if model.Or(true, g.State.Server.RefuseUnrunnable) || queue.Reserved {
		if why, never := sched.Impossible(sched.Inputs{State: g.State, Policy: &g.Config.Scheduler}, &spec); never {
			return nil, model.Errorf(model.OverLimit, "cannot locate feasible nodes: %s", why)
		}
	}
	if name != t.from {
		err = g.State.CheckRoom(&spec, t.jobs, t.from != "")
	}
	return &spec, cmp.Or(err, setShape(&spec, queue))
}

func (g Gate) open(t ticket, name string) (*model.Queue, error) {
	queue := g.State.Queues.Get(name)
	switch {
	case name == "":
		return nil, model.Errorf(model.NoDefaultQueue, "the server has no default_queue; name a queue with -q")
	case queue == nil:
		return nil, model.Errorf(model.UnknownQueue, "there is no queue %q", name)
	case name == t.from:
		return queue, nil
	case t.trail == nil && model.Or(false, queue.FromRouteOnly):
		return nil, model.Errorf(model.RouteOnly, "queue %s takes jobs only from a routing queue", name)
	}
	if list, refused := queue.Refuses(t.who); refused {
		return nil, model.Errorf(model.Forbidden, "the acl_%s of queue %s does not admit %s@%s", list, name, t.who.User, t.who.Host)
	}
	if !queue.Enabled {
		return nil, model.Errorf(model.QueueDisabled, "queue %s is disabled", name)
	}
	return queue, nil
}

// route tries each destination in turn. Its error is NoRoute only if none may take the job later.
func (g Gate) route(t ticket, queue *model.Queue) (*model.Spec, error) {
	t.trail = append(slices.Clip(t.trail), queue.Name)
	code, refusals := model.NoRoute, []string{}
	for _, name := range queue.Destinations {
		if slices.Contains(t.trail, name) {
			continue
		}
		spec, err := g.enter(t, name)
		if err == nil {
			return spec, nil
		}
		if slices.Contains([]model.Code{model.QueueDisabled, model.QueueFull, model.UserQueueFull}, model.AsError(err).Code) {
			code = model.QueueFull
		}
		refusals = append(refusals, fmt.Sprintf("%s: %v", name, err))
	}
	if len(refusals) == 0 {
		return nil, model.Errorf(code, "queue %s has no route_destinations that lead anywhere", queue.Name)
	}
	return nil, model.Errorf(code, "%s", strings.Join(refusals, "; "))
}

func ticketOf(job *model.Job, who model.Person) ticket {
	return ticket{spec: *job.Spec, who: who, jobs: job.Counts().Total(), from: job.Spec.Queue}
}

// Reroute gives a job that waits in a routing queue as the first destination that takes it would have it.
func (g Gate) Reroute(job *model.Job, who model.Person) (*model.Spec, error) {
	return g.route(ticketOf(job, who), g.State.Queues.Get(job.Spec.Queue))
}

func setShape(spec *model.Spec, queue *model.Queue) error {
	request, err := json.Marshal(spec.Request)
	digest := func(parts ...any) string { return string(model.HashOf(fmt.Appendf(nil, "%#v", parts))[:24]) }
	spec.Form = digest(string(request), spec.Interactive, spec.Queue)
	spec.Shape = digest(spec.Form, spec.Owner, spec.Group, spec.Account, spec.Project, spec.Priority,
		spec.Walltime(), spec.QoS(), spec.Resources.Get(resource.PreemptTargets).Text)
	if queue.Route {
		spec.Shape = digest(spec.Shape, fmt.Sprint(spec.Given), spec.SubmitHost, model.Or(0, spec.KillDelay))
	}
	return err
}
