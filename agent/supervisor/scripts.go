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

	"purser/core/model"
	"purser/core/resource"
	"purser/core/system"
)

// siteScript is a prologue or an epilogue in the configuration directory.
type siteScript struct {
	name    string
	asOwner bool
}

// siteScripts is TORQUE's set: NAME and NAME.user on the first node, and NAME.parallel on the others.
func (j *job) siteScripts(name string) []siteScript {
	if j.isFirst() {
		return []siteScript{{name, false}, {name + ".user", true}}
	}
	return []siteScript{{name + ".parallel", false}}
}

func (j *job) prologue() error {
	if err := j.bequeathEpilogue(); err != nil {
		return err
	}
	for _, script := range j.siteScripts("prologue") {
		switch status, err := j.runSiteScript(j.stopped, script, func() []string { return j.scriptArgs(nil) }); {
		case err != nil:
			return err
		case status == 1:
			return blame(model.BadLaunch, fmt.Errorf("the %s aborted the job", script.name))
		case status != 0:
			return blame(Retry, fmt.Errorf("the %s exited with %d", script.name, status))
		}
	}
	return nil
}

// epilogue cannot change how the job ended.
func (j *job) epilogue(whole, own model.Outcome) {
	for _, script := range slices.Backward(j.siteScripts("epilogue")) {
		status, err := j.runSiteScript(context.Background(), script, func() []string { return j.scriptArgs(&whole) })
		if j.remark(err); status != 0 {
			j.remark(fmt.Errorf("the %s exited with %d", script.name, status))
		}
	}
	j.kill(own)
	if j.bequeathed {
		_ = j.Dir.Add(j.Run, Record{Epilogue: &Epilogue{}}) // At worst it runs twice.
	}
}

// scriptArgs is the 8 arguments of a prologue or, given an outcome, the 11 of an epilogue.
func (j *job) scriptArgs(outcome *model.Outcome) []string {
	var asked []string
	for _, value := range j.Spec.Resources {
		asked = append(asked, value.String())
	}
	who, limits := []string{j.Run.Job.On(j.Server), j.Account.Name, j.Spec.Group, j.Name}, clip(strings.Join(asked, ","))
	if outcome == nil {
		return append(who, limits, j.Spec.Queue, j.Spec.Account, j.file(scriptFile))
	}
	u := model.Or(model.Usage{}, outcome.Usage)
	used := fmt.Sprintf("cput=%s,mem=%dkb,vmem=%dkb,walltime=%s", resource.FormatDuration(u.CPUMillis/1000), u.Mem>>10, u.VMem>>10, resource.FormatDuration(u.WallMillis/1000))
	status, _ := outcome.Status(j.Dialect, true)
	return append(who, strconv.Itoa(outcome.Session), limits, used, j.Spec.Queue, j.Spec.Account, strconv.Itoa(status), j.file(scriptFile))
}

// scriptEnvironment has nothing that the user chose, beyond the job's own attributes.
func (j *job) scriptEnvironment(asOwner bool) []string {
	variables := slices.Concat(j.identity(), j.locality(0, 1), []string{"PBS_MSHOST=" + j.Shares[0].Node, "PBS_O_WORKDIR=" + j.Spec.WorkDir,
		"PBS_RESOURCE_NODES=" + clip(j.Spec.Resources.Get(resource.Nodes).Text)})
	if !asOwner {
		// Root's programs must not take the user's home, shell or TMPDIR for their own.
		variables = slices.DeleteFunc(variables, func(entry string) bool {
			return !strings.HasPrefix(entry, "PBS_") && !strings.HasPrefix(entry, "CUDA_")
		})
	}
	return append(variables, "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "PBS_TMPDIR="+j.tmpDir)
}

// clip keeps a long list of nodes below what Linux passes to a program in one string.
func clip(text string) string {
	const most = 64 << 10
	if len(text) > most {
		return strings.ToValidUTF8(text[:most], "") + "..."
	}
	return text
}

func checkScript(path string) error {
	err := system.CheckTrusted(path)
	if err == nil && (system.IsDir(path) || unix.Access(path, unix.X_OK) != nil) {
		return fmt.Errorf("%s is not executable", path)
	}
	return err
}

// CheckScripts finds a prologue or an epilogue that is there and cannot be run.
func CheckScripts(etc string) string {
	for _, name := range []string{"prologue", "prologue.user", "prologue.parallel", "epilogue", "epilogue.user", "epilogue.parallel"} {
		if err := checkScript(filepath.Join(etc, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err.Error()
		}
	}
	return ""
}

// runSiteScript gives 0 for a script that does not exist.
func (j *job) runSiteScript(ctx context.Context, script siteScript, args func() []string) (status int, err error) {
	path := filepath.Join(j.Etc, script.name)
	if err := checkScript(path); errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, blame(model.Postponed, err) // The agent drains the node for as long as this lasts.
	}
	child, err := j.startSiteScript(script, program{Path: path, Argv: append([]string{path}, args()...), Env: j.scriptEnvironment(script.asOwner),
		files: []*os.File{os.Stdin, cmp.Or(j.output.stdout, os.Stderr), cmp.Or(j.output.stderr, os.Stderr)}})
	if err != nil {
		return 0, err
	}
	select {
	case exit := <-child.Exited:
		if exit.Signaled() {
			return 0, blame(Retry, fmt.Errorf("the %s died of signal %d", script.name, exit.Signal()))
		}
		return exit.ExitStatus(), nil
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-time.After(j.Settings.ScriptTimeout.Duration()):
		err = blame(Retry, fmt.Errorf("the %s ran for more than %d seconds", script.name, j.Settings.ScriptTimeout))
	}
	_ = syscall.Kill(-child.PID, syscall.SIGKILL) // The rest goes with the job's processes.
	return 0, err
}

func (j *job) startSiteScript(script siteScript, p program) (child system.Child, err error) {
	if script.asOwner {
		// The user's files can steer it, so it is confined with the job.
		p.Dir, p.evenIfClosed = j.startDir(), true
		child, err = j.start(p)
	} else {
		// The job's umask is the user's choice.
		defer syscall.Umask(syscall.Umask(0o022))
		child, err = j.children.Start(p.Path, p.Argv, &os.ProcAttr{Dir: j.Etc, Env: p.Env, Files: p.files, Sys: &syscall.SysProcAttr{Setsid: true}})
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("its #! line names no program that is here, or ends in a carriage return")
	}
	if err != nil {
		err = blame(Retry, fmt.Errorf("cannot start the %s: %w", script.name, err))
	}
	return child, err
}

// bequeathEpilogue lets the agent run root's epilogue if this process dies.
func (j *job) bequeathEpilogue() error {
	path := filepath.Join(j.Etc, j.siteScripts("epilogue")[0].name)
	if checkScript(path) != nil {
		return nil
	}
	j.bequeathed = true
	return j.Dir.Add(j.Run, Record{Epilogue: &Epilogue{path, j.scriptArgs(&model.Outcome{Cause: model.Lost}), j.scriptEnvironment(false), j.Settings.ScriptTimeout}})
}
