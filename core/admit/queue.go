package admit

import (
	"cmp"
	"fmt"
	"strconv"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/platform/json"
)

// admitToQueue is the pipeline of admission. It returns the candidate as the defaults and the hooks leave it in the
// named queue, or in the queue to which a hook or routing sends it. With an error it returns the candidate as far as it
// got, for a dry run to show.
func (a Admitter) admitToQueue(c candidate, name string) (candidate, error) {
	c.spec.Queue = name
	c, err := a.runPipeline(c)
	// A group that could not be looked up has counted as one that the owner is not in, so the result may be wrong.
	return c, c.owner.OrLookupFailure(err)
}

// runPipeline applies the defaults, the hooks and the checks, in that order.
func (a Admitter) runPipeline(c candidate) (candidate, error) {
	if err := a.applyDefaults(&c); err != nil {
		return c, err
	}
	c, err := a.runAdmitHooks(c)
	if err != nil {
		return c, err
	}
	queue := a.State.Queues.Get(c.spec.Queue)
	if err := checkQueueAccess(&c, queue); err != nil {
		return c, err
	}
	if err := a.checkQoS(&c); err != nil {
		return c, err
	}
	if err := a.checkAccount(&c); err != nil {
		return c, err
	}
	if c.running() {
		if err := checkRunning(&c); err != nil {
			return c, err
		}
		err := SetShape(&c.spec, queue)
		return c, err
	}
	if err := a.checkRequest(&c, queue); err != nil {
		return c, err
	}
	if queue.Route {
		// A routing queue's defaults count as given, so the job keeps them at its destination.
		c.spec.Explicit = a.rules(queue.Name).WithRoutingDefaults(c.spec.Explicit, resourcePolicy(&queue.Policy))
		// Even a job that stays here for now is refused if no destination could ever take it.
		routed, err := a.route(c, queue)
		if err == nil && c.routesNow(queue) || model.HasCode(err, model.NoRoute) {
			return routed, err
		}
	}
	if err := a.checkQueuedLimits(&c); err != nil {
		return c, err
	}
	if err := SetShape(&c.spec, queue); err != nil {
		return c, err
	}
	return c, a.checkBudget(&c, queue)
}

// applyDefaults computes the job's whole request from its queue and the resources that were given.
func (a Admitter) applyDefaults(c *candidate) error {
	queue := a.State.Queues.Get(c.spec.Queue)
	switch {
	case c.spec.Queue == "":
		return model.Errorf(model.NoDefaultQueue, "the server has no default_queue; name a queue with -q")
	case queue == nil:
		return a.State.UnknownQueueError(c.spec.Queue)
	case !c.running():
		c.spec.Account = cmp.Or(c.spec.Account, a.Config.Scheduler.DefaultAccount(c.spec.Owner))
		return a.resolveResources(&c.spec, queue)
	}
	// A running job keeps its resources, even if the defaults have changed. Only its walltimes can be altered.
	for _, name := range []string{resource.Walltime, resource.SoftWalltime} {
		if c.spec.Explicit.Has(name) {
			c.spec.Resources = c.spec.Resources.With(c.spec.Explicit.Get(name))
		} else if c.stored.Spec.Explicit.Has(name) {
			c.spec.Resources = c.spec.Resources.Without(name)
		}
	}
	return nil
}

// checkRequest refuses resources that have no effect, are out of bounds, or could never be allocated.
func (a Admitter) checkRequest(c *candidate, queue *model.Queue) error {
	if err := a.checkIneffectiveResources(c, queue); err != nil {
		return err
	}
	if err := a.checkResources(&c.spec, queue); err != nil {
		return a.blameDefaults(err, c.spec, queue)
	}
	if queue.Route || !a.mustFit(&c.spec, queue) {
		return nil
	}
	if why, never := a.neverFits(&c.spec); never {
		refusal := model.Errorf(model.OverLimit, "cannot locate feasible nodes: %s", why)
		return a.blameDefaults(refusal, c.spec, queue)
	}
	return nil
}

// mustFit reports whether a job is refused if the cluster could never run it.
func (a Admitter) mustFit(spec *model.Spec, queue *model.Queue) bool {
	return model.WithDefault(!spec.WaitIfUnrunnable, a.State.Server.RefuseUnrunnable) || queue.Reserved
}

// checkQueuedLimits applies the limits on jobs that wait, such as max_queuable. A stored job is not counted twice.
func (a Admitter) checkQueuedLimits(c *candidate) error {
	if c.replayed {
		return nil
	}
	var replaced *model.Spec
	if c.stored != nil {
		replaced = c.stored.Spec
	}
	return a.State.CheckQueuedLimits(&c.spec, c.job.Counts().Total(), replaced)
}

// SetShape sets the hashes by which the scheduler recognises jobs that are alike. It is the last step of admission.
func SetShape(spec *model.Spec, queue *model.Queue) (err error) {
	request := spec.Request
	request.Layout = nil // The layout is only shown to users.
	spec.RequestShape, err = digest(&request, spec.Interactive, spec.Queue)
	if err != nil {
		return err
	}
	spec.Shape, err = digest(spec.RequestShape, spec.Owner, spec.Group, spec.Account, spec.Project, spec.Priority,
		spec.Walltime(), spec.QoS(), spec.Resources.Get(resource.PreemptTargets).Text)
	if soft := spec.Resources.Get(resource.SoftWalltime).Amount; soft != 0 {
		spec.Shape += "/" + strconv.FormatInt(soft, 10)
	}
	if err != nil || !queue.Route {
		return err
	}
	// Routing also depends on these, and treats the jobs of one shape alike.
	killDelay := model.WithDefault(0, spec.KillDelay)
	spec.Shape, err = digest(spec.Shape, fmt.Sprint(spec.Explicit), spec.SubmitHost, killDelay)
	return err
}

// digest returns a short hash of some values.
func digest(values ...any) (string, error) {
	text, err := json.Marshal(values)
	if err != nil {
		return "", err
	}
	return string(model.HashOf(text)[:24]), nil
}
