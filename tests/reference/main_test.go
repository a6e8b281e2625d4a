// Package reference generates pages of docs/reference from the code, and checks that they are up to date.
//
// Each page has its prose in templates/NAME.md.tmpl, and a function here that returns the parts that come from the
// code. To write the pages, run:
//
//	go test ./tests/reference -update
package reference

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"text/template"

	"purser/tests/harness"
)

const (
	root          = "../.."
	updateCommand = "go test ./tests/reference -update"
)

var update = flag.Bool("update", false, "write the pages in docs/reference")

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// parts has the Markdown that a template inserts, by name.
type parts map[string]string

// page is one generated page.
type page struct {
	name string
	// source says what the page is generated from, apart from its template.
	source   string
	generate func(*testing.T) parts
}

var pages = []page{
	{"commands", "each command's --help", commandParts},
	{"job-attributes", "the tables in core/dialect", jobAttributeParts},
	{"server-attributes", "the tables in core/dialect", serverAttributeParts},
	{"configuration", configurationFile, configurationParts},
	{"lua", annotationsFile, luaParts},
	{"exit-codes", "the tables in core/dialect", exitCodeParts},
}

func (p page) render(t *testing.T) string {
	file := "tests/reference/templates/" + p.name + ".md.tmpl"
	layout, err := template.New(p.name).Option("missingkey=error").Parse(readFile(t, file))
	harness.Check(t, err)
	var text strings.Builder
	fmt.Fprintf(&text, "<!-- Generated from %s and %s.\n", p.source, file)
	fmt.Fprintf(&text, "     Do not edit this page. Edit those, and run: %s -->\n\n", updateCommand)
	harness.Check(t, layout.Execute(&text, p.generate(t)))
	return text.String()
}

func TestThePagesAreUpToDate(t *testing.T) {
	for _, p := range pages {
		t.Run(p.name, func(t *testing.T) {
			want := p.render(t)
			if t.Failed() {
				return
			}
			file := "docs/reference/" + p.name + ".md"
			if *update {
				harness.Check(t, os.WriteFile(filepath.Join(root, file), []byte(want), 0o644))
				return
			}
			if got := readFile(t, file); got != want {
				difference := firstDifference(got, want)
				t.Errorf("%s is out of date. To update it, run: %s\n%s", file, updateCommand, difference)
			}
		})
	}
}

// firstDifference shows the first line in which two different texts differ.
func firstDifference(got, want string) string {
	const end = "(the end of the page)"
	gotLines := append(strings.Split(got, "\n"), end)
	wantLines := append(strings.Split(want, "\n"), end)
	i := 0
	for gotLines[i] == wantLines[i] {
		i++
	}
	return fmt.Sprintf("line %d is:    %s\nit should be: %s", i+1, gotLines[i], wantLines[i])
}

// readFile reads a file by its path from the repository's root.
func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, path))
	harness.Check(t, err)
	return string(text)
}
