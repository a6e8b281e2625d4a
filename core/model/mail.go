package model

import (
	"cmp"
	"regexp"
	"strings"
)

const maxRecipients = 10

// IsSafeAddress reports whether a mail address is safe to pass to a mailer, which must not take it for an option, a
// file, a command or a second header.
func IsSafeAddress(text string) bool {
	return len(text) < 255 && regexp.MustCompile(`^\w[\w.+=-]*(@[A-Za-z0-9][A-Za-z0-9.-]*)?$`).MatchString(text)
}

// IsWindowsName reports whether a text is a user's name of the form DOMAIN\user, which is safe to pass to a mailer in
// quotes.
func IsWindowsName(text string) bool {
	return len(text) < 255 && regexp.MustCompile(`^\w[\w.-]*\\\w[\w.-]*$`).MatchString(text)
}

// Recipients splits the addresses of -M, or else the owner's name, into those that get mail and those that are
// unsafe or too many.
func (s *Spec) Recipients() (usable, unusable []string) {
	isSeparator := func(r rune) bool { return r == ',' || r == ' ' }
	addresses := strings.FieldsFunc(s.MailUsers, isSeparator)
	if s.MailUsers == "" {
		// The words of a name with a space could be the names of other users.
		addresses = []string{s.Owner}
	}
	for _, address := range addresses {
		if (IsSafeAddress(address) || IsWindowsName(address)) && len(usable) < maxRecipients {
			usable = append(usable, address)
		} else {
			unusable = append(unusable, address)
		}
	}
	return usable, unusable
}

// MailsAt reports whether the job's mail points (-m) include a letter. The default is "a".
func (s *Spec) MailsAt(point string) bool { return strings.Contains(cmp.Or(s.MailPoints, "a"), point) }

// MailEvent is what a mail message reports about its job.
type MailEvent string

// Each completes the sentence "The job ...".
const (
	MailBegun   MailEvent = "has begun"
	MailEnded   MailEvent = "has ended"
	MailAborted MailEvent = "was aborted"
)

// Mail is a message about a job that has yet to be sent.
type Mail struct {
	// Number increases with each message in the cluster.
	Number int64     `json:"number"`
	At     Time      `json:"at"`
	Event  MailEvent `json:"news"`
	// Job is the job as it was at the time of the event.
	Job *Job `json:"job"`
	// Tentative marks a MailBegun message whose run has not ended. It is sent only once a node confirms that the
	// script runs.
	Tentative bool `json:"tentative,omitempty"`
	// Omitted, if set, is the number of messages that the queue had no room for. Event and Job are those of the
	// first.
	Omitted int64 `json:"omitted,omitempty"`
}
