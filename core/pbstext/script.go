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

// Clean takes off a byte-order mark, and converts the line ends of a file whose
// first line does not end in a plain LF. Any other file stays as it is.
func Clean(text []byte) ([]byte, error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	first, _, hasLF := bytes.Cut(text, []byte("\n"))
	switch {
	case bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff")):
		return nil, errors.New("it is saved as UTF-16; save it as UTF-8")
	case bytes.IndexByte(first, 0) >= 0:
		return nil, errors.New("it is not UTF-8 text: the first line holds a NUL byte")
	case !hasLF:
		return bytes.ReplaceAll(text, []byte("\r"), []byte("\n")), nil
	case bytes.HasSuffix(first, []byte("\r")):
		return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), nil
	}
	return text, nil
}

// ReadDefaults applies the server's default_qsub_arguments, which give way to all that follows.
func (q *Qsub) ReadDefaults(text string) error {
	if err := q.readDirective(text, true); err != nil {
		return model.Errorf(model.BadValue, "default_qsub_arguments: %v", err)
	}
	q.fallbacks, q.Resources = q.Resources, nil
	return nil
}

// ReadDirectives applies a script's directives, which end at its first command.
func (q *Qsub) ReadDirectives(script []byte, prefix string) error {
	if err := checkScheduler(script, prefix); err != nil {
		return err
	}
	number, firstCommand, pending := 0, 0, ""
	for raw := range bytes.Lines(script) {
		if number++; prefix == "" || firstCommand > 0 && !bytes.Contains(raw, []byte(prefix)) {
			continue
		}
		line := strings.TrimSpace(typographic(string(raw)))
		rest, isDirective := directive(line, prefix)
		switch {
		case firstCommand > 0 && isDirective:
			q.Warn("line %d: %s lines have no effect after the first command, on line %d", number, prefix, firstCommand)
			return nil
		case firstCommand > 0:
		case isDirective || pending != "":
			if start, continues := strings.CutSuffix(rest, `\`); continues {
				pending += start + " "
			} else if err := q.readDirective(pending+rest, utf8.Valid(raw)); err != nil {
				return fmt.Errorf("line %d: %w", number, err)
			} else {
				pending = ""
			}
		case strings.HasPrefix(line, "<<<<<<<") || strings.HasPrefix(line, "=======") || strings.HasPrefix(line, ">>>>>>>"):
			return fmt.Errorf("line %d: %w", number, Usagef("a merge conflict is marked among the directives; resolve it"))
		case isCommand(line):
			firstCommand = number
		}
	}
	if err := q.readDirective(pending, true); err != nil {
		return fmt.Errorf("line %d: %w", number, err)
	}
	return nil
}

// foreignDirectives are the prefixes of other batch systems.
var foreignDirectives = []struct{ prefix, system string }{{"#SBATCH", "Slurm"}, {"#BSUB", "LSF"}, {"#$", "Grid Engine"}}

// checkScheduler refuses a script whose only directives are another system's. It would run with none of its resources.
func checkScheduler(script []byte, prefix string) error {
	if prefix == "" {
		return nil
	}
	var refusal error
	number := 0
	for raw := range bytes.Lines(script) {
		number++
		line := strings.TrimSpace(typographic(string(raw)))
		if _, isOurs := directive(line, prefix); isOurs {
			return nil
		}
		if isCommand(line) {
			break
		}
		for _, foreign := range foreignDirectives {
			rest, found := directive(line, foreign.prefix)
			first, _ := utf8.DecodeRuneInString(strings.TrimSpace(rest))
			if found && refusal == nil && (first == '-' || strings.ContainsRune(dashes, first)) {
				refusal = fmt.Errorf("line %d: %w", number, Usagef(
					"this script is for %s: it has %s lines, which qsub does not read, and no %s line; "+
						"give its resources in %[3]s lines",
					foreign.system, foreign.prefix, prefix))
			}
		}
	}
	return refusal
}

func isCommand(line string) bool { return line != "" && line[0] != '#' && line != ":" }

// directive returns the line unchanged if it is no directive.
func directive(line, prefix string) (rest string, is bool) {
	rest, found := strings.CutPrefix(line, prefix)
	if next, _ := utf8.DecodeRuneInString(rest); found && (rest == "" || unicode.IsSpace(next) || strings.ContainsRune(dashes, next)) {
		return rest, true
	}
	return line, false
}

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
	options, operands, err := Getopt(words, QsubOptions)
	if err != nil {
		return err
	}
	if len(operands) > 0 {
		return Usagef("%q is not an option; a comment starts with #", operands[0])
	}
	for i, option := range options {
		switch option.Letter {
		case 'C':
			return Usagef("-C belongs on the command line")
		case 'v', 'l', 'W', 'F':
			// Their own parsers need the inner quotes.
			options[i].Value = unquote(option.Value)
		default:
			options[i].Value = shellUnquote(option.Value)
		}
	}
	return q.Apply(options)
}

// shellUnquote removes quotes and backslashes from a word that splitOutsideQuotes gave.
func shellUnquote(word string) string {
	var plain strings.Builder
	var quote rune
	escaped := false
	for i, r := range word {
		switch {
		case escaped:
			if escaped = false; quote != 0 && r != '"' && r != '\\' {
				plain.WriteByte('\\')
			}
			plain.WriteRune(r)
		case r == '\\' && quote != '\'':
			escaped = true
		case r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\'' && (i == 0 || strings.ContainsRune("=,:/", rune(word[i-1])))):
			quote = r
		default:
			plain.WriteRune(r)
		}
	}
	return plain.String()
}
