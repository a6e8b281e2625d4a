package state

import (
	"purser/core/model"
)

// queueJobMail queues the mail that a change of a job calls for. old is nil for a new record.
func (s *State) queueJobMail(old, job *model.Job) {
	if job.ID.IsMember() && !job.Spec.MailsAt("j") {
		return
	}
	if job.Phase == model.PhaseDone {
		s.resolveBeginMail(job)
		if event, wanted := endMailEvent(job); wanted {
			s.queueMail(model.Mail{Event: event, Job: job})
		}
		return
	}
	if !job.Spec.MailsAt("b") {
		return
	}
	switch {
	case job.Array == nil && job.Phase == model.PhaseRunning && (old == nil || old.Runs != job.Runs):
		s.queueMail(model.Mail{Event: model.MailBegun, Job: job, Tentative: true})
	case job.Array != nil && old != nil && old.Array.Began == 0 && job.Array.Began != 0 && !job.Spec.MailsAt("j"):
		s.queueMail(model.Mail{Event: model.MailBegun, Job: job})
	}
}

// endMailEvent returns which mail a finished job calls for, and whether its owner wants it.
func endMailEvent(job *model.Job) (event model.MailEvent, wanted bool) {
	spec := job.Spec
	outcome := job.Outcome
	switch {
	case job.Quiet:
		return "", false
	// Owners get no abort mail for their own qdel.
	case outcome.Cause != model.Exited && spec.MailsAt("a") && !wasDeletedByOwner(job):
		return model.MailAborted, true
	case spec.MailsAt("e") && (job.Started != 0 || job.Array != nil):
		return model.MailEnded, true
	}
	return model.MailEnded, spec.MailsAt("f") && !outcome.Succeeded()
}

func wasDeletedByOwner(job *model.Job) bool {
	return job.Comment.Kind == model.CommentDeleted && job.Comment.Subject == job.Spec.Owner
}

// resolveBeginMail decides on the tentative mail about the start of a run that is now over. It keeps the mail if
// the script did start, and removes it otherwise.
func (s *State) resolveBeginMail(run *model.Job) {
	key, found := s.Outbox.tentative.Lookup(run.ID)
	if !found {
		return
	}
	// A run that was lost with its node reports no session, although its script may have started.
	if !scriptStarted(*run.Outcome) && run.Outcome.Cause != model.Lost {
		s.Outbox.delete(key)
		return
	}
	mail := *s.Outbox.messages.Get(key)
	mail.Tentative = false
	s.Outbox.put(&mail)
}

// queueMail puts mail in the outbox. If the user has no room left there, it only counts the mail as omitted.
func (s *State) queueMail(mail model.Mail) {
	if s.Server.MailDomain == "never" {
		return
	}
	if s.followsFormat2() {
		mail.At = s.now
		s.unstoredMail = append(s.unstoredMail, &mail)
		return
	}
	user := mail.Job.Spec.Owner
	// A restore may find a new run of a job without having seen the last one end.
	if key, found := s.Outbox.tentative.Lookup(mail.Job.ID); found {
		s.Outbox.delete(key)
	}
	if box := s.Outbox.mailboxes.Get(user); box.count >= MaxOutbox {
		if box.overflow != 0 {
			overflow := *s.Outbox.Get(user, box.overflow)
			overflow.Omitted++
			s.Outbox.put(&overflow)
			return
		}
		mail.Omitted = 1
		mail.Tentative = false
	}
	s.LastMail++
	mail.Number = s.LastMail
	mail.At = s.now
	s.Outbox.put(&mail)
}
