// Package console is what every command shares: its streams, its way to the
// daemon, and how it fails.
package console

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"purser/core/api"
)

// Command is one command, with the text of its --help.
type Command struct {
	Name    string
	Summary string
	// Usage has a line for each form, and Options explains the rest.
	Usage, Options string
	Run            func(c *Console, args []string) error
	// Status gives the exit status for an error. Without it, that is 1.
	Status func(*Console, error) int
}

// Synopsis is the usage lines.
func (c Command) Synopsis() string {
	return "usage: " + strings.ReplaceAll(c.Usage, "\n", "\n       ") + "\n"
}

// Help is all that --help prints.
func (c Command) Help() string { return c.Synopsis() + "\n" + c.Summary + ".\n" + c.Options }

// Console is one run of a command.
type Console struct {
	// Name begins each message.
	Name   string
	Out    *bufio.Writer
	Client *api.Client
	// Etc is the shipped contents of /etc/purser.
	Etc fs.FS
	// Links is the names by which the binary may be called.
	Links []string
	// Manual gives every command, after purser itself.
	Manual func() []Command
}

// Exit ends a command that has already said what went wrong.
type Exit int

func (e Exit) Error() string { return "exit status " + strconv.Itoa(int(e)) }

// Printf writes to standard output. A failure shows when it is flushed.
func (c *Console) Printf(format string, args ...any) { _, _ = fmt.Fprintf(c.Out, format, args...) }

// Warnf writes one line to standard error, after what has been printed so far.
func (c *Console) Warnf(format string, args ...any) {
	_ = c.Out.Flush()
	fmt.Fprintln(os.Stderr, Printable(strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", "; ")))
}

// JSON prints a value.
func JSON[T any](c *Console, value T) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err == nil {
		c.Printf("%s\n", Inert(text, `\u%04x`))
	}
	return err
}

func isUnsafe(r rune) bool {
	return unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Inert rewrites, in a format's own escape, the characters that its encoder lets through and that could drive a terminal.
func Inert(encoded []byte, escape string) []byte {
	var safe []byte
	for {
		i := bytes.IndexFunc(encoded, func(r rune) bool { return r > '~' && isUnsafe(r) })
		if i < 0 {
			return append(safe, encoded...)
		}
		r, size := utf8.DecodeRune(encoded[i:])
		safe, encoded = fmt.Appendf(append(safe, encoded[:i]...), escape, r), encoded[i+size:]
	}
}

// Printable escapes whatever could forge a line or drive a terminal.
func Printable(text string) string {
	unsafe := func(r rune) bool { return r == utf8.RuneError || isUnsafe(r) }
	if !strings.ContainsFunc(text, func(r rune) bool { return (r < ' ' || r > '~') && unsafe(r) }) {
		return text
	}
	var escaped strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if piece := text[:size]; unsafe(r) {
			escaped.WriteString(strings.Trim(strconv.QuoteToASCII(piece), `"`))
		} else {
			escaped.WriteString(piece)
		}
		text = text[size:]
	}
	return escaped.String()
}

// Cause is an error without the operation and path that the os package puts before it.
func Cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
