package server

import (
	"fmt"
	"maps"
	"slices"

	"purser/core/model"
	"purser/core/state"
	"purser/core/store"
)

// jobsPerCommand bounds the jobs that one command acts on, because no other command is applied meanwhile.
const jobsPerCommand = 100

// bulkControl carries out one request to delete, hold or otherwise act on jobs. A large one becomes many commands,
// between which other users' commands are applied. It stops when its client goes.
type bulkControl struct {
	server  *server
	who     caller
	control state.Control
}

// runOnceEach is run for a list that may name a job twice. Each mention gets the same answer.
func (b *bulkControl) runOnceEach(ids []model.JobID) ([]*model.Error, error) {
	var distinct []model.JobID
	positions := map[model.JobID]int{}
	for _, id := range ids {
		if _, seen := positions[id]; !seen {
			positions[id] = len(distinct)
			distinct = append(distinct, id)
		}
	}
	results, err := b.run(distinct)
	if err != nil {
		return nil, err
	}
	refusals := make([]*model.Error, len(ids))
	for i, id := range ids {
		refusals[i] = results[positions[id]]
	}
	return refusals, nil
}

// run gives a refusal, or nil, for each job.
func (b *bulkControl) run(ids []model.JobID) ([]*model.Error, error) {
	view := b.server.store.View()
	parts := partsOf(view, ids)
	if len(parts) == 1 && !isLargeArray(view, ids[0]) {
		return b.commit(b.control, ids, b.who.key)
	}
	refusals := make([]*model.Error, len(ids))
	for _, positions := range parts {
		part := make([]model.JobID, len(positions))
		for i, position := range positions {
			part[i] = ids[position]
		}
		results, err := b.runPart(view, part)
		if err != nil {
			return nil, err
		}
		for i, position := range positions {
			refusals[position] = results[i]
		}
	}
	return refusals, nil
}

// runOnAll acts on every unfinished job that the caller may act on.
func (b *bulkControl) runOnAll() error {
	view := b.server.store.View()
	key := b.keyOf("all")
	if _, repeated := view.Receipt(key); repeated {
		return nil
	}
	var ids []model.JobID
	for job := range view.Jobs.Glance() {
		if !job.ID.IsMember() && job.Phase != model.Done && (b.who.operator || b.who.owns(job)) {
			ids = append(ids, job.ID)
		}
	}
	// Only the last command needs a receipt, so that a repeat spares the jobs submitted since.
	unkeyed := *b
	unkeyed.who.key = state.RequestKey{}
	if _, err := unkeyed.run(ids); err != nil {
		return err
	}
	_, err := b.commit(b.control, nil, key)
	return err
}

// childrenFirst orders the positions in ids so that each job comes before those that it waits for, and otherwise the
// newest comes first. When jobs are deleted in that order, none starts, or ends for want of a parent, before its turn.
func childrenFirst(view *store.View, ids []model.JobID) []int {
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

// partsOf groups the positions in ids into commands.
func partsOf(view *store.View, ids []model.JobID) [][]int {
	var parts [][]int
	room := 0
	for _, position := range childrenFirst(view, ids) {
		cost := costOf(view, ids[position])
		if cost > room {
			parts = append(parts, nil)
			room = jobsPerCommand
		}
		room -= cost
		parts[len(parts)-1] = append(parts[len(parts)-1], position)
	}
	return parts
}

// costOf is the work of acting on a job, in units of one plain job.
func costOf(view *store.View, id model.JobID) int {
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

func isLargeArray(view *store.View, id model.JobID) bool {
	return id.IsArray() && costOf(view, id) > jobsPerCommand
}

func (b *bulkControl) runPart(view *store.View, ids []model.JobID) ([]*model.Error, error) {
	key := b.keyOf(fmt.Sprint(ids))
	if !isLargeArray(view, ids[0]) {
		return b.commit(b.control, ids, key)
	}
	pending := b.control
	pending.PendingOnly = true
	refusals, err := b.commit(pending, ids, key)
	if err != nil || refusals[0] != nil && refusals[0].Code == model.Forbidden {
		return refusals, err
	}
	members := *b
	members.control.Indices = nil
	members.who.key = b.keyOf("members of " + ids[0].String())
	results, err := members.run(b.liveMembers(ids[0]))
	if slices.Contains(results, nil) {
		return []*model.Error{nil}, err
	}
	return refusals, err
}

// liveMembers lists the members of an array that have started, have not ended, and are among those asked for.
func (b *bulkControl) liveMembers(array model.JobID) (ids []model.JobID) {
	for member := range b.server.store.View().Members(array.Seq) {
		if member.Phase != model.Done && (b.control.Indices == nil || b.control.Indices.Has(member.ID.Index)) {
			ids = append(ids, member.ID)
		}
	}
	return ids
}

// keyOf gives one part of the request an idempotency key of its own.
func (b *bulkControl) keyOf(part string) state.RequestKey {
	key := b.who.key
	if key.Key != "" {
		key.Key = string(model.HashOf([]byte(key.Key + part))[:32])
	}
	return key
}

func (b *bulkControl) commit(control state.Control, ids []model.JobID, key state.RequestKey) ([]*model.Error, error) {
	if b.who.connected.Err() != nil {
		return nil, errCutShort
	}
	control.Jobs = ids
	result, err := b.server.commit(nil, state.Command{Key: key, Control: &control})
	if err == nil && len(result.Refusals) != len(ids) {
		err = model.Errorf(model.BadValue, "the idempotency key was used for another list of jobs")
	}
	return result.Refusals, err
}
