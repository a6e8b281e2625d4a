package manual

import (
	"regexp"
	"strings"
)

// Step is either a file to write, or a command with the output that the manual shows for it.
type Step struct {
	Line int

	// File is the name of the file, and Text its contents.
	File string
	Text string

	// Prompt is "$" for a user, "#" for an administrator, or "?" for a hidden command that waits. A host's name may
	// come before the sign.
	Prompt  string
	Command string
	Want    []string

	// Terminal is set if the command runs on a terminal. Typed then has the commands that are typed into it.
	Terminal bool
	Typed    []Step
}

// readingCommand matches the commands that change nothing, and so can be repeated.
var readingCommand = regexp.MustCompile(`^(qstat|qselect|cat|ls|grep|head|tail|sort|pbsnodes -[la]\w*|showq|` +
	`checkjob|checknode|showstart|showres|diagnose|tracejob|pbs_rstat|pingd|journalctl|systemctl status|` +
	`purser (why|report|doctor|hook list))( |$)|^purser heads( \||$)`)

// repeats tells whether the command is run again until its output is right. That is how an example waits for a job.
func (s Step) repeats() bool {
	return strings.HasSuffix(s.Prompt, "?") || readingCommand.MatchString(s.Command)
}

// showsMessage tells whether the manual shows any of the command's output. Only then may the command fail.
func (s Step) showsMessage() bool {
	return strings.Trim(strings.Join(s.Want, ""), ". ") != ""
}
