package sitepolicy

import (
	"context"
	"errors"
	"fmt"

	"purser/core/api"
	"purser/core/model"
	"purser/core/platform/syncx"
)

func (k *Keeper) sources() []*source { return []*source{k.settings, k.hooks} }

// checkFiles deals with whatever has changed in this head's files. If settle is true, it first waits to see that they
// have stopped changing, so that a set which is being copied in is taken whole.
func (k *Keeper) checkFiles(ctx context.Context, settle bool) {
	k.filesMu.Lock()
	defer k.filesMu.Unlock()
	// Files that prove to be unchanged were so when the head knew of this version.
	now := conditions{version: numberOf(k.Store.View().SitePolicy()), limits: k.Config.Get().Limits}
	stable, isNew := k.readChanges(ctx, settle)
	if isNew || now != k.checked {
		isDone := k.handleFiles(ctx, stable, now.version)
		k.checked = conditions{}
		if isDone && len(stable) == len(k.sources()) {
			k.checked = now
		}
		k.Config.Apply(k.Log)
		k.updateStatus()
	}
	k.reportProblems()
}

// readChanges reads the sources whose files have changed. It returns those that are not still changing, and whether any
// has been read.
func (k *Keeper) readChanges(ctx context.Context, settle bool) (stable []*source, isNew bool) {
	signatures := map[*source]string{}
	for _, s := range k.sources() {
		if signature := s.signature(); signature != s.readSignature {
			signatures[s] = signature
		}
	}
	if settle && len(signatures) > 0 {
		syncx.Sleep(ctx, pollInterval)
	}
	for _, s := range k.sources() {
		signature, hasChanged := signatures[s]
		if hasChanged && (ctx.Err() != nil || !s.reread(signature)) {
			continue
		}
		stable = append(stable, s)
		isNew = isNew || hasChanged
	}
	return stable, isNew
}

// followsFiles tells whether the cluster has no policy yet. A head that has just started may know better than its
// state, which has yet to catch up.
func (k *Keeper) followsFiles() bool {
	return k.Store.View().SitePolicy() == nil && !k.settings.hasSeenPolicy() && !k.hooks.hasSeenPolicy()
}

// handleFiles publishes the edits of some sources. known is the version of the policy that the head knew before it
// looked at them. It returns false if it must be called again although nothing has changed.
func (k *Keeper) handleFiles(ctx context.Context, sources []*source, known int64) (isDone bool) {
	followsFiles := k.followsFiles()
	var edited []*source
	for _, s := range sources {
		switch {
		case s.files == nil:
		case followsFiles:
			k.useOwnFiles(s)
		case s.isEdited():
			edited = append(edited, s)
		default:
			k.accept(s, known)
		}
	}
	return len(edited) == 0 || k.publishEdits(ctx, edited)
}

// ignoreEdits makes the files the baseline, although they differ from it. A head that is starting cannot tell an edit
// from files that an old image or backup has brought back.
func (k *Keeper) ignoreEdits(ctx context.Context) {
	k.filesMu.Lock()
	defer k.filesMu.Unlock()
	stable, _ := k.readChanges(ctx, false)
	for _, s := range stable {
		if s.isEdited() {
			k.Log.Warn("not publishing what changed while this head was stopped; see purser doctor", "in", s.name)
			k.accept(s, 0)
		}
	}
}

// useOwnFiles puts a source in force on this head only. Settings need no more than config.Live does for them.
func (k *Keeper) useOwnFiles(s *source) {
	if s == k.hooks {
		s.problem = k.installOwnHooks(s.files)
		if s.problem != nil {
			return
		}
	}
	k.accept(s, 0)
}

// fallBackOnLastGoodHooks keeps a restart from turning a bad edit into no hooks at all. It fails if the head has never
// had good hooks.
func (k *Keeper) fallBackOnLastGoodHooks() error {
	if k.Hooks.Current().LoadedAt != 0 {
		return nil
	}
	if k.hooks.baseline != nil && k.installOwnHooks(&k.hooks.baseline.SitePolicy) == nil {
		k.reportProblems()
		return nil
	}
	if k.hooks.problem == nil {
		return errors.New("the hooks changed while they were being read; start the head again")
	}
	return k.hooks.problem
}

func (k *Keeper) accept(s *source, version int64) {
	if err := s.accept(version); err != nil {
		k.Log.Error("cannot keep a copy of this head's policy files", "error", err)
	}
}

// publishEdits sends the leader the edits of some sources. It returns false if no leader has answered.
func (k *Keeper) publishEdits(ctx context.Context, sources []*source) (isAnswered bool) {
	req := editRequest{User: k.ownUser()}
	for _, s := range sources {
		if s.noticed == 0 {
			s.noticed = max(numberOf(k.Store.View().SitePolicy()), s.baseline.Version)
		}
		req.Edits = append(req.Edits,
			edit{Since: s.baseline.Version, Noticed: s.noticed, Before: s.baseline.SitePolicy, After: *s.files})
	}
	resp, err := k.sendEdits(ctx, &req)
	for i, s := range sources {
		switch {
		case err != nil:
			s.problem = fmt.Errorf("the edit will be published as soon as that is possible: %w", err)
		case resp.Refusals[i] != "":
			s.problem = errors.New(resp.Refusals[i])
		default:
			k.accept(s, resp.Version)
		}
	}
	return err == nil
}

// refreshStatus is updateStatus for a caller that holds no lock.
func (k *Keeper) refreshStatus() {
	k.filesMu.Lock()
	defer k.filesMu.Unlock()
	k.updateStatus()
}

// updateStatus compares the files with the policy, for purser doctor.
func (k *Keeper) updateStatus() {
	version := k.Store.View().SitePolicy()
	if version == nil {
		return
	}
	// A source that cannot be read has an error instead of differences.
	own := version.Policy
	if files := k.settings.files; files != nil {
		own.Dialect = files.Dialect
		own.Scheduler = files.Scheduler
	}
	if files := k.hooks.files; files != nil {
		own.Files = files.Files
	}
	status := api.PolicyFiles{
		Dir:           k.Config.Dir(),
		Version:       version.Number,
		SettingsError: k.settings.problemText(),
		HooksError:    k.hooks.problemText(),
	}
	differences, err := changesBetween(&version.Policy, &own)
	status.Differences = differences.names()
	if err != nil {
		status.Differences = err.Error()
	}
	k.status.Store(&status)
}

// reportProblems logs each new problem. It also tells purser hook list of an edit of the hooks that this head or
// another could not publish, because only the leader answers that command.
func (k *Keeper) reportProblems() {
	hooksError := k.hooks.problemText()
	for _, head := range k.Peers.PolicyFiles() {
		if hooksError == "" && head.HooksError != "" {
			hooksError = "on " + head.Head + ": " + head.HooksError
		}
	}
	k.Hooks.SetLoadError(hooksError)
	for _, s := range k.sources() {
		_, isReported := errors.AsType[reportedError](s.problem)
		if s.problem != nil && !isReported && s.problemText() != s.logged {
			k.Log.Error(s.logMessage, "error", s.problem)
		}
		s.logged = s.problemText()
	}
}

// numberOf returns the number of a version, or zero for nil.
func numberOf(version *model.PolicyVersion) int64 {
	return model.WithDefault(model.PolicyVersion{}, version).Number
}
