package migrate

import (
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// These files have a row for each form that a setting can take. See checkForms for their format.
var (
	//go:embed testdata/qmgr_forms.txt
	dumpForms string
	//go:embed testdata/nodes_forms.txt
	nodeForms string
	//go:embed testdata/maui_forms.txt
	mauiForms string
	//go:embed testdata/sched_config_forms.txt
	schedForms string
)

func TestFormsOfDumps(t *testing.T) {
	base := texts{
		"qmgr": "create resource rack type=string,flag=h\ncreate resource Qlist type=string_array,flag=h\n" +
			"create resource kind\ncreate queue q\n",
	}
	rows := dumpForms
	const notNeeded = `scheduler_iteration log_events max_concurrent_provision mom_job_sync
		node_check_rate pbs_license_linger_time pbs_license_max pbs_license_min tcp_timeout flatuid pbs_license_info
		acl_host_enable auto_node_np job_force_cancel_time moab_array_compatible rpp_retry job_stat_rate poll_jobs
		log_level log_file_max_size log_file_roll_depth log_keep_days owner_purge job_start_timeout nppcu node_pack
		down_on_error note_append_on_error timeout_for_job_delete timeout_for_job_requeue mailer resend_term_delay
		max_job_sequence_id`
	for name := range strings.FieldsSeq(notNeeded) {
		rows += "set server " + name + " = 1 | n\n"
	}
	checkForms(t, base, "qmgr", rows)
}

func TestAHookIsNamedOnce(t *testing.T) {
	plan := texts{"qmgr": `create hook route
set hook route type = site, enabled = true, event = queuejob
set hook route event += modifyjob
set hook route user = pbsadmin, alarm = 30, freq = 120, order = 1, debug = false, fail_action = none
import hook route application/x-python default /root/route.py
import hook route application/x-config base64 -
eyJhIjogMX0=

set server scheduling = False
`}.mustPlan(t)
	ofLines := slices.DeleteFunc(slices.Clone(plan.Items), func(item Item) bool { return item.Line == 0 })
	if len(ofLines) != 2 || plan.Items[0].Verdict != Unsupported ||
		!strings.Contains(outcome(plan), "scheduling = False") {
		t.Error(plan.Items)
	}
}

func TestManyQueuesAndNodes(t *testing.T) {
	files := texts{"qmgr": "create resource Qlist type=string_array,flag=h\n"}
	for i := range 72 {
		files["qmgr"] += fmt.Sprintf("create queue q%d\nset queue q%[1]d default_chunk.Qlist = q%[1]d\n", i)
	}
	for i := range 720 {
		files["nodes"] += fmt.Sprintf("create node n%03d\nset node n%03[1]d resources_available.Qlist = q%d\n"+
			"set node n%03[1]d resources_available.vnode = n%03[1]d\n", i, i/10)
	}
	const fromDefaults = 2 // The order of jobs, and software=.
	// A setting that many nodes share is one line of the plan.
	plan := files.mustPlan(t)
	if len(plan.Request.Changes) != 1+72+720 || len(plan.Items) != 1+2*72+1+72+1+fromDefaults {
		t.Errorf("%d changes and %d items", len(plan.Request.Changes), len(plan.Items))
	}
}

func TestFormsOfNodes(t *testing.T) { checkForms(t, texts{}, "nodes", nodeForms) }

var mauiSite = texts{
	"qmgr":  "create queue q\ncreate queue r\n",
	"nodes": "n0 np=8 a\nn1 np=8 a\nn2 np=8 b\nn13 np=8 b\n",
	"maui":  "FSPOLICY DEDICATEDPS\n",
}

func TestFormsOfMaui(t *testing.T) {
	rows := mauiForms
	const notNeeded = `LOGFILE LOGFILEMAXSIZE LOGLEVEL LOGFILEROLLDEPTH RMPOLLINTERVAL SERVERHOST SERVERPORT ADMINHOST
		ADMINHOSTS DEFERTIME DEFERCOUNT ENABLEMULTIREQJOBS RESDEPTH RMSERVER RMTYPE STATDIR SIMSTOPITERATION
		SIMWORKLOADTRACEFILE ENFORCERESOURCELIMITS JOBAGGREGATIONTIME JOBPRIOACCRUALPOLICY NODEPOLLFREQUENCY`
	for name := range strings.FieldsSeq(notNeeded) {
		rows += name + " 1 | n\n"
	}
	checkForms(t, mauiSite, "maui", rows)
}

func TestFormsOfSchedConfig(t *testing.T) {
	base := texts{"qmgr": "create resource Qlist type=string_array,flag=h\ncreate resource kind\n"}
	checkForms(t, base, "sched", schedForms)
}

func TestAQueuesBackfillDepthDependsOnStrictOrdering(t *testing.T) {
	base := texts{"qmgr": "create queue q\n"}
	checkForms(t, base.with("sched", "strict_ordering: false ALL\n"), "qmgr",
		"set queue q backfill_depth = 3 | n | Without strict_ordering")
	checkForms(t, base.with("sched", "strict_ordering: true ALL\n"), "qmgr", `
set queue q backfill_depth = 3 | c | queue q backfill_depth = 3
set server backfill_depth = 0 | c | strict_ordering = true`)
	onlyQueue := base.with("qmgr", "set server backfill_depth = 0\nset queue q backfill_depth = 3\n")
	if policy := onlyQueue.with("sched", "strict_ordering: true ALL\n").mustPlan(t).Scheduler; policy.StrictOrdering {
		t.Error("backfill is off, although a queue has a depth")
	}
}

func TestFormsOfHolidays(t *testing.T) {
	checkForms(t, texts{"holidays": "* A comment.\r\nHOLIDAYFILE_VERSION1\r\n"}, "holidays", `
weekday 0600 1730 | n | always prime time
YEAR 2026\nweekday 0600 1730 | c | prime_time = ["mon-fri 06:00-17:30", "sat-sun 00:00-24:00"]
YEAR 2026\nweekday 0600 1730\nsaturday none all\nsunday NONE ALL | c | prime_time = ["mon-fri 06:00-17:30"]
YEAR 2026\nweekday none all\nfriday 2200 0600 | c | ["fri 00:00-06:00", "fri 22:00-24:00", "sat-sun
YEAR 2026\nweekday none all\nsaturday none all\nsunday none all | c | prime_time = ["none"]
YEAR 2026\nweekday 0600 2560 | u | a time such as 0600
YEAR 2026\n359 Dec 25 Christmas Day | c | holidays = ["2026-12-25"]
YEAR 2028\n360 | c | holidays = ["2028-12-25"]
YEAR 2019\n1 Jan 1 | c | holidays = ["2026-01-01"]
YEAR 2026\n366 | n | only 365 days
YEAR 2026\nChristmas | u | does not begin with
YEAR soon | u | followed by a year`)
}

func TestFormsOfDedicatedTime(t *testing.T) {
	checkForms(t, texts{"dedicated": "# A comment.\n04/15/1998 12:00 04/15/1998 15:30\n"}, "dedicated", `
4/15/1998 16:00 4/15/1998 16:40 | n | is over
4/5/2026 8:00 04/05/26 24:00 | c | dedicated_time = ["2026-04-05 08:00 to 2026-04-06 00:00"]
04/05/2026 12:00 04/05/2026 11:00 | u | must end after
15/04/2026 12:00 16/04/2026 11:00 | u | MM/DD/YYYY`)
}

func TestIgnoringAQueuesResourceGivesANote(t *testing.T) {
	site := texts{"qmgr": "create resource pool flag=hr\ncreate queue q default_chunk.pool = a\n"}
	pasted := site.with("sched", "resources: \"mem,\u00a0pool,\u00a0arch, software\"\n").mustPlan(t)
	if ignored := pasted.Scheduler.IgnoredResources; len(ignored) > 0 {
		t.Errorf("no-break spaces leave out %v", ignored)
	}
	checkForms(t, site, "sched", "resources: mem | c | does not confine the jobs of q to any nodes")
}

func TestTreeOfShares(t *testing.T) {
	for entity, want := range map[string][]string{
		"euser": {
			`users."*".parent = "unknown"`, "users.ann.shares = 2.0\nusers.ann.parent = \"science\"",
			"departments.science.shares = 30", "departments.unknown.shares = 5",
		},
		"egroup": {
			`groups."*".parent = "unknown"`, `groups.ann.parent = "science"`,
			"groups.science.shares = 30", "groups.unknown.shares = 5",
		},
	} {
		got := outcome(openPBSSample.with("sched", "fairshare_entity: "+entity).mustPlan(t))
		for _, line := range want {
			if !strings.Contains(got, line) {
				t.Errorf("%s lacks %s:\n%s", entity, line, got)
			}
		}
	}
}

func TestMauiTakesAQueuesHostsForItsNodes(t *testing.T) {
	site := maps.Clone(mauiSite)
	site["qmgr"] += "\nset queue q acl_hosts = n2\n"
	checkForms(t, site, "maui", "LOGLEVEL 1 | n | create node n2 np = 8, properties = b,")
}
