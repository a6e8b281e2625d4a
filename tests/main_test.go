// Package tests holds the black-box tests. They need only Go, and no root.
package tests

import (
	"os"
	"testing"

	"purser/tests/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// gate is a script that records its process id, and ends when the file "go" exists.
const gate = `echo $$ >"$PBS_JOBID.pid"; until [ -e go ]; do sleep 0.05; done`
