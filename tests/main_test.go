// Package tests holds the black-box tests. They need only Go, and no root.
package tests

import (
	"os"
	"testing"

	"purser/tests/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// untilGo is a script that writes its process id to JOBID.pid, and ends once the file "go" exists.
const untilGo = `echo $$ >"$PBS_JOBID.pid"; until [ -e go ]; do sleep 0.05; done`

// quiet has the options of qsub that discard a job's output.
const quiet = "-j oe -o /dev/null "

// quietSh is quiet for accounts such as daemon, whose login shell runs nothing.
const quietSh = "-S /bin/sh -j oe -o /dev/null "

// loggedScript is a script that appends the job's name to "runs", and writes its process id to NAME.pid. It exits with
// 7 once NAME.go exists.
const loggedScript = `echo "$PBS_JOBNAME" >>runs; echo $$ >"$PBS_JOBNAME.pid"; ` +
	`until [ -e "$PBS_JOBNAME.go" ]; do sleep 0.02; done; exit 7`
