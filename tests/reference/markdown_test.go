package reference

import (
	"path"
	"regexp"
	"strings"
)

const lineWidth = 120

func code(text string) string { return "`" + text + "`" }

// table builds a Markdown table.
type table []string

func newTable(headings ...string) table {
	var t table
	t.add(headings...)
	return append(t, strings.Repeat("|---", len(headings))+"|")
}

func (t *table) add(cells ...string) {
	row := "|"
	for _, cell := range cells {
		row += " " + strings.ReplaceAll(cell, "|", `\|`) + " |"
	}
	*t = append(*t, row)
}

func (t table) String() string { return strings.Join(t, "\n") }

// joinBlocks puts a blank line between headings, paragraphs and tables.
func joinBlocks(blocks []string) string { return strings.Join(blocks, "\n\n") }

// wrap fills a paragraph's lines. Each line after the first begins with indent.
func wrap(text, indent string) string {
	var lines []string
	line := ""
	// A word may hold code with spaces in it, which must stay on one line.
	for _, word := range regexp.MustCompile("(`[^`]*`|\\S)+").FindAllString(text, -1) {
		switch {
		case line == "":
			line = word
		case len(line)+1+len(word) > lineWidth:
			lines = append(lines, line)
			line = indent + word
		default:
			line += " " + word
		}
	}
	return strings.Join(append(lines, line), "\n")
}

// fromComment turns a comment in a shipped file into Markdown. A "quoted" value becomes code, and the path of a page
// in docs becomes a link.
func fromComment(text string) string {
	special := regexp.MustCompile("`[^`]*`" + `|"[^"]*"|docs/[a-z/-]+\.md`)
	return special.ReplaceAllStringFunc(text, func(match string) string {
		switch match[0] {
		case '`':
			return match
		case '"':
			return code(match)
		}
		name := strings.TrimPrefix(match, "docs/")
		target := "../" + name
		if path.Dir(name) == "reference" {
			target = path.Base(name)
		}
		return "[" + name + "](" + target + ")"
	})
}

// anchor returns the fragment by which a link finds a heading.
func anchor(heading string) string {
	plain := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading), "")
	return "#" + strings.ReplaceAll(plain, " ", "-")
}
