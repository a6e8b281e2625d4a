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
	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/protocol/stream"
)

// Await waits until a job has finished or is ready for its client. It keeps trying while the head is away, because
// the job goes on meanwhile.
func Await(client api.Client, wait api.WaitRequest) (api.WaitResponse, error) {
	client.RetryFor = max(client.RetryFor, time.Second)
	for {
		waited, err := client.Wait(wait)
		if waited.Endpoint != nil {
			waited.Endpoint.Address = stream.Resolve(waited.Endpoint.Address, client.Head)
			return waited, err
		}
		failed := err != nil && !model.HasCode(err, model.Unavailable) && !model.HasCode(err, model.Busy)
		if failed || waited.Job.State == model.Finished {
			return waited, err
		}
	}
}

// waitForJob does -W block=true: it waits for the job, and returns its exit status.
func waitForJob(c *console.Console, id model.JobRef) error {
	if err := c.Out.Flush(); err != nil {
		return err
	}
	waited, err := Await(*c.Client, api.WaitRequest{Job: id})
	if err != nil {
		return wrapError(c, err)
	}
	status, why := ShellStatus(c, &waited.Job)
	if why != "" {
		c.Warnf("qsub: %s %s", id, why)
	}
	return console.Exit(status)
}

// ShellStatus returns the status with which OpenPBS's qsub would exit for a finished job: the job's own, or 3 if it
// never ran. why is empty if the job ended by itself, unless it is an array with members that failed.
func ShellStatus(c *console.Console, job *api.JobStatus) (status int, why string) {
	const neverRan = 3
	d := job.Detail
	status, _ = tableOf(c).ExitStatus(d.Outcome.Model(), true)
	switch {
	case job.Array != nil && d.Outcome.Cause == model.Exited && status != 0:
		return status, tableOf(c).DescribeEnd(job)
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

// checkTerminal refuses an interactive shell without a terminal.
func checkTerminal(q *pbstext.Qsub) error {
	if !q.Execute && !isTerminal() {
		return errors.New("standard input and output must be a terminal for interactive job submission; " +
			"without a terminal, use qsub -I -x COMMAND")
	}
	return nil
}

// runInteractive connects this terminal to an interactive job until it ends. As in PBS, the exit status is 0 after a
// shell that ended by itself, and otherwise that of the command.
func runInteractive(c *console.Console, id model.JobRef, command []string, interrupts <-chan os.Signal) error {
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
		open.Terminal = new(terminalSize())
		open.Environment = []string{"TERM=" + cmp.Or(os.Getenv("TERM"), "dumb")}
	}
	conn, err := attach(*c.Client, id, open, interrupts)
	if err != nil {
		_, deleteErr := c.Client.Control("delete", api.ControlRequest{Jobs: []model.JobRef{id}})
		return errors.Join(err, deleteErr)
	}
	say("qsub: job %s ready%s", id, pick(isTerminal(), "\n", ""))
	go func() {
		<-interrupts
		_ = conn.Close()
	}()
	exit, err := relayTerminal(conn, open.Terminal != nil)
	if err != nil {
		return fmt.Errorf("job %s: %w", id, console.NetworkCause(err))
	}
	if exit.Error != "" {
		c.Warnf("%s", exit.Error)
	}
	if isTerminal() {
		c.Printf("\n")
	}
	say("qsub: job %s completed", id)
	if len(command) == 0 && exit.Error == "" {
		return nil
	}
	return console.Exit(exit.Status)
}

// dialJob waits until an interactive job is ready, and connects to it. refused is a secret that the job has just
// refused, or is empty.
func dialJob(client api.Client, id model.JobRef, open stream.Open, refused string) (*stream.Conn, error) {
	waited, err := Await(client, api.WaitRequest{Job: id, Attach: true})
	if err != nil {
		return nil, err
	}
	if waited.Endpoint == nil {
		return nil, fmt.Errorf("job %s ended before it was ready: %s", id, waited.Job.Detail.Comment)
	}
	conn, err := stream.Dial(waited.Endpoint.Address, waited.Endpoint.Secret, open)
	if errors.Is(err, stream.ErrWrongSecret) && waited.Endpoint.Secret != refused {
		// The cluster's authority may have been replaced since the answer.
		return dialJob(client, id, open, waited.Endpoint.Secret)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot reach job %s on its node: %w; a firewall may be blocking agent.stream_ports",
			id, console.NetworkCause(err))
	}
	return conn, nil
}

// attach is like dialJob, but gives up when a signal arrives.
func attach(client api.Client, id model.JobRef, open stream.Open, interrupts <-chan os.Signal) (*stream.Conn, error) {
	type result struct {
		conn *stream.Conn
		err  error
	}
	done := make(chan result, 1)
	go func() {
		conn, err := dialJob(client, id, open, "")
		done <- result{conn, err}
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

// relayTerminal relays the standard streams to the job. With raw, it passes on every key, Ctrl-C included, and each
// change of the terminal's size.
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
