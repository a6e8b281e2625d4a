// Package admission runs package admit on the leader, for jobs that are submitted, altered or routed.
//
// Package admit decides what becomes of a job, from a view of the state. This package gives it the head's users,
// history and hooks, commits the result, and admits the job again if the view has gone stale meanwhile.
package admission

import (
	"context"
	"log/slog"
	"time"

	"purser/core/admit"
	"purser/core/admit/hooks"
	"purser/core/config"
	"purser/core/head/commit"
	"purser/core/model"
	"purser/core/model/userdb"
	"purser/core/platform/syncx"
	"purser/core/sched"
	"purser/core/state"
	"purser/core/store/history"
	"purser/core/store/raftlog"
)

// Deps is what a Service needs.
type Deps struct {
	Config  *config.Live
	Store   *raftlog.Store
	Commit  commit.Committer
	History *history.History
	Users   *userdb.Directory
	Log     *slog.Logger
	// HookRunner returns a runner for the hooks in force.
	HookRunner func() hooks.Runner
}

// Service admits jobs for as long as one head leads. It is safe for concurrent use.
type Service struct {
	Deps
	turns       retryTurns
	scripts     scriptQuota
	feasibility sched.FeasibilityCache
	nodeCache   admit.NodeCache
	wakeRouter  syncx.Notifier
}

// NewService returns a Service. It routes no jobs until RunRouter is called.
func NewService(deps Deps) *Service {
	s := &Service{Deps: deps, wakeRouter: syncx.NewNotifier()}
	s.turns.taken = make(chan struct{}, 1)
	s.scripts.initial = deps.Store.BlobBytes()
	return s
}

// Admitter returns an admitter that works on a view, with the configuration and the hooks in force.
func (s *Service) Admitter(view *raftlog.View) admit.Admitter {
	return admit.Admitter{
		State:         view.State,
		Config:        s.Config.Get(),
		FindInHistory: s.History.Find,
		Runner:        s.HookRunner(),
		Now:           model.At(time.Now()),
		Feasibility:   &s.feasibility,
		Nodes:         &s.nodeCache,
	}
}

// Identify looks up a user and one of that user's groups. An empty group name stands for the primary group.
func (s *Service) Identify(user, groupName, host string) (model.Identity, error) {
	account, err := s.Users.User(user)
	if err != nil {
		return model.Identity{}, err
	}
	group, err := s.Users.GroupOf(account, groupName)
	identity := s.Users.Identity(account.Name, group.Name, host)
	identity.Root = account.UID == 0
	return identity, err
}

// OwnerOf returns the identity of a job's owner. It asks NSS nothing until an access list names a group.
func (s *Service) OwnerOf(job *model.Job) model.Identity {
	return s.Users.Identity(job.Spec.Owner, job.Spec.Group, job.Spec.SubmitHost)
}

// CommitAdmitted commits the command that prepare admits. The first attempt runs alongside other admissions. If it is
// stale, later attempts take turns with those of other requests that must also try again.
func (s *Service) CommitAdmitted(
	ctx context.Context, user string, key state.RequestKey, prepare commit.PrepareFunc,
) (state.Result, error) {
	s.turns.waitForCurrent()
	result, err := s.Commit.Attempt(key, prepare)
	retry := func() { result, err = s.Commit.Attempt(key, prepare) }
	for retries := 0; model.HasCode(err, model.Stale); retries++ {
		if retries == commit.StaleRetries {
			return result, model.Errorf(model.Unavailable,
				"the settings or purser.store kept changing while the job was checked; try again")
		}
		if cancelled := s.turns.run(ctx, user, retry); cancelled != nil {
			return result, cancelled
		}
	}
	return result, err
}
