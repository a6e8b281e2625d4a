package supervisor

import (
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"purser/agent/cgroup"
	"purser/core/config"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/stream"
	"purser/core/system"
)

// EnterFlag makes the binary step into a job and become one of its programs.
// Go runs no code between fork and exec, and all of this must come first.
const EnterFlag = "--enter-job"

const ownBinary = "/proc/self/exe"

// program is something to start as the job's owner.
type program struct {
	Path      string
	Argv, Env []string
	Dir       string
	// files is the standard streams. With terminal, the first is the controlling one.
	files    []*os.File
	terminal bool
	// evenIfClosed is for the site's scripts, which run after the job's own processes have gone.
	evenIfClosed bool
	// inherited is what a task takes from its caller.
	inherited *stream.Inherited
}

// entry is what a process must do to itself in order to belong to a job.
type entry struct {
	Program    program
	Credential *syscall.Credential
	Group      *cgroup.Group
	CPUs       resource.Set
	Nice       int
	Limits     []rlimit
	// InUnit is true under systemd.
	InUnit    bool
	Inherited *stream.Inherited
	// Unbooked is true if the job books no memory on this node.
	Unbooked bool
}

type rlimit struct {
	Resource   int
	Soft, Hard uint64
}

// entryFailure has Errno if the fault is the program's, and not the node's.
type entryFailure struct {
	Text  string
	Errno syscall.Errno
}

func (j *job) rlimits() (limits []rlimit) {
	site := j.Settings.Rlimits
	for kind, limit := range map[int]*config.Rlimit{
		unix.RLIMIT_MEMLOCK: site.Memlock, unix.RLIMIT_STACK: site.Stack, unix.RLIMIT_CORE: site.Core, unix.RLIMIT_NOFILE: site.Nofile, unix.RLIMIT_NPROC: site.Nproc,
	} {
		if limit != nil {
			limits = append(limits, rlimit{kind, uint64(*limit), uint64(*limit)})
		}
	}
	if seconds := uint64(j.limit(resource.ProcessCPUTime)); seconds > 0 {
		// XCPU comes at the soft limit, and KILL at the hard one.
		limits = append(limits, rlimit{unix.RLIMIT_CPU, seconds, seconds + uint64(max(j.KillDelay, 1))})
	}
	for kind, name := range map[int]string{unix.RLIMIT_FSIZE: resource.FileSize, unix.RLIMIT_RSS: resource.MemPerCore, unix.RLIMIT_AS: resource.ProcessVMem} {
		if bytes := uint64(j.limit(name)); bytes > 0 {
			limits = append(limits, rlimit{kind, bytes, bytes})
		}
	}
	for _, base := range j.Baseline {
		if !slices.ContainsFunc(limits, func(l rlimit) bool { return l.Resource == base.Resource }) {
			limits = append(limits, base)
		}
	}
	return limits
}

// apply settles for the present hard limit where that cannot be raised.
func (l rlimit) apply() error {
	var now syscall.Rlimit
	if syscall.Setrlimit(l.Resource, &syscall.Rlimit{Cur: l.Soft, Max: l.Hard}) == nil {
		return nil
	} else if err := syscall.Getrlimit(l.Resource, &now); err != nil {
		return err
	}
	return syscall.Setrlimit(l.Resource, &syscall.Rlimit{Cur: min(l.Soft, now.Max), Max: now.Max})
}

// start returns a syscall.Errno, wrapped or not, if the program cannot be run.
func (j *job) start(p program) (system.Child, error) {
	e := entry{
		Program: p, Credential: j.Account.Credential(), Group: j.group, Nice: int(j.limit(resource.Nice)),
		Limits: j.rlimits(), InUnit: len(j.Baseline) > 0, Inherited: p.inherited, Unbooked: j.isUnbooked(),
	}
	if !j.group.Pins() {
		e.CPUs = j.CPUs
	}
	attributes := &os.ProcAttr{Files: p.files, Sys: &syscall.SysProcAttr{Setsid: true, Setctty: p.terminal}}
	if e.Group == nil && e.Inherited == nil && len(e.CPUs)+len(e.Limits)+e.Nice == 0 {
		attributes.Dir, attributes.Env, attributes.Sys.Credential = p.Dir, p.Env, e.Credential
		return j.fork(p, attributes)
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return system.Child{}, blame(model.Postponed, err)
	}
	near, far := os.NewFile(uintptr(pair[0]), "entry"), os.NewFile(uintptr(pair[1]), "entry")
	defer near.Close()
	attributes.Files = append(slices.Clip(p.files), far)
	p.Path, p.Argv = ownBinary, []string{"purser", EnterFlag}
	child, err := j.fork(p, attributes)
	if err = cmp.Or(err, far.Close()); err != nil {
		_ = far.Close()
		return child, blame(model.Postponed, err)
	}
	// A successful exec closes the far end. So does death, of which the child's status tells.
	var failed entryFailure
	if gob.NewEncoder(near).Encode(e) != nil || gob.NewDecoder(near).Decode(&failed) != nil {
		return child, nil
	}
	if failed.Errno != 0 {
		return system.Child{}, failed.Errno
	}
	return system.Child{}, blame(model.NodeFault, errors.New(failed.Text))
}

func (j *job) fork(p program, attributes *os.ProcAttr) (system.Child, error) {
	j.starting.Lock()
	defer j.starting.Unlock()
	if j.closed && !p.evenIfClosed {
		return system.Child{}, blame(model.Stopped, errors.New("the job is ending"))
	}
	if j.isUnbooked() && p.Path != ownBinary {
		defer lendOOMScore()()
	}
	return j.children.Start(p.Path, p.Argv, attributes)
}

// Enter reads an entry from descriptor 3, and returns only if it fails.
func Enter() error {
	runtime.LockOSThread() // Affinity and niceness belong to a thread.
	syscall.CloseOnExec(3)
	var parent io.ReadWriter = os.NewFile(3, "entry")
	var e entry
	if err := gob.NewDecoder(parent).Decode(&e); err != nil {
		return err
	}
	e.inherit()
	var failed entryFailure
	if err := e.confineSelf(); err != nil {
		failed.Text = "cannot enter the job: " + err.Error()
	} else {
		failed.Errno, _ = errors.AsType[syscall.Errno](e.become())
	}
	return gob.NewEncoder(parent).Encode(failed)
}

// inherit takes the umask and the limits of a task's caller. It never raises a hard limit of the job or of the node.
func (e *entry) inherit() {
	if e.Inherited == nil {
		return
	}
	syscall.Umask(e.Inherited.Umask)
	for _, wanted := range e.Inherited.Limits {
		i := slices.IndexFunc(e.Limits, func(l rlimit) bool { return l.Resource == wanted.Resource })
		if i < 0 {
			var own syscall.Rlimit
			if syscall.Getrlimit(wanted.Resource, &own) != nil {
				continue
			}
			i = len(e.Limits)
			e.Limits = append(e.Limits, rlimit{wanted.Resource, own.Cur, own.Max})
		}
		hard := min(wanted.Hard, e.Limits[i].Hard)
		e.Limits[i] = rlimit{wanted.Resource, min(wanted.Soft, hard), hard}
	}
}

func (e *entry) confineSelf() error {
	err := e.Group.Add(os.Getpid())
	if mask := new(unix.CPUSet); len(e.CPUs) > 0 {
		for cpu := range e.CPUs.All() {
			mask.Set(cpu)
		}
		err = cmp.Or(err, unix.SchedSetaffinity(0, mask))
	}
	if e.InUnit {
		shedPrivileges()
	}
	if e.Unbooked {
		// This fails only where /proc cannot be written. The limit on all such jobs holds even there.
		_ = MakeFirstToDie(os.Getpid())
	}
	if e.Nice > 0 {
		_ = unix.Setpriority(unix.PRIO_PROCESS, 0, e.Nice) // It fails only if the process is nicer already.
	}
	for _, limit := range e.Limits {
		if limit.Resource != unix.RLIMIT_AS {
			err = cmp.Or(err, limit.apply())
		}
	}
	if c := e.Credential; c != nil && err == nil {
		groups := make([]int, len(c.Groups))
		for i, gid := range c.Groups {
			groups[i] = int(gid)
		}
		if err := cmp.Or(syscall.Setgroups(groups), syscall.Setgid(int(c.Gid)), syscall.Setuid(int(c.Uid))); err != nil {
			return fmt.Errorf("cannot become user %d: %w", c.Uid, err)
		}
	}
	return err
}

func (e *entry) become() error {
	p := e.Program
	if err := syscall.Chdir(p.Dir); err != nil {
		return err
	}
	if i := slices.IndexFunc(e.Limits, func(l rlimit) bool { return l.Resource == unix.RLIMIT_AS }); i >= 0 {
		return execWithin(e.Limits[i], p)
	}
	return syscall.Exec(p.Path, p.Argv, p.Env)
}

// execWithin allocates nothing after it has set the limit, which this program's own address space may be over already.
func execWithin(addressSpace rlimit, p program) error {
	path, badPath := syscall.BytePtrFromString(p.Path)
	argv, badArgv := syscall.SlicePtrFromStrings(p.Argv)
	env, badEnv := syscall.SlicePtrFromStrings(p.Env)
	if err := cmp.Or(badPath, badArgv, badEnv); err != nil {
		return err
	}
	// Even an Exec that fails puts back the limit on open files, which the runtime has raised.
	_ = syscall.Exec("", nil, nil)
	debug.SetGCPercent(-1)
	_ = addressSpace.apply() // Lowering cannot fail, and raising stops at the hard limit.
	_, _, errno := syscall.RawSyscall(unix.SYS_EXECVE, uintptr(unsafe.Pointer(path)), uintptr(unsafe.Pointer(&argv[0])), uintptr(unsafe.Pointer(&env[0])))
	return errno
}
