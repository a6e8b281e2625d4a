package shm

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

// segmentText has a detached segment that user 1000 made and gave to user 2000, and an attached one.
const segmentText = `key shmid perms size cpid lpid nattch uid gid cuid cgid atime dtime ctime rss swap
0 7 600 8192 10 10 0 2000 2000 1000 1000 50 200 100 4096 0
0 8 600 8192 10 10 1 1000 1000 1000 1000 50 0 100 8192 0
`

func writeFile(t *testing.T, path string, data []byte) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// noise returns data that a file system can neither compress nor keep in an inode.
func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestOnlyDetachedSegmentsCount(t *testing.T) {
	segmentFile := writeFile(t, t.TempDir()+"/shm", []byte(segmentText))
	want := []Object{{Segment: 7, Owner: 1000, Bytes: 4096, Changed: time.Unix(201, 0)}}
	if got := readSegments(segmentFile); !slices.Equal(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
	if got := total(segmentFile+".missing", segmentFile); got != 4096 {
		t.Errorf("the total is %d", got)
	}
	if got := want[0].String(); got != "System V segment 7" {
		t.Errorf("its name is %q", got)
	}
}

func TestListHasOneObjectForATreeAndTheOldestFirst(t *testing.T) {
	dir := t.TempDir()
	first := writeFile(t, dir+"/tree/a", noise(64<<10))
	second := writeFile(t, dir+"/tree/deep/b", noise(64<<10))
	objects := list(dir, writeFile(t, t.TempDir()+"/shm", []byte(segmentText)))
	if len(objects) != 2 || objects[0].Segment != 7 || objects[1].Path != dir+"/tree" {
		t.Fatalf("got %v", objects)
	}
	tree := objects[1]
	if int(tree.Owner) != os.Geteuid() || tree.Bytes < measureTree(first).Bytes+measureTree(second).Bytes {
		t.Errorf("got %#v", tree)
	}
	if tree.Changed.Before(measureTree(second).Changed) {
		t.Error("the tree is older than a file in it")
	}
}

func TestLinksAreNeitherMeasuredNorRemovedThrough(t *testing.T) {
	const size = 256 << 10
	target := writeFile(t, t.TempDir()+"/data", noise(size))
	dir := t.TempDir()
	writeFile(t, dir+"/tree/a", nil)
	if err := os.Symlink(filepath.Dir(target), dir+"/tree/link"); err != nil {
		t.Fatal(err)
	}
	tree := measureTree(dir + "/tree")
	if tree.Bytes >= size {
		t.Errorf("the tree has %d bytes", tree.Bytes)
	}
	if err := tree.Remove(); err != nil {
		t.Fatal(err)
	}
	if left := list(dir, ""); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
	if _, err := os.Stat(target); err != nil {
		t.Error(err)
	}
}

func TestHostWithoutSharedMemory(t *testing.T) {
	missing := t.TempDir() + "/missing"
	if len(list(missing, missing)) > 0 || total(missing, missing) != 0 {
		t.Error("something was found")
	}
}
