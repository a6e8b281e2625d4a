package state

import (
	"cmp"
	"iter"
	"strings"

	"purser/core/model"
	"purser/core/sorted"
)

// MaxLetters is how many letters about one user's jobs may wait. One more letter then counts those that are left out.
const MaxLetters = 10_000

// Outbox is the mail that no mailer has taken yet. It is in the state so that it outlives a head.
type Outbox struct {
	letters sorted.Map[letterKey, *model.Letter]
	// mailboxes and tentative are derived from the letters.
	mailboxes sorted.Map[string, mailbox]
	tentative sorted.Map[model.JobID, letterKey]
}

type letterKey struct {
	user   string
	number int64
}

func (k letterKey) compare(other letterKey) int {
	return cmp.Or(strings.Compare(k.user, other.user), cmp.Compare(k.number, other.number))
}

// mailbox sums up one user's letters.
type mailbox struct {
	count int
	// overflow is the number of the letter that counts what was left out, or zero.
	overflow int64
}

func newOutbox() Outbox {
	return Outbox{
		letters:   sorted.NewMap[letterKey, *model.Letter](letterKey.compare),
		mailboxes: sorted.NewMap[string, mailbox](strings.Compare),
		tentative: sorted.NewMap[model.JobID, letterKey](model.JobID.Compare),
	}
}

func (o Outbox) clone() Outbox {
	return Outbox{letters: o.letters.Clone(), mailboxes: o.mailboxes.Clone(), tentative: o.tentative.Clone()}
}

// Users iterates over those who have letters waiting.
func (o Outbox) Users() iter.Seq[string] { return o.mailboxes.Keys() }

// Get is nil for a letter that has gone.
func (o Outbox) Get(user string, number int64) *model.Letter {
	return o.letters.Get(letterKey{user, number})
}

// Of iterates over one user's letters, oldest first.
func (o Outbox) Of(user string) iter.Seq[*model.Letter] {
	return func(yield func(*model.Letter) bool) {
		for key, letter := range o.letters.From(letterKey{user: user}) {
			if key.user != user || !yield(letter) {
				return
			}
		}
	}
}

func (o Outbox) all() iter.Seq[*model.Letter] { return o.letters.Values() }

// put adds a letter, or replaces the one of the same number.
func (o Outbox) put(letter *model.Letter) {
	key := letterKey{letter.Job.Spec.Owner, letter.Number}
	o.delete(key)
	o.letters.Set(key, letter)
	box := o.mailboxes.Get(key.user)
	box.count++
	if letter.Omitted > 0 {
		box.overflow = letter.Number
	}
	o.mailboxes.Set(key.user, box)
	if letter.Tentative {
		o.tentative.Set(letter.Job.ID, key)
	}
}

func (o Outbox) delete(key letterKey) {
	letter := o.letters.Get(key)
	if letter == nil {
		return
	}
	o.letters.Delete(key)
	if letter.Tentative {
		o.tentative.Delete(letter.Job.ID)
	}
	box := o.mailboxes.Get(key.user)
	box.count--
	if letter.Omitted > 0 {
		box.overflow = 0
	}
	if box.count == 0 {
		o.mailboxes.Delete(key.user)
	} else {
		o.mailboxes.Set(key.user, box)
	}
}

// Mailed forgets some of a user's letters, which have been sent or given up. It may be repeated.
type Mailed struct {
	User    string  `json:"user"`
	Numbers []int64 `json:"numbers"`
}

func (o Outbox) forget(c *Mailed) {
	for _, number := range c.Numbers {
		o.delete(letterKey{c.User, number})
	}
}
