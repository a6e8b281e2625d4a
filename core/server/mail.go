package server

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"sync"
	"time"

	"purser/core/model"
	"purser/core/state"
	"purser/core/system"
)

const (
	mailPace    = 500 * time.Millisecond
	mailTimeout = 30 * time.Second
	// mailGrace lets a mailer finish when the head stops, so that its letter is not sent again.
	mailGrace = 3 * time.Second
	// maxMailers is how many run at once. A user has one at most, and users take turns.
	maxMailers = 64
	// The pause after a failure doubles up to longestMailPause. A letter is given up when it is older than letterLife.
	longestMailPause = 10 * time.Minute
	letterLife       = 5 * 24 * time.Hour
)

// post is how one leader gets on with the mail. The letters themselves are in the state.
type post struct {
	// mailers has a token for each that runs.
	mailers chan struct{}
}

func newPost() post { return post{mailers: make(chan struct{}, maxMailers)} }

func (s *server) announceStart(job *model.Job) {
	s.log.Info("job started", "job", job.ID, "user", job.Spec.Owner, "node", job.Shares[0].Node)
}

func (s *server) announceEnd(job *model.Job) {
	if job.Array != nil || len(job.Shares) == 0 {
		return
	}
	status, _ := job.Outcome.Status(s.config.Get().Dialect, true)
	s.log.Info("job ended", "job", job.ID, "user", job.Spec.Owner, "node", job.Shares[0].Node,
		"cause", job.Outcome.Cause, "status", status)
}

// sendMail keeps a courier at work for each user who has letters, so that no user waits for another's.
func (s *server) sendMail(ctx context.Context) {
	var couriers sync.WaitGroup
	defer couriers.Wait()
	var busy system.Quota
	for ; ctx.Err() == nil; system.Pause(ctx, mailPace) {
		for user := range s.store.View().Outbox.Users() {
			release, granted := busy.Take(user, 1, 1)
			if !granted {
				continue
			}
			couriers.Go(func() {
				defer release()
				c := &courier{server: s, user: user, setbacks: map[string]setback{}}
				c.run(ctx)
			})
		}
	}
}

// mailer is empty if the site sends no mail.
func (s *server) mailer() string { return s.config.Get().Server.Mailer(s.store.View().Server) }

// courier sends the mail about one user's jobs. Letters to the same addresses go in order, and the others pass them.
type courier struct {
	*server
	user string
	// setbacks has the lists of addresses for which the mailer last failed.
	setbacks map[string]setback
}

type setback struct {
	pause time.Duration
	until time.Time
}

// run returns when the user has no letters left.
func (c *courier) run(ctx context.Context) {
	for ; ctx.Err() == nil; system.Pause(ctx, time.Second) {
		letters := slices.Collect(c.store.View().Outbox.Of(c.user))
		if c.mailer() == "" {
			c.forget(ctx, letters...)
			return
		}
		if c.round(ctx, letters) {
			return
		}
	}
}

// round tries each letter that is due once, and tells whether all are done with.
func (c *courier) round(ctx context.Context, letters []*model.Letter) bool {
	began, done := time.Now(), true
	for _, letter := range letters {
		paused := began.Before(c.setbacks[letter.Job.Spec.MailUsers].until)
		if paused || ctx.Err() != nil || !c.deliver(ctx, letter.Number) {
			done = false
		}
	}
	return done
}

// deliver tells whether a letter is done with.
func (c *courier) deliver(ctx context.Context, number int64) bool {
	letter := c.store.View().Outbox.Get(c.user, number)
	if letter == nil {
		return true
	}
	job := letter.Job
	if letter.Tentative && c.agents.seen.Run(job.Shares[0].Node, job.Run()).Session == 0 {
		return false
	}
	last, failing := c.setbacks[job.Spec.MailUsers]
	err := c.send(ctx, letter)
	switch {
	case err == nil:
		delete(c.setbacks, job.Spec.MailUsers)
	case ctx.Err() != nil:
		return false
	case isForGood(err) || time.Since(letter.At.Clock()) > letterLife:
		c.log.Warn("mail could not be sent, and is given up", "job", job.ID, "user", c.user, "error", err)
	default:
		if !failing {
			c.log.Warn("mail could not be sent, and will be tried again", "job", job.ID, "user", c.user, "error", err)
		}
		pause := min(max(2*last.pause, time.Second), longestMailPause)
		c.setbacks[job.Spec.MailUsers] = setback{pause: pause, until: time.Now().Add(pause)}
		return false
	}
	c.forget(ctx, letter)
	return true
}

// forget takes letters out of the state, in parts, because other commands wait meanwhile.
func (c *courier) forget(ctx context.Context, letters ...*model.Letter) {
	const lettersPerCommand = 1000
	for part := range slices.Chunk(letters, lettersPerCommand) {
		c.forgetPart(ctx, part)
	}
}

// forgetPart keeps trying while this head leads, because letters that stay in the state are sent again.
func (c *courier) forgetPart(ctx context.Context, letters []*model.Letter) {
	mailed := &state.Mailed{User: c.user}
	for _, letter := range letters {
		mailed.Numbers = append(mailed.Numbers, letter.Number)
	}
	for len(letters) > 0 {
		if _, err := c.commit(nil, state.Command{Mailed: mailed}); err == nil || ctx.Err() != nil {
			return
		}
		system.Pause(ctx, time.Second)
	}
}

var errNoAddress = errors.New("-M has no plain address")

// isForGood is true if the fault lies with the letter or its addresses. The statuses are those of sysexits.h.
func isForGood(err error) bool {
	const badData, noUser, noHost = 65, 67, 68
	if exit, exited := errors.AsType[*exec.ExitError](err); exited {
		return slices.Contains([]int{badData, noUser, noHost}, exit.ExitCode())
	}
	return errors.Is(err, errNoAddress)
}

// send waits for its turn, and hands a letter to the mailer.
func (s *server) send(ctx context.Context, letter *model.Letter) error {
	select {
	case s.post.mailers <- struct{}{}:
		defer func() { <-s.post.mailers }()
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	m := newMessage(letter, s.store.View().State, s.config.Get().Dialect)
	if len(m.to) == 0 {
		return errNoAddress
	}
	running, cancel := context.WithTimeout(context.WithoutCancel(ctx), mailTimeout)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(mailGrace, cancel) })
	defer stop()
	mailer := exec.CommandContext(running, s.mailer(), append([]string{"-i", "-f", m.from, "--"}, m.to...)...)
	mailer.Stdin, mailer.WaitDelay = m.text(), time.Second
	// A mailer may leave a child to deliver, which holds its streams.
	if output, err := mailer.CombinedOutput(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("%w: %s", err, model.OneLine(string(output)))
	}
	return nil
}
