package users

import (
	"errors"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Credential starts a process as the account. It is nil without root, which cannot change user.
func (a Account) Credential() *syscall.Credential {
	if os.Getuid() != 0 {
		return nil
	}
	return &syscall.Credential{Uid: a.UID, Gid: a.GID, Groups: a.Groups}
}

// Act runs work with the account's rights and none of root's. They belong to one
// thread, so work must not hand its file operations to another goroutine.
func (a Account) Act(work func() error) error {
	if os.Getuid() != 0 {
		return work()
	}
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		own, err := unix.Getgroups()
		if err != nil {
			done <- err
			return
		}
		ownGID, ownGroups := uint32(os.Getegid()), make([]uint32, len(own))
		for i, gid := range own {
			ownGroups[i] = uint32(gid)
		}
		if err = errors.Join(setThreadGroups(a.GID, a.Groups), setThreadID(unix.SYS_SETRESUID, a.UID)); err == nil {
			err = work()
		}
		// A thread that cannot change back stays locked, and so ends with this goroutine.
		if errors.Join(setThreadID(unix.SYS_SETRESUID, 0), setThreadGroups(ownGID, ownGroups)) == nil {
			runtime.UnlockOSThread()
		}
		done <- err
	}()
	return <-done
}

// These are raw calls, because the library's would change every thread.

func setThreadID(call uintptr, effective uint32) error {
	const unchanged = ^uintptr(0)
	if _, _, errno := unix.RawSyscall(call, unchanged, uintptr(effective), unchanged); errno != 0 {
		return errno
	}
	return nil
}

func setThreadGroups(primary uint32, groups []uint32) error {
	if _, _, errno := unix.RawSyscall(unix.SYS_SETGROUPS, uintptr(len(groups)), uintptr(unsafe.Pointer(unsafe.SliceData(groups))), 0); errno != 0 {
		return errno
	}
	return setThreadID(unix.SYS_SETRESGID, primary)
}
