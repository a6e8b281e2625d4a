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
	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/platform/system"
	"purser/core/protocol/stream"
)

func qsubCommand() console.Command {
	return console.Command{
		Name:    "qsub",
		Summary: "Submit a job",
		Run:     qsub,
		Status:  exitStatus,
		Usage: `qsub [OPTION...] [SCRIPT]
qsub [OPTION...] -- COMMAND [ARGUMENT...]
qsub -I [OPTION...] [-x [--] COMMAND...]`,
		Options: `
qsub submits SCRIPT, or the script on standard input, and prints the new job's
id. After --, it submits a command in place of a script. The job starts in your
home directory, unless you give -d.

You can also put options in the script, on #PBS lines before its first command.
If an option is in both places, the command line wins. Without -l, a job gets
one core, unless its queue has defaults.

Resources:
  -l LIST         the resources, such as nodes=2:ppn=8,mem=4gb,walltime=1:00:00
                  or select=2:ncpus=8:mem=2gb,place=scatter. A size needs a unit
                  (kb, mb, gb or tb). A time is [[HH:]MM:]SS, or a number with a
                  unit, such as 2h
  -L tasks=N:lprocs=M:memory=SIZE
                  the resources in TORQUE 6's form: N tasks, each with M cores
  -n              do not share the job's nodes with other jobs
  -W x=NAME:VALUE[;...]
                  a Maui extension: NACCESSPOLICY, HOSTLIST, GRES, ADVRES, QOS
                  or PARTITION

Queue and start:
  -q QUEUE        the queue (default: the server's default_queue)
  -N NAME         the job's name (default: the script's file name, or STDIN)
  -A ACCOUNT      the account that the job is charged to
  -P PROJECT      the job's project
  -p NUMBER       the priority, from -1024 to 1023 (default: 0)
  -a TIME         do not start before TIME, written [[[[CC]YY]MM]DD]hhmm[.SS]
  -h              hold the job until you release it with qrls
  -r y|n          whether the job may be run again, for example after a node
                  fails (default: y)
  -K SECONDS      the time from TERM to KILL when the job is stopped (default:
                  the kill_delay of the queue or the server)

Arrays and dependencies:
  -t RANGE        submit an array with one subjob for each index, such as 1-100
                  or 1,5-9. Add %N to run at most N subjobs at once
  -J RANGE        the same, but the range may have a step, such as 1-9:2
  -W depend=afterok:JOB[:JOB...]
                  start only after these jobs have succeeded. The other
                  conditions are after (started), afternotok (failed), afterany
                  (ended), their before... forms, and on:N

Output and files:
  -o PATH         the file or directory for standard output (default:
                  NAME.oNUMBER in the current directory)
  -e PATH         the same for standard error (default: NAME.eNUMBER)
  -j oe|eo|n      oe puts both streams in the output file, and eo puts both in
                  the error file (default: n, separate files)
  -k o|e|oe       write these streams to your home directory
  -R o|e|oe       remove the files of these streams if the job succeeds
  -W stagein=LOCAL@HOST:REMOTE
                  copy the file or directory REMOTE to LOCAL before the job
  -W stageout=LOCAL@HOST:REMOTE
                  copy LOCAL to REMOTE after the job

Environment:
  -d DIR          start in DIR (default: your home directory)
  -w DIR          set PBS_O_WORKDIR to DIR (default: the directory of -d, or the
                  current directory)
  -W sandbox=PRIVATE
                  start in a new directory, which is removed when the job ends
  -v LIST         pass variables, such as A=1,B="x,y",C. A name with no value
                  gets its current value
  -V              pass all of your environment variables
  -F ARGS         the arguments for the script
  -S SHELL        the shell that runs the script (default: your login shell)
  -W group_list=GROUP
                  run under this group (default: your primary group)
  -W umask=MASK   the job's umask, in octal (default: 077)

Interactive jobs and waiting:
  -I              start a shell on the job's first node, on this terminal
  -x              with -I, run COMMAND in place of a shell. This needs no
                  terminal
  -W block=true   wait for the job to end, and exit with its status (3 if it
                  never ran)

Other options:
  -m EVENTS       when to send mail: any of a (aborted), b (begun), e (ended)
                  and f (failed), or n for never (default: a). Add j for mail
                  about each subjob
  -M ADDRESS,...  up to ten addresses for the mail (default: the job's owner)
  -C PREFIX       the text that begins a directive (default: $PBS_DPREFIX, or
                  #PBS)
  -b SECONDS      how long to keep trying to reach the head (default: 30)
  -z              do not print the job's id

In the torque dialect, a single word after -- is submitted as a script if it is
the relative path of a text file.

Examples:
  qsub -l nodes=2:ppn=8,walltime=1:00:00 job.pbs
      Run job.pbs on two nodes with eight cores each, for up to one hour.
  qsub -J 1-100%10 job.pbs
      Run 100 subjobs, at most ten at once.
  qsub -- hostname
      Run one command, with no script.
`,
	}
}

// qsubInput is the options that qsub has read, with the script or the command to run.
type qsubInput struct {
	*pbstext.Qsub
	directives Directives
	script     []byte
	command    []string
}

// qsub reads the options and the script, submits the job, and waits for it if it is interactive or blocks.
func qsub(c *console.Console, args []string) error {
	interrupts := make(chan os.Signal, 1)
	// A submission may be made again with other defaults, but standard input can be read only once.
	stdin := sync.OnceValues(func() ([]byte, error) { return readScript(c, "-") })
	var q qsubInput
	submit := func(defaults string) (submitted api.SubmitResponse, err error) {
		q, err = readQsub(c, args, defaults, stdin)
		if err != nil {
			return submitted, err
		}
		if q.Interactive {
			if err := checkTerminal(q.Qsub); err != nil {
				return submitted, err
			}
			signal.Notify(interrupts, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
		}
		submission, err := newSubmission(c, q.Qsub, q.script)
		if err != nil {
			return submitted, q.directives.Locate(err)
		}
		submission.Defaults = &defaults
		submitted, err = c.Client.Submit(submission)
		return submitted, wrapSubmitError(c, q.directives.Locate(err))
	}
	submitted, err := submit(c.Client.QsubDefaults())
	// The defaults have just changed, and this host has yet to hear of it.
	for model.HasCode(err, model.OtherDefaults) {
		server, statusErr := c.Client.Status()
		if statusErr != nil {
			return wrapSubmitError(c, statusErr)
		}
		submitted, err = submit(server.QsubArguments)
	}
	if err != nil {
		return err
	}
	printWarnings(c, submitted.Warnings)
	if q.Interactive {
		return runInteractive(c, submitted.ID, q.command, interrupts)
	}
	if !q.Quiet {
		c.Printf("%s\n", submitted.ID)
	}
	if q.Block {
		return waitForJob(c, submitted.ID)
	}
	return nil
}

// printWarnings prints most warnings only to a terminal, because workflow tools read a job's id from both streams
// together, or take any text on standard error for a failure. That a job can never start is too important for that.
// It is left out only if it would be mixed with the id.
func printWarnings(c *console.Console, warnings []string) {
	onTerminal := term.IsTerminal(int(os.Stderr.Fd()))
	for _, warning := range warnings {
		if onTerminal || strings.HasPrefix(warning, model.CannotRunWarning) && hasSeparateStreams() {
			c.Warnf("%s: warning: %s", c.Name, warning)
		}
	}
}

// hasSeparateStreams tells whether standard output and standard error go to different files, pipes or sockets.
func hasSeparateStreams() bool {
	stdout, outErr := os.Stdout.Stat()
	stderr, errErr := os.Stderr.Stat()
	return outErr == nil && errErr == nil && !os.SameFile(stdout, stderr)
}

// BuildSubmission returns the submission that qsub would make of its arguments. It reads no standard input.
func BuildSubmission(c *console.Console, args []string) (api.Submission, Directives, error) {
	server, err := c.Client.Status()
	if err != nil {
		return api.Submission{}, Directives{}, err
	}
	q, err := readQsub(c, args, server.QsubArguments, func() ([]byte, error) { return nil, nil })
	if err != nil {
		return api.Submission{}, Directives{}, err
	}
	submission, err := newSubmission(c, q.Qsub, q.script)
	return submission, q.directives, q.directives.Locate(err)
}

// newSubmission turns what qsub has read into a request for the API.
func newSubmission(c *console.Console, q *pbstext.Qsub, script []byte) (api.Submission, error) {
	variables := environment(q)
	s := api.Submission{
		Options:         api.NewOptions(&q.Options),
		Server:          q.Server,
		User:            q.User,
		Array:           q.Array,
		Hold:            q.Hold,
		Depends:         q.Depends,
		ExpectedParents: q.ExpectedParents,
		Reservation:     q.Reservation,
		Script:          script,
		Environment:     variables,
		Resources:       q.ResourceTexts(),
	}
	if c.Client.Dialect() != c.Client.SiteDialect() {
		s.Dialect = c.Client.Dialect()
	}
	dropThisHost(c, s.StageIn, s.StageOut)
	var err error
	if q.InitDir != "" {
		s.InitDir, err = directory(pbstext.Option{Letter: 'd', Value: q.InitDir})
		if err != nil {
			return s, err
		}
	}
	s.WorkDir, err = directory(pbstext.Option{Letter: 'w', Value: cmp.Or(q.WorkDir, s.InitDir, ".")})
	if err != nil {
		return s, err
	}
	if namesOtherHost(c, s.Stdout) || namesOtherHost(c, s.Stderr) {
		q.Warn("the host in -o or -e has no effect: if the node cannot write the output, it is copied to this host")
	}
	s.Warnings = q.Warnings
	s.Stdout = outputPath(c, s.Stdout, s.WorkDir)
	s.Stderr = outputPath(c, s.Stderr, s.WorkDir)
	return s, nil
}

// namesOtherHost tells whether a path has the form HOST:/PATH, with another host than this one.
func namesOtherHost(c *console.Console, path string) bool {
	host, rest, _ := strings.Cut(path, ":")
	return strings.HasPrefix(rest, "/") && !strings.Contains(host, "/") && !isThisHost(c, host)
}

// dropThisHost clears the host of each file to stage that is on this host.
func dropThisHost(c *console.Console, lists ...[]api.Stage) {
	for _, stages := range lists {
		for i, stage := range stages {
			if isThisHost(c, stage.Host) {
				stages[i].Host = ""
			}
		}
	}
}

// directory returns the absolute path of the directory that an option names. It refuses one that does not exist.
func directory(option pbstext.Option) (string, error) {
	dir, err := filepath.Abs(option.Value)
	if err != nil {
		return "", fmt.Errorf("the current directory cannot be found: %w", err)
	}
	if _, err := os.Stat(dir + "/."); err != nil && !errors.Is(err, os.ErrPermission) {
		reason := console.Cause(err).Error()
		if strings.ContainsAny(option.Value, "~$") {
			reason += "; qsub does not expand ~ or $ here"
		}
		return "", option.Illegal(reason + option.SlurmAdvice())
	}
	return dir, checkUTF8("the directory", dir)
}

// checkUTF8 refuses text that is not UTF-8, because JSON would change its bytes on the way to the job.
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

// isThisHost tells whether a name is localhost, this host's own name, or its name in the cluster.
func isThisHost(c *console.Console, host string) bool {
	self, _ := os.Hostname()
	cluster, _ := c.Client.Cluster() // If the head is away, the submission says so.
	return host == "localhost" || host != "" && (model.SameHost(host, self) || model.SameHost(host, cluster.Host))
}

// environment returns the variables that a job gets from qsub: the PBS_O_ ones, and those of -V and -v.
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

// exportedVariables returns what -V passes. It leaves out the variables that describe the submitting job or this host,
// which would mislead the new job.
func exportedVariables() []string {
	_, inJob := os.LookupEnv(stream.AccessVariable)
	return slices.DeleteFunc(model.NewEnvironment(os.Environ()).WithoutProvided(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return strings.HasPrefix(name, "PBS_") || name == "PURSER_SOCKET" || inJob && model.IsOwnVariable(name)
	})
}

// givenVariables returns what -v passes, and adds warnings to q. A name without a value gets the one that it has here.
func givenVariables(q *pbstext.Qsub) (given []string) {
	const maxWarnings = 8
	for _, pair := range q.Variables {
		if pair.Bare {
			var set bool
			pair.Value, set = os.LookupEnv(pair.Name)
			if !set && len(q.Warnings) < maxWarnings {
				q.Warn("-v %q: this variable is not set here, so it is empty in the job", pair.Name)
			}
		} else if model.IsOwnVariable(pair.Name) && len(q.Warnings) < maxWarnings {
			q.Warn("-v %s has no effect: Purser sets it", pair.Name)
		}
		given = append(given, pair.Name+"="+pair.Value)
	}
	return given
}
