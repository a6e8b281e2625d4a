// Package hint writes the part of an error message that helps with a wrong name: the name that was probably meant,
// and the names that exist.
package hint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

const (
	// maxWord bounds the work that a very long word can cause.
	maxWord = 64
	// minPrefix is the length from which the start of a name counts as close to it.
	minPrefix = 4
	// maxListed is how many names List gives before it only counts the rest.
	maxListed = 12
)

// Nearest returns the known name that a mistyped word is closest to, or "" if none is close. Case does not matter.
func Nearest(word string, known []string) string {
	if len(word) > maxWord {
		return ""
	}
	word = strings.ToLower(word)
	best := ""
	fewest := allowedEdits(word) + 1
	var completions []string
	for _, name := range known {
		lower := strings.ToLower(name)
		if n := edits(word, lower); n < fewest {
			best = name
			fewest = n
		}
		if len(word) >= minPrefix && strings.HasPrefix(lower, word) {
			completions = append(completions, name)
		}
	}
	if best == "" && len(completions) == 1 {
		return completions[0]
	}
	return best
}

// allowedEdits returns how many typing mistakes a word may have and still be recognised.
func allowedEdits(word string) int {
	switch {
	case len(word) < 3:
		return 0
	case len(word) < 7:
		return 1
	case len(word) < 14:
		return 2
	}
	return 3
}

// edits counts the typing mistakes between two words. Two letters that have changed places are one mistake.
func edits(a, b string) int {
	n := levenshtein.Distance(a, b, nil)
	if n == 2 && slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b)))) {
		return 1
	}
	return n
}

// DidYouMean returns the end of a message, such as "; did you mean walltime?". It is empty if no name is close.
func DidYouMean(word string, known []string) string {
	if nearest := Nearest(word, known); nearest != "" {
		return "; did you mean " + nearest + "?"
	}
	return ""
}

// List joins names as "a, b and c". Of a long list it gives the first names, and counts the rest.
func List(names []string) string {
	switch {
	case len(names) < 2:
		return strings.Join(names, "")
	case len(names) > maxListed+1:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxListed], ", "), len(names)-maxListed)
	}
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " and " + names[last]
}

// Choices returns the end of a message about an unknown name. It is "; did you mean batch?" if a name is close, and
// otherwise "; the queues are batch and long". plural is what the names are called. It is empty if there are none.
func Choices(word, plural string, known []string) string {
	if suggestion := DidYouMean(word, known); suggestion != "" {
		return suggestion
	}
	return Known(plural, known)
}

// Known is Choices without the suggestion. It is for names such as R1 and R2, which are all close to each other.
func Known(plural string, known []string) string {
	switch len(known) {
	case 0:
		return ""
	case 1:
		return "; the only one is " + known[0]
	}
	return "; the " + plural + " are " + List(known)
}
