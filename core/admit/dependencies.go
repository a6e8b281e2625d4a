package admit

import (
	"purser/core/api"
	"purser/core/model"
	"purser/core/state"
)

// addDependencies checks a job's dependencies, and adds them to its command. expectedParents is the N of -W
// depend=on:N.
func (a Admitter) addDependencies(submit *state.Submit, refs []api.DependencyRef, expectedParents int) error {
	if limit := a.Config.Limits.Dependencies; expectedParents < 0 || expectedParents > limit {
		return model.Errorf(model.BadDependency,
			"on:%d must be from 0 to %d (limits.dependencies)", expectedParents, limit)
	}
	submit.ExpectedParents = expectedParents
	for _, ref := range refs {
		parent, err := a.findParent(submit, ref.Job)
		if err != nil {
			return err
		}
		if err := checkDependency(ref, parent); err != nil {
			return err
		}
		dependency := model.Dependency{On: ref.On, Parent: parent.ID, Count: ref.Count}
		if ref.Before {
			submit.Before = append(submit.Before, dependency)
		} else {
			submit.Depends = append(submit.Depends, dependency)
		}
	}
	return nil
}

// checkDependency refuses a dependency that makes no sense for its parent, which is nil if there is no such job.
func checkDependency(ref api.DependencyRef, parent *model.Job) error {
	switch {
	case parent == nil:
		return model.Errorf(model.BadDependency, "there is no job %s", ref.Job)
	case !ref.On.Valid():
		return model.Errorf(model.BadDependency,
			"%q is not a type of dependency; use after, afterok, afternotok or afterany", ref.On)
	case ref.Count < 0, ref.Count > parent.Progress().Total, ref.Count > 0 && (ref.Before || parent.Array == nil):
		return model.Errorf(model.BadDependency,
			"job %s cannot meet a count of %d; a count needs an after... dependency on an array with that many subjobs",
			ref.Job, ref.Count)
	}
	return nil
}

// findParent returns the job that a dependency names, or nil. The state machine cannot read the history, so the
// progress of a parent that is found there is added to the command.
func (a Admitter) findParent(submit *state.Submit, ref model.JobRef) (*model.Job, error) {
	if !ref.IsOn(a.State.Server.Name) {
		return nil, nil
	}
	if parent := a.State.Find(a.State.Resolve(ref.ID)); parent != nil {
		return parent, nil
	}
	parent, err := a.FindInHistory(ref.ID)
	if parent == nil && err == nil && ref.ID.IsPlain() {
		parent, err = a.FindInHistory(model.ArrayID(ref.ID.Seq))
	}
	if parent != nil {
		submit.Archived = append(submit.Archived, state.ArchivedParent{ID: parent.ID, Progress: parent.Progress()})
	}
	return parent, err
}
