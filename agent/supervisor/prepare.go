package supervisor

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"purser/agent/cgroup"
	"purser/core/model"
	"purser/core/platform/system"
	"purser/core/platform/users"
)

// filePath returns the path of one of the files in the run's directory.
func (j *job) filePath(name string) string { return filepath.Join(j.Dir.jobPath(j.Run), name) }

// startDir returns the directory in which the job's programs start.
func (j *job) startDir() string { return cmp.Or(j.Spec.InitDir, j.jobDir()) }

// jobDir returns PBS_JOBDIR, which is the job's private directory or else the owner's home.
func (j *job) jobDir() string {
	if j.Spec.PrivateDir {
		return filepath.Join(j.Account.Home, "pbs."+j.Run.Job.On(j.Server)+".x8z")
	}
	return j.Account.Home
}

// prepare makes the job's files, cgroup and directories, opens its output and stages files in. It contains every step
// of a start that may block on a remote file system.
func (j *job) prepare() error {
	syscall.Umask(int(j.umask()))
	if err := j.writeFiles(); err != nil {
		return fmt.Errorf("cannot write the job's files: %w", err)
	}
	// Every node uses the same name, because MPI passes on the first node's. No other user can guess it.
	suffix := string(model.HashOf([]byte("tmp" + j.Secret))[:8])
	j.tmpDir = filepath.Join(j.Settings.TmpDir, "pbs."+FileName(j.Run)+"."+suffix)
	if err := j.createCgroup(); err != nil {
		return fmt.Errorf("cannot confine the job: %w", err)
	}
	var startDirErr error
	err := j.Account.RunAs(func() error {
		if _, err := os.Stat(j.filePath(nodeFile)); err != nil {
			return fmt.Errorf("user %s cannot reach the job's files: %w", j.Account.Name, err)
		}
		j.makePrivateDir()
		startDirErr = j.checkStartDir()
		return j.makeTmpDir()
	})
	if err != nil {
		return err
	}
	if err := j.listen(); err != nil {
		return err
	}
	if !j.isFirstNode() {
		return nil
	}
	if _, isOutage := errors.AsType[outageError](startDirErr); isOutage {
		return withCause(model.Postponed, startDirErr)
	}
	if startDirErr != nil && j.Spec.InitDir == "" {
		// A home directory that is missing is usually one that is not mounted yet.
		return withCause(model.Postponed, startDirErr)
	}
	// The output is opened first, so that the user is told there about a bad directory.
	if err := j.openOutput(); err != nil {
		return err
	}
	if startDirErr != nil {
		return withCause(model.BadLaunch, startDirErr)
	}
	return j.stageIn()
}

// makePrivateDir makes the directory of -W sandbox=PRIVATE. Every node tries, and only the first removes it, because
// home directories are usually shared. It must be called as the job's owner.
func (j *job) makePrivateDir() {
	if !j.Spec.PrivateDir {
		return
	}
	_ = os.Mkdir(j.jobDir(), 0o700) // If it cannot be made, checkStartDir finds it missing.
	if j.isFirstNode() {
		j.privateDir = j.jobDir()
	}
}

// checkStartDir fails if the job could not enter its directory. It must be called as the job's owner.
func (j *job) checkStartDir() error {
	_, statErr := os.Stat(j.startDir() + "/.")
	if statErr == nil {
		return nil
	}
	if dir := users.FailedAutomount(j.startDir(), j.Account.Home, j.Spec.WorkDir); dir != "" {
		return outageError{fmt.Errorf("the automounter cannot mount %s", dir)}
	}
	err := fmt.Errorf("cannot enter %s: %w", j.startDir(), errors.Unwrap(statErr))
	if isServerError(err) {
		return outageError{err}
	}
	return err
}

// writeFiles writes the lists of the job's nodes and GPUs and, on the first node, its script.
func (j *job) writeFiles() error {
	var nodes, hosts, gpus bytes.Buffer
	for _, part := range j.NodeResources {
		nodes.WriteString(strings.Repeat(part.Node+"\n", int(part.Ranks)))
		fmt.Fprintf(&hosts, "%s slots=%d\n", part.Node, part.Ranks)
		for gpu := range part.GPUs.All() {
			fmt.Fprintf(&gpus, "%s-gpu%d\n", part.Node, gpu)
		}
	}
	if err := system.MakeDir(j.Dir.jobPath(j.Run), 0o711); err != nil {
		return err
	}
	err := errors.Join(
		j.writeReadOnlyFile(nodeFile, nodes.Bytes()),
		j.writeReadOnlyFile(hostFile, hosts.Bytes()),
		j.writeReadOnlyFile(gpuFile, gpus.Bytes()),
	)
	if err != nil || !j.isFirstNode() {
		return err
	}
	if err := j.writeUserFile(scriptFile, j.scriptText(), 0o500); err != nil {
		return err
	}
	if unix.Access(j.filePath(scriptFile), unix.X_OK) != nil {
		return fmt.Errorf("%s is on a file system mounted noexec", j.Dir.Jobs())
	}
	return nil
}

// createUserFile creates a file that belongs to the job's owner.
func (j *job) createUserFile(path string, flags int, mode os.FileMode) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flags, mode&0o700)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(file.Chown(int(j.Account.UID), -1), file.Chmod(mode)); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// resourceAmount returns the amount of a resource in the job's request, or zero.
func (j *job) resourceAmount(name string) int64 { return j.Spec.Resources.Get(name).Amount }

func (j *job) totalCores() (cores int64) {
	for _, part := range j.NodeResources {
		cores += part.Amounts.Cores
	}
	return cores
}

// createCgroup makes the job's cgroup, if it needs one. It first records the cgroup and the TMPDIR, so that the agent
// can remove them if this process dies.
func (j *job) createCgroup() error {
	limits := cgroup.Limits{CPUs: j.CPUs, Denied: j.GPUs.Denied(j.OwnResources().GPUs)}
	limits.Memory, limits.Swap = j.memoryLimits()
	if j.AlwaysConfines() || limits.Memory > 0 || len(limits.Denied) > 0 {
		parent, err := j.locateCgroup(&j.NodeConfig)
		if err != nil {
			return err
		}
		if j.isUnbooked() {
			parent = parent.Unbooked()
		}
		j.group = parent.Child(FileName(j.Run))
	}
	fields := Record{Group: j.group, TmpDir: j.tmpDir, Sister: !j.isFirstNode()}
	if err := j.Dir.AppendRecord(j.Run, fields); err != nil {
		return err
	}
	if j.group == nil {
		return nil
	}
	return j.group.Create(limits)
}

// makeTmpDir makes the job's TMPDIR. Where agent.tmp_dir is shared, another node may have made it already. It must be
// called as the job's owner.
func (j *job) makeTmpDir() error {
	if j.isFirstNode() && len(j.NodeResources) > 1 {
		if marker, err := os.OpenFile(j.tmpDir+firstNodeSuffix, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			_ = marker.Close() // It is empty.
		}
	}
	err := os.Mkdir(j.tmpDir, 0o700)
	if err == nil {
		return os.Chmod(j.tmpDir, 0o700)
	}
	var stat unix.Stat_t
	if !errors.Is(err, fs.ErrExist) || unix.Lstat(j.tmpDir, &stat) != nil {
		return err
	}
	if stat.Uid == j.Account.UID && stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		return nil
	}
	return withCause(model.Postponed, err)
}

// listen opens the port for tasks and terminals. If no other host needs to reach the job, the port is on loopback.
func (j *job) listen() (err error) {
	host := j.Settings.StreamAddress
	ports := slices.Collect(j.Settings.StreamPorts.All())
	if len(j.NodeResources) == 1 && !j.Spec.Interactive {
		host = "127.0.0.1"
		ports = []int{0}
	}
	var cfg net.ListenConfig
	cfg.SetMultipathTCP(false) // It costs more to set up, and no job needs it.
	first := rand.N(len(ports))
	for i := range ports {
		port := ports[(first+i)%len(ports)]
		j.listener, err = cfg.Listen(context.Background(), "tcp", net.JoinHostPort(host, strconv.Itoa(port)))
		if !errors.Is(err, syscall.EADDRINUSE) {
			return err
		}
	}
	return withCause(model.Postponed, fmt.Errorf("no port of %s is free (agent.stream_ports)", j.Settings.StreamPorts))
}
