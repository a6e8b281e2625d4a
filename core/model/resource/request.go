package resource

import (
	"cmp"
	"slices"
)

// Arrangement says how a request's chunks may share nodes.
type Arrangement string

// The arrangements of place=.
const (
	Free    Arrangement = "free"
	Pack    Arrangement = "pack"
	Scatter Arrangement = "scatter"
)

// Chunk is Count equal pieces of a job, each of which lies on one node.
type Chunk struct {
	Count int64  `json:"count"`
	Each  Bundle `json:"each"`
	// Ranks is the number of node-file lines for each piece; zero means one for each core.
	Ranks   int64 `json:"ranks,omitempty"`
	Threads int64 `json:"threads,omitempty"`
	// Labels must each be the node's name, a property of it, or a true boolean on it.
	Labels []string `json:"labels,omitempty"`
	// Constraints are compared with the node's values, and use nothing up.
	Constraints List `json:"wants,omitempty"`
	// AsWritten keeps the values that were asked for and that the fields above do not give back as they were written,
	// such as mpiprocs and host. It is for hooks and qstat, and has no effect on placement.
	AsWritten List `json:"stated,omitempty" since:"3,optional"`
}

// Request is what a job needs in order to start, however it was written.
type Request struct {
	Chunks      []Chunk     `json:"chunks"`
	Arrangement Arrangement `json:"arrangement"`
	// NodeLimit, if set, bounds the nodes over which chunks may be spread.
	NodeLimit int64 `json:"node_limit,omitempty"`
	// Exclusive keeps other jobs off the job's nodes.
	Exclusive bool `json:"exclusive,omitempty"`
	// SingleUser keeps other users' jobs off the job's nodes.
	SingleUser bool `json:"single_user,omitempty"`
	// Group names a resource that must have the same value on all of the job's nodes.
	Group string `json:"group,omitempty"`
	// AllCores gives the job every core of its nodes.
	AllCores bool `json:"all_cores,omitempty"`
	// ServerResources are the resources, such as licences, that are counted on the queue and the server and not on
	// nodes.
	ServerResources Bundle `json:"tokens,omitzero"`
	// Constraints are compared with the queue's or the server's values.
	Constraints List `json:"wants,omitempty"`
	// Layout is the job's nodes= or select= with the values that default_chunk has added. It is nil if there are none.
	Layout *Value `json:"layout,omitempty" since:"3,optional"`
}

// Total adds up everything that the request uses.
func (r Request) Total() Bundle {
	total := r.ServerResources
	for _, chunk := range r.Chunks {
		total = total.Plus(chunk.Each, chunk.Count)
	}
	return total
}

// Pieces returns the number of pieces, which is the sum of the chunks' counts.
func (r Request) Pieces() int64 {
	var n int64
	for _, chunk := range r.Chunks {
		n += chunk.Count
	}
	return n
}

// Ranks returns the number of lines in the node file. It does not hold for a request with AllCores.
func (r Request) Ranks() int64 {
	var n int64
	for _, chunk := range r.Chunks {
		n += chunk.Count * cmp.Or(chunk.Ranks, chunk.Each.Cores)
	}
	return n
}

// hasAsWritten tells whether some chunk has a resource in its AsWritten.
func (r Request) hasAsWritten(name string) bool {
	return slices.ContainsFunc(r.Chunks, func(chunk Chunk) bool { return chunk.AsWritten.Has(name) })
}

// MaxNodes returns the largest number of nodes that the request can occupy.
func (r Request) MaxNodes() int64 {
	if r.Arrangement == Pack {
		return 1
	}
	return min(r.Pieces(), cmp.Or(r.NodeLimit, r.Pieces()))
}

// MinNodes returns the smallest number of nodes that the request can occupy.
func (r Request) MinNodes() int64 {
	if r.Arrangement == Scatter {
		return r.Pieces()
	}
	return 1
}

// Mentions tells whether the request counts or compares the resource.
func (r Request) Mentions(name string) bool {
	for _, chunk := range r.Chunks {
		if chunk.Each.Get(name) != 0 || chunk.Constraints.Has(name) {
			return true
		}
	}
	return r.ServerResources.Get(name) != 0 || r.Constraints.Has(name) || r.Group == name
}

// MaxPerNode returns how many pieces of one of the request's chunks may lie on one node.
func (r Request) MaxPerNode(chunk *Chunk) int64 {
	if r.Arrangement == Scatter {
		return 1
	}
	return chunk.Count
}

// Without returns the request with no mention of one of a site's resources.
func (r Request) Without(name string) Request {
	r.ServerResources = r.ServerResources.With(name, 0)
	r.Constraints = r.Constraints.Without(name)
	r.Chunks = slices.Clone(r.Chunks)
	for i, chunk := range r.Chunks {
		r.Chunks[i].Each = chunk.Each.With(name, 0)
		r.Chunks[i].Constraints = chunk.Constraints.Without(name)
		r.Chunks[i].AsWritten = chunk.AsWritten.Without(name)
	}
	if r.Layout != nil {
		r.Layout = new(r.Layout.chunksWithout(name))
	}
	return r
}
