// Package system is what the daemons and the sandbox need from Linux: process
// trees, Unix sockets, locks and durable files.
package system

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"

	"golang.org/x/sys/unix"
)

// version is set by the linker.
var version string

// Version is that of this binary.
func Version() string {
	if version != "" {
		return version
	}
	return builtVersion()
}

var builtVersion = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return ""
})

// ErrLocked means that another process holds a directory.
var ErrLocked = errors.New("in use by another purser process")

// Lock keeps a directory to this process until the result is closed or the process ends.
func Lock(dir string) (io.Closer, error) {
	file, err := os.OpenFile(filepath.Join(dir, "lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	// Unlike flock, this kind of lock is not kept alive by a child between fork and exec.
	if err := unix.FcntlFlock(file.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		return nil, errors.Join(fmt.Errorf("%s is %w", dir, ErrLocked), file.Close())
	}
	return file, nil
}

// MakeDir gives a new directory exactly this mode, whatever the umask. Missing parents get 0755.
func MakeDir(dir string, mode os.FileMode) error {
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	if err := MakeDir(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	if err := os.Mkdir(dir, mode); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return os.Chmod(dir, mode)
}

// CheckTrusted refuses a program that someone other than root or this user could have changed.
func CheckTrusted(path string) error {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return &os.PathError{Op: "stat", Path: path, Err: err}
	}
	if stat.Uid != 0 && int(stat.Uid) != os.Getuid() || stat.Mode&0o022 != 0 {
		return fmt.Errorf("%s must belong to root, and be writable by no one else", path)
	}
	return nil
}

// IsDir follows links.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// IsFile follows links.
func IsFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// WriteFile replaces a private file in one step that survives a power cut.
func WriteFile(path string, data []byte) error {
	file, err := os.OpenFile(path+".new", os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return Rename(file.Name(), path)
}

// Rename returns once the new name is on disk.
func Rename(old, path string) error {
	if err := os.Rename(old, path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// SyncDir returns once the names in a directory are on disk.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// viaDir names a socket through its open directory, because an address holds only 107 bytes.
func viaDir[T any](path string, use func(*net.UnixAddr) (T, error)) (result T, err error) {
	dir, err := unix.Open(filepath.Dir(path), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err == nil {
		defer unix.Close(dir)
		result, err = use(&net.UnixAddr{Net: "unix", Name: fmt.Sprintf("/proc/self/fd/%d/%s", dir, filepath.Base(path))})
	}
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		err = &os.PathError{Op: "socket", Path: path, Err: errno}
	}
	return result, err
}

// Dial connects to a Unix socket.
func Dial(path string) (*net.UnixConn, error) {
	return viaDir(path, func(address *net.UnixAddr) (*net.UnixConn, error) { return net.DialUnix("unix", nil, address) })
}

// Listen takes over a dead socket but not a live one. Closing the listener leaves the file.
func Listen(path string, mode os.FileMode) (*net.UnixListener, error) {
	if conn, err := Dial(path); err == nil {
		return nil, errors.Join(fmt.Errorf("%s is %w", path, ErrLocked), conn.Close())
	}
	if info, err := os.Lstat(path); err == nil && info.Mode()&os.ModeSocket != 0 {
		_ = os.Remove(path) // If it stays, the bind says so.
	}
	if err := MakeDir(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	listener, err := viaDir(path, func(address *net.UnixAddr) (*net.UnixListener, error) { return net.ListenUnix("unix", address) })
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	return listener, os.Chmod(path, mode)
}

// Answers tells whether a daemon listens at a Unix socket.
func Answers(path string) bool {
	conn, err := Dial(path)
	return err == nil && conn.Close() == nil
}
