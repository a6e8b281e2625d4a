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
	"purser/core/model"
	"purser/core/pbstext"
)

// readQsub gathers the options and the script. An interactive job takes only a script's directives.
func readQsub(c *console.Console, args []string, defaults string, stdin func() ([]byte, error)) (draft, error) {
	options, operands, command, err := splitQsub(c, args)
	// A mistake should not wait for someone to finish typing a script.
	first := pbstext.Qsub{Now: time.Now()}
	if err = cmp.Or(err, first.Apply(options)); err != nil {
		return draft{}, refused(c, err)
	}
	// A shell reads an interactive job's command, but a program's arguments must stay as they are.
	if first.Interactive && len(command) > 1 {
		command = []string{shellWords(command)}
	}
	if first.Execute {
		command, operands = append(operands, command...), nil
	}
	q, path := &pbstext.Qsub{Now: first.Now, FirstWins: isOpenPBS(c)}, append(operands, "-")[0]
	switch {
	case len(operands) > 0 && len(command) > 0:
		return draft{}, pbstext.Usagef("give a script, or a command after --, and not both")
	case len(operands) > 1:
		return draft{}, pbstext.Usagef("%q is a second script; -F gives the script arguments", operands[1])
	case first.Execute && (!first.Interactive || len(command) == 0):
		return draft{}, pbstext.Usagef("-x goes with -I and a command")
	case len(first.Args) > 0 && len(command) > 0:
		return draft{}, pbstext.Usagef("-F is for a script; a command's arguments follow it")
	case path != "-":
		q.Name = nameFor(path)
	}
	var script []byte
	if path != "-" {
		script, err = readScript(c, path)
	} else if !first.Interactive && len(command) == 0 {
		script, err = stdin()
	}
	if err = cmp.Or(err, q.ReadDefaults(defaults)); err != nil {
		return draft{}, err
	}
	if err := q.ReadDirectives(script, directivePrefix(options)); err != nil {
		return draft{}, refused(c, fmt.Errorf("%s: %w", cmp.Or(strings.TrimPrefix(path, "-"), "standard input"), err))
	}
	if q.Execute {
		return draft{}, pbstext.Usagef("-x belongs on the command line")
	}
	q.SubmitArgs, q.FirstWins = strings.Join(args, " "), false
	if err := cmp.Or(q.Apply(options), speakFor(c, q), q.Settle()); err != nil {
		return draft{}, refused(c, err)
	}
	if q.Interactive {
		script, q.Execute = nil, len(command) > 0
	} else if len(command) > 0 {
		script, q.Args, q.Command = []byte(commandScript), command, true
	}
	return draft{q, script, command}, checkUTF8("the argument", q.Args...)
}

func shellWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

// commandScript runs its arguments, and ends as OpenPBS does if it cannot.
const commandScript = `#!/bin/sh
command -v "$1" >/dev/null || { printf 'exec of %s failed: no such program\n' "$1" >&2; exit 254; }
exec "$@"
`

// splitQsub takes what follows -- as a command. At a TORQUE site, a lone relative path there is still a script.
func splitQsub(c *console.Console, args []string) (options []pbstext.Option, operands, command []string, err error) {
	for i, word := range args {
		// A -- that is an option's value leaves that option without one here.
		if options, operands, err = pbstext.Getopt(args[:pick(word == "--", i, 0)], pbstext.QsubOptions); word != "--" || err != nil {
			continue
		}
		if command = args[i+1:]; len(command) > 1 || len(command) == 1 && (isOpenPBS(c) || filepath.IsAbs(command[0])) {
			return options, operands, command, nil
		}
		break
	}
	options, operands, err = pbstext.Getopt(args, pbstext.QsubOptions)
	return options, operands, nil, err
}

// speakFor turns the dialect of the call into the job's own choices.
func speakFor(c *console.Console, q *pbstext.Qsub) error {
	if q.TorqueArray {
		c.Client.Speak(model.Torque)
	}
	if isOpenPBS(c) {
		q.Naming, q.Patient = model.Dotted, true
	} else if q.Foreground {
		q.Warn("-f has no effect: the loss of any node ends or requeues a job")
	}
	if q.Patience == "" {
		return nil
	}
	return setPatience(c, pbstext.Option{Letter: 'b', Value: q.Patience})
}

func directivePrefix(options []pbstext.Option) string {
	for _, option := range slices.Backward(options) {
		if option.Letter == 'C' {
			return option.Value
		}
	}
	return cmp.Or(os.Getenv("PBS_DPREFIX"), "#PBS")
}

func nameFor(path string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || !unicode.IsGraphic(r) {
			return '_'
		}
		return r
	}, filepath.Base(path))
}

// readScript asks the head for its limit only when a script passes the usual one.
func readScript(c *console.Console, path string) (script []byte, err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return nil, fmt.Errorf("script file '%s' cannot be loaded - %w", path, console.Cause(err))
		}
		defer file.Close()
	}
	limit := int64(config.DefaultLimits().Script)
	if script, err = io.ReadAll(io.LimitReader(file, limit+1)); err == nil && int64(len(script)) > limit {
		cluster, askErr := c.Client.Cluster()
		if askErr != nil {
			return nil, askErr
		}
		var rest []byte
		rest, err = io.ReadAll(io.LimitReader(file, cluster.MaxScript-limit))
		if script = append(script, rest...); int64(len(script)) > cluster.MaxScript {
			return nil, refused(c, model.Errorf(model.TooLarge, "the script is larger than the limit of %s (limits.script)", config.Size(cluster.MaxScript)))
		}
	}
	if err == nil {
		script, err = pbstext.Clean(script)
	}
	if err != nil {
		return nil, fmt.Errorf("script file '%s' cannot be loaded - %w", path, console.Cause(err))
	}
	return script, nil
}
