package pbs

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect/pbstext"
	"purser/core/model"
)

// torqueStyle is how TORQUE's commands behave.
var torqueStyle = style{
	name: model.Torque,

	isCommand: torqueIsCommand,
	finishQsub: func(q *pbstext.Qsub) {
		if q.Foreground {
			q.Warn("-f has no effect: the loss of any node ends or requeues a job")
		}
	},

	qstatConflicts: []conflict{{"fx", "airnsGMRl"}},
	qstatFormatter: torqueQstatFormatter,
	printJob:       (*qstatCall).printTorqueRow,
	printWideJob: func(s *qstatCall, job *api.JobStatus) {
		s.printTorqueWideRow(job, (*qstatCall).printTorqueColumns)
	},
	printServer:      (*qstatCall).printTorqueServer,
	printQueueCounts: (*qstatCall).printTorqueQueueCounts,
	queueLimitsHeader: "Queue            Memory CPU Time Walltime Node  Run Que Lm  State\n" +
		"---------------- ------ -------- -------- ----  --- --- --  -----\n",
	queueLimitsRow: "%-16s %6s %8s %8s %5s %3d %3d %2s   %s %s\n",

	adjustQselectQuery: func(_ letters, query *api.JobQuery) { query.Members = true },

	qorderError: func(c *console.Console, _ []string, err error) error { return wrapError(c, err) },
}

// torqueIsCommand keeps "qsub -- job.pbs" working as in TORQUE, which has no commands after --. A relative path is
// therefore a script, unless it names a compiled program. A word that names no file is a command if it is on PATH.
func torqueIsCommand(word string) bool {
	if filepath.IsAbs(word) {
		return true
	}
	if info, err := os.Stat(word); err == nil && !info.IsDir() {
		return info.Mode().IsRegular() && isCompiled(word)
	}
	_, err := exec.LookPath(word)
	return err == nil
}

// isCompiled tells whether a file begins as an ELF program does.
func isCompiled(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var magic [4]byte
	_, err = io.ReadFull(file, magic[:])
	return err == nil && string(magic[:]) == "\x7fELF"
}

func torqueQstatFormatter(s *qstatCall, kind objectKind) formatter {
	switch {
	case s.has("x"):
		return &xmlFormatter{Console: s.Console, kind: kind.xmlElement, key: kind.xmlKey, declared: true}
	case s.has("f"):
		return textFormatter{Console: s.Console, unwrapped: s.has("1w")}
	}
	return nil
}
