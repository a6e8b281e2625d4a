package config

import (
	"cmp"
	"os"
	"path/filepath"

	"purser/core/system"
)

// SandboxFile marks the directory of a sandbox, and records its size.
const SandboxFile = "sandbox.json"

// RehearsalFile marks the directory of a head that was made from a backup only to be looked at.
const RehearsalFile = "rehearsal"

// IsRehearsal is true for the head of "purser sandbox --restore". Such a head has a real cluster's jobs and
// settings, so it must reach nothing outside itself: it takes no hosts, sends no mail and runs no commands for hooks.
func (s Server) IsRehearsal() bool { return s.rehearsal }

// SandboxOf gives the sandbox whose configuration is in etc, or else an empty string.
// An empty etc stands for the sandbox that the caller is in.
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

// SandboxFiles is the configuration of the first head of the sandbox in dir.
func SandboxFiles(dir string) []string {
	return []string{File(filepath.Join(dir, "etc")), filepath.Join(dir, "hosts", "head.toml")}
}

// HostFiles is the configuration in etc, or this host's if etc is empty. For a sandbox it is that of its first head.
func HostFiles(etc string) []string {
	if sandbox := SandboxOf(etc); sandbox != "" {
		return SandboxFiles(sandbox)
	}
	return []string{File(cmp.Or(etc, DefaultDir))}
}
