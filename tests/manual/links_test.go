package manual

import (
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestLinks(t *testing.T) {
	pages := load(t)
	anchors := map[string][]string{}
	for _, page := range pages {
		anchors[page.Path] = page.Anchors
	}
	for _, page := range pages {
		for _, link := range page.Links {
			if problem := checkLink(page.Path, link, anchors); problem != "" {
				t.Errorf("%s:%d: the link to %s is broken: %s", page.Path, link.Line, link.Target, problem)
			}
		}
	}
}

// checkLink returns what is wrong with a link on a page, or "". It does not follow links to other sites.
func checkLink(page string, link Link, anchors map[string][]string) string {
	address, err := url.Parse(link.Target)
	if err != nil {
		return err.Error()
	}
	if address.IsAbs() {
		return ""
	}
	file := page
	if address.Path != "" {
		file = path.Join(path.Dir(page), address.Path)
	}
	if _, err := os.Stat(filepath.Join(root, file)); err != nil {
		return "there is no such file"
	}
	if path.Ext(file) == ".go" && link.Code != "" && !declares(filepath.Join(root, file), link.Code) {
		return "the file does not declare " + link.Code
	}
	if address.Fragment != "" && !slices.Contains(anchors[file], address.Fragment) {
		return "there is no such heading"
	}
	return ""
}

// declares tells whether a Go file declares a name at its top level. A method is named as Type.Method.
func declares(file, name string) bool {
	source, err := os.ReadFile(file)
	if err != nil {
		return false
	}
	pattern := `(?m)^(func|type|var|const) ` + regexp.QuoteMeta(name) + `\b`
	if receiver, method, ok := strings.Cut(name, "."); ok {
		pattern = `(?m)^func \(\w+ \*?` + regexp.QuoteMeta(receiver) + `\) ` + regexp.QuoteMeta(method) + `\(`
	}
	return regexp.MustCompile(pattern).Match(source)
}

func TestTheREADMELinksToEveryPage(t *testing.T) {
	pages := load(t)
	readme := pages[0]
	for _, page := range pages[1:] {
		if !slices.ContainsFunc(readme.Links, func(link Link) bool { return link.Target == page.Path }) {
			t.Errorf("the README has no link to %s", page.Path)
		}
	}
}
