//go:build system

package system

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"purser/tests/harness"
)

// directorySite is a cluster whose users come from slapd through SSSD. Its daemons run in their real systemd units.
type directorySite struct {
	ldap, head, node harness.Shell
}

// startDirectorySite starts a head, and one node if withNode is true.
func startDirectorySite(t *testing.T, withNode bool) *directorySite {
	names := []string{"head"}
	if withNode {
		names = append(names, "node01")
	}
	hosts := harness.BootSite(t, names...)
	s := &directorySite{ldap: hosts["ldap"], head: hosts["head"], node: hosts["node01"]}
	harness.Check(t, os.CopyFS(s.head.Dir+"/units", os.DirFS("../../packaging/systemd")))
	harness.NewShell(t).Run("cp " + harness.Binary + " " + s.head.Dir)
	for _, name := range names {
		// SSSD would otherwise take up to 90 seconds to try the directory again.
		hosts[name].Run(`install purser /usr/bin; cp units/*.service /etc/systemd/system; mkdir -p /etc/purser/hooks
			for name in qsub qstat qmgr qrls qrun pbsnodes; do ln -s purser /usr/bin/$name; done
			sed -i '/^id_provider/a offline_timeout = 2\noffline_timeout_max = 0\noffline_timeout_random_offset = 0' \
				/etc/sssd/sssd.conf`)
		emptySSSDCache(hosts[name])
	}
	s.head.Run(`printf '[web]\nlisten = ":15443"\n' >/etc/purser/purser.toml; systemctl start purser-server`)
	if withNode {
		s.node.Run("purser join head " + s.head.Run("purser token") + " && systemctl start purser-agent")
		s.head.Until("pbsnodes -l all", "node01 +free")
	}
	return s
}

func emptySSSDCache(host harness.Shell) {
	host.Run(`systemctl stop sssd; rm -f /var/lib/sss/db/* /var/lib/sss/mc/*; systemctl reset-failed
		systemctl start sssd`)
}

// user returns a user's shell on the head, in which a command gives up after its first try. It is made from a uid, and
// with SSSD's NSS module turned off, so that it works in an outage.
func (s *directorySite) user(uid int, home string) harness.Shell {
	shell := s.head
	id := fmt.Sprint(uid)
	shell.Prefix = append(slices.Clip(shell.Prefix),
		"env", "_SSS_LOOPS=NO", "setpriv", "--reuid", id, "--regid", id, "--clear-groups",
		"env", "-u", "_SSS_LOOPS", "-C", "/share/"+home, "PURSER_TIMEOUT=0")
	return shell
}

// change makes changes to an entry of the directory, which are given as LDIF.
func (s *directorySite) change(name string, lines ...string) {
	s.ldap.T.Helper()
	s.ldap.Run("ldapmodify -Q -Y EXTERNAL -H ldapi:/// <<'LDIF'\ndn: " + name + ",dc=example,dc=com\n" +
		strings.Join(lines, "\n") + "\nLDIF")
}

func TestNoOutageOfTheDirectoryLiftsADenial(t *testing.T) {
	t.Parallel()
	s := startDirectorySite(t, false)
	ann := s.user(61001, "ann")
	s.head.Run(`qmgr -c 'create queue closed enabled=t,acl_group_enable=t,acl_groups="+,-physics"'
		printf '[scheduler.qos.fast]\ngroups = ["+", "-physics"]\n' >>/etc/purser/purser.toml
		cat >/etc/purser/hooks/closed.lua <<'LUA'
purser.on("admit", function(job, ctx)
  local listed = job.name == "list" and table.concat(ctx.user.groups, " "):find("physics")
  if listed or job.name == "ask" and ctx.user:in_group("physics") then return purser.reject("not for physics") end
end)
LUA
		systemctl reload purser-server`)
	ways := []struct{ options, refusal string }{
		{"-q closed", "acl_groups of queue closed does not allow ann"},
		{"-l qos=fast", "ann may not use qos fast"},
		{"-N ask", "not for physics"},
		{"-N list", "not for physics"},
	}
	ann.Until("purser hook test -- -N ask", "not for physics")

	// SSSD then knows ann and the group physics, but not that she is in it.
	const cacheAPart = "id -G carl; getent passwd ann; getent passwd 61001; getent group ann"
	const unreachable = "SSSD cannot reach the directory of .*example.com"
	for _, outage := range []struct {
		cache      string
		host       harness.Shell
		begin, end string
		cause      string
	}{
		{cacheAPart, s.ldap, "stop slapd", "start slapd", unreachable},
		{cacheAPart, s.ldap, "kill -s STOP slapd", "kill -s CONT slapd", unreachable + "|NSS has given no answer"},
		{cacheAPart, s.head, "stop sssd", "start sssd", "SSSD is not answering"},
		{cacheAPart, s.head, "kill -s STOP sssd", "kill -s CONT sssd", "SSSD is not answering|NSS has given no answer"},
		{"true", s.ldap, "stop slapd", "start slapd", unreachable},
	} {
		t.Log(outage.begin, "after", outage.cache)
		emptySSSDCache(s.head)
		s.head.Run("systemctl restart purser-server; qstat -B; " + outage.cache)
		outage.host.Run("systemctl " + outage.begin)
		for _, way := range ways {
			ann.Expect("! qsub -h "+way.options+" -- /bin/true", 0, "cannot be looked up now: ("+outage.cause+")")
		}
		s.head.Expect("qstat", 0, `\A\z`)
		s.head.Expect("purser doctor --only users", 1, outage.cause)
		outage.host.Run("systemctl " + outage.end)
		for _, way := range ways {
			ann.Until("qsub -h "+way.options+" -- /bin/true", way.refusal)
		}
		s.head.Expect("qstat", 0, `\A\z`)
	}
}

func TestNoOutageOfTheDirectoryLiftsADenialAtTheStart(t *testing.T) {
	t.Parallel()
	s := startDirectorySite(t, true)
	ann := s.user(61001, "ann")
	// Both handlers have the default, on_error = "skip".
	s.head.Run(`cat >/etc/purser/hooks/closed.lua <<'LUA'
purser.on("node_filter", function(job)
  if job.name == "filter" and purser.user(job.owner):in_group("physics") then return false, "not for physics" end
end)
purser.on("before_run", function(job)
  if job.name == "start" and purser.user(job.owner):in_group("physics") then purser.postpone("not for physics", 60) end
end)
LUA`)
	denied := []string{ann.Submit("-h -N filter", "true"), ann.Submit("-h -N start", "true")}
	allowed := ann.Submit("-h", "true")

	// Only the head has the outage, so the node could start all three jobs.
	emptySSSDCache(s.head)
	s.head.Run("systemctl stop sssd; systemctl restart purser-server")
	s.head.Run("qrls " + strings.Join(denied, " ") + " " + allowed)
	s.head.Finish(allowed, "0")
	for _, job := range denied {
		s.head.Until("purser why "+job+" | tr -s ' \n' ' '", "cannot be looked up now: SSSD is not answering")
	}

	s.head.Run("systemctl start sssd")
	for _, job := range denied {
		s.head.Until("purser why "+job+" | tr -s ' \n' ' '", "not for physics")
		s.head.Expect("qstat -f "+job, 0, "job_state = [QW]")
	}
}

func TestJobsWaitOutAnOutageOfTheDirectory(t *testing.T) {
	t.Parallel()
	s := startDirectorySite(t, true)
	ann, ben, carl := s.user(61001, "ann"), s.user(61002, "ben"), s.user(61003, "carl")
	s.head.Run(`qmgr -c 'set queue batch acl_group_enable=t,acl_groups="+,-root"'`)
	const options, script = "-S /bin/sh -j oe -o out", "id -G"
	ben.Finish(ben.Submit(options, script), "0")
	// The node's SSSD knows ann but not her groups, and has never heard of carl.
	s.node.Run("getent passwd ann")
	waiting := []string{ann.Submit("-h "+options, script), carl.Submit("-h "+options, script)}
	connections := s.head.Run("journalctl -o cat -u purser-server | grep -c 'agent connected'")

	s.ldap.Run("systemctl kill -s STOP slapd")
	s.head.Run("qrls " + strings.Join(waiting, " "))
	for _, job := range waiting {
		const cause = `node01: .* cannot be looked up now: SSSD\s+cannot\s+reach\s+the\s+directory`
		s.head.Until("qstat -f -1 "+job, "comment = .*"+cause)
		s.head.Until("purser why "+job+" | tr -s ' \n' ' '", cause)
	}
	ben.Finish(ben.Submit(options, script), "0")
	ben.Expect("cat out", 0, `\A61002 6200[02] 6200[02]\n\z`)
	s.head.Expect("pbsnodes -l", 0, `\A\z`)
	// A job that fails to start this often for another reason is held.
	s.head.Until("qrun "+waiting[1]+"; qstat -f "+waiting[1], `start_count = (2[2-9]|[3-9]\d)`)
	s.head.Expect("qstat -f "+waiting[1], 0, "Hold_Types = n")

	s.ldap.Run("systemctl kill -s CONT slapd")
	for _, job := range waiting {
		s.head.Finish(job, "0")
	}
	s.head.Expect("cat ann/out carl/out", 0, `\A61001 6200[01] 6200[01]\n61003 6200[01] 6200[01]\n\z`)
	s.head.Expect("journalctl -o cat -u purser-server | grep -c 'agent connected'", 0, "^"+connections+"$")
}

func TestABigGroupIsListedOnlyForItsName(t *testing.T) {
	t.Parallel()
	s := startDirectorySite(t, true)
	s.ldap.Run("sed -i '1i loglevel stats' /etc/ldap/slapd.conf; systemctl restart slapd")
	expectListings := func(count string) {
		t.Helper()
		s.ldap.Expect(`journalctl --sync; journalctl -o cat -t slapd | grep -A 1 -E 'gidNumber=62000|cn=everyone' |
			grep -i 'SRCH attr=.*memberuid' | wc -l`, 0, "^"+count+"$")
	}
	s.head.Run(`qmgr -c 'set queue batch acl_group_enable=t,acl_groups="+,-guests"'
		echo 'purser.on("admit", function(job, ctx) job.name = tostring(ctx.user:in_group("physics")) end)' \
			>/etc/purser/hooks/name.lua
		systemctl reload purser-server; install -d -o 110004 user10004`)
	ann := s.user(61001, "ann")
	ann.Until("purser hook test -- -N x", "name = true")
	ann.Finish(ann.Submit("", "true"), "0")
	expectListings("0")

	// The head needs the name of a primary group. The node does not.
	member := s.user(110004, "user10004")
	job := member.Submit("-j oe -o out", "id -g")
	member.Finish(job, "0")
	member.Expect("cat out; qstat -f "+job, 0, `(?s)\A62000\n.*egroup = everyone`)
	expectListings("1")
}

func TestAnAccountHasOneNameOnTheHead(t *testing.T) {
	t.Parallel()
	s := startDirectorySite(t, true)
	s.head.Expect("purser ban DORA.SMITH@ad.example.com --reason test", 1, "as Dora.Smith@ad.example.com")
	s.head.Expect("purser ban ' 61001' --reason test", 1, "no user is called")

	// This node calls her ann@example.com.
	s.head.Run("qmgr -c 'set server allow_node_submit = true'")
	s.node.Run(`sed -i '/^\[domain.example.com/a use_fully_qualified_names = true' /etc/sssd/sssd.conf`)
	emptySSSDCache(s.node)
	job := s.node.As("ann@example.com").Run("cd ann; qsub -h -- /bin/true")
	s.head.Expect("qstat -f "+job, 0, "Job_Owner = ann@node01")
}

func TestABackupKeepsTheNameOfADirectoryGroup(t *testing.T) {
	t.Parallel()
	s := startDirectorySite(t, false)
	s.head.Run(`echo '-- mine' >/etc/purser/hooks/mine.lua; chgrp physics /etc/purser/hooks/mine.lua
		purser backup /root/backup; systemctl stop purser-server; rm -r /var/lib/purser /etc/purser`)
	s.change("cn=physics,ou=plain", "replace: gidNumber", "gidNumber: 62099")
	emptySSSDCache(s.head)
	s.head.Expect("purser restore /root/backup; stat -c %g /etc/purser/hooks/mine.lua", 0, "^62099$")
}
