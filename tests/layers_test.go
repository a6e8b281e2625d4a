package tests

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"purser/tests/harness"
)

// rows lists the folders of core. Each may import only itself and the rows above it.
var rows = [][]string{
	{"platform"},
	{"model"},
	{"config"},
	{"api"},
	{"dialect"},
	{"protocol"},
	{"state"},
	{"sched"},
	{"admit"},
	{"store"},
	{"head"},
	{"sim", "migrate", "sandbox"},
	{"cli"},
}

func rowOf(name string) int {
	return slices.IndexFunc(rows, func(row []string) bool { return slices.Contains(row, name) })
}

// folder gives the folder of core, or the other top-level directory, that a package is in.
func folder(path string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(path, "purser/"), "core/"), "/")
	return name
}

func mayImport(from, to string) bool {
	switch {
	case from == to || from == "purser" || from == "tests":
		return true
	case from == "lua":
		return to == "model" || to == "platform"
	case to == "lua":
		return from == "agent" || rowOf(from) >= rowOf("admit")
	case rowOf(to) < 0:
		return false
	case from == "agent":
		return rowOf(to) <= rowOf("protocol")
	}
	return rowOf(to) < rowOf(from)
}

func TestLayers(t *testing.T) {
	output, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "purser/...").Output()
	harness.Check(t, err)
	for line := range strings.Lines(string(output)) {
		paths := strings.Fields(line)
		for _, dependency := range paths[1:] {
			if strings.HasPrefix(dependency, "purser/") && !mayImport(folder(paths[0]), folder(dependency)) {
				t.Errorf("%s depends on %s", paths[0], dependency)
			}
			if strings.HasSuffix(dependency, "gopsutil/v3/cpu") ||
				strings.HasSuffix(dependency, "gopsutil/v3/process") {
				t.Errorf("%s depends on %s, which reads /proc whenever any command starts", paths[0], dependency)
			}
		}
	}
}
