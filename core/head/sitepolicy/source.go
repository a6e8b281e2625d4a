package sitepolicy

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"

	"purser/core/config"
	"purser/core/model"
	"purser/core/platform/system"
	"purser/lua"
)

// source is purser.toml or the hooks directory. Each is read and published by itself, so that a mistake in one does not
// hold back an edit of the other.
type source struct {
	name string
	// signature returns a text that changes when the files do.
	signature func() string
	// read returns the source's part of the policy.
	read func() (model.SitePolicy, error)
	// logMessage is what the log says about an edit that is refused.
	logMessage string

	baselinePath string
	// baseline is nil until the files have been read once.
	baseline *config.Baseline

	// files is what was last read, or nil if that failed. readSignature describes the files as they were then.
	files         *model.SitePolicy
	readSignature string
	// noticed is the version that was in force when the files were first seen to differ from the baseline, or zero.
	noticed int64
	// problem is why the files have not been accepted, or nil.
	problem error
	// logged is the problem that the log has been told of.
	logged string
}

// reportedError is a mistake that config.Live logs by itself.
type reportedError struct{ error }

func (k *Keeper) newSource(name, baselineFile, logMessage string) *source {
	path := filepath.Join(k.Config.Get().HeadDir(), baselineFile)
	return &source{name: name, logMessage: logMessage, baselinePath: path, baseline: config.ReadBaseline(path)}
}

func (k *Keeper) settingsSource() *source {
	s := k.newSource("purser.toml", config.SettingsBaselineFile, "keeping the last good configuration")
	s.signature = k.Config.Signature
	s.read = func() (model.SitePolicy, error) {
		cfg, err := k.Config.ReadFiles()
		if err != nil {
			return model.SitePolicy{}, reportedError{err}
		}
		settings := cfg.SharedSettings()
		path := config.File(k.Config.Dir())
		// A sandbox may be reopened with a directory that has only hooks.
		isMissing := !system.IsFile(path) && !cfg.IsSandbox()
		if isMissing && s.hasSeenPolicy() && !samePolicy(&s.baseline.SitePolicy, &settings) {
			return settings, fmt.Errorf("%s is missing; for the default policy, make an empty file", path)
		}
		return settings, nil
	}
	return s
}

func (k *Keeper) hooksSource() *source {
	dir := config.HooksDir(k.Config.Dir())
	s := k.newSource("hooks", config.HooksBaselineFile, "keeping the last good hooks")
	s.signature = func() string { return config.HooksSignature(dir) }
	s.read = func() (model.SitePolicy, error) {
		if !system.IsDir(dir) && s.baseline != nil && slices.ContainsFunc(s.baseline.Hooks().Files, lua.IsHook) {
			return model.SitePolicy{}, fmt.Errorf("%s is missing; for no hooks, make an empty directory", dir)
		}
		return config.ReadSharedHooks(dir)
	}
	return s
}

// reread reads the files, which have the given signature. It does nothing, and returns false, if they are changing.
func (s *source) reread(signature string) bool {
	if s.signature() != signature {
		return false
	}
	files, err := s.read()
	if s.signature() != signature {
		return false
	}
	s.readSignature = signature
	s.logged = ""
	s.problem = err
	s.files = nil
	if err == nil {
		s.files = &files
	}
	return true
}

// hasSeenPolicy tells whether the cluster had a policy when the baseline was saved.
func (s *source) hasSeenPolicy() bool { return s.baseline != nil && s.baseline.Version > 0 }

// isEdited tells whether the files can be read, and differ from their baseline.
func (s *source) isEdited() bool {
	return s.files != nil && s.baseline != nil && !samePolicy(s.files, &s.baseline.SitePolicy)
}

// accept makes the files the baseline, as of a version of the policy.
func (s *source) accept(version int64) error {
	s.problem = nil
	s.noticed = 0
	if s.baseline != nil {
		version = max(version, s.baseline.Version)
		if version == s.baseline.Version && !s.isEdited() {
			return nil
		}
	}
	s.baseline = &config.Baseline{Version: version, SitePolicy: *s.files}
	return s.baseline.Save(s.baselinePath)
}

func (s *source) problemText() string {
	if s.problem == nil {
		return ""
	}
	return s.problem.Error()
}

func samePolicy(a, b *model.SitePolicy) bool {
	return a.Dialect == b.Dialect && a.Scheduler == b.Scheduler && sameFiles(a, b)
}

func sameFiles(a, b *model.SitePolicy) bool { return slices.EqualFunc(a.Files, b.Files, sameFile) }

func sameFile(a, b model.PolicyFile) bool { return a.Name == b.Name && bytes.Equal(a.Data, b.Data) }
