//go:build system

package system

import (
	"path"
	"regexp"
	"testing"
)

// accessRules gives each domain of SSSD another of the ways in which directories lock accounts.
const accessRules = `sed -i -e '/^id_provider/a access_provider = ldap' \
	-e '/ou=plain/a ldap_access_order = expire, filter\nldap_access_filter = (!(l=elsewhere))' \
	-e '/ou=plain/a ldap_account_expire_policy = shadow' \
	-e '/ou=ad/a ldap_access_order = expire\nldap_account_expire_policy = 389ds\nldap_ns_account_lock = description' \
	-e '/ou=nt/a ldap_access_order = ppolicy\nldap_pwdlockout_dn = cn=policy,ou=nt,dc=example,dc=com' \
	/etc/sssd/sssd.conf; printf '[pam]\npam_id_timeout = 0\n' >>/etc/sssd/sssd.conf`

// webRequest returns a command that sends a request to the head's web listener.
func webRequest(request, token string) string {
	return `printf '` + request + ` HTTP/1.0\r\nAuthorization: Bearer ` + token + `\r\nContent-Length: 2\r\n\r\n{}' |
		openssl s_client -quiet -connect localhost:15443 2>/dev/null`
}

func TestATokenStopsWithItsAccount(t *testing.T) {
	t.Parallel()
	s := startDirectorySite(t, false)
	s.ldap.Run(`sed -i -e '/^moduleload/a moduleload ppolicy' -e '$a overlay ppolicy' /etc/ldap/slapd.conf
		systemctl restart slapd`)
	s.change("cn=policy,ou=nt", "changetype: add", "objectClass: device", "objectClass: pwdPolicy",
		"pwdAttribute: userPassword", "pwdLockout: TRUE")
	// The head is closed to user10004 from the start.
	s.change("uid=user10004,ou=plain", "add: l", "l: elsewhere")
	s.head.Run(accessRules + `
		useradd -u 2001 -p '$6$salt$hash' locked; useradd -u 2002 expired; useradd -u 2003 -p '$6$salt$hash' idle
		useradd -u 2004 keys; useradd -u 2005 -s /usr/sbin/nologin -p '!*' service`)
	emptySSSDCache(s.head)

	const works, locked, expired, refused = " 200 OK", "is locked", "has expired", "can no longer log in"
	wanted := map[int]string{
		2001: locked, 2002: expired, 2003: expired, 2004: works, 2005: works,
		61001: expired, 61002: refused, 61003: works, 61005: locked, 61006: refused, 110004: works,
		110005: "no longer known",
	}
	tokens := map[int]string{}
	for uid := range wanted {
		tokens[uid] = s.user(uid, "").Run("purser web token")
		s.head.Expect(webRequest("GET /v1/me", tokens[uid]), 0, works)
	}
	ann := s.user(61001, "")
	signedIn := s.head.Run(webRequest("POST /v1/web/session", path.Base(ann.Run("purser web"))))
	session := regexp.MustCompile(`purser_\w+`).FindString(signedIn)
	s.head.Expect(webRequest("GET /v1/me", session), 0, works)
	link := path.Base(ann.Run("purser web"))
	s.head.Run("(" + webRequest("GET /v1/events", tokens[61001]) + "; echo ended) >stream 2>&1 </dev/null &")
	s.head.Until("cat stream", works)

	s.head.Run("usermod -L locked; usermod -e 1 expired; chage -d 1000 -M 90 -I 7 idle; chage -d 1000 -M 90 keys")
	s.change("uid=ann,ou=plain", "add: shadowExpire", "shadowExpire: 1")
	s.change("uid=ben,ou=plain", "replace: loginShell", "loginShell: /sbin/nologin")
	s.change("uid=Dora.Smith,ou=ad", "add: description", "description: true")
	s.change("uid=erin,ou=nt", "add: pwdAccountLockedTime", "pwdAccountLockedTime: 000001010000Z")
	s.change("uid=user10005,ou=plain", "changetype: delete")
	expectWanted := func() {
		t.Helper()
		for uid, answer := range wanted {
			if answer != works {
				s.head.Until(webRequest("GET /v1/me", tokens[uid]), "(?s) 401 Unauthorized.*"+answer)
			}
		}
		for uid, answer := range wanted {
			if answer == works {
				s.head.Expect(webRequest("GET /v1/me", tokens[uid]), 0, works)
			}
		}
	}
	expectWanted()
	s.head.Expect(webRequest("GET /v1/me", session), 0, expired)
	s.head.Expect(webRequest("POST /v1/web/session", link), 0, expired)
	ann.Expect("purser web token", 1, "because the account has expired")
	s.head.Until("cat stream", "^ended")

	// In an outage, the last answers stand.
	s.head.Run("systemctl stop sssd; usermod -U locked")
	wanted[2001] = works
	s.head.Until(webRequest("GET /v1/me", tokens[2001]), works)
	expectWanted()

	// A head that has none refuses for the time being.
	s.head.Run("systemctl restart purser-server; qstat -B")
	s.head.Expect(webRequest("GET /v1/me", tokens[61001]), 0, "(?s) 503 .*SSSD is not answering")

	// SSSD judges from its cache while the directory is down.
	s.ldap.Run("systemctl stop slapd")
	s.head.Run("systemctl start sssd")
	delete(wanted, 110005)
	expectWanted()
}
