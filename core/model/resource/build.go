package resource

import (
	"math/bits"
	"slices"
	"strings"
)

// layouts are the resources that give a job's chunks. A job has at most one.
var layouts = []string{Nodes, Select, Procs, WholeNodes}

// placementResources are the built-in resources that affect placement, besides those that decide the number of cores.
var placementResources = []string{
	Place, Mem, MemPerCore, Swap, GPUs, TorqueGPUs, Host, Vnode, Feature, HostList, AccessPolicy,
	Arch, OpSys, Partition, Software,
}

// IsLayout tells whether a resource gives a job's chunks.
func IsLayout(name string) bool { return slices.Contains(layouts, name) }

// DecidesCores tells whether a resource decides how many cores a job has.
func DecidesCores(name string) bool {
	return IsLayout(name) || name == Cores || name == NodeCount
}

// AffectsPlacement tells whether a built-in resource affects where a job fits.
func AffectsPlacement(name string) bool {
	return DecidesCores(name) || slices.Contains(placementResources, name)
}

// Build turns a job's resource list into a Request, as TORQUE reads it. If nodesAreTasks is set, the parts of
// nodes= may share a node.
func (c Catalog) Build(list List, nodesAreTasks bool) (Request, error) {
	return c.build(list, nodesAreTasks, false)
}

// build is Build for either dialect. OpenPBS reads any request as select=, in which a chunk is one rank with a
// thread for each core. The ppn of nodes= is a number of ranks in both dialects.
func (c Catalog) build(list List, nodesAreTasks, openPBS bool) (Request, error) {
	list = c.withLicences(list)
	request, layout, err := c.parseLayout(list, nodesAreTasks)
	if err != nil {
		return Request{}, err
	}
	request.setDefaultRanks(layout, openPBS)
	if request.Pieces() > maxCount {
		return Request{}, errorf(BadValue, layout, "more than %d chunks", maxCount)
	}
	if err := request.assignCores(list.Get(Cores), layout); err != nil {
		return Request{}, err
	}
	memPerCore := list.Get(MemPerCore).Amount
	for _, value := range list {
		if err := c.applyJobWide(&request, value, memPerCore); err != nil {
			return Request{}, err
		}
	}
	if layout == WholeNodes && request.Arrangement != Scatter {
		return Request{}, errorf(BadValue, Place,
			"size= always uses separate nodes, so it cannot be combined with this placement")
	}
	for i := range request.Chunks {
		chunk := &request.Chunks[i]
		if err := chunk.applyMemPerCore(memPerCore); err != nil {
			return Request{}, err
		}
		if chunk.Ranks == 0 && layout == Select {
			chunk.Ranks = 1
		}
		if chunk.Threads == 0 && (layout == Select || openPBS && !request.AllCores) {
			chunk.Threads = chunk.Each.Cores
		}
	}
	c.applyFirstChunkOnly(&request)
	return request, request.checkTotals()
}

// setDefaultRanks gives one rank to each chunk that is read as select= and has none. It runs before the chunks get
// their default cores, so that it can tell which had a ppn.
func (r *Request) setDefaultRanks(layout string, openPBS bool) {
	for i := range r.Chunks {
		chunk := &r.Chunks[i]
		hasPPN := layout == Nodes && chunk.Each.Cores != unsetCores
		if chunk.Ranks == 0 && (layout == Select || openPBS && !hasPPN && !r.AllCores) {
			chunk.Ranks = 1
		}
	}
}

// splitFirst makes the job's first piece a Chunk of its own, with a Count of one.
func (r *Request) splitFirst() {
	first := r.Chunks[0]
	if first.Count > 1 {
		r.Chunks[0].Count--
		first.Count = 1
		r.Chunks = slices.Insert(r.Chunks, 0, first)
	}
}

// applyFirstChunkOnly removes the resources that have the flag f from every piece but the first.
func (c Catalog) applyFirstChunkOnly(r *Request) {
	for _, d := range c {
		if strings.Contains(d.Flags, "f") && r.Mentions(d.Name) {
			r.splitFirst()
			for i := 1; i < len(r.Chunks); i++ {
				r.Chunks[i].Each = r.Chunks[i].Each.With(d.Name, 0)
			}
		}
	}
}

// setAccess applies naccesspolicy=.
func (r *Request) setAccess(policy string) error {
	switch strings.ToLower(policy) {
	case "singlejob":
		r.Exclusive = true
	case "singleuser":
		r.SingleUser = true
	case "shared":
	default:
		return errorf(BadValue, AccessPolicy, "%q is not one of shared, singleuser and singlejob", policy)
	}
	return nil
}

// leaveOneOut is the advice for two resources that conflict. Users forget that one of them may be in the script.
const leaveOneOut = "leave one of them out (the script's #PBS lines count too)"

// parseLayout starts a request from the list's layout, and returns the layout's name. A list without one gets one
// chunk.
func (c Catalog) parseLayout(list List, nodesAreTasks bool) (request Request, layout string, err error) {
	for _, name := range layouts {
		if !list.Has(name) {
			continue
		}
		if layout != "" {
			return request, "", errorf(TwoLayouts, name, "cannot be combined with %s=; %s", layout, leaveOneOut)
		}
		layout = name
	}
	value := list.Get(layout)
	request.Arrangement = Free
	if layout == WholeNodes || layout == Nodes && !nodesAreTasks {
		request.Arrangement = Scatter
	}
	switch layout {
	case Nodes, Select:
		request.Chunks, err = c.parseChunks(value)
	case Procs, WholeNodes:
		if value.Amount < 1 {
			return request, layout, errorf(BadValue, layout, "must be at least 1")
		}
		request.Chunks = []Chunk{{Count: value.Amount, Each: Bundle{Cores: 1}}}
		request.AllCores = layout == WholeNodes
		request.Exclusive = request.AllCores
	default:
		request.Chunks = []Chunk{{Count: 1, Each: Bundle{Cores: unsetCores}}}
	}
	return request, layout, err
}

// assignCores gives every chunk a core count, from a job-wide ncpus if no chunk has one.
func (r *Request) assignCores(jobWide Value, layout string) error {
	anyGiven := false
	for i := range r.Chunks {
		chunk := &r.Chunks[i]
		if chunk.Each.Cores == unsetCores {
			chunk.Each.Cores = 1
			continue
		}
		anyGiven = true
		if chunk.Each.Cores < 1 || chunk.Each.Cores > maxCount {
			return errorf(BadValue, Cores, "%d is not between 1 and %d", chunk.Each.Cores, maxCount)
		}
	}
	cores := r.Total().Cores
	switch {
	case jobWide.Name == "" || jobWide.Amount == cores:
		return nil
	case layout == "" && jobWide.Amount < 1 || jobWide.Amount > maxCount:
		return errorf(BadValue, Cores, "%d is not between 1 and %d", jobWide.Amount, maxCount)
	case anyGiven || jobWide.Amount < cores:
		return errorf(BadValue, Cores, "%d does not match the %d cores that %s= requests; %s",
			jobWide.Amount, cores, layout, leaveOneOut)
	}
	r.spreadCount(jobWide)
	return nil
}

// applyJobWide adds to a request one value from outside its layout.
func (c Catalog) applyJobWide(r *Request, value Value, memPerCore int64) error {
	if value.Name == TorqueGPUs {
		value.Name = GPUs
	}
	d := c.Definition(value.Name)
	switch {
	case DecidesCores(value.Name):
	case value.Name == Nice && value.Amount > 19:
		return errorf(BadValue, Nice, "%d is not from 0 to 19", value.Amount)
	case value.Name == Place:
		return c.parsePlace(r, value.Text)
	case value.Name == AccessPolicy:
		return r.setAccess(value.Text)
	case value.Name == PreemptTargets:
		_, err := ParseTargets(value.Text)
		return err
	case slices.Contains(labelResources, value.Name):
		return r.addLabelResource(value)
	case value.Name == Ranks && r.hasAsWritten(Ranks) && value.Amount == r.Ranks():
		// The value is the total of the chunks' ranks, as qstat shows it, and so adds nothing.
	case d.CountedOnNodes() && r.Mentions(value.Name):
		return r.checkSum(value, memPerCore)
	case strings.Contains(d.Flags, "f"):
		r.splitFirst()
		r.Chunks[0].Each = r.Chunks[0].Each.With(value.Name, value.Amount)
	case d.CountedOnNodes() && d.Type == Size:
		r.spreadSize(value)
	case d.CountedOnNodes():
		r.spreadCount(value)
	case !Builtin(value.Name) && !d.OnNodes() && d.Counted():
		r.ServerResources = r.ServerResources.With(value.Name, value.Amount)
	case !Builtin(value.Name) && !d.OnNodes():
		r.Constraints = r.Constraints.With(value)
	default:
		c.fillChunks(r, value)
	}
	return nil
}

// addLabelResource gives every chunk the labels that one of labelResources asks for.
func (r *Request) addLabelResource(value Value) error {
	labels, err := labelsOf(value)
	if err != nil {
		return err
	}
	for i := range r.Chunks {
		r.Chunks[i].addLabels(labels...)
	}
	return nil
}

// fillChunks gives a job-wide value to each chunk that has none of its own. A job-wide host applies to every chunk,
// even one that names a host.
func (c Catalog) fillChunks(r *Request, value Value) {
	for i := range r.Chunks {
		chunk := &r.Chunks[i]
		if !chunk.Constraints.Has(value.Name) && !chunk.AsWritten.Has(value.Name) {
			c.addToChunk(chunk, value)
		} else if canonicalName(value.Name) == Host {
			chunk.addLabels(value.Text)
		}
	}
}

// checkSum accepts a job-wide amount beside the chunks' own only if it is their sum, as qstat shows it.
func (r *Request) checkSum(value Value, memPerCore int64) error {
	var total Bundle
	for _, chunk := range r.Chunks {
		chunk.Each.Mem = max(chunk.Each.Mem, cappedProduct(memPerCore, chunk.Each.Cores))
		total = total.Plus(chunk.Each, chunk.Count)
	}
	excess := value.Amount - total.Get(value.Name)
	// A size loses less than a byte for each core when it is split.
	if excess == 0 || value.Type == Size && excess > 0 && excess < total.Cores {
		return nil
	}
	return errorf(BadValue, value.Name, "is given both for the whole job and inside its chunks; %s", leaveOneOut)
}

// spreadSize splits a job-wide size over the job's cores, rounding down.
func (r *Request) spreadSize(value Value) {
	cores := uint64(r.Total().Cores)
	for i, chunk := range r.Chunks {
		high, low := bits.Mul64(uint64(value.Amount), uint64(chunk.Each.Cores))
		share, _ := bits.Div64(high, low, cores)
		r.Chunks[i].Each = chunk.Each.With(value.Name, int64(share))
	}
}

// spreadCount splits a job-wide count over the chunks. The first ones take the remainder.
func (r *Request) spreadCount(value Value) {
	each := value.Amount / r.Pieces()
	extra := value.Amount % r.Pieces()
	var chunks []Chunk
	for _, chunk := range r.Chunks {
		larger := min(extra, chunk.Count)
		extra -= larger
		for _, group := range [...]struct{ count, amount int64 }{{larger, each + 1}, {chunk.Count - larger, each}} {
			if group.count > 0 {
				chunk.Count = group.count
				chunk.Each = chunk.Each.With(value.Name, group.amount)
				chunks = append(chunks, chunk)
			}
		}
	}
	r.Chunks = chunks
}

// applyMemPerCore raises the chunk's memory to what pmem gives its cores, and checks that its totals are in range.
func (c *Chunk) applyMemPerCore(memPerCore int64) error {
	if memPerCore > MaxAmount/c.Each.Cores {
		return errorf(BadValue, MemPerCore, "the total is too large")
	}
	c.Each.Mem = max(c.Each.Mem, memPerCore*c.Each.Cores)
	if c.Ranks > maxCount/c.Count {
		return errorf(BadValue, Ranks, "more than %d in total", maxCount)
	}
	return nil
}

// checkTotals refuses a request whose total of any resource is above MaxAmount.
func (r Request) checkTotals() error {
	var total Bundle
	for _, chunk := range r.Chunks {
		for name, n := range chunk.Each.All() {
			if n > (MaxAmount-total.Get(name))/chunk.Count {
				return errorf(BadValue, name, "the total is too large")
			}
		}
		total = total.Plus(chunk.Each, chunk.Count)
	}
	return nil
}

// Check returns an error if a value could not be part of any request. A bad default is thus refused when it is set,
// and not when a job first gets it.
func (c Catalog) Check(value Value) error {
	_, err := c.Build(List{value}, false)
	return err
}
