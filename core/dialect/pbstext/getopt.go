// Package pbstext parses what people write for PBS: options, directives in job
// scripts, and qmgr statements.
package pbstext

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// UsageError is a mistake in options, as opposed to a request that the server refuses.
type UsageError string

func (e UsageError) Error() string { return string(e) }

// Usagef returns a UsageError with a formatted message.
func Usagef(format string, args ...any) error { return UsageError(fmt.Sprintf(format, args...)) }

// Option is one option with its value, as the user wrote it.
type Option struct {
	Letter byte
	Value  string
}

// Illegal returns the error for a bad value of this option. wanted tells the user what to write instead.
func (o Option) Illegal(wanted string) error {
	return Usagef("illegal -%c value %q: %s", o.Letter, o.Value, wanted)
}

func invalidLongOption(word string) error { return Usagef("invalid option %q", word) }

func invalidLetter(letter rune) error { return Usagef("invalid option -- %q", letter) }

// dashes holds the hyphen, and the characters that word processors and web pages replace it with.
const dashes = "-\u2010\u2011\u2012\u2013\u2014\u2212"

// Getopt parses options as POSIX getopt does, except that options may follow operands. In spec, a colon follows
// each letter that takes a value. If spec begins with +, the options end at the first operand.
func Getopt(args []string, spec string) (options []Option, operands []string, err error) {
	for len(args) > 0 {
		word := args[0]
		args = args[1:]
		first, size := utf8.DecodeRuneInString(word)
		switch {
		case word == "--":
			return options, append(operands, args...), nil
		case strings.HasPrefix(word, "--"):
			return nil, nil, invalidLongOption(word)
		case !strings.ContainsRune(dashes, first) || len(word) == size:
			if spec[0] == '+' {
				return options, append([]string{word}, args...), nil
			}
			operands = append(operands, word)
			continue
		}
		for letters := word[size:]; letters != ""; {
			letter, _ := utf8.DecodeRuneInString(letters)
			at := strings.IndexRune(spec, letter)
			if at < 0 || letter == ':' || letter == '+' {
				return nil, nil, invalidLetter(letter)
			}
			option := Option{Letter: letters[0]}
			letters = letters[1:]
			switch {
			case !strings.HasPrefix(spec[at+1:], ":"):
			case letters != "":
				option.Value = letters
				letters = ""
			case len(args) > 0:
				option.Value = args[0]
				args = args[1:]
			default:
				return nil, nil, Usagef("option requires an argument -- %q", letter)
			}
			options = append(options, option)
		}
	}
	return options, operands, nil
}
