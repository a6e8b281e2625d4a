package reference

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"purser/core/cli/console"
	"purser/core/cli/maui"
	"purser/core/cli/pbs"
	"purser/tests/harness"
)

// commandParts asks the binary for its help, because some commands are defined in package main.
func commandParts(t *testing.T) parts {
	pbsNames := commandNames(pbs.Commands())
	mauiNames := commandNames(maui.Commands())
	isLinked := func(name string) bool { return slices.Contains(pbsNames, name) || slices.Contains(mauiNames, name) }
	ownNames := slices.DeleteFunc(allCommandNames(t), isLinked)

	p := parts{"overview": helpBlock(runPurser(t, "--help"))}
	p["pbsIndex"], p["pbsHelp"] = describeCommands(t, "", pbsNames)
	p["ownIndex"], p["ownHelp"] = describeCommands(t, "purser ", ownNames)
	p["mauiIndex"], p["mauiHelp"] = describeCommands(t, "", mauiNames)
	return p
}

func commandNames(commands []console.Command) (names []string) {
	for _, command := range commands {
		names = append(names, command.Name)
	}
	return names
}

// allCommandNames lists the commands that have a man page.
func allCommandNames(t *testing.T) (names []string) {
	dir := t.TempDir()
	runPurser(t, "manual", dir)
	files, err := os.ReadDir(dir)
	harness.Check(t, err)
	for _, file := range files {
		if name, isCommand := strings.CutPrefix(file.Name(), "purser-"); isCommand {
			names = append(names, strings.TrimSuffix(name, ".1"))
		}
	}
	return names
}

// describeCommands returns an index of some commands, and a section with the help of each. prefix is what users type
// before a command's name.
func describeCommands(t *testing.T, prefix string, names []string) (index, sections string) {
	rows := newTable("Command", "What it does")
	var blocks []string
	for _, name := range slices.Sorted(slices.Values(names)) {
		help := runPurser(t, name, "--help")
		title := prefix + name
		rows.add("["+code(title)+"]("+anchor(title)+")", summaryOf(help))
		blocks = append(blocks, "### "+title, helpBlock(help))
	}
	return rows.String(), joinBlocks(blocks)
}

// summaryOf returns the line that follows the usage in a command's help.
func summaryOf(help string) string {
	_, rest, _ := strings.Cut(help, "\n\n")
	summary, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSuffix(summary, ".")
}

func helpBlock(help string) string { return "```text\n" + strings.TrimRight(help, "\n") + "\n```" }

func runPurser(t *testing.T, args ...string) string {
	command := exec.Command(harness.Binary, args...)
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command.Args, err, output)
	}
	return string(output)
}
