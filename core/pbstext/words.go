package pbstext

import (
	"regexp"
	"strings"
	"unicode"
)

// splitOutsideQuotes cuts text at separators that are neither quoted nor
// escaped. The pieces keep their quotes. Empty pieces are dropped.
func splitOutsideQuotes(text string, isSeparator func(rune) bool, comments bool) ([]string, error) {
	var pieces []string
	var quote rune
	start, escaped, afterSpace := 0, false, true
	cut := func(end, next int) {
		if piece := strings.TrimSpace(text[start:end]); piece != "" {
			pieces = append(pieces, piece)
		}
		start = next
	}
	for i, r := range text {
		switch {
		case escaped:
			escaped = false
		case r == '\\' && quote != '\'':
			escaped = true
		case quote != 0:
			if r == quote {
				quote = 0
			}
		// An apostrophe within a word, as in a note or a name, opens nothing.
		case (r == '"' || r == '\'') && (afterSpace || r == '"' || strings.ContainsRune("=,:/", rune(text[i-1]))):
			quote = r
		case comments && r == '#' && afterSpace:
			cut(i, len(text))
			return pieces, nil
		case isSeparator(r):
			cut(i, i+len(string(r)))
		}
		afterSpace = unicode.IsSpace(r)
	}
	if quote != 0 {
		return nil, Usagef("the quote %c is not closed in %q", quote, text)
	}
	cut(len(text), len(text))
	return pieces, nil
}

func splitCommas(text string) ([]string, error) {
	return splitOutsideQuotes(text, func(r rune) bool { return r == ',' }, false)
}

// unquote takes off one pair of quotes around the whole of a value.
func unquote(text string) string {
	if len(text) < 2 || text[0] != text[len(text)-1] {
		return text
	}
	switch inner := text[1 : len(text)-1]; text[0] {
	case '\'':
		return inner
	case '"':
		return strings.NewReplacer(`\"`, `"`, `\\`, `\`).Replace(inner)
	}
	return text
}

// Quote writes a value so that qmgr reads it back unchanged.
func Quote(value string) string {
	if value != "" && !strings.ContainsAny(value, `,;#"'\`) && !strings.ContainsFunc(value, unicode.IsSpace) && plain(value) == value {
		return value
	}
	return `"` + strings.NewReplacer(`"`, `\"`, `\`, `\\`).Replace(value) + `"`
}

// typographic undoes what word processors and web pages do to quotes and spaces.
// Text between plain double quotes was not touched by one, and is meant as it stands.
func typographic(line string) string {
	if !strings.ContainsFunc(line, func(r rune) bool { return r > unicode.MaxASCII }) {
		return line
	}
	return regexp.MustCompile(`"(\\.|[^"\\])*"|[^"]+`).ReplaceAllStringFunc(line, func(piece string) string {
		if piece[0] == '"' {
			return piece
		}
		return plain(piece)
	})
}

func plain(line string) string {
	return strings.Map(func(r rune) rune {
		switch r {
		case '\u201c', '\u201d':
			return '"'
		case '\u2018', '\u2019':
			return '\''
		case '\u00a0', '\u202f':
			return ' '
		case '\u200b', '\ufeff':
			return -1
		}
		return r
	}, line)
}
