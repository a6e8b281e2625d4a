//go:build system

package system

import (
	"testing"

	"purser/tests/harness"
)

// startSite boots the site's hosts, and installs the RPM on them. It starts the server on "head", and an agent on each
// of the nodes.
func startSite(t *testing.T, nodes ...string) map[string]harness.Shell {
	t.Helper()
	hosts := withPackages(t, harness.BootSite(t, append([]string{"head"}, nodes...)...), "head")
	head := hosts["head"]
	head.Run("rpm -i purser-*.rpm && systemctl enable --now purser-server")
	token := head.Run("purser token")
	for _, name := range nodes {
		hosts[name].Run("rpm -i purser-*.rpm && purser join head " + token + " && systemctl enable --now purser-agent")
		head.Until("pbsnodes -l all", name+" +free")
	}
	return hosts
}

func TestASiteWithoutLocalAccounts(t *testing.T) {
	t.Parallel()
	hosts := startSite(t, "node01")
	node := hosts["node01"]
	node.Expect("grep -c '^ann:' /etc/passwd", 1, "^0$")
	node.Expect("getent group everyone | tr , '\\n' | wc -l", 0, "^10000$")
	node.Expect(`id -un 61004; id -un 61005; id -un 61006`, 0,
		`\Aann@ad.example.com\nDora.Smith@ad.example.com\nNT\\erin\n\z`)
	ann := userShell(hosts["head"], "ann")
	ann.Expect(`echo 'id -un; id -Gn | xargs -n 1 | sort' | qsub -z -o out -W block=true; cat out`, 0,
		`\Aann\nann\neveryone\nphysics\n\z`)
}
