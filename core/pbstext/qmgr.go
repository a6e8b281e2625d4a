package pbstext

import (
	"strings"
	"unicode"

	"purser/core/model"
)

// The verbs of qmgr that change nothing.
const (
	List  model.Verb = "list"
	Print model.Verb = "print"
	Quit  model.Verb = "quit"
	Help  model.Verb = "help"
	unset model.Verb = "unset"
)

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
	if c.Verb, known = abbreviated(word, model.Create, model.Delete, model.Set, unset, List, Print, Quit, "exit", Help, "?"); !known {
		return c, Usagef("Illegal operation: %q; use create, delete, set, unset, list or print", word)
	}
	switch c.Verb {
	case Quit, "exit":
		return model.Change{Verb: Quit}, nil
	case Help, "?":
		return model.Change{Verb: Help}, nil
	}
	word, rest = nextWord(rest)
	if c.Kind, known = abbreviated(strings.TrimSuffix(word, "s"), model.QueueKind, model.NodeKind, model.ResourceKind); !known {
		if c.Kind, known = abbreviated(word, model.ServerKind); !known {
			return c, Usagef("Illegal object type: %q; use server, queue, node or resource", word)
		}
	}
	// The server's name is optional, and is there if a second word follows that begins an attribute.
	names, afterNames := nextWord(rest)
	if c.Kind != model.ServerKind || afterNames != "" && unicode.IsLetter(rune(afterNames[0])) && !strings.Contains(names, "=") {
		c.Names, rest = model.SplitNames(names), afterNames
	}
	return c, parseEdits(&c, rest)
}

func parseEdits(c *model.Change, text string) error {
	pieces, err := splitCommas(text)
	reads := c.Verb == List || c.Verb == Print
	switch {
	case err != nil:
		return err
	case !reads && c.Kind != model.ServerKind && len(c.Names) == 0:
		return Usagef("Syntax error: name a %s", c.Kind)
	case len(pieces) == 0 && (c.Verb == model.Set || c.Verb == unset):
		return Usagef("Syntax error: name an attribute")
	case len(pieces) > 0 && c.Verb == model.Delete:
		return Usagef("Syntax error: delete takes only names, not %q", text)
	}
	for _, piece := range pieces {
		edit, hasValue, ok := parseEdit(piece)
		switch {
		case ok && hasValue != (reads || c.Verb == unset):
			c.Edits = append(c.Edits, edit)
		case len(c.Edits) > 0 && c.Edits[0].Op != model.Unset:
			c.Edits[len(c.Edits)-1].Value += "," + unquote(piece)
		case reads || c.Verb == unset:
			return Usagef("Syntax error: %q is not an attribute's name", piece)
		default:
			return Usagef("Syntax error: %q is not of the form ATTRIBUTE = VALUE", piece)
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
