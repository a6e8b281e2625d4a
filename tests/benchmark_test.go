package tests

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"purser/core/api"
	"purser/core/model"
	"purser/tests/harness"
)

// BenchmarkBehindUnrunnableJobs puts 10,000 jobs that cannot run, no two alike, ahead of a simple one.
func BenchmarkBehindUnrunnableJobs(b *testing.B) {
	c := harness.Start(b, "--nodes 4 --cores 8", harness.NoLoginShell)
	c.Run("qmgr -c 'set server refuse_unrunnable=false; create queue dead enabled=t,started=t; " +
		"set node node04 queue=dead,state=offline'")
	client := api.Client{Socket: c.Root + "/head.sock"}
	for i := range 10_000 {
		job := api.Submission{
			Options: api.Options{WorkDir: "/", Queue: "dead"},
			Script:  []byte("true"),
			Resources: []model.ResourceText{
				{Name: "mem", Value: fmt.Sprint(i+1, "mb")},
				{Name: "walltime", Value: "600"},
			},
		}
		if i%2 == 0 {
			job.Queue = "batch"
			job.Resources = append(job.Resources, model.ResourceText{Name: "ncpus", Value: "9"})
		}
		_, err := client.Submit(job)
		harness.Check(b, err)
	}
	var starts []float64
	for b.Loop() {
		const timedJob = `date +%s%N; echo 'date +%s%N >began' | qsub -z -d . -j oe -o /dev/null -W block=true; ` +
			`cat began`
		times := strings.Fields(c.Run(timedJob))
		starts = append(starts, (parseNumber(b, times[1])-parseNumber(b, times[0]))/1e6)
	}
	b.ReportMetric(median(starts), "median-start-ms")
	b.ReportMetric(slices.Max(starts), "worst-start-ms")

	const idle = 30 * time.Second
	const ticksPerSecond = 100
	ticks := func() float64 {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", c.Daemon("head")))
		harness.Check(b, err)
		fields := strings.Fields(string(stat))
		return parseNumber(b, fields[13]) + parseNumber(b, fields[14])
	}
	before := ticks()
	time.Sleep(idle)
	b.ReportMetric(100*(ticks()-before)/ticksPerSecond/idle.Seconds(), "idle-%-of-a-core")
	b.ReportMetric(parseNumber(b, c.Run(`wc -l <"$PURSER_SANDBOX/head.log"`)), "log-lines")
}

func parseNumber(b *testing.B, text string) float64 {
	n, err := strconv.ParseFloat(text, 64)
	harness.Check(b, err)
	return n
}

// admitHooks are the hooks that BenchmarkAdmit compares: none, a typical one that tests a group and routes the job, and
// one that reads the job again after changing it.
var admitHooks = []struct{ name, body string }{
	{"plain", ""},
	{
		"typical",
		`if ctx.user:in_group("banned") or job.ngpus > 0 and not ctx.user:in_group("gpu") then
			return purser.reject("no")
		end
		if job.walltime and job.walltime <= purser.duration("00:30:00") then job.queue = "short" end`,
	},
	{"rereading", `job.queue = "short"; if not job.mem then job.mem = job.ncpus * purser.size("2gb") end`},
}

// BenchmarkAdmit measures what an admit hook adds to a submission. Each hook has a head of its own, and each head in
// turn gets 200 submissions from every client.
func BenchmarkAdmit(b *testing.B) {
	for _, clients := range []int{1, 8} {
		b.Run(fmt.Sprint("clients=", clients), func(b *testing.B) {
			const each = 200
			sockets := make([]string, len(admitHooks))
			times := make([][]float64, len(admitHooks))
			for i, hook := range admitHooks {
				c := startWithHook(b, "")
				if hook.body != "" {
					saveHook(c, `purser.on("admit", function(job, ctx) `+hook.body+" end)")
				}
				c.Run("qmgr -c 'create queue short enabled=t,started=t'")
				sockets[i] = c.Root + "/head.sock"
			}
			for b.Loop() {
				for i, socket := range sockets {
					began := time.Now()
					submitMany(b, socket, clients, clients*each, func(int) api.Submission {
						return api.Submission{
							Options:   api.Options{WorkDir: "/"},
							Hold:      true,
							Script:    []byte("true"),
							Resources: []model.ResourceText{{Name: "walltime", Value: "600"}},
						}
					})
					times[i] = append(times[i], millisecondsSince(began)/float64(clients*each))
				}
			}
			b.ReportMetric(median(times[0]), "plain-ms")
			for i, hook := range admitHooks[1:] {
				b.ReportMetric(median(times[i+1])-median(times[0]), hook.name+"-adds-ms")
			}
		})
	}
}

// submitMany submits jobs through the API from several concurrent clients. job makes each from its index.
func submitMany(b testing.TB, socket string, clients, jobs int, job func(int) api.Submission) {
	var group sync.WaitGroup
	for first := range clients {
		group.Go(func() {
			client := api.Client{Socket: socket}
			for i := first; i < jobs; i += clients {
				if _, err := client.Submit(job(i)); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	group.Wait()
}

// BenchmarkReprioritise installs a hook that changes the priority of 100,000 waiting jobs, and puts the newest first.
// It measures from when the hook is loaded until that job runs, which strict ordering prevents until then.
func BenchmarkReprioritise(b *testing.B) {
	const jobs = 100_000
	// One user submits all the jobs, faster than the default limit allows.
	const settings = "[scheduler]\nstrict_ordering = true\n[limits]\nrequests_per_second = 100000\n"
	c := harness.Start(b, "--nodes 1 --cores 8", harness.NoLoginShell+settings)
	c.Await(c.Submit("-l ncpus=5,walltime=1:00:00", "sleep 3600"), "R")
	submitMany(b, c.Root+"/head.sock", 32, jobs, func(i int) api.Submission {
		return api.Submission{
			Options: api.Options{WorkDir: "/", Name: fmt.Sprint("j", i), Account: fmt.Sprint("a", i%100)},
			Script:  []byte("true"),
			Resources: []model.ResourceText{
				{Name: "ncpus", Value: fmt.Sprint(5 + i%4)},
				{Name: "walltime", Value: fmt.Sprint(3600 + i%500)},
			},
		}
	})
	var times []float64
	for round := 1; b.Loop(); round++ {
		name := fmt.Sprint("last", round)
		c.Submit("-j oe -o /dev/null -N "+name, "echo $$ >"+name)
		saveHook(c, fmt.Sprintf(`purser.on("priority", function(job)
			local bonus = job.name == %q and 1e6 or job.account == "a%d" and 1000 or job.ncpus * %[2]d
			return job.priority + bonus
		end)`, name, round))
		began := time.Now()
		c.PID(name)
		times = append(times, millisecondsSince(began))
	}
	b.ReportMetric(median(times), "median-ms")
	b.ReportMetric(slices.Max(times), "worst-ms")
}

// BenchmarkRunaway measures how long the error takes to appear for each runaway hook, and for a syntax error.
func BenchmarkRunaway(b *testing.B) {
	c := startWithHook(b, "")
	worst := map[string]float64{}
	for b.Loop() {
		for _, r := range runaways {
			saveHook(c, runaway("admit", r.body))
			began := time.Now()
			c.Expect("echo true | qsub -N bad", 1, r.says)
			worst[r.name] = max(worst[r.name], millisecondsSince(began))
		}
		began := time.Now()
		saveHook(c, "if then")
		worst["syntax"] = max(worst["syntax"], millisecondsSince(began))
	}
	for name, ms := range worst {
		b.ReportMetric(ms, name+"-ms")
	}
}

func millisecondsSince(since time.Time) float64 { return time.Since(since).Seconds() * 1000 }

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
