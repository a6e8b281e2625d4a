package datadriven

import (
	"encoding"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Command is one line of a transcript: a name, then arguments and KEY=VALUE options in any order. Its methods fail the
// test if a value cannot be read.
type Command struct {
	Name string
	Args []string

	t       testing.TB
	line    string
	options map[string]string
	// read has the options that the handler has asked for, so that a misspelt one is noticed.
	read map[string]bool
}

// Parse splits a line into a command.
func Parse(t testing.TB, line string) *Command {
	words := strings.Fields(line)
	if len(words) == 0 {
		t.Fatal("a block has an empty line")
	}
	c := &Command{
		Name:    words[0],
		t:       t,
		line:    strings.TrimSpace(line),
		options: map[string]string{},
		read:    map[string]bool{},
	}
	for _, word := range words[1:] {
		if key, value, isOption := strings.Cut(word, "="); isOption {
			c.options[key] = value
		} else {
			c.Args = append(c.Args, word)
		}
	}
	return c
}

// String returns the command's line.
func (c *Command) String() string { return c.line }

// Words returns the arguments and the options as they were written, for a handler that reads them by itself.
func (c *Command) Words() []string {
	for key := range c.options {
		c.read[key] = true
	}
	return strings.Fields(c.line)[1:]
}

// Option returns an option's value, or fallback if the command lacks the option.
func (c *Command) Option(key, fallback string) string {
	c.read[key] = true
	if value, found := c.options[key]; found {
		return value
	}
	return fallback
}

// Int returns an option as a number.
func (c *Command) Int(key string, fallback int64) int64 {
	n, err := strconv.ParseInt(c.Option(key, strconv.FormatInt(fallback, 10)), 10, 64)
	c.check(err)
	return n
}

// Bool returns an option that is true or false. It is false if the command lacks it.
func (c *Command) Bool(key string) bool {
	value, err := strconv.ParseBool(c.Option(key, "false"))
	c.check(err)
	return value
}

// List returns the items of an option that are separated by commas.
func (c *Command) List(key string) []string {
	return strings.FieldsFunc(c.Option(key, ""), func(r rune) bool { return r == ',' })
}

// Seconds reads a duration, such as 90s or 2h.
func (c *Command) Seconds(text string) int64 {
	duration, err := time.ParseDuration(text)
	c.check(err)
	return int64(duration / time.Second)
}

// Scan reads some text of the command into a value, such as a job id.
func (c *Command) Scan(text string, value encoding.TextUnmarshaler) {
	c.check(value.UnmarshalText([]byte(text)))
}

func (c *Command) check(err error) {
	if err != nil {
		c.t.Fatalf("%s: %v", c, err)
	}
}

func (c *Command) checkOptionsRead() {
	for key := range c.options {
		if !c.read[key] {
			c.t.Fatalf("%s: the command has no option %q", c, key)
		}
	}
}
