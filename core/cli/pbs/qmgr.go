package pbs

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/pbstext"
)

const (
	qmgrFailed    = console.Exit(2)
	maxQmgrScript = 64 << 20
)

const statementHelp = `
Statements, whose first two words may be shortened to a letter:

  create|delete  queue|node|resource NAME[,NAME...] [ATTRIBUTE = VALUE, ...]
  set            server|queue|node|resource [NAME] ATTRIBUTE =|+=|-= VALUE, ...
  unset          server|queue|node [NAME] ATTRIBUTE, ...
  list           server|queue|node|resource [NAME] [ATTRIBUTE, ...]
  print          server|queue|node|resource [NAME]

"print server" and "print node @default" give scripts that qmgr reads back.
`

func qmgrCommand() console.Command {
	return console.Command{Name: "qmgr", Summary: "Show or change the server, queues, nodes and resources", Run: qmgr,
		Status: func(*console.Console, error) int { return int(qmgrFailed) }, Usage: "qmgr [-a] [-e] [-n] [-z] [-c STATEMENTS]", Options: `
Without -c, reads standard input, and changes nothing if a line of it cannot be
read. It exits 2 if any statement fails.

  -a  stop at the first statement that fails
  -e  echo each line
  -n  only check the syntax
  -z  print no errors or notices
` + statementHelp}
}

// statement is a change, or a request to list or print, and where it came from.
type statement struct {
	model.Change
	// place is empty, or such as "line 3: ".
	place, text string
}

type manager struct {
	*console.Console
	given  letters
	failed bool
}

func qmgr(c *console.Console, args []string) error {
	m := manager{Console: c}
	var commands []string
	operands, err := eachOption(args, "ac:enz", func(o pbstext.Option) error {
		if m.given += letters(o.Letter); o.Letter == 'c' {
			commands = append(commands, o.Value)
		}
		return nil
	})
	for _, server := range operands {
		_, unreachable := c.Client.Cluster()
		err = cmp.Or(err, unreachable, checkServer(c, server))
	}
	switch {
	case err != nil:
	case commands != nil:
		_, err = m.runScript([]byte(strings.Join(commands, "\n")))
	case term.IsTerminal(int(os.Stdin.Fd())):
		err = m.converse()
	default:
		var script []byte
		if script, err = io.ReadAll(io.LimitReader(os.Stdin, maxQmgrScript+1)); len(script) > maxQmgrScript {
			err = fmt.Errorf("the script is larger than the limit of %d MiB", maxQmgrScript>>20)
		} else if err == nil {
			_, err = m.runScript(script)
		}
	}
	if err == nil && m.failed {
		return qmgrFailed
	}
	return err
}

func (m *manager) converse() error {
	for lines := bufio.NewScanner(os.Stdin); ; {
		m.Printf("Qmgr: ")
		if err := m.Out.Flush(); err != nil || !lines.Scan() {
			return errors.Join(err, lines.Err())
		}
		if quit, err := m.runScript(lines.Bytes()); quit || err != nil {
			return err
		}
	}
}

func (m *manager) complain(format string, args ...any) {
	if !m.given.has("z") {
		m.Warnf(format, args...)
	}
}

func (m *manager) runScript(script []byte) (quit bool, err error) {
	if script, err = pbstext.Clean(script); err != nil {
		return false, fmt.Errorf("the script cannot be read: %w", err)
	}
	statements, readable := m.parse(script)
	if m.failed = m.failed || !readable; !readable || m.given.has("n") {
		return false, nil
	}
	for _, s := range statements {
		if m.given.has("e") && s.text != "" {
			m.Printf("%s\n", console.Printable(s.text))
		}
		if s.Verb == pbstext.Quit {
			return true, nil
		}
		if err := m.execute(s); model.HasCode(err, model.Unavailable) {
			return true, err
		} else if err != nil {
			m.complain("qmgr obj=%s svr=default: %s%v", strings.Join(s.Names, ","), s.place, worded(m.Console, err))
			if m.failed = true; m.given.has("a") {
				return true, nil
			}
		}
	}
	return false, nil
}

func (m *manager) parse(script []byte) (statements []statement, readable bool) {
	lines, pending := bytes.Split(bytes.TrimRight(script, "\n"), []byte("\n")), ""
	readable = true
	for i, line := range lines {
		text := pending + strings.TrimSpace(string(line))
		if start, continues := strings.CutSuffix(text, `\`); continues && i+1 < len(lines) && !strings.HasPrefix(text, "#") {
			pending = start
			continue
		}
		place := pick(len(lines) > 1, fmt.Sprintf("line %d: ", i+1), "")
		changes, err := pbstext.ParseQmgr(text)
		if err == nil && len(changes) > 0 && !utf8.ValidString(text) {
			err = errors.New("not UTF-8; save the script as UTF-8")
		}
		if pending = ""; err != nil {
			m.complain("qmgr: %s%v", place, err)
			readable = false
		}
		for _, change := range changes {
			statements, text = append(statements, statement{change, place, text}), ""
		}
	}
	return statements, readable
}

func (m *manager) execute(s statement) error {
	switch s.Verb {
	case pbstext.Help:
		m.Printf("%s", statementHelp[1:])
		return nil
	case pbstext.List, pbstext.Print:
		return m.show(s.Change)
	}
	changed, err := m.Client.Change(s.Change)
	for _, notice := range changed.Notices {
		m.complain("qmgr: %s%s", s.place, notice)
	}
	return err
}
