package harness

import "testing"

// siteHomes makes the home directories of the users in tests/beds/site/directory-entries.
const siteHomes = `install -d -o 61003 -g 61003 carl; install -d -o 61004 -g 62003 ann.ad
	install -d -o 61005 -g 62003 dora; install -d -o 61006 -g 62005 erin`

// BootSite is like Boot, but the hosts have no local accounts. They get their users through SSSD from one more host,
// "ldap", which runs slapd. tests/beds/site/directory-entries lists the users and groups.
// The hosts also have tcsh, and a test can start their services ssh and postfix.
func BootSite(t testing.TB, names ...string) map[string]Shell {
	t.Helper()
	hosts := boot(t, "site", append([]string{"ldap"}, names...))
	hosts["ldap"].Run(siteHomes)
	hosts["ldap"].Run("systemctl start slapd")
	for _, name := range names {
		hosts[name].Run("systemctl start sssd")
		hosts[name].Until("getent passwd ann", "^ann:")
	}
	return hosts
}
