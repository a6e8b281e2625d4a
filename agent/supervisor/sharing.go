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

	"purser/core/carry"
	"purser/core/model"
	"purser/core/system"
)

// sharing is whether the submit host sees what the node writes in a directory.
type sharing int

const (
	unknown sharing = iota
	shared
	separate
)

const (
	// probePatience is how long a start waits for the submit host to say.
	probePatience = 5 * time.Second
	maxSharedDirs = 1000
)

type hostDir struct{ host, dir string }

const zfsMagic = 0x2fc12fc1

// localFileSystems are shared only if the node exports them. Any other kind is taken to be a network's.
var localFileSystems = []uint32{
	unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, zfsMagic,
	unix.TMPFS_MAGIC, unix.RAMFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, unix.AUTOFS_SUPER_MAGIC,
}

// isSurelyShared needs no word from the submit host. It must be called as the job's owner.
func (j *job) isSurelyShared(dir string) bool {
	if j.Sandbox || j.Spec.SubmitHost == j.Share().Node {
		return true
	}
	var stat unix.Statfs_t
	return unix.Statfs(dir, &stat) == nil && !slices.Contains(localFileSystems, uint32(stat.Type))
}

// nearestDir is the lowest directory above a file that exists.
func nearestDir(file string) string {
	dir := filepath.Dir(file)
	for !system.IsDir(dir) && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
	}
	return dir
}

// locateOutput gives a stream's path, and finds out whether the user would see it there. A directory such as /tmp
// exists on every host, so the node makes a file in it for a moment, and asks the submit host to look for that.
func (j *job) locateOutput(stream model.Stream) (path string, how sharing) {
	place := hostDir{host: j.Spec.SubmitHost}
	var marker string
	err := j.Account.Act(func() error {
		path = j.paths().Output(stream, system.IsDir)
		place.dir = nearestDir(path)
		info, err := os.Stat(path)
		isSpecial := err == nil && !info.Mode().IsRegular()
		staysHere := strings.Contains(j.Spec.Keep, string(stream))
		if isSpecial || staysHere || j.sharedDirs[place] || j.isSurelyShared(place.dir) {
			how = shared
			return nil
		}
		marker = filepath.Join(place.dir, carry.MarkerPrefix+rand.Text())
		return put(marker, os.O_CREATE|os.O_EXCL, nil, nil)
	})
	if err != nil || how == shared {
		return path, how
	}
	defer func() { j.remark(j.Account.Act(func() error { return os.Remove(marker) })) }()

	ctx, cancel := context.WithTimeout(j.stopped, probePatience)
	defer cancel()
	probe := carry.Item{Kind: carry.Probe, For: carry.Kind(stream), Marker: filepath.Base(marker)}
	err = j.request(ctx, probe, func(*carry.Conn) error { return nil })
	if model.HasCode(err, carry.NotShared) {
		return path, separate
	}
	if err != nil {
		return path, unknown
	}
	if len(j.sharedDirs) >= maxSharedDirs {
		clear(j.sharedDirs)
	}
	j.sharedDirs[place] = true
	return path, shared
}
