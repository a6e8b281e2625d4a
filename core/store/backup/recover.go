package backup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"purser/core/config"
	"purser/core/model"
	"purser/core/platform/system"
	"purser/core/protocol"
	"purser/core/store/history"
	"purser/core/store/raftlog"
)

// Recovered is the result of a recovery.
type Recovered struct {
	// Head is the name of the surviving head.
	Head string `json:"head"`
	// Jobs is how many jobs have not finished.
	Jobs    int   `json:"jobs"`
	NextJob int64 `json:"next_job"`
	// Replaced is the directory to which the earlier state has been moved.
	Replaced string `json:"replaced"`
}

// Recover makes a surviving head the only head. Its log may lack the last entries that the others acknowledged, so its
// state is restored as a backup would be.
func Recover(cfg *config.Config) (Recovered, error) {
	var r Recovered
	headDir, err := filepath.EvalSymlinks(cfg.HeadDir())
	if err != nil || !raftlog.IsBootstrapped(headDir) {
		return r, fmt.Errorf("this host is not a head: %s has no cluster", cfg.HeadDir())
	}
	lock, err := lockStoppedHead(headDir)
	if err != nil {
		return r, err
	}
	defer lock.Close()
	r.Head, err = checkSoleSurvivor(headDir)
	if err != nil {
		return r, err
	}
	newDir := headDir + newDirSuffix
	defer os.RemoveAll(newDir)
	if err := makeEmptyDir(newDir); err != nil {
		return r, err
	}
	r.Jobs, err = copyStoppedHead(headDir, newDir)
	if err != nil {
		return r, err
	}
	view, err := buildHeadDir(newDir, r.Head, baseSkip, 0)
	if err != nil {
		return r, err
	}
	r.NextJob = view.NextJob
	if err := copyBaselines(headDir, newDir); err != nil {
		return r, err
	}
	r.Replaced, err = replaceHeadDir(newDir, headDir)
	return r, err
}

// copyBaselines lets the recovered head remember what its files last were.
func copyBaselines(headDir, newDir string) error {
	for _, name := range []string{config.SettingsBaselineFile, config.HooksBaselineFile} {
		baseline := config.ReadBaseline(filepath.Join(headDir, name))
		if baseline == nil {
			continue
		}
		if err := baseline.Save(filepath.Join(newDir, name)); err != nil {
			return err
		}
	}
	return nil
}

// checkSoleSurvivor returns this head's name, or an error if it has no other heads or one of them answers.
func checkSoleSurvivor(headDir string) (string, error) {
	member, err := protocol.ReadMember(headDir)
	if err != nil {
		return "", err
	}
	authority, err := protocol.OpenAuthority(headDir, false)
	if err != nil {
		return "", err
	}
	if member.Retired != "" {
		return "", errors.New(member.Retired)
	}
	if len(member.Heads) < 2 {
		return "", errors.New("this is the only head, and needs only to be started")
	}
	self, err := authority.Head(member.ID, member.Epoch)
	if err != nil {
		return "", err
	}
	for _, peer := range member.Heads {
		if peer.ID == member.ID {
			continue
		}
		if err := checkSilent(self, peer); err != nil {
			return "", err
		}
	}
	return model.WithDefault(model.Head{}, member.Heads.ByID(member.ID)).Name, nil
}

// checkSilent returns an error if another head answers, as one of this epoch or of a later one.
func checkSilent(self *protocol.Head, peer model.Head) error {
	conn, err := self.Dial(context.Background(), peer, protocol.HeadProtocol)
	if errors.Is(err, protocol.ErrSuperseded) {
		return fmt.Errorf("%w; join %s as a new head", err, peer.Name)
	}
	if _, replaced := errors.AsType[*protocol.ReplacedError](err); replaced {
		return fmt.Errorf("%s is running, and %w; start this head, or recover that one", peer.Name, err)
	}
	if err != nil {
		return nil
	}
	defer conn.Close()
	return fmt.Errorf("%s is running; if the two have no quorum, stop it too, and recover the one whose log is longer",
		peer.Name)
}

// copyStoppedHead writes the parts of a backup into newDir, and returns how many jobs have not finished.
func copyStoppedHead(headDir, newDir string) (jobs int, err error) {
	store, err := raftlog.Recover(headDir)
	if err != nil {
		return 0, err
	}
	defer store.Close()
	if store.View().Cluster == "" {
		return 0, errors.New("this head never received the cluster's state; restore a backup with purser restore")
	}
	view, err := exportState(store, newDir)
	if err != nil {
		return 0, err
	}
	if err := copyStoppedHistory(headDir, newDir, view); err != nil {
		return 0, err
	}
	keyring, err := protocol.OpenKeyring(headDir, false)
	if err != nil {
		return 0, err
	}
	// The head may have stopped in the middle of a rotation.
	if _, err := keyring.Adopt(view.Authority.Fingerprint); err != nil {
		return 0, err
	}
	key := keyring.Current().File()
	return view.TotalCounts().Total(), system.WriteFile(filepath.Join(newDir, protocol.AuthorityFile), key)
}

// copyStoppedHistory copies as much of the history as goes with a view.
func copyStoppedHistory(headDir, newDir string, view *raftlog.View) error {
	hist, err := history.Open(filepath.Join(headDir, history.File))
	if err != nil {
		return err
	}
	defer hist.Close()
	progress, err := hist.Progress()
	if err != nil {
		return err
	}
	// The accounting files stay where they are, and so go as far as they did.
	through := progressOf(view)
	through.Entries = max(through.Entries, min(progress.Entries, view.LastEntry))
	return hist.Copy(filepath.Join(newDir, history.File), through)
}
