package tests

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"purser/core/api"
	"purser/core/model"
	"purser/tests/harness"
)

// BenchmarkBehindUnrunnableJobs puts 10,000 jobs that cannot run, no two alike, ahead of a simple one.
func BenchmarkBehindUnrunnableJobs(b *testing.B) {
	c := harness.Start(b, "--nodes 4 --cores 8", harness.Quick)
	c.Run("qmgr -c 'set server refuse_unrunnable=false; create queue dead enabled=t,started=t; set node node04 queue=dead,state=offline'")
	client := api.Client{Socket: c.Root + "/head.sock"}
	for i := range 10_000 {
		job := api.Submission{Options: model.Options{WorkDir: "/", Queue: "dead"}, Script: []byte("true"),
			Resources: []model.ResourceText{{Name: "mem", Value: fmt.Sprint(i+1, "mb")}, {Name: "walltime", Value: "600"}}}
		if i%2 == 0 {
			job.Queue, job.Resources = "batch", append(job.Resources, model.ResourceText{Name: "ncpus", Value: "9"})
		}
		_, err := client.Submit(job)
		harness.Check(b, err)
	}
	var starts []float64
	for b.Loop() {
		times := strings.Fields(c.Run(`date +%s%N; echo 'date +%s%N >began' | qsub -z -d . -j oe -o /dev/null -W block=true; cat began`))
		starts = append(starts, (number(b, times[1])-number(b, times[0]))/1e6)
	}
	slices.Sort(starts)
	b.ReportMetric(starts[len(starts)/2], "median-start-ms")
	b.ReportMetric(starts[len(starts)-1], "worst-start-ms")

	const idle, ticksPerSecond = 30 * time.Second, 100
	ticks := func() float64 {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", c.Daemon("head")))
		harness.Check(b, err)
		fields := strings.Fields(string(stat))
		return number(b, fields[13]) + number(b, fields[14])
	}
	before := ticks()
	time.Sleep(idle)
	b.ReportMetric(100*(ticks()-before)/ticksPerSecond/idle.Seconds(), "idle-%-of-a-core")
	b.ReportMetric(number(b, c.Run(`wc -l <"$PURSER_SANDBOX/head.log"`)), "log-lines")
}

func number(b *testing.B, text string) float64 {
	n, err := strconv.ParseFloat(text, 64)
	harness.Check(b, err)
	return n
}
