package backup

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"purser/core/config"
	"purser/core/model"
	"purser/core/platform/system"
	"purser/core/protocol"
	"purser/core/state"
	"purser/core/store/history"
	"purser/core/store/raftlog"
)

// baseSkip is how many job numbers a restore leaves out, because they may have been given out since the backup. It
// leaves out one more for each second of the backup's age.
const baseSkip = 100_000

// newDirSuffix ends the name of the directory in which a head's new state is built, beside the present one.
const newDirSuffix = ".new"

// Restored is the result of a restore.
type Restored struct {
	Manifest
	NextJob int64 `json:"next_job"`
	// Replaced is the directory to which the earlier state has been moved, if there was any.
	Replaced string `json:"replaced,omitempty"`
	// Files has the files of the configuration that were missing or different, and have been written.
	Files []string `json:"files,omitempty"`
	// Extra has the hooks that are installed, and that the backup lacks.
	Extra []string `json:"extra,omitempty"`
	// HasPolicy is true if the restored state has the cluster's policy. Otherwise the head takes that from the files.
	HasPolicy bool `json:"has_policy,omitempty"`
}

// Options are the options of a restore. The zero value suits a real head.
type Options struct {
	// Skip is how many job numbers to leave out. Zero chooses the default.
	Skip int64
	// Rehearsal makes a head for a trial of the restore. It can be inspected, but cannot act as the cluster's head.
	Rehearsal bool
	// CheckCluster, if set, may refuse the backup because of the cluster that it belongs to.
	CheckCluster func(*protocol.Authority) error
}

// Restore makes a head's state and configuration from a backup. It overwrites nothing, and changes nothing until the
// new state has opened. configFiles begins with the host's purser.toml.
func Restore(path string, configFiles []string, options Options) (Restored, error) {
	var r Restored
	source, err := os.Open(path)
	if err != nil {
		return r, err
	}
	defer source.Close()
	r.Manifest, err = Check(source)
	if err != nil {
		return r, fmt.Errorf("%s: %w", path, err)
	}
	cfg, err := config.Load(configFiles...)
	if err != nil {
		return r, err
	}
	if err := system.MakeDir(cfg.HeadDir(), 0o700); err != nil {
		return r, err
	}
	// The directory may be a link to another disk.
	headDir, err := filepath.EvalSymlinks(cfg.HeadDir())
	if err != nil {
		return r, err
	}
	lock, err := lockStoppedHead(headDir)
	if err != nil {
		return r, err
	}
	defer lock.Close()

	newDir := headDir + newDirSuffix
	newEtc := filepath.Join(newDir, etcDir)
	defer os.RemoveAll(newDir)
	if err := makeEmptyDir(newDir); err != nil {
		return r, err
	}
	if err := unpack(source, newDir); err != nil {
		return r, err
	}
	if err := prepareAuthority(newDir, headDir, options); err != nil {
		return r, err
	}
	if err := checkSameStateDir(newEtc, configFiles, cfg.StateDir); err != nil {
		return r, err
	}
	ageSeconds := max(model.At(time.Now()).SecondsSince(r.Taken), 0)
	skip := cmp.Or(options.Skip, baseSkip+ageSeconds)
	view, err := buildHeadDir(newDir, cfg.Name, skip, nextJobIn(headDir))
	if err != nil {
		return r, err
	}
	r.NextJob = view.NextJob
	r.HasPolicy = view.SitePolicy() != nil

	if err := r.restoreEtc(newEtc, filepath.Dir(configFiles[0])); err != nil {
		return r, err
	}
	if err := saveBaselines(newDir, configFiles, view); err != nil {
		return r, err
	}
	r.Replaced, err = replaceHeadDir(newDir, headDir)
	return r, err
}

// saveBaselines records the files as they are now. The restored head then keeps the policy of its state, and publishes
// only what is edited later.
func saveBaselines(headDir string, configFiles []string, view *raftlog.View) error {
	version := view.SitePolicy()
	if version == nil {
		return nil
	}
	return config.SaveBaselines(headDir, configFiles, version.Number)
}

// lockStoppedHead takes the lock that a running head holds on its directory.
func lockStoppedHead(headDir string) (io.Closer, error) {
	lock, err := system.Lock(headDir)
	if err != nil {
		return nil, errors.Join(err, errors.New("stop the head first; running jobs will continue"))
	}
	return lock, nil
}

// checkSameStateDir refuses a backup whose configuration names another state directory. Once that configuration was
// restored, the head would not find the restored state.
func checkSameStateDir(newEtc string, configFiles []string, stateDir string) error {
	newFile := config.File(newEtc)
	if !system.IsFile(newFile) {
		return nil
	}
	restored, err := config.Load(append([]string{newFile}, configFiles[1:]...)...)
	// A configuration that does not load is restored all the same, for the admin to mend.
	if err != nil || restored.StateDir == stateDir {
		return nil
	}
	return fmt.Errorf("the backup has state_dir = %q; first set that in %s", restored.StateDir, configFiles[0])
}

// prepareAuthority checks the cluster's key in an unpacked backup. A rehearsal gets a new key in its place, so that no
// host of the real cluster would trust it.
func prepareAuthority(dir, headDir string, options Options) error {
	authority, err := protocol.OpenAuthority(dir, false)
	if err != nil {
		return err
	}
	if options.CheckCluster != nil {
		if err := options.CheckCluster(authority); err != nil {
			return err
		}
	}
	if !options.Rehearsal {
		return keepLaterAuthority(authority, dir, headDir)
	}
	if err := os.Remove(filepath.Join(dir, protocol.AuthorityFile)); err != nil {
		return err
	}
	if _, err := protocol.OpenAuthority(dir, true); err != nil {
		return err
	}
	return system.WriteFile(filepath.Join(dir, config.RehearsalFile), nil)
}

// keepLaterAuthority puts the head's present authority in an unpacked backup, if it has replaced the backup's. The
// nodes would refuse the backup's, and its key may be in other hands.
func keepLaterAuthority(restored *protocol.Authority, dir, headDir string) error {
	present, _ := protocol.OpenAuthority(headDir, false) // The head's state may be damaged, or missing.
	if present == nil || !present.Follows(restored) {
		return nil
	}
	return system.WriteFile(filepath.Join(dir, protocol.AuthorityFile), present.File())
}

// nextJobIn returns the next job number of the state in a head's directory, or zero if there is none that can be read.
func nextJobIn(headDir string) int64 {
	if !raftlog.IsBootstrapped(headDir) {
		return 0
	}
	store, err := raftlog.Recover(headDir)
	if err != nil {
		return 0
	}
	defer store.Close()
	return store.View().NextJob
}

// buildHeadDir turns the parts of a backup into a head's directory, in a new epoch, and returns its state. The next
// job number is skip above the backup's, and at least minNextJob.
func buildHeadDir(dir, headName string, skip, minNextJob int64) (view *raftlog.View, err error) {
	// The key and the history are opened only to see that the head will be able to open them.
	if _, err := protocol.OpenAuthority(dir, false); err != nil {
		return nil, err
	}
	hist, err := history.Open(filepath.Join(dir, history.File))
	if err != nil {
		return nil, err
	}
	if err := hist.Close(); err != nil {
		return nil, err
	}

	store, err := raftlog.Open(dir, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	statePath := filepath.Join(dir, stateFile)
	if err := store.Import(statePath); err != nil {
		return nil, err
	}
	if err := os.Remove(statePath); err != nil {
		return nil, err
	}
	nextJob := max(store.View().NextJob+skip, minNextJob)
	if err := commitRestore(store, headName, nextJob); err != nil {
		return nil, err
	}
	return store.View(), raftlog.MarkBootstrapped(dir)
}

// commitRestore begins a new epoch with this as the only head. It keeps its name if the cluster had a head of that
// name, and otherwise takes that of the cluster's first head.
func commitRestore(store *raftlog.Store, headName string, nextJob int64) error {
	view := store.View()
	self := model.WithDefault(model.Head{Name: view.Server.Name}, view.Heads.Named(headName))
	restore := &state.Restore{
		// The epoch follows the clock, so that a second restore, even of an older backup, is newer than the first.
		Epoch:   max(view.Epoch+1, uint64(time.Now().UnixMilli())),
		NextJob: nextJob,
		Heads:   model.Heads{{ID: store.ID, Name: self.Name}},
	}
	admin := cmp.Or(os.Getenv("SUDO_USER"), os.Getenv("USER"), "root")
	attribution := &state.Attribution{By: admin + "@" + self.Name, What: "restore a backup"}
	_, err := store.Commit(nil, state.Command{Op: restore, Attribution: attribution})
	return err
}

// replaceHeadDir puts a new directory in the place of a head's. It returns where it has moved the old one, unless that
// was empty.
func replaceHeadDir(newDir, headDir string) (replaced string, err error) {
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
	return replaced, system.Rename(newDir, headDir)
}
