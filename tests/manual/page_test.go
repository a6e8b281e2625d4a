package manual

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

// parseGuide parses a guide in which ”' stands for a fence.
func parseGuide(text string) Page {
	return Parse("docs/user/page.md", []byte(strings.ReplaceAll(text, "'''", "```")))
}

func TestAPageBecomesSteps(t *testing.T) {
	page := parseGuide(`# Use ` + "`qsub -I`" + `, twice

<!-- sandbox: --nodes 1 -->
<!-- file: a.pbs -->
'''bash
true
'''
<!-- run:
? qstat
-->
'''console
# qmgr -c \
    'p s'
# Create queues.
head$ qsub a.pbs
'''
See [this](other.md#top).

## Use qsub -I, twice
`)
	want := Page{
		Path:    "docs/user/page.md",
		Anchors: []string{"use-qsub--i-twice", "use-qsub--i-twice-1"},
		Links:   []Link{{Line: 17, Target: "other.md#top"}},
		Sections: []Section{{Line: 3, Options: "--nodes 1", Steps: []Step{
			{Line: 6, File: "a.pbs", Text: "true\n"},
			{Line: 9, Prompt: "?", Command: "qstat"},
			{Line: 12, Prompt: "#", Command: "qmgr -c \\\n    'p s'", Want: []string{"# Create queues."}},
			{Line: 15, Prompt: "head$", Command: "qsub a.pbs"},
		}}},
	}
	if !reflect.DeepEqual(page, want) {
		t.Errorf("got  %+v\nwant %+v", page, want)
	}
}

func TestAnExampleThatWouldNotRunIsAFault(t *testing.T) {
	for text, want := range map[string]string{
		"Run:\n\n    qsub a.pbs\n":                       "indented",
		"<!-- sandbox -->\n'''sh\nqsub\n'''\n":           "must be console",
		"'''console\n$ qsub\n'''\n":                      "no sandbox comment",
		"<!-- sandbox -->\n'''console\nqsub\n'''\n":      "does not begin with a prompt",
		"<!-- sandbx: --nodes 1 -->\n":                   "no comment",
		"<!-- sandbox -->\n<!-- file: forgotten -->\n":   "no block follows",
		"<!-- sandbox --> <!-- file: same-line.sh -->\n": "text follows",
	} {
		faults := parseGuide(text).Faults
		if !slices.ContainsFunc(faults, func(fault string) bool { return strings.Contains(fault, want) }) {
			t.Errorf("%q has the faults %q, and none says %q", text, faults, want)
		}
	}
}

func TestOutputMatchesOnlyWhatTheManualShows(t *testing.T) {
	for _, c := range []struct {
		shown, output string
		matches       bool
	}{
		{"", "", true},
		{"", "warning\n", false},
		{"0.head", "0.head\n", true},
		{"0.head", "10.head\n", false},
		{"0.head", "0xhead\n", false},
		{"0.head", "0.head\nmore\n", false},
		{"a\n\nb", "a\nb\n", false},
		{"0.head  alice  R", " 0.head j.doe R \n", true},
		{"0.head  alice  R", "0.head j.doe Q\n", false},
		{"until Sat Dec 26 07:31:29 2026, on n1", "until Mon Mar  2 23:00:00 2031, on n1\n", true},
		{"until Sat Dec 26 07:31:29 2026, on n1", "until unknown, on n1\n", false},
		{"a ... z\n...\nend", "a b c z\n1\n2\nend\n", true},
		{"a ... z\n...\nend", "a b c z\n1\n2\n", false},
	} {
		if got := Matches(strings.Split(c.shown, "\n"), c.output); got != c.matches {
			t.Errorf("%q against %q: got %v", c.shown, c.output, got)
		}
	}
}

func TestABrokenLinkIsFound(t *testing.T) {
	anchors := map[string][]string{"README.md": {"limits"}}
	for target, want := range map[string]string{
		"../README.md#limits":  "",
		"../etc/purser.toml":   "",
		"https://example.org/": "",
		"../README.md#limit":   "there is no such heading",
		"README.md":            "there is no such file",
	} {
		if got := checkLink("docs/page.md", Link{Target: target}, anchors); got != want {
			t.Errorf("%s: got %q, want %q", target, got, want)
		}
	}
}

func TestALinkToCodeMustNameWhatTheFileDeclares(t *testing.T) {
	for name, declared := range map[string]bool{
		"Load": true, "Page": true, "directive": true, "parser.visit": true,
		"Unload": false, "visit": false, "Page.visit": false,
	} {
		page := Parse("README.md", []byte("[`"+name+"`](tests/manual/page.go)"))
		if problem := checkLink(page.Path, page.Links[0], nil); (problem == "") != declared {
			t.Errorf("%s: got %q", name, problem)
		}
	}
}
