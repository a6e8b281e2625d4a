package pbs

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/term"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/pbstext"
	"purser/core/stream"
)

// Await returns when the job has finished or is ready for its client. It rides
// out any absence of the head, because the job does too.
func Await(client api.Client, wait api.Wait) (api.Waited, error) {
	client.Patience = max(client.Patience, time.Second)
	for {
		waited, err := client.Wait(wait)
		if err != nil && !model.HasCode(err, model.Unavailable) && !model.HasCode(err, model.Busy) || waited.Door != nil || waited.Job.State == model.Finished {
			if waited.Door != nil {
				waited.Door.Address = stream.Resolve(waited.Door.Address, client.Head)
			}
			return waited, err
		}
	}
}

func block(c *console.Console, id model.JobRef) error {
	if err := c.Out.Flush(); err != nil {
		return err
	}
	waited, err := Await(*c.Client, api.Wait{Job: id})
	if err != nil {
		return worded(c, err)
	}
	status, why := ShellStatus(c, &waited.Job)
	if why != "" {
		c.Warnf("qsub: %s %s", id, why)
	}
	return console.Exit(status)
}

// ShellStatus is how a finished job ended, as OpenPBS's qsub would exit: with its status, or 3 if it never ran.
// why is empty if it ended by itself, unless it is an array with members that failed.
func ShellStatus(c *console.Console, job *model.JobStatus) (status int, why string) {
	const neverRan = 3
	d := job.Detail
	switch status, _ = d.Outcome.Status(c.Client.Dialect(), true); {
	case job.Array != nil && d.Outcome.Cause == model.Exited && status != 0:
		return status, job.DescribeEnd(c.Client.Dialect())
	case d.Outcome.Cause == model.Exited && d.Outcome.Signal == 0:
		return status, ""
	case d.Started == 0 || d.Outcome.Cause == model.BadLaunch:
		status = neverRan
	case status > 256:
		status = 128 + status - 256
	}
	return status & 0xff, cmp.Or(d.Comment, "was killed")
}

func isTerminal() bool { return term.IsTerminal(0) && term.IsTerminal(1) }

func checkTerminal(q *pbstext.Qsub) error {
	if !q.Execute && !isTerminal() {
		return errors.New("standard input and output must be a terminal for interactive job submission; -x runs a command without one")
	}
	return nil
}

// interact exits 0 after a shell that ended by itself, as PBS does, and otherwise with the command's status.
func interact(c *console.Console, id model.JobRef, command []string, interrupts <-chan os.Signal) error {
	// A command's output may be going to a pipe, and is then all that goes there.
	say := func(format string, args ...any) {
		if isTerminal() {
			c.Printf(format+"\n", args...)
			_ = c.Out.Flush()
		} else {
			c.Warnf(format, args...)
		}
	}
	say("qsub: waiting for job %s to start", id)
	open := stream.Open{Attach: true, Argv: command}
	if isTerminal() {
		open.Terminal, open.Environment = new(terminalSize()), []string{"TERM=" + cmp.Or(os.Getenv("TERM"), "dumb")}
	}
	conn, err := attach(*c.Client, id, open, interrupts)
	if err != nil {
		_, deleteErr := c.Client.Control("delete", api.Control{Jobs: []model.JobRef{id}})
		return errors.Join(err, deleteErr)
	}
	say("qsub: job %s ready%s", id, pick(isTerminal(), "\n", ""))
	go func() {
		<-interrupts
		_ = conn.Close()
	}()
	exit, err := relayTerminal(conn, open.Terminal != nil)
	if err != nil {
		return fmt.Errorf("job %s: %w", id, err)
	} else if exit.Error != "" {
		c.Warnf("%s", exit.Error)
	}
	if isTerminal() {
		c.Printf("\n")
	}
	if say("qsub: job %s completed", id); len(command) == 0 && exit.Error == "" {
		return nil
	}
	return console.Exit(exit.Status)
}

func attach(client api.Client, id model.JobRef, open stream.Open, interrupts <-chan os.Signal) (*stream.Conn, error) {
	type result struct {
		conn *stream.Conn
		err  error
	}
	done := make(chan result, 1)
	go func() {
		switch waited, err := Await(client, api.Wait{Job: id, Attach: true}); {
		case err != nil:
			done <- result{err: err}
		case waited.Door == nil:
			done <- result{err: fmt.Errorf("job %s ended before it was ready: %s", id, waited.Job.Detail.Comment)}
		default:
			conn, err := stream.Dial(waited.Door.Address, waited.Door.Secret, open)
			if err != nil {
				err = fmt.Errorf("cannot reach job %s on its node (agent.stream_ports): %w", id, err)
			}
			done <- result{conn, err}
		}
	}()
	select {
	case r := <-done:
		return r.conn, r.err
	case <-interrupts:
		return nil, fmt.Errorf("interrupted; job %s is deleted", id)
	}
}

func terminalSize() stream.Size {
	columns, rows, _ := term.GetSize(0) // Zero means unknown to the job too.
	return stream.Size{Rows: uint16(rows), Columns: uint16(columns)}
}

// relayTerminal passes every key to the job, Ctrl-C included.
func relayTerminal(conn *stream.Conn, raw bool) (stream.Exit, error) {
	if raw {
		cooked, err := term.MakeRaw(0)
		if err != nil {
			return stream.Exit{}, err
		}
		defer func() { _ = term.Restore(0, cooked) }() // The terminal may have gone.
		resized := make(chan os.Signal, 1)
		signal.Notify(resized, syscall.SIGWINCH)
		go func() {
			for conn.Resize(terminalSize()) == nil {
				<-resized
			}
		}()
	}
	return conn.Relay(os.Stdin, os.Stdout, os.Stderr)
}
