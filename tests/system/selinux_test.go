//go:build system

package system

import (
	"testing"

	"purser/tests/harness"
)

const (
	// debianPolicy is the compiled policy on a host from BootWithPolicy.
	debianPolicy = "/etc/selinux/default/policy/policy.*"
	// showLabels prints the labels that the policy has for a record, and for a job's files.
	showLabels = "matchpathcon -n /var/lib/purser/node/runs/0.1 /var/lib/purser/node/jobs/0.1"
)

// This test needs no SELinux in the kernel. TestGuestEnforcesSELinux has that.
func TestTheRPMManagesItsSELinuxModule(t *testing.T) {
	t.Parallel()
	host := withPackages(t, harness.BootWithPolicy(t, "node01"), "node01")["node01"]
	outside := harness.Shell{T: t, Dir: host.Dir}
	const writeCgroups = "sesearch -A -s sshd_t -t cgroup_t -c file -p write policy"
	host.Run("cp " + debianPolicy + " policy")
	outside.Expect(writeCgroups, 0, `\A\z`)

	// Either of two scripts installs the module. TestGuestEnforcesSELinux uses the other.
	host.Run("rpm -i --noposttrans purser-*.rpm")
	host.Expect("semodule --list-modules=full | grep purser", 0, `\A200 purser +cil *\n\z`)
	host.Expect(showLabels, 0, `\Asystem_u:object_r:purser_record_t:s0\nsystem_u:object_r:var_lib_t:s0\n\z`)
	host.Run("cp " + debianPolicy + " policy")
	outside.Expect(writeCgroups, 0, "^allow ")
	// sshd may read the records, and cannot change them.
	outside.Expect("sesearch -A -s sshd_t -t purser_record_t -dt policy", 0,
		`\Aallow \w+ purser_record_t:dir { getattr open read search };\n`+
			`allow \w+ purser_record_t:file { getattr open read };\n\z`)

	host.Run("rpm -e purser")
	host.Expect("semodule -l | grep -c purser", 1, "^0$")
	host.Expect(showLabels, 0, `\A(system_u:object_r:var_lib_t:s0\n){2}\z`)
}
