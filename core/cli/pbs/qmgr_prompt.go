package pbs

import (
	"cmp"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"purser/core/model"
	"purser/core/pbstext"
)

const statementHelp = `Statements, whose first two words may be shortened, and which ; separates:

  create|delete  queue|node|resource NAME[,NAME...] [ATTRIBUTE = VALUE, ...]
  set            server|queue|node|resource [NAME] ATTRIBUTE =|+=|-= VALUE, ...
  unset          server|queue|node [NAME] ATTRIBUTE, ...
  list           server|queue|node|resource|sched [NAME] [ATTRIBUTE, ...]
  print          server|queue|node|resource|sched [NAME]
  active         queue|node NAME[,NAME...]
  help           [server|queue|node|resource|sched]
  quit

A statement with no NAME is about the active objects, and @default is all.
"print server" and "print node @default" give scripts that qmgr reads back.
`

func attributesOf(kind model.Kind) []string {
	switch kind {
	case model.ServerKind:
		return model.ServerTable().Names()
	case model.QueueKind:
		return model.QueueTable().Names()
	case model.NodeKind:
		return model.NodeTable().Names()
	case model.ResourceKind:
		return model.ResourceTable().Names()
	}
	return nil
}

// help gives the attributes of a kind of object, and for any other topic the statements.
func (m *manager) help(topics []string) {
	const width = 78
	topic := strings.ToLower(strings.Join(topics, " "))
	kinds := []model.Kind{model.ServerKind, model.QueueKind, model.NodeKind, model.ResourceKind, pbstext.SchedKind}
	i := slices.IndexFunc(kinds, func(kind model.Kind) bool { return strings.HasPrefix(topic, string(kind)) })
	switch {
	case i < 0:
		m.Printf("%s", statementHelp)
	case kinds[i] == pbstext.SchedKind:
		m.Printf("\"list sched\" shows the scheduler's policy. It is set in [scheduler] of purser.toml.\n")
	default:
		m.Printf("The attributes of a %s:\n", kinds[i])
		line := " "
		for _, name := range attributesOf(kinds[i]) {
			if len(line)+len(name) >= width {
				m.Printf("%s\n", line)
				line = " "
			}
			line += " " + name
		}
		m.Printf("%s\n", line)
	}
}

// converse has line editing and a history. Whoever types sees each failure, so only -a lets one decide the exit status.
func (m *manager) converse() error {
	screen := pick(term.IsTerminal(int(os.Stdout.Fd())), os.Stdout, os.Stderr)
	prompt := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{os.Stdin, screen}, "")
	for script := ""; ; {
		prompt.SetPrompt(pick(script == "", "Qmgr: ", "Qmgr< "))
		line, err := readLine(prompt)
		if errors.Is(err, io.EOF) {
			_, err = screen.WriteString("\n")
			return err
		} else if err != nil {
			return err
		}
		if start, continues := strings.CutSuffix(strings.TrimSpace(line), `\`); continues {
			script += start + " "
			continue
		}
		quit, err := m.runScript([]byte(script + line))
		if script = ""; !m.given.has("a") {
			m.status = 0
		}
		if err = cmp.Or(err, m.Out.Flush()); quit || err != nil || m.status != 0 {
			return err
		}
	}
}

// readLine leaves the terminal as it was while a statement runs, so that it can be interrupted.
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
	return line, cmp.Or(err, term.Restore(input, before))
}
