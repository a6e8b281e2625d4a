package pbs

import (
	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect/pbstext"
	"purser/core/model"
)

// openPBSStyle is how OpenPBS's commands behave.
var openPBSStyle = style{
	name: model.OpenPBS,

	isCommand: func(string) bool { return true },
	finishQsub: func(q *pbstext.Qsub) {
		q.Naming = model.Dotted
		q.WaitIfUnrunnable = true
	},

	qstatConflicts: []conflict{{"F", "ainrsGMT"}, {"x", "QB"}, {"p", "f" + wideLetters}},
	qstatFormatter: openPBSQstatFormatter,
	adjustQstatQuery: func(given letters, query *api.JobQuery) {
		query.Arrays = !given.has("J")
		query.Finished = pick(given.has("Hx"), api.AllFinished, api.NoFinished)
	},
	printJob:         (*qstatCall).printOpenPBSRow,
	printWideJob:     (*qstatCall).printOpenPBSWideRow,
	printServer:      (*qstatCall).printOpenPBSServer,
	printQueueCounts: (*qstatCall).printOpenPBSQueueCounts,
	queueLimitsHeader: "Queue            Memory CPU Time Walltime Node   Run   Que   Lm  State\n" +
		"---------------- ------ -------- -------- ---- ----- ----- ----  -----\n",
	queueLimitsRow: "%-16s %6s %8s %8s %4s %5d %5d %4s   %s %s\n",

	adjustQselectQuery: func(given letters, query *api.JobQuery) {
		query.Members = given.has("T")
		query.Finished = pick(given.has("Hx"), api.AllFinished, api.NoFinished)
	},

	qorderError: openPBSQorderError,

	pbsnodesNeedsOperand: true,
	pbsnodesListsNotes:   true,
}

// openPBSQstatFormatter lets an option that asks for the wide table win over -f.
func openPBSQstatFormatter(s *qstatCall, _ objectKind) formatter {
	if s.has("f") && !s.has("ainrsuGMT") {
		return textFormatter{Console: s.Console, unwrapped: s.has("1w")}
	}
	return nil
}

// openPBSQorderError names both jobs, since the refusal may be about either.
func openPBSQorderError(c *console.Console, jobs []string, err error) error {
	failed := failures{Console: c}
	failed.addOperand(fullID(c, jobs[0])+" or "+fullID(c, jobs[1]), err)
	return failed.last
}
