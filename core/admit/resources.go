package admit

import (
	"cmp"
	"fmt"
	"slices"

	"purser/core/dialect"
	"purser/core/model"
	"purser/core/model/resource"
)

// rules returns the rules by which the site interprets the resources of a job in a queue. The queue may be "".
func (a Admitter) rules(queue string) resource.Rules {
	return resource.Rules{
		Catalog:       a.State.Catalog,
		PreferSelect:  dialect.Of(a.Config.Dialect).PreferSelect,
		NodesAreTasks: a.Config.Scheduler.NodesAreTasks,
		Ignored:       a.Config.Scheduler.IgnoredResources,
		Nodes:         queueNodes{a.State, a.Nodes, queue},
	}
}

// resourcePolicy returns the part of a policy that package resource applies to a request.
func resourcePolicy(p *model.Policy) resource.Policy {
	return resource.Policy{Defaults: p.Defaults, Chunk: p.Chunk, Min: p.Min, Max: p.Max}
}

// complete adds the defaults of a queue and the server to a job's resources.
func (a Admitter) complete(given resource.List, queue *model.Queue) (resource.Completed, error) {
	return a.rules(queue.Name).Complete(given, resourcePolicy(&queue.Policy), resourcePolicy(&a.State.Server.Policy))
}

// resolveResources computes a job's Resources and Request from what was given, and the defaults of a queue.
func (a Admitter) resolveResources(spec *model.Spec, queue *model.Queue) error {
	completed, err := a.complete(spec.Explicit, queue)
	if err != nil {
		return err
	}
	list := completed.List
	request := completed.Request
	if qos := a.Config.Scheduler.DefaultQoS(spec); qos != "" && !spec.Explicit.Has(resource.QoS) {
		list = list.With(resource.Value{Name: resource.QoS, Type: resource.String, Text: qos})
	}
	request.Exclusive = request.Exclusive || spec.Exclusive
	if list.Has(resource.Procs) && request.Arrangement == resource.Free {
		most := cmp.Or(queue.Max.Get(resource.NodeCount), a.State.Server.Max.Get(resource.NodeCount))
		request.NodeLimit = most.Amount
	}
	if list.Has(resource.Nodes) || list.Has(resource.Select) || list.Has(resource.WholeNodes) {
		list = list.With(resource.Number(resource.NodeCount, resource.Long, request.MaxNodes()))
	}
	spec.Resources = list
	spec.Request = request
	a.setWholeNodeAmounts(spec, queue)
	return nil
}

// buildRequest converts resources to a request, without any defaults.
func (a Admitter) buildRequest(list resource.List) (resource.Request, error) {
	return a.rules("").Build(list)
}

// parseResources parses resources that a user has typed. It adds a warning to spec for each one that the site
// ignores.
func (a Admitter) parseResources(spec *model.Spec, given []model.ResourceText) (resource.List, error) {
	var list resource.List
	for _, item := range given {
		value, err := a.State.Catalog.Parse(item.Name, item.Value)
		if err != nil {
			return nil, err
		}
		// A list of nodes is bounded by limits.job_nodes.
		if err := model.CheckText(value.Text); err != nil && !resource.DecidesCores(value.Name) {
			return nil, fmt.Errorf("%s: %w", value.Name, err)
		}
		if err := resource.CheckUnit(value.Name, item.Value); err != nil {
			return nil, err
		}
		if name, found := a.State.Catalog.RestrictedIn(value); found {
			return nil, model.Errorf(model.ReadOnly, "%s cannot be requested; only defaults and hooks set it", name)
		}
		warning := value.Name + " is accepted, but has no effect on this cluster"
		if resource.Builtin(value.Name) && a.ignores(value.Name) && !slices.Contains(spec.Warnings, warning) {
			spec.Warnings = append(slices.Clip(spec.Warnings), warning)
		}
		list = list.With(value)
	}
	return list, nil
}

// ignores tells whether the site lets jobs name a resource to no effect. A QoS that it has defined always counts.
func (a Admitter) ignores(name string) bool {
	return a.rules("").Ignores(name) && (name != resource.QoS || len(a.Config.Scheduler.QoS) == 0)
}

// checkIneffectiveResources refuses a resource from the user that would have no effect, unless the site lists it in
// ignored_resources.
func (a Admitter) checkIneffectiveResources(c *candidate, queue *model.Queue) error {
	// A hook may still remove the resource, when the hooks run or at the end of the job's route.
	if a.hooksSkipped || queue.Route {
		return nil
	}
	for _, value := range c.spec.Explicit {
		fromUser := slices.Contains(c.spec.SetByUser, value.Name) && !c.setByHook(value.Name)
		unchanged := c.stored != nil && value == c.stored.Spec.Explicit.Get(value.Name)
		if !fromUser || unchanged {
			continue
		}
		switch {
		case value.Name == resource.QoS && len(a.Config.Scheduler.QoS) == 0 && !a.ignores(value.Name):
			return model.Errorf(model.Unsupported,
				"%s: this site defines no QoS; leave it out, or have a manager list qos in ignored_resources", value)
		case a.State.Catalog.Definition(value.Name).Inert && !a.ignores(value.Name):
			return model.Errorf(model.Unsupported,
				"%s would have no effect; leave it out, or have a manager list %s in ignored_resources",
				value, value.Name)
		}
	}
	return nil
}

// affectsScheduling reports whether a resource can decide where or whether a job fits: a built-in one that affects
// placement, or one of the site's own.
func affectsScheduling(name string) bool {
	return resource.AffectsPlacement(name) || !resource.Builtin(name)
}
