package pbs

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"purser/core/cli/console"
	"purser/core/config"
	"purser/core/dialect/pbstext"
	"purser/core/model"
)

// readQsub gathers the options from the site's defaults, the script's directives and the command line, of which the
// later wins. An interactive job takes only the directives from a script.
func readQsub(c *console.Console, args []string, defaults string, stdin func() ([]byte, error)) (qsubInput, error) {
	line, err := parseCommandLine(c, args)
	if err != nil {
		return qsubInput{}, wrapSubmitError(c, err)
	}
	q := &pbstext.Qsub{Now: line.now, FirstWins: tableOf(c).FirstDirectiveWins}
	var script []byte
	if line.path != "-" {
		q.Name = defaultJobName(line.path)
		script, err = readScript(c, line.path)
	} else if !line.interactive && len(line.command) == 0 {
		script, err = stdin()
	}
	if err != nil {
		return qsubInput{}, err
	}
	if err := q.ReadDefaults(defaults); err != nil {
		return qsubInput{}, err
	}
	source := pick(line.path == "-", "standard input", line.path)
	if err := q.ReadDirectives(script, directivePrefix(line.options)); err != nil {
		return qsubInput{}, wrapSubmitError(c, fmt.Errorf("%s: %w", source, err))
	}
	if q.Execute {
		return qsubInput{}, pbstext.Usagef("%s: -x belongs on the command line, not in a directive", source)
	}
	q.SubmitArgs = strings.Join(args, " ")
	q.FirstWins = false
	input := qsubInput{Qsub: q, directives: Directives{q, source}, script: script, command: line.command}
	if err := finishOptions(c, q, line.options); err != nil {
		return qsubInput{}, wrapSubmitError(c, input.directives.Locate(err))
	}
	if q.Interactive {
		input.script = nil
		q.Execute = len(line.command) > 0
	} else if len(line.command) > 0 {
		input.script = []byte(commandScript)
		q.Args = line.command
		q.Command = true
	}
	return input, checkUTF8("the argument", q.Args...)
}

// Directives knows the file and the line of each of a script's directives. Its zero value knows none.
type Directives struct {
	options *pbstext.Qsub
	file    string
}

// Locate puts the file and the line before a refusal that a directive has caused. It leaves other errors as they are.
func (d Directives) Locate(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s%w", d.prefix(model.AsError(err).Code, err.Error()), err)
}

// LocateReason is like Locate, for the reason that a dry run gives for a refusal.
func (d Directives) LocateReason(reason string) string { return d.prefix("", reason) + reason }

func (d Directives) prefix(code model.Code, message string) string {
	if d.options == nil {
		return ""
	}
	lines := d.options.Blame(code, message)
	if lines == "" {
		return ""
	}
	return d.file + ": " + lines + ": "
}

// commandLine is the arguments of qsub, sorted out.
type commandLine struct {
	options []pbstext.Option
	// path is the script's, or - for standard input.
	path string
	// command is what the job runs in place of a script.
	command     []string
	interactive bool
	// now is the time that -a is relative to.
	now time.Time
}

// parseCommandLine checks the arguments by themselves, so that a mistake is reported before someone types a script.
func parseCommandLine(c *console.Console, args []string) (commandLine, error) {
	options, operands, command, err := splitQsub(c, args)
	if err != nil {
		return commandLine{}, err
	}
	q := pbstext.Qsub{Now: time.Now()}
	if err := q.Apply(options); err != nil {
		return commandLine{}, err
	}
	// A shell reads an interactive job's command, but a program's arguments must stay as they are.
	if q.Interactive && len(command) > 1 {
		command = []string{shellWords(command)}
	}
	if q.Execute {
		command = append(operands, command...)
		operands = nil
	}
	switch {
	case len(operands) > 0 && len(command) > 0:
		return commandLine{}, pbstext.Usagef("give either a script or a command after --, not both")
	case len(operands) > 1 && q.Exclusive && strings.Trim(operands[0], "0123456789") == "":
		return commandLine{}, pbstext.Usagef("-n takes no number; for %s cores, write -l procs=%[1]s", operands[0])
	case len(operands) > 1:
		return commandLine{}, pbstext.Usagef("%q is a second script; to pass arguments, use -F", operands[1])
	case q.Execute && (!q.Interactive || len(command) == 0):
		return commandLine{}, pbstext.Usagef("-x needs -I and a command, as in qsub -I -x hostname")
	case len(q.Args) > 0 && len(command) > 0:
		return commandLine{}, pbstext.Usagef("-F is for a script; write a command's arguments after the command")
	}
	line := commandLine{options: options, path: "-", command: command, interactive: q.Interactive, now: q.Now}
	if len(operands) > 0 {
		line.path = operands[0]
	}
	return line, nil
}

// shellWords quotes words so that a shell reads them back as they are.
func shellWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

// commandScript is the script of a job that is a command. If it cannot run its arguments, it fails as OpenPBS does.
const commandScript = `#!/bin/sh
command -v "$1" >/dev/null || { printf 'exec of %s failed: no such program\n' "$1" >&2; exit 254; }
exec "$@"
`

// splitQsub splits the arguments into options, operands and the command that follows --.
func splitQsub(c *console.Console, args []string) (options []pbstext.Option, operands, command []string, err error) {
	for i, word := range args {
		if word != "--" {
			continue
		}
		options, operands, err = pbstext.Getopt(args[:i], pbstext.QsubOptions)
		if err != nil {
			// This -- may be the value of the option before it.
			continue
		}
		command = args[i+1:]
		if len(command) > 1 || len(command) == 1 && styleOf(c).isCommand(command[0]) {
			return options, operands, command, nil
		}
		break
	}
	options, operands, err = pbstext.GetoptQsub(args)
	return options, operands, nil, err
}

// finishOptions applies the command line's options over the directives, and then the choices of the dialect.
func finishOptions(c *console.Console, q *pbstext.Qsub, options []pbstext.Option) error {
	err := q.Apply(options)
	// Only TORQUE has -t. It chooses the dialect even of the error.
	if q.TorqueArray {
		c.Client.SetDialect(model.Torque)
	}
	if err != nil {
		return err
	}
	styleOf(c).finishQsub(q)
	if q.RetrySeconds != "" {
		if err := setRetryTime(c, pbstext.Option{Letter: 'b', Value: q.RetrySeconds}); err != nil {
			return err
		}
	}
	return q.Finish()
}

// directivePrefix returns the text that begins a directive in a script.
func directivePrefix(options []pbstext.Option) string {
	for _, option := range slices.Backward(options) {
		if option.Letter == 'C' {
			return option.Value
		}
	}
	return cmp.Or(os.Getenv("PBS_DPREFIX"), "#PBS")
}

// defaultJobName returns a script's file name, with _ for each character that a job's name may not have.
func defaultJobName(path string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || !unicode.IsGraphic(r) {
			return '_'
		}
		return r
	}, filepath.Base(path))
}

// readScript reads a script from a file, or from standard input if the path is -. It asks the head for the limit on
// the size only when a script passes the usual one.
func readScript(c *console.Console, path string) (script []byte, err error) {
	loadError := func(err error) error {
		return fmt.Errorf("script file '%s' cannot be loaded - %w", path, console.Cause(err))
	}
	file := os.Stdin
	if path != "-" {
		file, err = os.Open(path)
		if err != nil {
			return nil, loadError(err)
		}
		defer file.Close()
	}
	usualLimit := int64(config.DefaultLimits().Script)
	script, err = io.ReadAll(io.LimitReader(file, usualLimit+1))
	if err != nil {
		return nil, loadError(err)
	}
	if int64(len(script)) > usualLimit {
		cluster, err := c.Client.Cluster()
		if err != nil {
			return nil, err
		}
		rest, err := io.ReadAll(io.LimitReader(file, cluster.MaxScript-usualLimit))
		if err != nil {
			return nil, loadError(err)
		}
		script = append(script, rest...)
		if int64(len(script)) > cluster.MaxScript {
			limit := config.Size(cluster.MaxScript)
			err := model.Errorf(model.TooLarge, "the script is larger than the limit of %s (limits.script)", limit)
			return nil, wrapSubmitError(c, err)
		}
	}
	script, err = pbstext.Clean(script)
	if err != nil {
		return nil, loadError(err)
	}
	return script, nil
}
