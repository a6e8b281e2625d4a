//go:build system

package system

import (
	"testing"

	"purser/tests/harness"
)

// startOnOneHost installs the RPM on a booted host, and starts a head and an agent there with the given purser.toml.
func startOnOneHost(t *testing.T, host harness.Shell, settings string) {
	t.Helper()
	withPackages(t, map[string]harness.Shell{"head": host}, "head")
	harness.Shell{T: t, Dir: host.Dir}.Write("purser.toml", settings)
	host.Run("rpm -i purser-*.rpm && install -m 644 purser.toml /etc/purser")
	host.Run("systemctl start purser-server purser-agent")
	host.Until("pbsnodes -l all", "free")
}
