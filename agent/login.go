package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"purser/agent/supervisor"
	"purser/core/config"
	"purser/core/users"
)

// Admit lets in root, and a user who has a job running on this node. Given a
// process, it moves that into the user's newest job. It needs no agent.
func Admit(settings *config.Config, user string, adopt int) error {
	if account, err := new(users.Directory).ByName(user); err != nil || account.UID == 0 {
		return err
	}
	boot, err := kernelBoot()
	records, readErr := supervisor.Dir(settings.NodeDir()).ReadAll(false)
	if err := errors.Join(err, readErr); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	slices.SortFunc(records, func(a, b supervisor.Record) int { return b.Run.Compare(a.Run) })
	for _, r := range records {
		// A login that joined a suspended job would freeze.
		if r.Account == nil || r.Account.Name != user || r.Boot != boot || !r.Begun || r.Outcome != nil || r.Group.Frozen() {
			continue
		}
		if adopt == 0 {
			return nil
		}
		if r.Group.Add(adopt) != nil {
			continue
		}
		if r.Share.Amounts.Mem == 0 {
			_ = supervisor.MakeFirstToDie(adopt) // The limit on all such jobs holds without it.
		}
		return nil
	}
	return fmt.Errorf("%s has no job running on %s", user, settings.Name)
}
