package supervisor

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"purser/core/model"
	"purser/core/platform/system"
	"purser/core/protocol/transfer"
)

// sharing says whether the submit host sees what the node writes in a directory.
type sharing int

const (
	sharingUnknown sharing = iota
	shared
	notShared
)

const (
	// probeTimeout is how long a start waits for the submit host to look for a marker file.
	probeTimeout  = 5 * time.Second
	maxSharedDirs = 1000
)

// hostDir is a directory on a submit host.
type hostDir struct{ host, dir string }

const zfsMagic = 0x2fc12fc1

// localFileSystems are the kinds that are shared only if the node exports them. Any other kind is taken to be a
// network file system.
var localFileSystems = []uint32{
	unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, zfsMagic,
	unix.TMPFS_MAGIC, unix.RAMFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, unix.AUTOFS_SUPER_MAGIC,
}

// isKnownShared reports whether a directory is known to be shared without asking the submit host. It must be called
// as the job's owner.
func (j *job) isKnownShared(dir string) bool {
	if j.Sandbox || j.Spec.SubmitHost == j.OwnResources().Node {
		return true
	}
	var stat unix.Statfs_t
	return unix.Statfs(dir, &stat) == nil && !slices.Contains(localFileSystems, uint32(stat.Type))
}

// nearestDir returns the lowest existing directory above a file.
func nearestDir(file string) string {
	dir := filepath.Dir(file)
	for !system.IsDir(dir) && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
	}
	return dir
}

// locateOutput returns a stream's path, and whether the user would see it there. A directory such as /tmp exists on
// every host, so the node briefly makes a marker file in it, and asks the submit host to look for that.
func (j *job) locateOutput(stream model.Stream) (path string, how sharing) {
	key := hostDir{host: j.Spec.SubmitHost}
	var marker string
	err := j.Account.RunAs(func() error {
		path = j.paths().Output(stream, system.IsDir)
		key.dir = nearestDir(path)
		info, err := os.Stat(path)
		isSpecial := err == nil && !info.Mode().IsRegular()
		staysHere := strings.Contains(j.Spec.Keep, string(stream))
		if isSpecial || staysHere || j.sharedDirs[key] || j.isKnownShared(key.dir) {
			how = shared
			return nil
		}
		marker = filepath.Join(key.dir, transfer.MarkerPrefix+rand.Text())
		return writeFile(marker, os.O_CREATE|os.O_EXCL, nil, nil)
	})
	if err != nil || how == shared {
		return path, how
	}
	defer func() { j.addComment(j.Account.RunAs(func() error { return os.Remove(marker) })) }()

	ctx, cancel := context.WithTimeout(j.stopped, probeTimeout)
	defer cancel()
	probe := transfer.Item{Kind: transfer.Probe, For: transfer.Kind(stream), Marker: filepath.Base(marker)}
	err = j.tryTransfer(ctx, probe, func(*transfer.Conn) error { return nil })
	// A directory that hangs there and not here is another one.
	if model.HasCode(err, transfer.NotShared) || model.HasCode(err, transfer.Hung) {
		return path, notShared
	}
	if err != nil {
		return path, sharingUnknown
	}
	if len(j.sharedDirs) >= maxSharedDirs {
		clear(j.sharedDirs)
	}
	j.sharedDirs[key] = true
	return path, shared
}
