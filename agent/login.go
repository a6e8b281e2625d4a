package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"purser/agent/supervisor"
	"purser/core/config"
	"purser/core/platform/selinux"
	"purser/core/platform/users"
)

// AdoptLogin decides on a login for PAM. It lets in root, and a user who has a job running on this node. Unless pid is
// zero, it moves that process into the user's newest job. It works without a running agent.
func AdoptLogin(settings *config.Config, user string, pid int) error {
	account, err := new(users.Directory).User(user)
	if err != nil {
		return err
	}
	if account.UID == 0 {
		return nil
	}
	boot, bootErr := readKernelBoot()
	records, readErr := supervisor.Dir(settings.NodeDir()).ReadRecords(false)
	if err := errors.Join(bootErr, readErr); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	slices.SortFunc(records, func(a, b supervisor.Record) int { return b.Run.Compare(a.Run) })
	for _, record := range records {
		if record.Account == nil || record.Account.Name != account.Name ||
			!record.Begun || !record.MayBeRunning(boot) {
			continue
		}
		// A login that joined a suspended job would freeze.
		if record.Group.Frozen() {
			continue
		}
		if pid == 0 {
			return nil
		}
		if record.Group.Adopt(pid) != nil {
			continue
		}
		if record.Resources.Amounts.Mem == 0 {
			_ = supervisor.RaiseOOMScore(pid) // The limit on all jobs without a booking holds even if this fails.
		}
		return nil
	}
	return fmt.Errorf("%s has no job running on %s", user, settings.Name)
}

// labelRecords gives the runs' records the SELinux type that sshd may read, if Purser's module is loaded. The module's
// file context is not enough, because a new directory gets the type of its parent.
func labelRecords(dir supervisor.Dir) error {
	if !selinux.Known(selinux.Record) {
		return nil
	}
	if err := selinux.SetLabel(dir.Records(), selinux.Record); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir.Records())
	for _, entry := range entries {
		err = errors.Join(err, selinux.SetLabel(filepath.Join(dir.Records(), entry.Name()), selinux.Record))
	}
	return err
}
