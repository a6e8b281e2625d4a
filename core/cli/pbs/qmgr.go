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
	"purser/core/model"
	"purser/core/pbstext"
)

const (
	qmgrFailed    = 2
	maxQmgrScript = 64 << 20
)

func qmgrCommand() console.Command {
	return console.Command{Name: "qmgr", Summary: "Show or change the server, queues, nodes and resources", Run: qmgr,
		Status: qmgrStatus, Usage: "qmgr [-a] [-e] [-n] [-z] [-c STATEMENTS] [SERVER]", Options: `
Without -c, it prompts on a terminal. Otherwise it reads standard input, and
changes nothing if a line of it cannot be read. It exits 2 if any statement
fails; with -c, OpenPBS's dialect exits with the code of the refusal.

  -a  stop at the first statement that fails
  -e  echo each line
  -n  only check the syntax
  -z  print no errors or notices

` + statementHelp}
}

// qmgrStatus is for what keeps qmgr from reading or running statements at all.
func qmgrStatus(c *console.Console, err error) int {
	if isMisuse(err) {
		return 1
	} else if isOpenPBS(c) && model.HasCode(err, model.Unavailable) {
		return status(c, err)
	}
	return qmgrFailed
}

type manager struct {
	*console.Console
	given letters
	// active has the objects that a statement without names is about.
	active map[model.Kind][]string
	// place is empty, or such as "line 3: ".
	place string
	// status is that of the last failure.
	status int
}

func qmgr(c *console.Console, args []string) error {
	m := manager{Console: c, active: map[model.Kind][]string{}}
	var commands []string
	operands, err := eachOption(args, "ac:enz", func(o pbstext.Option) error {
		if m.given += letters(o.Letter); o.Letter == 'c' {
			commands = append(commands, o.Value)
		}
		return nil
	})
	for _, server := range operands {
		err = cmp.Or(err, m.checkServer(server))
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
	if err == nil && m.status != 0 {
		return console.Exit(pick(commands != nil && isOpenPBS(c), m.status, qmgrFailed))
	}
	return err
}

func (m *manager) checkServer(name string) error {
	if name = strings.TrimPrefix(name, "@"); name == "" || name == "default" {
		return nil
	} else if _, err := m.Client.Cluster(); err != nil {
		return err
	}
	name, _, _ = strings.Cut(name, ":")
	return checkServer(m.Console, name)
}

func (m *manager) complain(format string, args ...any) {
	if !m.given.has("z") {
		m.Warnf(format, args...)
	}
}

func (m *manager) notice(format string, args ...any) {
	m.complain("qmgr: %s%s", m.place, fmt.Sprintf(format, args...))
}

func (m *manager) runScript(script []byte) (quit bool, err error) {
	statements, err := pbstext.ReadQmgr(script)
	if err != nil {
		return false, fmt.Errorf("the script cannot be read: %w", err)
	}
	numbered := strings.ContainsAny(strings.TrimSpace(string(script)), "\r\n")
	locate := func(s pbstext.Statement) { m.place = pick(numbered, fmt.Sprintf("line %d: ", s.Number), "") }
	readable := true
	for _, s := range statements {
		if locate(s); s.Err != nil {
			misread, _ := errors.AsType[pbstext.QmgrError](s.Err)
			m.notice("%v", s.Err)
			readable, m.status = false, cmp.Or(misread.Part, badAttributeStatus)
		}
	}
	for i, s := range statements {
		if m.given.has("e") && readable && (i == 0 || s.Number != statements[i-1].Number) {
			m.Printf("%s\n", console.Printable(s.Text))
		}
		if locate(s); !readable || m.given.has("n") {
			continue
		} else if s.Verb == pbstext.Quit {
			return true, nil
		}
		if err := m.execute(&s.Change); model.HasCode(err, model.Unavailable) {
			return true, err
		} else if err != nil {
			if m.refused(s.Change, err); m.given.has("a") {
				return true, nil
			}
		}
	}
	return false, nil
}

// badAttributeStatus is OpenPBS's for attributes that its qmgr refuses without asking the server.
const badAttributeStatus = 4

// refused reports a statement that failed, as the dialect would.
func (m *manager) refused(c model.Change, err error) {
	w, code := wordingOf(m.Console, err), model.AsError(err).Code
	switch {
	case c.Kind == pbstext.HookKind:
		m.notice("%v", err)
		m.status = 1
		return
	case !isOpenPBS(m.Console):
		m.complain("qmgr obj=%s svr=default: %s%v", strings.Join(c.Names, ","), m.place, worded(m.Console, err))
		m.status = qmgrFailed
		return
	case code == model.InUse && c.Kind == model.ResourceKind:
		w = wording{70, "Resource busy"}
	case code == model.InUse:
		w = wording{179, pick(c.Verb == model.Delete, "Cannot delete busy object", "Object busy")}
	case code == model.BadValue && c.Verb == model.Delete:
		w = wording{156, "Invalid request"}
	}
	m.complain("qmgr obj=%s svr=default: %s%s", strings.Join(c.Names, ","), m.place, strings.TrimPrefix(strings.TrimSpace(w.words)+": "+err.Error(), ": "))
	if m.status = w.status; w.words != "" {
		// A status is the low byte of the server's number, all of which lie from 15001 to 15256.
		m.complain("qmgr: Error (%d) returned from server", 15001+(w.status+256-15001%256)%256)
	}
	if c.Verb == pbstext.List || c.Verb == pbstext.Print {
		m.status = 1
	} else if code == model.UnknownAttribute && c.Kind == model.ServerKind {
		m.status = badAttributeStatus
	}
}

func (m *manager) execute(c *model.Change) error {
	switch {
	case c.Verb == pbstext.Help:
		m.help(c.Names)
		return nil
	case c.Kind == pbstext.HookKind:
		return errors.New("hooks are Lua files in /etc/purser/hooks on the head, and Python hooks do not run; see purser hook --help and the manual's page on hooks")
	case c.Verb == pbstext.Active:
		return m.activate(c)
	}
	if err := m.settleNames(c); err != nil {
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

func title(kind model.Kind) string { return strings.ToUpper(string(kind[:1])) + string(kind[1:]) }

func (m *manager) change(c model.Change) error {
	// TORQUE lets the default queue be one that does not exist yet.
	for _, edit := range c.Edits {
		if isOpenPBS(m.Console) && c.Kind == model.ServerKind && strings.EqualFold(edit.Attribute, "default_queue") && edit.Op == model.Assign {
			if _, err := m.objects(model.Change{Kind: model.QueueKind, Names: []string{edit.Value}}); err != nil {
				return err
			}
		}
	}
	changed, err := m.Client.Change(c)
	for _, notice := range changed.Notices {
		m.notice("%s", notice)
	}
	return err
}

// settleNames takes the server off NAME@SERVER, and fills in the active objects.
func (m *manager) settleNames(c *model.Change) error {
	active := m.active[c.Kind]
	// In "list queue enabled", only the active queues make the last word an attribute.
	if reads := c.Verb == pbstext.List || c.Verb == pbstext.Print; reads && active != nil && len(c.Edits) == 0 && !slices.ContainsFunc(c.Names, func(name string) bool {
		attribute, _, _ := strings.Cut(name, ".")
		return slices.Contains(active, name) || !slices.ContainsFunc(attributesOf(c.Kind), func(known string) bool { return strings.EqualFold(known, attribute) })
	}) {
		for _, name := range c.Names {
			attribute, resource, _ := strings.Cut(name, ".")
			c.Edits = append(c.Edits, model.Edit{Attribute: attribute, Resource: resource, Op: model.Unset})
		}
		c.Names = nil
	}
	if len(c.Names) == 0 || slices.Equal(c.Names, []string{"@active"}) {
		c.Names = slices.Clone(active)
	}
	for i, full := range c.Names {
		name, server, _ := strings.Cut(full, "@")
		if err := m.checkServer(server); err != nil {
			return err
		}
		c.Names[i] = cmp.Or(name, "@default")
	}
	if (c.Kind == model.ServerKind || c.Kind == pbstext.SchedKind) && len(c.Names) == 1 && strings.TrimPrefix(c.Names[0], "@") == "default" {
		c.Names = nil
	}
	return nil
}

// activate with no names shows the active objects.
func (m *manager) activate(c *model.Change) error {
	if len(c.Names) == 0 {
		m.Printf("Active %ss:\n", c.Kind)
		for _, name := range m.active[c.Kind] {
			m.Printf("%s\n", console.Printable(name))
		}
		return nil
	}
	err := m.settleNames(c)
	if err == nil {
		_, err = m.objects(*c)
	}
	if err == nil {
		m.active[c.Kind] = c.Names
	}
	return err
}
