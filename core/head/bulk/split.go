package bulk

import (
	"maps"
	"slices"

	"purser/core/head/commit"
	"purser/core/model"
	"purser/core/state"
)

// split groups the positions in ids into parts that one command can act on.
func split(view *state.State, ids []model.JobID) [][]int {
	var parts [][]int
	room := 0
	for _, position := range childrenFirst(view, ids) {
		cost := costOf(view, ids[position])
		if cost > room {
			parts = append(parts, nil)
			room = commit.JobsPerCommand
		}
		room -= cost
		parts[len(parts)-1] = append(parts[len(parts)-1], position)
	}
	return parts
}

// childrenFirst orders the positions in ids so that each job comes before those that it waits for, and otherwise the
// newest comes first. When jobs are deleted in that order, none starts, or ends for want of a parent, before its turn.
func childrenFirst(view *state.State, ids []model.JobID) []int {
	bySeq := map[int64][]int{}
	for position, id := range ids {
		bySeq[id.Seq] = append(bySeq[id.Seq], position)
	}
	var order []int
	var visit func(seq int64)
	visit = func(seq int64) {
		positions, unvisited := bySeq[seq]
		if !unvisited {
			return
		}
		delete(bySeq, seq)
		if job := view.Find(ids[positions[0]]); job != nil {
			for _, dependency := range job.Unmet() {
				visit(dependency.Parent.Seq)
			}
		}
		order = append(order, positions...)
	}
	for _, seq := range slices.Sorted(maps.Keys(bySeq)) {
		visit(seq)
	}
	slices.Reverse(order)
	return order
}

// costOf estimates the work of acting on a job, in units of one plain job.
func costOf(view *state.State, id model.JobID) int {
	job := view.Jobs.Get(id)
	if array := view.Jobs.Get(model.ArrayID(id.Seq)); job == nil && id.IsMember() && array != nil {
		// A member without a record is changed in its array's sets, which may be long.
		const rangesPerChange = 100
		ranges := len(array.Array.Pending)
		for _, held := range array.Array.Held {
			ranges += len(held)
		}
		return 1 + ranges/rangesPerChange
	}
	if job == nil {
		return 1
	}
	cost := 1 + len(job.Depends)/state.EdgesPerChange
	if job.Array != nil {
		cost += job.Array.Live
	}
	return cost
}

// isLargeArray tells whether an array's members must be split among several commands. Format 2 cannot do that,
// because it lacks Control.PendingOnly.
func isLargeArray(view *state.State, id model.JobID) bool {
	return view.FormatLevel() > 2 && id.IsArray() && costOf(view, id) > commit.JobsPerCommand
}
