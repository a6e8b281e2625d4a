package admin

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/config"
	"purser/core/model"
	"purser/core/platform/system"
)

// pullResult is what purser config pull has done.
type pullResult struct {
	Version int64        `json:"version"`
	Files   []pulledFile `json:"files"`
}

// pulledFile is a file that has been written or removed.
type pulledFile struct {
	Path    string `json:"path"`
	Removed bool   `json:"removed,omitempty"`
	// Kept is where the file's earlier contents are, if it had any.
	Kept string `json:"kept,omitempty"`
}

func (r *pullResult) printFiles(c *console.Console) {
	for _, file := range r.Files {
		line := "Wrote " + file.Path + "."
		if file.Removed {
			line = "Removed " + file.Path + "."
		}
		if file.Kept != "" {
			line += " The old file is now " + filepath.Base(file.Kept) + "."
		}
		c.Printf("%s\n", console.Printable(line))
	}
}

// pullPolicy rewrites the purser.toml at path, and the hooks beside it, to match a policy. It reads them all before it
// changes any.
func pullPolicy(path string, policy *api.SitePolicy) (*pullResult, error) {
	r := &pullResult{Version: policy.Version, Files: []pulledFile{}}
	oldText, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return r, err
	}
	scheduler, err := config.ReadScheduler(policy.Scheduler)
	if err != nil {
		return r, fmt.Errorf("the cluster's [scheduler] cannot be read: %w", err)
	}
	text, err := config.RewritePolicy(string(oldText), policy.Dialect, &scheduler)
	if err != nil {
		return r, fmt.Errorf("%s: %s; nothing has changed, so correct the file and pull again",
			path, strings.TrimSuffix(err.Error(), "."))
	}
	dir := config.HooksDir(filepath.Dir(path))
	oldHooks, err := config.ReadHooks(dir, true)
	if err != nil {
		return r, err
	}
	if err := config.CheckHooks(policy.Hooks); err != nil {
		return r, err
	}

	if err := r.writeHooks(dir, oldHooks, policy.Hooks); err != nil {
		return r, err
	}
	if text == string(oldText) && system.IsFile(path) {
		return r, nil
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	return r, r.write(path, text, 0o644)
}

// writeHooks changes the files of a hooks directory from one set to another.
func (r *pullResult) writeHooks(dir string, old, wanted model.HookSet) error {
	if err := system.MakeDir(dir, 0o755); err != nil {
		return err
	}
	isWanted := map[string]bool{}
	for _, file := range wanted.Files {
		isWanted[file.Name] = true
	}
	present := map[string][]byte{}
	for _, file := range old.Files {
		if isWanted[file.Name] {
			present[file.Name] = file.Data
			continue
		}
		path := filepath.Join(dir, file.Name)
		kept := freeOrigName(path)
		if err := system.Rename(path, kept); err != nil {
			return err
		}
		r.Files = append(r.Files, pulledFile{Path: path, Removed: true, Kept: kept})
	}
	for _, file := range wanted.Files {
		if data, isPresent := present[file.Name]; isPresent && bytes.Equal(data, file.Data) {
			continue
		}
		path := filepath.Join(dir, file.Name)
		if err := system.MakeDir(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		// The policy does not say who may read a file, and a hook's data may be secret.
		if err := r.write(path, string(file.Data), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// write replaces a file in one step, and keeps the old one under another name. The file keeps its owner and its mode.
// newMode is for one that does not exist yet.
func (r *pullResult) write(path, text string, newMode os.FileMode) error {
	written := pulledFile{Path: path}
	if system.IsDir(path) {
		written.Kept = freeOrigName(path)
		if err := os.Rename(path, written.Kept); err != nil {
			return err
		}
	}
	temp, err := writeReplacement(path, text)
	if err != nil {
		return err
	}
	defer os.Remove(temp)
	if system.IsFile(path) {
		written.Kept = freeOrigName(path)
		err = os.Link(path, written.Kept)
	} else {
		err = os.Chmod(temp, newMode)
	}
	if err != nil {
		return err
	}
	if err := system.Rename(temp, path); err != nil {
		return err
	}
	r.Files = append(r.Files, written)
	return nil
}

// freeOrigName returns PATH.orig or, if that is taken, PATH.2.orig and so on. A head ignores such files.
func freeOrigName(path string) string {
	name := path + ".orig"
	for n := 2; ; n++ {
		if _, err := os.Lstat(name); err != nil {
			return name
		}
		name = path + "." + strconv.Itoa(n) + ".orig"
	}
}
