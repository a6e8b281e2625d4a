package model

import (
	"cmp"
	"regexp"
	"strings"
)

const maxRecipients = 10

// PlainAddress is false for anything that a mailer could take for an option, a file, a command or a second header.
func PlainAddress(text string) bool {
	return len(text) < 255 && regexp.MustCompile(`^\w[\w.+=-]*(@[A-Za-z0-9][A-Za-z0-9.-]*)?$`).MatchString(text)
}

// Recipients reads -M. Without it, mail goes to the owner.
func (s *Spec) Recipients() (usable, unusable []string) {
	for _, address := range strings.FieldsFunc(cmp.Or(s.MailUsers, s.Owner), func(r rune) bool { return r == ',' || r == ' ' }) {
		if PlainAddress(address) && len(usable) < maxRecipients {
			usable = append(usable, address)
		} else {
			unusable = append(unusable, address)
		}
	}
	return usable, unusable
}

// MailsAt tells whether -m has a letter. Without -m, it has a.
func (s *Spec) MailsAt(point string) bool { return strings.Contains(cmp.Or(s.MailPoints, "a"), point) }

// News is what a letter says of its job.
type News string

// Each completes the sentence "The job ...".
const (
	HasBegun    News = "has begun"
	HasEnded    News = "has ended"
	WasCutShort News = "was aborted"
)

// Letter is mail about a job that waits to be sent.
type Letter struct {
	// Number rises with each letter of the cluster.
	Number int64 `json:"number"`
	At     Time  `json:"at"`
	News   News  `json:"news"`
	// Job is as it then was.
	Job *Job `json:"job"`
	// Tentative is true of news of a start while the run lasts. It is sent only once the script is seen to run.
	Tentative bool `json:"tentative,omitempty"`
	// Omitted, if set, is how many letters there was no room for. News and Job are those of the first.
	Omitted int64 `json:"omitted,omitempty"`
}
