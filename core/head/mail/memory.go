package mail

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"purser/core/model"
)

// maxInMemory bounds both the messages that are ready to be sent from memory, and the tentative ones.
const maxInMemory = 10_000

// memoryQueue holds the mail that the state does not keep, which is all mail while the cluster uses format 2.
// Each message gets one attempt, and is lost if the head stops leading first.
type memoryQueue struct {
	ready chan *model.Mail
	// dropped counts the messages for which there was no room, until that is logged.
	dropped atomic.Int64

	mu sync.Mutex
	// tentative has the mail about the start of each run whose script has not yet been seen to run.
	tentative map[model.RunID]*model.Mail
}

func newMemoryQueue() *memoryQueue {
	return &memoryQueue{ready: make(chan *model.Mail, maxInMemory), tentative: map[model.RunID]*model.Mail{}}
}

// Enqueue takes mail that is not in the outbox. It never blocks, so the store's commit callback may call it.
func (s *Sender) Enqueue(messages []*model.Mail) {
	for _, mail := range messages {
		if mail.Tentative {
			s.memory.addTentative(mail)
		} else {
			s.memory.addReady(mail)
		}
	}
}

// ScriptStarted releases the mail in memory about the start of a run. It must be called before the end of the run is
// committed, or else a short job's mail could be taken for that of a script which never ran.
func (s *Sender) ScriptStarted(run model.RunID) {
	if mail := s.memory.takeTentative(run); mail != nil {
		s.memory.addReady(mail)
	}
}

func (q *memoryQueue) addReady(mail *model.Mail) {
	select {
	case q.ready <- mail:
	default:
		q.dropped.Add(1)
	}
}

func (q *memoryQueue) addTentative(mail *model.Mail) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.tentative) >= maxInMemory {
		q.dropped.Add(1)
		return
	}
	q.tentative[mail.Job.Run()] = mail
}

// takeTentative removes and returns the mail about the start of a run, or nil if there is none.
func (q *memoryQueue) takeTentative(run model.RunID) *model.Mail {
	q.mu.Lock()
	defer q.mu.Unlock()
	mail := q.tentative[run]
	delete(q.tentative, run)
	return mail
}

func (q *memoryQueue) cloneTentative() map[model.RunID]*model.Mail {
	q.mu.Lock()
	defer q.mu.Unlock()
	return maps.Clone(q.tentative)
}

// sendFromMemory sends the messages in memory, one at a time and in order.
func (s *Sender) sendFromMemory(ctx context.Context) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			s.resolveTentative()
			if dropped := s.memory.dropped.Swap(0); dropped > 0 {
				s.Log.Warn("too much mail is waiting; some is dropped", "messages", dropped)
			}
		case mail := <-s.memory.ready:
			if s.mailerPath() == "" {
				continue
			}
			if err := s.send(ctx, mail); err != nil && ctx.Err() == nil {
				s.logGivenUp(mail.Job, err)
			}
		}
	}
}

// resolveTentative releases the tentative mail whose script runs, and discards that whose run ended without one.
func (s *Sender) resolveTentative() {
	for run, mail := range s.memory.cloneTentative() {
		if s.ScriptIsRunning(mail.Job) {
			s.ScriptStarted(run)
			continue
		}
		job := s.Store.View().Jobs.Get(run.Job)
		if job == nil || job.Run() != run || job.Phase == model.PhasePending || job.Phase == model.PhaseDone {
			s.memory.takeTentative(run)
		}
	}
}
