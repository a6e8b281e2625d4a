//go:build system

package system

import "testing"

// expectAnswer submits a held job to a queue with one access list, which is acl_users or acl_groups.
func (s *directorySite) expectAnswer(uid int, kind, list, answer string) {
	s.head.T.Helper()
	s.head.Run(`qmgr <<'END'
		unset queue batch acl_user_enable, acl_group_enable
		set queue batch acl_` + kind + `_enable = true, acl_` + kind + `s = "` + list + `"
END`)
	s.user(uid, "").Expect("qsub -h -- /bin/true 2>&1 | cat", 0, answer)
}

// These are the answers to a submission.
const (
	jobAccepted   = `\A\d+\.head$`
	jobNotAllowed = "does not allow"
	jobMustWait   = `\A.*refused: (the groups of|user) \S+ cannot be looked up now: SSSD [^:]*\z`
)

func TestWhomAnOutageHoldsBack(t *testing.T) {
	t.Parallel()
	s := startDirectorySite(t, true)
	const local, ann, carl, dora, erin = 2001, 61001, 61003, 61005, 61006
	const addLocal = "groupadd -g 2100 chem; useradd -m -u 2001 -G chem local"
	s.node.Run(addLocal)
	// A local carl is in the directory's group physics too.
	s.head.Run(addLocal + "; echo carl:x:61003:100::/:/bin/sh >>/etc/passwd")

	// Only erin's domain is down. Nothing listens on that port.
	s.head.Run(`cp /etc/sssd/sssd.conf /root; sed -i '/^.domain.NT/,$s,//ldap,&:390,' /etc/sssd/sssd.conf`)
	emptySSSDCache(s.head)
	s.expectAnswer(ann, "group", `+,-NT\staff,-gone`, jobAccepted)
	s.expectAnswer(ann, "group", `+,-gone,-physics`, jobNotAllowed)
	s.expectAnswer(dora, "group", `+,-gone`, jobAccepted)
	s.expectAnswer(erin, "group", `+,-gone`, jobMustWait)
	s.head.Run("cp /root/sssd.conf /etc/sssd; systemctl restart purser-server")
	emptySSSDCache(s.head)

	// The head knows erin, but has never asked for another spelling of her name.
	s.expectAnswer(erin, "user", "+", jobAccepted)
	// It also knows the group physics, but not carl's groups.
	s.expectAnswer(erin, "group", "physics", jobNotAllowed)
	s.user(dora, "").Run("qstat")
	s.head.Run("systemctl stop sssd")
	s.user(dora, "").Run("qstat -u Dora.Smith@ad.example.com")
	s.node.Run("systemctl stop sssd")
	s.expectAnswer(carl, "group", "+,-physics", jobMustWait)
	s.expectAnswer(local, "group", "+,-chem", jobNotAllowed)
	s.expectAnswer(local, "group", "guests,chem", jobAccepted)
	s.expectAnswer(local, "group", "guests,root", jobMustWait)
	s.expectAnswer(local, "group", "chem,-guests", jobMustWait)
	s.expectAnswer(local, "group", "+,-root", jobAccepted)
	user := s.user(local, "")
	user.Finish(user.Submit("-j oe -o /dev/null -W group_list=chem", `[ $(id -g) = 2100 ]`), "0")
	s.expectAnswer(erin, "user", "+,-erin@NT", jobMustWait)
	s.expectAnswer(local, "user", "local@head", jobAccepted)
	// With a domain that is called like the host, that entry could be another user's whole name.
	s.head.Run("sed -i 's/\\bNT\\b/HEAD/' /etc/sssd/sssd.conf; systemctl start sssd; systemctl stop sssd")
	s.expectAnswer(local, "user", "local@head", jobMustWait)
}
