package lua

import (
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// SharedPosition is memory that a worker shares with its parent. From it the parent can tell where a hook was when
// it hung or died.
type SharedPosition struct {
	// Calls rises as each call of Lua begins.
	Calls atomic.Uint64
	// File is an index into the set's files.
	File, Line atomic.Int32
	// Waiting is true while a command runs.
	Waiting atomic.Bool
}

const positionSize = int(unsafe.Sizeof(SharedPosition{}))

// MapPosition maps a file as a SharedPosition, which is valid until unmap is called.
func MapPosition(file *os.File) (page *SharedPosition, unmap func() error, err error) {
	if err := file.Truncate(int64(positionSize)); err != nil {
		return nil, nil, err
	}
	memory, err := unix.Mmap(int(file.Fd()), 0, positionSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, nil, err
	}
	return (*SharedPosition)(unsafe.Pointer(&memory[0])), func() error { return unix.Munmap(memory) }, nil
}
