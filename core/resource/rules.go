package resource

import (
	"slices"
	"strings"
)

// Rules is how one site reads a job's resources. It is the only place where
// the user's words, later changes, defaults and maximums are put together.
type Rules struct {
	Catalog Catalog
	// OpenPBS is true at a site of that dialect.
	OpenPBS bool
	// NodesAreTasks lets the parts of nodes= share a node.
	NodesAreTasks bool
	// Ignored resources are recorded on a job, and left out of its Request.
	Ignored []string
	Nodes   NodeFacts
}

// NodeFacts is what Rules needs to know of the nodes that a job could get.
type NodeFacts interface {
	// HasProperty tells whether any node has a property.
	HasProperty(name string) bool
	// WholeNodeCores is how many cores to count for each node of size=. It is at least one.
	WholeNodeCores(request *Request, memPerCore int64) int64
}

// Ignores tells whether the site has listed a resource in ignored_resources.
func (r Rules) Ignores(name string) bool {
	return slices.ContainsFunc(r.Ignored, func(ignored string) bool { return strings.EqualFold(ignored, name) })
}

// Build turns a list into a Request, and adds no defaults.
func (r Rules) Build(list List) (Request, error) {
	list = r.effective(list)
	request, err := r.Catalog.build(list, r.NodesAreTasks, r.OpenPBS)
	if perCore := list.Get(MemPerCore).Amount; err == nil && request.AllCores && perCore > 0 {
		// The request for size= names one core of each node.
		perNode := cappedProduct(perCore, r.Nodes.WholeNodeCores(&request, perCore))
		request, err = r.Catalog.build(list.With(Number(MemPerCore, Size, perNode)), r.NodesAreTasks, r.OpenPBS)
	}
	for _, d := range r.Catalog {
		if r.Ignores(d.Name) {
			request = request.Without(d.Name)
		}
	}
	return request, err
}

// effective leaves out the built-in resources that are to have no effect.
func (r Rules) effective(list List) List {
	list = list.Bounded()
	// At a site without partitions, every node is in the default one.
	if list.Get(Partition).Text == defaultPartition && !r.Nodes.HasProperty(defaultPartition) {
		list = list.Without(Partition)
	}
	for _, name := range r.Ignored {
		d, isBuiltin := find(builtins, name)
		if !isBuiltin {
			continue
		}
		list = list.Without(d.Name)
		if layout := list.Layout(); layout.Name != "" {
			list = list.With(layout.chunksWithout(d.Name))
		}
	}
	return list
}

func (r Rules) isValid(list List) bool {
	_, err := r.Build(list)
	return err == nil
}

// cappedProduct multiplies an amount by a count of one or more, and stops at MaxAmount.
func cappedProduct(amount, count int64) int64 { return min(amount, MaxAmount/count) * count }

// Change gives a job's resources after qalter or a hook has set some. The new values replace the old ones that
// say the same in another way. A total that contradicts the job's chunks is an error only if keepLayout is set,
// which it should be unless the chunks came from a default.
func (r Rules) Change(old, changes List, keepLayout bool) (List, error) {
	layout := changes.Layout()
	var list List
	for _, value := range old {
		if changes.Has(value.Name) || !isReplaced(value, changes) {
			list = append(list, value)
		}
	}
	for _, value := range changes {
		list = list.With(value)
	}
	switch {
	case r.isValid(list):
		return list, nil
	case layout.Name != "" && !changes.Has(Cores):
		list = list.Without(Cores)
	case layout.Name == "" && !keepLayout:
		list = r.withYieldingLayout(list, changes)
	}
	_, err := r.Build(list)
	return list, err
}

func isReplaced(old Value, changes List) bool {
	// pmem and mem may stand together, and the larger counts.
	if old.Name == MemPerCore {
		return false
	}
	return slices.ContainsFunc(changes, func(change Value) bool {
		if IsLayout(old.Name) {
			return IsLayout(change.Name)
		}
		return change.Name != MemPerCore && change.Gives(old.Name)
	})
}

// withYieldingLayout takes out of a list's chunks what some job-wide values say. If that is not enough, the chunks go.
func (r Rules) withYieldingLayout(list, values List) List {
	layout := list.Layout()
	if layout.Name == "" {
		return list
	}
	for _, value := range values.Bounded() {
		layout = layout.chunksWithout(value.Name)
	}
	if plainer := list.With(layout); r.isValid(plainer) {
		return plainer
	}
	return list.Without(layout.Name)
}

// BeforeNewSelect prepares a job that has no select= for qalter to give it one. At an OpenPBS site its owner
// edits the select that qstat shows, so the values that were shown in that go, and the arrangement stays.
func (r Rules) BeforeNewSelect(old List) List {
	if !r.OpenPBS || old.Has(Select) {
		return old
	}
	request, err := r.Build(old)
	if err == nil && request.Arrangement == Scatter && request.Pieces() > 1 {
		old = old.With(Value{Name: Place, Type: String, Text: request.placeText(old)})
	}
	for _, name := range []string{Cores, Mem, MemPerCore, GPUs, TorqueGPUs, Ranks, Threads} {
		old = old.Without(name)
	}
	return old
}

// Amount is how much of a resource a job asks for in all, however it was written.
// known is false if the job says nothing of the resource.
func (r Rules) Amount(list List, request *Request, name string) (amount int64, known bool) {
	total := request.Total()
	switch name {
	case Cores, CoreCount, Procs:
		if request.AllCores {
			return request.MostNodes() * r.Nodes.WholeNodeCores(request, list.Get(MemPerCore).Amount), true
		}
		return total.Cores, true
	case NodeCount:
		return request.MostNodes(), true
	case GPUs:
		return total.GPUs, true
	case Ranks:
		return request.Ranks(), request.states(Ranks)
	}
	// A job-wide size may have lost a few bytes when it was split.
	amount = max(total.Get(name), list.Get(name).Amount)
	for _, chunk := range request.Chunks {
		amount = max(amount, chunk.Wants.Get(name).Amount, chunk.Stated.Get(name).Amount)
	}
	return amount, amount > 0 || list.Bounded().Has(name)
}
