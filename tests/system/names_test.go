//go:build system

package system

import (
	"regexp"
	"testing"

	"purser/tests/harness"
)

// namesSite has users whose names have a domain. Its node is called "ad", so that ann@ad.example.com can also be read
// as the other ann at that host.
type namesSite struct {
	head, node harness.Shell
	// These are ann@ad.example.com, Dora.Smith@ad.example.com and NT\erin, on the head.
	ann, dora, erin harness.Shell
	// plainAnn is the user ann, on the node.
	plainAnn harness.Shell
}

func newNamesSite(t *testing.T, hosts map[string]harness.Shell) namesSite {
	head, node := hosts["head"], hosts["ad"]
	head.T = t
	node.T = t
	user := func(host harness.Shell, uid, gid, home string) harness.Shell {
		host.Prefix = append(host.Prefix[:len(host.Prefix):len(host.Prefix)],
			"setpriv", "--reuid", uid, "--regid", gid, "--init-groups", "env", "-C", home, "HOME="+home)
		return host
	}
	return namesSite{
		head:     head,
		node:     node,
		ann:      user(head, "61004", "62003", "/share/ann.ad"),
		dora:     user(head, "61005", "62003", "/share/dora"),
		erin:     user(head, "61006", "62005", "/share/erin"),
		plainAnn: user(node, "61001", "61001", "/share/ann"),
	}
}

func TestNamesWithDomainsWorkEverywhere(t *testing.T) {
	t.Parallel()
	hosts := startSite(t, "ad")
	hosts["head"].Run("systemctl start postfix")
	hosts["head"].Run("qmgr -c 'set server submit_hosts = ad; set node ad np = 8'")
	for _, part := range []struct {
		name  string
		check func(namesSite)
	}{
		{"managers", namesSite.checkManagers},
		{"user lists", namesSite.checkUserLists},
		{"group lists", namesSite.checkGroupLists},
		{"choosing jobs", namesSite.checkChoosingJobs},
		{"qsub", namesSite.checkQsubOptions},
		{"limits", namesSite.checkLimits},
		{"dumps", namesSite.checkDumps},
		{"reservations", namesSite.checkReservations},
		{"records", namesSite.checkRecords},
		{"mail", namesSite.checkMail},
		{"logins", namesSite.checkLogins},
		// This comes last, because every later job would need an account with a budget.
		{"policy", namesSite.checkPolicy},
	} {
		t.Run(part.name, func(t *testing.T) { part.check(newNamesSite(t, hosts)) })
	}
}

const (
	// submitHeld begins a command that submits a job that does not start.
	submitHeld = "echo true | qsub -h "
	// runQuietly begins a command that runs a job to its end.
	runQuietly = "echo true | qsub -z -j oe -o /dev/null -W block=true "
)

// qmgr runs a script, which needs no quoting for the shell.
func (s namesSite) qmgr(script string) {
	s.head.T.Helper()
	s.head.Run("qmgr <<'END'\n" + script + "\nEND")
}

// exactly returns a pattern for an output that is one text and nothing else.
func exactly(text string) string { return `\A` + regexp.QuoteMeta(text) + `\n\z` }

func (s namesSite) checkManagers() {
	s.qmgr(`set server managers = ann@ad.example.com@head, operators = "NT\erin@*,Dora.Smith@ad.example.com@ad"`)
	s.ann.Run("qmgr -c 'set server keep_completed = 600'")
	s.erin.Run("qstart batch")
	s.dora.Expect("qstart batch", 2, "Unauthorized")
	// This entry would appoint the other ann.
	const advice = `needs a host after it; write ann@ad.example.com@HOST`
	s.head.Expect("qmgr -c 'set server managers += ann@ad.example.com'", 2, advice)
	s.head.Expect("qmgr -c 'set server operators += ann@ad.example.com'", 2, advice)
	s.head.Expect("qmgr -c 'print server; print node @default' | sed 's/example.com@head/example.com/' | "+
		"purser config apply -", 1, advice)
	s.plainAnn.Expect("qstart batch", 2, "Unauthorized")
	s.qmgr("set server managers = ann@ad")
	s.plainAnn.Run("qstart batch")
	s.ann.Expect("qstart batch", 2, "Unauthorized")
	s.qmgr("unset server managers, operators")
}

// expectAdmitted checks who may submit to a queue. want has a letter for each of ann, dora, erin and plainAnn: y if
// that user may, and n if not.
func (s namesSite) expectAdmitted(queue, list, want string) {
	s.head.T.Helper()
	s.qmgr("set queue " + queue + " " + list)
	got := ""
	for _, user := range []harness.Shell{s.ann, s.dora, s.erin, s.plainAnn} {
		switch result := user.Try(submitHeld + "-q " + queue); result.Status {
		case 0:
			got += "y"
		case 159:
			got += "n"
		default:
			got += "(" + result.Stderr + ")"
		}
	}
	if got != want {
		s.head.T.Errorf("%s admits %s, want %s", list, got, want)
	}
}

func (s namesSite) checkUserLists() {
	s.qmgr("create queue users enabled = true, acl_user_enable = true")
	defer s.head.Run("qdel all")
	s.expectAdmitted("users", `acl_users = ann@ad.example.com`, "ynnn")
	s.expectAdmitted("users", `acl_users = ann@ad`, "nnny")
	s.expectAdmitted("users", `acl_users = "Dora.Smith@ad.example.com@head,NT\erin,ann@ad.example.com@ad"`, "nyyn")
	s.expectAdmitted("users", `acl_users = "+,-Dora.Smith@ad.example.com,-NT\erin@head"`, "ynny")
	s.expectAdmitted("users", `acl_users = "+,-erin@NT,-ad.example.com\ann"`, "nyny")
	s.expectAdmitted("users", `acl_users = "+,-dora.smith@AD.example.com,-ann"`, "ynyn")
}

func (s namesSite) checkGroupLists() {
	s.qmgr("create queue groups enabled = true, acl_group_enable = true")
	defer s.head.Run("qdel all")
	s.expectAdmitted("groups", `acl_groups = "domain users@ad.example.com"`, "yynn")
	s.expectAdmitted("groups", `acl_groups = "HPC Admins@ad.example.com, NT\domain users"`, "nyyn")
	s.expectAdmitted("groups", `acl_groups = "+,-hpc admins@ad.example.com"`, "ynyy")
	s.head.Expect(`qmgr -c 'set queue groups acl_groups = "+ -guests"'`, 2, "put commas between the entries")
	const twoGroups = `no group is called "physics guests"; put commas`
	for _, list := range []string{"queue groups acl_groups", "server acl_groups", "server acl_resv_groups"} {
		s.head.Expect(`qmgr -c 'set `+list+` = "physics guests"'`, 2, twoGroups)
	}
	s.head.Expect("qmgr -c 'print server; print node @default' | "+
		"sed 's/-hpc admins@ad.example.com/-physics guests/' | purser config apply -", 1, twoGroups)
	s.qmgr(`set queue groups acl_groups = "not yet made"`)
}

func (s namesSite) checkChoosingJobs() {
	defer s.head.Run("qdel all")
	ann, erin, plainAnn := s.ann.Run(submitHeld), s.erin.Run(submitHeld), s.plainAnn.Run(submitHeld)
	s.ann.Expect(`qselect -s H -u "$(id -un)"`, 0, exactly(ann))
	s.ann.Expect(`qstat -u "$(id -un)"`, 0, "^"+ann+" ")
	for user, job := range map[string]string{
		"ann@ad.example.com": ann, "ann@ad.example.com@head": ann, `NT\erin`: erin, "ann": plainAnn, "ann@ad": plainAnn,
	} {
		s.head.Expect("qselect -s H -u '"+user+"'", 0, exactly(job))
	}
	s.head.Expect(`qselect -s H -u 'ann@example.com'`, 0, exactly(plainAnn))
	s.head.Expect(`qselect -s H -u 'NT\erin@laptop'`, 0, exactly(erin))
	s.head.Expect("! qstat -u ann@laptop", 0, "the cluster has no host laptop; write ann,")
	s.head.Expect("qselect -u 'ann@gone.example.com@*,former@ad2.example.com'", 0, `\A\z`)
	s.head.Expect("showq -u ann@ad.example.com | grep -i hold", 0, `\A\d+ +ann@ad.example.com .*\n\z`)
	s.head.Expect("qstat -f "+ann, 0, `Job_Owner = ann@ad.example.com@head$`)
	s.head.Run(`qdel -u 'ann@ad.example.com,NT\erin'`)
	s.head.Expect("qselect -s H", 0, exactly(plainAnn))

	s.head.Run("purser ban ann@ad.example.com")
	s.ann.Expect(submitHeld, 159, "ann@ad.example.com is banned")
	s.plainAnn.Run(submitHeld)
	s.head.Run("purser ban --lift ann@ad.example.com")
}

func (s namesSite) checkQsubOptions() {
	defer s.head.Run("qdel all")
	s.dora.Expect(`echo 'id -un; id -gn' | qsub -z -o out -W block=true -u "$(id -un)" `+
		`-W group_list='HPC Admins@ad.example.com'; cat out`, 0,
		exactly("Dora.Smith@ad.example.com\nHPC Admins@ad.example.com"))
	job := s.dora.Run(submitHeld + "-u Dora.Smith@ad.example.com@head")
	s.dora.Expect("qalter -W group_list='HPC Admins@ad.example.com@head' "+job+"; qstat -f "+job, 0,
		"egroup = HPC Admins@ad.example.com$")
	s.erin.Run(submitHeld + `-u 'NT\erin' -W group_list='NT\domain users'`)
	s.plainAnn.Run(submitHeld + "-u ann@head -W group_list=physics@head")
	s.plainAnn.Expect(submitHeld+"-u ann@ad.example.com 2>&1 | cat", 0, `ann cannot submit a job as`)
	s.ann.Expect(submitHeld+"-W group_list='HPC Admins@ad.example.com' 2>&1 | cat", 0, "not a member of group HPC")
	// This could be read as ann's own group physics, at the node.
	s.head.Run("echo physics@ad.example.com:x:2200: >>/etc/group")
	s.plainAnn.Expect(submitHeld+"-W group_list=physics@ad.example.com 2>&1 | cat", 0, "not a member of group physics@")

	// Homes are named after their users.
	s.ann.Expect(`d=$PWD/$(id -un); mkdir $d; echo data >$d/in; echo "cat $d/copy >$d/made" | `+
		`qsub -z -W block=true -o $d/log -W stagein=$d/copy@head:$d/in -W stageout=$d/made@head:$d/out; cat $d/out`,
		0, exactly("data"))
}

func (s namesSite) checkLimits() {
	defer s.head.Run("qdel all")
	s.qmgr(`create queue limits enabled = true
		set queue limits max_queued = "[u:ann@ad.example.com=1],[u:NT\erin=0],[g:HPC Admins@ad.example.com=0]"`)
	const submit = submitHeld + "-q limits "
	s.ann.Expect(submit+"-z; "+submit+"2>&1 | cat", 0, `\A.*user ann@ad.example.com.*\n\z`)
	s.erin.Expect(submit+"2>&1 | cat", 0, `user NT\\erin`)
	s.dora.Expect(submit+"-z; "+submit+"-W group_list='HPC Admins@ad.example.com' 2>&1 | cat", 0,
		`\A.*group HPC Admins@ad.example.com.*\n\z`)
	s.plainAnn.Run(submit + "&&" + submit)
}

func (s namesSite) checkDumps() {
	s.qmgr(`create queue dumped
		set queue dumped acl_users = "NT\erin,-ann@ad.example.com@head"
		set queue dumped acl_groups = "NT\domain users,-HPC Admins@ad.example.com"
		set queue dumped max_run = "[u:NT\erin=1],[g:domain users@ad.example.com=2]"`)
	const list = "qmgr -c 'list queue dumped' | grep -e acl_ -e max_run"
	before := s.head.Run(list)
	s.head.Expect(list, 0, `acl_groups = NT\\domain users,-HPC Admins@ad.example.com$`)
	s.head.Run("qmgr -c 'print server; print node @default' >all.qmgr; qmgr -c 'print queue dumped' >one.qmgr")
	for _, load := range []string{"qmgr <one.qmgr", "purser config apply all.qmgr"} {
		s.head.Run("qmgr -c 'delete queue dumped'; " + load)
		if after := s.head.Run(list); after != before {
			s.head.T.Errorf("%s gave\n%s\nwant\n%s", load, after, before)
		}
	}
	s.head.Write("maui.cfg", `ADMIN1 ann@ad.example.com
ACCOUNTCFG[lab] MEMBERULIST=ann@ad.example.com,NT\erin
USERCFG[Dora.Smith@ad.example.com] PRIORITY=5
`)
	s.head.Expect("purser import --qmgr all.qmgr --maui maui.cfg", 0,
		`(?s)managers \+= ann@ad.example.com@head.*Sets accounts.lab.users`)
}

const namesPolicy = `
[scheduler.users."Dora.Smith@ad.example.com"]
priority = 7
[scheduler.groups.'NT\domain users']
priority = 9
[scheduler.qos.fast]
users = ["ann@ad.example.com"]
groups = ["HPC Admins@ad.example.com"]
[scheduler.accounts."*"]
[scheduler.accounts.lab]
users = ['NT\erin']
leaders = ["ann@ad.example.com"]
`

const namesHook = `purser.on("admit", function(job, ctx)
  if job.name == "ask" then
    local is_admin = ctx.user:in_group("HPC Admins@ad.example.com")
    return purser.reject(job.owner .. "|" .. job.group .. "|" .. tostring(is_admin))
  end
end)
`

func (s namesSite) checkPolicy() {
	s.head.Write("names.toml", namesPolicy)
	s.head.Write("names.lua", namesHook)
	s.head.Run("cat names.toml >>/etc/purser/purser.toml; install -m 644 names.lua /etc/purser/hooks/")
	s.dora.Until(submitHeld+"-N ask", `Dora.Smith@ad.example.com\|domain users@ad.example.com\|true`)
	s.erin.Until(submitHeld+"-l qos=fast", `NT\\erin may not use qos fast`)
	s.ann.Run(submitHeld + "-l qos=fast")
	s.dora.Run(submitHeld + "-l qos=fast")
	s.plainAnn.Expect(submitHeld+"-l qos=fast", 159, "ann may not use qos fast")

	s.qmgr("set server scheduling = false")
	s.dora.Expect("purser why $(echo true | qsub)", 0, "user: 7 ")
	s.erin.Expect("purser why $(echo true | qsub)", 0, "group: 9 ")
	s.head.Run("qdel all; qmgr -c 'set server scheduling = true'")

	s.head.Run("purser budget grant lab 100")
	s.erin.Run(runQuietly + "-A lab -l walltime=600")
	s.ann.Expect("purser budget statement lab", 0, `NT\\erin`)
	s.plainAnn.Expect("purser budget statement lab", 1, "may not")
	s.plainAnn.Expect(submitHeld+"-A lab -l walltime=600", 159, "ann may not use account lab")
}

func (s namesSite) checkReservations() {
	s.qmgr("set server resv_enable = true")
	queue := s.ann.Run(`pbs_rsub -R $(date -d tomorrow +%Y%m%d%H%M) -D 600 -l ncpus=1 -U 'NT\erin' ` +
		`-G 'HPC Admins@ad.example.com' | cut -d. -f1`)
	defer s.head.Run("pbs_rdel " + queue)
	s.expectAdmitted(queue, "enabled = true", "yyyn")
	s.head.Expect(`setres -u ann@ad.example.com -g 'NT\domain users' -s +48:00:00 -d 600 ad && pbs_rstat -f`, 0,
		`Authorized_Users = ann@ad.example.com\nAuthorized_Groups = NT\\domain users$`)
}

func (s namesSite) checkRecords() {
	s.ann.Run(runQuietly + "-N recorded")
	s.erin.Run(runQuietly + "-N recorded")
	s.head.Expect("purser report --by group --csv | cut -d, -f1", 0, `^NT\\domain users\ndomain users@ad.example.com$`)
	s.head.Expect("purser report --user ann@ad.example.com --csv | cut -d, -f1", 0, exactly("user\nann@ad.example.com"))
	s.head.Expect(`qselect -x -N recorded -u 'NT\erin' | wc -l`, 0, "^1$")
	s.head.Expect("diagnose -f", 0, `NT\\erin`)
	const files = "/var/lib/purser/accounting"
	s.head.Expect("grep -h ';E;.*=recorded' "+files+"/*", 0,
		`;user=ann@ad.example.com group=domain%20users@ad.example.com .* owner=ann@ad.example.com@head .*\n`+
			`.*;user=NT\\erin group=NT\\domain%20users `)
	s.head.Expect("purser simulate --accounting "+files+" --csv jobs.csv >/dev/null; cat jobs.csv", 0, `,NT\\erin,`)
	// Another cluster imports them.
	s.head.Expect("cp -r "+files+" old; purser sandbox --nodes 1 -- sh -c "+
		"'purser import --accounting old --apply >/dev/null; purser report --by group --csv | cut -d, -f1'", 0,
		`^NT\\domain users\ndomain users@ad.example.com$`)
}

func (s namesSite) checkMail() {
	s.ann.Run(runQuietly + "-m e -N forAnn")
	s.erin.Run(runQuietly + "-m e -N forErin")
	s.head.Until("cat /var/mail/*", `(?s)To: ann@ad.example.com\n.*forAnn`)
	s.head.Until("find /var/mail -uid 61006 -exec cat {} +", "forErin")
}

func (s namesSite) checkLogins() {
	defer s.head.Run("qdel all")
	s.ann.Await(s.ann.Run("echo 'touch begun; sleep 600' | qsub"), "R")
	s.ann.Until("ls", "^begun$")
	const pam = "PAM_TYPE=account purser pam"
	s.node.Run("PAM_USER=ann@ad.example.com " + pam)
	s.node.Expect("PAM_USER=ann "+pam, 1, "ann has no job")
	s.head.Expect("journalctl -o cat PURSER_USER=ann@ad.example.com", 0, "job started")
}
