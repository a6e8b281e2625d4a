//go:build system

// Package system tests Purser against a real kernel, network, MPI and sshd. It needs root.
package system

import (
	"os"
	"testing"

	"purser/tests/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// untilGo is a script that creates the file JOBID.started, and ends once the file "go" exists.
const untilGo = `touch "$PBS_JOBID.started"; until [ -e go ]; do sleep 0.05; done`

// finished runs a script as a job, and returns both its streams.
func finished(user harness.Shell, options, script string) string {
	user.T.Helper()
	job := user.Submit("-j oe -o out.'$PBS_JOBID' "+options, script)
	user.Await(job, "C")
	return user.Run("cat out." + job)
}
