package manual

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// Page is one Markdown file of the manual.
type Page struct {
	// Path is relative to the root of the repository.
	Path string
	// System is set if the examples need programs that only make test-system installs.
	System   bool
	Sections []Section
	Links    []Link
	// Anchors has the fragment that links to each heading.
	Anchors []string
	// Faults lists the blocks and comments that are not in a form that the tests can run.
	Faults []string
}

// Section is a series of examples that run on one cluster.
type Section struct {
	Line int
	// Hosts is set if the examples run on hosts with systemd. Otherwise they run in a sandbox.
	Hosts bool
	// Options is the text after the colon in the section's comment. For a sandbox, those are its options.
	Options string
	Steps   []Step
}

// Link is a link or an image.
type Link struct {
	Line   int
	Target string
	// Code is the link's text if that is written as code, and otherwise "".
	Code string
}

// Load reads the README and every page under docs.
func Load(root string) ([]Page, error) {
	paths := []string{"README.md"}
	err := fs.WalkDir(os.DirFS(root), "docs", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".md") {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	var pages []Page
	for _, path := range paths {
		source, err := os.ReadFile(filepath.Join(root, path))
		if err != nil {
			return nil, err
		}
		pages = append(pages, Parse(path, source))
	}
	return pages, nil
}

// Parse reads one page.
func Parse(path string, source []byte) Page {
	p := parser{page: Page{Path: path}, source: source}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	// The function returns no error, so neither does Walk.
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if entering {
			p.visit(node)
		}
		return ast.WalkContinue, nil
	})
	if p.file != "" || p.terminal {
		p.fault("no block follows the last comment")
	}
	return p.page
}

// parser builds a Page from the nodes of its syntax tree, which it visits in the order of the text.
type parser struct {
	page   Page
	source []byte
	// line is where the current block begins.
	line int
	// file and terminal hold what a comment has said about the next block.
	file     string
	terminal bool
}

func (p *parser) visit(node ast.Node) {
	if node.Type() == ast.TypeBlock && node.Lines().Len() > 0 {
		p.line = 1 + bytes.Count(p.source[:node.Lines().At(0).Start], []byte("\n"))
	}
	switch node := node.(type) {
	case *ast.Heading:
		p.addAnchor(p.textOf(node))
	case *ast.Link:
		p.page.Links = append(p.page.Links, Link{p.line, string(node.Destination), p.codeOf(node)})
	case *ast.Image:
		p.page.Links = append(p.page.Links, Link{Line: p.line, Target: string(node.Destination)})
	case *ast.HTMLBlock:
		comment := p.textOf(node)
		if node.HasClosure() {
			comment += string(node.ClosureLine.Value(p.source))
		}
		p.readComment(comment)
	case *ast.FencedCodeBlock:
		p.readBlock(string(node.Language(p.source)), p.textOf(node))
	case *ast.CodeBlock:
		if p.isGuide() {
			p.fault("an indented block is not tested; use a fenced one")
		}
	}
}

func (p *parser) textOf(node ast.Node) string { return string(node.Lines().Value(p.source)) }

// codeOf returns the text of a link that begins with a code span, and otherwise "".
func (p *parser) codeOf(link *ast.Link) string {
	span, ok := link.FirstChild().(*ast.CodeSpan)
	if !ok {
		return ""
	}
	code, ok := span.FirstChild().(*ast.Text)
	if !ok {
		return ""
	}
	return string(code.Value(p.source))
}

func (p *parser) fault(format string, args ...any) {
	p.page.Faults = append(p.page.Faults, fmt.Sprintf("%s:%d: %s", p.page.Path, p.line, fmt.Sprintf(format, args...)))
}

// isGuide tells whether all of the page's examples must be run.
func (p *parser) isGuide() bool {
	return strings.HasPrefix(p.page.Path, "docs/user/") || strings.HasPrefix(p.page.Path, "docs/admin/")
}

var notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)

// addAnchor records the fragment that GitHub gives a heading. A repeated one gets a number.
func (p *parser) addAnchor(heading string) {
	base := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	anchor := base
	for n := 1; slices.Contains(p.page.Anchors, anchor); n++ {
		anchor = fmt.Sprintf("%s-%d", base, n)
	}
	p.page.Anchors = append(p.page.Anchors, anchor)
}

var directive = regexp.MustCompile(`(?s)^\s*<!--\s*([a-z]+)(?::(.*?)|\s*)-->(.*)`)

// readComment acts on an HTML comment that is meant for the tests. Such a comment begins with one word in lower case.
func (p *parser) readComment(comment string) {
	match := directive.FindStringSubmatch(comment)
	if match == nil {
		return
	}
	name := match[1]
	value := strings.TrimSpace(match[2])
	if strings.TrimSpace(match[3]) != "" {
		p.fault("text follows the comment on its last line")
	}
	switch {
	case name == "sandbox" || name == "hosts":
		p.page.Sections = append(p.page.Sections, Section{Line: p.line, Hosts: name == "hosts", Options: value})
	case name == "suite" && value == "system":
		p.page.System = true
	case name == "file":
		p.file = value
	case name == "terminal":
		p.terminal = true
	case name == "run":
		p.add(p.readSession(match[2])...)
	default:
		p.fault("the tests know no comment %q", name)
	}
}

// readBlock turns a fenced block into steps.
func (p *parser) readBlock(language, body string) {
	switch {
	case p.file != "":
		p.add(Step{Line: p.line, File: p.file, Text: body})
		p.file = ""
	case language == "console":
		steps := p.readSession(body)
		if p.terminal && len(steps) > 0 {
			steps[0].Terminal = true
			steps[0].Typed = steps[1:]
			steps = steps[:1]
		}
		p.terminal = false
		if p.isGuide() || len(p.page.Sections) > 0 {
			p.add(steps...)
		}
	case language != "text" && p.isGuide():
		p.fault("a block in a guide must be console, text, or a file")
	}
}

func (p *parser) add(steps ...Step) {
	if len(p.page.Sections) == 0 {
		p.fault("no sandbox comment comes before this example, so it is not run")
		return
	}
	section := &p.page.Sections[len(p.page.Sections)-1]
	section.Steps = append(section.Steps, steps...)
}

var (
	promptedLine = regexp.MustCompile(`^((?:[a-z][\w-]*)?[$#]|\?|[a-z][\w-]*\?) (\S.*)`)
	// printedComment matches the comments that qmgr prints, which look like an administrator's commands.
	printedComment = regexp.MustCompile(`^# [A-Z][a-z]`)
)

// readSession splits a shell session into its commands, each with the output below it.
func (p *parser) readSession(session string) (steps []Step) {
	continued := false
	for i, line := range strings.Split(strings.TrimRight(session, " \n"), "\n") {
		match := promptedLine.FindStringSubmatch(line)
		switch {
		case continued:
			steps[len(steps)-1].Command += "\n" + line
		case match != nil && !printedComment.MatchString(line):
			steps = append(steps, Step{Line: p.line + i, Prompt: match[1], Command: match[2]})
		case len(steps) > 0:
			steps[len(steps)-1].Want = append(steps[len(steps)-1].Want, line)
			continue
		case strings.TrimSpace(line) != "":
			p.fault("the example does not begin with a prompt")
			return nil
		}
		continued = strings.HasSuffix(line, `\`)
	}
	return steps
}
