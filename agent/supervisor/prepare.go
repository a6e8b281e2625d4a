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
	"purser/core/system"
)

func (j *job) file(name string) string { return filepath.Join(j.Dir.job(j.Run), name) }

func (j *job) startDir() string { return cmp.Or(j.Spec.InitDir, j.jobDir()) }

func (j *job) jobDir() string {
	if j.Spec.PrivateDir {
		return filepath.Join(j.Account.Home, "pbs."+j.Run.Job.On(j.Server)+".x8z")
	}
	return j.Account.Home
}

// prepare does all that may block on a remote file system.
func (j *job) prepare() error {
	syscall.Umask(model.Or(0o077, j.Spec.Umask))
	if err := j.writeFiles(); err != nil {
		return fmt.Errorf("cannot write the job's files: %w", err)
	}
	if err := j.confine(); err != nil {
		return fmt.Errorf("cannot confine the job: %w", err)
	}
	var noStartDir error
	err := j.Account.Act(func() error {
		if _, err := os.Stat(j.file(nodeFile)); err != nil {
			return fmt.Errorf("user %s cannot reach the job's files: %w", j.Account.Name, err)
		}
		// Where home directories are shared, the first node removes it for all. One that cannot be made is found missing below.
		if j.Spec.PrivateDir {
			if _ = os.Mkdir(j.jobDir(), 0o700); j.isFirst() {
				j.privateDir = j.jobDir()
			}
		}
		if _, noStartDir = os.Stat(j.startDir() + "/."); noStartDir != nil {
			noStartDir = fmt.Errorf("cannot enter %s: %w", j.startDir(), errors.Unwrap(noStartDir))
		}
		return j.makeTmpDir()
	})
	if err = cmp.Or(err, j.listen()); err != nil || !j.isFirst() {
		return err
	}
	if noStartDir != nil && j.Spec.InitDir == "" {
		// A home directory that is missing is usually one that is not mounted yet.
		return blame(model.Postponed, noStartDir)
	}
	if err := cmp.Or(j.openOutput(), blame(model.BadLaunch, noStartDir)); err != nil {
		return err
	}
	return j.stageIn()
}

func (j *job) writeFiles() error {
	var nodes, hosts, gpus bytes.Buffer
	for _, share := range j.Shares {
		nodes.WriteString(strings.Repeat(share.Node+"\n", int(share.Ranks)))
		fmt.Fprintf(&hosts, "%s slots=%d\n", share.Node, share.Ranks)
		for gpu := range share.GPUs.All() {
			fmt.Fprintf(&gpus, "%s-gpu%d\n", share.Node, gpu)
		}
	}
	if err := system.MakeDir(j.Dir.job(j.Run), 0o711); err != nil {
		return err
	}
	err := errors.Join(j.writeFixed(nodeFile, nodes.Bytes()), j.writeFixed(hostFile, hosts.Bytes()), j.writeFixed(gpuFile, gpus.Bytes()))
	if err != nil || !j.isFirst() {
		return err
	}
	if err = j.writeOwn(scriptFile, j.script(), 0o500); err == nil && unix.Access(j.file(scriptFile), unix.X_OK) != nil {
		return fmt.Errorf("%s is on a file system mounted noexec", j.Dir.Jobs())
	}
	return err
}

func (j *job) createOwn(path string, flags int, mode os.FileMode) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flags, mode&0o700)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(file.Chown(int(j.Account.UID), -1), file.Chmod(mode)); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (j *job) limit(name string) int64 { return j.Spec.Resources.Get(name).Amount }

func (j *job) totalCores() (cores int64) {
	for _, share := range j.Shares {
		cores += share.Amounts.Cores
	}
	return cores
}

// confine records what it is about to make, so that it can be cleared away if this process dies.
func (j *job) confine() error {
	limits := cgroup.Limits{CPUs: j.CPUs, Denied: j.GPUs.Denied(j.Share().GPUs)}
	limits.Memory, limits.Swap = j.memoryLimits()
	if j.AlwaysConfines() || limits.Memory > 0 || len(limits.Denied) > 0 {
		parent, err := j.locate(&j.Site)
		if err != nil {
			return err
		}
		if j.isUnbooked() {
			parent = parent.Unbooked()
		}
		j.group = parent.Child(FileName(j.Run))
	}
	// Every node uses one name, because MPI hands the first node's on. No other user can guess it.
	j.tmpDir = filepath.Join(j.Settings.TmpDir, "pbs."+FileName(j.Run)+"."+string(model.HashOf([]byte("tmp" + j.Secret))[:8]))
	if err := j.Dir.Add(j.Run, Record{Group: j.group, TmpDir: j.tmpDir, Sister: !j.isFirst()}); err != nil || j.group == nil {
		return err
	}
	return j.group.Create(limits)
}

// makeTmpDir accepts one that another node has made, as it does where tmp_dir is shared.
func (j *job) makeTmpDir() error {
	if j.isFirst() && len(j.Shares) > 1 {
		if claim, err := os.OpenFile(j.tmpDir+claimSuffix, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			_ = claim.Close() // It is empty.
		}
	}
	err := os.Mkdir(j.tmpDir, 0o700)
	if stat := new(unix.Stat_t); errors.Is(err, fs.ErrExist) && unix.Lstat(j.tmpDir, stat) == nil {
		if stat.Uid == j.Account.UID && stat.Mode&unix.S_IFMT == unix.S_IFDIR {
			return nil
		}
		return blame(model.Postponed, err)
	}
	return cmp.Or(err, os.Chmod(j.tmpDir, 0o700))
}

// listen takes only loopback for a job that no other host needs to reach.
func (j *job) listen() (err error) {
	host, ports := j.Settings.StreamAddress, slices.Collect(j.Settings.StreamPorts.All())
	if len(j.Shares) == 1 && !j.Spec.Interactive {
		host, ports = "127.0.0.1", []int{0}
	}
	var settings net.ListenConfig
	settings.SetMultipathTCP(false) // It costs more to set up, and no job needs it.
	first := rand.N(len(ports))
	for i := range ports {
		if j.listener, err = settings.Listen(context.Background(), "tcp", net.JoinHostPort(host, strconv.Itoa(ports[(first+i)%len(ports)]))); !errors.Is(err, syscall.EADDRINUSE) {
			return err
		}
	}
	return blame(model.Postponed, fmt.Errorf("no port of %s is free (agent.stream_ports)", j.Settings.StreamPorts))
}
