package head

import (
	"context"
	"errors"
	"sync"
	"time"

	"purser/core/admit/hooks"
	"purser/core/head/admission"
	"purser/core/head/asynchooks"
	"purser/core/head/commit"
	"purser/core/head/httpapi"
	"purser/core/head/mail"
	"purser/core/head/members"
	"purser/core/head/nodes"
	"purser/core/head/scheduling"
	"purser/core/model"
	"purser/core/platform/syncx"
	"purser/core/protocol"
	"purser/core/state"
)

// leader is the parts that a head has while it leads. They are made anew after each election, and nothing in them
// outlives the leadership.
type leader struct {
	*head
	// ctx ends when the head stops leading.
	ctx        context.Context
	agents     *nodes.Table
	nodes      *nodes.Server
	scheduler  *scheduling.Scheduler
	admission  *admission.Service
	asyncHooks *asynchooks.Caller
	members    *members.Manager
	mail       *mail.Sender
	api        *httpapi.Server
}

// currentLeader returns the leader's parts, or nil if this head does not lead.
func (h *head) currentLeader() *leader {
	if l := h.leader.Load(); l != nil && l.ctx.Err() == nil {
		return l
	}
	return nil
}

// leadWhenElected does the leader's work each time that this head is elected, until ctx ends.
func (h *head) leadWhenElected(ctx context.Context) {
	for {
		leadership, err := h.store.WaitForLeadership(ctx)
		if err != nil {
			return
		}
		h.policy.TakeOver(leadership)
		h.waitForHistory(leadership)
		if leadership.Err() != nil {
			continue
		}
		if !h.store.IsSingleVoter() {
			h.log.Info("leading", "term", h.store.View().Term)
		}
		h.newLeader(leadership).run()
		if ctx.Err() == nil {
			h.log.Warn("no longer leading")
		}
	}
}

// waitForHistory waits until this head has all the history that a request may need, or until ctx ends. If that takes
// long, it tries to make another head the leader.
func (h *head) waitForHistory(ctx context.Context) {
	const handOverAfter = 5 * time.Second
	since := time.Now()
	for ; !h.accounting.Complete() && ctx.Err() == nil; syncx.Sleep(ctx, 50*time.Millisecond) {
		if time.Since(since) > handOverAfter {
			h.peers.HandOver("its history has a gap")
			since = time.Now()
		}
	}
}

// newLeader makes the leader's parts. A callback may refer to a part that is made later, because none is called
// before run.
func (h *head) newLeader(ctx context.Context) *leader {
	l := &leader{head: h, ctx: ctx}
	committer := commit.Committer{Store: h.store, Log: h.log}
	l.agents = nodes.NewTable(func() { l.scheduler.WakeSoon() })
	l.scheduler = scheduling.New(scheduling.Deps{
		Config:     h.config,
		Store:      h.store,
		Commit:     committer,
		Hooks:      h.hooks,
		Recorder:   h.recorder,
		Log:        h.log,
		Liveness:   l.agents.Liveness,
		HookRunner: l.hookRunner,
	})
	l.admission = admission.NewService(admission.Deps{
		Config:     h.config,
		Store:      h.store,
		Commit:     committer,
		History:    h.history,
		Users:      &h.users,
		Log:        h.log,
		HookRunner: l.hookRunner,
	})
	l.mail = mail.NewSender(mail.Deps{
		Config:          h.config.Get,
		Store:           h.store,
		Log:             h.log,
		ScriptIsRunning: l.agents.ScriptIsRunning,
	})
	l.members = members.NewManager(members.ManagerDeps{
		Peers:        h.peers,
		Store:        h.store,
		Commit:       committer,
		Authority:    h.authority,
		Log:          h.log,
		OnListChange: l.agents.WakeAll,
	})
	l.nodes = nodes.NewServer(nodes.Deps{
		Config:        h.config,
		Store:         h.store,
		Commit:        committer,
		Agents:        l.agents,
		Authority:     h.authority,
		Hooks:         h.hooks,
		Heads:         h.peers,
		Users:         &h.users,
		Log:           h.log,
		LocalAddress:  h.localAddress,
		ServeAPI:      func(session *protocol.Session, host *model.Host) { l.api.ServeRelayed(session, host) },
		OnScriptStart: func(job *model.Job) { l.mail.ScriptStarted(job.Run()) },
		OnMeasurement: l.scheduler.Wake,
		OnReport:      func() { l.api.WakeWaiters() },
	})
	l.api = h.frontend.NewServer(ctx, httpapi.LeaderDeps{
		Commit:     committer,
		Admission:  l.admission,
		Scheduler:  l.scheduler,
		Agents:     l.agents,
		Nodes:      l.nodes,
		Members:    l.members,
		HookRunner: l.hookRunner,
	})
	l.asyncHooks = asynchooks.NewCaller(asynchooks.Deps{
		Store:        h.store,
		Commit:       committer,
		Hooks:        h.hooks,
		Log:          h.log,
		HookRunner:   l.hookRunner,
		PeriodicHost: l.api.PeriodicHost(),
	})
	return l
}

// run does the leader's work until l.ctx ends.
func (l *leader) run() {
	l.store.OnCommit(l.onCommit)
	defer l.store.OnCommit(func(state.Touched) {})
	l.admission.WakeRouter()
	l.members.PublishList()
	l.leader.Store(l)
	defer l.leader.Store(nil)

	var workers sync.WaitGroup
	for _, loop := range []func(context.Context){
		l.scheduler.RunBacklog,
		l.scheduler.Run,
		l.admission.RunRouter,
		l.runHousekeeping,
		l.scheduler.RunHooks,
		l.asyncHooks.RunJobEnd,
		l.asyncHooks.RunPeriodic,
		l.mail.Run,
		l.members.Run,
	} {
		workers.Go(func() { loop(l.ctx) })
	}
	workers.Wait()
}

// onCommit wakes each part that a commit may give work to. It must not block.
func (l *leader) onCommit(touched state.Touched) {
	l.mail.Enqueue(touched.Mail)
	l.scheduler.OnCommit(touched)
	l.admission.WakeRouter()
	l.asyncHooks.OnCommit()
	l.agents.Wake(touched.Nodes)
	l.agents.WakeSoon(touched.EndsCommitted)
	l.api.WakeWaiters()
}

// onReload wakes each part that depends on the configuration or the hooks.
func (l *leader) onReload() {
	l.scheduler.OnReload()
	l.admission.WakeRouter()
	l.asyncHooks.OnReload()
	l.agents.WakeAll()
}

// hookRunner returns a runner for the hooks in force, with the look-ups that they may make.
func (l *leader) hookRunner() hooks.Runner {
	return hooks.Runner{
		Hooks: l.hooks.Current().Hooks,
		Round: l.scheduler.HookRound(),
		Lookups: hooks.Lookups{
			Dialect:     l.config.Get().Dialect,
			Groups:      l.users.GroupNames,
			Environment: l.archiver.Environment,
			NodeStatus: func(node string) (bool, *model.Telemetry) {
				status := l.agents.Status(node)
				return status.Up, status.Telemetry
			},
		},
	}
}

// runHousekeeping calls the parts that have something to check each second or each hour, until ctx ends.
func (l *leader) runHousekeeping(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var lastHourly time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		errs := []error{l.api.DeleteAbandonedJobs(), l.nodes.Tick()}
		if time.Since(lastHourly) > time.Hour {
			lastHourly = time.Now()
			errs = append(errs, l.scheduler.DropDecayedUsage())
		}
		if err := errors.Join(errs...); err != nil && ctx.Err() == nil {
			l.log.Error("housekeeping failed", "error", err)
		}
	}
}

// join answers a host that asks to join the cluster, as a head or with an agent.
func (l *leader) join(req protocol.JoinRequest) (protocol.JoinResponse, error) {
	if req.Head != nil {
		return l.members.Add(req)
	}
	membership, err := l.nodes.EnrolWithToken(req.Enrolment)
	return protocol.JoinResponse{Membership: membership}, err
}
