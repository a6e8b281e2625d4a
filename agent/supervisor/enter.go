package supervisor

import (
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
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/platform/system"
	"purser/core/protocol/stream"
)

// EnterFlag makes the binary join a job and then execute one of the job's programs. This extra step is needed
// because Go runs no code between fork and exec.
const EnterFlag = "--enter-job"

// ownBinary is this very release, even after the package has been upgraded.
const ownBinary = "/proc/self/exe"

// program is something to start as the job's owner. Its exported fields travel in an enterRequest.
type program struct {
	Path      string
	Argv, Env []string
	Dir       string
	// files are the standard streams.
	files []*os.File
	// terminal makes the first of files the controlling terminal.
	terminal bool
	// evenIfClosed is set for the site's scripts, which also run after the job's own processes have gone.
	evenIfClosed bool
	// inherited is the umask and the limits that a task takes from its caller.
	inherited *stream.Inherited
}

// enterRequest tells a new process what it must do to itself in order to belong to a job.
type enterRequest struct {
	Program    program
	Credential *syscall.Credential
	Group      *cgroup.Group
	CPUs       resource.Set
	Nice       int
	Limits     []rlimit
	// UnderSystemd says that the process has inherited the priorities of the agent's unit.
	UnderSystemd bool
	Inherited    *stream.Inherited
	// Unbooked is true if the job books no memory on this node.
	Unbooked bool
}

// needsHelper reports whether anything must happen between fork and exec that os.ProcAttr cannot express.
func (e *enterRequest) needsHelper() bool {
	return e.Group != nil || e.Inherited != nil || len(e.CPUs)+len(e.Limits)+e.Nice != 0
}

// enterFailure is the answer to an enterRequest that failed. It has Errno if the program could not be run, and Text if
// the node is at fault.
type enterFailure struct {
	Text  string
	Errno syscall.Errno
}

// start starts a program as the job's owner, within the job's cgroup and limits. If the program itself cannot be run,
// the error is or wraps a syscall.Errno.
func (j *job) start(p program) (system.Child, error) {
	request := enterRequest{
		Program:      p,
		Credential:   j.Account.Credential(),
		Group:        j.group,
		Nice:         int(j.resourceAmount(resource.Nice)),
		Limits:       j.rlimits(),
		UnderSystemd: len(j.SystemdLimits) > 0,
		Inherited:    p.inherited,
		Unbooked:     j.isUnbooked(),
	}
	if !j.group.PinsCPUs() {
		request.CPUs = j.CPUs
	}
	attributes := &os.ProcAttr{Files: p.files, Sys: &syscall.SysProcAttr{Setsid: true, Setctty: p.terminal}}
	if request.needsHelper() {
		return j.startThroughHelper(request, attributes)
	}
	attributes.Dir = p.Dir
	attributes.Env = p.Env
	attributes.Sys.Credential = request.Credential
	return j.fork(p, attributes)
}

// startThroughHelper runs this binary with EnterFlag, and sends it the request over a socket pair.
func (j *job) startThroughHelper(request enterRequest, attributes *os.ProcAttr) (system.Child, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return system.Child{}, withCause(model.Postponed, err)
	}
	parentEnd := os.NewFile(uintptr(pair[0]), "entry")
	childEnd := os.NewFile(uintptr(pair[1]), "entry")
	defer parentEnd.Close()

	helper := request.Program
	helper.Path = ownBinary
	helper.Argv = []string{"purser", EnterFlag}
	attributes.Files = append(slices.Clip(helper.files), childEnd)
	child, err := j.fork(helper, attributes)
	closeErr := childEnd.Close()
	if err != nil {
		return child, withCause(model.Postponed, err)
	}
	if closeErr != nil {
		return child, withCause(model.Postponed, closeErr)
	}

	// A successful exec closes the child's end without an answer. So does the child's death, which its status shows.
	var failure enterFailure
	if gob.NewEncoder(parentEnd).Encode(request) != nil || gob.NewDecoder(parentEnd).Decode(&failure) != nil {
		return child, nil
	}
	if failure.Errno != 0 {
		return system.Child{}, failure.Errno
	}
	return system.Child{}, withCause(model.NodeFault, errors.New(failure.Text))
}

// fork starts a child process, unless the job is closed.
func (j *job) fork(p program, attributes *os.ProcAttr) (system.Child, error) {
	j.startMu.Lock()
	defer j.startMu.Unlock()
	if j.closed && !p.evenIfClosed {
		return system.Child{}, withCause(model.Stopped, errors.New("the job is ending"))
	}
	if j.isUnbooked() && p.Path != ownBinary {
		restore := raiseOwnOOMScore()
		defer restore()
	}
	return j.children.Start(p.Path, p.Argv, attributes)
}

// Enter is the main function under EnterFlag. It reads a request from descriptor 3, joins the job, and executes the
// job's program. It returns only if that fails.
func Enter() error {
	runtime.LockOSThread() // Affinity and niceness belong to a thread.
	syscall.CloseOnExec(3)
	var parent io.ReadWriter = os.NewFile(3, "entry")
	var request enterRequest
	if err := gob.NewDecoder(parent).Decode(&request); err != nil {
		return err
	}
	request.inherit()
	var failure enterFailure
	if err := request.confineSelf(); err != nil {
		failure.Text = "cannot enter the job: " + err.Error()
	} else {
		failure.Errno, _ = errors.AsType[syscall.Errno](request.exec())
	}
	return gob.NewEncoder(parent).Encode(failure)
}

// inherit takes the umask and the limits of a task's caller. It never raises a hard limit of the job or of the node.
func (e *enterRequest) inherit() {
	if e.Inherited == nil {
		return
	}
	syscall.Umask(e.Inherited.Umask)
	for _, wanted := range e.Inherited.Limits {
		i := indexOfLimit(e.Limits, wanted.Resource)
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

// confineSelf moves this process into the job's cgroup, sets its affinity, priorities and limits, and takes the owner's
// ids. The limit on address space is left to exec.
func (e *enterRequest) confineSelf() error {
	if err := e.Group.Add(os.Getpid()); err != nil {
		return err
	}
	if len(e.CPUs) > 0 {
		if err := unix.SchedSetaffinityDynamic(0, affinityMask(e.CPUs)); err != nil {
			return err
		}
	}
	if e.UnderSystemd {
		resetPriorities()
	}
	if e.Unbooked {
		// This fails only where /proc cannot be written. The limit on all such jobs holds even there.
		_ = RaiseOOMScore(os.Getpid())
	}
	if e.Nice > 0 {
		_ = unix.Setpriority(unix.PRIO_PROCESS, 0, e.Nice) // It fails only if the process is nicer already.
	}
	for _, limit := range e.Limits {
		if limit.Resource == unix.RLIMIT_AS {
			continue
		}
		if err := limit.apply(); err != nil {
			return err
		}
	}
	if e.Credential == nil {
		return nil
	}
	if err := setCredential(e.Credential); err != nil {
		return fmt.Errorf("cannot become user %d: %w", e.Credential.Uid, err)
	}
	return nil
}

// setCredential gives this process a user's ids for good.
func setCredential(c *syscall.Credential) error {
	groups := make([]int, len(c.Groups))
	for i, gid := range c.Groups {
		groups[i] = int(gid)
	}
	if err := syscall.Setgroups(groups); err != nil {
		return err
	}
	if err := syscall.Setgid(int(c.Gid)); err != nil {
		return err
	}
	return syscall.Setuid(int(c.Uid))
}

// exec replaces this process with the job's program.
func (e *enterRequest) exec() error {
	p := e.Program
	if err := syscall.Chdir(p.Dir); err != nil {
		return err
	}
	if i := indexOfLimit(e.Limits, unix.RLIMIT_AS); i >= 0 {
		return execWithAddressLimit(e.Limits[i], p)
	}
	return syscall.Exec(p.Path, p.Argv, p.Env)
}

// execWithAddressLimit sets the limit on address space and executes a program. It allocates nothing in between, because
// this process may be over the limit already.
func execWithAddressLimit(addressSpace rlimit, p program) error {
	path, err := syscall.BytePtrFromString(p.Path)
	if err != nil {
		return err
	}
	argv, err := syscall.SlicePtrFromStrings(p.Argv)
	if err != nil {
		return err
	}
	env, err := syscall.SlicePtrFromStrings(p.Env)
	if err != nil {
		return err
	}
	// The Go runtime raises the limit on open files. Even an Exec that fails restores it.
	_ = syscall.Exec("", nil, nil)
	debug.SetGCPercent(-1)
	_ = addressSpace.apply() // Lowering cannot fail, and raising stops at the hard limit.
	_, _, errno := syscall.RawSyscall(
		unix.SYS_EXECVE,
		uintptr(unsafe.Pointer(path)),
		uintptr(unsafe.Pointer(&argv[0])),
		uintptr(unsafe.Pointer(&env[0])),
	)
	return errno
}
