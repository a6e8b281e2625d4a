package config

import (
	"cmp"
	"os"
	"path/filepath"

	"purser/core/platform/system"
)

// SandboxFile marks the directory of a sandbox, and records its size.
const SandboxFile = "sandbox.json"

// RehearsalFile marks the directory of a head that was made from a backup only to be looked at.
const RehearsalFile = "rehearsal"

// IsSandbox reports whether this daemon was started by "purser sandbox". The variable PURSER_SANDBOX has no say in
// that: it is for users' shells, and a real daemon that is started from such a shell inherits it.
func (c *Config) IsSandbox() bool { return c.Server.sandbox }

// IsRehearsal tells whether this is the head of "purser sandbox --restore", which rehearses the restore of a
// backup. Such a head has a real cluster's jobs and settings, so it must reach nothing outside itself: it takes no
// hosts, sends no mail and runs no commands for hooks.
func (s Server) IsRehearsal() bool { return s.rehearsal }

// SandboxOf returns the directory of the sandbox whose configuration is in etc, or an empty string if there is
// none. An empty etc stands for the sandbox that the user's shell is in. Only commands may pass that, never a
// daemon.
func SandboxOf(etc string) string {
	if etc == "" {
		return os.Getenv("PURSER_SANDBOX")
	}
	path, err := filepath.Abs(etc)
	if err != nil {
		return ""
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	parent := filepath.Dir(path)
	if filepath.Base(path) != "etc" || !system.IsFile(filepath.Join(parent, SandboxFile)) {
		return ""
	}
	return parent
}

// SandboxFiles returns the configuration files of the first head of the sandbox in dir.
func SandboxFiles(dir string) []string {
	return []string{File(filepath.Join(dir, "etc")), filepath.Join(dir, "hosts", "head.toml")}
}

// HostFiles returns the configuration files in etc, or this host's if etc is empty. For a sandbox they are those of
// its first head.
func HostFiles(etc string) []string {
	if sandbox := SandboxOf(etc); sandbox != "" {
		return SandboxFiles(sandbox)
	}
	return []string{File(cmp.Or(etc, DefaultDir))}
}
