package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/coreos/go-systemd/v22/util"

	"purser/core/config"
	"purser/core/model"
	"purser/core/platform/syncx"
	"purser/core/platform/system"
)

// tmpfilesDir has the rules of systemd-tmpfiles that last until the next boot.
const tmpfilesDir = "/run/tmpfiles.d"

// guardFromTmpfiles keeps systemd-tmpfiles from deleting the old files of jobs and of the node, until ctx ends. A lock
// on each directory would not do, because systemd 239 ignores locks.
func (a *agent) guardFromTmpfiles(ctx context.Context) {
	if os.Geteuid() != 0 || !util.IsRunningSystemd() || a.isSandbox() {
		return
	}
	var guarded, warned *config.Config
	for ctx.Err() == nil {
		if cfg := a.config.Get(); cfg != guarded {
			err := writeTmpfilesRules(cfg)
			if err == nil {
				guarded = cfg
			} else if cfg != warned && !errors.Is(err, fs.ErrNotExist) {
				// A directory that is missing has nothing to lose, and may be mounted later.
				a.log.Warn("cannot keep systemd-tmpfiles away from the jobs' files", "error", err)
				warned = cfg
			}
		}
		syncx.Sleep(ctx, time.Second)
	}
}

// writeTmpfilesRules writes the rules for one configuration. Those for an earlier agent.tmp_dir stay in their own file,
// because jobs may still use that directory.
func writeTmpfilesRules(cfg *config.Config) error {
	tmpDir, tmpErr := tmpfilesPattern(cfg.Agent.TmpDir)
	stateDir, stateErr := tmpfilesPattern(cfg.StateDir)
	if err := errors.Join(tmpErr, stateErr, system.MakeDir(tmpfilesDir, 0o755)); err != nil {
		return err
	}
	// An x rule keeps a whole tree. An X rule keeps a directory that is empty.
	rules := fmt.Sprintf("x %s\nX %s\nx %s\n", filepath.Join(tmpDir, "pbs.*"), tmpDir, stateDir)
	// An X rule takes an age from the rules that were read before it, and then deletes files itself. So this file's
	// name sorts first.
	name := "00-purser-" + string(model.HashOf([]byte(rules))[:8]) + ".conf"
	path := filepath.Join(tmpfilesDir, name)
	if err := system.WriteFile(path, []byte(rules)); err != nil {
		return err
	}
	return os.Chmod(path, 0o644)
}

// tmpfilesPattern returns a pattern for a directory's real path, because systemd-tmpfiles follows no links. A wildcard
// stands for each special character, because the versions of systemd differ in how they quote those.
func tmpfilesPattern(dir string) (string, error) {
	path, err := filepath.EvalSymlinks(dir)
	special := regexp.MustCompile(`[^\w/.+[:^ascii:]-]`)
	return special.ReplaceAllString(path, "?"), err
}
