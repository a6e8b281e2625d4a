// Package archive moves finished jobs and accounting entries from the state to every head's disk.
//
// Each head writes its own history and accounting files, and fetches from another head what it has missed. The leader
// lets the state forget what enough heads have written. The loop that does this each second also has package metrics
// take a reading for the dashboard's trends, and deletes expired jobs from the history.
package archive

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"purser/core/config"
	"purser/core/head/hookset"
	"purser/core/head/members"
	"purser/core/head/metrics"
	"purser/core/model"
	"purser/core/platform/syncx"
	"purser/core/store/accounting"
	"purser/core/store/history"
	"purser/core/store/raftlog"
)

const (
	// expiryInterval is how often old jobs are deleted from the history.
	expiryInterval = time.Hour
	// maxLagSeconds is how long the state keeps records for a head that is behind. After that it must fetch them.
	maxLagSeconds = 10
)

// Deps is what an Archiver needs.
type Deps struct {
	Config   *config.Live
	Store    *raftlog.Store
	History  *history.History
	Writer   *accounting.Writer
	Recorder *metrics.Recorder
	Peers    *members.Peers
	Hooks    *hookset.Loader
	Log      *slog.Logger
	// Leadership returns a context that ends when this head stops leading, and false if it does not lead.
	Leadership func() (context.Context, bool)
}

// Archiver keeps one head's history and accounting files in step with the state.
type Archiver struct {
	Deps
	// problem is why the files were last not written, or nil.
	problem atomic.Pointer[model.Error]

	// Only the goroutine of Run uses the fields below.

	lastExpiry time.Time
	// lastDuration is the job_history_duration that the last expiry used.
	lastDuration int64
}

// New returns an Archiver that does nothing until Run is called.
func New(deps Deps) *Archiver { return &Archiver{Deps: deps} }

// Status returns what other heads are told about this head's files.
func (a *Archiver) Status() members.HistoryStatus {
	status := members.HistoryStatus{
		Progress: a.Writer.Progress(),
		Complete: a.Writer.Complete(),
		Problem:  a.problem.Load(),
	}
	if _, leading := a.Leadership(); leading {
		status.Duration = a.historyDuration()
	}
	return status
}

// Environment returns a job's environment, from the store or else from the history.
func (a *Archiver) Environment(job model.JobID, hash model.Hash) ([]byte, error) {
	if data, err := a.Store.Blob(hash); err == nil {
		return data, nil
	}
	return a.History.Environment(job, hash)
}

// Run writes the files each second until ctx ends. On the leader it then trims the state.
func (a *Archiver) Run(ctx context.Context) {
	// recent is this head's progress in each of the last seconds, oldest first.
	var recent []history.Progress
	for syncx.Sleep(ctx, time.Second); ctx.Err() == nil; syncx.Sleep(ctx, time.Second) {
		problem := model.AsError(a.write(ctx))
		old := a.problem.Swap(problem)
		if problem != nil && (old == nil || *old != *problem) && ctx.Err() == nil {
			a.Log.Error("the history and the accounting files are behind", "error", problem)
		}
		recent = append(recent[max(len(recent)-maxLagSeconds, 0):], a.Writer.Progress())
		leadership, leading := a.Leadership()
		if !leading {
			continue
		}
		if err := a.trimState(recent[0]); err != nil && leadership.Err() == nil {
			a.Log.Error("finished jobs cannot be archived", "error", err)
		}
	}
}

// write brings the files up to date, and takes a reading for the trends. A step that fails does not stop the others.
func (a *Archiver) write(ctx context.Context) error {
	catchUpErr := a.catchUp(ctx)
	expireErr := a.expire()
	writeErr := a.Writer.Write()
	readingErr := a.Recorder.TakeReading(a.Store.View().State, &a.Config.Get().Scheduler, model.At(time.Now()))
	return errors.Join(catchUpErr, expireErr, writeErr, readingErr, a.Writer.Err())
}

// expire deletes old jobs from the history once an hour, and also as soon as the duration becomes known.
func (a *Archiver) expire() error {
	duration := a.historyDuration()
	justLearned := duration > 0 && a.lastDuration == 0
	if !justLearned && time.Since(a.lastExpiry) <= expiryInterval {
		return nil
	}
	a.lastExpiry = time.Now()
	a.lastDuration = duration
	return a.History.Expire(model.At(time.Now()), duration)
}

// historyDuration returns the leader's job_history_duration, or zero if that is not known. A follower cannot use its
// own state, which may be an old one that it is replaying.
func (a *Archiver) historyDuration() int64 {
	if _, leading := a.Leadership(); leading {
		return model.WithDefault(model.DefaultHistoryDuration, a.Store.View().Server.HistoryDuration)
	}
	leader, _ := a.Store.Leader()
	return a.Peers.LastStatus(leader).HistoryDuration
}
