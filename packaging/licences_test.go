// Package packaging tests the scripts that build the RPM and the deb.
package packaging

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// gather runs gather-licences in a directory, and returns all that it printed.
func gather(t *testing.T, dir, arch string, variables ...string) (string, error) {
	t.Helper()
	script, err := filepath.Abs("gather-licences")
	if err != nil {
		t.Fatal(err)
	}
	command := exec.Command(script, arch)
	command.Dir = dir
	command.Env = append(command.Environ(), variables...)
	output, err := command.CombinedOutput()
	return string(output), err
}

// newProgram writes a program that links the module "always", and on arm64 also the module "arm". more has further
// files.
func newProgram(t *testing.T, more map[string]string) string {
	t.Helper()
	files := map[string]string{
		"go.mod": `module program
			go 1.24
			require example.org/always v1.0.0
			require example.org/arm v1.1.0
			replace example.org/always => ./always
			replace example.org/arm => ./arm`,
		"main.go":       `package main; import _ "example.org/always/inner/linked"; func main() {}`,
		"main_arm64.go": `package main; import _ "example.org/arm"`,

		"always/go.mod":               "module example.org/always",
		"always/LICENSE.md":           "licence of always",
		"always/NOTICE":               "notice of always",
		"always/PATENTS":              "patents of always",
		"always/inner/COPYING":        "licence of inner",
		"always/inner/linked/code.go": "package linked",
		"always/unlinked/code.go":     "package unlinked",
		"always/unlinked/LICENSE":     "licence of unlinked",

		"arm/go.mod":     "module example.org/arm",
		"arm/license.go": "package arm",
		"arm/NOTICE":     "notice of arm",
	}
	maps.Copy(files, more)
	dir := filepath.Join(t.TempDir(), "a program")
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// mustGather returns the notices, which must have each of some texts.
func mustGather(t *testing.T, dir, arch string, wanted ...string) string {
	t.Helper()
	notices, err := gather(t, dir, arch)
	if err != nil {
		t.Fatalf("%v: %s", err, notices)
	}
	for _, text := range wanted {
		if !strings.Contains(notices, text) {
			t.Errorf("the notices for %s lack %q", arch, text)
		}
	}
	return notices
}

func TestPursersNoticesCoverGoAndTheLinkedModules(t *testing.T) {
	notices := mustGather(t, "..", "amd64",
		"Go (standard library and runtime) go1.",
		"--- PATENTS ---",
		"--- src/vendor/golang.org/x/crypto/LICENSE ---",
		"\ngithub.com/hashicorp/raft v",
		"Mozilla Public License",
	)
	if strings.Contains(notices, "\ngithub.com/rogpeppe/go-internal v") {
		t.Error("the notices name a module that only tests use")
	}
}

func TestOnlyWhatIsLinkedForTheArchitectureCounts(t *testing.T) {
	dir := newProgram(t, map[string]string{"arm/LICENCE": "licence of arm"})
	notices := mustGather(t, dir, "amd64",
		"example.org/always v1.0.0", "licence of always", "notice of always", "patents of always",
		"--- inner/COPYING ---\n\nlicence of inner",
	)
	for _, unwanted := range []string{"licence of unlinked", "example.org/arm"} {
		if strings.Contains(notices, unwanted) {
			t.Errorf("the notices for amd64 have %q", unwanted)
		}
	}
	mustGather(t, dir, "arm64", "licence of always", "example.org/arm v1.1.0", "licence of arm", "notice of arm")
}

func TestAMissingLicenceFailsTheBuild(t *testing.T) {
	dir := newProgram(t, nil)
	output, err := gather(t, dir, "arm64")
	if err == nil || !strings.Contains(output, "example.org/arm v1.1.0 has no licence file") {
		t.Errorf("a module without a licence gives the error %v", err)
	}
	output, err = gather(t, dir, "amd64", "GO_LICENCE="+filepath.Join(dir, "absent"))
	if err == nil || !strings.Contains(output, "Go's licence is not at") {
		t.Errorf("Go without a licence gives the error %v", err)
	}
}
