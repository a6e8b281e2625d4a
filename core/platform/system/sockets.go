package system

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// withShortAddress calls use with an address that names a socket through its open directory. The path itself may be too
// long, because an address holds only 107 bytes.
func withShortAddress[T any](path string, use func(*net.UnixAddr) (T, error)) (result T, err error) {
	dir, err := unix.Open(filepath.Dir(path), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return result, socketError(path, err)
	}
	defer unix.Close(dir)
	name := fmt.Sprintf("/proc/self/fd/%d/%s", dir, filepath.Base(path))
	result, err = use(&net.UnixAddr{Net: "unix", Name: name})
	return result, socketError(path, err)
}

// socketError makes a system call's error name the socket's real path. Any other error, or nil, stays as it is.
func socketError(path string, err error) error {
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return &os.PathError{Op: "socket", Path: path, Err: errno}
	}
	return err
}

// Dial connects to a Unix socket.
func Dial(path string) (*net.UnixConn, error) {
	return withShortAddress(path, func(address *net.UnixAddr) (*net.UnixConn, error) {
		return net.DialUnix("unix", nil, address)
	})
}

// Listen listens at a Unix socket. It replaces a socket file that nobody listens at, and refuses one that is in use.
// Closing the listener leaves the file.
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
	listener, err := withShortAddress(path, func(address *net.UnixAddr) (*net.UnixListener, error) {
		return net.ListenUnix("unix", address)
	})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	return listener, os.Chmod(path, mode)
}

// IsListening tells whether a daemon listens at a Unix socket.
func IsListening(path string) bool {
	conn, err := Dial(path)
	return err == nil && conn.Close() == nil
}
