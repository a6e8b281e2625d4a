package tests

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"purser/core/api"
	"purser/core/model"
	"purser/tests/harness"
)

// searchJobs returns the ids of all the jobs that a search finds. It asks for pages of four.
func searchJobs(t *testing.T, who caller, query string) (ids []string) {
	t.Helper()
	before := ""
	for {
		page := decodeReply[api.JobPage](t, who.request("GET /v1/jobs/search?limit=4&"+query+before, nil))
		for _, job := range page.Jobs {
			ids = append(ids, job.ID.String())
		}
		if len(page.Jobs) > 4 {
			t.Errorf("%s: a page has %d jobs", query, len(page.Jobs))
		} else if page.Next == nil {
			return ids
		}
		before = "&before=" + page.Next.String()
	}
}

func TestPagesHaveEachMatchingJobOnce(t *testing.T) {
	t.Parallel()
	type job struct{ id, owner, name, queue, state string }
	s := newSite(t)
	random := rand.New(rand.NewPCG(1, 0))
	s.Run("qmgr -c 'create queue other enabled=t'")
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	jobs := []job{{"0", "daemon", privateName, "batch", "running"}}
	for i := range 60 {
		j := job{
			owner: pick("daemon", "bin"),
			name:  pick("Alpha", "beta", "alphabet"),
			queue: pick("batch", "other"),
			state: pick("queued", "held", "finished", "finished"),
		}
		request := submission("true")
		request.Name = j.name
		request.Queue = j.queue
		request.Hold = j.state == "held"
		request.Array = pick("", "", "1-3")
		ref := s.submit(s.desk.as(j.owner), request)
		j.id = ref.ID.String()
		if j.state == "finished" {
			s.apply("delete", ref)
		}
		jobs = slices.Insert(jobs, 0, j)
		// This moves the finished jobs so far to the history, while later ones may still be in the state.
		if i == 40 {
			s.root.request("POST /v1/report", api.ReportRequest{By: model.PerUser}).expect(t, http.StatusOK, "")
			s.Until(`cat "$PURSER_SANDBOX"/state/head/accounting/*`, fmt.Sprint(";Q;", ref.ID.Seq, `\b`))
		}
	}
	for query, wanted := range map[string]func(job) bool{
		"":                          func(j job) bool { return j.state != "finished" },
		"state=finished":            func(j job) bool { return j.state == "finished" },
		"state=held&state=finished": func(j job) bool { return j.state == "finished" || j.state == "held" },
		"state=finished&user=bin":   func(j job) bool { return j.state == "finished" && j.owner == "bin" },
		"state=queued&queue=other":  func(j job) bool { return j.state == "queued" && j.queue == "other" },
		"state=finished&text=ALPHA": func(j job) bool { return j.state == "finished" && j.name != "beta" },
		"text=0.head":               func(j job) bool { return j.id == "0" },
		"node=worker":               func(j job) bool { return j.id == "0" },
	} {
		var ids []string
		for _, j := range jobs {
			if wanted(j) {
				ids = append(ids, j.id)
			}
		}
		if got := searchJobs(t, s.root, query); !slices.Equal(got, ids) || len(ids) == 0 {
			t.Errorf("%s finds\n%s\nand not\n%s", query, got, ids)
		}
	}
	own := searchJobs(t, s.desk.as("bin"), "state=finished")
	all := searchJobs(t, s.root, "state=finished&user=bin")
	if !slices.Equal(own, all) {
		t.Errorf("a user finds %s, and owns %s", own, all)
	}
	for query, complaint := range map[string]string{
		"limit=1001":    "must be at most 1000",
		"limit=0":       "from 1 up",
		"state=done":    "is not one of queued",
		"owner=bin":     "not one of the parameters state, user",
		"before=x":      "before",
		"user=a&user=b": "more than once",
		"array=3":       `such as 3\[\]`,
		"node=none":     "no node",
		"reasons=1":     "neither true nor false",
	} {
		got := s.root.request("GET /v1/jobs/search?"+query, nil)
		if got.status < 400 || !got.is(got.status, complaint) {
			t.Errorf("%s: %+v", query, got)
		}
	}
}

func TestTheViewsAndMetricsAgreeWithTheLedger(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 3 --cores 4", harness.NoLoginShell)
	c.Write("hook.lua", `purser.on("admit", function(job) if job.name == "faulty" then error("oops") end end)`)
	c.Until(`cp -n hook.lua "$PURSER_SANDBOX/etc/hooks/"; purser hook list`, "admit")
	web := onWeb(c, "head", c.Run("purser web token --read-only"))
	c.Try("echo true | qsub -h -N faulty && qdel 0")
	array := c.Submit("-t 1-6", "exit 1")
	c.Await(array, "C")
	short, _, _ := strings.Cut(array, ".")
	if got := searchJobs(t, web, "state=finished&array="+short); len(got) != 6 || !strings.HasSuffix(got[0], "[6]") {
		t.Errorf("the members are %s", got)
	}
	c.Run("pbsnodes -o node03")
	c.PID(c.Submit("-N wide -l nodes=node01:ppn=4+node02:ppn=1,walltime=1:00:00", untilGo) + ".pid")
	c.Submit("-N next -l nodes=2:ppn=4,walltime=2:00:00", "true")
	c.Run("pbs_rsub -R $(date -d tomorrow +%Y%m%d%H%M) -D 600 -l ncpus=2")

	web.request("GET /v1/nodes/map", nil).expect(t, http.StatusOK, `"node01","condition":"full","cores":4,"used":4.*`+
		`"node02","condition":"busy","cores":4,"used":1.*"node03","condition":"offline"`)
	web.request("GET /v1/overview", nil).expect(t, http.StatusOK, `"queued":1,.*"running":1,.*`+
		`"capacity":\{"cores":12.*"usable":\{"cores":8.*"assigned":\{"cores":5\b`)
	web.request("GET /v1/jobs/search?state=queued&reasons=true", nil).
		expect(t, http.StatusOK, `"reason":\{"kind":"resources"`)
	for query, wanted := range map[string]string{
		"limit=2":                          "node01 node02",
		"limit=2&after=node02":             "node03",
		"condition=busy&condition=offline": "node02 node03",
		"name=node02":                      "node02",
	} {
		var names []string
		for _, node := range decodeReply[[]api.NodeStatus](t, web.request("GET /v1/nodes?"+query, nil)) {
			names = append(names, node.Name)
		}
		if strings.Join(names, " ") != wanted {
			t.Errorf("%s lists %s", query, names)
		}
	}

	var line api.Timeline
	harness.Poll(func() bool {
		line = decodeReply[api.Timeline](t, web.request("GET /v1/timeline", nil))
		return len(line.Planned) > 0
	})
	if len(line.Running) != 1 || len(line.Planned) != 1 || len(line.Reservations) != 1 ||
		line.Running[0].Cores != 5 ||
		line.Running[0].End != line.Running[0].Start.Plus(3600) ||
		line.Planned[0].Start < line.Running[0].End ||
		line.Planned[0].End != line.Planned[0].Start.Plus(7200) ||
		line.Reservations[0].Cores != 2 {
		t.Errorf("the timeline is %+v", line)
	}

	var whole model.Sample
	if !harness.Poll(func() bool {
		whole = model.Sample{}
		for _, sample := range decodeReply[api.Trends](t, web.request("GET /v1/trends?hours=1", nil)).Samples {
			part := model.Sample{Readings: sample.Readings, Starts: sample.Starts, CoresUsed: sample.CoresUsed}
			for _, share := range sample.Shares {
				part.Shares = append(part.Shares, model.ShareUse(share))
			}
			whole = whole.Plus(part)
		}
		return whole.Starts == 7 && whole.CoresUsed > 0 && len(whole.Shares) == 1 && whole.Shares[0].Used == 1
	}) {
		t.Errorf("the trends add up to %+v", whole)
	}

	metrics := web.request("GET /metrics", nil).body
	for _, line := range []string{
		`jobs{queue="batch",state="queued"} 1`,
		`jobs{queue="(reserved)",state="running"} 0`,
		`nodes{condition="offline"} 1`,
		`cores{state="assigned"} 5`,
		`cores{state="usable"} 8`,
		`job_wait_seconds_count 7`,
		`job_wait_seconds_bucket{le="+Inf"} 7`,
		`runs_ended_total{ending="failed"} 6`,
		`hook_errors_total{event="admit"} 1`,
		`reservations 1`,
		`audit_findings 0`,
	} {
		if !strings.Contains(metrics, "\npurser_"+line+"\n") {
			t.Errorf("%s is not among\n%s", line, metrics)
		}
	}
	c.Kill("node01")
	if !harness.Poll(func() bool {
		return web.request("GET /metrics", nil).is(http.StatusOK, `(?s)"down"\} 1\n.*purser_audit_findings 1\n`)
	}) {
		t.Error("the metrics do not show a node that is lost under a job")
	}
}

func TestMetricsAreForOperatorsAndHaveBoundedLabels(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	web := onWeb(s.Sandbox, "head", s.owner.newToken(t))
	web.request("GET /metrics", nil).expect(t, http.StatusForbidden, "may not read the metrics")
	s.owner.request("POST /v1/user-tokens", api.UserTokenRequest{Metrics: true}).
		expect(t, http.StatusForbidden, "may not read the metrics")
	var queues api.Import
	for i := range 150 {
		change := model.Change{Verb: model.Create, Kind: model.QueueKind, Names: []string{fmt.Sprint("a", i)}}
		queues.Changes = append(queues.Changes, change)
	}
	s.root.request("POST /v1/import", queues).expect(t, http.StatusOK, "")
	got := web.withToken(s.desk.as("nobody").newToken(t)).request("GET /metrics", nil)
	got.expect(t, http.StatusOK, `purser_jobs\{queue="\(other\)",state="running"\} 1\n`)
	n := strings.Count(got.body, `state="running"`)
	if n != 101 || strings.Contains(got.body, "daemon") || strings.Contains(got.body, "worker") {
		t.Errorf("there are %d queues, or a user or a node, in\n%s", n, got.body)
	}
}

func TestWhyLeavesOutSuggestionsIfAsked(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", "")
	job, err := model.ParseJobRef(c.Submit("-h", "true"))
	harness.Check(t, err)
	for _, omit := range []bool{false, true} {
		request := api.WhyRequest{Job: &job, NoSuggestions: omit}
		why := decodeReply[api.WhyResponse](t, onSocket(c, "head").request("POST /v1/why", request))
		if len(why.Obstacles) == 0 || (len(why.Suggestions) == 0) != omit {
			t.Errorf("with no_suggestions %v, the obstacles are %v and the suggestions %v",
				omit, why.Obstacles, why.Suggestions)
		}
	}
}
