package manual

import (
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"purser/tests/harness"
)

const root = "../.."

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func load(t *testing.T) []Page {
	t.Helper()
	pages, err := Load(root)
	harness.Check(t, err)
	return pages
}

func TestExamples(t *testing.T) {
	for _, page := range load(t) {
		if !page.System {
			RunInSandboxes(t, root, page)
		}
	}
}

func TestEveryExampleInTheGuidesIsRun(t *testing.T) {
	for _, page := range load(t) {
		for _, fault := range page.Faults {
			t.Error(fault)
		}
		for _, section := range page.Sections {
			for i, step := range section.Steps {
				if step.File != "" && !isUsed(step.File, section.Steps[i+1:]) {
					t.Errorf("%s:%d: no later step uses %s", page.Path, step.Line, step.File)
				}
			}
		}
	}
}

// isUsed tells whether a later step names a file or its directory. The daemons read those in /etc by themselves.
func isUsed(file string, later []Step) bool {
	name := path.Base(file)
	dir, _, _ := strings.Cut(strings.TrimPrefix(file, "/home/alice/"), "/")
	return strings.HasPrefix(file, "/etc/") || slices.ContainsFunc(later, func(step Step) bool {
		text := step.Command + "\n" + step.Text
		return strings.Contains(text, name) || dir != "" && strings.Contains(text, dir)
	})
}
