package pbs

import (
	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect"
	"purser/core/dialect/pbstext"
	"purser/core/model"
)

// style holds what differs between dialects in how the commands read options and lay out tables. Names, messages and
// exit statuses are in dialect.Table. To add a dialect, define its style in a file of its own and list it in styles.
//
// A field must be set unless it is a bool, or its comment says what nil means.
type style struct {
	name model.Dialect

	// isCommand tells whether a single word after qsub's -- is a command to run, and not a script.
	isCommand func(word string) bool
	// finishQsub adds the dialect's own choices and warnings to the options that qsub has read.
	finishQsub func(*pbstext.Qsub)

	// qstatConflicts has the options of qstat that exclude each other, beyond those that do in every dialect.
	qstatConflicts []conflict
	// qstatFormatter returns the formatter for options other than -F, or nil if they ask for a table.
	qstatFormatter func(*qstatCall, objectKind) formatter
	// adjustQstatQuery says which finished jobs and arrays qstat asks for. It is nil if the API's defaults apply.
	adjustQstatQuery func(letters, *api.JobQuery)
	// printJob prints a row of qstat's default table, after the header if it is the first.
	printJob func(*qstatCall, *api.JobStatus)
	// printWideJob does the same for the table of qstat -a.
	printWideJob func(*qstatCall, *api.JobStatus)
	// printWideFooter ends that table, given the last line of the server's answer. It is nil if there is no footer.
	printWideFooter func(*qstatCall, api.JobLine)
	// printServer prints the table of qstat -B.
	printServer func(*qstatCall, *api.ServerStatus)
	// printQueueCounts prints the table of qstat -Q.
	printQueueCounts func(*qstatCall, []api.QueueStatus)
	// queueLimitsHeader is the header of qstat -q, with the rule under it.
	queueLimitsHeader string
	// queueLimitsRow is the format of a row of qstat -q.
	queueLimitsRow string

	// adjustQselectQuery says which finished jobs and members of arrays qselect asks for.
	adjustQselectQuery func(letters, *api.JobQuery)

	// qorderError returns the result of qorder when the server has refused to exchange two jobs.
	qorderError func(c *console.Console, jobs []string, err error) error

	// pbsnodesNeedsOperand is true if pbsnodes shows all nodes only with -a or -l.
	pbsnodesNeedsOperand bool
	// pbsnodesListsNotes is true if pbsnodes -l shows the nodes' notes even without -n.
	pbsnodesListsNotes bool
}

// styles lists the style of every dialect.
var styles = []*style{&torqueStyle, &openPBSStyle, &cplantStyle}

// styleOf returns the style of the dialect in which a command runs. Look it up where it is needed, because an option
// or the server's first answer can change the dialect.
func styleOf(c *console.Console) *style {
	name := c.Client.Dialect()
	for _, style := range styles {
		if style.name == name {
			return style
		}
	}
	return &torqueStyle
}

// tableOf is like styleOf, for the dialect's table.
func tableOf(c *console.Console) *dialect.Table { return dialect.Of(c.Client.Dialect()) }
