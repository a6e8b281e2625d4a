package admin

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/config"
	"purser/core/migrate"
	"purser/core/model"
	"purser/core/platform/system"
)

// importTarget is the cluster into which settings are imported.
type importTarget struct {
	// client is nil if no head is running, and the plan is for a new cluster.
	client *api.Client
	site   migrate.Site
	// configPath is the head's purser.toml. It is set only for --apply on the head itself.
	configPath string
	// configText is the text of that file or, if configPath is empty, of the scheduler's settings that are in force.
	configText string
	// stalePath is set instead of configPath if that file's [scheduler] is not the one in force.
	stalePath string
}

// fetchImportTarget reads the cluster's present settings. If no daemon runs on this host, and the plan is not to be
// applied, it describes a new cluster instead.
func fetchImportTarget(client *api.Client, apply bool) (*importTarget, error) {
	if _, err := os.Stat(client.Socket); errors.Is(err, fs.ErrNotExist) && !apply {
		host, err := os.Hostname()
		if err != nil {
			return nil, err
		}
		name, _, _ := strings.Cut(strings.ToLower(host), ".")
		return &importTarget{site: migrate.NewSite(name, time.Now())}, nil
	}
	settings, err := client.Scheduler()
	if err != nil {
		return nil, err
	}
	t := &importTarget{client: client, configText: settings.TOML}
	if apply && client.Head == "" {
		// The head hides some settings from an ordinary user, to whom the file would then seem to be stale.
		if err := client.Import(api.Import{DryRun: true}); model.HasCode(err, model.Forbidden) {
			return nil, err
		}
		if err := t.useOwnFile(settings.File); err != nil {
			return nil, err
		}
	}
	t.site.Scheduler, err = config.ReadScheduler(t.configText)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", settings.File, err)
	}
	t.site.Server, err = client.Status()
	if err != nil {
		return nil, err
	}
	t.site.Queues, err = client.Queues()
	if err != nil {
		return nil, err
	}
	t.site.Nodes, err = client.Nodes()
	if err != nil {
		return nil, err
	}
	t.site.Catalog, err = client.Resources()
	if err != nil {
		return nil, err
	}
	t.site.Now = time.Now()
	t.site.Dialect = client.Dialect()
	return t, nil
}

// useOwnFile makes the head's purser.toml the text that an import edits, unless that file is out of date. It gives the
// head time to read a new edit, which the settings in force would lack.
func (t *importTarget) useOwnFile(path string) error {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	own, err := config.ReadScheduler(string(text))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	ownTOML := own.Text()
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(pollInterval) {
		isLastTry := t.headSaysFilesDiffer(filepath.Dir(path)) || time.Now().After(deadline)
		settings, err := t.client.Scheduler()
		switch {
		case err != nil:
			return err
		case settings.TOML == ownTOML:
			t.configPath = path
			t.configText = string(text)
			return nil
		case isLastTry:
			t.stalePath = path
			t.configText = settings.TOML
			return nil
		}
	}
}

// headSaysFilesDiffer tells whether this host's head has read the files in etc, and found that they are not the policy.
func (t *importTarget) headSaysFilesDiffer(etc string) bool {
	own, err := ownPolicyFiles(t.client, etc)
	return err == nil && own != nil && len(own.Problems()) > 0
}

// dryRun has the head validate a plan without committing it.
func (t *importTarget) dryRun(plan *migrate.Plan) error {
	req := plan.Request
	req.DryRun = true
	return t.client.Import(req)
}

// check has the head validate a plan. If there is no head, or the caller may not ask, it adds a note to the plan.
func (t *importTarget) check(plan *migrate.Plan) error {
	if t.client == nil {
		plan.Notes = append(plan.Notes, "No head is running on this host, so this is the plan for a new cluster.")
		return nil
	}
	err := t.dryRun(plan)
	if model.HasCode(err, model.Forbidden) {
		plan.Notes = append(plan.Notes, "The head has not checked this plan, because you are not a manager.")
		return nil
	}
	return err
}

// apply carries out a plan. So that a failure changes nothing, it writes the new purser.toml beside the old one, has
// the head commit the other settings, and only then renames the file.
func (t *importTarget) apply(plan *migrate.Plan) error {
	if err := t.dryRun(plan); err != nil {
		return err
	}
	text, err := config.Rewrite(t.configText, &plan.Scheduler)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", cmp.Or(t.configPath, "purser.toml"), err)
	case text == t.configText:
		return t.client.Import(plan.Request)
	case t.stalePath != "":
		return fmt.Errorf("nothing has changed, because this import changes [scheduler], and %s does not have the "+
			"table that is in force; run purser config pull, and import again", t.stalePath)
	case t.configPath == "":
		return errors.New("this import changes purser.toml, so run it on the leader; purser heads shows which " +
			"head that is")
	}
	path := t.configPath
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	temp, err := writeReplacement(path, text)
	if err != nil {
		return fmt.Errorf("nothing has changed, because %s cannot be replaced: %w", path, console.Cause(err))
	}
	defer os.Remove(temp)
	if err := t.client.Import(plan.Request); err != nil {
		return err
	}
	if err := system.Rename(temp, path); err != nil {
		return fmt.Errorf("the other settings are imported, but %s could not be replaced; run the import again: %w",
			path, err)
	}
	// The next command can then count on the new settings.
	if err := t.waitUntilInForce(plan.Scheduler.Text(), max(t.client.RetryFor, 10*time.Second)); err != nil {
		return fmt.Errorf("the settings are imported, but %w", err)
	}
	return nil
}

// writeReplacement writes text to a temporary file beside path, and returns its name. The file has the owner and the
// mode of the one that it is to replace.
func writeReplacement(path, text string) (string, error) {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return "", err
	}
	_, writeErr := file.WriteString(text)
	if err := errors.Join(writeErr, copyOwnerAndMode(file, path), file.Sync(), file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}

// copyOwnerAndMode gives a file the owner and the mode of the one at path. If there is none, the mode is 0644.
func copyOwnerAndMode(file *os.File, path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return file.Chmod(0o644)
	}
	stat := info.Sys().(*syscall.Stat_t)
	if err := file.Chown(int(stat.Uid), int(stat.Gid)); err != nil {
		return err
	}
	return file.Chmod(info.Mode().Perm())
}

// waitUntilInForce polls until the scheduler has the settings that purser.toml has.
func (t *importTarget) waitUntilInForce(wantedTOML string, timeout time.Duration) error {
	deadline := time.Now().Add(timeout)
	for time.Now().Before(deadline) {
		settings, err := t.client.Scheduler()
		if err != nil {
			return err
		}
		if settings.TOML == wantedTOML {
			return nil
		}
		time.Sleep(pollInterval)
	}
	return fmt.Errorf("the [scheduler] table of %s is not the one in force; purser doctor says why, and "+
		"purser config pull rewrites it", t.configPath)
}
