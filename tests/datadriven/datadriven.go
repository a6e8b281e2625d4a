// Package datadriven runs transcripts: text files of commands, each followed by the output that it must give.
//
// A file is made of blocks, with a blank line between them. A block has comments (#) and commands, one to a line. If
// the commands print anything, a line of "----" and their output follow.
//
// To add a test, write the commands, run "go test -run TestTranscripts -update" in the package, and review the diff.
package datadriven

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the transcripts with the output that they now give")

const separator = "\n----\n"

// Handler runs one command, and returns the lines that it prints.
type Handler func(command *Command) []string

// Run runs each file that matches a pattern as a subtest, with a new handler.
func Run(t *testing.T, pattern string, newHandler func(t *testing.T) Handler) {
	paths, err := filepath.Glob(pattern)
	if err != nil {
		t.Fatal(err)
	}
	if len(paths) == 0 {
		t.Fatalf("no transcript matches %s", pattern)
	}
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
		t.Run(name, func(t *testing.T) { runFile(t, path, newHandler(t)) })
	}
}

func runFile(t *testing.T, path string, handler Handler) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	blocks := strings.Split(strings.TrimSpace(string(text)), "\n\n")
	line := 1
	for i, want := range blocks {
		blocks[i] = runBlock(t, want, handler)
		if blocks[i] != want && !*update {
			t.Fatalf("%s:%d: want\n%s\n\ngot\n%s", path, line, want, blocks[i])
		}
		line += strings.Count(want, "\n") + 2
	}
	if !*update {
		return
	}
	if err := os.WriteFile(path, []byte(strings.Join(blocks, "\n\n")+"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
}

// runBlock runs the commands of a block, and returns the block with the output that they gave.
func runBlock(t *testing.T, block string, handler Handler) string {
	input, _, _ := strings.Cut(block, separator)
	var output []string
	for line := range strings.Lines(input) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		command := Parse(t, line)
		output = append(output, handler(command)...)
		command.checkOptionsRead()
	}
	if len(output) == 0 {
		return input
	}
	return input + separator + strings.Join(output, "\n")
}
