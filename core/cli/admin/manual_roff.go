package admin

import (
	"fmt"
	"strings"

	"purser/core/cli/console"
	"purser/core/platform/system"
)

// manPage renders a command's --help as a man page in roff. console.Command describes the layout that it relies on.
func manPage(page string, command console.Command) []byte {
	text := fmt.Appendf(nil, ".TH %s 1 \"\" \"Purser %s\" \"Purser\"\n", strings.ToUpper(page), system.Version())
	// Justifying and hyphenating would break up options and paths.
	text = append(text, ".ad l\n.nh\n"...)
	text = fmt.Appendf(text, ".SH NAME\n%s \\- %s\n", page, escapeRoff(command.Summary))
	text = fmt.Appendf(text, ".SH SYNOPSIS\n.nf\n%s\n.fi\n", escapeRoff(command.Usage))
	text = fmt.Appendf(text, ".SH DESCRIPTION\n%s.\n", escapeRoff(command.Summary))
	for block := range strings.SplitSeq(strings.Trim(command.Options, "\n"), "\n\n") {
		text = append(text, blockToRoff(block)...)
	}
	text = append(text, ".SH SEE ALSO\n"...)
	if page == "purser" {
		text = append(text, "Each command has a page of its own, such as\n.BR purser\\-qsub (1).\n"...)
	} else {
		text = append(text, ".BR purser (1)\nlists all commands.\n"...)
	}
	return append(text, "The manual is in /usr/share/doc/purser.\n"...)
}

// blockToRoff renders the lines between two blank lines of a help text.
func blockToRoff(block string) string {
	var heading string
	if first, rest, found := strings.Cut(block, ":\n"); found && !strings.ContainsAny(first, "\n.") {
		heading = ".SH " + escapeRoff(strings.ToUpper(first)) + "\n"
		block = rest
	}
	switch {
	case strings.HasPrefix(block, "   "):
		return heading + ".PP\n.nf\n" + escapeRoff(block) + "\n.fi\n"
	case strings.HasPrefix(block, "  "):
		return heading + listToRoff(block)
	}
	return heading + ".PP\n" + escapeRoff(block) + "\n"
}

// listToRoff renders a list of terms, such as options, each with its description.
func listToRoff(list string) string {
	var roff strings.Builder
	for line := range strings.SplitSeq(list, "\n") {
		description := line
		if !strings.HasPrefix(line, "   ") {
			var term string
			term, description, _ = strings.Cut(strings.TrimSpace(line), "  ")
			roff.WriteString(".TP\n\\fB" + escapeRoff(term) + "\\fR\n")
		}
		if description = strings.TrimSpace(description); description != "" {
			roff.WriteString(escapeRoff(description) + "\n")
		}
	}
	return roff.String()
}

// escapeRoff escapes what roff would interpret, or would replace with a typographic character.
func escapeRoff(text string) string {
	escaped := strings.NewReplacer(
		`\`, `\e`,
		"-", `\-`,
		"'", `\(aq`,
		"`", `\(ga`,
		"^", `\(ha`,
		"~", `\(ti`,
		"\n.", "\n\\&.",
	).Replace(text)
	if strings.HasPrefix(escaped, ".") {
		return `\&` + escaped
	}
	return escaped
}
