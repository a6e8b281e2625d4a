package supervisor

import (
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

// writeFile writes to a local file. If adjust is given, it first sets the file's owner or mode. A short job consists
// mostly of system calls, and os.OpenFile would make three times as many.
func writeFile(path string, flags int, data []byte, adjust func(fd int) error) error {
	fd, err := syscall.Open(path, syscall.O_WRONLY|syscall.O_CLOEXEC|flags, 0o600)
	if err != nil {
		return &fs.PathError{Op: "open", Path: path, Err: err}
	}
	if err := adjustAndWrite(fd, data, adjust); err != nil {
		_ = syscall.Close(fd) // The first error matters more.
		return &fs.PathError{Op: "write", Path: path, Err: err}
	}
	if err := syscall.Close(fd); err != nil {
		return &fs.PathError{Op: "write", Path: path, Err: err}
	}
	return nil
}

func adjustAndWrite(fd int, data []byte, adjust func(fd int) error) error {
	if adjust != nil {
		if err := adjust(fd); err != nil {
			return err
		}
	}
	for len(data) > 0 {
		n, err := syscall.Write(fd, data)
		if err != nil {
			return err
		}
		data = data[n:]
	}
	return nil
}

// writeReadOnlyFile writes one of the job's files. The job cannot change it, because root's epilogue trusts it.
func (j *job) writeReadOnlyFile(name string, data []byte) error {
	setMode := func(fd int) error { return syscall.Fchmod(fd, 0o444) }
	return writeFile(j.filePath(name), os.O_CREATE|os.O_TRUNC, data, setMode)
}

// writeUserFile writes one of the job's files, and gives it to the job's owner, who cannot change its directory.
func (j *job) writeUserFile(name string, data []byte, mode uint32) error {
	return writeFile(j.filePath(name), os.O_CREATE|os.O_EXCL, data, func(fd int) error {
		if err := syscall.Fchown(fd, int(j.Account.UID), -1); err != nil {
			return err
		}
		return syscall.Fchmod(fd, mode)
	})
}

// removeJobFiles removes a run's directory. To save system calls, it lists the directory only if that has more than
// the usual files.
func (d Dir) removeJobFiles(run model.RunID) error {
	dir := d.jobPath(run)
	if errors.Is(syscall.Access(dir, syscall.F_OK), fs.ErrNotExist) {
		return nil
	}
	for _, name := range []string{scriptFile, nodeFile, gpuFile, hostFile, accessFile} {
		_ = syscall.Unlink(dir + "/" + name) // A file that stays makes Rmdir fail.
	}
	if syscall.Rmdir(dir) == nil {
		return nil
	}
	return os.RemoveAll(dir)
}
