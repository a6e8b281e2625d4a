package migrate

import (
	"slices"
	"strings"
	"testing"

	"purser/core/config"
)

const (
	torqueDump  = "set server scheduling = True\nset server next_job_number = 7\n"
	openPBSDump = "set server scheduling = True\nset server default_chunk.ncpus = 1\n"
)

func TestImportTurnsOffPursersDefaultWeights(t *testing.T) {
	for name, c := range map[string]struct {
		files texts
		wait  float64
	}{
		"TORQUE's dump alone":  {texts{"qmgr": torqueDump}, 0},
		"OpenPBS's dump alone": {texts{"qmgr": openPBSDump}, 0},
		"a silent maui.cfg":    {texts{"qmgr": torqueDump, "maui": "LOGLEVEL 1\n"}, 1},
		"a silent scheduler":   {texts{"qmgr": openPBSDump, "sched": "log_filter: 1\n"}, 0},
	} {
		if w := c.files.mustPlan(t).Scheduler.Weights; w.FairShare != 0 || w.Job != 0 || w.Wait != c.wait {
			t.Errorf("%s gives %+v", name, w)
		}
	}
	if got := (texts{"nodes": "n1 np=2\n"}).mustPlan(t).Scheduler.Weights; got != config.DefaultScheduler().Weights {
		t.Errorf("a list of nodes gives %+v", got)
	}
}

func TestALaterDumpLeavesTheWeightsOfAnEarlierImport(t *testing.T) {
	site := NewSite("head", noon)
	site.Scheduler = sample.mustPlan(t).Scheduler
	plan, err := NewPlan(site, texts{"qmgr": torqueDump}.files())
	if err != nil || plan.Scheduler.Text() != site.Scheduler.Text() {
		t.Error(err, plan)
	}
}

func TestUsersMayReserveOnlyIfTheyCouldBefore(t *testing.T) {
	for _, c := range []struct {
		files texts
		may   bool
	}{
		{texts{"qmgr": openPBSDump}, true},
		{texts{"qmgr": openPBSDump + "unset server resv_enable\n"}, true},
		{texts{"qmgr": openPBSDump + "set server resv_enable = False\n"}, false},
		{texts{"qmgr": openPBSDump + "set server resv_enable = perhaps\n"}, false},
		{texts{"qmgr": torqueDump}, false},
		{texts{"qmgr": torqueDump, "sched": "strict_fifo: true ALL\n"}, false},
	} {
		if got := outcome(c.files.mustPlan(t)); strings.Contains(got, "resv_enable = True") != c.may {
			t.Errorf("%v gives\n%s", c.files, got)
		}
	}
}

func TestADumpWithoutQueryOtherJobsKeepsJobsPrivate(t *testing.T) {
	site := NewSite("head", noon)
	site.Server.QueryOtherJobs = new(true)
	plan, err := NewPlan(site, texts{"qmgr": openPBSDump}.files())
	if err != nil || !strings.Contains(outcome(plan), "query_other_jobs = False") {
		t.Error(err, plan)
	}
}

func TestWhatTheOldSystemOnlyRecordedIsIgnored(t *testing.T) {
	for _, c := range []struct {
		files   texts
		ignored []string
	}{
		{texts{"qmgr": torqueDump}, []string{"other", "software"}},
		{texts{"qmgr": torqueDump, "nodes": "n1\n", "maui": "NODECFG[GLOBAL] GRES=matlab:4\n"}, []string{"other"}},
		{texts{"qmgr": openPBSDump}, []string{"software"}},
		{texts{"qmgr": openPBSDump, "nodes": "create node n1 resources_available.software = vasp\n"}, nil},
		{
			texts{"qmgr": openPBSDump + "create resource partition flag=h\n" +
				"create queue q default_chunk.partition = a\n"},
			[]string{"software"},
		},
		{texts{"qmgr": openPBSDump + "create resource qos\n"}, []string{"qos", "software"}},
		{
			texts{"qmgr": openPBSDump + "create resource qos\n", "sched": "resources: mem, arch, software\n"},
			[]string{"qos"},
		},
	} {
		if got := c.files.mustPlan(t).Scheduler.IgnoredResources; !slices.Equal(got, c.ignored) {
			t.Errorf("%v ignores %v", c.files, got)
		}
	}
}

func TestQueueHostsWithoutMauiFileAreReported(t *testing.T) {
	files := texts{"qmgr": torqueDump + "create queue q acl_hosts = n1\n", "nodes": "n1\nn2\n"}
	if dropped := files.mustPlan(t).DroppedRestrictions(); len(dropped) != 1 {
		t.Error(dropped)
	}
	if dropped := files.with("maui", "LOGLEVEL 1\n").mustPlan(t).DroppedRestrictions(); len(dropped) != 0 {
		t.Error(dropped)
	}
}
