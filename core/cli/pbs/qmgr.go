package pbs

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"purser/core/cli/console"
	"purser/core/dialect"
	"purser/core/dialect/pbstext"
	"purser/core/model"
)

const (
	// qmgrFailed is the usual exit status of qmgr after a failure.
	qmgrFailed    = 2
	maxQmgrScript = 64 << 20
	// allObjects is the name that stands for every object of a kind.
	allObjects = "@default"
)

func qmgrCommand() console.Command {
	return console.Command{
		Name:    "qmgr",
		Summary: "Show or change the server, queues, nodes and resources",
		Run:     qmgr,
		Status:  qmgrStatus,
		Usage:   "qmgr [-a] [-e] [-n] [-z] [-c STATEMENTS] [SERVER]",
		Options: `
qmgr runs the statements of -c. Without -c, it prompts for statements on a
terminal, or else reads a script from standard input. If any line of a script
has a syntax error, qmgr changes nothing.

qmgr exits 2 if a statement fails. With -c in the openpbs dialect, it exits with
the code of the refusal.

Options:
  -c STATEMENTS  run these statements
  -a             stop at the first statement that fails
  -e             print each line before running it
  -n             only check the syntax
  -z             do not print errors or notices

` + statementHelp + `
Examples:
  qmgr -c 'set queue batch resources_max.walltime = 24:00:00'
      Limit the jobs in the queue batch to 24 hours.
  qmgr -c 'print server'
      Print the settings as a script that qmgr can read back.
`,
	}
}

// qmgrStatus returns the exit status for an error that keeps qmgr from reading or running statements at all.
func qmgrStatus(c *console.Console, err error) int {
	switch {
	case isUsageError(err):
		return 1
	case model.HasCode(err, model.Unavailable):
		return tableOf(c).ExitCodes.QmgrUnavailable
	}
	return qmgrFailed
}

// qmgrSession is one run of qmgr.
type qmgrSession struct {
	*console.Console
	given letters
	// active has the objects that a statement without names is about.
	active map[model.Kind][]string
	// location begins each message about the current statement. It is empty, or such as "line 3: ".
	location string
	// status is the exit status for the last statement that failed.
	status int
}

func qmgr(c *console.Console, args []string) error {
	m := qmgrSession{Console: c, active: map[model.Kind][]string{}}
	var commands []string
	operands, err := eachOption(args, "ac:enz", func(o pbstext.Option) error {
		m.given += letters(o.Letter)
		if o.Letter == 'c' {
			commands = append(commands, o.Value)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, server := range operands {
		if err := m.checkServer(server); err != nil {
			return err
		}
	}
	switch {
	case commands != nil:
		_, err = m.runScript([]byte(strings.Join(commands, "\n")))
	case term.IsTerminal(int(os.Stdin.Fd())):
		err = m.runPrompt()
	default:
		err = m.runStdin()
	}
	switch {
	case err != nil || m.status == 0:
		return err
	case commands != nil:
		return console.Exit(cmp.Or(tableOf(c).ExitCodes.QmgrCommand, m.status))
	}
	return console.Exit(qmgrFailed)
}

// runStdin runs the script on standard input.
func (m *qmgrSession) runStdin() error {
	script, err := io.ReadAll(io.LimitReader(os.Stdin, maxQmgrScript+1))
	if err != nil {
		return err
	}
	if len(script) > maxQmgrScript {
		return fmt.Errorf("the script is larger than the limit of %d MiB", maxQmgrScript>>20)
	}
	_, err = m.runScript(script)
	return err
}

// checkServer refuses [@]SERVER[:PORT] if it names another server.
func (m *qmgrSession) checkServer(name string) error {
	name = strings.TrimPrefix(name, "@")
	if name == "" || name == "default" {
		return nil
	}
	if _, err := m.Client.Cluster(); err != nil {
		return err
	}
	name, _, _ = strings.Cut(name, ":")
	return checkServer(m.Console, name)
}

// warnf prints a line to standard error, unless -z was given.
func (m *qmgrSession) warnf(format string, args ...any) {
	if !m.given.has("z") {
		m.Warnf(format, args...)
	}
}

// notice prints a message about the current statement.
func (m *qmgrSession) notice(format string, args ...any) {
	m.warnf("qmgr: %s%s", m.location, fmt.Sprintf(format, args...))
}

// runScript runs a script's statements, or none if any has a syntax error. quit is true if qmgr must stop.
func (m *qmgrSession) runScript(script []byte) (quit bool, err error) {
	statements, err := pbstext.ReadQmgr(script)
	if err != nil {
		return false, fmt.Errorf("the script cannot be read: %w", err)
	}
	numbered := strings.ContainsAny(strings.TrimSpace(string(script)), "\r\n")
	locate := func(s pbstext.Statement) {
		m.location = pick(numbered, fmt.Sprintf("line %d: ", s.Number), "")
	}
	readable := true
	for _, s := range statements {
		if s.Err == nil {
			continue
		}
		locate(s)
		m.notice("%v", s.Err)
		syntaxErr, _ := errors.AsType[pbstext.QmgrError](s.Err)
		m.status = cmp.Or(syntaxErr.Part, dialect.QmgrBadAttributeStatus)
		readable = false
	}
	if !readable {
		return false, nil
	}
	for i, s := range statements {
		if m.given.has("e") && (i == 0 || s.Number != statements[i-1].Number) {
			m.Printf("%s\n", console.Printable(s.Text))
		}
		if m.given.has("n") {
			continue
		}
		if s.Verb == pbstext.Quit {
			return true, nil
		}
		locate(s)
		err := m.execute(&s.Change)
		if model.HasCode(err, model.Unavailable) {
			return true, err
		}
		if err != nil {
			m.reportFailure(s.Change, err)
			if m.given.has("a") {
				return true, nil
			}
		}
	}
	return false, nil
}

// reportFailure reports a statement that failed, as the dialect would.
func (m *qmgrSession) reportFailure(c model.Change, err error) {
	if c.Kind == pbstext.HookKind {
		m.notice("%v", err)
		m.status = 1
		return
	}
	failure := tableOf(m.Console).QmgrFailure(c, err)
	m.warnf("qmgr obj=%s svr=default: %s%s", strings.Join(c.Names, ","), m.location, failure.Message)
	if failure.Number != 0 {
		m.warnf("qmgr: Error (%d) returned from server", failure.Number)
	}
	m.status = failure.Status
}

// execute runs one statement. It leaves in c the names of the objects that the statement was about.
func (m *qmgrSession) execute(c *model.Change) error {
	switch {
	case c.Verb == pbstext.Help:
		m.help(c.Names)
		return nil
	case c.Kind == pbstext.HookKind:
		return errors.New("hooks are Lua files in /etc/purser/hooks on the head, and Python hooks do not run; " +
			"see purser hook --help and the manual's page on hooks")
	case c.Verb == pbstext.Active:
		return m.activate(c)
	}
	if err := m.resolveNames(c); err != nil {
		return err
	}
	switch {
	case c.Verb == pbstext.List || c.Verb == pbstext.Print:
		return m.show(*c)
	case c.Kind == pbstext.SchedKind:
		return m.changeSched(c)
	case c.Kind != model.ServerKind && len(c.Names) == 0:
		return model.Errorf(model.BadSyntax, "No Active %ss, nothing done; name one, or use active", title(c.Kind))
	}
	return m.change(*c)
}

// title returns a kind's name with a capital letter.
func title(kind model.Kind) string { return strings.ToUpper(string(kind[:1])) + string(kind[1:]) }

// change sends a statement that changes something to the server.
func (m *qmgrSession) change(c model.Change) error {
	if c.Kind == model.ServerKind && tableOf(m.Console).DefaultQueueMustExist {
		if err := m.checkDefaultQueue(c.Edits); err != nil {
			return err
		}
	}
	changed, err := m.Client.Change(c)
	for _, notice := range changed.Notices {
		m.notice("%s", notice)
	}
	return err
}

// checkDefaultQueue refuses edits that set default_queue to a queue that does not exist.
func (m *qmgrSession) checkDefaultQueue(edits []model.Edit) error {
	for _, edit := range edits {
		if !strings.EqualFold(edit.Attribute, "default_queue") || edit.Op != model.Assign {
			continue
		}
		if _, err := m.objects(model.Change{Kind: model.QueueKind, Names: []string{edit.Value}}); err != nil {
			return err
		}
	}
	return nil
}

// namesAreAttributes tells whether the words that were parsed as a statement's objects are attributes, as the last
// word of "list queue enabled" is. They can be only if some objects are active.
func (m *qmgrSession) namesAreAttributes(c *model.Change) bool {
	active := m.active[c.Kind]
	if c.Verb != pbstext.List && c.Verb != pbstext.Print || active == nil || len(c.Edits) > 0 {
		return false
	}
	attributes := attributesOf(c.Kind)
	for _, name := range c.Names {
		attribute, _, _ := strings.Cut(name, ".")
		known := slices.ContainsFunc(attributes, func(known string) bool { return strings.EqualFold(known, attribute) })
		if !known || slices.Contains(active, name) {
			return false
		}
	}
	return true
}

// resolveNames takes the server off each NAME@SERVER, and fills in the active objects if the statement names none.
func (m *qmgrSession) resolveNames(c *model.Change) error {
	if m.namesAreAttributes(c) {
		for _, name := range c.Names {
			attribute, resource, _ := strings.Cut(name, ".")
			c.Edits = append(c.Edits, model.Edit{Attribute: attribute, Resource: resource, Op: model.Unset})
		}
		c.Names = nil
	}
	if len(c.Names) == 0 || slices.Equal(c.Names, []string{"@active"}) {
		c.Names = slices.Clone(m.active[c.Kind])
	}
	for i, full := range c.Names {
		name, server, _ := strings.Cut(full, "@")
		if err := m.checkServer(server); err != nil {
			return err
		}
		c.Names[i] = cmp.Or(name, allObjects)
	}
	if (c.Kind == model.ServerKind || c.Kind == pbstext.SchedKind) && len(c.Names) == 1 &&
		strings.TrimPrefix(c.Names[0], "@") == "default" {
		c.Names = nil
	}
	return nil
}

// activate makes the named objects the active ones. With no names, it shows which are active.
func (m *qmgrSession) activate(c *model.Change) error {
	if len(c.Names) == 0 {
		m.Printf("Active %ss:\n", c.Kind)
		for _, name := range m.active[c.Kind] {
			m.Printf("%s\n", console.Printable(name))
		}
		return nil
	}
	if err := m.resolveNames(c); err != nil {
		return err
	}
	if _, err := m.objects(*c); err != nil {
		return err
	}
	m.active[c.Kind] = c.Names
	return nil
}
