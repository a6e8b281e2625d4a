package backup

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"purser/core/config"
	"purser/core/history"
	"purser/core/link"
	"purser/core/model"
	"purser/core/state"
	"purser/core/store"
	"purser/core/system"
)

// baseSkip job numbers are left out, and one more for each second of the backup's age.
const baseSkip = 100_000

// Restored is what came of a restore.
type Restored struct {
	Manifest
	NextJob int64 `json:"next_job"`
	// Replaced is where the earlier state now is, if there was any.
	Replaced string `json:"replaced,omitempty"`
	// Files are those of the configuration that were missing or different.
	Files []string `json:"files,omitempty"`
	// Extra are hooks that are there, and that the backup lacks.
	Extra []string `json:"extra,omitempty"`
}

// Options are those of a restore. The zero value suits a real head.
type Options struct {
	// Skip is how many job numbers to leave out. Zero is the default.
	Skip int64
	// Rehearsal makes a head that can be looked at, and that cannot act as the cluster's.
	Rehearsal bool
	// CheckCluster, if set, may refuse the backup because of whose it is.
	CheckCluster func(*link.Authority) error
}

// Restore makes a head's state and configuration from a backup. It overwrites nothing, and changes
// nothing until the new state has opened. files begins with the host's purser.toml.
func Restore(path string, files []string, options Options) (r Restored, err error) {
	source, err := os.Open(path)
	if err != nil {
		return r, err
	}
	defer source.Close()
	if r.Manifest, err = Check(source); err != nil {
		return r, fmt.Errorf("%s: %w", path, err)
	}
	settings, err := config.Load(files...)
	if err != nil {
		return r, err
	}
	headDir := settings.HeadDir()
	if err := system.MakeDir(headDir, 0o700); err != nil {
		return r, err
	}
	// It may be a link to another disk.
	if headDir, err = filepath.EvalSymlinks(headDir); err != nil {
		return r, err
	}
	lock, err := system.Lock(headDir)
	if err != nil {
		return r, errors.Join(err, errors.New("stop the head first; its jobs go on"))
	}
	defer lock.Close()
	fresh := headDir + ".new"
	defer os.RemoveAll(fresh)
	if err := cmp.Or(os.RemoveAll(fresh), os.Mkdir(fresh, 0o700), unpack(source, fresh)); err != nil {
		return r, err
	}
	if err := settleAuthority(fresh, options); err != nil {
		return r, err
	}
	// The restored configuration will be the one that says where the state is.
	if next, err := config.Load(append([]string{config.File(filepath.Join(fresh, etcDir))}, files[1:]...)...); err == nil && next.StateDir != settings.StateDir &&
		system.IsFile(config.File(filepath.Join(fresh, etcDir))) {
		return r, fmt.Errorf("the backup has state_dir = %q; first set that in %s", next.StateDir, files[0])
	}
	skip := cmp.Or(options.Skip, baseSkip+max(model.At(time.Now()).SecondsSince(r.Taken), 0))
	if r.NextJob, err = revive(fresh, settings.Name, skip, nextJobIn(headDir)); err != nil {
		return r, err
	}
	if err = r.restoreFiles(filepath.Join(fresh, etcDir), filepath.Dir(files[0])); err != nil {
		return r, err
	}
	r.Replaced, err = swap(fresh, headDir)
	return r, err
}

// settleAuthority checks the cluster's key in an unpacked backup. A rehearsal gets a new key in its place,
// so that no host of the real cluster would believe it.
func settleAuthority(dir string, options Options) error {
	authority, err := link.OpenAuthority(dir, false)
	if err != nil {
		return err
	}
	if options.CheckCluster != nil {
		if err := options.CheckCluster(authority); err != nil {
			return err
		}
	}
	if !options.Rehearsal {
		return nil
	}
	if err := os.Remove(filepath.Join(dir, link.AuthorityFile)); err != nil {
		return err
	}
	if _, err := link.OpenAuthority(dir, true); err != nil {
		return err
	}
	return system.WriteFile(filepath.Join(dir, config.RehearsalFile), nil)
}

func unpack(source io.ReadSeeker, dir string) error {
	root, err := os.OpenRoot(dir)
	if _, seekErr := source.Seek(0, io.SeekStart); err != nil || seekErr != nil {
		return errors.Join(err, seekErr)
	}
	defer root.Close()
	_, err = read(source, func(header *tar.Header, content io.Reader) error {
		if err := root.MkdirAll(filepath.Dir(header.Name), 0o700); err != nil {
			return err
		}
		if header.Typeflag == tar.TypeDir {
			err := cmp.Or(root.MkdirAll(header.Name, 0o700), root.Chmod(header.Name, fs.FileMode(header.Mode).Perm()|0o700))
			return cmp.Or(err, giveTo(filepath.Join(dir, header.Name), header))
		}
		file, err := root.OpenFile(header.Name, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Chmod(fs.FileMode(header.Mode).Perm()), file.Sync(), file.Close(), giveTo(file.Name(), header))
	})
	return err
}

// nextJobIn is zero if there is no state in the directory, or it cannot be read.
func nextJobIn(dir string) int64 {
	if !store.IsFounded(dir) {
		return 0
	}
	old, err := store.Salvage(dir)
	if err != nil {
		return 0
	}
	defer old.Close()
	return old.View().NextJob
}

// revive turns the unpacked parts into a head's directory, in a new epoch. It is the only head: the one of that name, or else the first that the cluster had.
func revive(dir, name string, skip, least int64) (nextJob int64, err error) {
	if _, err := link.OpenAuthority(dir, false); err != nil {
		return 0, err
	}
	past, err := history.Open(filepath.Join(dir, history.File))
	if err != nil {
		return 0, err
	}
	live, err := store.Open(dir, slog.New(slog.DiscardHandler))
	if err := errors.Join(err, past.Close()); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, live.Close()) }()
	if err := cmp.Or(live.Import(filepath.Join(dir, stateFile)), os.Remove(filepath.Join(dir, stateFile))); err != nil {
		return 0, err
	}
	// By the clock, so that a second restore, of this backup or an older one, is newer than the first.
	view := live.View()
	restore := &state.Restore{Epoch: max(view.Epoch+1, uint64(time.Now().UnixMilli())), NextJob: max(view.NextJob+skip, least)}
	self := model.Or(model.Head{Name: view.Server.Name}, view.Heads.Named(name))
	restore.Heads = model.Heads{{ID: live.ID, Name: self.Name}}
	_, err = live.Commit(nil, state.Command{Restore: restore, Attribution: &state.Attribution{By: cmp.Or(os.Getenv("SUDO_USER"), os.Getenv("USER"), "root") + "@" + self.Name, What: "restore a backup"}})
	return restore.NextJob, cmp.Or(err, store.MarkFounded(dir))
}

func swap(fresh, headDir string) (replaced string, err error) {
	entries, err := os.ReadDir(headDir)
	if err != nil {
		return "", err
	}
	// One entry is the lock.
	if len(entries) > 1 {
		replaced = headDir + time.Now().Format(".before-20060102-150405.000")
		err = os.Rename(headDir, replaced)
	} else {
		err = os.RemoveAll(headDir)
	}
	if err != nil {
		return "", err
	}
	return replaced, system.Rename(fresh, headDir)
}
