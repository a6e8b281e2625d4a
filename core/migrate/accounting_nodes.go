package migrate

import (
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/store/history"
)

const (
	// maxCount bounds a count in a record, such as that of cores, and maxAmount bounds any other amount.
	maxCount  = 1 << 24
	maxAmount = 1 << 50
)

// allocation is what an old run kept from others on each of its nodes.
type allocation struct {
	nodes []model.NodeReservation
	// positions has the index in nodes of each name.
	positions map[string]int
}

// amountsOn returns a node's amounts, for the caller to change. It adds the node if it is new.
func (a *allocation) amountsOn(node string) *resource.Bundle {
	i, found := a.positions[node]
	if !found {
		i = len(a.nodes)
		a.positions[node] = i
		a.nodes = append(a.nodes, model.NodeReservation{Node: node})
	}
	return &a.nodes[i].Amounts
}

// add adds to a resource on a node.
func (a *allocation) add(node, name string, amount int64) {
	amounts := a.amountsOn(node)
	*amounts = amounts.With(name, min(amounts.Get(name)+amount, maxAmount))
}

func (a *allocation) total(name string) (total int64) {
	for _, node := range a.nodes {
		total = min(total+node.Amounts.Get(name), maxAmount)
	}
	return total
}

// raiseTo makes the total of a resource at least wanted. It divides what is lacking in proportion to the nodes' cores.
func (a *allocation) raiseTo(name string, wanted int64) {
	lacking := wanted - a.total(name)
	cores := a.total(resource.Cores)
	for _, node := range a.nodes {
		if lacking <= 0 {
			return
		}
		part := lacking
		if node.Amounts.Cores < cores {
			part = int64(float64(lacking) * float64(node.Amounts.Cores) / float64(cores))
		}
		a.add(node.Node, name, part)
		lacking -= part
		cores -= node.Amounts.Cores
	}
}

// allocationOf returns what a record's run kept from others, and the memory that its job requested. A record without an
// exec_host gives one node that has no name.
func (r *accountingReader) allocationOf(record runRecord) (_ *allocation, memAsked int64) {
	a := r.readPlacement(record)
	amountOf := func(field string, t resource.Type) int64 { return model.WithDefault(0, record.amount(field, t)) }
	// For ncpus=4, TORQUE shows one slot although Maui allocates four. It never shows memory.
	for _, d := range r.counted {
		a.raiseTo(d.Name, amountOf("Resource_List."+d.Name, d.Type))
	}
	a.raiseTo(resource.Cores, 1)
	a.raiseTo(resource.GPUs, amountOf("Resource_List."+resource.TorqueGPUs, resource.Long))
	perCore := amountOf("Resource_List."+resource.MemPerCore, resource.Size)
	a.raiseTo(resource.Mem, int64(min(float64(perCore)*float64(a.total(resource.Cores)), maxAmount)))
	memAsked = a.total(resource.Mem)

	// Purser's own files say what a job that had whole nodes kept. For others, the cluster's nodes have to tell.
	if record["resources_kept.ncpus"] != "" {
		for _, d := range r.counted {
			a.raiseTo(d.Name, amountOf("resources_kept."+d.Name, d.Type))
		}
	} else if record.hadWholeNodes() {
		for i, node := range a.nodes {
			if known := r.nodes[node.Node]; known != nil {
				a.nodes[i].Amounts = node.Amounts.Max(known.Capacity())
			}
		}
	}
	return a, memAsked
}

// hadWholeNodes reports whether the job asked for nodes to itself.
func (r runRecord) hadWholeNodes() bool {
	return strings.Contains(r["Resource_List."+resource.Place], "excl") ||
		strings.EqualFold(r["Resource_List."+resource.AccessPolicy], "singlejob")
}

// readPlacement reads exec_host, OpenPBS's exec_vnode and TORQUE's exec_gpus.
func (r *accountingReader) readPlacement(record runRecord) *allocation {
	a := &allocation{positions: map[string]int{}}
	chunks := strings.Split(record["exec_vnode"], ")+(")
	parts := history.ReadExecHost(record.name("exec_host"))
	for i, part := range parts {
		node := r.nodeName(part.Node)
		a.add(node, resource.Cores, min(part.Amounts.Cores, maxCount))
		if len(chunks) == len(parts) {
			r.addChunk(a, node, chunks[i])
		}
	}
	for gpu := range strings.SplitSeq(record.name("exec_gpus"), "+") {
		if host, indices, found := strings.Cut(gpu, "-gpu/"); found {
			set, _ := resource.ParseSet(indices) // A malformed list counts as one GPU.
			a.add(r.nodeName(host), resource.GPUs, min(max(int64(set.Len()), 1), maxCount))
		}
	}
	return a
}

// addChunk adds one chunk of exec_vnode, which may span several vnodes of its host. exec_host has given its cores.
func (r *accountingReader) addChunk(a *allocation, node, chunk string) {
	for field := range strings.FieldsFuncSeq(chunk, func(c rune) bool { return strings.ContainsRune("():+", c) }) {
		name, text, _ := strings.Cut(field, "=")
		i := slices.IndexFunc(r.counted, func(d resource.Definition) bool { return d.Name == name })
		if i < 0 || name == resource.Cores {
			continue
		}
		if amount, ok := parseAmount(text, r.counted[i].Type); ok {
			a.add(node, name, amount)
		}
	}
}

// nodeName spells a host's name as the cluster does, so that a report has one row for its old and its new runs.
func (r *accountingReader) nodeName(host string) string {
	node, _ := r.find(model.NodeKind, host)
	return node.name
}

// countedResources returns the resources that an old run's figures depend on: cores, then memory, GPUs, and the site's
// own that have a price.
func countedResources(billing *model.Billing, catalog resource.Catalog) (counted []resource.Definition) {
	names := []string{resource.Cores, resource.Mem, resource.GPUs}
	for _, rate := range billing.Rates {
		if !slices.Contains(names, rate.Name) && rate.Name != resource.NodeCount {
			names = append(names, rate.Name)
		}
	}
	for _, name := range names {
		if d := catalog.Definition(name); d.Counted() {
			counted = append(counted, d)
		}
	}
	return counted
}
