package server

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"purser/core/admit/hooks"
	"purser/core/config"
	"purser/core/model"
	"purser/core/sched"
	"purser/core/state"
	"purser/core/system"
	"purser/lua"
)

const (
	// A step takes up to adviceBatch jobs, which go to the hooks in parts.
	adviceBatch, advicePart = 8000, 1000
	// grace is how long a new job waits for its priority before it goes ahead without.
	grace = 250 * time.Millisecond
	// changeover is how long new hooks have to judge the whole queue before a part of their answers counts.
	changeover = 2 * time.Second
)

// advising is what the loop that asks the scheduler's hooks shares with the rest.
type advising struct {
	wake      system.Wake
	published atomic.Pointer[sched.Advice]
	round     atomic.Uint32

	mu sync.Mutex
	// touched is kept only while there is anyone to ask.
	touched   []model.JobID
	listening bool
}

func (a *advising) touch(jobs []model.JobID) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.listening {
		a.touched = append(a.touched, jobs...)
		a.wake.Raise()
	}
}

func (a *advising) take(listening bool) (touched []model.JobID) {
	a.mu.Lock()
	defer a.mu.Unlock()
	touched, a.touched, a.listening = a.touched, nil, listening
	return touched
}

// adviceBasis is all that makes every answer out of date.
type adviceBasis struct {
	hooks     *lua.Hooks
	policy    *config.Scheduler
	revisions state.Revisions
}

// counsellor keeps the scheduler's hooks' answers in step with the jobs.
type counsellor struct {
	*server
	basis  adviceBasis
	advice *sched.Advice
	shared hooks.SharedAdvice
	// fresh jobs have no counsel. stale ones have some, and are asked about when there is time.
	fresh []arrival
	stale []model.JobID
	// A round goes through the whole queue. quietUntil holds back what new hooks have said so far.
	began, ended, quietUntil time.Time
	volatile                 bool
}

type arrival struct {
	id  model.JobID
	due time.Time
}

// advise runs apart from the scheduler, which uses the latest answers and never waits for more.
func (s *server) advise(ctx context.Context) {
	c := counsellor{server: s}
	for ctx.Err() == nil {
		if c.step() {
			continue
		}
		var refresh <-chan time.Time
		if c.volatile {
			refresh = time.After(time.Until(c.refreshAt()))
		}
		select {
		case <-s.advising.wake:
		case <-refresh:
		case <-ctx.Done():
		}
	}
}

// refreshAt leaves the head idle for most of the time, however long the queue is.
func (c *counsellor) refreshAt() time.Time {
	return c.ended.Add(max(hooks.Refresh, 10*c.ended.Sub(c.began)))
}

// step tells whether there is more to do.
func (c *counsellor) step() bool {
	advisor := c.advisor()
	wanted := len(advisor.Hooks.For(hooks.SchedulerEvents...)) > 0
	touched, in := c.advising.take(wanted), c.inputs(c.store.View())
	if !wanted {
		if *c = (counsellor{server: c.server}); c.advising.published.Swap(nil) != nil {
			c.wakeScheduler.Raise()
		}
		return false
	}
	basis, idle := adviceBasis{advisor.Hooks, in.Policy, in.State.Revisions}, len(c.fresh)+len(c.stale) == 0
	// A round that is under way ends first, so that constant change cannot keep the end of the queue from its turn.
	if basis.hooks != c.basis.hooks || len(c.stale) == 0 && (basis != c.basis || c.volatile && time.Now().After(c.refreshAt())) {
		c.beginRound(in, basis)
		idle = false
	}
	changed := c.sort(in, touched)
	advisor.Round, advisor.Shared = c.advising.round.Load(), &c.shared
	if changed = c.ask(advisor, in) || changed; !idle && len(c.stale) == 0 && c.ended.Before(c.began) {
		c.ended = time.Now()
	}
	more := len(c.fresh)+len(c.stale) > 0
	if (changed || !idle) && (!more || time.Now().After(c.quietUntil)) {
		c.quietUntil = time.Time{}
		c.advising.published.Store(c.advice.Clone())
		c.wakeScheduler.Raise()
	}
	return more || basis != c.basis
}

func (c *counsellor) beginRound(in sched.Inputs, basis adviceBasis) {
	c.began, c.volatile, c.stale = time.Now(), in.Policy.Weights.FollowTime() || in.Policy.HelpStarvingJobs, nil
	if c.advice == nil {
		c.advice, c.quietUntil = sched.NewAdvice(), c.began.Add(changeover)
	}
	c.basis, c.fresh = basis, nil
	c.advising.round.Add(1)
	for job := range in.State.Jobs.Values() {
		if job.Startable() > 0 && c.advice.Has(job) {
			c.stale = append(c.stale, job.ID)
		} else if job.Startable() > 0 {
			c.fresh = append(c.fresh, arrival{job.ID, c.began.Add(changeover)})
		}
	}
}

// sort tells whether any counsel was dropped.
func (c *counsellor) sort(in sched.Inputs, touched []model.JobID) (dropped bool) {
	seen := map[model.JobID]bool{}
	for _, id := range touched {
		if job := in.State.Jobs.Get(id); job == nil || job.Startable() == 0 {
			c.advice.Drop(id)
			dropped = true
		} else if !c.advice.Has(job) && !seen[id] {
			c.fresh, seen[id] = append(c.fresh, arrival{id, time.Now().Add(grace)}), true
		}
	}
	return dropped
}

// ask puts one batch to the hooks. Jobs that are overdue only pass the filters, and get the rest later.
func (c *counsellor) ask(advisor hooks.Advisor, in sched.Inputs) (asked bool) {
	ids, events, isFresh := c.stale[:min(len(c.stale), adviceBatch)], hooks.SchedulerEvents, len(c.fresh) > 0
	overdue := isFresh && time.Now().After(c.fresh[0].due)
	if isFresh {
		ids = nil
		for _, a := range c.fresh[:min(len(c.fresh), adviceBatch)] {
			ids = append(ids, a.id)
		}
	}
	if overdue {
		events = []model.Event{model.OnNodeFilter}
	}
	var jobs []*model.Job
	var places []int
	for i, id := range ids {
		if job := in.State.Jobs.Get(id); job != nil && job.Startable() > 0 {
			jobs, places = append(jobs, job), append(places, i)
		}
	}
	done := append(places, len(ids))[c.gather(advisor, in, jobs, events)]
	if !isFresh {
		c.stale = c.stale[done:]
	} else if c.fresh = c.fresh[done:]; overdue {
		c.stale = append(c.stale, ids[:done]...)
	}
	return len(jobs) > 0
}

// gather files the answers for one part while the hooks work on the next. It counts the jobs that there was time for.
func (c *counsellor) gather(advisor hooks.Advisor, in sched.Inputs, jobs []*model.Job, events []model.Event) (answered int) {
	parts := make(chan []sched.Counsel, 1)
	go func() {
		defer close(parts)
		for began := time.Now(); len(jobs) > 0 && time.Since(began) < hookSlice; {
			counsels, volatile := advisor.Advise(in, jobs[:min(len(jobs), advicePart)], events...)
			c.volatile, jobs = c.volatile || volatile, jobs[len(counsels):]
			parts <- counsels
		}
	}()
	for counsels := range parts {
		for _, counsel := range counsels {
			c.advice.Set(&in, counsel)
		}
		answered += len(counsels)
	}
	return answered
}
