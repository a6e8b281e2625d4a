package admit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"purser/core/model"
	"purser/core/resource"
)

// rules is how the site reads the resources of a job in a queue. The name may be empty.
func (g Gate) rules(queue string) resource.Rules {
	return resource.Rules{
		Catalog:       g.State.Catalog,
		OpenPBS:       g.Config.Dialect == model.OpenPBS,
		NodesAreTasks: g.Config.Scheduler.NodesAreTasks,
		Ignored:       g.Config.Scheduler.IgnoredResources,
		Nodes:         queueNodes{g.State, g.Nodes, queue},
	}
}

func resourcePolicy(p *model.Policy) resource.Policy {
	return resource.Policy{Defaults: p.Defaults, Chunk: p.Chunk, Min: p.Min, Max: p.Max}
}

// complete adds the defaults of a queue and the server to a job's resources.
func (g Gate) complete(given resource.List, queue *model.Queue) (resource.Completed, error) {
	return g.rules(queue.Name).Complete(given, resourcePolicy(&queue.Policy), resourcePolicy(&g.State.Server.Policy))
}

// resolve works out the job's whole request in a queue from what was given.
func (g Gate) resolve(spec *model.Spec, queue *model.Queue) error {
	completed, err := g.complete(spec.Given, queue)
	if err != nil {
		return err
	}
	list, request := completed.List, completed.Request
	if qos := g.Config.Scheduler.DefaultQoS(spec); qos != "" && !spec.Given.Has(resource.QoS) {
		list = list.With(resource.Value{Name: resource.QoS, Type: resource.String, Text: qos})
	}
	request.Exclusive = request.Exclusive || spec.Exclusive
	if list.Has(resource.Procs) && request.Arrangement == resource.Free {
		most := cmp.Or(queue.Max.Get(resource.NodeCount), g.State.Server.Max.Get(resource.NodeCount))
		request.NodeLimit = most.Amount
	}
	if list.Has(resource.Nodes) || list.Has(resource.Select) || list.Has(resource.WholeNodes) {
		list = list.With(resource.Number(resource.NodeCount, resource.Long, request.MostNodes()))
	}
	spec.Resources, spec.Request = list, request
	g.settleKeeps(spec, queue)
	return nil
}

// checkResources applies the bounds. In a routing queue, the server's wait for the destination.
func (g Gate) checkResources(spec *model.Spec, queue *model.Queue) error {
	server := &g.State.Server.Policy
	// A job that ignores TERM runs on for this long, whatever its walltime.
	if limit := max(model.Or(0, queue.KillDelay, server.KillDelay), MaxKillDelay); model.Or(0, spec.KillDelay) > limit && !queue.Route {
		return model.Errorf(model.OverLimit, "-K is more than the limit of %d seconds (kill_delay)", limit)
	}
	if err := cmp.Or(g.checkNodeCount(spec), g.checkBounds(spec, "queue "+queue.Name, &queue.Policy, &model.Policy{})); err != nil || queue.Route {
		return err
	}
	// A queue's own limit replaces the server's.
	return g.checkBounds(spec, "the server", server, &queue.Policy)
}

func (g Gate) checkNodeCount(spec *model.Spec) error {
	if nodes := spec.Request.MostNodes(); nodes > int64(g.Config.Limits.JobNodes) {
		return model.Errorf(model.OverLimit, "%d nodes or chunks are more than the limit of %d (limits.job_nodes)", nodes, g.Config.Limits.JobNodes)
	}
	return nil
}

// errBelowMinimum marks a refusal that asking for still less cannot cure.
var errBelowMinimum = errors.New("")

func (g Gate) build(list resource.List) (resource.Request, error) { return g.rules("").Build(list) }

// parse reads resources that a user has typed.
func (g Gate) parse(spec *model.Spec, given []model.ResourceText) (resource.List, error) {
	var list resource.List
	for _, item := range given {
		value, err := g.State.Catalog.Parse(item.Name, item.Value)
		if err != nil {
			return nil, err
		}
		// A list of nodes is bounded by limits.job_nodes.
		if err := model.CheckText(value.Text); err != nil && !resource.Shapes(value.Name) {
			return nil, fmt.Errorf("%s: %w", value.Name, err)
		}
		if err := resource.CheckUnit(value.Name, item.Value); err != nil {
			return nil, err
		}
		if name, found := g.State.Catalog.RestrictedIn(value); found {
			return nil, model.Errorf(model.ReadOnly, "%s cannot be asked for directly", name)
		}
		warning := value.Name + " is recorded, and has no effect"
		if resource.Builtin(value.Name) && g.ignores(value.Name) && !slices.Contains(spec.Warnings, warning) {
			spec.Warnings = append(slices.Clip(spec.Warnings), warning)
		}
		list = list.With(value)
	}
	return list, nil
}

// ignores tells whether the site lets jobs name a resource to no effect. A QoS that it has defined always counts.
func (g Gate) ignores(name string) bool {
	return g.rules("").Ignores(name) && (name != resource.QoS || len(g.Config.Scheduler.QoS) == 0)
}

// checkMeaningless refuses a resource that would do nothing here.
// The site may list it in ignored_resources, or a hook may take it out.
func (g Gate) checkMeaningless(t *ticket, queue *model.Queue) error {
	// The hooks of the job's final queue have yet to see it.
	if g.unhooked || queue.Route {
		return nil
	}
	for _, value := range t.spec.Given {
		switch {
		case !slices.Contains(t.spec.Chosen, value.Name) || t.setByHook(value.Name):
		case t.stored != nil && value == t.stored.Spec.Given.Get(value.Name):
		case value.Name == resource.QoS && len(g.Config.Scheduler.QoS) == 0 && !g.ignores(value.Name):
			return model.Errorf(model.Unsupported,
				"%s: this site defines no QoS; leave it out, or have a manager list qos in ignored_resources", value)
		case g.State.Catalog.Definition(value.Name).Inert && !g.ignores(value.Name):
			return model.Errorf(model.Unsupported,
				"%s would have no effect; leave it out, or have a manager list %s in ignored_resources", value, value.Name)
		}
	}
	return nil
}

func (g Gate) checkBounds(spec *model.Spec, owner string, policy, overriding *model.Policy) error {
	if len(policy.Max)+len(policy.Min) == 0 {
		return nil
	}
	rules, kept := g.rules(spec.Queue), g.keptByChoice(spec)
	refuse := func(bound string, limit resource.Value, does string, amount int64) error {
		return model.Errorf(model.OverLimit,
			"cannot satisfy queue %s %s requirement: the job %s %s, and the resources_%s of %s is %s",
			bound, limit.Name, does, limit.Type.Format(amount), bound, owner, limit.Text)
	}
	for _, limit := range policy.Max {
		asked, known := rules.Amount(spec.Resources, &spec.Request, limit.Name)
		switch {
		case overriding.Max.Has(limit.Name):
		case known && asked > limit.Amount:
			return refuse("max", limit, "asks for", asked)
		case amountIn(kept, limit.Name) > limit.Amount:
			return refuse("max", limit, "takes whole nodes, which have", amountIn(kept, limit.Name))
		}
	}
	for _, limit := range policy.Min {
		asked, known := rules.Amount(spec.Resources, &spec.Request, limit.Name)
		if limit.Name == resource.NodeCount && spec.Resources.Has(resource.Procs) {
			asked = spec.Request.FewestNodes()
		}
		if known && max(asked, amountIn(kept, limit.Name)) < limit.Amount && !overriding.Min.Has(limit.Name) {
			return fmt.Errorf("%w%w", refuse("min", limit, "asks for", asked), errBelowMinimum)
		}
	}
	return nil
}

// amountIn also knows the other names that a bound on cores may have.
func amountIn(amounts resource.Bundle, name string) int64 {
	if name == resource.CoreCount || name == resource.Procs {
		return amounts.Cores
	}
	return amounts.Get(name)
}
