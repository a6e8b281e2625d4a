package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"purser/core/config"
	"purser/core/model"
	"purser/core/platform/json"
	"purser/core/platform/system"
)

// claimDir creates and locks the sandbox's directory. It takes only one that is empty, or that holds an earlier
// sandbox.
func (s *sandbox) claimDir() (lock io.Closer, err error) {
	s.Dir, err = filepath.Abs(s.Dir)
	if err != nil {
		return nil, err
	}
	entries, _ := os.ReadDir(s.Dir)
	isSandbox := slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == config.SandboxFile })
	if len(entries) > 0 && !isSandbox {
		return nil, fmt.Errorf("%s is not empty, and is not a sandbox; give --dir a new or empty directory", s.Dir)
	}
	// Under root, other users need the commands and the sockets.
	mode := os.FileMode(0o700)
	if os.Geteuid() == 0 {
		mode = 0o755
	}
	if err := system.MakeDir(s.Dir, mode); err != nil {
		return nil, err
	}
	if err := os.Chmod(s.Dir, mode); err != nil {
		return nil, err
	}
	lock, err = system.Lock(s.Dir)
	if err != nil {
		return nil, err
	}
	return lock, s.mergeSize()
}

// mergeSize fills in the unset parts of the size from the earlier sandbox, or from the defaults, and saves the
// result.
func (s *sandbox) mergeSize() error {
	var old Size
	if text, err := os.ReadFile(s.path(config.SandboxFile)); err == nil {
		if err := json.Unmarshal(text, &old); err != nil {
			return fmt.Errorf("%s is damaged; start a new sandbox with another --dir", s.path(config.SandboxFile))
		}
	}
	if s.isRehearsal() {
		if err := s.limitToRehearsal(); err != nil {
			return err
		}
	}
	if had := model.WithDefault(0, old.Nodes); model.WithDefault(had, s.Nodes) < had {
		return fmt.Errorf("%s has %d nodes, and cannot be reopened with fewer", s.Dir, had)
	}
	if had := model.WithDefault(1, old.Heads); model.WithDefault(had, s.Heads) < had {
		return fmt.Errorf("%s has %d heads, and cannot be reopened with fewer", s.Dir, had)
	}
	s.Size = Size{
		Nodes:        cmp.Or(s.Nodes, old.Nodes, new(int64(2))),
		Cores:        cmp.Or(s.Cores, old.Cores),
		Mem:          cmp.Or(s.Mem, old.Mem),
		GPUs:         cmp.Or(s.GPUs, old.GPUs),
		Heads:        cmp.Or(s.Heads, old.Heads, new(int64(1))),
		Dialect:      cmp.Or(s.Dialect, old.Dialect),
		Addresses:    map[string]string{},
		WebAddresses: map[string]string{},
	}
	if len(old.Addresses) > 1 {
		s.Addresses = old.Addresses
	}
	return s.saveSize()
}

func (s *sandbox) saveSize() error {
	text, err := json.Marshal(s.Size)
	if err != nil {
		return err
	}
	return system.WriteFile(s.path(config.SandboxFile), text)
}

// populateDir fills the directory with the configuration, the commands and any backup.
func (s *sandbox) populateDir() error {
	if err := system.MakeDir(s.path("bin"), 0o755); err != nil {
		return err
	}
	if err := system.MakeDir(s.path("hosts"), 0o700); err != nil {
		return err
	}
	if err := system.MakeDir(s.path("state"), 0o711); err != nil {
		return err
	}
	if s.Backup != "" {
		if err := s.restoreBackup(); err != nil {
			return err
		}
	}
	if err := s.copyEtc(); err != nil {
		return err
	}
	return s.placeBinary()
}

// copyEtc replaces the sandbox's etc with a copy of Options.Etc. Without that, a reopened sandbox keeps its own,
// and a new one gets the shipped files.
func (s *sandbox) copyEtc() error {
	etc := s.path("etc")
	source, err := s.etcSource()
	if err != nil {
		return err
	}
	// The copy is made under a new name, because the source may be the directory that it replaces.
	fresh := etc + ".new"
	if err := os.RemoveAll(fresh); err != nil {
		return err
	}
	if err := system.MakeDir(fresh, 0o755); err != nil {
		return err
	}
	if err := copyTree(fresh, source); err != nil {
		return err
	}
	if err := system.MakeDir(config.HooksDir(fresh), 0o755); err != nil {
		return err
	}
	if err := os.RemoveAll(etc); err != nil {
		return err
	}
	return os.Rename(fresh, etc)
}

// etcSource returns the files for copyEtc. It refuses an Options.Etc that is missing or invalid.
func (s *sandbox) etcSource() (fs.FS, error) {
	if s.Etc == "" {
		if _, err := os.Stat(s.path("etc")); err == nil {
			return os.DirFS(s.path("etc")), nil
		}
		return s.Shipped, nil
	}
	if _, err := os.ReadDir(s.Etc); err != nil {
		return nil, err
	}
	if _, err := config.Load(config.File(s.Etc)); err != nil {
		return nil, err
	}
	return os.DirFS(s.Etc), nil
}

// copyTree copies files into dir. It follows links, so that an edit in the sandbox never reaches the original, and
// gives other users no permission that they lacked.
func copyTree(dir string, source fs.FS) error {
	entries, err := fs.ReadDir(source, ".")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := copyEntry(dir, source, entry.Name()); err != nil {
			return err
		}
	}
	return nil
}

func copyEntry(dir string, source fs.FS, name string) error {
	path := filepath.Join(dir, name)
	info, err := fs.Stat(source, name)
	if err != nil {
		return err
	}
	mode := info.Mode().Perm() &^ 0o022
	if !info.IsDir() {
		data, err := fs.ReadFile(source, name)
		if err != nil {
			return err
		}
		return os.WriteFile(path, data, mode|0o600)
	}
	below, err := fs.Sub(source, name)
	if err != nil {
		return err
	}
	if err := os.Mkdir(path, mode|0o700); err != nil {
		return err
	}
	return copyTree(path, below)
}

// placeBinary puts this binary, and a link for each command, in the sandbox's bin.
func (s *sandbox) placeBinary() error {
	binary := s.path("bin", "purser")
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if self != binary {
		if err := installProgram(self, binary); err != nil {
			return err
		}
	}
	return system.Link(binary, s.path("bin"), s.Links)
}

// installProgram replaces a path with a link to a program. Under root, other users may not be able to reach the
// original. So it then makes a hard link if it can, and otherwise a copy.
func installProgram(program, path string) error {
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	if os.Geteuid() != 0 {
		return os.Symlink(program, path)
	}
	if isRootsPublicProgram(program) && os.Link(program, path) == nil {
		return nil
	}
	return copyProgram(program, path)
}

// isRootsPublicProgram reports whether everyone may run a program, and only root may change it.
func isRootsPublicProgram(path string) bool {
	var stat syscall.Stat_t
	return syscall.Stat(path, &stat) == nil && stat.Uid == 0 && stat.Mode&0o7777 == 0o755
}

func copyProgram(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Chmod(0o755), target.Close())
}
