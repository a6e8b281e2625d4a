package transfer

import (
	"archive/tar"
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"
)

// A node chooses the names within a directory that it sends, and must get nothing else by that.
func TestSenderCannotWriteOutsideItsDirectory(t *testing.T) {
	top := tar.Header{Typeflag: tar.TypeDir, Name: "."}
	for name, headers := range map[string][]tar.Header{
		"parent":  {top, {Name: "../escaped"}},
		"link":    {top, {Typeflag: tar.TypeSymlink, Name: "up", Linkname: ".."}, {Name: "up/escaped"}},
		"no root": {{Name: "escaped"}},
	} {
		dir := t.TempDir()
		near, far := net.Pipe()
		result := make(chan error)
		go func() {
			sender := NewConn(far)
			archive := tar.NewWriter(sender)
			for _, header := range headers {
				_ = archive.WriteHeader(&header) // The result shows any failure.
			}
			_ = sender.SendResult(archive.Close())
			result <- sender.ReceiveResult()
		}()
		err := NewConn(near).ReceiveTree(filepath.Join(dir, "target"), "own", 0o077)
		if _, statErr := os.Stat(filepath.Join(dir, "escaped")); <-result == nil || err == nil || statErr == nil {
			t.Errorf("%s: %v, %v", name, err, statErr)
		}
	}
}

func TestFileMayBeCopiedOntoItself(t *testing.T) {
	path := filepath.Join(t.TempDir(), "shared")
	if err := os.WriteFile(path, make([]byte, 3<<20), 0o600); err != nil {
		t.Fatal(err)
	}
	near, far := net.Pipe()
	sent := make(chan error)
	go func() { sent <- NewConn(far).SendTree(path) }()
	err := NewConn(near).ReceiveTree(path, "shared", 0o077)
	if data, _ := os.ReadFile(path); err != nil || <-sent != nil || len(data) != 3<<20 {
		t.Fatal(len(data), err)
	}
}

func TestTreesArriveAsWithCp(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(
		os.MkdirAll("d/sub", 0o700),
		os.WriteFile("d/sub/a", []byte("a"), 0o600),
		os.WriteFile("d/z", []byte("z"), 0o600),
		os.Symlink("nowhere", "d/dangling"),
		os.WriteFile("real", nil, 0o600),
		os.Symlink("real", "link"),
	); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ from, to, arrives, absent string }{
		{"d/sub", "d/sub", "d/sub/a", "d/sub/sub"},
		{"d", "copy", "copy/sub/a", "copy/d"},
		{"d", "copy", "copy/d/z", "copy/d/dangling"},
		{"d/z", "link", "real", "z"},
	} {
		near, far := net.Pipe()
		go func() { _ = NewConn(far).SendTree(c.from) }() // The receiver hears of any failure.
		err := NewConn(near).ReceiveTree(c.to, filepath.Base(c.from), 0o077)
		data, _ := os.ReadFile(c.arrives)
		if _, absent := os.Lstat(c.absent); len(data) != 1 || absent == nil || (err != nil) != (c.from == "d") {
			t.Errorf("%+v: %q, %v", c, data, err)
		}
	}
}
