package lua

import (
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Page is memory that a worker shares with its parent, who can thus tell where a hook was when it hung or died.
type Page struct {
	// Calls rises as each call of Lua begins.
	Calls atomic.Uint64
	// File is an index into the set's files.
	File, Line atomic.Int32
	// Waiting is true while a command runs.
	Waiting atomic.Bool
}

const pageSize = int(unsafe.Sizeof(Page{}))

// MapPage shares the page that a file holds, until unmap is called.
func MapPage(file *os.File) (page *Page, unmap func() error, err error) {
	if err := file.Truncate(int64(pageSize)); err != nil {
		return nil, nil, err
	}
	memory, err := unix.Mmap(int(file.Fd()), 0, pageSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, nil, err
	}
	return (*Page)(unsafe.Pointer(&memory[0])), func() error { return unix.Munmap(memory) }, nil
}
