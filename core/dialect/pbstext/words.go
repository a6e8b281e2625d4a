package pbstext

import (
	"regexp"
	"strings"
	"unicode"
)

// splitOutsideQuotes splits text at separators that are neither quoted nor escaped. The pieces keep their quotes,
// and empty ones are dropped. If comments is true, a word that begins with # ends the text.
func splitOutsideQuotes(text string, isSeparator func(rune) bool, comments bool) ([]string, error) {
	var pieces []string
	var quote rune
	start := 0
	escaped := false
	afterSpace := true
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
		// An apostrophe inside a word, as in a note or a name, does not open a quote.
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

// unquote removes one pair of quotes that encloses the whole of a value.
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

// Quote quotes a value, if that is needed for qmgr to read it back unchanged.
func Quote(value string) string {
	if value != "" && !strings.ContainsAny(value, `,;#"'\`) && !strings.ContainsFunc(value, unicode.IsSpace) &&
		plainPunctuation(value) == value {
		return value
	}
	return `"` + strings.NewReplacer(`"`, `\"`, `\`, `\\`).Replace(value) + `"`
}

// undoTypography replaces the quotes and spaces that word processors and web pages insert with plain ones. It
// leaves text between plain double quotes alone, because no word processor has touched that.
func undoTypography(line string) string {
	if !strings.ContainsFunc(line, func(r rune) bool { return r > unicode.MaxASCII }) {
		return line
	}
	return regexp.MustCompile(`"(\\.|[^"\\])*"|[^"]+`).ReplaceAllStringFunc(line, func(piece string) string {
		if piece[0] == '"' {
			return piece
		}
		return plainPunctuation(piece)
	})
}

// plainPunctuation replaces curly quotes and no-break spaces with ASCII, and removes zero-width spaces.
func plainPunctuation(line string) string {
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

// shellUnquote removes the quotes and backslashes from a piece that splitOutsideQuotes returned.
func shellUnquote(word string) string {
	var plain strings.Builder
	var quote rune
	escaped := false
	for i, r := range word {
		switch {
		case escaped:
			escaped = false
			if quote != 0 && r != '"' && r != '\\' {
				plain.WriteByte('\\')
			}
			plain.WriteRune(r)
		case r == '\\' && quote != '\'':
			escaped = true
		case r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\'' && (i == 0 || strings.ContainsRune("=,:/", rune(word[i-1])))):
			quote = r
		default:
			plain.WriteRune(r)
		}
	}
	return plain.String()
}
