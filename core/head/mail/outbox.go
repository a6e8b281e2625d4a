package mail

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"sync"
	"time"

	"purser/core/model"
	"purser/core/platform/syncx"
	"purser/core/state"
)

const (
	// maxBackoff is the longest pause after a failure. The pause doubles until it gets there.
	maxBackoff = 10 * time.Minute
	// maxAge is the age at which a message that fails is given up.
	maxAge = 5 * 24 * time.Hour
)

// sendFromOutbox runs one worker for each user who has mail in the outbox, so that no user waits for another's.
func (s *Sender) sendFromOutbox(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	var busy syncx.Quota
	for ; ctx.Err() == nil; syncx.Sleep(ctx, pollInterval) {
		for user := range s.Store.View().Outbox.Users() {
			release, granted := busy.Take(user, 1, 1)
			if !granted {
				continue
			}
			workers.Go(func() {
				defer release()
				w := &userWorker{Sender: s, user: user, backoffs: map[string]backoff{}}
				w.run(ctx)
			})
		}
	}
}

// userWorker sends the mail about one user's jobs. Messages to the same addresses go in order. If those addresses
// fail, messages to others overtake them.
type userWorker struct {
	*Sender
	user string
	// backoffs has an entry for each list of addresses for which the mailer last failed.
	backoffs map[string]backoff
}

// backoff is the pause after a failure, and when it ends.
type backoff struct {
	pause time.Duration
	until time.Time
}

// run returns when the user has no mail left.
func (w *userWorker) run(ctx context.Context) {
	for ; ctx.Err() == nil; syncx.Sleep(ctx, time.Second) {
		pending := slices.Collect(w.Store.View().Outbox.Of(w.user))
		if w.mailerPath() == "" {
			w.remove(ctx, pending...)
			return
		}
		if w.tryAll(ctx, pending) {
			return
		}
	}
}

// tryAll makes one attempt at each message that is due, and tells whether none is left.
func (w *userWorker) tryAll(ctx context.Context, pending []*model.Mail) bool {
	began := time.Now()
	done := true
	for _, mail := range pending {
		paused := began.Before(w.backoffs[mail.Job.Spec.MailUsers].until)
		if paused || ctx.Err() != nil || !w.try(ctx, mail.Number) {
			done = false
		}
	}
	return done
}

// try makes one attempt at a message, and tells whether it has been sent or given up.
func (w *userWorker) try(ctx context.Context, number int64) bool {
	mail := w.Store.View().Outbox.Get(w.user, number)
	if mail == nil {
		return true
	}
	job := mail.Job
	if mail.Tentative && !w.ScriptIsRunning(job) {
		return false
	}
	last, wasFailing := w.backoffs[job.Spec.MailUsers]
	err := w.send(ctx, mail)
	switch {
	case err == nil:
		delete(w.backoffs, job.Spec.MailUsers)
	case ctx.Err() != nil:
		return false
	case isPermanent(err) || time.Since(mail.At.Local()) > maxAge:
		w.logGivenUp(job, err)
	default:
		if !wasFailing {
			w.Log.Warn("mail could not be sent, and will be tried again",
				"job", job.ID, "user", w.user, "error", err)
		}
		pause := min(max(2*last.pause, time.Second), maxBackoff)
		w.backoffs[job.Spec.MailUsers] = backoff{pause: pause, until: time.Now().Add(pause)}
		return false
	}
	w.remove(ctx, mail)
	return true
}

// remove takes messages out of the outbox. It does so in parts, because other commands wait while one is applied.
func (w *userWorker) remove(ctx context.Context, messages ...*model.Mail) {
	const messagesPerCommand = 1000
	for part := range slices.Chunk(messages, messagesPerCommand) {
		w.removePart(ctx, part)
	}
}

// removePart keeps trying while this head leads, because a message that stays in the outbox is sent again.
func (w *userWorker) removePart(ctx context.Context, messages []*model.Mail) {
	sent := &state.MailSent{User: w.user}
	for _, mail := range messages {
		sent.Numbers = append(sent.Numbers, mail.Number)
	}
	for {
		results, err := w.Store.Commit(nil, state.Command{Op: sent})
		if err == nil && results[0].Failure() == nil || ctx.Err() != nil {
			return
		}
		syncx.Sleep(ctx, time.Second)
	}
}

// isPermanent tells whether the fault lies with the message or its addresses, so that a retry would not help.
func isPermanent(err error) bool {
	// These are exit statuses from sysexits.h.
	const badData, noUser, noHost = 65, 67, 68
	if exit, exited := errors.AsType[*exec.ExitError](err); exited {
		return slices.Contains([]int{badData, noUser, noHost}, exit.ExitCode())
	}
	return errors.Is(err, errNoAddress)
}
