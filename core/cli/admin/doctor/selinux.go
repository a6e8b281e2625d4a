package doctor

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"purser/core/config"
	"purser/core/platform/selinux"
)

// loginAccess is one permission that purser pam needs.
type loginAccess struct {
	// path is the file whose label counts.
	path              string
	class, permission string
}

// checkSELinux checks that SELinux lets purser pam do its work, on a node that uses it for ssh. It reports a denial in
// permissive mode too, because that locks users out as soon as the node enforces.
func (k *checker) checkSELinux() {
	if !selinux.Enabled() || !usesPurserPAM() {
		return
	}
	if os.Geteuid() != 0 {
		k.skip(needsRoot)
		return
	}
	records := filepath.Join(k.cfg.NodeDir(), "runs")
	sshd := sshdContext()
	for _, access := range k.loginAccesses(records) {
		label, err := selinux.Label(access.path)
		if err != nil {
			continue // A file that does not exist is not needed.
		}
		allowed, err := selinux.Allows(sshd, label, access.class, access.permission)
		if err != nil {
			k.skip("SELinux cannot be asked: " + err.Error())
			return
		}
		if !allowed {
			problem := fmt.Sprintf("purser pam will refuse users, because %s may not %s a %s of type %s (%s)",
				sshd.Type(), access.permission, access.class, label.Type(), access.path)
			k.report(problem, selinuxRemedy(access, records))
			return
		}
	}
}

// usesPurserPAM tells whether any of PAM's files runs purser pam.
func usesPurserPAM() bool {
	pamLine := regexp.MustCompile(`(?m)^[^#\n]*pam_exec.*purser[ \t]+pam\b`)
	files, _ := filepath.Glob("/etc/pam.d/*") // The pattern is valid.
	for _, file := range files {
		if text, _ := os.ReadFile(file); pamLine.Match(text) {
			return true
		}
	}
	return false
}

// sshdContext returns the context in which sshd calls PAM.
func sshdContext() selinux.Context {
	const session = "system_u:system_r:sshd_session_t:s0"
	if selinux.Known(session) {
		return session
	}
	return "system_u:system_r:sshd_t:s0"
}

// loginAccesses lists what purser pam needs, given the directory of the jobs' records. A new record gets the type of
// that directory.
func (k *checker) loginAccesses(records string) []loginAccess {
	accesses := []loginAccess{
		{records, "dir", "read"},
		{records, "file", "read"},
		{config.File(k.etc), "file", "read"},
		{"/sys/fs/cgroup/cgroup.procs", "file", "write"},
		{"/sys/fs/cgroup/memory/cgroup.procs", "file", "write"},
	}
	if binary, err := os.Executable(); err == nil {
		accesses = append(accesses, loginAccess{binary, "file", "execute_no_trans"})
	}
	// The kernel searches the directories of the real path.
	dir, _ := filepath.EvalSymlinks(records)
	for ; dir != "" && dir != "/"; dir = filepath.Dir(dir) {
		accesses = append(accesses, loginAccess{dir, "dir", "search"})
	}
	return accesses
}

func selinuxRemedy(denied loginAccess, records string) string {
	switch {
	case !selinux.Known(selinux.Record):
		return `Load Purser's module with "semodule -X 200 -i ` + modulePath() + `". Then restart purser-agent.`
	case denied.path == records:
		return "Restart purser-agent, which labels that directory."
	case denied.class == "dir":
		return fmt.Sprintf("Label it: semanage fcontext -a -t var_lib_t '%s'; restorecon '%[1]s'", denied.path)
	}
	return fmt.Sprintf("Give the file its usual label: restorecon '%s'", denied.path)
}

// modulePath returns the path of the SELinux module, under the prefix at which this binary is installed.
func modulePath() string {
	binary, err := os.Executable()
	if err != nil {
		binary = "/usr/bin/purser"
	}
	return filepath.Join(binary, "../../share/selinux/packages/purser.cil")
}
