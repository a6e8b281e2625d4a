package model

import (
	"fmt"
	"strings"
	"unicode"
)

// maxText bounds a comment, a note or a name.
const maxText = 4096

// CheckText refuses text that could forge a line of output or drive a terminal.
func CheckText(text string) error {
	if len(text) > maxText {
		return Errorf(TooLarge, "longer than the limit of %d bytes", maxText)
	}
	if strings.ContainsFunc(text, unicode.IsControl) {
		return Errorf(BadValue, "%q contains a control character", text)
	}
	return nil
}

// textIf formats a value, or returns "" if it is not present.
func textIf[V any](present bool, value V) string {
	if !present {
		return ""
	}
	return fmt.Sprint(value)
}

// MaxDetail is the most bytes that are stored of free text from a host or a user.
const MaxDetail = 2048

// OneLine truncates a text to MaxDetail bytes, and replaces its control characters with spaces.
func OneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text[:min(len(text), MaxDetail)])
}

// JoinSentences puts a full stop between two sentences, unless the first is a question.
func JoinSentences(first, second string) string {
	if strings.HasSuffix(first, "?") {
		return first + " " + second
	}
	return first + ". " + second
}

// Plural formats a number with a noun whose plural ends in s.
func Plural[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
