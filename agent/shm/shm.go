// Package shm finds and removes shared memory that can outlast the job that made it: files in /dev/shm, and System V
// segments.
package shm

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"purser/core/platform/system"
)

const (
	shmDir      = "/dev/shm"
	segmentList = "/proc/sysvipc/shm"
	blockSize   = 512
)

// Object is an entry of /dev/shm with all that is below it, or a segment that no process has attached.
type Object struct {
	// Path is empty for a segment.
	Path    string
	Segment int
	Owner   uint32
	Bytes   int64
	Changed time.Time
}

// String names the object for the log.
func (o Object) String() string {
	if o.Path == "" {
		return fmt.Sprintf("System V segment %d", o.Segment)
	}
	return o.Path
}

// Total returns the bytes that all objects hold together. It is much quicker than List.
func Total() int64 { return total(shmDir, segmentList) }

func total(dir, segmentFile string) (bytes int64) {
	var usage unix.Statfs_t
	if unix.Statfs(dir, &usage) == nil {
		bytes = int64(usage.Blocks-usage.Bfree) * usage.Bsize
	}
	for _, segment := range readSegments(segmentFile) {
		bytes += segment.Bytes
	}
	return bytes
}

// List returns all objects. Those that have gone longest without a change come first.
func List() []Object { return list(shmDir, segmentList) }

func list(dir, segmentFile string) []Object {
	objects := readSegments(segmentFile)
	entries, _ := os.ReadDir(dir) // A host may have no such directory.
	for _, entry := range entries {
		objects = append(objects, measureTree(filepath.Join(dir, entry.Name())))
	}
	slices.SortFunc(objects, func(a, b Object) int { return a.Changed.Compare(b.Changed) })
	return objects
}

// measureTree returns the object for a file or a directory. It does not follow links.
func measureTree(root string) Object {
	object := Object{Path: root}
	// Errors are ignored, because an entry that cannot be read has just been removed.
	_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
		var stat syscall.Stat_t
		if syscall.Lstat(path, &stat) != nil {
			return nil
		}
		if path == root {
			object.Owner = stat.Uid
		}
		object.Bytes += stat.Blocks * blockSize
		if changed := time.Unix(stat.Ctim.Unix()); changed.After(object.Changed) {
			object.Changed = changed
		}
		return nil
	})
	return object
}

// readSegments returns the segments in the kernel's list that no process has attached. A segment's owner is its
// creator, because the current owner can be set to any user.
func readSegments(segmentFile string) (objects []Object) {
	text, _ := os.ReadFile(segmentFile) // A kernel may be built without System V IPC.
	for line := range strings.Lines(string(text)) {
		var object Object
		var attached, detachedAt, changedAt int64
		var skip string
		// The columns are key, shmid, perms, size, cpid, lpid, nattch, uid, gid, cuid, cgid, atime, dtime, ctime, rss.
		_, err := fmt.Sscan(line, &skip, &object.Segment, &skip, &skip, &skip, &skip, &attached,
			&skip, &skip, &object.Owner, &skip, &skip, &detachedAt, &changedAt, &object.Bytes)
		if err != nil || attached != 0 {
			continue
		}
		// The times are in whole seconds, and are rounded up here.
		object.Changed = time.Unix(max(detachedAt, changedAt)+1, 0)
		objects = append(objects, object)
	}
	return objects
}

// Remove frees the object. The caller must have taken on its owner's ids.
func (o Object) Remove() error {
	if o.Path != "" {
		return system.RemoveTree(o.Path)
	}
	_, err := unix.SysvShmCtl(o.Segment, unix.IPC_RMID, nil)
	return err
}
