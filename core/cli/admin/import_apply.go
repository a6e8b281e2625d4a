package admin

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"purser/core/cli/console"
	"purser/core/config"
	"purser/core/migrate"
	"purser/core/model"
	"purser/core/system"
)

// carryOut writes the new purser.toml beside the old, lets the head commit, and only then gives it its name.
// Without apply it has the head check the plan, if the caller may.
func (h head) carryOut(plan *migrate.Plan, apply bool) error {
	if !h.running {
		plan.Notes = append(plan.Notes, "No head is running here, so this is the plan for a new cluster.")
		return nil
	}
	request := plan.Request
	request.Trial = true
	if err := h.Client.Import(request); !apply && model.HasCode(err, model.Forbidden) {
		plan.Notes = append(plan.Notes, "The head has not checked this plan, because only a manager may ask it to.")
		return nil
	} else if err != nil || !apply {
		return err
	}
	text, err := config.Rewrite(h.text, &plan.Scheduler)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", cmp.Or(h.file, "purser.toml"), err)
	case text == h.text:
		return h.Client.Import(plan.Request)
	case h.file == "":
		return errors.New("this changes the head's purser.toml, so run it on the head that leads")
	}
	path := h.file
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	staged, err := stage(path, text)
	if err != nil {
		return fmt.Errorf("%s cannot be replaced: %w", path, console.Cause(err))
	}
	defer os.Remove(staged)
	if err := h.Client.Import(plan.Request); err != nil {
		return err
	}
	if err := system.Rename(staged, path); err != nil {
		return fmt.Errorf("all but %s is in force; run the import again: %w", path, err)
	}
	return h.awaitReload(plan.Scheduler.Text())
}

// stage gives a new file the owner and the mode of the one that it is to replace.
func stage(path, text string) (name string, err error) {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(text)
	mode := os.FileMode(0o644)
	if old, missing := os.Stat(path); missing == nil {
		owner := old.Sys().(*syscall.Stat_t)
		mode, err = old.Mode().Perm(), errors.Join(err, file.Chown(int(owner.Uid), int(owner.Gid)))
	}
	if err = errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}

// awaitReload lets the next command count on the new policy.
func (h head) awaitReload(wanted string) error {
	for deadline := time.Now().Add(max(h.Client.Patience, 10*time.Second)); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if settings, err := h.Client.Scheduler(); err != nil || settings.TOML == wanted {
			return err
		}
	}
	return fmt.Errorf("all is written, but the head has not taken %s; purser doctor says why", h.file)
}
