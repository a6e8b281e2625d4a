package admit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/goccy/go-json"

	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
	"purser/lua"
)

// enter gives the job as the hooks and a queue would have it, or as the queue to which that routes it would.
func (g Gate) enter(t ticket, name string) (ticket, error) {
	t, err := g.judge(t, name)
	return t, t.owner.Doubt(err)
}

// judge is enter, but takes a group that could not be looked up for one that the owner is not in.
func (g Gate) judge(t ticket, name string) (_ ticket, err error) {
	t.spec.Queue = name
	if err := g.settle(&t); err != nil {
		return t, err
	}
	if t, err = g.consult(t); err != nil {
		return t, err
	}
	queue := g.State.Queues.Get(t.spec.Queue)
	if err := cmp.Or(g.checkEntry(t, queue), g.checkCredentials(&t)); err != nil {
		return t, err
	}
	if t.running() {
		return t, g.checkRunning(t, queue)
	}
	if err := g.checkMeaningless(&t, queue); err != nil {
		return t, err
	}
	if err := g.checkResources(&t.spec, queue); err != nil {
		return t, err
	}
	if queue.Route {
		// A routing queue's defaults count as given.
		t.spec.Given = g.rules(queue.Name).WithRoutingDefaults(t.spec.Given, resourcePolicy(&queue.Policy))
		onward, err := g.route(t, queue)
		stays := !queue.Started || (t.held || t.holds != 0) && !model.Or(false, queue.RouteHeld) || t.waiting && !model.Or(false, queue.RouteWaiting)
		if err == nil && !stays || model.HasCode(err, model.NoRoute) {
			return onward, err
		}
	} else if model.Or(!t.spec.Patient, g.State.Server.RefuseUnrunnable) || queue.Reserved {
		if why, never := g.impossible(&t.spec); never {
			return t, model.Errorf(model.OverLimit, "cannot locate feasible nodes: %s", why)
		}
	}
	if !t.replayed {
		err = g.State.CheckRoom(&t.spec, t.job.Counts().Total(), model.Or(model.Job{}, t.stored).Spec)
	}
	return t, cmp.Or(err, SetShape(&t.spec, queue))
}

// settle works out what follows from the job's queue and the resources given.
func (g Gate) settle(t *ticket) error {
	queue := g.State.Queues.Get(t.spec.Queue)
	switch {
	case t.spec.Queue == "":
		return model.Errorf(model.NoDefaultQueue, "the server has no default_queue; name a queue with -q")
	case queue == nil:
		return model.Errorf(model.UnknownQueue, "there is no queue %q", t.spec.Queue)
	case !t.running():
		return g.resolve(&t.spec, queue)
	}
	// What a running job has does not follow later changes to the defaults.
	if walltime := t.spec.Given.Get(resource.Walltime); walltime.Name != "" {
		t.spec.Resources = t.spec.Resources.With(walltime)
	}
	return nil
}

func (g Gate) checkEntry(t ticket, queue *model.Queue) error {
	switch list, refused := queue.Refuses(t.owner); {
	case slices.Contains(t.trail, queue.Name):
		return model.Errorf(model.NoRoute, "a hook sends it back to queue %s", queue.Name)
	case t.stored != nil && queue.Name == t.stored.Spec.Queue:
		if t.lapsed("queue", queue.Name) && model.Or(false, queue.FromRouteOnly) {
			return model.Errorf(model.RouteOnly, "the site's policy chose queue %s for the job as it was; qmove it first", queue.Name)
		}
	case t.trail == nil && !t.setByHook("queue") && !t.asker.Hook && model.Or(false, queue.FromRouteOnly):
		return model.Errorf(model.RouteOnly, "queue %s takes jobs only from a routing queue", queue.Name)
	case refused:
		return model.Errorf(model.Forbidden, "the acl_%s of queue %s does not admit %s@%s", list, queue.Name, t.owner.User, t.owner.Host)
	case !queue.Enabled:
		return model.Errorf(model.QueueDisabled, "queue %s is disabled", queue.Name)
	}
	return nil
}

// route tries each destination in turn, as a move. Its error is NoRoute only if none may take the job later.
func (g Gate) route(t ticket, queue *model.Queue) (ticket, error) {
	t.trail, t.action, t.old = append(slices.Clip(t.trail), queue.Name), moving, t.view()
	code, refusals := model.NoRoute, []string{}
	for _, name := range g.destinations(&t.spec, queue) {
		if slices.Contains(t.trail, name) {
			continue
		}
		onward := t
		onward.note(model.Step{Text: "routed from " + queue.Name + " to " + name, Admitting: t.stored == nil})
		// The hooks are spared the queues that would not take the job anyway.
		_, err := g.withoutHooks().enter(onward, name)
		if err == nil {
			if onward, err = g.enter(onward, name); err == nil {
				return onward, nil
			}
		}
		// This may be the job's destination, so the later ones must wait.
		if model.HasCode(err, model.Unavailable) {
			return t, err
		}
		if slices.Contains([]model.Code{model.QueueDisabled, model.QueueFull, model.UserQueueFull, model.ResourceQuota}, model.AsError(err).Code) {
			code = model.QueueFull
		}
		refusals = append(refusals, fmt.Sprintf("%s: %v", name, err))
	}
	if len(refusals) == 0 {
		return t, model.Errorf(code, "queue %s has no route_destinations that lead anywhere", queue.Name)
	}
	return t, model.Errorf(code, "%s", strings.Join(refusals, "; "))
}

// destinations lists those of a routing queue in the order in which to try them.
// The queues that would have to cut the job's defaults down to their bounds come last.
func (g Gate) destinations(spec *model.Spec, router *model.Queue) []string {
	var first, last []string
	for _, name := range router.Destinations {
		var completed resource.Completed
		if queue := g.State.Queues.Get(name); queue != nil {
			completed, _ = g.complete(spec.Given, queue) // Entering the queue gives the error.
		}
		if completed.Trimmed {
			last = append(last, name)
		} else {
			first = append(first, name)
		}
	}
	return append(first, last...)
}

// Reroute passes a job that waits in a routing queue to the first destination that takes it.
// Its error is Rejected if hooks are all that keeps the job out.
func (g Gate) Reroute(job *model.Job, owner model.Person) (state.Command, model.Blobs, error) {
	waiting, queue := ticketOf(job, Asker{Person: owner}, owner), g.State.Queues.Get(job.Spec.Queue)
	t, err := g.route(waiting, queue)
	if model.HasCode(err, model.NoRoute) {
		if _, otherwise := g.withoutHooks().route(waiting, queue); otherwise == nil {
			err = model.Errorf(model.Rejected, "no destination takes it: %v", err)
		}
	}
	command, blobs := g.amendment(t)
	return command, blobs, err
}

// RouteFirsts tries the first job of each shape in the routing queues. The jobs of a shape go in order, so one that stays ends the work on it.
func (g Gate) RouteFirsts(ownerOf func(*model.Job) model.Person) (commands []state.Command, blobs model.Blobs) {
	blobs = model.Blobs{}
	for _, job := range slices.SortedFunc(g.State.Shapes(), func(a, b *model.Job) int { return a.Place.Compare(b.Place) }) {
		if queue := g.State.Queues.Get(job.Spec.Queue); queue.Route && queue.Started {
			if command, more, err := g.Reroute(job, ownerOf(job)); err == nil {
				commands = append(commands, command)
				maps.Copy(blobs, more)
			} else if model.HasCode(err, model.Rejected) {
				// Hooks tell apart the jobs of a shape, so this one must not stand in the way of the rest.
				commands = append(commands, state.Command{Control: &state.Control{Action: state.Hold, Jobs: []model.JobID{job.ID}, Holds: model.HookHold,
					Message: lua.Message(err.Error()), User: "routing", Operator: true}})
			}
		}
	}
	return commands, blobs
}

// HasJobsToRoute is quick.
func HasJobsToRoute(s *state.State) bool {
	for queue := range s.Queues.Values() {
		if queue.Route && s.Counts(queue.Name)[model.Queued] > 0 {
			return true
		}
	}
	return false
}

// SetShape is the last step of admission.
func SetShape(spec *model.Spec, queue *model.Queue) (err error) {
	digest := func(parts ...any) string {
		text, failure := json.Marshal(parts)
		err = cmp.Or(err, failure)
		return string(model.HashOf(text)[:24])
	}
	request := spec.Request
	request.Layout = nil // It is only shown.
	spec.Form = digest(&request, spec.Interactive, spec.Queue)
	spec.Shape = digest(spec.Form, spec.Owner, spec.Group, spec.Account, spec.Project, spec.Priority,
		spec.Walltime(), spec.QoS(), spec.Resources.Get(resource.PreemptTargets).Text)
	if queue.Route {
		spec.Shape = digest(spec.Shape, fmt.Sprint(spec.Given), spec.SubmitHost, model.Or(0, spec.KillDelay))
	}
	return err
}
