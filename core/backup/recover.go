package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"purser/core/config"
	"purser/core/history"
	"purser/core/link"
	"purser/core/model"
	"purser/core/store"
	"purser/core/system"
)

// Recovered is what came of a recovery.
type Recovered struct {
	Head    string `json:"head"`
	Jobs    int    `json:"jobs"`
	NextJob int64  `json:"next_job"`
	// Replaced is where the earlier state now is.
	Replaced string `json:"replaced"`
}

// Recover makes a survivor the only head. Its log may lack the last of what the others acknowledged, so it is taken as a backup would be.
func Recover(settings *config.Config) (r Recovered, err error) {
	dir, err := filepath.EvalSymlinks(settings.HeadDir())
	if err != nil || !store.IsFounded(dir) {
		return r, fmt.Errorf("this host is not a head: %s has no cluster", settings.HeadDir())
	}
	lock, err := system.Lock(dir)
	if err != nil {
		return r, errors.Join(err, errors.New("stop the head first; its jobs go on"))
	}
	defer lock.Close()
	if r.Head, err = checkSurvivor(dir); err != nil {
		return r, err
	}
	fresh := dir + ".new"
	defer os.RemoveAll(fresh)
	if err := cmp.Or(os.RemoveAll(fresh), os.Mkdir(fresh, 0o700)); err != nil {
		return r, err
	}
	if r.Jobs, err = salvage(dir, fresh); err != nil {
		return r, err
	}
	if r.NextJob, err = revive(fresh, r.Head, baseSkip, 0); err != nil {
		return r, err
	}
	r.Replaced, err = swap(fresh, dir)
	return r, err
}

// checkSurvivor gives this head's name, if no other answers.
func checkSurvivor(dir string) (string, error) {
	seat, err := link.ReadSeat(dir)
	authority, keyErr := link.OpenAuthority(dir, false)
	if err := errors.Join(err, keyErr); err != nil {
		return "", err
	} else if seat.Retired != "" {
		return "", errors.New(seat.Retired)
	} else if len(seat.Heads) < 2 {
		return "", errors.New("this is the only head, and needs only to be started")
	}
	own, err := authority.Head(seat.ID, seat.Epoch)
	if err != nil {
		return "", err
	}
	for _, peer := range seat.Heads {
		if peer.ID == seat.ID {
			continue
		}
		if conn, err := own.Dial(context.Background(), peer, link.HeadProtocol); err == nil {
			return "", errors.Join(fmt.Errorf("%s is running; if the two have no quorum, stop it too, and recover the one whose log is longer", peer.Name), conn.Close())
		} else if errors.Is(err, link.ErrSuperseded) {
			return "", fmt.Errorf("%w; join %s as a new head", err, peer.Name)
		}
	}
	return model.Or(model.Head{}, seat.Heads.ByID(seat.ID)).Name, nil
}

// salvage writes the parts of a backup.
func salvage(dir, fresh string) (jobs int, err error) {
	old, err := store.Salvage(dir)
	if err != nil {
		return 0, err
	}
	defer old.Close()
	if old.View().Cluster == "" {
		return 0, errors.New("this head never received the cluster's state; bring back a backup with purser restore")
	}
	past, err := history.Open(filepath.Join(dir, history.File))
	if err != nil {
		return 0, err
	}
	defer past.Close()
	marks, err := past.Marks()
	if err != nil {
		return 0, err
	}
	file, err := os.Create(filepath.Join(fresh, stateFile))
	if err != nil {
		return 0, err
	}
	view, err := old.Export(file)
	// The accounting files stay where they are, and go as far as they did.
	through := marksOf(view)
	through.Entries = max(through.Entries, min(marks.Entries, view.Entered))
	key, keyErr := os.ReadFile(filepath.Join(dir, link.AuthorityFile))
	return view.TotalCounts().Total(), errors.Join(err, keyErr, file.Close(), past.Copy(filepath.Join(fresh, history.File), through), system.WriteFile(filepath.Join(fresh, link.AuthorityFile), key))
}
