package resource

import (
	"slices"
	"strings"
)

// Policy is what a queue or the server says about its jobs' resources.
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
	// Trimmed is true if a default was changed, or left out, to keep the job within a bound.
	Trimmed bool
}

// runLimits bound a job that runs, and have no part in its Request.
var runLimits = []string{Walltime, CPUTime, ProcessCPUTime, VMem, ProcessVMem, FileSize}

// completion adds defaults to a job one at a time, each only if the job stays valid.
type completion struct {
	Rules
	// min and max have the queue's bound for each resource, or else the server's.
	min, max List
	list     List
	request  Request
	trimmed  bool
}

// Complete adds to a job's own resources those of some policies, of which the queue's comes before the server's.
//
// The order is OpenPBS's. A job that does not say how many cores it wants takes a default shape. The chunks of select=
// then take default_chunk, and resources_default fills what is left. Any other job takes resources_default first.
// Last, each maximum limits a job that names no amount. The only errors are those of the job's own resources.
func (r Rules) Complete(given List, policies ...Policy) (Completed, error) {
	request, err := r.Build(given)
	if err != nil {
		return Completed{}, err
	}
	c := &completion{Rules: r, list: given, request: request}
	var chunk List
	for _, policy := range policies {
		c.min, c.max, chunk = c.min.orElse(policy.Min), c.max.orElse(policy.Max), chunk.orElse(policy.Chunk)
	}
	for _, policy := range policies {
		c.addShape(policy.Defaults)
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
		c.list, c.request.Layout = c.list.With(layout), &filled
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
	c.addShape(queue.Defaults)
	c.addJobDefaults(queue.Defaults)
	return c.list
}

// orElse adds the values of another list that this one lacks.
func (l List) orElse(other List) List {
	for _, value := range other {
		if !l.Has(value.Name) {
			l = l.With(value)
		}
	}
	return l
}

// try takes a new list if that is a valid request, and breaks no bound that the job has kept so far.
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
	c.list, c.request = list, request
	return true
}

func (c *completion) isWithin(list List, request *Request, name string) bool {
	amount, known := c.Amount(list, request, name)
	return !known || amount == c.bounded(name, amount)
}

// bounded is the nearest amount that the bounds of a resource allow.
func (c *completion) bounded(name string, amount int64) int64 {
	if name == TorqueGPUs {
		name = GPUs
	}
	amount = max(amount, c.min.Get(name).Amount)
	if c.max.Has(name) {
		amount = min(amount, c.max.Get(name).Amount)
	}
	return amount
}

// trim brings a job-wide default within its bounds.
func (c *completion) trim(value Value) Value {
	if !value.Type.Numeric() || value.Unbounded() {
		return value
	}
	amount := c.bounded(value.Name, value.Amount)
	if amount == value.Amount {
		return value
	}
	c.trimmed = true
	return Number(value.Name, value.Type, amount)
}

// addShape gives a default number of cores to a job that has none. A job takes its shape from one place only.
func (c *completion) addShape(defaults List) {
	for _, name := range []string{Nodes, Select, Procs, WholeNodes, NodeCount, Cores} {
		if c.list.shaped() {
			return
		}
		shape := defaults.Get(name)
		switch shape.Name {
		case "":
			continue
		case NodeCount:
			shape = Value{Name: Nodes, Type: String, Text: shape.Text}
		case Cores:
			shape = c.trim(shape)
		}
		// The job's own mem, say, beats that in a default select.
		for _, own := range c.list.Bounded() {
			shape = shape.chunksWithout(own.Name)
		}
		if c.list.givesJobWide(Host) && c.needsSeveralNodes(c.list.With(shape)) {
			continue
		}
		// nodes=1 beside ncpus=4 means one node with four cores.
		if c.try(c.list.With(shape)) && name != Cores && defaults.Has(Cores) {
			c.try(c.list.With(c.trim(defaults.Get(Cores))))
		}
	}
}

func (c *completion) needsSeveralNodes(list List) bool {
	request, err := c.Build(list)
	return err == nil && request.FewestNodes() > 1
}

// addJobDefaults adds the values of one resources_default that the job lacks.
// A job cannot dodge one by asking for zero.
func (c *completion) addJobDefaults(defaults List) {
	before := c.list
	layout := before.Layout()
	for _, value := range defaults {
		// These cannot be given both for the job and for some of its chunks.
		name := counterpart(value.Name)
		isJobOrChunks := name == Host || c.Catalog.Definition(name).CountedOnNodes()
		switch {
		case Shapes(value.Name) || before.givesJobWide(value.Name):
		case layout.allChunksGive(value.Name) || isJobOrChunks && layout.Gives(value.Name):
		case value.Name == Place && layout.Name != Select:
			// The other ways of asking say for themselves how many nodes they mean.
		case value.Name == VMem && value.Amount < c.request.Total().Mem:
			// It would take away memory that the job has booked.
		case slices.Contains(runLimits, value.Name):
			c.list = c.list.With(c.trim(value))
		case value.Name == MemPerCore:
			c.addMemPerCore(c.trim(value))
		default:
			c.try(c.list.With(c.trim(value)))
		}
	}
}

// addMemPerCore falls back on the bound for mem, if the job's cores would take it beyond that.
func (c *completion) addMemPerCore(perCore Value) {
	if c.try(c.list.With(perCore)) || c.list.Bounded().Has(Mem) {
		return
	}
	total := cappedProduct(perCore.Amount, c.cores())
	c.try(c.list.With(Number(Mem, Size, c.bounded(Mem, total))))
}

func (c *completion) cores() int64 {
	cores, _ := c.Amount(c.list, &c.request, Cores)
	return cores
}

// addChunkDefaults gives each chunk the values that neither it nor the job names. They count towards the bounds
// like the user's own, because a chunk with less than the site's default would be another job than was meant.
func (c *completion) addChunkDefaults(defaults List) {
	for _, value := range defaults {
		if most := c.max.Get(value.Name); most.Name != "" && value.Amount > most.Amount {
			value, c.trimmed = most, true
		}
		list, isNeeded := c.withChunkDefault(value)
		if !isNeeded {
			continue
		}
		if request, err := c.Build(list); err == nil {
			c.list, c.request = list, request
		}
	}
}

func (c *completion) withChunkDefault(value Value) (list List, isNeeded bool) {
	d, layout := c.Catalog.Definition(value.Name), c.list.Layout()
	isPerChunk := d.CountedOnNodes() || slices.Contains([]string{Ranks, Threads, Host, Vnode}, d.Name)
	switch {
	case c.list.givesJobWide(value.Name) || layout.allChunksGive(value.Name):
		return nil, false
	case d.CountedOnNodes() && value.Amount == 0 || value.Name == Cores && value.Amount == 1:
		return nil, false
	case value.Name == Cores && layout.Name != Select && c.list.shaped():
		// The other forms say for themselves how many cores they mean.
		return nil, false
	case hasChunkText(layout.Name) && isPerChunk:
		return c.list.With(layout.chunksWith(value)), true
	case d.CountedOnNodes() && !strings.Contains(d.Flags, "f") && c.request.Pieces() > 1:
		return c.list.With(Number(value.Name, value.Type, cappedProduct(value.Amount, c.request.Pieces()))), true
	}
	// A job-wide value goes to each chunk that has none.
	return c.list.With(value), true
}

// addMaximums keeps a job from dodging a maximum by naming no amount. It books nothing, so no job waits for it.
// A job that names no GPUs, or none of a site's counted resource, gets none, and needs no bound.
func (c *completion) addMaximums() {
	booked := c.request.Total().Mem
	var unbookedCores int64
	for _, chunk := range c.request.Chunks {
		if chunk.Each.Mem == 0 {
			unbookedCores += chunk.Count * chunk.Each.Cores
		}
	}
	for _, most := range c.max.Bounded() {
		d := c.Catalog.Definition(most.Name)
		switch {
		case c.list.givesJobWide(most.Name):
		case most.Name == VMem && unbookedCores == 0 && booked <= most.Amount:
			// Its memory bounds it already, and vmem would let it swap.
		case slices.Contains(runLimits, most.Name):
			c.list = c.list.With(most)
		case c.OpenPBS && !Builtin(d.Name) && !d.Counted() && !d.OnNodes():
			c.try(c.list.With(most))
		}
	}
	if unbookedCores > 0 {
		c.addMemLimit(booked, unbookedCores)
	}
}

func (c *completion) addMemLimit(booked, unbookedCores int64) {
	lowerTo := func(limit int64) {
		if old := c.list.Get(MemLimit).Amount; limit > 0 && (old == 0 || limit < old) {
			c.list = c.list.With(Number(MemLimit, Size, limit))
		}
	}
	lowerTo(c.max.Get(Mem).Amount)
	if perCore := c.max.Get(MemPerCore).Amount; perCore > 0 {
		if c.request.AllCores {
			unbookedCores = c.cores()
		}
		lowerTo(booked + cappedProduct(perCore, unbookedCores))
	}
}

// AsFallback gives a resource of default_qsub_arguments as it may stand beside a job's own, or false if it may not.
// It goes by names and texts alone, because qsub does not know the site's resources.
func (v Value) AsFallback(own List) (Value, bool) {
	switch {
	case Shapes(v.Name) && own.shaped():
		return v, false
	case slices.ContainsFunc(own, func(given Value) bool { return given.Gives(v.Name) }):
		return v, false
	case v.Name == Place && own.Has(WholeNodes), v.Name == WholeNodes && own.Has(Place):
		return v, false
	}
	for _, given := range own {
		v = v.chunksWithout(given.Name)
	}
	return v, true
}
