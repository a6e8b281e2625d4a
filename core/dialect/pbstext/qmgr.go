package pbstext

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"purser/core/model"
)

// These are the verbs that qmgr handles itself. The server never sees them.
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

// These kinds of object exist in OpenPBS, but not in Purser's replicated state.
const (
	SchedKind model.Kind = "sched"
	HookKind  model.Kind = "hook"
)

// QmgrError is a syntax error in a qmgr statement.
type QmgrError struct {
	// Part says where the error is: 1 in the verb, 2 in the kind of object, 3 in its name and 4 in the attributes.
	Part int
	Text string
}

func (e QmgrError) Error() string { return e.Text }

// These are the values of QmgrError.Part.
const (
	inVerb = iota + 1
	inKind
	inName
	inEdits
)

func qmgrErrorf(part int, format string, args ...any) error {
	return QmgrError{part, fmt.Sprintf(format, args...)}
}

// Statement is one statement of a qmgr script. If Err is set, the line could not be parsed and Change is empty.
type Statement struct {
	model.Change
	Line
	Err error
}

// ReadQmgr parses a qmgr script. It skips the Python source that follows the import of a hook, up to an empty line.
func ReadQmgr(script []byte) (statements []Statement, err error) {
	lines, err := Lines(script)
	if err != nil {
		return nil, err
	}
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
	return statements, nil
}

// ParseQmgr parses one line, which may hold several statements or none. In a List statement, the edits name the
// attributes to show.
func ParseQmgr(line string) ([]model.Change, error) {
	texts, err := splitOutsideQuotes(undoTypography(line), func(r rune) bool { return r == ';' }, true)
	if err != nil {
		return nil, err
	}
	statements := make([]model.Change, len(texts))
	for i, text := range texts {
		statements[i], err = parseStatement(text)
		if err != nil {
			return nil, err
		}
	}
	return statements, nil
}

// nextWord cuts the first word off text. A list counts as one word, even if it has spaces after its commas.
func nextWord(text string) (word, rest string) {
	rest = strings.TrimSpace(text)
	for rest != "" && (word == "" || strings.HasSuffix(word, ",")) {
		end := strings.IndexFunc(rest+" ", unicode.IsSpace)
		word += rest[:end]
		rest = strings.TrimSpace(rest[end:])
	}
	return word, rest
}

// expandAbbreviation returns the first of words that begins with word, ignoring the case of word.
func expandAbbreviation[W ~string](word string, words ...W) (W, bool) {
	for _, full := range words {
		if word != "" && strings.HasPrefix(string(full), strings.ToLower(word)) {
			return full, true
		}
	}
	return "", false
}

// parseStatement parses one statement, which has the form VERB KIND [NAMES] [ATTRIBUTES].
func parseStatement(text string) (model.Change, error) {
	word, rest := nextWord(text)
	verb, known := expandAbbreviation(word, verbs...)
	c := model.Change{Verb: verb}
	if !known {
		return c, qmgrErrorf(inVerb,
			"Illegal operation: %q; use create, delete, set, unset, list, print, active or help", word)
	}
	switch c.Verb {
	case Quit, "exit":
		return model.Change{Verb: Quit}, nil
	case Help, "?":
		return model.Change{Verb: Help, Names: strings.Fields(rest)}, nil
	}
	word, rest = nextWord(rest)
	c.Kind, known = parseKind(word)
	if !known || (c.Verb == Import || c.Verb == Export) && c.Kind != HookKind {
		return c, qmgrErrorf(inKind, "Illegal object type: %q; use server, queue, node, resource or sched", word)
	}
	if names, afterNames := nextWord(rest); beginsWithNames(c, names, afterNames) {
		c.Names = model.SplitNames(names)
		rest = afterNames
	}
	isHost := c.Kind == model.NodeKind || c.Kind == model.ServerKind
	for i, name := range c.Names {
		c.Names[i] = unquote(name)
		first := rune(name[0])
		if !isHost && !unicode.IsLetter(first) && !strings.ContainsRune(`@"'`, first) {
			return c, qmgrErrorf(inName,
				"Syntax error: the name of a %s begins with a letter, and %q does not", c.Kind, name)
		}
	}
	switch {
	case c.Kind == HookKind:
		return c, nil
	case c.Verb == model.Create && c.Kind != model.ServerKind && len(c.Names) == 0:
		return c, qmgrErrorf(inName, "Syntax error: name a %s", c.Kind)
	}
	err := parseEdits(&c, rest)
	return c, err
}

// verbs lists the words that begin a statement. An ambiguous abbreviation means the first that it matches.
var verbs = []model.Verb{
	model.Create, model.Delete, model.Set, unset, List, Print, Active, Quit, "exit", Help, "?", Import, Export,
}

// parseKind parses the kind of object, which may be abbreviated or plural.
func parseKind(word string) (model.Kind, bool) {
	kinds := []model.Kind{
		model.ServerKind,
		model.QueueKind,
		model.NodeKind,
		model.ResourceKind,
		SchedKind,
		HookKind,
		"pbshook",
		"scheduler",
	}
	kind, known := expandAbbreviation(word, kinds...)
	if !known {
		kind, known = expandAbbreviation(strings.TrimSuffix(strings.ToLower(word), "s"), kinds...)
	}
	switch kind {
	case "pbshook":
		kind = HookKind
	case "scheduler":
		kind = SchedKind
	}
	return kind, known
}

// beginsWithNames reports whether word, which follows the kind, names objects. Otherwise it is an attribute, and
// the statement applies to the active objects.
func beginsWithNames(c model.Change, word, rest string) bool {
	single := c.Kind == model.ServerKind || c.Kind == SchedKind
	switch {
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

// parseEdits parses a statement's attributes into c.Edits. It turns an unset statement into a set whose edits are
// model.Unset.
func parseEdits(c *model.Change, text string) error {
	pieces, err := splitCommas(text)
	reads := c.Verb == List || c.Verb == Print
	switch {
	case err != nil:
		return err
	case len(pieces) == 0 && (c.Verb == model.Set || c.Verb == unset):
		return qmgrErrorf(inEdits, "Syntax error: name an attribute")
	case len(pieces) > 0 && (c.Verb == model.Delete || c.Verb == Active):
		return qmgrErrorf(inEdits, "Syntax error: %s takes only names, not %q", c.Verb, text)
	}
	for _, piece := range pieces {
		edit, hasValue, ok := parseEdit(piece)
		switch {
		case ok && hasValue != (reads || c.Verb == unset):
			c.Edits = append(c.Edits, edit)
		case len(c.Edits) > 0 && c.Edits[0].Op != model.Unset:
			// The comma was part of the previous value, as in acl_users = a,b.
			c.Edits[len(c.Edits)-1].Value += "," + unquote(piece)
		case reads || c.Verb == unset:
			return qmgrErrorf(inEdits, "Syntax error: %q is not an attribute's name", piece)
		default:
			return qmgrErrorf(inEdits, "Syntax error: %q is not of the form ATTRIBUTE = VALUE", piece)
		}
	}
	if c.Verb == unset {
		c.Verb = model.Set
	}
	return nil
}

// parseEdit parses NAME[.RESOURCE], followed by an optional =, += or -= and a value. ok is false if the name is not
// valid.
func parseEdit(text string) (edit model.Edit, hasValue, ok bool) {
	name, value, hasValue := strings.Cut(text, "=")
	edit = model.Edit{Op: model.Unset, Value: unquote(strings.TrimSpace(value))}
	if hasValue {
		edit.Op = model.Assign
		if last := len(name) - 1; last >= 0 && (name[last] == '+' || name[last] == '-') {
			edit.Op = model.Op(name[last:] + "=")
			name = name[:last]
		}
	}
	name = strings.TrimSpace(name)
	edit.Attribute, edit.Resource, _ = strings.Cut(name, ".")
	return edit, hasValue, name != "" && unicode.IsLetter(rune(name[0])) && !strings.ContainsAny(name, " \t\"'@")
}
