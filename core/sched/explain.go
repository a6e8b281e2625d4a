package sched

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
)

// Explainer gives the reasons of one snapshot. Each shape is judged once.
type Explainer struct {
	state   *state.State
	up      func(string) bool
	cluster *cluster
	shapes  map[string]model.Reason
}

// NewExplainer does no work until it is asked.
func NewExplainer(s *state.State, up func(node string) bool) *Explainer {
	return &Explainer{state: s, up: up, shapes: map[string]model.Reason{}}
}

// Explain is nil for a job that has nothing left to start.
func (e *Explainer) Explain(job *model.Job) *model.Reason {
	if job.Phase != model.Pending || job.Array != nil && len(job.Array.Pending) == 0 {
		return nil
	}
	if own := e.ownObstacle(job); own != nil {
		return new(own())
	}
	reason, known := e.shapes[job.Spec.Shape]
	if !known {
		reason = e.judge(job.Spec)
		e.shapes[job.Spec.Shape] = reason
	}
	return &reason
}

func (e *Explainer) ownObstacle(job *model.Job) obstacle {
	holds := job.Holds &^ model.LimitHold
	switch {
	case holds != 0:
		return because(model.OnHold, "held (%s); qrls -h %s releases it", holds, holds)
	case job.Array != nil && len(job.Array.Unheld()) == 0:
		return because(model.OnHold, "every member that has not started is held")
	case len(job.Depends) > 1:
		return because(model.OnDependency, "waiting for %s and %d more", job.Depends[0].Format(e.state.Server.Name), len(job.Depends)-1)
	case len(job.Depends) > 0:
		return because(model.OnDependency, "waiting for %s", job.Depends[0].Format(e.state.Server.Name))
	case job.Awaits > 0:
		return because(model.OnDependency, "waiting for %d more jobs to name it in a before dependency", job.Awaits)
	case job.WaitUntil != 0:
		return because(model.OnTime, "waiting until %s", job.WaitUntil)
	case job.Startable() == 0:
		return because(model.AtLimit, "the array's slot limit is reached")
	case !e.state.Server.Scheduling:
		return because(model.Paused, "the server has scheduling = False")
	}
	return nil
}

func (e *Explainer) judge(spec *model.Spec) model.Reason {
	if e.cluster == nil {
		e.cluster = newCluster(e.state, Presence{Up: e.up})
	}
	_, obstacle := e.cluster.fit(spec)
	if obstacle == nil {
		return model.Reason{Kind: model.AboutToStart, Text: "it fits, and starts unless a job ahead of it takes the room"}
	}
	if why, never := e.cluster.whenEmpty().impossible(spec); never {
		return model.Reason{Kind: model.NeverFits, Text: why().Text}
	}
	return obstacle()
}

// Impossible says why a job could not start even if every node were up and idle.
func Impossible(s *state.State, spec *model.Spec) (why string, never bool) {
	if obstacle, never := emptyCluster(s).impossible(spec); never {
		return obstacle().Text, true
	}
	return "", false
}

// impossible is true only when it is certain. Greedy packing of unlike chunks proves nothing.
func (c *cluster) impossible(spec *model.Spec) (obstacle, bool) {
	request := &spec.Request
	if short := c.poolShortage(spec, request.Total().With(resource.NodeCount, request.FewestNodes())); short != nil {
		return short, true
	}
	if c.place(request) != nil {
		return nil, false
	}
	certain := request.Arrangement != resource.Free || len(request.Chunks) == 1 || c.shortChunk(request) != nil || c.shortTotal(request) != ""
	return func() model.Reason { return model.Reason{Text: c.describeShortage(request)} }, certain
}

// tally folds the nodes that refuse for one cause. best is the one that comes nearest.
type tally struct {
	refusal
	nodes int
	best  *node
}

type shortChunk struct {
	chunk   *resource.Chunk
	room    int64
	tallies []tally
}

// shortChunk finds a chunk for which there is too little room even by itself.
func (c *cluster) shortChunk(request *resource.Request) *shortChunk {
	for i := range request.Chunks {
		short := shortChunk{chunk: &request.Chunks[i]}
		for j := range c.nodes {
			short.add(request, &c.nodes[j])
		}
		if short.room < short.chunk.Count {
			return &short
		}
	}
	return nil
}

func (s *shortChunk) add(request *resource.Request, n *node) {
	room, why := n.room(request, s.chunk, n.free)
	switch {
	case room > 0 && request.Arrangement == resource.Scatter:
		s.room++
	case room > 0 && request.Arrangement == resource.Pack:
		s.room = max(s.room, room)
	case room > 0:
		s.room += room
	default:
		i := slices.IndexFunc(s.tallies, func(t tally) bool { return t.refusal == why })
		if i < 0 {
			i, s.tallies = len(s.tallies), append(s.tallies, tally{refusal: why, best: n})
		}
		if s.tallies[i].nodes++; n.free.Get(why.short) > s.tallies[i].best.free.Get(why.short) {
			s.tallies[i].best = n
		}
	}
}

func (c *cluster) shortTotal(request *resource.Request) string {
	var free resource.Bundle
	for _, n := range c.nodes {
		if n.unmeasured {
			return ""
		} else if n.closed == "" {
			free = free.Plus(n.free, 1)
		}
	}
	need := request.Total().Plus(request.Tokens, -1)
	if times, name := need.FitsIn(free); times < 1 {
		return fmt.Sprintf("needs %s in all, and the nodes have %s%s", c.amount(name, need), c.amount(name, free), c.freeWord())
	}
	return ""
}

func (c *cluster) amount(name string, of resource.Bundle) string {
	return name + "=" + c.state.Catalog.Definition(name).Type.Format(max(of.Get(name), 0))
}

func (c *cluster) freeWord() string {
	if c.isEmpty {
		return ""
	}
	return " free"
}

func (c *cluster) describeShortage(request *resource.Request) string {
	if len(c.nodes) == 0 {
		return "the cluster has no nodes"
	}
	short := c.shortChunk(request)
	if short == nil && request.NodeLimit > 0 {
		return cmp.Or(c.shortTotal(request), "the cores do not fit on the "+plural(request.NodeLimit, "node")+" that resources_max.nodect allows")
	} else if short == nil {
		return cmp.Or(c.shortTotal(request), fmt.Sprintf("each part of the request fits, but not all together with place=%s", request.Arrangement))
	}
	var each []string
	for name := range short.chunk.Each.All() {
		each = append(each, c.amount(name, short.chunk.Each))
	}
	for _, want := range short.chunk.Wants {
		each = append(each, want.String())
	}
	unit := "chunk"
	if request.Arrangement == resource.Scatter {
		unit = "node"
	}
	text := fmt.Sprintf("needs %s with %s, and there is room for %d", plural(short.chunk.Count, unit),
		strings.Join(append(each, short.chunk.Labels...), ":"), short.room)
	for _, t := range short.tallies {
		text += "; " + plural(int64(t.nodes), "node") + " " + c.describe(t)
	}
	return text
}

func (c *cluster) describe(t tally) string {
	switch {
	case t.lacks != "":
		return "without " + t.lacks
	case t.closed != "":
		return fmt.Sprintf("%s (first: %s)", t.closed, t.best.Name)
	case t.short == resource.Mem && t.best.Capacity().Mem == 0:
		return fmt.Sprintf("of unknown memory (first: %s)", t.best.Name)
	}
	return fmt.Sprintf("short of %s (best: %s with %s%s)", t.short, t.best.Name, c.amount(t.short, t.best.free), c.freeWord())
}

func plural(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
