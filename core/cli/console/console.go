// Package console provides what every command needs: its output, its API client, the parsing of its flags, and its
// exit status.
package console

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"purser/core/api"
	"purser/core/platform/json"
)

// Command describes one command, and has the text of its --help.
type Command struct {
	Name    string
	Summary string
	// Usage has a line for each form of the command.
	Usage string
	// Options is the rest of the help, in at most 80 columns. The man page and the shell's completion rely on its
	// layout. Blank lines separate blocks, and a block may begin with a heading such as "Options:". A block is a
	// paragraph, lines to show as they are (indented by four spaces), or a list. In a list, each term is indented by
	// two spaces. Its description follows after two more spaces, or on lines that are indented further.
	Options string
	// Run runs the command with the arguments that follow its name.
	Run func(c *Console, args []string) error
	// Status returns the exit status for an error. If it is nil, the status is 2 for a usage error and otherwise 1.
	Status func(*Console, error) int
}

// Synopsis returns the usage lines.
func (c Command) Synopsis() string {
	return "usage: " + strings.ReplaceAll(c.Usage, "\n", "\n       ") + "\n"
}

// Help returns all that --help prints.
func (c Command) Help() string { return c.Synopsis() + "\n" + c.Summary + ".\n" + c.Options }

// Console is the environment in which a command runs.
type Console struct {
	// Name is the command's name, with which its error messages begin.
	Name   string
	Out    *bufio.Writer
	Client *api.Client
	// Etc holds the default contents of /etc/purser, which are built into the binary.
	Etc fs.FS
	// Links lists the commands, such as qsub, that are links to the binary.
	Links []string
	// Manual returns every command that has a man page, beginning with purser itself.
	Manual func() []Command
}

// Exit is an error that only sets the exit status. A command returns it after printing its own messages.
type Exit int

func (e Exit) Error() string { return "exit status " + strconv.Itoa(int(e)) }

// Printf writes to standard output. An error in writing is reported when Out is flushed.
func (c *Console) Printf(format string, args ...any) { _, _ = fmt.Fprintf(c.Out, format, args...) }

// Print writes some texts as they are. It is quicker than Printf, which matters in a long listing.
func (c *Console) Print(texts ...string) {
	for _, text := range texts {
		_, _ = c.Out.WriteString(text)
	}
}

// Warnf writes one line to standard error, after what has been printed so far.
func (c *Console) Warnf(format string, args ...any) {
	_ = c.Out.Flush()
	fmt.Fprintln(os.Stderr, Printable(strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", "; ")))
}

// JSON prints a value as indented JSON that is safe for a terminal.
func JSON[T any](c *Console, value T) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	c.Printf("%s\n", EscapeEncoded(text, `\u%04x`))
	return nil
}

// isUnsafe tells whether a character could control a terminal, break a line or reorder the text around it.
func isUnsafe(r rune) bool {
	return unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// EscapeEncoded escapes the unsafe characters beyond ASCII that a JSON or XML encoder has let through. escape is the
// format of one escaped character, such as `\u%04x`.
func EscapeEncoded(encoded []byte, escape string) []byte {
	var safe []byte
	for {
		i := bytes.IndexFunc(encoded, func(r rune) bool { return r > '~' && isUnsafe(r) })
		if i < 0 {
			return append(safe, encoded...)
		}
		r, size := utf8.DecodeRune(encoded[i:])
		safe = fmt.Appendf(append(safe, encoded[:i]...), escape, r)
		encoded = encoded[i+size:]
	}
}

// Printable escapes the characters and invalid bytes that could forge a line of output or control a terminal.
func Printable(text string) string {
	unsafe := func(r rune) bool { return r == utf8.RuneError || isUnsafe(r) }
	if !strings.ContainsFunc(text, func(r rune) bool { return (r < ' ' || r > '~') && unsafe(r) }) {
		return text
	}
	var escaped strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		piece := text[:size]
		if unsafe(r) {
			escaped.WriteString(strings.Trim(strconv.QuoteToASCII(piece), `"`))
		} else {
			escaped.WriteString(piece)
		}
		text = text[size:]
	}
	return escaped.String()
}

// NetworkCause returns the reason for which a connection failed, in plain words and without the addresses.
func NetworkCause(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok && !api.IsConnectionLost(err) {
		return errno
	}
	switch {
	case api.IsConnectionLost(err), errors.Is(err, net.ErrClosed):
		return errors.New("the connection was closed")
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, context.DeadlineExceeded):
		return errors.New("the connection timed out")
	}
	return err
}

// Cause returns an error without the operation and path that the os package puts before it.
func Cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
