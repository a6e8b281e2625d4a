package users

import (
	"errors"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Credential returns what is needed to start a process as the account. It is nil without root, which alone can
// change user.
func (a Account) Credential() *syscall.Credential {
	if os.Getuid() != 0 {
		return nil
	}
	return &syscall.Credential{Uid: a.UID, Gid: a.GID, Groups: a.Groups}
}

// RunAs runs work with the account's rights and none of root's. They belong to one thread, so work must not hand
// its file operations to another goroutine.
func (a Account) RunAs(work func() error) error {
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
		ownGID := uint32(os.Getegid())
		ownGroups := make([]uint32, len(own))
		for i, gid := range own {
			ownGroups[i] = uint32(gid)
		}
		err = errors.Join(setThreadGroups(a.GID, a.Groups), setThreadID(unix.SYS_SETRESUID, a.UID))
		if err == nil {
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

// setThreadID changes this thread's effective uid or gid. It makes a raw call, because the library's would change
// every thread.
func setThreadID(call uintptr, effective uint32) error {
	const unchanged = ^uintptr(0)
	if _, _, errno := unix.RawSyscall(call, unchanged, uintptr(effective), unchanged); errno != 0 {
		return errno
	}
	return nil
}

// setThreadGroups changes this thread's effective gid and its supplementary groups.
func setThreadGroups(primary uint32, groups []uint32) error {
	list := unsafe.Pointer(unsafe.SliceData(groups))
	_, _, errno := unix.RawSyscall(unix.SYS_SETGROUPS, uintptr(len(groups)), uintptr(list), 0)
	if errno != 0 {
		return errno
	}
	return setThreadID(unix.SYS_SETRESGID, primary)
}
