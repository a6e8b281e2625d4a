//go:build system

package system

import (
	"testing"

	"purser/tests/harness"
	"purser/tests/manual"
)

// TestManualExamples runs the pages of the manual whose examples need more than Go, such as MPI.
func TestManualExamples(t *testing.T) {
	pages, err := manual.Load("../..")
	harness.Check(t, err)
	for _, page := range pages {
		if page.System {
			manual.RunInSandboxes(t, "../..", page)
		}
	}
}
