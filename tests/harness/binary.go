// Package harness drives the built binary from outside, as its users do.
package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
)

// Binary is the purser under test, once Main has built it.
var Binary string

// Main builds the binary, runs the tests, and fails if the race detector spoke in any process.
func Main(m *testing.M) int {
	dir, err := os.MkdirTemp("", "purser-test-")
	if err == nil {
		defer os.RemoveAll(dir)
		err = build(dir)
	}
	if err != nil {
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

func build(dir string) error {
	Binary = filepath.Join(dir, "purser")
	races := filepath.Join(dir, "races")
	if err := compile(Binary, ""); err != nil {
		return err
	}
	// Tests under root run commands as other users.
	for _, err := range []error{os.Chmod(dir, 0o755), os.Mkdir(races, 0o777), os.Chmod(races, 0o777),
		os.Setenv("GORACE", "atexit_sleep_ms=0 log_path="+filepath.Join(races, "race"))} {
		if err != nil {
			return err
		}
	}
	return nil
}

func compile(path, linkerFlags string) error {
	build := exec.Command("go", "build", "-trimpath", "-ldflags", linkerFlags, "-o", path)
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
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

// Release is the path of the same program under another version number.
func Release(t testing.TB, version string) string {
	t.Helper()
	path := filepath.Join(TempDir(t), "purser")
	Check(t, compile(path, "-s -w -X purser/core/system.version="+version))
	return path
}
