package supervisor

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"syscall"

	"purser/core/model"
)

// The files in a job's directory.
const (
	scriptFile = "script"
	nodeFile   = "nodes"
	gpuFile    = "gpus"
	hostFile   = "hosts"
	accessFile = "access"
)

// put writes to a local file, which adjust may first give an owner and a mode. os.OpenFile would triple the system calls, of which a short job is made.
func put(path string, flags int, data []byte, adjust func(fd int) error) error {
	fd, err := syscall.Open(path, syscall.O_WRONLY|syscall.O_CLOEXEC|flags, 0o600)
	if err != nil {
		return &fs.PathError{Op: "open", Path: path, Err: err}
	}
	if adjust != nil {
		err = adjust(fd)
	}
	for err == nil && len(data) > 0 {
		var n int
		n, err = syscall.Write(fd, data)
		data = data[max(n, 0):]
	}
	if err = cmp.Or(err, syscall.Close(fd)); err != nil {
		return &fs.PathError{Op: "write", Path: path, Err: err}
	}
	return nil
}

// writeFixed makes a file that the job cannot change, because root's epilogue believes it.
func (j *job) writeFixed(name string, data []byte) error {
	return put(j.file(name), os.O_CREATE|os.O_TRUNC, data, func(fd int) error { return syscall.Fchmod(fd, 0o444) })
}

// writeOwn makes a file that only the job's owner can read, in a directory that they cannot change.
func (j *job) writeOwn(name string, data []byte, mode uint32) error {
	return put(j.file(name), os.O_CREATE|os.O_EXCL, data, func(fd int) error {
		return cmp.Or(syscall.Fchown(fd, int(j.Account.UID), -1), syscall.Fchmod(fd, mode))
	})
}

// removeJob lists the directory only if it has something unusual.
func (d Dir) removeJob(run model.RunID) error {
	dir := d.job(run)
	if errors.Is(syscall.Access(dir, syscall.F_OK), fs.ErrNotExist) {
		return nil
	}
	for _, name := range []string{scriptFile, nodeFile, gpuFile, hostFile, accessFile} {
		_ = syscall.Unlink(dir + "/" + name) // What is left fails the rest.
	}
	if syscall.Rmdir(dir) == nil {
		return nil
	}
	return os.RemoveAll(dir)
}
