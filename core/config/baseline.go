package config

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"purser/core/model"
	"purser/core/platform/json"
	"purser/core/platform/system"
)

// The files, in a head's directory, that have its baselines. The first release wrote the second, without a version.
const (
	SettingsBaselineFile = "settings.json"
	HooksBaselineFile    = "hooks.json"
)

const baselineFormat = 1

// Baseline is what a head's purser.toml, or its hooks directory, had when the head last accepted it. Only what differs
// from the baseline counts as an edit, so files that are merely out of date publish nothing.
type Baseline struct {
	Format int `json:"format"`
	// Version is the newest version of the cluster's policy that the head knew while the files were still like this.
	// It is zero if the cluster had none.
	Version int64 `json:"version,omitempty"`
	model.SitePolicy
}

// ReadBaseline returns the baseline in a file, or nil if it is missing or cannot be used.
func ReadBaseline(path string) *Baseline {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil
	}
	var baseline Baseline
	if json.Unmarshal(text, &baseline) != nil || baseline.Format != baselineFormat {
		return nil
	}
	return &baseline
}

// Save writes the baseline to a file.
func (b Baseline) Save(path string) error {
	b.Format = baselineFormat
	text, err := json.Marshal(b)
	if err != nil {
		return err
	}
	return system.WriteFile(path, text)
}

// SaveBaselines gives a new directory of a head the present files as its baselines. A part that cannot be read gets
// none, and the head makes that when it can.
func SaveBaselines(headDir string, configFiles []string, version int64) error {
	save := func(name string, part model.SitePolicy) error {
		return Baseline{Version: version, SitePolicy: part}.Save(filepath.Join(headDir, name))
	}
	var errs []error
	if cfg, err := Load(configFiles...); err == nil {
		errs = append(errs, save(SettingsBaselineFile, cfg.SharedSettings()))
	}
	if hooks, err := ReadSharedHooks(HooksDir(filepath.Dir(configFiles[0]))); err == nil {
		errs = append(errs, save(HooksBaselineFile, hooks))
	}
	return errors.Join(errs...)
}

// SharedSettings returns a policy that has the dialect and [scheduler], and no hooks.
func (c *Config) SharedSettings() model.SitePolicy {
	return model.SitePolicy{Dialect: c.Dialect, Scheduler: c.Scheduler.Text()}
}

// ReadSharedHooks returns a policy that has the files of a head's hooks directory, and no settings.
func ReadSharedHooks(dir string) (model.SitePolicy, error) {
	set, err := ReadHooks(dir, true)
	for i, file := range set.Files {
		// JSON cannot hold any other name.
		set.Files[i].Name = strings.ToValidUTF8(file.Name, "\ufffd")
	}
	return model.SitePolicy{Files: model.PolicyFilesOf(set)}, err
}
