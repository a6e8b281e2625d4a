package sandbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/BurntSushi/toml"

	"purser/core/config"
	"purser/core/model"
	"purser/core/system"
)

// claimDir takes only an empty directory or an earlier sandbox's.
func (s *sandbox) claimDir() (lock io.Closer, err error) {
	if s.Dir, err = filepath.Abs(s.Dir); err != nil {
		return nil, err
	}
	entries, _ := os.ReadDir(s.Dir)
	if len(entries) > 0 && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == config.SandboxFile }) {
		return nil, fmt.Errorf("%s is not empty, and is not a sandbox", s.Dir)
	}
	// Under root, other users need the commands and the sockets.
	mode := os.FileMode(0o700)
	if os.Geteuid() == 0 {
		mode = 0o755
	}
	if err := errors.Join(system.MakeDir(s.Dir, mode), os.Chmod(s.Dir, mode)); err != nil {
		return nil, err
	}
	if lock, err = system.Lock(s.Dir); err != nil {
		return nil, err
	}
	return lock, s.mergeShape()
}

func (s *sandbox) mergeShape() error {
	var old Shape
	if text, err := os.ReadFile(s.path(config.SandboxFile)); err == nil {
		if err := json.Unmarshal(text, &old); err != nil {
			return fmt.Errorf("%s: %w", s.path(config.SandboxFile), err)
		}
	}
	if s.isRehearsal() {
		if err := s.shapeRehearsal(); err != nil {
			return err
		}
	}
	if had := model.Or(0, old.Nodes); model.Or(had, s.Nodes) < had {
		return fmt.Errorf("%s has %d nodes, and cannot be reopened with fewer", s.Dir, had)
	}
	if had := model.Or(1, old.Heads); model.Or(had, s.Heads) < had {
		return fmt.Errorf("%s has %d heads, and cannot be reopened with fewer", s.Dir, had)
	}
	s.Shape = Shape{cmp.Or(s.Nodes, old.Nodes, new(int64(2))), cmp.Or(s.Cores, old.Cores), cmp.Or(s.Mem, old.Mem), cmp.Or(s.GPUs, old.GPUs),
		cmp.Or(s.Heads, old.Heads, new(int64(1))), cmp.Or(s.Dialect, old.Dialect), map[string]string{}, map[string]string{}}
	if len(old.Addresses) > 1 {
		s.Addresses = old.Addresses
	}
	return s.saveShape()
}

func (s *sandbox) saveShape() error {
	text, err := json.Marshal(s.Shape)
	if err != nil {
		return err
	}
	return system.WriteFile(s.path(config.SandboxFile), text)
}

func (s *sandbox) furnish() error {
	if err := errors.Join(system.MakeDir(s.path("bin"), 0o755), system.MakeDir(s.path("hosts"), 0o700), system.MakeDir(s.path("state"), 0o711)); err != nil {
		return err
	}
	if s.Backup != "" {
		if err := s.restoreBackup(); err != nil {
			return err
		}
	}
	return errors.Join(s.copyEtc(), s.placeBinary())
}

func (s *sandbox) copyEtc() error {
	etc, source := s.path("etc"), s.Shipped
	if _, err := os.Stat(etc); s.Etc == "" && err == nil {
		source = os.DirFS(etc)
	} else if s.Etc != "" {
		if _, err := os.ReadDir(s.Etc); err != nil {
			return err
		} else if _, err := config.Load(config.File(s.Etc)); err != nil {
			return err
		}
		source = os.DirFS(s.Etc)
	}
	// By way of a new name, because the source may be the directory that is replaced.
	fresh := etc + ".new"
	if err := cmp.Or(os.RemoveAll(fresh), system.MakeDir(fresh, 0o755), copyTree(fresh, source), system.MakeDir(filepath.Join(fresh, "hooks"), 0o755)); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(etc), os.Rename(fresh, etc))
}

// copyTree follows links, so that an edit in the sandbox never reaches the original. It adds no permissions.
func copyTree(dir string, source fs.FS) error {
	entries, err := fs.ReadDir(source, ".")
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		info, err := fs.Stat(source, entry.Name())
		if err != nil {
			return err
		}
		if mode := info.Mode().Perm() &^ 0o022; info.IsDir() {
			var below fs.FS
			if below, err = fs.Sub(source, entry.Name()); err == nil {
				err = cmp.Or(os.Mkdir(path, mode|0o700), copyTree(path, below))
			}
		} else {
			var data []byte
			if data, err = fs.ReadFile(source, entry.Name()); err == nil {
				err = os.WriteFile(path, data, mode|0o600)
			}
		}
		if err != nil {
			return err
		}
	}
	return err
}

// placeBinary copies it under root, whose own copy other users may not be able to reach.
func (s *sandbox) placeBinary() error {
	binary := s.path("bin", "purser")
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if self != binary {
		if err = os.RemoveAll(binary); err == nil && os.Geteuid() != 0 {
			err = os.Symlink(self, binary)
		} else if err == nil {
			err = copyProgram(self, binary)
		}
	}
	return cmp.Or(err, system.Link(binary, s.path("bin"), s.Links))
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

func (s *sandbox) hostFile(name string) string { return s.path("hosts", name+".toml") }

// hostSettings is the part of the configuration that the sandbox decides. It is read after etc/purser.toml.
type hostSettings struct {
	Name     string             `toml:"name"`
	StateDir string             `toml:"state_dir"`
	Dialect  model.Dialect      `toml:"dialect,omitempty"`
	Server   config.Server      `toml:"server"`
	Web      config.WebListener `toml:"web"`
	Agent    struct {
		Cores          int64             `toml:"cores"`
		Memory         config.Size       `toml:"memory"`
		GPUs           int64             `toml:"gpus"`
		TmpDir         string            `toml:"tmp_dir"`
		StreamAddress  string            `toml:"stream_address"`
		JobPath        string            `toml:"job_path"`
		JobEnvironment map[string]string `toml:"job_environment"`
	} `toml:"agent"`
}

func (s *sandbox) writeHostFile(name string) error {
	host := hostSettings{Name: name, StateDir: s.path("state", name), Dialect: s.Dialect, Server: config.Server{Listen: cmp.Or(s.Addresses[name], s.Addresses[headName])}}
	host.Web.Listen = s.WebAddresses[name]
	if s.isRehearsal() {
		host.Server.Address = "127.0.0.1"
	}
	host.Agent.Cores, host.Agent.Memory, host.Agent.GPUs = model.Or(8, s.Cores), config.Size(model.Or(16<<30, s.Mem)), model.Or(0, s.GPUs)
	host.Agent.JobPath, host.Agent.TmpDir, host.Agent.StreamAddress = s.path("bin"), s.path("tmp", name), "127.0.0.1"
	host.Agent.JobEnvironment = map[string]string{"PURSER_SOCKET": s.socket(s.front()), "PURSER_SANDBOX": s.Dir}
	text, err := toml.Marshal(host)
	if err := errors.Join(err, system.MakeDir(host.Agent.TmpDir, 0o777|os.ModeSticky)); err != nil {
		return err
	}
	return os.WriteFile(s.hostFile(name), text, 0o600)
}
