package sitepolicy

import (
	"fmt"

	"purser/core/api"
	"purser/core/config"
	"purser/core/head/commit"
	"purser/core/model"
	"purser/core/state"
)

// maxSchedulerBytes bounds the text of [scheduler], without its comments.
const maxSchedulerBytes = 8 << 20

var errNoPolicy = model.Errorf(model.Unsupported, "the heads do not share their policy until every head is upgraded; "+
	"purser heads shows their versions")

// InForce returns the newest version of the policy.
func (k *Keeper) InForce() (*model.PolicyVersion, error) {
	version := k.Store.View().SitePolicy()
	if version == nil {
		return nil, errNoPolicy
	}
	return version, nil
}

// publishFirstVersion makes the leader's own policy version 1, as soon as the format level allows.
func (k *Keeper) publishFirstVersion() {
	isDue := func() bool {
		view := k.Store.View()
		return k.isLeading() && view.SitePolicy() == nil && view.FormatLevel() >= state.PolicyFormat
	}
	if !isDue() {
		return
	}
	k.filesMu.Lock()
	defer k.filesMu.Unlock()
	k.publishMu.Lock()
	defer k.publishMu.Unlock()
	if !isDue() {
		return
	}
	first := model.PolicyVersion{
		Number:    1,
		By:        k.ownUser() + "@" + k.headName(k.Store.ID),
		What:      "take the leader's files",
		Policy:    k.Config.Get().SharedSettings(),
		HasJobEnd: k.Hooks.Current().Handles(model.OnJobEnd),
	}
	if k.settings.baseline != nil {
		first.Policy = k.settings.baseline.SitePolicy
	}
	if k.hooks.baseline != nil {
		first.Policy.Files = k.hooks.baseline.Files
	}
	// This changes no policy, so it has no place among the changes. If it fails, Run tries again.
	if _, err := k.Store.Commit(nil, state.Command{Op: &state.PublishPolicy{Version: first}}); err == nil {
		_ = k.install() // It logs a failure.
	}
}

// headName returns the name of the head with an id. A new cluster lists no head until one has led.
func (k *Keeper) headName(id string) string {
	return model.WithDefault(model.Head{Name: k.Config.Get().Name}, k.Store.View().Heads.ByID(id)).Name
}

// mergeEdits publishes, as one version, those of a head's edits that pass the checks.
func (k *Keeper) mergeEdits(headID string, req *editRequest) (resp editResponse, err error) {
	k.publishMu.Lock()
	defer k.publishMu.Unlock()
	// A refusal is final, so it must not rest on an old state.
	if !k.isLeading() || k.Store.VerifyLeader() != nil {
		return resp, model.Errorf(model.Unavailable, "this head is not the leader")
	}
	view := k.Store.View()
	if headID != k.Store.ID && view.Heads.ByID(headID) == nil {
		return resp, model.Errorf(model.Forbidden, "this host is no longer a head")
	}
	current, err := k.InForce()
	if err != nil {
		return resp, err
	}
	next := *current
	resp.Refusals = make([]string, len(req.Edits))
	var allOutdated changes
	for i := range req.Edits {
		merged, outdated, err := req.Edits[i].mergeInto(&next.Policy, view.State)
		if err == nil {
			err = k.checkAndSet(&next, merged)
		}
		if err != nil {
			resp.Refusals[i] = err.Error()
			continue
		}
		allOutdated = append(allOutdated, outdated...)
	}
	why := ""
	if len(allOutdated) > 0 {
		why = "edit an old copy of " + allOutdated.names()
	}
	published, err := k.commitVersion(current, next, req.User+"@"+k.headName(headID), why)
	resp.Version = published.Version
	return resp, err
}

// Replace publishes a whole policy, whatever that undoes. by is who asks, as user@host, and why is for the history.
func (k *Keeper) Replace(policy model.SitePolicy, by, why string) (api.PublishResponse, error) {
	// This runs last. purser doctor may be the next command, and must not find that the files still match.
	defer k.refreshStatus()
	k.publishMu.Lock()
	defer k.publishMu.Unlock()
	current, err := k.InForce()
	if err != nil {
		return api.PublishResponse{}, err
	}
	next := *current
	if err := k.checkAndSet(&next, policy); err != nil {
		return api.PublishResponse{}, model.Errorf(model.BadValue, "%v", err)
	}
	return k.commitVersion(current, next, by, why)
}

// checkAndSet gives a version another policy, unless a head could not use that.
func (k *Keeper) checkAndSet(version *model.PolicyVersion, policy model.SitePolicy) error {
	if err := policy.Dialect.Check(); err != nil {
		return err
	}
	if policy.Scheduler != version.Policy.Scheduler {
		if len(policy.Scheduler) > maxSchedulerBytes {
			return fmt.Errorf("[scheduler] exceeds the limit of %s", config.Size(maxSchedulerBytes))
		}
		scheduler, err := parseScheduler(policy.Scheduler)
		if err != nil {
			return fmt.Errorf("[scheduler]: %w", err)
		}
		policy.Scheduler = scheduler.Text()
	}
	policy.Files = sortedFiles(policy.Files)
	if !sameFiles(&policy, &version.Policy) {
		if err := config.CheckHooks(policy.Hooks()); err != nil {
			return err
		}
		hooks, err := k.Hooks.Open(policy.Hooks())
		if err != nil {
			return err
		}
		version.HasJobEnd = len(hooks.For(model.OnJobEnd)) > 0
		hooks.Close()
	}
	version.Policy = policy
	return nil
}

// commitVersion commits the version that follows current, and puts it in force on this head. It does nothing if the
// two have the same policy.
func (k *Keeper) commitVersion(
	current *model.PolicyVersion, next model.PolicyVersion, by, why string,
) (api.PublishResponse, error) {
	changes, err := changesBetween(&current.Policy, &next.Policy)
	if err != nil || len(changes) == 0 {
		return api.PublishResponse{Version: current.Number}, err
	}
	next.Number = current.Number + 1
	next.By = by
	next.What = changes.describe()
	if why != "" {
		next.What = why + ": " + next.What
	}
	_, err = commit.Committer{Store: k.Store, Log: k.Log}.One(nil, state.Command{
		Op:          &state.PublishPolicy{Version: next},
		Attribution: &state.Attribution{By: by, What: fmt.Sprintf("policy version %d: %s", next.Number, next.What)},
	})
	if err != nil {
		return api.PublishResponse{}, err
	}
	_ = k.install() // It logs a failure, and Run tries again.
	return api.PublishResponse{Version: next.Number, Changes: changes.describe()}, nil
}
