package resource

import (
	"slices"
	"strings"
)

// Rules is how one site reads a job's resources. It is the only place where the user's values, later changes,
// defaults and maximums are combined.
type Rules struct {
	Catalog Catalog
	// PreferSelect reads every request as chunks of select=, as OpenPBS does.
	PreferSelect bool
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
	// WholeNodeCores returns how many cores to count for each node of size=. It is at least one.
	WholeNodeCores(request *Request, memPerCore int64) int64
}

// Ignores tells whether the site has listed a resource in ignored_resources.
func (r Rules) Ignores(name string) bool {
	return slices.ContainsFunc(r.Ignored, func(ignored string) bool { return strings.EqualFold(ignored, name) })
}

// Build turns a list into a Request, and adds no defaults.
func (r Rules) Build(list List) (Request, error) {
	list = r.effective(list)
	request, err := r.Catalog.build(list, r.NodesAreTasks, r.PreferSelect)
	if err != nil {
		return Request{}, err
	}
	perCore := list.Get(MemPerCore).Amount
	if request.AllCores && perCore > 0 {
		// A request for size= has only one core of each node, so its pmem must stand for all of the node's cores.
		perNode := cappedProduct(perCore, r.Nodes.WholeNodeCores(&request, perCore))
		request, err = r.Catalog.build(list.With(Number(MemPerCore, Size, perNode)), r.NodesAreTasks, r.PreferSelect)
		if err != nil {
			return Request{}, err
		}
	}
	for _, d := range r.Catalog {
		if r.Ignores(d.Name) {
			request = request.Without(d.Name)
		}
	}
	return request, nil
}

// effective returns the list without the built-in resources that have no effect at this site.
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

// Change returns a job's resources after qalter or a hook has set some. A new value replaces any old one that asks
// for the same resource in another way. A new total that contradicts the job's chunks is an error if keepLayout is
// set, and otherwise overrides them. Set keepLayout unless the chunks came from a default.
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
		list = r.overrideLayout(list, changes)
	}
	_, err := r.Build(list)
	return list, err
}

// isReplaced tells whether one of the changes asks for an old value's resource in another way.
func isReplaced(old Value, changes List) bool {
	// pmem and mem may stand together, and the larger counts.
	if old.Name == MemPerCore {
		return false
	}
	return slices.ContainsFunc(changes, func(change Value) bool {
		if IsLayout(old.Name) {
			return IsLayout(change.Name)
		}
		return change.Name != MemPerCore && change.Specifies(old.Name)
	})
}

// overrideLayout removes from a list's chunks the resources that some job-wide values give. If the list is
// still invalid, it removes the whole layout.
func (r Rules) overrideLayout(list, values List) List {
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

// PrepareForSelect prepares a job without select= for qalter to give it one. At an OpenPBS site the owner edits the
// select that qstat shows. The job-wide values that were shown in it are therefore removed, and the arrangement is
// kept.
func (r Rules) PrepareForSelect(old List) List {
	if !r.PreferSelect || old.Has(Select) {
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

// Amount returns how much of a resource a job asks for in all, however it was written. known is false if the job
// does not mention the resource.
func (r Rules) Amount(list List, request *Request, name string) (amount int64, known bool) {
	total := request.Total()
	switch name {
	case Cores, CoreCount, Procs:
		if request.AllCores {
			return request.MaxNodes() * r.Nodes.WholeNodeCores(request, list.Get(MemPerCore).Amount), true
		}
		return total.Cores, true
	case NodeCount:
		return request.MaxNodes(), true
	case GPUs:
		return total.GPUs, true
	case Ranks:
		return request.Ranks(), request.hasAsWritten(Ranks)
	}
	// A job-wide size may have lost a few bytes when it was split.
	amount = max(total.Get(name), list.Get(name).Amount)
	for _, chunk := range request.Chunks {
		amount = max(amount, chunk.Constraints.Get(name).Amount, chunk.AsWritten.Get(name).Amount)
	}
	return amount, amount > 0 || list.Bounded().Has(name)
}
