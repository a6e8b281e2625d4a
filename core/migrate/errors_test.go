package migrate

import (
	"slices"
	"strings"
	"testing"
)

func sampleWith(file string) texts {
	if openPBSSample[file] != "" {
		return openPBSSample
	}
	return sample
}

// unsupportedAt lists what is unsupported in the last line of a file.
func unsupportedAt(plan *Plan, files texts, file string) []Item {
	last := strings.Count(files[file], "\n")
	return slices.DeleteFunc(slices.Clone(plan.Items), func(item Item) bool {
		return item.File != file || item.Line != last || item.Verdict != Unsupported
	})
}

const (
	harmless  = false
	restricts = true
)

func TestABadValueIsOneUnsupportedSettingAndChangesNothing(t *testing.T) {
	for _, c := range []struct {
		file, line, cause string
		restricts         bool
	}{
		{"qmgr", "set queue short resources_max.walltime = soon", `"soon" is not a time`, restricts},
		{"qmgr", "set queue short resources_default.walltime = soon", `"soon" is not a time`, harmless},
		{"qmgr", "set queue long enabled = t", "there is no queue long", restricts},
		{"qmgr", "sett queue short enabled = t", `Illegal operation: "sett"`, restricts},
		{"qmgr", `set queue short comment = "open`, `the quote " is not closed`, restricts},
		{"qmgr", "set queue short comment = caf\xe9", "not UTF-8", restricts},
		{"qmgr", "set queue short Priority += 5", "can only be set with =", harmless},
		{"qmgr", "set queue short acl_user_enable = maybe", "neither true nor false", restricts},
		{"qmgr", "create resource pool type = string, flag = nh", "a string cannot be counted", restricts},
		{"qmgr", "set server max_run = [u:ann=many]", `"many"`, restricts},
		{"qmgr", "set server next_job_number = 999999999999999999", "not a job number", harmless},
		{"qmgr", "set server default_qsub_arguments = -Y", "invalid option", harmless},
		{"qmgr", "set server backfill_depth = deep", "not a whole number", harmless},
		{"nodes", "n/3 np=8", `"n/3" is not a host name`, restricts},
		{"nodes", "n[9-3]", "is not a range", restricts},
		{"nodes", "n1 np=eight", `"eight" is not a whole number`, restricts},
		{"maui", "FSUSERWEIGHT <%= @weight %>", "is not a number", harmless},
		{"maui", "FSDECAY 0,8", `"0,8" is not a number`, harmless},
		{"maui", "FSDECAY 80", "80 is out of range", harmless},
		{"maui", "FSPOLICY SOMETIMES", `"SOMETIMES" is not DEDICATEDPS`, harmless},
		{"maui", "RESERVATIONDEPTH deep", "is not a number", harmless},
		{"maui", "SYSTEMMAXJOBWALLTIME soon", "is not a time", restricts},
		{"maui", "USERCFG[ben MAXJOB=2", "is not of the form", restricts},
		{"maui", "USERCFG MAXJOB=2", "USERCFG needs a name", restricts},
		{"maui", "USERCFG[ben] MAXJOB 2", "does not begin with KEY=VALUE", restricts},
		{"maui", "USERCFG[ben] MAXJOB=1,2,3", `"1,2,3" is neither`, restricts},
		{"maui", "USERCFG[DEFAULT] FSTARGET=200", `"200" is not a percentage`, harmless},
		{"maui", "USERCFG[ann] PRIORITY=high", "is not a number", harmless},
		{"maui", "NODEACCESSPOLICY PRIVATE", `"PRIVATE" is not one of`, restricts},
		{"maui", "NODECFG[n1] PARTITION=a/b", "a/b", restricts},
		{"maui", "SRCFG[x] HOSTLIST=n[08-15]", "HOSTLIST is a regular expression", restricts},
		{"sched", "strict_ordering", "is not of the form OPTION: VALUE", restricts},
		{"sched", "fair_share: maybe", `"maybe"`, harmless},
		{"sched", `resources: "ncpus; pool"`, "not a list of resources", harmless},
		{"sched", "max_starve: soon", "is not a time", harmless},
		{"sched", "unknown_shares: few", "not a whole number", harmless},
		{"sched", "do_not_span_psets: maybe", `"maybe"`, restricts},
		{"sched", "fairshare_decay_factor: 2", `"2" is not between`, harmless},
		{"tree", "ben 12 arts 1", `the parent "arts" is neither`, harmless},
		{"tree", "ann 12 root 1", "ann is already on line 2", harmless},
		{"tree", "ben root 1", "is not of the form", restricts},
	} {
		base := sampleWith(c.file)
		files := base.with(c.file, c.line+"\n")
		plan := files.mustPlan(t)
		items := unsupportedAt(plan, files, c.file)
		if len(items) != 1 || !strings.Contains(items[0].Detail, c.cause) || items[0].Restricts != c.restricts {
			t.Errorf("%q gives %+v", c.line, items)
		}
		got := outcome(plan)
		want := outcome(base.mustPlan(t))
		if got != want {
			t.Errorf("%q gives\n%s\nand not\n%s", c.line, got, want)
		}
	}
}

func TestTheGoodKeysBesideABadOneAreCarriedOver(t *testing.T) {
	got := outcome(sample.with("maui", "USERCFG[ben] PRIORITY=7 FSTARGET=200 MAXJOB=3\n").mustPlan(t))
	want := outcome(sample.with("maui", "USERCFG[ben] PRIORITY=7 MAXJOB=3\n").mustPlan(t))
	if got != want || !strings.Contains(got, "[u:ben=3]") {
		t.Errorf("got\n%s\nand not\n%s", got, want)
	}
}

func TestAReservationWithABadKeyIsNotMade(t *testing.T) {
	plan := sample.with("maui", "SRCFG[day] DAYS=MONTAG,DIENSTAG\n").mustPlan(t)
	if len(plan.Request.Standing) != 0 || len(plan.DroppedRestrictions()) != 2 {
		t.Errorf("it makes %v, and drops %v", plan.Request.Standing, plan.DroppedRestrictions())
	}
}

func TestWhichUnsupportedSettingsAreRestrictions(t *testing.T) {
	for _, c := range []struct {
		file, lines string
		restricts   bool
	}{
		{"qmgr", "set queue short resources_max.rack = a", restricts},
		{"qmgr", "set queue short features_required = big", restricts},
		{"qmgr", "set queue short partition = p1", restricts},
		{"qmgr", "set queue short acl_usres = ann", restricts},
		{"qmgr", "set server acl_resv_hosts = login", restricts},
		{"qmgr", "set server mail_subject_fmt = %i", harmless},
		{"qmgr", "create resource ngpus type = long, flag = hnr", restricts},
		{"qmgr", "create hook h event = queuejob", restricts},
		{"qmgr", "create hook h event = queuejob, enabled = false", harmless},
		{"qmgr", "create hook h event = execjob_end", harmless},
		{"qmgr", "create node n1[0] queue = short", restricts},
		{"qmgr", "create node n1[0] resources_available.ncpus = 4", harmless},
		{"qmgr", "create node n1 no_multinode_jobs = True", restricts},
		{"qmgr", "create node n1 priority = 5", harmless},
		{"maui", "CLASSCFG[short] HOSTLIST=gone", restricts},
		{"maui", "CLASSCFG[gone] HOSTLIST=n1", harmless},
		{"maui", "USERCFG[ann] PLIST=p&", restricts},
		{"maui", "USERCFG[ann] PLIST=p", harmless},
		{"maui", "USERCFG[ann] MAXWC=4", restricts},
		{"maui", "USERCFG[ann] MAXIPROC=4", harmless},
		{"maui", "GROUPCFG[staff] ALIST=physics", restricts},
		{"maui", "QOSCFG[low] QFLAGS=DEDICATED", restricts},
		{"maui", "QOSCFG[low] QFLAGS=NOBF", harmless},
		{"maui", "AMCFG[bank] TYPE=GOLD", restricts},
		{"maui", "BANKTYPE QBANK", restricts},
		{"maui", "BACKFILLPOLICY BESTFIT", harmless},
		{"maui", "SRCFG[day] USERLIST=!ben", restricts},
		{"sched", "fairshare_enforce_no_shares: true", restricts},
		{"sched", "backfill_prime: perhaps", restricts},
		{"sched", "round_robin: true", harmless},
	} {
		files := sampleWith(c.file).with(c.file, c.lines+"\n")
		plan := files.mustPlan(t)
		items := unsupportedAt(plan, files, c.file)
		if len(items) == 0 || items[0].Restricts != c.restricts || len(plan.DroppedRestrictions()) > 0 != c.restricts {
			t.Errorf("%q gives %+v", c.lines, items)
		}
	}
}
