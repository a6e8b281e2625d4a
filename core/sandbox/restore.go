package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"purser/core/config"
	"purser/core/platform/system"
	"purser/core/protocol"
	"purser/core/store/backup"
	"purser/core/store/raftlog"
)

// certificateFile holds the certificate of the sandbox's first authority. It is outside the head's state, so that
// it survives the loss of that.
const certificateFile = "authority.der"

// Restore restores a backup of the sandbox in dir, whose first head must not be running.
func Restore(dir, path string, skip int64) (backup.Restored, error) {
	files := config.SandboxFiles(dir)
	settings, err := config.Load(files...)
	if err != nil {
		return backup.Restored{}, err
	}
	// A copy of a sandbox names the state of the original until it has been opened.
	if !isSameDir(dir, filepath.Dir(filepath.Dir(settings.StateDir))) {
		return backup.Restored{}, fmt.Errorf("%s has been moved or copied; open it once with purser sandbox --dir", dir)
	}
	check := func(theirs *protocol.Authority) error { return checkOwnBackup(dir, theirs) }
	return backup.Restore(path, files, backup.Options{Skip: skip, CheckCluster: check})
}

func isSameDir(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}

// checkOwnBackup refuses the backup of any cluster but the sandbox in dir.
// The sandbox's nodes would run that cluster's jobs, and its head would act on that cluster's settings.
func checkOwnBackup(dir string, theirs *protocol.Authority) error {
	own, err := os.ReadFile(filepath.Join(dir, certificateFile))
	if err != nil {
		// Without the copy, the head's own state has the certificate.
		head := config.Config{StateDir: filepath.Join(dir, "state", headName)}
		if authority, err := protocol.OpenAuthority(head.HeadDir(), false); err == nil {
			own = authority.Origin()
		}
	}
	if !theirs.ComesFrom(own) {
		return errors.New(
			"the backup is not of this sandbox; to rehearse its restore, run purser sandbox --restore FILE",
		)
	}
	return nil
}

func (s *sandbox) saveCertificate() error {
	authority, err := protocol.OpenAuthority(s.stateOf(headName).HeadDir(), false)
	if err != nil {
		return err
	}
	return system.WriteFile(s.path(certificateFile), authority.Origin())
}

// moveAwayStaleHeads moves away the state of each further head that is older than a restore of the first, so that
// it joins afresh.
func (s *sandbox) moveAwayStaleHeads() error {
	firstDir := s.stateOf(headName).HeadDir()
	first, err := protocol.ReadMember(firstDir)
	if err != nil || !raftlog.IsBootstrapped(firstDir) {
		return nil // The head reports what is wrong when it starts.
	}
	for _, name := range s.headNames()[1:] {
		dir := s.stateOf(name).HeadDir()
		own, _ := protocol.ReadMember(dir)
		// A restored head has no member id until it has been started.
		if own.ID == "" || first.ID != "" && own.Epoch >= first.Epoch {
			continue
		}
		if err := os.Rename(dir, dir+time.Now().Format(".before-20060102-150405.000")); err != nil {
			return err
		}
	}
	return nil
}

// isRehearsal tells whether the sandbox holds a real cluster's backup, or is about to, in order to rehearse its
// restore.
func (s *sandbox) isRehearsal() bool {
	return s.Backup != "" || system.IsFile(filepath.Join(s.stateOf(headName).HeadDir(), config.RehearsalFile))
}

// limitToRehearsal limits the sandbox to one head and no nodes, so that none of the backup's jobs can run.
func (s *sandbox) limitToRehearsal() error {
	if s.Backup != "" && raftlog.IsBootstrapped(s.stateOf(headName).HeadDir()) {
		return fmt.Errorf("%s already holds a cluster; reopen it without --restore, or give a new --dir", s.Dir)
	}
	if s.Nodes != nil || s.Cores != nil || s.Mem != nil || s.GPUs != nil || s.Heads != nil {
		return errors.New(
			"a rehearsal has one head and runs no jobs; leave out --nodes, --cores, --mem, --gpus and --heads",
		)
	}
	s.Nodes = new(int64(0))
	return nil
}

// restoreBackup gives a new sandbox the state and the configuration of the backup.
func (s *sandbox) restoreBackup() error {
	if err := s.pickPorts(headName); err != nil {
		return err
	}
	restored, err := backup.Restore(s.Backup, config.SandboxFiles(s.Dir), backup.Options{Rehearsal: true})
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Restored the head %s as it was on %s. The next job number is %d.\n",
		restored.Server, restored.Taken, restored.NextJob)
	return nil
}

// startRehearsal starts only the head. A lone head leads as soon as it answers.
func (s *sandbox) startRehearsal(ctx context.Context) error {
	if _, err := s.startHead(ctx, headName); err != nil {
		return err
	}
	const notice = "This is a rehearsal: no node joins, no job runs, no mail is sent, and hooks run no commands."
	fmt.Fprintln(os.Stderr, notice)
	return nil
}
