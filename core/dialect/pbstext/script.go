package pbstext

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"purser/core/model"
)

// ReadDefaults applies the server's default_qsub_arguments. Options that are applied later override them.
func (q *Qsub) ReadDefaults(text string) error {
	if err := q.readDirective(text, true); err != nil {
		return model.Errorf(model.BadValue, "default_qsub_arguments: %v", err)
	}
	q.defaultResources = q.Resources
	q.Resources = nil
	return nil
}

// ReadDirectives applies a script's directives, which end at its first command.
func (q *Qsub) ReadDirectives(script []byte, prefix string) error {
	if err := q.checkForeignDirectives(script, prefix); err != nil {
		return err
	}
	defer func() { q.line = 0 }()
	number := 0
	firstCommand := 0
	pending := "" // The start of a directive that a backslash continues.
	for raw := range bytes.Lines(script) {
		number++
		if prefix == "" || firstCommand > 0 && !bytes.Contains(raw, []byte(prefix)) {
			continue
		}
		line := strings.TrimSpace(undoTypography(string(raw)))
		rest, isDirective := cutDirective(line, prefix)
		switch {
		case firstCommand > 0 && isDirective:
			q.Warn("line %d: %s lines have no effect after the first command, on line %d", number, prefix, firstCommand)
			return nil
		case firstCommand > 0:
		case isDirective || pending != "":
			q.line = number
			if start, continues := strings.CutSuffix(rest, `\`); continues {
				pending += start + " "
				continue
			}
			if err := q.readDirective(pending+rest, utf8.Valid(raw)); err != nil {
				return fmt.Errorf("line %d: %w", number, err)
			}
			pending = ""
		case isConflictMarker(line):
			err := Usagef("a merge conflict is marked among the directives; resolve it first")
			return fmt.Errorf("line %d: %w", number, err)
		case isCommand(line):
			firstCommand = number
		}
	}
	if err := q.readDirective(pending, true); err != nil {
		return fmt.Errorf("line %d: %w", number, err)
	}
	return nil
}

// foreignDirectives lists the directive prefixes of other batch systems.
var foreignDirectives = []struct{ prefix, system string }{
	{"#SBATCH", "Slurm"},
	{"#BSUB", "LSF"},
	{"#$", "Grid Engine"},
}

// checkForeignDirectives returns an error if a script's only directives are for another batch system. Such a script
// would run without the resources that it asks for. A script that also has our directives gets a warning.
func (q *Qsub) checkForeignDirectives(script []byte, prefix string) error {
	if prefix == "" {
		return nil
	}
	var refusal error
	warning := ""
	hasOurs := false
	continued := false
	number := 0
	for raw := range bytes.Lines(script) {
		number++
		line := strings.TrimSpace(undoTypography(string(raw)))
		if _, isOurs := cutDirective(line, prefix); isOurs || continued {
			hasOurs = true
			continued = strings.HasSuffix(line, `\`)
			continue
		}
		if isCommand(line) {
			break
		}
		for _, foreign := range foreignDirectives {
			rest, found := cutDirective(line, foreign.prefix)
			first, _ := utf8.DecodeRuneInString(strings.TrimSpace(rest))
			if found && refusal == nil && (first == '-' || strings.ContainsRune(dashes, first)) {
				refusal = fmt.Errorf("line %d: %w", number, Usagef(
					"this script is for %s: it has %s lines, which qsub does not read, and no %s line; "+
						"give its resources in lines such as \"%[3]s -l nodes=1:ppn=4,walltime=1:00:00\"",
					foreign.system, foreign.prefix, prefix))
				warning = fmt.Sprintf("line %d: %s lines are ignored; only %s lines count",
					number, foreign.prefix, prefix)
			}
		}
	}
	if !hasOurs {
		return refusal
	}
	if warning != "" {
		q.Warn("%s", warning)
	}
	return nil
}

// isCommand reports whether a trimmed line is something other than a blank, a comment or a lone colon.
func isCommand(line string) bool { return line != "" && line[0] != '#' && line != ":" }

// isConflictMarker reports whether a line is one of those that git writes around a merge conflict.
func isConflictMarker(line string) bool {
	return strings.HasPrefix(line, "<<<<<<<") || strings.HasPrefix(line, "=======") ||
		strings.HasPrefix(line, ">>>>>>>")
}

// cutDirective returns what follows the prefix of a directive. Any other line is returned unchanged.
func cutDirective(line, prefix string) (rest string, isDirective bool) {
	rest, found := strings.CutPrefix(line, prefix)
	if !found {
		return line, false
	}
	next, _ := utf8.DecodeRuneInString(rest)
	if rest == "" || unicode.IsSpace(next) || strings.ContainsRune(dashes, next) {
		return rest, true
	}
	return line, false
}

// readDirective applies the options of one directive. wasUTF8 says whether the line was valid UTF-8 in the file.
func (q *Qsub) readDirective(text string, wasUTF8 bool) error {
	pieces, err := splitOutsideQuotes(text, unicode.IsSpace, true)
	if err != nil {
		return err
	}
	var words []string
	for _, piece := range pieces {
		if !wasUTF8 && strings.ContainsRune(piece, utf8.RuneError) {
			return Usagef("%q is not UTF-8; save the script as UTF-8", piece)
		}
		// People type a space after the comma in a list.
		if last := len(words) - 1; last >= 0 && strings.HasSuffix(words[last], ",") && piece[0] != '-' {
			words[last] += piece
		} else {
			words = append(words, piece)
		}
	}
	options, operands, err := GetoptQsub(words)
	if err != nil {
		return err
	}
	if len(operands) > 0 {
		return Usagef("%q is not an option; a comment starts with #", operands[0])
	}
	for i, option := range options {
		switch option.Letter {
		case 'C':
			return Usagef("-C belongs on the command line, not in a directive")
		case 'v', 'l', 'W', 'F':
			// Their own parsers need the inner quotes.
			options[i].Value = unquote(option.Value)
		default:
			options[i].Value = shellUnquote(option.Value)
		}
	}
	return q.Apply(options)
}
