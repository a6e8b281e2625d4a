package admit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"purser/core/model"
	"purser/core/resource"
)

// resolve adds a queue's defaults to what was given.
func (g Gate) resolve(spec *model.Spec, queue *model.Queue) (err error) {
	server := &g.State.Server.Policy
	chunked := func(list resource.List) resource.List {
		return list.WithChunkDefaults(queue.Chunk).WithChunkDefaults(server.Chunk)
	}
	list := g.withDefaults(g.withDefaults(spec.Given, queue.Defaults), server.Defaults)
	if qos := g.Config.Scheduler.DefaultQoS(spec); qos != "" && !spec.Given.Has(resource.QoS) {
		list = list.With(resource.Value{Name: resource.QoS, Type: resource.String, Text: qos})
	}
	// A maximum would mean nothing if a job could dodge it by naming no walltime.
	for _, limits := range []resource.List{queue.Max, server.Max} {
		if list.Get(resource.Walltime).Amount == 0 && limits.Has(resource.Walltime) {
			list = list.With(limits.Get(resource.Walltime))
		}
	}
	if spec.Request, err = g.buildIn(queue.Name, chunked(list.Bounded())); err != nil {
		return fmt.Errorf("with the defaults of queue %s: %w", queue.Name, err)
	}
	spec.Request.Exclusive = spec.Request.Exclusive || spec.Exclusive
	if list.Has(resource.Procs) && spec.Request.Arrangement == resource.Free {
		spec.Request.NodeLimit = cmp.Or(queue.Max.Get(resource.NodeCount).Amount, server.Max.Get(resource.NodeCount).Amount)
	}
	if list.Has(resource.Nodes) || list.Has(resource.Select) || list.Has(resource.WholeNodes) {
		list = list.With(resource.Number(resource.NodeCount, resource.Long, spec.Request.MostNodes()))
	}
	spec.Resources = list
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

func (g Gate) build(list resource.List) (resource.Request, error) {
	request, err := g.State.Catalog.Build(list, g.Config.Scheduler.NodesAreTasks)
	for _, name := range g.Config.Scheduler.IgnoredResources {
		if d, unknown := g.State.Catalog.Lookup(name); unknown == nil {
			request = request.Without(d.Name)
		}
	}
	return request, err
}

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
		if name, found := g.State.Catalog.RestrictedIn(value); found {
			return nil, model.Errorf(model.ReadOnly, "%s cannot be asked for directly", name)
		}
		if g.State.Catalog.Definition(value.Name).Inert && !list.Has(value.Name) {
			spec.Warnings = append(slices.Clip(spec.Warnings), value.Name+" is recorded, and has no effect")
		}
		list = list.With(value)
	}
	return list, nil
}

// withDefaults takes a job's shape from one place only, and never overrides what its chunks name.
func (g Gate) withDefaults(list, defaults resource.List) resource.List {
	if len(defaults) == 0 {
		return list
	}
	shaped := slices.ContainsFunc(list, func(v resource.Value) bool { return resource.Shapes(v.Name) })
	asked, _ := g.build(list)
	asked.Group = "" // To group by a resource is not to give it a value.
	for _, name := range []string{resource.Nodes, resource.Select, resource.Procs, resource.WholeNodes, resource.NodeCount, resource.Cores} {
		value := defaults.Get(name)
		if shaped || value.Name == "" {
			continue
		}
		if name == resource.NodeCount {
			value = resource.Value{Name: resource.Nodes, Type: resource.String, Text: value.Text}
		}
		list, shaped = list.With(value), true
		// nodes=1 beside ncpus=4 means one node with four cores.
		if both := list.With(defaults.Get(resource.Cores)); defaults.Has(resource.Cores) {
			if _, err := g.build(both); err == nil {
				list = both
			}
		}
	}
	for _, value := range defaults {
		counted := value.Name
		switch value.Name {
		case resource.TorqueGPUs:
			counted = resource.GPUs
		case resource.MemPerCore:
			counted = resource.Mem
		case resource.Place:
			// The other ways of asking say for themselves how many nodes they mean.
			if !list.Has(resource.Select) {
				continue
			}
		}
		// A job must not dodge a default by asking for zero.
		if given := list.Bounded(); !resource.Shapes(value.Name) && !given.Has(value.Name) && !given.Has(counted) && !asked.Names(counted) {
			list = list.With(value)
		}
	}
	return list
}

func (g Gate) checkBounds(spec *model.Spec, owner string, policy, overriding *model.Policy) error {
	refuse := func(bound string, limit resource.Value, asked int64) error {
		return model.Errorf(model.OverLimit, "cannot satisfy queue %s %s requirement: the job asks for %s, and the resources_%s of %s is %s",
			bound, limit.Name, limit.Type.Format(asked), bound, owner, limit.Text)
	}
	for _, limit := range policy.Max {
		if asked, known := g.amount(spec, limit.Name); known && asked > limit.Amount && !overriding.Max.Has(limit.Name) {
			return refuse("max", limit, asked)
		}
	}
	for _, limit := range policy.Min {
		asked, known := g.amount(spec, limit.Name)
		if limit.Name == resource.NodeCount && spec.Resources.Has(resource.Procs) {
			asked = spec.Request.FewestNodes()
		}
		if known && asked < limit.Amount && !overriding.Min.Has(limit.Name) {
			return fmt.Errorf("%w%w", refuse("min", limit, asked), errBelowMinimum)
		}
	}
	return nil
}

// amount is what a job asks for in all, however it was written.
func (g Gate) amount(spec *model.Spec, name string) (int64, bool) {
	total := spec.Request.Total()
	switch name {
	case resource.Cores, resource.CoreCount, resource.Procs:
		if spec.Request.AllCores {
			return spec.Request.MostNodes() * g.coresOfEach(&spec.Request, spec.Queue, spec.Resources.Get(resource.MemPerCore).Amount), true
		}
		return total.Cores, true
	case resource.NodeCount:
		return spec.Request.MostNodes(), true
	case resource.GPUs:
		return total.GPUs, true
	case resource.Walltime:
		return spec.Walltime(), spec.Walltime() > 0
	}
	// A job-wide size may have lost a few bytes when it was split.
	asked := max(total.Get(name), spec.Resources.Get(name).Amount)
	for _, chunk := range spec.Request.Chunks {
		asked = max(asked, chunk.Wants.Get(name).Amount)
	}
	return asked, asked > 0 || spec.Resources.Has(name)
}
