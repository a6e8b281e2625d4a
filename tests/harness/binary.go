// Package harness drives the built binary from outside, as its users do.
package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
)

// Binary is the path of the purser under test. Main sets it.
var Binary string

// Main builds the binary, runs the tests, and returns the exit status. It fails if any process reported a data
// race.
func Main(m *testing.M) int {
	dir, err := os.MkdirTemp("", "purser-test-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(dir)
	if err := setUp(dir); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	status := m.Run()
	races, _ := filepath.Glob(filepath.Join(dir, "races", "*"))
	for _, path := range races {
		report, _ := os.ReadFile(path)
		fmt.Fprintf(os.Stderr, "%s", report)
		status = 1
	}
	return status
}

// setUp fills dir with the programs that tests have on their PATH, and a directory for reports of data races.
func setUp(dir string) error {
	Binary = filepath.Join(dir, "purser")
	if err := compile(Binary, ""); err != nil {
		return err
	}
	races := filepath.Join(dir, "races")
	return errors.Join(
		installGetent(dir),
		pinGoDirectories(),
		// Tests under root run commands as other users.
		os.Chmod(dir, 0o755),
		os.Mkdir(races, 0o777),
		os.Chmod(races, 0o777),
		os.Setenv("GORACE", "atexit_sleep_ms=0 log_path="+filepath.Join(races, "race")),
	)
}

// compile builds purser, with the race detector if this test binary has it.
func compile(path, linkerFlags string) error {
	build := exec.Command("go", "build", "-trimpath", "-ldflags", linkerFlags, "-o", path)
	info, _ := debug.ReadBuildInfo()
	if slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		build.Args = append(build.Args, "-race")
	} else {
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
	}
	build.Args = append(build.Args, "purser")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, output)
	}
	return nil
}

// Release builds the same source under another version number, and returns the binary's path.
func Release(t testing.TB, version string) string {
	t.Helper()
	path := filepath.Join(TempDir(t), "purser")
	Check(t, compile(path, "-s -w -X purser/core/platform/system.version="+version))
	return path
}
