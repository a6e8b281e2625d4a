package admin

import (
	"fmt"
	"slices"
	"strings"

	"purser/core/cli/console"
	"purser/core/migrate"
	"purser/core/model"
)

// importResult is what purser import prints.
type importResult struct {
	Applied bool           `json:"applied"`
	Items   []migrate.Item `json:"settings"`
	// Scheduler has the lines that change in the [scheduler] table of purser.toml.
	Scheduler []string `json:"scheduler"`
	Notes     []string `json:"notes,omitempty"`
}

func newImportResult(plan *migrate.Plan, before *migrate.Site, applied bool) importResult {
	result := importResult{
		Applied:   applied,
		Items:     append([]migrate.Item{}, plan.Items...),
		Scheduler: []string{},
		Notes:     plan.Notes,
	}
	for _, setting := range plan.Scheduler.SettingsNotIn(&before.Scheduler) {
		result.Scheduler = append(result.Scheduler, setting.Key[1:].String()+" = "+setting.Value)
	}
	return result
}

// nameItem returns an imported setting, after the place where it was found.
func nameItem(item migrate.Item) string {
	if item.Nodes == nil {
		return item.Place() + ": " + item.Setting
	}
	nodes := slices.Compact(slices.Sorted(slices.Values(item.Nodes)))
	return item.Place() + ": node " + model.NameRanges(nodes) + " " + item.Setting
}

// describeItem is like nameItem, but adds what becomes of the setting, on the same line.
func describeItem(item migrate.Item) string {
	if item.Detail == "" {
		return nameItem(item)
	}
	return nameItem(item) + "  =>  " + item.Detail
}

func (r importResult) print(c *console.Console) {
	var counts []string
	for _, verdict := range []migrate.Verdict{migrate.Carried, migrate.NotNeeded, migrate.Unsupported} {
		var lines []string
		count := 0
		for _, item := range r.Items {
			if item.Verdict == verdict {
				count++
				lines = append(lines, nameItem(item))
				lines = append(lines, fillLines(item.Detail, detailIndent, detailIndent)...)
			}
		}
		title := strings.ToUpper(string(verdict[:1])) + string(verdict[1:])
		printImportSection(c, title, lines)
		counts = append(counts, fmt.Sprintf("%d %s", count, verdict))
	}
	var dropped []string
	for _, item := range r.Items {
		if item.Restricts {
			dropped = append(dropped, nameItem(item))
		}
	}
	printImportSection(c, "These unsupported settings may restrict access or placement", dropped)
	printImportSection(c, "Changes to [scheduler] in purser.toml", r.Scheduler)
	var notes []string
	for _, note := range r.Notes {
		notes = append(notes, fillLines(note, "- ", "  ")...)
	}
	printImportSection(c, "Notes", notes)
	c.Printf("%s. ", strings.Join(counts, ", "))
	switch {
	case r.Applied:
		c.Printf("The settings are imported.\n")
	case len(dropped) > 0:
		c.Printf("Nothing has changed.\nCorrect or replace the restrictions listed above. " +
			"To import without them, add --apply --force.\n")
	default:
		c.Printf("Nothing has changed. To import, add --apply.\n")
	}
}

const (
	// planWidth is the number of columns to which the plan's explanations are filled.
	planWidth = 96
	// detailIndent sets an explanation off from its setting.
	detailIndent = "    "
)

// fillLines breaks text at spaces into lines of about planWidth. The first line begins with first, and the others
// with rest.
func fillLines(text, first, rest string) (lines []string) {
	for word := range strings.FieldsSeq(text) {
		last := len(lines) - 1
		switch {
		case last < 0:
			lines = append(lines, first+word)
		case len(lines[last])+1+len(word) > planWidth:
			lines = append(lines, rest+word)
		default:
			lines[last] += " " + word
		}
	}
	return lines
}

// printImportSection prints some lines under a title, unless there are none.
func printImportSection(c *console.Console, title string, lines []string) {
	if len(lines) == 0 {
		return
	}
	c.Printf("%s\n", title)
	for _, line := range lines {
		c.Printf("  %s\n", console.Printable(line))
	}
	c.Printf("\n")
}
