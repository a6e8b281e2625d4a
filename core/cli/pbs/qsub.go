package pbs

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"unicode/utf8"

	"golang.org/x/term"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/pbstext"
	"purser/core/stream"
	"purser/core/system"
)

func qsubCommand() console.Command {
	return console.Command{Name: "qsub", Summary: "Submit a job", Run: qsub, Status: status, Usage: "qsub [OPTION...] [SCRIPT]\nqsub [OPTION...] -- COMMAND [ARGUMENT...]\nqsub -I [OPTION...] [-x [--] COMMAND...]", Options: `
Reads SCRIPT, or standard input, and prints the new job's id. Options may also
stand on #PBS lines before the script's first command; the command line wins.

  -l LIST      resources, such as nodes=2:ppn=8,mem=4gb,walltime=1:00:00
               or select=2:ncpus=8:mem=2gb,place=scatter
  -L tasks=N:lprocs=M:memory=SIZE
               the same as TORQUE 6 writes it
  -W x=NAME:VALUE[;...]
               Maui's NACCESSPOLICY, HOSTLIST, GRES, ADVRES, QOS and PARTITION
  -n           keep other jobs off this job's nodes
  -q QUEUE     the queue
  -N NAME      the job's name
  -A ACCOUNT   the account; -P PROJECT the project
  -p NUMBER    priority within the queue, from -1024 to 1023
  -a TIME      start no sooner than [[[[CC]YY]MM]DD]hhmm[.SS]
  -h           hold the job until qrls
  -t RANGE     an array such as 1-100 or 1,5-9%2; -J also takes a step, 1-9:2
  -W depend=afterok:JOB[:JOB...]
               wait for other jobs; also after, afternotok, afterany, before... and on:N
  -I           run a shell, or with -x a command, on this terminal
  -W block=true
               wait for the job, and exit with its status
  -W stagein=LOCAL@HOST:REMOTE, -W stageout=...
               copy a file or a directory before or after the job
  -W group_list=GROUP, -W umask=022
  -o PATH      standard output, a file or a directory; -e PATH standard error
  -j oe|eo|n   put both streams in the first one's file
  -k oe        write those streams in the home directory
  -R oe        remove those streams' files if the job succeeds
  -W sandbox=PRIVATE
               start in a new directory, which is removed with the job
  -d DIR       start in DIR and not at home; -w DIR sets only PBS_O_WORKDIR
  -v LIST      variables, such as A=1,B="x,y",C; -V passes all of them
  -S SHELL     the login shell that runs the script
  -F ARGS      the script's arguments
  -r y|n       whether the job may run again after the loss of a node
  -K SECONDS   the time between TERM and KILL
  -m abe       mail when it is aborted (the default), begins or ends; n for none
  -M ADDRESS,... where mail goes
  -C PREFIX    what begins a directive (#PBS)
  -b SECONDS   keep trying for this long to reach the server
  -z           do not print the id
`}
}

// draft is what qsub has read.
type draft struct {
	*pbstext.Qsub
	script  []byte
	command []string
}

func qsub(c *console.Console, args []string) error {
	interrupts := make(chan os.Signal, 1)
	stdin := sync.OnceValues(func() ([]byte, error) { return readScript(c, "-") })
	var q draft
	submit := func(defaults string) (submitted api.Submitted, err error) {
		if q, err = readQsub(c, args, defaults, stdin); err != nil {
			return submitted, err
		} else if q.Interactive {
			if err := checkTerminal(q.Qsub); err != nil {
				return submitted, err
			}
			signal.Notify(interrupts, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
		}
		submission, err := newSubmission(c, q.Qsub, q.script)
		if submission.Defaults = &defaults; err != nil {
			return submitted, err
		}
		submitted, err = c.Client.Submit(submission)
		return submitted, refused(c, err)
	}
	// Most sites have no defaults, and are spared a request for them.
	submitted, err := submit("")
	for model.HasCode(err, model.OtherDefaults) {
		submitted, err = submit(err.Error())
	}
	if err != nil {
		return err
	}
	warn(c, submitted.Warnings)
	if q.Interactive {
		return interact(c, submitted.ID, q.command, interrupts)
	}
	if !q.Quiet {
		c.Printf("%s\n", submitted.ID)
	}
	if q.Block {
		return block(c, submitted.ID)
	}
	return nil
}

// warn speaks only to a terminal, because workflow tools read a job's id from both streams together.
func warn(c *console.Console, warnings []string) {
	if term.IsTerminal(int(os.Stderr.Fd())) {
		for _, warning := range warnings {
			c.Warnf("%s: warning: %s", c.Name, warning)
		}
	}
}

// Draft is the submission that qsub would make of its arguments. It reads no standard input.
func Draft(c *console.Console, args []string) (api.Submission, error) {
	server, err := c.Client.Status()
	if err != nil {
		return api.Submission{}, err
	}
	q, err := readQsub(c, args, server.QsubArguments, func() ([]byte, error) { return nil, nil })
	if err != nil {
		return api.Submission{}, err
	}
	return newSubmission(c, q.Qsub, q.script)
}

func refused(c *console.Console, err error) error {
	if err == nil || wordingOf(c, err).words == "" || isOpenPBS(c) {
		return worded(c, err)
	}
	return fmt.Errorf("submit error (%w)", worded(c, err))
}

func newSubmission(c *console.Console, q *pbstext.Qsub, script []byte) (api.Submission, error) {
	variables := environment(q)
	s := api.Submission{Options: q.Options, Server: q.Server, User: q.User, Array: q.Array, Hold: q.Hold, Depends: q.Depends, Awaits: q.Awaits, Reservation: q.Reservation,
		Script: script, Environment: variables, Resources: q.ResourceTexts()}
	dropThisHost(c, s.StageIn, s.StageOut)
	var initErr, workErr error
	if q.InitDir != "" {
		s.InitDir, initErr = directory(pbstext.Option{Letter: 'd', Value: q.InitDir})
	}
	s.WorkDir, workErr = directory(pbstext.Option{Letter: 'w', Value: cmp.Or(q.WorkDir, s.InitDir, ".")})
	for _, path := range []string{s.Stdout, s.Stderr} {
		if host, rest, _ := strings.Cut(path, ":"); strings.HasPrefix(rest, "/") && !strings.Contains(host, "/") && !isThisHost(c, host) {
			q.Warn("the host in -o or -e has no effect: output that the node cannot write is carried here")
		}
	}
	s.Warnings = q.Warnings
	s.Stdout, s.Stderr = outputPath(c, s.Stdout, s.WorkDir), outputPath(c, s.Stderr, s.WorkDir)
	return s, cmp.Or(initErr, workErr)
}

func dropThisHost(c *console.Console, lists ...[]model.Stage) {
	for _, stages := range lists {
		for i, stage := range stages {
			if isThisHost(c, stage.Host) {
				stages[i].Host = ""
			}
		}
	}
}

func directory(option pbstext.Option) (string, error) {
	dir, err := filepath.Abs(option.Value)
	if err != nil {
		return "", fmt.Errorf("the current directory cannot be found: %w", err)
	}
	if _, err := os.Stat(dir + "/."); err != nil && !errors.Is(err, os.ErrPermission) {
		return "", option.Illegal(console.Cause(err).Error() + pick(strings.ContainsAny(option.Value, "~$"), "; qsub expands no ~ or $ in it", ""))
	}
	return dir, checkUTF8("the directory", dir)
}

// checkUTF8 is for what would otherwise reach the job with other bytes.
func checkUTF8(what string, texts ...string) error {
	for _, text := range texts {
		if !utf8.ValidString(text) {
			return fmt.Errorf("%s %q is not UTF-8", what, text)
		}
	}
	return nil
}

// outputPath drops the name of this host, and marks a directory with a final slash.
func outputPath(c *console.Console, path, workDir string) string {
	if host, rest, found := strings.Cut(path, ":"); found && !strings.Contains(host, "/") {
		// A name such as log-12:30 is a file. Only an absolute path, or this host's name, shows that a host was meant.
		if strings.HasPrefix(rest, "/") || isThisHost(c, host) {
			path = rest
		}
	}
	whole := path
	if !filepath.IsAbs(path) {
		whole = workDir + "/" + path
	}
	if path != "" && system.IsDir(whole) {
		return strings.TrimSuffix(path, "/") + "/"
	}
	return path
}

// isThisHost knows the host by its own name, and by its name in the cluster.
func isThisHost(c *console.Console, host string) bool {
	self, _ := os.Hostname()
	cluster, _ := c.Client.Cluster() // If the head is away, the submission says so.
	return host == "localhost" || host != "" && (model.SameHost(host, self) || model.SameHost(host, cluster.Host))
}

func environment(q *pbstext.Qsub) model.Environment {
	var origin, exported []string
	for _, name := range []string{"HOME", "LOGNAME", "PATH", "MAIL", "SHELL", "TZ", "LANG"} {
		if value, set := os.LookupEnv(name); set {
			origin = append(origin, "PBS_O_"+name+"="+value)
		}
	}
	origin = append(origin, "PBS_O_SYSTEM=Linux")
	if q.ExportAll {
		exported = exportedVariables()
	}
	return model.NewEnvironment(origin, exported, givenVariables(q))
}

// exportedVariables is what -V passes. What describes the submitting job, or this host, would mislead the new job.
func exportedVariables() []string {
	_, inJob := os.LookupEnv(stream.AccessVariable)
	return slices.DeleteFunc(model.NewEnvironment(os.Environ()).UsersOwn(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return strings.HasPrefix(name, "PBS_") || name == "PURSER_SOCKET" || inJob && model.IsOwnVariable(name)
	})
}

func givenVariables(q *pbstext.Qsub) (given []string) {
	for _, pair := range q.Variables {
		if pair.Bare {
			var set bool
			if pair.Value, set = os.LookupEnv(pair.Name); !set && len(q.Warnings) < 8 {
				q.Warn("-v %q: it is not set here, so the job gets it empty", pair.Name)
			}
		} else if model.IsOwnVariable(pair.Name) && len(q.Warnings) < 8 {
			q.Warn("-v %s has no effect: Purser sets it", pair.Name)
		}
		given = append(given, pair.Name+"="+pair.Value)
	}
	return given
}
