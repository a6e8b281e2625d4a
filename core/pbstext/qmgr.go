package pbstext

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"purser/core/model"
)

// The verbs of qmgr that the server never sees.
const (
	List   model.Verb = "list"
	Print  model.Verb = "print"
	Active model.Verb = "active"
	Import model.Verb = "import"
	Export model.Verb = "export"
	Quit   model.Verb = "quit"
	Help   model.Verb = "help"
	unset  model.Verb = "unset"
)

// The objects of OpenPBS that are not in the replicated state.
const (
	SchedKind model.Kind = "sched"
	HookKind  model.Kind = "hook"
)

// QmgrError is a statement that cannot be read.
type QmgrError struct {
	// Part is 1 for the operation, 2 for the kind of object, 3 for its name and 4 for the attributes.
	Part int
	Text string
}

func (e QmgrError) Error() string { return e.Text }

// The values of QmgrError.Part.
const (
	inVerb = iota + 1
	inKind
	inName
	inEdits
)

func misread(part int, format string, args ...any) error {
	return QmgrError{part, fmt.Sprintf(format, args...)}
}

// Line is a line of a script or of a file of settings, joined with those that continue it.
type Line struct {
	// Number is that of its first line.
	Number int
	Text   string
}

// ErrNotUTF8 is about a line that is more than a comment.
var ErrNotUTF8 = errors.New("not UTF-8; save the file as UTF-8")

// Lines takes the spaces off each line's ends, and undoes what word processors do to quotes and spaces.
func Lines(file []byte) (lines []Line, err error) {
	if file, err = Clean(file); err != nil {
		return nil, err
	}
	number, continued := 0, false
	for raw := range bytes.Lines(file) {
		text := string(raw)
		if number++; utf8.Valid(raw) {
			text = typographic(text)
		}
		if !continued {
			lines = append(lines, Line{Number: number})
		}
		line := &lines[len(lines)-1]
		line.Text += strings.TrimSpace(text)
		// An even number of backslashes stand for themselves.
		continued = (len(line.Text)-len(strings.TrimRight(line.Text, `\`)))%2 == 1 && !strings.HasPrefix(line.Text, "#")
		if continued {
			line.Text = line.Text[:len(line.Text)-1]
		}
	}
	return lines, nil
}

// Statement is one of a qmgr script, or the reason why a line of it cannot be read.
type Statement struct {
	model.Change
	Line
	Err error
}

// ReadQmgr reads a script. It passes over the Python that follows an import of a hook, up to an empty line.
func ReadQmgr(script []byte) (statements []Statement, err error) {
	lines, err := Lines(script)
	inHook := false
	for _, line := range lines {
		if inHook {
			inHook = line.Text != ""
			continue
		}
		changes, err := ParseQmgr(line.Text)
		if err == nil && len(changes) > 0 && !utf8.ValidString(line.Text) {
			err = ErrNotUTF8
		}
		if err != nil {
			statements = append(statements, Statement{Line: line, Err: err})
			continue
		}
		for _, change := range changes {
			statements = append(statements, Statement{Change: change, Line: line})
			inHook = change.Verb == Import && strings.HasSuffix(line.Text, " -")
		}
	}
	return statements, err
}

// ParseQmgr reads one line, which may hold several statements or none. The
// edits of a List name the attributes to show.
func ParseQmgr(line string) ([]model.Change, error) {
	texts, err := splitOutsideQuotes(typographic(line), func(r rune) bool { return r == ';' }, true)
	if err != nil {
		return nil, err
	}
	statements := make([]model.Change, len(texts))
	for i, text := range texts {
		if statements[i], err = parseStatement(text); err != nil {
			return nil, err
		}
	}
	return statements, nil
}

// nextWord takes a list as one word, even with spaces after its commas.
func nextWord(text string) (word, rest string) {
	for rest = strings.TrimSpace(text); rest != "" && (word == "" || strings.HasSuffix(word, ",")); {
		end := strings.IndexFunc(rest+" ", unicode.IsSpace)
		word, rest = word+rest[:end], strings.TrimSpace(rest[end:])
	}
	return word, rest
}

func abbreviated[W ~string](word string, words ...W) (W, bool) {
	for _, full := range words {
		if word != "" && strings.HasPrefix(string(full), strings.ToLower(word)) {
			return full, true
		}
	}
	return "", false
}

func parseStatement(text string) (c model.Change, err error) {
	word, rest := nextWord(text)
	var known bool
	if c.Verb, known = abbreviated(word, model.Create, model.Delete, model.Set, unset, List, Print, Active, Quit, "exit", Help, "?", Import, Export); !known {
		return c, misread(inVerb, "Illegal operation: %q; use create, delete, set, unset, list, print, active or help", word)
	}
	switch c.Verb {
	case Quit, "exit":
		return model.Change{Verb: Quit}, nil
	case Help, "?":
		return model.Change{Verb: Help, Names: strings.Fields(rest)}, nil
	}
	word, rest = nextWord(rest)
	if c.Kind, known = parseKind(word); !known || (c.Verb == Import || c.Verb == Export) && c.Kind != HookKind {
		return c, misread(inKind, "Illegal object type: %q; use server, queue, node, resource or sched", word)
	}
	if names, afterNames := nextWord(rest); beginsWithNames(c, names, afterNames) {
		c.Names, rest = model.SplitNames(names), afterNames
	}
	for i, name := range c.Names {
		if c.Names[i] = unquote(name); c.Kind != model.NodeKind && c.Kind != model.ServerKind && !unicode.IsLetter(rune(name[0])) && !strings.ContainsRune(`@"'`, rune(name[0])) {
			return c, misread(inName, "Syntax error: the name of a %s begins with a letter, and %q does not", c.Kind, name)
		}
	}
	switch {
	case c.Kind == HookKind:
		return c, nil
	case c.Verb == model.Create && c.Kind != model.ServerKind && len(c.Names) == 0:
		return c, misread(inName, "Syntax error: name a %s", c.Kind)
	}
	return c, parseEdits(&c, rest)
}

func parseKind(word string) (model.Kind, bool) {
	kinds := []model.Kind{model.ServerKind, model.QueueKind, model.NodeKind, model.ResourceKind, SchedKind, HookKind, "pbshook", "scheduler"}
	kind, known := abbreviated(word, kinds...)
	if !known {
		kind, known = abbreviated(strings.TrimSuffix(strings.ToLower(word), "s"), kinds...)
	}
	switch kind {
	case "pbshook":
		kind = HookKind
	case "scheduler":
		kind = SchedKind
	}
	return kind, known
}

// beginsWithNames tells names from an attribute, because a statement that has none is about the active objects.
func beginsWithNames(c model.Change, word, rest string) bool {
	switch single := c.Kind == model.ServerKind || c.Kind == SchedKind; {
	case word == "" || strings.Contains(word, "="):
		return false
	case rest != "":
		return !strings.ContainsRune("=+-,", rune(rest[0]))
	case c.Verb == unset:
		return false
	default:
		return !single || c.Verb != List && c.Verb != Print && c.Verb != model.Set || word[0] == '@'
	}
}

func parseEdits(c *model.Change, text string) error {
	pieces, err := splitCommas(text)
	reads := c.Verb == List || c.Verb == Print
	switch {
	case err != nil:
		return err
	case len(pieces) == 0 && (c.Verb == model.Set || c.Verb == unset):
		return misread(inEdits, "Syntax error: name an attribute")
	case len(pieces) > 0 && (c.Verb == model.Delete || c.Verb == Active):
		return misread(inEdits, "Syntax error: %s takes only names, not %q", c.Verb, text)
	}
	for _, piece := range pieces {
		edit, hasValue, ok := parseEdit(piece)
		switch {
		case ok && hasValue != (reads || c.Verb == unset):
			c.Edits = append(c.Edits, edit)
		case len(c.Edits) > 0 && c.Edits[0].Op != model.Unset:
			c.Edits[len(c.Edits)-1].Value += "," + unquote(piece)
		case reads || c.Verb == unset:
			return misread(inEdits, "Syntax error: %q is not an attribute's name", piece)
		default:
			return misread(inEdits, "Syntax error: %q is not of the form ATTRIBUTE = VALUE", piece)
		}
	}
	if c.Verb == unset {
		c.Verb = model.Set
	}
	return nil
}

func parseEdit(text string) (edit model.Edit, hasValue, ok bool) {
	name, value, hasValue := strings.Cut(text, "=")
	edit = model.Edit{Op: model.Unset, Value: unquote(strings.TrimSpace(value))}
	if hasValue {
		edit.Op = model.Assign
		if last := len(name) - 1; last >= 0 && (name[last] == '+' || name[last] == '-') {
			name, edit.Op = name[:last], model.Op(name[last:]+"=")
		}
	}
	name = strings.TrimSpace(name)
	edit.Attribute, edit.Resource, _ = strings.Cut(name, ".")
	return edit, hasValue, name != "" && unicode.IsLetter(rune(name[0])) && !strings.ContainsAny(name, " \t\"'@")
}
