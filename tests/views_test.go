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

// found goes through all the pages.
func found(t *testing.T, who caller, query string) (ids []string) {
	t.Helper()
	for before := ""; ; {
		page := decoded[api.JobPage](t, who.ask("GET /v1/jobs/search?limit=4&"+query+before, nil))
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
	s, random := newSite(t), rand.New(rand.NewPCG(1, 0))
	s.Run("qmgr -c 'create queue other enabled=t'")
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	jobs := []job{{"0", "daemon", privateName, "batch", "running"}}
	for i := range 60 {
		j := job{"", pick("daemon", "bin"), pick("Alpha", "beta", "alphabet"), pick("batch", "other"), pick("queued", "held", "finished", "finished")}
		request := submission("true")
		request.Name, request.Queue, request.Hold, request.Array = j.name, j.queue, j.state == "held", pick("", "", "1-3")
		ref := s.submit(s.desk.as(j.owner), request)
		if j.id = ref.ID.String(); j.state == "finished" {
			s.after("delete", ref)
		}
		// Some finished jobs are then in the history, and others still in the state.
		if jobs = slices.Insert(jobs, 0, j); i == 40 {
			s.root.ask("POST /v1/report", api.Report{By: model.PerUser}).expect(t, http.StatusOK, "")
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
		if got := found(t, s.root, query); !slices.Equal(got, ids) || len(ids) == 0 {
			t.Errorf("%s finds\n%s\nand not\n%s", query, got, ids)
		}
	}
	if own, all := found(t, s.desk.as("bin"), "state=finished"), found(t, s.root, "state=finished&user=bin"); !slices.Equal(own, all) {
		t.Errorf("a user finds %s, and owns %s", own, all)
	}
	for query, complaint := range map[string]string{"limit=1001": "above the limit of 1000", "limit=0": "from 1 up", "state=done": "is not one of queued", "owner=bin": "not one of the parameters state, user",
		"before=x": "before", "user=a&user=b": "more than once", "array=3": `such as 3\[\]`, "node=none": "no node", "reasons=1": "neither true nor false"} {
		if got := s.root.ask("GET /v1/jobs/search?"+query, nil); got.status < 400 || !got.is(got.status, complaint) {
			t.Errorf("%s: %+v", query, got)
		}
	}
}

func TestTheViewsAndMetricsAgreeWithTheBooks(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 3 --cores 4", harness.Quick)
	c.Write("hook.lua", `purser.on("admit", function(job) if job.name == "faulty" then error("oops") end end)`)
	c.Until(`cp -n hook.lua "$PURSER_SANDBOX/etc/hooks/"; purser hook list`, "admit")
	web := onWeb(c, "head", c.Run("purser web token --read-only"))
	c.Try("echo true | qsub -h -N faulty && qdel 0")
	array := c.Submit("-t 1-6", "exit 1")
	c.Await(array, "C")
	short, _, _ := strings.Cut(array, ".")
	if got := found(t, web, "state=finished&array="+short); len(got) != 6 || !strings.HasSuffix(got[0], "[6]") {
		t.Errorf("the members are %s", got)
	}
	c.Run("pbsnodes -o node03")
	c.PID(c.Submit("-N wide -l nodes=node01:ppn=4+node02:ppn=1,walltime=1:00:00", gate) + ".pid")
	c.Submit("-N next -l nodes=2:ppn=4,walltime=2:00:00", "true")
	c.Run("pbs_rsub -R $(date -d tomorrow +%Y%m%d%H%M) -D 600 -l ncpus=2")

	web.ask("GET /v1/nodes/map", nil).expect(t, http.StatusOK, `"node01","condition":"full","cores":4,"used":4.*"node02","condition":"busy","cores":4,"used":1.*"node03","condition":"offline"`)
	web.ask("GET /v1/overview", nil).expect(t, http.StatusOK, `"queued":1,.*"running":1,.*"capacity":\{"cores":12.*"usable":\{"cores":8.*"assigned":\{"cores":5\b`)
	web.ask("GET /v1/jobs/search?state=queued&reasons=true", nil).expect(t, http.StatusOK, `"reason":\{"kind":"resources"`)
	for query, wanted := range map[string]string{"limit=2": "node01 node02", "limit=2&after=node02": "node03", "condition=busy&condition=offline": "node02 node03", "name=node02": "node02"} {
		var names []string
		for _, node := range decoded[[]model.NodeStatus](t, web.ask("GET /v1/nodes?"+query, nil)) {
			names = append(names, node.Name)
		}
		if strings.Join(names, " ") != wanted {
			t.Errorf("%s lists %s", query, names)
		}
	}

	var line api.Timeline
	harness.Poll(func() bool {
		line = decoded[api.Timeline](t, web.ask("GET /v1/timeline", nil))
		return len(line.Planned) > 0
	})
	if len(line.Running) != 1 || len(line.Planned) != 1 || len(line.Reservations) != 1 || line.Running[0].Cores != 5 || line.Running[0].End != line.Running[0].Start.Plus(3600) ||
		line.Planned[0].Start < line.Running[0].End || line.Planned[0].End != line.Planned[0].Start.Plus(7200) || line.Reservations[0].Cores != 2 {
		t.Errorf("the timeline is %+v", line)
	}

	var whole model.Sample
	if !harness.Poll(func() bool {
		whole = model.Sample{}
		for _, sample := range decoded[api.Trends](t, web.ask("GET /v1/trends?hours=1", nil)).Samples {
			whole = whole.Plus(sample)
		}
		return whole.Starts == 7 && whole.CoresUsed > 0 && len(whole.Shares) == 1 && whole.Shares[0].Used == 1
	}) {
		t.Errorf("the trends add up to %+v", whole)
	}

	metrics := web.ask("GET /metrics", nil).body
	for _, line := range []string{`jobs{queue="batch",state="queued"} 1`, `jobs{queue="(reserved)",state="running"} 0`, `nodes{condition="offline"} 1`, `cores{state="assigned"} 5`, `cores{state="usable"} 8`,
		`job_wait_seconds_count 7`, `job_wait_seconds_bucket{le="+Inf"} 7`, `runs_ended_total{ending="failed"} 6`, `hook_errors_total{event="admit"} 1`, `reservations 1`, `audit_findings 0`} {
		if !strings.Contains(metrics, "\npurser_"+line+"\n") {
			t.Errorf("%s is not among\n%s", line, metrics)
		}
	}
	c.Kill("node01")
	if !harness.Poll(func() bool {
		return web.ask("GET /metrics", nil).is(http.StatusOK, `(?s)"down"\} 1\n.*purser_audit_findings 1\n`)
	}) {
		t.Error("the metrics do not show a node that is lost under a job")
	}
}

func TestMetricsAreForOperatorsAndHaveBoundedLabels(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	web := onWeb(s.Sandbox, "head", s.owner.newToken(t))
	web.ask("GET /metrics", nil).expect(t, http.StatusForbidden, "may not read the metrics")
	s.owner.ask("POST /v1/user-tokens", api.UserTokenRequest{Metrics: true}).expect(t, http.StatusForbidden, "may not read the metrics")
	var queues api.Import
	for i := range 150 {
		queues.Changes = append(queues.Changes, model.Change{Verb: model.Create, Kind: model.QueueKind, Names: []string{fmt.Sprint("a", i)}})
	}
	s.root.ask("POST /v1/import", queues).expect(t, http.StatusOK, "")
	got := web.with(s.desk.as("nobody").newToken(t)).ask("GET /metrics", nil)
	got.expect(t, http.StatusOK, `purser_jobs\{queue="\(other\)",state="running"\} 1\n`)
	if n := strings.Count(got.body, `state="running"`); n != 101 || strings.Contains(got.body, "daemon") || strings.Contains(got.body, "worker") {
		t.Errorf("there are %d queues, or a user or a node, in\n%s", n, got.body)
	}
}

func TestWhyLeavesOutSuggestionsIfAsked(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", "")
	job, err := model.ParseJobRef(c.Submit("-h", "true"))
	harness.Check(t, err)
	for _, spared := range []bool{false, true} {
		why := decoded[api.Why](t, onSocket(c, "head").ask("POST /v1/why", api.Question{Job: &job, NoSuggestions: spared}))
		if len(why.Obstacles) == 0 || (len(why.Suggestions) == 0) != spared {
			t.Errorf("with no_suggestions %v, the obstacles are %v and the suggestions %v", spared, why.Obstacles, why.Suggestions)
		}
	}
}
