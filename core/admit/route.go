package admit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state"
	"purser/lua"
)

// temporaryRefusals are the codes of a destination that may take the job later.
var temporaryRefusals = []model.Code{model.QueueDisabled, model.QueueFull, model.UserQueueFull, model.ResourceQuota}

// routesNow reports whether a routing queue passes the job on at once, if a destination takes it.
func (c *candidate) routesNow(queue *model.Queue) bool {
	if (c.held || c.holds != 0) && !model.WithDefault(false, queue.RouteHeld) {
		return false
	}
	if c.waiting && !model.WithDefault(false, queue.RouteWaiting) {
		return false
	}
	return queue.Started
}

// route moves the job to the first destination of a routing queue that takes it. The error is NoRoute only if no
// destination may take the job later either.
func (a Admitter) route(c candidate, queue *model.Queue) (candidate, error) {
	c.previous = c.currentJob()
	c.action = actionMove
	c.routedThrough = append(slices.Clip(c.routedThrough), queue.Name)
	code := model.NoRoute
	var refusals []string
	for _, name := range a.destinations(&c.spec, queue) {
		if slices.Contains(c.routedThrough, name) {
			continue
		}
		routed, err := a.tryDestination(c, queue.Name, name)
		if err == nil {
			return routed, nil
		}
		// This may be the job's destination, so the later ones must not get the job instead.
		if model.HasCode(err, model.Unavailable) {
			return c, err
		}
		if slices.Contains(temporaryRefusals, model.AsError(err).Code) {
			code = model.QueueFull
		}
		refusals = append(refusals, fmt.Sprintf("%s: %v", name, err))
	}
	if len(refusals) == 0 {
		return c, model.Errorf(code, "routing queue %s has no usable route_destinations", queue.Name)
	}
	return c, model.Errorf(code, "%s", strings.Join(refusals, "; "))
}

// tryDestination admits the job to one destination of a routing queue.
func (a Admitter) tryDestination(c candidate, from, to string) (candidate, error) {
	c.addTrace(model.TraceEntry{Text: "routed from " + from + " to " + to, Admitting: c.stored == nil})
	// The hooks are not called for a queue that would refuse the job anyway.
	if _, err := a.withoutHooks().admitToQueue(c, to); err != nil {
		return c, err
	}
	return a.admitToQueue(c, to)
}

// destinations lists the destinations of a routing queue in the order in which to try them. The queues that would
// have to cut the job's defaults down to their bounds come last.
func (a Admitter) destinations(spec *model.Spec, router *model.Queue) []string {
	var first, last []string
	for _, name := range router.Destinations {
		var completed resource.Completed
		if queue := a.State.Queues.Get(name); queue != nil {
			completed, _ = a.complete(spec.Explicit, queue) // admitToQueue reports the error.
		}
		if completed.Trimmed {
			last = append(last, name)
		} else {
			first = append(first, name)
		}
	}
	return append(first, last...)
}

// Reroute returns the command that moves a job from a routing queue to the first destination that takes it. The error
// is Rejected if only the hooks keep the job out.
func (a Admitter) Reroute(job *model.Job, owner model.Identity) (state.Command, model.Blobs, error) {
	c := candidateFor(job, Requester{Identity: owner}, owner)
	queue := a.State.Queues.Get(job.Spec.Queue)
	routed, err := a.route(c, queue)
	if model.HasCode(err, model.NoRoute) {
		if _, errWithoutHooks := a.withoutHooks().route(c, queue); errWithoutHooks == nil {
			err = model.Errorf(model.Rejected, "no destination queue accepts the job: %v", err)
		}
	}
	if err != nil {
		return state.Command{}, nil, err
	}
	alter, blobs := a.alterCommand(routed)
	return state.Command{Op: alter, Txn: routed.txn}, blobs, nil
}

// RouteWaitingJobs returns the commands that route the first job of each shape in the routing queues. The jobs of a
// shape are routed in order, so if the first must stay, the others need not be tried.
func (a Admitter) RouteWaitingJobs(
	ownerOf func(*model.Job) model.Identity,
) (commands []state.Command, blobs model.Blobs) {
	blobs = model.Blobs{}
	byPosition := func(x, y *model.Job) int { return x.Position.Compare(y.Position) }
	for _, job := range slices.SortedFunc(a.State.Shapes(), byPosition) {
		if queue := a.State.Queues.Get(job.Spec.Queue); !queue.Route || !queue.Started {
			continue
		}
		command, jobBlobs, err := a.Reroute(job, ownerOf(job))
		switch {
		case err == nil:
			commands = append(commands, command)
			maps.Copy(blobs, jobBlobs)
		case model.HasCode(err, model.Rejected):
			// Hooks can tell apart the jobs of a shape, so this job is held to let the others be tried.
			hold := hookControl(state.Hold, job.ID, "routing", lua.Message(err.Error()))
			commands = append(commands, state.Command{Op: hold})
		}
	}
	return commands, blobs
}

// HasJobsToRoute reports whether any routing queue has a queued job. It looks only at the queues' counts.
func HasJobsToRoute(s *state.State) bool {
	for queue := range s.Queues.Values() {
		if queue.Route && s.Counts(queue.Name)[model.Queued] > 0 {
			return true
		}
	}
	return false
}
