package tests

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"purser/tests/harness"
)

// rows is the packages of core. Each may import only its own subpackages and the rows above it.
var rows = [][]string{
	{"sorted", "resource", "system"},
	{"model"},
	{"config", "users", "pbstext"},
	{"api"},
	{"link", "stream", "carry"},
	{"ledger"},
	{"state"},
	{"sched", "dispatch"},
	{"store", "history"},
	{"query", "web"},
	{"admit", "archive", "backup", "monitor"},
	{"migrate", "sim"},
	{"server"},
	{"sandbox"},
	{"cli"},
}

func rowOf(name string) int {
	return slices.IndexFunc(rows, func(row []string) bool { return slices.Contains(row, name) })
}

// unit is a package of core with its subpackages, or another top-level directory.
func unit(path string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(path, "purser/"), "core/"), "/")
	return name
}

func mayImport(from, to string) bool {
	switch from {
	case to, "purser", "tests":
		return true
	case "lua":
		return to == "resource" || to == "model"
	case "agent":
		return to == "lua" || rowOf(to) >= 0 && rowOf(to) <= rowOf("stream")
	}
	return to == "lua" && rowOf(from) >= rowOf("admit") || rowOf(to) >= 0 && rowOf(to) < rowOf(from)
}

func TestLayers(t *testing.T) {
	output, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "purser/...").Output()
	harness.Check(t, err)
	for line := range strings.Lines(string(output)) {
		paths := strings.Fields(line)
		for _, dependency := range paths[1:] {
			if strings.HasPrefix(dependency, "purser/") && !mayImport(unit(paths[0]), unit(dependency)) {
				t.Errorf("%s depends on %s", paths[0], dependency)
			}
			if strings.HasSuffix(dependency, "gopsutil/v3/cpu") || strings.HasSuffix(dependency, "gopsutil/v3/process") {
				t.Errorf("%s depends on %s, which reads /proc whenever any command starts", paths[0], dependency)
			}
		}
	}
}
