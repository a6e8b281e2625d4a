package tests

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"purser/core/sim"
	"purser/tests/harness"
)

// traceJob is one job of a workload trace. Its times are in seconds.
type traceJob struct{ submit, procs, walltime, run, user int }

// traceStart is a Monday, at midnight in UTC.
const traceStart = 1_893_974_400

// traceOf returns a trace in the Standard Workload Format, for a machine with that many processors.
func traceOf(procs int, jobs ...traceJob) string {
	text := fmt.Appendf(nil, "; MaxProcs: %d\n; UnixStartTime: %d\n", procs, traceStart)
	for i, j := range jobs {
		const line = "%d %d -1 %d %d -1 -1 %[4]d %d -1 1 %d 1 -1 -1 -1 -1 -1\n"
		text = fmt.Appendf(text, line, i+1, j.submit, j.run, j.procs, j.walltime, j.user)
	}
	return string(text)
}

// backfillTrace returns a trace for 4 processors that has each case of backfill.
func backfillTrace() string {
	return traceOf(4,
		traceJob{0, 2, 100, 80, 1},   // It ends early.
		traceJob{10, 3, 50, 50, 2},   // It is wide, and gets a reservation at 100.
		traceJob{20, 1, 70, 70, 3},   // It ends before the reservation.
		traceJob{30, 2, 100, 10, 3},  // It would delay the reservation.
		traceJob{40, 1, 500, 200, 1}, // It runs through the reservation, on the processor that is left over.
	)
}

// simulate runs purser simulate, and returns its report. It leaves a line for each job in jobs.csv.
func simulate(s harness.Shell, options string) (r sim.Report) {
	s.T.Helper()
	harness.Check(s.T, json.Unmarshal([]byte(s.Run("purser simulate --json --csv jobs.csv "+options)), &r))
	return r
}

// expectWaits checks how long each job of the last simulation waited. A job that never started shows as "-".
func expectWaits(s harness.Shell, waits string) {
	s.T.Helper()
	s.Expect(`awk -F, 'NR > 1 {print ($9 == "" ? "-" : $9)}' jobs.csv | xargs`, 0, "^"+waits+"$")
}

func TestSimulationMatchesAHandWorkedBackfill(t *testing.T) {
	t.Parallel()
	s := harness.NewShell(t)
	s.Write("t.swf", backfillTrace())
	r := simulate(s, "--swf t.swf")
	// The wide job starts when the third has ended, at 90, and the fourth after it, at 140.
	expectWaits(s, "0 80 0 110 0")
	if r.Jobs != 5 || r.MeanWait != 38 || r.MaxWait != 110 || r.MeanSlowdown != (1+2.6+1+12+1)/5 ||
		r.Utilization != 600.0/(4*240) ||
		r.Baseline != nil {
		t.Errorf("%+v", r)
	}
	s.Expect("purser simulate --swf t.swf", 0, `^Mean wait +38 s\n(.*\n)*^user3 +2 +0 +55 s`)
	s.Run(`purser simulate --swf t.swf 2>err | sed 1d >a; grep -v Max t.swf | gzip >t.gz; ` +
		`purser simulate --swf t.gz --procs 4 | sed 1d | cmp - a && test ! -s err`)
	s.Terminal("purser simulate --swf t.swf").See(`Simulating \[.*\] +\d+%(.|\n)*Mean wait`)

	r = simulate(s, "--swf t.swf --add-nodes 1:like=machine")
	expectWaits(s, "0 80 0 110 0 0 0 0 0 0")
	if r.Baseline.Cores != 4 || r.Cores != 8 || r.Change.Sooner != 2 || len(r.Change.Gains) != 1 ||
		r.Change.Gains[0].User != "user2" {
		t.Errorf("%+v, %+v", r, r.Change)
	}
	s.Expect("purser simulate --swf t.swf --nodes 'n[1-4]:ncpus=1' --remove-nodes 'n[3-4]'", 0,
		`^Under default - 2 nodes, 1 job: refused: cannot locate feasible nodes.*\(first: 2\)`)
	simulate(s, "--swf t.swf --part 2/2")
	expectWaits(s, "0 0 0")

	for options, complaint := range map[string]string{
		"":                              "with one of --swf",
		"--swf t.swf --live":            "with one of --swf",
		"--swf t.swf --assume 1h":       "needs --live",
		"--history 30":                  "such as 30d",
		"--swf t.swf --part 3/2":        "such as 1/2",
		"--swf t.swf --add-nodes 2":     "give ncpus",
		"--swf t.swf --remove-nodes n9": "cannot locate node n9",
	} {
		s.Expect("purser simulate "+options, 2, complaint)
	}
	s.Expect("purser simulate --swf t.gz", 1, "t.gz: the header has no MaxProcs; give --procs N")
	s.Expect("purser simulate --swf t.swf --etc .", 1, "neither purser.toml nor hooks")
	s.Expect("echo 6 7 >>t.swf; purser simulate --swf t.swf", 1, "t.swf:8: a job has 18 numbers")
}

// easyStarts returns each job's start time under EASY backfill as the literature describes it, by counting processors.
func easyStarts(procs int, jobs []traceJob) []int {
	starts := make([]int, len(jobs))
	var waiting, running []int
	for next := 0; next < len(jobs) || len(waiting) > 0; {
		now := math.MaxInt
		if next < len(jobs) {
			now = jobs[next].submit
		}
		for _, i := range running {
			now = min(now, starts[i]+jobs[i].run)
		}
		running = slices.DeleteFunc(running, func(i int) bool { return starts[i]+jobs[i].run == now })
		for ; next < len(jobs) && jobs[next].submit == now; next++ {
			waiting = append(waiting, next)
		}
		freeAt := func(at int) int {
			free := procs
			for _, i := range running {
				if starts[i]+jobs[i].walltime > at {
					free -= jobs[i].procs
				}
			}
			return free
		}
		var left []int
		shadow := now
		for _, i := range waiting {
			j := jobs[i]
			delaysNobody := left == nil || now+j.walltime <= shadow || j.procs+jobs[left[0]].procs <= freeAt(shadow)
			if j.procs <= freeAt(now) && delaysNobody {
				starts[i] = now
				running = append(running, i)
				continue
			}
			// The shadow time is when the first job that is left waiting can start.
			left = append(left, i)
			for freeAt(shadow) < jobs[left[0]].procs {
				shadow++
			}
		}
		waiting = left
	}
	return starts
}

// busyTrace returns a seeded workload for 16 processors, in which two users' jobs end long before their walltime.
func busyTrace(count int) (jobs []traceJob) {
	random := rand.New(rand.NewPCG(1, 2))
	now := 0
	for range count {
		now += 10 * random.IntN(14)
		j := traceJob{
			submit:   now,
			procs:    1 + random.IntN(1+random.IntN(16)),
			walltime: 200 * (1 + random.IntN(4)),
			user:     random.IntN(6),
		}
		j.run = 10 + 10*random.IntN(j.walltime/10)
		if j.user < 2 {
			j.run = 10
		}
		jobs = append(jobs, j)
	}
	return jobs
}

func TestTheEasyPolicyIsEASYBackfill(t *testing.T) {
	t.Parallel()
	s := harness.NewShell(t)
	jobs := busyTrace(600)
	s.Write("t.swf", traceOf(16, jobs...))
	var waits []string
	for i, start := range easyStarts(16, jobs) {
		waits = append(waits, fmt.Sprint(start-jobs[i].submit))
	}
	copyPolicy(s, "easy")
	simulate(s, "--swf t.swf --etc easy")
	expectWaits(s, strings.Join(waits, " "))

	// The policy reserves for only one job, however many queues there are.
	s.Run(`awk '!/^;/ {$15 = $1 % 3 + 1} 1' t.swf >queues.swf`)
	if r := simulate(s, "--swf queues.swf --etc easy"); len(r.ByQueue) != 3 {
		t.Errorf("the queues are %+v", r.ByQueue)
	}
	expectWaits(s, strings.Join(waits, " "))
}

func TestSimulationRunsHooksOnItsOwnClock(t *testing.T) {
	t.Parallel()
	s := harness.NewShell(t)
	jobs := []traceJob{{0, 1, 100, 100, 1}, {10, 1, 100, 100, 2}, {20, 1, 100, 100, 1}}
	s.Write("t.swf", traceOf(1, jobs...))
	for _, c := range []struct{ hooks, options, waits, says string }{
		{
			hooks: `purser.on("priority", function(job) return job.owner == "user1" and 1 or 0 end)`,
			waits: "0 190 80",
		},
		{
			hooks: `purser.on("priority", function(job, ctx) return ctx.user.core_hours end)`,
			waits: "0 190 80",
		},
		{
			hooks: `purser.on("job_end", function(job)
				purser.store.add(job.owner, job.used.walltime); purser.run({"touch", "` + s.Dir + `/ran"})
			end)
			purser.on("priority", function(job) return purser.store.get(job.owner) == 100 and 1 or 0 end)`,
			waits: "0 190 80",
			says:  "hooks asked for 3 commands; none was run",
		},
		{
			hooks: `purser.on("admit", function(job, ctx)
				if ctx.user.running > 0 then return purser.reject("one at a time") end
			end)`,
			waits: "0 90 -",
			says:  `1 job: rejected by a hook: one at a time \(first: 3\)`,
		},
		{
			hooks: `purser.on("admit", function(job) job.walltime = 50 end)`,
			waits: "0 40 80",
			says:  "Cut short by their walltime +3",
		},
		{
			hooks: `purser.on("admit", function(job) if job.owner == "user2" then purser.hold("ask us") end end)`,
			waits: "0 - 80",
			says:  "1 job: never started: held .* ask us",
		},
		{
			hooks: `purser.on("admit", function(job) purser.hold("until one") end)
			purser.on("periodic", function()
				for job in purser.jobs({state = "held"}) do if purser.date().hour >= 1 then job:release() end end
			end, {every = 600})`,
			waits: "3600 3690 3780",
		},
		{
			hooks: `purser.on("before_run", function(job)
				if purser.now() < job.submitted + 1000 then return purser.postpone("wait", 1000) end
			end)`,
			waits: "1000 1090 1180",
		},
		{
			hooks: `purser.on("node_filter", function(job, node)
				return node.name == "a" and job.owner == "user1", "not here"
			end)`,
			options: "--nodes a,b:ncpus=1",
			waits:   "0 - 80",
			says:    "never started: .*not here",
		},
		{
			hooks: `purser.on("node_filter", function(job, node) return node.name == "a" or job.owner == "user1" end)
			purser.on("node_score", function(job, node) return node.name == "b" and 1 or 0 end)`,
			options: "--nodes a,b:ncpus=1",
			waits:   "0 0 80",
		},
		{
			hooks: `purser.on("priority", function(job) return job.nonsense end) ` +
				`purser.on("job_setup", function() end)`,
			waits: "0 90 180",
			says:  `priority failed \d+ times, last with hooks/site.lua:1.*\n.*job_setup .* was not called`,
		},
	} {
		s.Write("etc/hooks/site.lua", c.hooks)
		s.Expect("chmod -R go-w etc; purser simulate --swf t.swf --etc etc --csv jobs.csv "+c.options, 0, c.says)
		expectWaits(s, c.waits)
	}
	s.Run("test ! -e ran")

	s.Write("etc/hooks/site.lua",
		`purser.on("admit", function(job) if job.owner == "user2" then job.qos = "urgent" end end)`)
	for method, waits := range map[string]string{"suspend": "100 0 180", "requeue": "110 0 190", "delete": "- 0 90"} {
		s.Write("etc/purser.toml", "[scheduler]\npreempt_order = ['"+method+"']\nqos.urgent.express = true\n")
		simulate(s, "--swf t.swf --etc etc")
		expectWaits(s, waits)
	}
}

// copyPolicy copies one of the policies that ship in etc/policies into the shell's directory.
func copyPolicy(s harness.Shell, name string) {
	shipped, err := filepath.Abs("../etc/policies/" + name)
	harness.Check(s.T, err)
	s.Run("cp -R '" + shipped + "' . && chmod -R go-w " + name)
}

func TestTheResponsivePolicyFavoursShortJobs(t *testing.T) {
	t.Parallel()
	s := harness.NewShell(t)
	copyPolicy(s, "responsive")
	copyPolicy(s, "easy")
	s.Write("t.swf", traceOf(16, busyTrace(400)...))
	r := simulate(s, "--swf t.swf --etc easy --etc responsive")
	if r.Jobs != 400 || r.CutShort+r.Preemptions+len(r.Notes) > 0 || r.MeanSlowdown > 0.7*r.Baseline.MeanSlowdown ||
		len(r.Change.Gains) == 0 {
		t.Errorf("%+v\nagainst %+v", r.Summary, r.Baseline)
	}
	s.Run("purser simulate --swf t.swf --etc easy --etc responsive --csv again.csv && cmp jobs.csv again.csv")
}

func TestTheResponsivePolicyWorksOnAHead(t *testing.T) {
	t.Parallel()
	s := harness.NewShell(t)
	copyPolicy(s, "responsive")
	s.Run("printf '\\n%s' '" + harness.NoLoginShell + "' >>responsive/purser.toml")
	c := s.Sandbox("--etc responsive --nodes 1 --cores 1")
	c.Finish(c.Submit("-l walltime=1:00:00", "true"), "0")
	c.Until("purser hook store", "recent/")
	c.Run("qmgr -c 'set server scheduling = false'")
	long := c.Submit("-l walltime=9:00:00", "echo long >>order")
	c.Submit("-l walltime=1:00:00", "echo short >>order")
	c.Run("qmgr -c 'set server scheduling = true'; purser wait " + long)
	c.Expect("xargs <order", 0, "^short long$")
	c.Finish(c.Submit("", "true"), "0")
	c.Expect("purser hook list --json | grep -c last_error", 1, "^0$")
}

func TestSimulationReportsEscapeNames(t *testing.T) {
	t.Parallel()
	s := harness.NewShell(t)
	s.Write("days/20300102",
		"01/02/2030 10:00:00;E;1.old;user=<script>\x1b[2J queue=<b> etime=100 start=100 exec_host=n1/0 end=160\n")
	s.Expect("purser simulate --accounting days --add-nodes 1:like=n1 --html page.html", 0, `^<script>\\x1b\[2J +1 `)
	page := s.Run("cat page.html")
	if !strings.Contains(page, `&lt;script&gt;\x1b[2J`) || strings.Count(page, "<svg") != 6 {
		t.Error(page)
	}
	for _, bad := range []string{"<script", "<b>", "\x1b", "NaN", "%!", "://"} {
		if strings.Contains(page, bad) {
			t.Errorf("the page has %q:\n%s", bad, page)
		}
	}
}

func TestAClusterSimulatesItsPastAndItsQueue(t *testing.T) {
	t.Parallel()
	s := harness.NewShell(t)
	s.Write("etc/purser.toml", harness.NoLoginShell)
	s.Write("etc/hooks/site.lua", `
		purser.on("admit", function(job) if job.name == "moved" then job.queue, job.walltime = "short", 60 end end)
		purser.on("job_end", function() purser.store.add("ended", 1) end)`)
	s.Run("mkdir plain; chmod -R go-w etc")
	c := s.Sandbox("--etc etc --nodes 2 --cores 2")
	c.Run("qmgr -c 'create queue short enabled=t,started=t; set node node02 properties=fast'")
	for _, options := range []string{"-N moved", "-l nodes=2:ppn=2,mem=1gb", "-l nodes=1:fast -t 1-3%1"} {
		c.Run("purser wait '" + c.Submit(options, "true") + "'")
	}
	c.Run("qdel " + c.Submit("-h", "true"))
	c.Until("purser hook store", "ended.* 6$")
	queues := func(r sim.Summary) (names []string) {
		for _, queue := range r.ByQueue {
			names = append(names, fmt.Sprint(queue.Name, queue.Jobs))
		}
		return slices.Sorted(slices.Values(names))
	}
	c.Run("purser report")
	for options, want := range map[string]string{
		"--history 1h":                              "[batch4 short1]",
		"--history 1h --etc plain":                  "[batch5]",
		"--accounting " + accountingFiles:           "[batch4 short1]",
		"--cluster --accounting " + accountingFiles: "[batch4 short1]",
	} {
		r := simulate(c.Shell, options)
		if fmt.Sprint(queues(r.Summary)) != want || r.Cores != 4 || len(r.Input.Dropped) != 1 || len(r.NotRun) != 0 {
			t.Errorf("%s: %+v", options, r)
		}
	}

	running := c.Submit("-l nodes=2:ppn=2,walltime=1:00:00", "sleep 600")
	c.Await(running, "R")
	array := c.Submit("-l walltime=10:00:00 -t 1-2%1", "true")
	c.Submit("-W 'depend=afterokarray:"+array+"'", "true")
	c.Submit("-h", "true")
	r := simulate(c.Shell, "--live --assume 2h")
	const hours = `awk -F, 'NR == 2 {began = $7} NR > 1 && $7 {print $2, ($7 - began) / 3600, ($8 - began) / 3600}' ` +
		`jobs.csv | xargs`
	c.Expect(hours, 0, `^4 0 1 5\[1\] 1 11 5\[2\] 11 21 6 21 23$`)
	if r.Jobs != 3 || len(r.NotRun) != 1 || !strings.Contains(r.NotRun[0].Cause, "held") {
		t.Errorf("%+v", r)
	}
	if r := simulate(c.Shell, "--live --add-nodes 1:like=node01"); r.Change.Sooner != 2 {
		t.Errorf("%+v", r.Change)
	}
	c.Expect("purser hook store", 0, "ended.* 6$")
}
