package resource

import (
	"slices"
	"strings"
)

// Policy is the defaults and bounds that a queue or the server sets on its jobs' resources.
type Policy struct {
	// Defaults is resources_default, and Chunk is default_chunk.
	Defaults, Chunk List
	Min, Max        List
}

// Completed is a job's resources with all that the site adds to them.
type Completed struct {
	// List has nodes= or select= as it was written. Request.Layout has it with the defaults of its chunks.
	List    List
	Request Request
	// Trimmed is true if a default was changed, or left out, to keep the job within a minimum or a maximum.
	Trimmed bool
}

// runLimits are the resources that limit a running job. They have no part in its Request.
var runLimits = []string{Walltime, CPUTime, ProcessCPUTime, VMem, ProcessVMem, FileSize}

// completion is a job's resources while defaults are added to them. They are added one at a time, and each only if
// the request stays valid.
type completion struct {
	Rules
	// min and max have the queue's bound for each resource, or else the server's.
	min, max List
	list     List
	request  Request
	trimmed  bool
}

// Complete adds the defaults of some policies to a job's own resources. An earlier policy wins, so the queue's goes
// before the server's. Only the job's own resources can cause an error.
//
// The order is that of OpenPBS. A job that does not say how many cores it wants takes a default layout. A job with
// select= then takes default_chunk, and resources_default fills what is left. Any other job takes resources_default
// first. Last, each maximum becomes the limit of a job that gives no amount.
func (r Rules) Complete(given List, policies ...Policy) (Completed, error) {
	request, err := r.Build(given)
	if err != nil {
		return Completed{}, err
	}
	c := &completion{Rules: r, list: given, request: request}
	var chunk List
	for _, policy := range policies {
		c.min = c.min.withFallback(policy.Min)
		c.max = c.max.withFallback(policy.Max)
		chunk = chunk.withFallback(policy.Chunk)
	}
	for _, policy := range policies {
		c.addDefaultLayout(policy.Defaults)
	}
	layout := c.list.Layout()
	if layout.Name == Select {
		c.addChunkDefaults(chunk)
	}
	for _, policy := range policies {
		c.addJobDefaults(policy.Defaults)
	}
	if layout.Name != Select {
		c.addChunkDefaults(chunk)
	}
	c.addMaximums()
	if filled := c.list.Layout(); filled != layout {
		c.list = c.list.With(layout)
		c.request.Layout = &filled
	}
	return Completed{List: c.list, Request: c.request, Trimmed: c.trimmed}, nil
}

// WithRoutingDefaults adds the resources_default of a routing queue, which a job takes along to its destination.
func (r Rules) WithRoutingDefaults(given List, queue Policy) List {
	request, err := r.Build(given)
	if err != nil {
		return given
	}
	c := &completion{Rules: r, min: queue.Min, max: queue.Max, list: given, request: request}
	c.addDefaultLayout(queue.Defaults)
	c.addJobDefaults(queue.Defaults)
	return c.list
}

// withFallback returns the list with those values of another that it lacks.
func (l List) withFallback(other List) List {
	for _, value := range other {
		if !l.Has(value.Name) {
			l = l.With(value)
		}
	}
	return l
}

// try adopts a new list, unless it is invalid or breaks a bound that the job has met so far. It tells whether it
// did.
func (c *completion) try(list List) bool {
	request, err := c.Build(list)
	if err != nil {
		return false
	}
	for _, bound := range slices.Concat(c.min, c.max) {
		if c.isWithin(c.list, &c.request, bound.Name) && !c.isWithin(list, &request, bound.Name) {
			c.trimmed = true
			return false
		}
	}
	c.list = list
	c.request = request
	return true
}

func (c *completion) isWithin(list List, request *Request, name string) bool {
	amount, known := c.Amount(list, request, name)
	return !known || amount == c.clamp(name, amount)
}

// clamp returns the nearest amount that the minimum and maximum of a resource allow.
func (c *completion) clamp(name string, amount int64) int64 {
	if name == TorqueGPUs {
		name = GPUs
	}
	amount = max(amount, c.min.Get(name).Amount)
	if c.max.Has(name) {
		amount = min(amount, c.max.Get(name).Amount)
	}
	return amount
}

// clampValue brings a job-wide default within its bounds.
func (c *completion) clampValue(value Value) Value {
	if !value.Type.Numeric() || value.Unbounded() {
		return value
	}
	amount := c.clamp(value.Name, value.Amount)
	if amount == value.Amount {
		return value
	}
	c.trimmed = true
	return Number(value.Name, value.Type, amount)
}

// addDefaultLayout gives a default number of cores to a job that has none. The first default that is valid wins.
func (c *completion) addDefaultLayout(defaults List) {
	for _, name := range []string{Nodes, Select, Procs, WholeNodes, NodeCount, Cores} {
		if c.list.hasCoreCount() {
			return
		}
		shape := defaults.Get(name)
		switch shape.Name {
		case "":
			continue
		case NodeCount:
			shape = Value{Name: Nodes, Type: String, Text: shape.Text}
		case Cores:
			shape = c.clampValue(shape)
		}
		// The job's own job-wide values, such as mem, replace those in a default select.
		for _, own := range c.list.Bounded() {
			shape = shape.chunksWithout(own.Name)
		}
		if c.list.specifiesJobWide(Host) && c.needsSeveralNodes(c.list.With(shape)) {
			continue
		}
		// nodes=1 beside ncpus=4 means one node with four cores.
		if c.try(c.list.With(shape)) && name != Cores && defaults.Has(Cores) {
			c.try(c.list.With(c.clampValue(defaults.Get(Cores))))
		}
	}
}

func (c *completion) needsSeveralNodes(list List) bool {
	request, err := c.Build(list)
	return err == nil && request.MinNodes() > 1
}

// addJobDefaults adds the values of one resources_default that the job lacks. A job cannot avoid a default by
// asking for zero.
func (c *completion) addJobDefaults(defaults List) {
	before := c.list
	layout := before.Layout()
	for _, value := range defaults {
		// Counted resources and host cannot be given both for the job and for some of its chunks.
		name := canonicalName(value.Name)
		isJobOrChunks := name == Host || c.Catalog.Definition(name).CountedOnNodes()
		switch {
		case DecidesCores(value.Name) || before.specifiesJobWide(value.Name):
		case layout.allChunksSpecify(value.Name) || isJobOrChunks && layout.Specifies(value.Name):
		case value.Name == Place && layout.Name != Select:
			// Every layout but select= already says how it is spread over nodes.
		case value.Name == VMem && value.Amount < c.request.Total().Mem:
			// The limit would be below the memory that the job has asked for.
		case slices.Contains(runLimits, value.Name):
			c.list = c.list.With(c.clampValue(value))
		case value.Name == MemPerCore:
			c.addMemPerCore(c.clampValue(value))
		default:
			c.try(c.list.With(c.clampValue(value)))
		}
	}
}

// addMemPerCore adds a default pmem. If that would take the job's total beyond a bound on mem, it adds that bound
// as mem instead.
func (c *completion) addMemPerCore(perCore Value) {
	if c.try(c.list.With(perCore)) || c.list.Bounded().Has(Mem) {
		return
	}
	total := cappedProduct(perCore.Amount, c.cores())
	c.try(c.list.With(Number(Mem, Size, c.clamp(Mem, total))))
}

func (c *completion) cores() int64 {
	cores, _ := c.Amount(c.list, &c.request, Cores)
	return cores
}

// addChunkDefaults gives each chunk the values of default_chunk that neither it nor the job has. They count towards
// the bounds like the user's own values, and are not left out to meet one: a chunk with less than the site's
// default is not the job that was meant.
func (c *completion) addChunkDefaults(defaults List) {
	for _, value := range defaults {
		if maximum := c.max.Get(value.Name); maximum.Name != "" && value.Amount > maximum.Amount {
			value = maximum
			c.trimmed = true
		}
		list, isNeeded := c.withChunkDefault(value)
		if !isNeeded {
			continue
		}
		if request, err := c.Build(list); err == nil {
			c.list = list
			c.request = request
		}
	}
}

// withChunkDefault returns the job's list with one value of default_chunk, or false if that value does not apply.
func (c *completion) withChunkDefault(value Value) (list List, isNeeded bool) {
	d := c.Catalog.Definition(value.Name)
	layout := c.list.Layout()
	isPerChunk := d.CountedOnNodes() || slices.Contains([]string{Ranks, Threads, Host, Vnode}, d.Name)
	switch {
	case c.list.specifiesJobWide(value.Name) || layout.allChunksSpecify(value.Name):
		return nil, false
	case d.CountedOnNodes() && value.Amount == 0 || value.Name == Cores && value.Amount == 1:
		return nil, false
	case value.Name == Cores && layout.Name != Select && c.list.hasCoreCount():
		// Every layout but select= already says how many cores it means.
		return nil, false
	case hasChunkText(layout.Name) && isPerChunk:
		return c.list.With(layout.chunksWith(value)), true
	case d.CountedOnNodes() && !strings.Contains(d.Flags, "f") && c.request.Pieces() > 1:
		return c.list.With(Number(value.Name, value.Type, cappedProduct(value.Amount, c.request.Pieces()))), true
	}
	// A job-wide value goes to each chunk that has none.
	return c.list.With(value), true
}

// addMaximums turns maximums into run-time limits, so that a job cannot avoid one by giving no amount. It allocates
// nothing, so no job waits longer for it. A job that asks for no GPUs, or none of a site's counted resource, gets
// none and needs no limit.
func (c *completion) addMaximums() {
	requestedMem := c.request.Total().Mem
	var coresWithoutMem int64
	for _, chunk := range c.request.Chunks {
		if chunk.Each.Mem == 0 {
			coresWithoutMem += chunk.Count * chunk.Each.Cores
		}
	}
	for _, maximum := range c.max.Bounded() {
		d := c.Catalog.Definition(maximum.Name)
		switch {
		case c.list.specifiesJobWide(maximum.Name):
		case maximum.Name == VMem && coresWithoutMem == 0 && requestedMem <= maximum.Amount:
			// The job's mem already limits it, and a vmem would let it swap.
		case slices.Contains(runLimits, maximum.Name):
			c.list = c.list.With(maximum)
		case c.PreferSelect && !Builtin(d.Name) && !d.Counted() && !d.OnNodes():
			c.try(c.list.With(maximum))
		}
	}
	if coresWithoutMem > 0 {
		c.addMemLimit(requestedMem, coresWithoutMem)
	}
}

// addMemLimit sets mem_limit from the maximums of mem and pmem, for a job in which some cores have no memory
// requested.
func (c *completion) addMemLimit(requestedMem, coresWithoutMem int64) {
	lowerTo := func(limit int64) {
		if old := c.list.Get(MemLimit).Amount; limit > 0 && (old == 0 || limit < old) {
			c.list = c.list.With(Number(MemLimit, Size, limit))
		}
	}
	lowerTo(c.max.Get(Mem).Amount)
	if perCore := c.max.Get(MemPerCore).Amount; perCore > 0 {
		if c.request.AllCores {
			coresWithoutMem = c.cores()
		}
		lowerTo(requestedMem + cappedProduct(perCore, coresWithoutMem))
	}
}

// AsFallback returns a value of default_qsub_arguments as it can be combined with a job's own resources, or false
// if it conflicts with them. It goes by names and texts alone, because qsub does not know the site's resources.
func (v Value) AsFallback(own List) (Value, bool) {
	switch {
	case DecidesCores(v.Name) && own.hasCoreCount():
		return v, false
	case slices.ContainsFunc(own, func(given Value) bool { return given.Specifies(v.Name) }):
		return v, false
	case v.Name == Place && own.Has(WholeNodes), v.Name == WholeNodes && own.Has(Place):
		return v, false
	}
	for _, given := range own {
		v = v.chunksWithout(given.Name)
	}
	return v, true
}
