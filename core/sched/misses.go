package sched

import (
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/resource"
)

// ask is a request for equal pieces, now.
type ask struct {
	basics
	other       []resource.Amount
	count       int64
	arrangement resource.Arrangement
	end         model.Time
	turn        int
}

func askOf(q *query) ask {
	chunk := &q.spec.Request.Chunks[0]
	return ask{basicsOf(&chunk.Each), chunk.Each.Other, chunk.Count, q.spec.Request.Arrangement, q.End, q.turn}
}

// misses are those that have found no room. Room only shrinks during a pass, so no larger one of their class will.
type misses []ask

func (m misses) ruleOut(a *ask) bool {
	for i := range m {
		missed := &m[i]
		if a.end >= missed.end && a.cores >= missed.cores && a.mem >= missed.mem && a.gpus >= missed.gpus && a.turn >= missed.turn &&
			(missed.count == 1 || a.count >= missed.count && a.arrangement == missed.arrangement) &&
			!slices.ContainsFunc(missed.other, func(each resource.Amount) bool { return resource.Bundle{Other: a.other}.Get(each.Name) < each.N }) {
			return true
		}
	}
	return false
}

type missClass struct {
	queue, labels       string
	advice              *NodeAdvice
	exclusive, allCores bool
	// shortSighted jobs have no walltime, and fit beside distant reservations where a long job does not.
	shortSighted bool
}

// missesLike is nil for a query that compares with no other.
func (c *cluster) missesLike(q *query) *misses {
	r := &q.spec.Request
	if c.bare || c.personal || q.Start != c.Now || q.forced || q.reserving || q.booksOnly || q.moved ||
		q.hosts != nil || len(q.evicted)+len(q.gone) > 0 ||
		len(r.Chunks) != 1 || len(r.Chunks[0].Wants) > 0 || r.SingleUser || r.Group != "" || r.NodeLimit > 0 || c.nodeSets(q) != nil {
		return nil
	}
	labels, shortSighted := strings.Join(r.Chunks[0].Labels, "\x00"), q.sight != 0 && c.State.Reservations.Len() > 0
	class := missClass{q.spec.Queue, labels, q.advice, r.Exclusive, r.AllCores, shortSighted}
	if c.misses == nil {
		c.misses = map[missClass]*misses{}
	}
	if c.misses[class] == nil {
		c.misses[class] = new(misses)
	}
	return c.misses[class]
}
