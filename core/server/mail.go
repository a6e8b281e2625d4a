package server

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"mime"
	"os/exec"
	"strings"
	"sync"
	"time"

	"purser/core/model"
	"purser/core/resource"
)

const (
	mailBacklog = 10_000
	mailTimeout = 30 * time.Second
)

// letter is news of a job.
type letter struct {
	job  *model.Job
	news string
}

// post is the mail that has yet to be sent. It does not outlive the head.
type post struct {
	letters chan letter
	// begun has the arrays whose first start has been told.
	begun sync.Map
}

func newPost() post { return post{letters: make(chan letter, mailBacklog)} }

func (s *server) announceStart(job *model.Job) {
	s.log.Info("job started", "job", job.ID, "user", job.Spec.Owner, "node", job.Shares[0].Node)
	if !job.Spec.MailsAt("b") {
		return
	}
	if job.ID.IsMember() && !job.Spec.MailsAt("j") {
		if _, told := s.post.begun.LoadOrStore(job.ID.Seq, true); told {
			return
		}
		job = cmp.Or(s.store.View().Jobs.Get(model.ArrayID(job.ID.Seq)), job)
	}
	s.mail(letter{job, "has begun"})
}

func (s *server) announceEnd(job *model.Job) {
	spec, outcome := job.Spec, job.Outcome
	status, _ := outcome.Status(s.config.Get().Dialect, true)
	if job.Array != nil {
		s.post.begun.Delete(job.ID.Seq)
	} else if len(job.Shares) > 0 {
		s.log.Info("job ended", "job", job.ID, "user", spec.Owner, "node", job.Shares[0].Node, "cause", outcome.Cause, "status", status)
	}
	// Owners know of their own qdel.
	aborted := outcome.Cause != model.Exited && !job.DeletedBy(spec.Owner)
	switch {
	case job.Quiet, job.ID.IsMember() && !spec.MailsAt("j"):
	case aborted && spec.MailsAt("a"):
		s.mail(letter{job, "was aborted"})
	case spec.MailsAt("e") && (job.Started != 0 || job.Array != nil), spec.MailsAt("f") && !outcome.Succeeded():
		s.mail(letter{job, "has ended"})
	}
}

func (s *server) mail(l letter) {
	if s.config.Get().Server.Mailer(s.store.View().Server) == "" {
		return
	}
	select {
	case s.post.letters <- l:
	default:
		s.log.Warn("too much mail is waiting; this is dropped", "job", l.job.ID)
	}
}

func (s *server) sendMail(ctx context.Context) {
	for {
		select {
		case l := <-s.post.letters:
			if err := s.send(ctx, l); err != nil && ctx.Err() == nil {
				s.log.Warn("mail could not be sent", "job", l.job.ID, "user", l.job.Spec.Owner, "error", err)
			}
		case <-ctx.Done():
			return
		}
	}
}

func (s *server) send(ctx context.Context, l letter) error {
	server := s.store.View().Server
	qualified := func(address string) string {
		if server.MailDomain == "" || strings.Contains(address, "@") {
			return address
		}
		return address + "@" + server.MailDomain
	}
	from := qualified(cmp.Or(server.MailFrom, "adm"))
	to, _ := l.job.Spec.Recipients()
	if len(to) == 0 {
		return errors.New("-M has no plain address")
	}
	for i := range to {
		to[i] = qualified(to[i])
	}
	ctx, cancel := context.WithTimeout(ctx, mailTimeout)
	defer cancel()
	mailer := exec.CommandContext(ctx, s.config.Get().Server.Mailer(server), append([]string{"-i", "-f", from, "--"}, to...)...)
	mailer.Stdin, mailer.WaitDelay = l.compose(server.Name, from, to), time.Second
	// A mailer may leave a child to deliver, which holds its streams.
	if output, err := mailer.CombinedOutput(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("%w: %s", err, model.OneLine(string(output)))
	}
	return nil
}

// compose has users' text only in an encoded subject, and within the lines of the body.
func (l letter) compose(server, from string, to []string) *bytes.Buffer {
	job, text := l.job, new(bytes.Buffer)
	subject := fmt.Sprintf("PBS JOB %s (%.60s) %s", job.ID.On(server), job.Name(), l.news)
	fmt.Fprintf(text, "From: %s\nTo: %s\nSubject: %s\nAuto-Submitted: auto-generated\nPrecedence: bulk\nMIME-Version: 1.0\n"+
		"Content-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: 8bit\n\n", from, strings.Join(to, ",\n "), mime.QEncoding.Encode("utf-8", subject))
	lines := []string{"PBS Job Id: " + job.ID.On(server), "Job Name:   " + job.Name(), "Queue:      " + job.Spec.Queue}
	if len(job.Shares) > 0 {
		lines = append(lines, "Exec host:  "+model.NameRanges(model.ShareNodes(job.Shares)))
	}
	if lines = append(lines, "The job "+l.news+"."); job.Phase == model.Done {
		lines = append(lines, results(job)...)
	}
	// A mailer may refuse a longer line.
	const longest = 900
	for _, line := range lines {
		text.WriteString(model.OneLine(line[:min(len(line), longest)]) + "\n")
	}
	return text
}

func results(job *model.Job) (lines []string) {
	if job.Comment != "" {
		lines = append(lines, job.Comment)
	}
	if array := job.Array; array != nil {
		return append(lines, fmt.Sprintf("Of %d members, %d succeeded.", array.Progress.Total, array.Progress.Succeeded))
	}
	if status, known := job.Outcome.TorqueStatus(job.Started != 0); known {
		lines = append(lines, fmt.Sprint("Exit_status=", status))
	}
	if used := job.Outcome.Usage; used != nil {
		lines = append(lines, "resources_used.cput="+resource.FormatDuration(used.CPUMillis/1000), fmt.Sprintf("resources_used.mem=%dkb", used.Mem>>10),
			"resources_used.walltime="+resource.FormatDuration(used.WallMillis/1000))
	}
	return lines
}
