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
	// Wants are compared with the node's values and use nothing up.
	Wants List `json:"wants,omitempty"`
	// Stated keeps the values that were asked for and that the fields above do not give back as they were written,
	// such as mpiprocs and host. It is for hooks and qstat, and has no effect on placement.
	Stated List `json:"stated,omitempty"`
}

// Request is what a job needs in order to start, however it was written.
type Request struct {
	Chunks      []Chunk     `json:"chunks"`
	Arrangement Arrangement `json:"arrangement"`
	// NodeLimit, if set, bounds the nodes over which chunks may be spread.
	NodeLimit int64 `json:"node_limit,omitempty"`
	// Exclusive keeps other jobs off the job's nodes.
	Exclusive bool `json:"exclusive,omitempty"`
	// SingleUser keeps other users' jobs off them.
	SingleUser bool `json:"single_user,omitempty"`
	// Group names a resource that must have one value on all of them.
	Group string `json:"group,omitempty"`
	// AllCores gives the job every core of its nodes.
	AllCores bool `json:"all_cores,omitempty"`
	// Tokens are counted on the queue and the server only.
	Tokens Bundle `json:"tokens,omitzero"`
	// Wants are compared with the queue's or the server's values.
	Wants List `json:"wants,omitempty"`
	// Layout is the job's nodes= or select= with the values that default_chunk has added. It is nil if there are none.
	Layout *Value `json:"layout,omitempty"`
}

// Total adds up everything that the request uses.
func (r Request) Total() Bundle {
	total := r.Tokens
	for _, chunk := range r.Chunks {
		total = total.Plus(chunk.Each, chunk.Count)
	}
	return total
}

// Pieces is the number of chunks, counting each repeat.
func (r Request) Pieces() int64 {
	var n int64
	for _, chunk := range r.Chunks {
		n += chunk.Count
	}
	return n
}

// Ranks is the number of lines in the node file, unless the request is for all the cores of its nodes.
func (r Request) Ranks() int64 {
	var n int64
	for _, chunk := range r.Chunks {
		n += chunk.Count * cmp.Or(chunk.Ranks, chunk.Each.Cores)
	}
	return n
}

// states tells whether some chunk has a resource among its stated values.
func (r Request) states(name string) bool {
	return slices.ContainsFunc(r.Chunks, func(chunk Chunk) bool { return chunk.Stated.Has(name) })
}

// MostNodes is the largest number of nodes that the request can occupy.
func (r Request) MostNodes() int64 {
	if r.Arrangement == Pack {
		return 1
	}
	return min(r.Pieces(), cmp.Or(r.NodeLimit, r.Pieces()))
}

// FewestNodes is the smallest.
func (r Request) FewestNodes() int64 {
	if r.Arrangement == Scatter {
		return r.Pieces()
	}
	return 1
}

// Names tells whether the request counts or compares the resource.
func (r Request) Names(name string) bool {
	for _, chunk := range r.Chunks {
		if chunk.Each.Get(name) != 0 || chunk.Wants.Has(name) {
			return true
		}
	}
	return r.Tokens.Get(name) != 0 || r.Wants.Has(name) || r.Group == name
}

// MostOnNode is how many pieces of one of its chunks may lie on one node.
func (r Request) MostOnNode(chunk *Chunk) int64 {
	if r.Arrangement == Scatter {
		return 1
	}
	return chunk.Count
}

// Without returns the request with no mention of one of a site's resources.
func (r Request) Without(name string) Request {
	r.Tokens, r.Wants, r.Chunks = r.Tokens.With(name, 0), r.Wants.Without(name), slices.Clone(r.Chunks)
	for i, chunk := range r.Chunks {
		r.Chunks[i].Each, r.Chunks[i].Wants = chunk.Each.With(name, 0), chunk.Wants.Without(name)
		r.Chunks[i].Stated = chunk.Stated.Without(name)
	}
	if r.Layout != nil {
		r.Layout = new(r.Layout.chunksWithout(name))
	}
	return r
}
