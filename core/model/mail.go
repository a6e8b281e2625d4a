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
