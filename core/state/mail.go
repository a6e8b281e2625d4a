package state

import (
	"purser/core/model"
)

// writeLetters puts in the outbox the mail that a change of a job calls for. old is nil for a new record.
func (s *State) writeLetters(old, job *model.Job) {
	// The head that wrote such a log has sent its mail.
	if s.followsFormat2() {
		return
	}
	if job.ID.IsMember() && !job.Spec.MailsAt("j") {
		return
	}
	if job.Phase == model.Done {
		s.settleTentative(job)
		if news, wanted := newsOfEnd(job); wanted {
			s.addLetter(model.Letter{News: news, Job: job})
		}
		return
	}
	if !job.Spec.MailsAt("b") {
		return
	}
	switch {
	case job.Array == nil && job.Phase == model.Active && (old == nil || old.Runs != job.Runs):
		s.addLetter(model.Letter{News: model.HasBegun, Job: job, Tentative: true})
	case job.Array != nil && old != nil && old.Array.Began == 0 && job.Array.Began != 0 && !job.Spec.MailsAt("j"):
		s.addLetter(model.Letter{News: model.HasBegun, Job: job})
	}
}

func newsOfEnd(job *model.Job) (news model.News, wanted bool) {
	spec, outcome := job.Spec, job.Outcome
	switch {
	case job.Quiet:
		return "", false
	// Owners know of their own qdel.
	case outcome.Cause != model.Exited && spec.MailsAt("a") && !job.DeletedBy(spec.Owner):
		return model.WasCutShort, true
	case spec.MailsAt("e") && (job.Started != 0 || job.Array != nil):
		return model.HasEnded, true
	}
	return model.HasEnded, spec.MailsAt("f") && !outcome.Succeeded()
}

// settleTentative keeps the news of a start if the run, which is now over, did begin. Otherwise it withdraws it.
func (s *State) settleTentative(run *model.Job) {
	key, found := s.Outbox.tentative.Lookup(run.ID)
	if !found {
		return
	}
	// A run that was lost with its node has no session to show.
	if !provesBeginning(*run.Outcome) && run.Outcome.Cause != model.Lost {
		s.Outbox.delete(key)
		return
	}
	letter := *s.Outbox.letters.Get(key)
	letter.Tentative = false
	s.Outbox.put(&letter)
}

// addLetter only counts a letter that the user has no room for.
func (s *State) addLetter(letter model.Letter) {
	if s.Server.MailDomain == "never" {
		return
	}
	user := letter.Job.Spec.Owner
	// A restore may find a new run of a job without having seen the last one end.
	if key, found := s.Outbox.tentative.Lookup(letter.Job.ID); found {
		s.Outbox.delete(key)
	}
	if box := s.Outbox.mailboxes.Get(user); box.count >= MaxLetters {
		if box.overflow != 0 {
			overflow := *s.Outbox.Get(user, box.overflow)
			overflow.Omitted++
			s.Outbox.put(&overflow)
			return
		}
		letter.Omitted, letter.Tentative = 1, false
	}
	s.Lettered++
	letter.Number, letter.At = s.Lettered, s.now
	s.Outbox.put(&letter)
}
