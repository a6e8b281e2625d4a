package resource

import (
	"math/bits"
	"slices"
	"strings"
)

// layouts each give a job's chunks. A job has at most one.
var layouts = []string{Nodes, Select, Procs, WholeNodes}

var locating = []string{
	Place, Mem, MemPerCore, Swap, GPUs, TorqueGPUs, Host, Vnode, Feature, HostList, AccessPolicy,
	Arch, OpSys, Partition, Software,
}

// IsLayout tells whether a resource gives a job's chunks.
func IsLayout(name string) bool { return slices.Contains(layouts, name) }

// Shapes tells whether a resource decides how many cores a job has.
func Shapes(name string) bool {
	return IsLayout(name) || name == Cores || name == NodeCount
}

// Locates tells whether a built-in resource has a say in where a job fits.
func Locates(name string) bool {
	return Shapes(name) || slices.Contains(locating, name)
}

// Build turns a job's resource list into a Request, as TORQUE reads it. With nodesAreTasks, the
// parts of nodes= may share a node.
func (c Catalog) Build(list List, nodesAreTasks bool) (Request, error) {
	return c.build(list, nodesAreTasks, false)
}

// build reads any request as select= if openPBS is set: a chunk is one rank with a thread for each core.
// The ppn of nodes= is a number of ranks in both dialects.
func (c Catalog) build(list List, nodesAreTasks, openPBS bool) (Request, error) {
	list = c.withLicences(list)
	request, layout, err := c.layOut(list, nodesAreTasks)
	if err != nil {
		return Request{}, err
	}
	for i := range request.Chunks {
		chunk := &request.Chunks[i]
		hasPPN := layout == Nodes && chunk.Each.Cores != unsetCores
		if chunk.Ranks == 0 && (layout == Select || openPBS && !hasPPN && !request.AllCores) {
			chunk.Ranks = 1
		}
	}
	if request.Pieces() > maxCount {
		return Request{}, errorf(BadValue, layout, "more than %d chunks", maxCount)
	}
	if err := request.settleCores(list.Get(Cores), layout); err != nil {
		return Request{}, err
	}
	memPerCore := list.Get(MemPerCore).Amount
	for _, value := range list {
		if err := c.applyJobWide(&request, value, memPerCore); err != nil {
			return Request{}, err
		}
	}
	if layout == WholeNodes && request.Arrangement != Scatter {
		return Request{}, errorf(BadValue, Place, "size= always means different nodes")
	}
	for i := range request.Chunks {
		chunk := &request.Chunks[i]
		if err := chunk.settle(memPerCore); err != nil {
			return Request{}, err
		}
		if chunk.Ranks == 0 && layout == Select {
			chunk.Ranks = 1
		}
		if chunk.Threads == 0 && (layout == Select || openPBS && !request.AllCores) {
			chunk.Threads = chunk.Each.Cores
		}
	}
	c.keepToFirst(&request)
	return request, request.checkTotals()
}

// splitFirst makes the first piece a chunk of its own.
func (r *Request) splitFirst() {
	if first := r.Chunks[0]; first.Count > 1 {
		first.Count, r.Chunks[0].Count = 1, first.Count-1
		r.Chunks = slices.Insert(r.Chunks, 0, first)
	}
}

// keepToFirst counts the resources with the flag f for the first piece only.
func (c Catalog) keepToFirst(r *Request) {
	for _, d := range c {
		if strings.Contains(d.Flags, "f") && r.Names(d.Name) {
			r.splitFirst()
			for i := 1; i < len(r.Chunks); i++ {
				r.Chunks[i].Each = r.Chunks[i].Each.With(d.Name, 0)
			}
		}
	}
}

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

func (c Catalog) layOut(list List, nodesAreTasks bool) (request Request, layout string, err error) {
	for _, name := range layouts {
		if list.Has(name) && layout != "" {
			return request, "", errorf(TwoLayouts, name, "cannot be combined with %s=", layout)
		} else if list.Has(name) {
			layout = name
		}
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
			err = errorf(BadValue, layout, "must be at least 1")
		}
		request.Chunks = []Chunk{{Count: value.Amount, Each: Bundle{Cores: 1}}}
		request.AllCores = layout == WholeNodes
		request.Exclusive = request.AllCores
	default:
		request.Chunks = []Chunk{{Count: 1, Each: Bundle{Cores: unsetCores}}}
	}
	return request, layout, err
}

// settleCores gives every chunk a core count, from a job-wide ncpus if no chunk has one.
func (r *Request) settleCores(jobWide Value, layout string) error {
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
	switch cores := r.Total().Cores; {
	case jobWide.Name == "" || jobWide.Amount == cores:
		return nil
	case layout == "" && jobWide.Amount < 1 || jobWide.Amount > maxCount:
		return errorf(BadValue, Cores, "%d is not between 1 and %d", jobWide.Amount, maxCount)
	case anyGiven || jobWide.Amount < cores:
		return errorf(BadValue, Cores, "%d disagrees with the %d cores of %s=", jobWide.Amount, cores, layout)
	}
	r.spreadCount(jobWide)
	return nil
}

func (c Catalog) applyJobWide(r *Request, value Value, memPerCore int64) error {
	if value.Name == TorqueGPUs {
		value.Name = GPUs
	}
	d := c.Definition(value.Name)
	switch {
	case Shapes(value.Name):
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
		labels, err := labelsOf(value)
		for i := range r.Chunks {
			r.Chunks[i].addLabels(labels...)
		}
		return err
	case value.Name == Ranks && r.states(Ranks) && value.Amount == r.Ranks():
		// This is the total that qstat shows beside the chunks.
	case d.CountedOnNodes() && r.Names(value.Name):
		return r.checkSum(value, memPerCore)
	case strings.Contains(d.Flags, "f"):
		r.splitFirst()
		r.Chunks[0].Each = r.Chunks[0].Each.With(value.Name, value.Amount)
	case d.CountedOnNodes() && d.Type == Size:
		r.spreadSize(value)
	case d.CountedOnNodes():
		r.spreadCount(value)
	case !Builtin(value.Name) && !d.OnNodes() && d.Counted():
		r.Tokens = r.Tokens.With(value.Name, value.Amount)
	case !Builtin(value.Name) && !d.OnNodes():
		r.Wants = r.Wants.With(value)
	default:
		c.fillChunks(r, value)
	}
	return nil
}

// fillChunks gives a job-wide value to each chunk that has none of its own. A job-wide host holds for all.
func (c Catalog) fillChunks(r *Request, value Value) {
	for i := range r.Chunks {
		chunk := &r.Chunks[i]
		if !chunk.Wants.Has(value.Name) && !chunk.Stated.Has(value.Name) {
			c.addToChunk(chunk, value)
		} else if counterpart(value.Name) == Host {
			chunk.addLabels(value.Text)
		}
	}
}

// checkSum lets a job-wide amount stand beside the chunks' own if it is their sum, as qstat shows it.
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
	return errorf(BadValue, value.Name, "is given both for the job and for its chunks")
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
	each, extra := value.Amount/r.Pieces(), value.Amount%r.Pieces()
	var chunks []Chunk
	for _, chunk := range r.Chunks {
		larger := min(extra, chunk.Count)
		extra -= larger
		for _, group := range [...]struct{ count, amount int64 }{{larger, each + 1}, {chunk.Count - larger, each}} {
			if group.count > 0 {
				chunk.Count, chunk.Each = group.count, chunk.Each.With(value.Name, group.amount)
				chunks = append(chunks, chunk)
			}
		}
	}
	r.Chunks = chunks
}

// settle fills in what follows from the chunk's cores.
func (c *Chunk) settle(memPerCore int64) error {
	if memPerCore > MaxAmount/c.Each.Cores {
		return errorf(BadValue, MemPerCore, "the total is too large")
	}
	c.Each.Mem = max(c.Each.Mem, memPerCore*c.Each.Cores)
	if c.Ranks > maxCount/c.Count {
		return errorf(BadValue, Ranks, "more than %d in all", maxCount)
	}
	return nil
}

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

// Check reports whether a value could be read as part of a request, so that a
// bad default is refused when it is set and not when a job meets it.
func (c Catalog) Check(value Value) error {
	_, err := c.Build(List{value}, false)
	return err
}
