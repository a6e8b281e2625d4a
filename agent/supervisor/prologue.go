package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"purser/core/dialect"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/platform/system"
)

// siteScript is a prologue or an epilogue in the configuration directory.
type siteScript struct {
	name    string
	asOwner bool
}

// siteScripts returns the prologues or epilogues for this node, as TORQUE names them: NAME and NAME.user on the
// first node, and NAME.parallel on the others.
func (j *job) siteScripts(name string) []siteScript {
	if j.isFirstNode() {
		return []siteScript{{name, false}, {name + ".user", true}}
	}
	return []siteScript{{name + ".parallel", false}}
}

// runPrologues runs this node's prologues. An exit status of 1 aborts the job, and any other failure requeues it.
func (j *job) runPrologues() error {
	if err := j.recordEpilogue(); err != nil {
		return err
	}
	for _, script := range j.siteScripts("prologue") {
		status, err := j.runSiteScript(j.stopped, script, nil)
		switch {
		case err != nil:
			return err
		case status == 1:
			return withCause(model.BadLaunch, fmt.Errorf("the %s aborted the job", script.name))
		case status != 0:
			return withCause(RetryLater, fmt.Errorf("the %s exited with status %d", script.name, status))
		}
	}
	return nil
}

// runEpilogues runs this node's epilogues, which cannot change how the job ended. whole is the outcome of the job,
// and own that of this node.
func (j *job) runEpilogues(whole, own model.Outcome) {
	for _, script := range slices.Backward(j.siteScripts("epilogue")) {
		j.haltIfAbandoned()
		status, err := j.runSiteScript(context.Background(), script, &whole)
		j.addComment(err)
		if status != 0 {
			j.addComment(fmt.Errorf("the %s exited with status %d", script.name, status))
		}
	}
	j.haltIfAbandoned()
	j.kill(own) // The epilogues may have left processes behind.
	if j.epilogueRecorded {
		_ = j.Dir.AppendRecord(j.Run, Record{Epilogue: &Epilogue{}}) // At worst it runs twice.
	}
}

// scriptArgs returns the 8 arguments of a prologue or, given an outcome, the 11 of an epilogue.
func (j *job) scriptArgs(outcome *model.Outcome) []string {
	var requested []string
	for _, value := range j.Spec.Resources {
		requested = append(requested, value.String())
	}
	args := []string{j.Run.Job.On(j.Server), j.Account.Name, j.Spec.Group, j.Name}
	limits := truncateArgument(strings.Join(requested, ","))
	if outcome == nil {
		return append(args, limits, j.Spec.Queue, j.Spec.Account, j.filePath(scriptFile))
	}
	usage := model.WithDefault(model.Usage{}, outcome.Usage)
	cput := resource.FormatDuration(usage.CPUMillis / 1000)
	walltime := resource.FormatDuration(usage.WallMillis / 1000)
	used := fmt.Sprintf("cput=%s,mem=%dkb,vmem=%dkb,walltime=%s", cput, usage.Mem>>10, usage.VMem>>10, walltime)
	status, _ := dialect.Of(j.Dialect).ExitStatus(outcome, true)
	session := strconv.Itoa(outcome.Session)
	script := j.filePath(scriptFile)
	return append(args, session, limits, used, j.Spec.Queue, j.Spec.Account, strconv.Itoa(status), script)
}

// scriptEnvironment returns the environment of a prologue or an epilogue. It has nothing that the user chose, beyond
// the job's own attributes.
func (j *job) scriptEnvironment(asOwner bool) []string {
	variables := slices.Concat(j.jobVariables(), j.taskVariables(0, 1), []string{
		"PBS_MSHOST=" + j.NodeResources[0].Node,
		"PBS_O_WORKDIR=" + j.Spec.WorkDir,
		"PBS_RESOURCE_NODES=" + truncateArgument(j.Spec.Resources.Get(resource.Nodes).Text),
	})
	if !asOwner {
		// Root's programs must not take the user's home, shell or TMPDIR for their own.
		variables = slices.DeleteFunc(variables, func(entry string) bool {
			return !strings.HasPrefix(entry, "PBS_") && !strings.HasPrefix(entry, "CUDA_")
		})
	}
	const path = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	return append(variables, path, "PBS_TMPDIR="+j.tmpDir)
}

// truncateArgument keeps a long list of nodes within what Linux passes to a program in one string.
func truncateArgument(text string) string {
	const most = 64 << 10
	if len(text) > most {
		return strings.ToValidUTF8(text[:most], "") + "..."
	}
	return text
}

// checkScript fails unless a path is an executable file that only trusted users can change.
func checkScript(path string) error {
	if err := system.CheckTrusted(path); err != nil {
		return err
	}
	if system.IsDir(path) || unix.Access(path, unix.X_OK) != nil {
		return fmt.Errorf("%s is not executable", path)
	}
	return nil
}

// CheckScripts describes the first prologue or epilogue in a directory that exists and cannot be run. It returns ""
// if there is none.
func CheckScripts(etc string) string {
	for _, name := range []string{"prologue", "epilogue"} {
		for _, suffix := range []string{"", ".user", ".parallel"} {
			err := checkScript(filepath.Join(etc, name+suffix))
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err.Error()
			}
		}
	}
	return ""
}

// runSiteScript runs a prologue or, given an outcome, an epilogue, and returns its exit status. That is 0 for a script
// that does not exist.
func (j *job) runSiteScript(ctx context.Context, script siteScript, outcome *model.Outcome) (status int, err error) {
	path := filepath.Join(j.Etc, script.name)
	err = checkScript(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, withCause(model.Postponed, err) // The agent drains the node for as long as this lasts.
	}
	child, err := j.startSiteScript(script, program{
		Path:  path,
		Argv:  append([]string{path}, j.scriptArgs(outcome)...),
		Env:   j.scriptEnvironment(script.asOwner),
		files: []*os.File{os.Stdin, cmp.Or(j.output.stdout, os.Stderr), cmp.Or(j.output.stderr, os.Stderr)},
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New(
			"the program on its #! line does not exist on this node, or the line ends in a carriage return")
	}
	if err != nil {
		return 0, withCause(RetryLater, fmt.Errorf("cannot start the %s: %w", script.name, err))
	}
	timeout := j.Settings.ScriptTimeout
	select {
	case exit := <-child.Exited:
		if exit.Signaled() {
			return 0, withCause(RetryLater, fmt.Errorf("the %s died of signal %d", script.name, exit.Signal()))
		}
		return exit.ExitStatus(), nil
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-time.After(timeout.Duration()):
		err = withCause(RetryLater, fmt.Errorf("the %s ran for more than %d seconds", script.name, timeout))
	}
	_ = syscall.Kill(-child.PID, syscall.SIGKILL) // Whatever survives is killed with the job's processes.
	return 0, err
}

func (j *job) startSiteScript(script siteScript, p program) (system.Child, error) {
	if script.asOwner {
		// The user's files can steer the script, so it is confined with the job.
		p.Dir = j.startDir()
		p.evenIfClosed = true
		return j.start(p)
	}
	attributes := &os.ProcAttr{Dir: j.Etc, Env: p.Env, Files: p.files, Sys: &syscall.SysProcAttr{Setsid: true}}
	return j.startUnconfined(p.Path, p.Argv, attributes)
}

// startUnconfined starts a program of the site's with the supervisor's own rights, outside the job's cgroup. It does
// not get the umask that the user chose for the job.
func (j *job) startUnconfined(path string, argv []string, attributes *os.ProcAttr) (system.Child, error) {
	jobUmask := syscall.Umask(0o022)
	defer syscall.Umask(jobUmask)
	return j.children.Start(path, argv, attributes)
}

// recordEpilogue adds root's epilogue to the run's record, so that the agent can run it if this process dies.
func (j *job) recordEpilogue() error {
	path := filepath.Join(j.Etc, j.siteScripts("epilogue")[0].name)
	if checkScript(path) != nil {
		return nil
	}
	j.epilogueRecorded = true
	epilogue := &Epilogue{
		Path:    path,
		Args:    j.scriptArgs(&model.Outcome{Cause: model.Lost}),
		Env:     j.scriptEnvironment(false),
		Timeout: j.Settings.ScriptTimeout,
	}
	return j.Dir.AppendRecord(j.Run, Record{Epilogue: epilogue})
}
