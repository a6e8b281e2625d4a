// Package sitepolicy keeps the cluster's policy in force on one head, and publishes the edits of that head's files.
//
// The policy is the dialect, the [scheduler] table and the hooks. The state has its numbered versions, and every head
// uses the newest (keeper.go). A head compares its files with their baseline, which is what they were before, and sends
// the leader only real edits (files.go). The leader merges those into the newest version (merge.go), unless they would
// undo another change (conflicts.go). It checks the result, and commits it as the next version (publish.go).
//
// Until the format level is 3 the state has no policy, and each head follows its own files. The leader's policy then
// becomes version 1.
package sitepolicy

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"purser/core/api"
	"purser/core/config"
	"purser/core/head/hookset"
	"purser/core/head/members"
	"purser/core/model"
	"purser/core/model/userdb"
	"purser/core/platform/syncx"
	"purser/core/store/raftlog"
)

const (
	// pollInterval is how often the files and the state are checked. A change of the files counts once it has lasted
	// for one interval.
	pollInterval = 300 * time.Millisecond
	// retryInterval is how long a head waits after it has failed to put the policy in force.
	retryInterval = 2 * time.Second
)

// Deps is what a Keeper needs.
type Deps struct {
	Config *config.Live
	Store  *raftlog.Store
	Hooks  *hookset.Loader
	Peers  *members.Peers
	Users  *userdb.Directory
	Log    *slog.Logger
}

// Keeper keeps the policy in force on one head. It is safe for concurrent use.
type Keeper struct {
	Deps
	// leadership is the latest period for which this head leads and has the whole log, or nil.
	leadership atomic.Pointer[context.Context]
	// problem is why the newest version is not in force, or nil.
	problem atomic.Pointer[model.Error]
	status  atomic.Pointer[api.PolicyFiles]

	// The three locks are taken in this order.

	// filesMu is held while the files are checked.
	filesMu         sync.Mutex
	settings, hooks *source
	// checked has the conditions under which the files were last dealt with.
	checked conditions

	// publishMu is held while the leader prepares and commits a version.
	publishMu sync.Mutex

	// installMu is held while hooks or settings are put in force.
	installMu sync.Mutex
	// installed is zero for as long as the head follows its own files.
	installed conditions
}

// conditions are what, apart from the files, decides whether hooks load and whether an edit can be published.
type conditions struct {
	version int64
	limits  config.Limits
}

// Open puts a policy in force on a head that is starting. A lone head first publishes what was edited while it was
// stopped. One of several heads does not.
func Open(ctx context.Context, deps Deps) (*Keeper, error) {
	k := &Keeper{Deps: deps}
	k.status.Store(&api.PolicyFiles{})
	k.settings = k.settingsSource()
	k.hooks = k.hooksSource()
	isAlone := k.Store.IsSingleVoter()
	if isAlone {
		k.leadership.Store(&ctx)
		defer k.leadership.Store(nil)
	} else if !k.followsFiles() {
		k.ignoreEdits(ctx)
	}
	k.checkFiles(ctx, false)
	if k.followsFiles() {
		return k, k.fallBackOnLastGoodHooks()
	}
	// Among several heads, one that cannot use the policy can still vote.
	if err := k.install(); err != nil && isAlone {
		return nil, err
	}
	return k, nil
}

// Run follows the state's policy and this head's files, until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	// A signal says that the files are complete.
	k.Config.OnPolicyEdit(func(signalled bool) { k.checkFiles(ctx, !signalled) })
	var workers sync.WaitGroup
	defer workers.Wait()
	workers.Go(func() {
		for ; ctx.Err() == nil; syncx.Sleep(ctx, pollInterval) {
			k.checkFiles(ctx, true)
			k.publishFirstVersion()
		}
	})
	for ; ctx.Err() == nil; syncx.Sleep(ctx, pollInterval) {
		if k.install() != nil {
			syncx.Sleep(ctx, retryInterval)
		}
	}
}

// TakeOver is called when this head has been elected, and has the whole log. It returns once the newest version is in
// force, or the leadership has ended. A head that cannot use that version tries to make another the leader.
func (k *Keeper) TakeOver(leadership context.Context) {
	k.leadership.Store(&leadership)
	// An edit that has waited for a leader comes into force before any job is admitted or started.
	k.checkFiles(leadership, true)
	k.publishFirstVersion()
	for k.install() != nil && leadership.Err() == nil {
		k.Peers.HandOver("it cannot use the cluster's policy")
		syncx.Sleep(leadership, retryInterval)
	}
}

func (k *Keeper) isLeading() bool {
	leadership := k.leadership.Load()
	return leadership != nil && (*leadership).Err() == nil
}

// Status says how this head's files compare with the policy, and why the policy is not in force, if it is not.
func (k *Keeper) Status() members.PolicyStatus {
	return members.PolicyStatus{Files: *k.status.Load(), Problem: k.problem.Load()}
}

// install puts the state's newest version in force, if there is one. It logs a failure once.
func (k *Keeper) install() error {
	k.installMu.Lock()
	defer k.installMu.Unlock()
	version := k.Store.View().SitePolicy()
	if version == nil {
		return nil
	}
	err := k.installVersion(version)
	if err == nil {
		k.problem.Store(nil)
		return nil
	}
	err = fmt.Errorf("this head cannot use version %d of the policy: %w", version.Number, err)
	if last := k.problem.Swap(model.AsError(err)); last == nil || last.Message != k.problem.Load().Message {
		k.Log.Error("the policy is not in force", "error", err)
	}
	return err
}

func (k *Keeper) installVersion(version *model.PolicyVersion) error {
	if version.Number != k.installed.version {
		if err := k.Config.SetPolicy(&version.Policy); err != nil {
			return err
		}
		k.Config.Apply(k.Log)
	}
	wanted := conditions{version: version.Number, limits: k.Config.Get().Limits}
	if wanted == k.installed {
		return nil
	}
	if err := k.Hooks.Install(version.Policy.Hooks(), version.EndedWithoutHook); err != nil {
		return err
	}
	k.installed = wanted
	return nil
}

// installOwnHooks puts this head's own hooks in force, unless the cluster's have come meanwhile.
func (k *Keeper) installOwnHooks(own *model.SitePolicy) error {
	k.installMu.Lock()
	defer k.installMu.Unlock()
	if k.installed.version != 0 {
		return nil
	}
	old := k.Hooks.Current()
	endedWithoutHook := old.EndedWithoutHook
	if old.LoadedAt != 0 && !old.Handles(model.OnJobEnd) {
		endedWithoutHook = k.Store.View().Ended
	}
	return k.Hooks.Install(own.Hooks(), endedWithoutHook)
}
