package state

import (
	"cmp"
	"iter"
	"strings"

	"purser/core/model"
	"purser/core/platform/sorted"
)

// MaxOutbox is how many messages about one user's jobs may wait. One more message then counts those that are left
// out.
const MaxOutbox = 10_000

// Outbox is the mail that no mailer has taken yet. It is in the state so that it outlives a head.
type Outbox struct {
	messages sorted.Map[mailKey, *model.Mail]
	// mailboxes and tentative are derived from the messages.
	mailboxes sorted.Map[string, mailbox]
	tentative sorted.Map[model.JobID, mailKey]
}

type mailKey struct {
	user   string
	number int64
}

func (k mailKey) compare(other mailKey) int {
	return cmp.Or(strings.Compare(k.user, other.user), cmp.Compare(k.number, other.number))
}

// mailbox sums up one user's messages.
type mailbox struct {
	count int
	// overflow is the number of the message that counts what was left out, or zero.
	overflow int64
}

func newOutbox() Outbox {
	return Outbox{
		messages:  sorted.NewMap[mailKey, *model.Mail](mailKey.compare),
		mailboxes: sorted.NewMap[string, mailbox](strings.Compare),
		tentative: sorted.NewMap[model.JobID, mailKey](model.JobID.Compare),
	}
}

func (o Outbox) clone() Outbox {
	return Outbox{messages: o.messages.Clone(), mailboxes: o.mailboxes.Clone(), tentative: o.tentative.Clone()}
}

// Users iterates over the users who have mail waiting.
func (o Outbox) Users() iter.Seq[string] { return o.mailboxes.Keys() }

// Get returns one of a user's messages, or nil if it is no longer in the outbox.
func (o Outbox) Get(user string, number int64) *model.Mail {
	return o.messages.Get(mailKey{user, number})
}

// Of iterates over one user's messages, oldest first.
func (o Outbox) Of(user string) iter.Seq[*model.Mail] {
	return func(yield func(*model.Mail) bool) {
		for key, mail := range o.messages.From(mailKey{user: user}) {
			if key.user != user || !yield(mail) {
				return
			}
		}
	}
}

func (o Outbox) all() iter.Seq[*model.Mail] { return o.messages.Values() }

// put adds a message, or replaces the one with the same number.
func (o Outbox) put(mail *model.Mail) {
	key := mailKey{mail.Job.Spec.Owner, mail.Number}
	o.delete(key)
	o.messages.Set(key, mail)
	box := o.mailboxes.Get(key.user)
	box.count++
	if mail.Omitted > 0 {
		box.overflow = mail.Number
	}
	o.mailboxes.Set(key.user, box)
	if mail.Tentative {
		o.tentative.Set(mail.Job.ID, key)
	}
}

func (o Outbox) delete(key mailKey) {
	mail := o.messages.Get(key)
	if mail == nil {
		return
	}
	o.messages.Delete(key)
	if mail.Tentative {
		o.tentative.Delete(mail.Job.ID)
	}
	box := o.mailboxes.Get(key.user)
	box.count--
	if mail.Omitted > 0 {
		box.overflow = 0
	}
	if box.count == 0 {
		o.mailboxes.Delete(key.user)
	} else {
		o.mailboxes.Set(key.user, box)
	}
}

// MailSent removes some of a user's messages, which have been sent or given up. It may be repeated.
type MailSent struct {
	User    string  `json:"user"`
	Numbers []int64 `json:"numbers"`
}

func (c *MailSent) apply(s *State, _ *Result) error {
	for _, number := range c.Numbers {
		s.Outbox.delete(mailKey{c.User, number})
	}
	return nil
}
