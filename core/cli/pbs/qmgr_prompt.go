package pbs

import (
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"purser/core/dialect"
	"purser/core/dialect/pbstext"
	"purser/core/model"
)

const statementHelp = `Statements:
  create queue|node|resource NAME[,NAME...] [ATTRIBUTE = VALUE, ...]
      Create objects.
  delete queue|node|resource NAME[,NAME...]
      Delete objects.
  set server|queue|node|resource [NAME] ATTRIBUTE = VALUE, ...
      Set attributes. In place of =, += adds to a value, and -= takes from it.
  unset server|queue|node [NAME] ATTRIBUTE, ...
      Return attributes to their defaults.
  list server|queue|node|resource|sched [NAME] [ATTRIBUTE, ...]
      Show attributes.
  print server|queue|node|resource|sched [NAME]
      Print the settings as statements that qmgr can read back.
  active queue|node NAME[,NAME...]
      Choose the objects for later statements that have no NAME.
  help [server|queue|node|resource|sched]
      Show this list, or explain the attributes of one kind of object.
  quit
      Leave qmgr.

The NAME @default means all objects of that kind. Separate statements with a
semicolon. You can shorten the first two words, as in "p s" for "print server".
`

// attributesOf returns the names of the attributes of a kind of object.
func attributesOf(kind model.Kind) []string {
	switch kind {
	case model.ServerKind:
		return dialect.ServerTable().Names()
	case model.QueueKind:
		return dialect.QueueTable().Names()
	case model.NodeKind:
		return dialect.NodeTable().Names()
	case model.ResourceKind:
		return dialect.ResourceTable().Names()
	}
	return nil
}

// help explains the attributes of a kind of object. For any other topic, it prints the forms of the statements.
func (m *qmgrSession) help(topics []string) {
	topic := strings.ToLower(strings.Join(topics, " "))
	isAbout := func(kind model.Kind) bool { return strings.HasPrefix(topic, string(kind)) }
	name := m.Client.Dialect()
	switch {
	case isAbout(model.ServerKind):
		m.printAttributes("the server", dialect.ServerTable().Describe(name))
	case isAbout(model.QueueKind):
		m.printAttributes("a queue", dialect.QueueTable().Describe(name))
	case isAbout(model.NodeKind):
		m.printAttributes("a node", dialect.NodeTable().Describe(name))
	case isAbout(model.ResourceKind):
		m.printAttributes("a resource", dialect.ResourceTable().Describe(name))
	case isAbout(pbstext.SchedKind):
		m.Printf("\"list sched\" shows the scheduler's policy. To change it, edit [scheduler] in purser.toml.\n")
	default:
		m.Printf("%s", statementHelp)
	}
}

// printAttributes prints each attribute's name, and below it its meaning.
func (m *qmgrSession) printAttributes(owner string, attributes []dialect.Description) {
	const (
		width  = 80
		indent = "     "
	)
	m.Printf("The attributes of %s:\n", owner)
	for _, attribute := range attributes {
		m.Printf("  %s%s\n", attribute.Name, pick(attribute.SetBy == "", " (read only)", ""))
		text := attribute.Meaning
		if attribute.Default != "" {
			text += " Default: " + attribute.Default + "."
		}
		line := indent
		for word := range strings.FieldsSeq(strings.ReplaceAll(text, "`", "")) {
			if len(line)+len(word) >= width {
				m.Printf("%s\n", line)
				line = indent
			}
			line += " " + word
		}
		m.Printf("%s\n", line)
	}
}

// runPrompt reads statements from the terminal, with line editing and a history. Whoever types sees each failure, so
// a failure affects the exit status only with -a.
func (m *qmgrSession) runPrompt() error {
	screen := pick(term.IsTerminal(int(os.Stdout.Fd())), os.Stdout, os.Stderr)
	prompt := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{os.Stdin, screen}, "")
	var script string
	for {
		prompt.SetPrompt(pick(script == "", "Qmgr: ", "Qmgr< "))
		line, err := readLine(prompt)
		if errors.Is(err, io.EOF) {
			_, err = screen.WriteString("\n")
			return err
		}
		if err != nil {
			return err
		}
		if start, continues := strings.CutSuffix(strings.TrimSpace(line), `\`); continues {
			script += start + " "
			continue
		}
		quit, err := m.runScript([]byte(script + line))
		if err != nil {
			return err
		}
		script = ""
		if !m.given.has("a") {
			m.status = 0
		}
		if err := m.Out.Flush(); err != nil {
			return err
		}
		if quit || m.status != 0 {
			return nil
		}
	}
}

// readLine reads one line in raw mode. It then restores the terminal, so that a statement can be interrupted.
func readLine(prompt *term.Terminal) (string, error) {
	input := int(os.Stdin.Fd())
	before, err := term.MakeRaw(input)
	if err != nil {
		return "", err
	}
	if width, height, err := term.GetSize(input); err == nil && width > 0 {
		_ = prompt.SetSize(width, height) // It fails only as the next write does.
	}
	line, err := prompt.ReadLine()
	restoreErr := term.Restore(input, before)
	if err != nil {
		return "", err
	}
	return line, restoreErr
}
