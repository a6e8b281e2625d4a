package admin

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect/pbstext"
	"purser/core/model"
)

// diffFailed is the exit status of purser config diff after an error. As with diff, 1 means that there are differences.
const diffFailed = 2

// runConfigDiff is purser config diff.
func runConfigDiff(c *console.Console, args []string) error {
	flags := console.Flags()
	asJSON := flags.Bool("json", false, "")
	operands, err := console.Operands(flags, args, "FILE")
	if err != nil {
		return err
	}
	resp, err := sendDump(operands[0], c.Client.DiffDump)
	if err == nil {
		err = printResult(c, resp, *asJSON, func() { printDiff(c, &resp) })
	}
	if err != nil {
		c.Warnf("%s: %v", c.Name, err)
		return console.Exit(diffFailed)
	}
	return failIf(len(resp.Differences) > 0)
}

func printDiff(c *console.Console, resp *api.DumpResponse) {
	printDifferences(c, resp)
	if len(resp.Differences) > 0 {
		added, changed, removed := countActions(resp.Differences)
		c.Printf("%d to add, %d to change, %d to remove.\n", added, changed, removed)
	}
	if resp.Refusal != nil {
		c.Warnf("%s: apply would be refused: %v", c.Name, resp.Refusal)
	}
}

// runConfigApply is purser config apply.
func runConfigApply(c *console.Console, args []string) error {
	flags := console.Flags()
	asJSON := flags.Bool("json", false, "")
	operands, err := console.Operands(flags, args, "FILE")
	if err != nil {
		return err
	}
	resp, err := sendDump(operands[0], c.Client.ApplyDump)
	if err != nil {
		return err
	}
	return printResult(c, resp, *asJSON, func() {
		printDifferences(c, &resp)
		switch {
		case !resp.Applied:
			c.Printf("Nothing to change.\n")
		case len(resp.Differences) == 0:
			// The first answer was lost, and the client asked again.
			c.Printf("The file was applied; purser changes shows what changed.\n")
		default:
			added, changed, removed := countActions(resp.Differences)
			c.Printf("%d added, %d changed, %d removed.\n", added, changed, removed)
		}
	})
}

// sendDump reads a dump from a file, or from standard input if the path is "-", and sends it to the head.
func sendDump(path string, send func(api.DumpRequest) (api.DumpResponse, error)) (api.DumpResponse, error) {
	name := path
	if path == "-" {
		name = "standard input"
	}
	text, err := readDump(path)
	if err != nil {
		return api.DumpResponse{}, fmt.Errorf("%s: %w", name, console.Cause(err))
	}
	// JSON carries only UTF-8, so the head could not tell which line has other bytes. They may stand in a comment.
	statements, err := pbstext.ReadQmgr(text)
	if err != nil {
		return api.DumpResponse{}, fmt.Errorf("%s: %w", name, err)
	}
	for _, s := range statements {
		if errors.Is(s.Err, pbstext.ErrNotUTF8) {
			return api.DumpResponse{}, fmt.Errorf("%s:%d: %w", name, s.Number, s.Err)
		}
	}
	return send(api.DumpRequest{File: strings.ToValidUTF8(name, "?"), Text: strings.ToValidUTF8(string(text), "?")})
}

func readDump(path string) ([]byte, error) {
	input := os.Stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		input = file
	}
	text, err := io.ReadAll(io.LimitReader(input, api.MaxDumpSize+1))
	if len(text) > api.MaxDumpSize {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", api.MaxDumpSize>>20)
	}
	return text, err
}

func countActions(differences []api.ObjectDifference) (added, changed, removed int) {
	counts := map[api.DumpAction]int{}
	for _, difference := range differences {
		counts[difference.Action]++
	}
	return counts[api.AddObject], counts[api.ChangeObject], counts[api.RemoveObject]
}

// printDifferences prints the notices, and then each object that differs with its attributes.
func printDifferences(c *console.Console, resp *api.DumpResponse) {
	for _, notice := range resp.Notices {
		c.Warnf("%s: %s", c.Name, notice)
	}
	for _, group := range api.GroupDifferences(resp.Differences) {
		subject := string(group.Kind)
		if group.Kind != model.ServerKind {
			subject += " " + group.Name
		}
		c.Printf("%s %s\n", group.Action, console.Printable(subject))
		for _, attribute := range group.Attributes {
			for _, line := range describeAttribute(attribute) {
				c.Printf("    %s\n", console.Printable(line))
			}
		}
	}
}

// describeAttribute returns the lines about one setting. Of a long list, it shows only the items that come and go.
func describeAttribute(a api.AttributeDifference) (lines []string) {
	const longList = 8
	switch {
	case a.From == "":
		return []string{a.Name + " = " + a.To}
	case a.To == "":
		return []string{fmt.Sprintf("unset %s (was %s)", a.Name, a.From)}
	}
	from := strings.Split(a.From, ",")
	to := strings.Split(a.To, ",")
	if len(from) > longList {
		for _, item := range missingFrom(to, from) {
			lines = append(lines, a.Name+" -= "+item)
		}
		for _, item := range missingFrom(from, to) {
			lines = append(lines, a.Name+" += "+item)
		}
	}
	if lines == nil {
		return []string{fmt.Sprintf("%s = %s (was %s)", a.Name, a.To, a.From)}
	}
	return lines
}

// missingFrom returns the items that a list lacks.
func missingFrom(list, items []string) []string {
	sorted := slices.Sorted(slices.Values(list))
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool {
		_, found := slices.BinarySearch(sorted, item)
		return found
	})
}
