// Package mail hands the mail about jobs to the site's mailer.
//
// The state machine decides which mail is due and keeps it in the outbox, so that it survives a change of leader.
// Format 2 of the log has no outbox. While the cluster uses that format, the leader sends mail from memory instead.
package mail

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os/exec"
	"sync"
	"time"

	"purser/core/config"
	"purser/core/model"
	"purser/core/state"
	"purser/core/store/raftlog"
)

const (
	// pollInterval is how often the sender looks for mail that has become due.
	pollInterval = 500 * time.Millisecond
	// mailerTimeout is how long the mailer may take over one message.
	mailerTimeout = 30 * time.Second
	// shutdownGrace lets a mailer finish when the head stops, so that its message is not sent again.
	shutdownGrace = 3 * time.Second
	// maxMailers is how many mailers run at once. A user has one at most, and users take turns.
	maxMailers = 64
)

var errNoAddress = errors.New("-M has no usable address")

// Store is the part of raftlog.Store that a Sender uses.
type Store interface {
	View() *raftlog.View
	Commit(blobs model.Blobs, commands ...state.Command) ([]state.Result, error)
}

// Deps is what a Sender needs.
type Deps struct {
	Config func() *config.Config
	Store  Store
	Log    *slog.Logger
	// ScriptIsRunning tells whether a job's first node reports that the script has started.
	ScriptIsRunning func(*model.Job) bool
}

// Sender sends mail for as long as one head leads.
type Sender struct {
	Deps
	// mailers is a semaphore with an item for each mailer that runs.
	mailers chan struct{}
	memory  *memoryQueue
}

// NewSender returns a Sender that does nothing until Run is called.
func NewSender(deps Deps) *Sender {
	return &Sender{Deps: deps, mailers: make(chan struct{}, maxMailers), memory: newMemoryQueue()}
}

// Run sends mail until ctx ends.
func (s *Sender) Run(ctx context.Context) {
	var workers sync.WaitGroup
	workers.Go(func() { s.sendFromOutbox(ctx) })
	workers.Go(func() { s.sendFromMemory(ctx) })
	workers.Wait()
}

// mailerPath returns the program that takes the mail. It is empty if the site sends none.
func (s *Sender) mailerPath() string {
	return s.Config().Server.Mailer(s.Store.View().Server)
}

// send waits until a mailer may be started, and hands it one message.
func (s *Sender) send(ctx context.Context, mail *model.Mail) error {
	select {
	case s.mailers <- struct{}{}:
		defer func() { <-s.mailers }()
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	m := newMessage(mail, s.Store.View().State, s.Config().Dialect)
	if len(m.to) == 0 {
		return errNoAddress
	}
	mailerCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), mailerTimeout)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(shutdownGrace, cancel) })
	defer stop()

	args := append([]string{"-i", "-f", m.from, "--"}, m.to...)
	mailer := exec.CommandContext(mailerCtx, s.mailerPath(), args...)
	mailer.Stdin = m.text()
	// A mailer may leave the delivery to a child process, which keeps the mailer's output open.
	mailer.WaitDelay = time.Second
	output, err := mailer.CombinedOutput()
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("%w: %s", err, model.OneLine(string(output)))
	}
	return nil
}

// logGivenUp records that a message will not be tried again.
func (s *Sender) logGivenUp(job *model.Job, err error) {
	s.Log.Warn("mail could not be sent, and will not be tried again",
		"job", job.ID, "user", job.Spec.Owner, "error", err)
}
