// Package bulk splits a request to delete, hold or otherwise act on many jobs into short commands.
//
// No other command is applied while one is, so a single command for 100,000 jobs would hold up every other user.
package bulk

import (
	"context"
	"fmt"
	"slices"

	"purser/core/api/serving"
	"purser/core/head/commit"
	"purser/core/model"
	"purser/core/state"
	"purser/core/store/raftlog"
)

// Request is one action on any number of jobs.
type Request struct {
	Store  *raftlog.Store
	Commit commit.Committer
	// Control is the action and who asks for it. Its list of jobs is not used.
	Control state.Control
	// Key is the request's idempotency key, if it has one.
	Key state.RequestKey
	// IsDown reports whether a node is down. Only the actions that do not wait for the nodes need it.
	IsDown func(node string) bool
}

// Apply acts on some jobs, and returns a refusal or nil for each. A job that is named twice is acted on once, and gets
// the same result twice. If ctx ends, Apply stops before its next command.
func (r Request) Apply(ctx context.Context, ids []model.JobID) ([]*model.Error, error) {
	var distinct []model.JobID
	positions := map[model.JobID]int{}
	for _, id := range ids {
		if _, seen := positions[id]; !seen {
			positions[id] = len(distinct)
			distinct = append(distinct, id)
		}
	}
	results, err := r.applyDistinct(ctx, distinct)
	if err != nil {
		return nil, err
	}
	refusals := make([]*model.Error, len(ids))
	for i, id := range ids {
		refusals[i] = results[positions[id]]
	}
	return refusals, nil
}

// ApplyToAll acts on every unfinished job that the user may act on. If there are any owners, it acts only on theirs.
func (r Request) ApplyToAll(ctx context.Context, owners []string) error {
	view := r.Store.View()
	key := r.keyOf("all")
	if _, repeated := view.Receipt(key); repeated {
		return nil
	}
	isWanted := func(spec *model.Spec) bool {
		mayAct := r.Control.Operator || spec.Owner == r.Control.User
		return mayAct && (len(owners) == 0 || slices.Contains(owners, spec.Owner))
	}
	var ids []model.JobID
	for job := range view.Jobs.WhereNoCopy(isWanted) {
		if !job.ID.IsMember() && job.Phase != model.PhaseDone {
			ids = append(ids, job.ID)
		}
	}
	// Only a last, empty command has a key. A repeat of a request that got that far spares the jobs submitted since.
	unkeyed := r
	unkeyed.Key = state.RequestKey{}
	if _, err := unkeyed.applyDistinct(ctx, ids); err != nil {
		return err
	}
	_, err := r.commit(ctx, nil, key)
	return err
}

// applyDistinct is Apply for a list that names no job twice.
func (r Request) applyDistinct(ctx context.Context, ids []model.JobID) ([]*model.Error, error) {
	view := r.Store.View()
	parts := split(view.State, ids)
	if len(parts) == 1 && !isLargeArray(view.State, ids[0]) {
		return r.commit(ctx, ids, r.Key)
	}
	refusals := make([]*model.Error, len(ids))
	for _, positions := range parts {
		part := make([]model.JobID, len(positions))
		for i, position := range positions {
			part[i] = ids[position]
		}
		results, err := r.applyPart(ctx, view.State, part)
		if err != nil {
			return nil, err
		}
		for i, position := range positions {
			refusals[position] = results[i]
		}
	}
	return refusals, nil
}

// applyPart acts on one part from split. A large array, which is a part by itself, takes one command for its pending
// members and further ones for those that have started. It succeeds if any of them does.
func (r Request) applyPart(ctx context.Context, view *state.State, ids []model.JobID) ([]*model.Error, error) {
	key := r.keyOf(fmt.Sprint(ids))
	if !isLargeArray(view, ids[0]) {
		return r.commit(ctx, ids, key)
	}
	pending := r
	pending.Control.PendingOnly = true
	refusals, err := pending.commit(ctx, ids, key)
	if err != nil || refusals[0] != nil && refusals[0].Code == model.Forbidden {
		return refusals, err
	}
	started := r
	started.Control.Indices = nil
	started.Key = r.keyOf("members of " + ids[0].String())
	results, err := started.applyDistinct(ctx, r.liveMembers(ids[0]))
	if slices.Contains(results, nil) {
		return []*model.Error{nil}, err
	}
	return refusals, err
}

// downNodesOf returns the sorted names of the nodes that are down, among those of some jobs and of their members.
func (r Request) downNodesOf(ids []model.JobID) (down []string) {
	view := r.Store.View()
	for _, id := range ids {
		runs := []model.JobID{id}
		if id.IsArray() && !r.Control.PendingOnly {
			runs = r.liveMembers(id)
		}
		for _, run := range runs {
			for _, part := range model.WithDefault(model.Job{}, view.Jobs.Get(run)).NodeResources {
				if r.IsDown(part.Node) {
					down = append(down, part.Node)
				}
			}
		}
	}
	slices.Sort(down)
	return slices.Compact(down)
}

// liveMembers lists the members of an array that have started, have not ended, and are among those asked for.
func (r Request) liveMembers(array model.JobID) []model.JobID {
	var ids []model.JobID
	for member := range r.Store.View().Members(array.Seq) {
		if member.Phase != model.PhaseDone && (r.Control.Indices == nil || r.Control.Indices.Has(member.ID.Index)) {
			ids = append(ids, member.ID)
		}
	}
	return ids
}

// keyOf gives one part of the request an idempotency key of its own.
func (r Request) keyOf(part string) state.RequestKey {
	key := r.Key
	if key.Key != "" {
		key.Key = string(model.HashOf([]byte(key.Key + part))[:32])
	}
	return key
}

// commit acts on some jobs in one command.
func (r Request) commit(ctx context.Context, ids []model.JobID, key state.RequestKey) ([]*model.Error, error) {
	if ctx.Err() != nil {
		return nil, serving.ErrCanceled
	}
	control := r.Control
	control.Jobs = ids
	if slices.Contains([]state.Action{state.Purge, state.Kill, state.Evict}, control.Action) {
		control.DownNodes = r.downNodesOf(ids)
	}
	result, err := r.Commit.One(nil, state.Command{Key: key, Op: &control})
	if err != nil {
		return nil, err
	}
	if len(result.Refusals) != len(ids) {
		return nil, model.Errorf(model.BadValue, "the idempotency key was used for another list of jobs")
	}
	return result.Refusals, nil
}
