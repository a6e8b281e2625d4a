package admin

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"

	"purser/core/cli/admin/simview"
	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/platform/syncx"
	"purser/core/platform/system"
	"purser/core/sim"
)

func simulateCommand() console.Command {
	return console.Command{
		Name:    "simulate",
		Summary: "Replay a workload under one policy, or compare two",
		Run:     runSimulate,
		Usage: "purser simulate --swf FILE [--procs N] [--cluster] [OPTIONS]\n" +
			"purser simulate --accounting PATH [--cluster] [OPTIONS]\n" +
			"purser simulate --history AGE [OPTIONS]\npurser simulate --live [--assume TIME] [OPTIONS]",
		Options: `
The simulator runs the real scheduler and hooks on a virtual clock. It changes
nothing in the cluster. In a simulation, hooks run no commands, and have a
separate store. Only operators can simulate this cluster, with --cluster,
--history or --live.

Workload:
  --swf FILE            a trace in the Standard Workload Format, which may be
                        gzipped
  --procs N             the trace's number of processors (default: from its
                        header)
  --accounting PATH     an accounting file of TORQUE, OpenPBS or Purser, or a
                        directory of them. May be repeated
  --cluster             run the trace or the accounting files on this cluster's
                        nodes, queues and settings
  --history AGE         the jobs that ended on this cluster within AGE, such as
                        30d
  --live                this cluster's current jobs. Each runs for its whole
                        walltime
  --assume TIME         with --live, the run time of a job that has no walltime
                        (default: 1d)
  --part K/N            split the jobs into N equal parts, and use only part K

Policy and nodes:
  --etc DIR             the policy to use: purser.toml and hooks/ in DIR. Give
                        it twice to compare two policies (default: this
                        cluster's policy if this cluster is simulated, or else
                        the built-in policy)
  --nodes NODES         use these nodes in place of the workload's
  --add-nodes NODES     compare with a second run that also has these nodes
  --remove-nodes NAMES  compare with a second run that lacks these nodes
  --step TIME           how often priorities that grow with time are updated
                        between events (default: 5m). A real head updates them
                        every 10s

NODES is a count or a list of names, followed by what each node has. Examples
are 4:ncpus=32:mem=128gb:fast and gpu[05-08]:like=gpu01. The three options for
nodes may be repeated.

Output:
  --json                print every figure as JSON, in place of the tables
  --html FILE           also write a page with charts
  --csv FILE            also write each job's start and end

Examples:
  purser simulate --history 30d --etc /etc/purser --etc ./new
      Compare the current policy with a new one, on last month's jobs.
  purser simulate --live --add-nodes 4:ncpus=32
      See how four more nodes would shorten today's waits.
`,
	}
}

func runSimulate(c *console.Console, args []string) error {
	o, err := parseSimulateOptions(args)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go system.TuneGC(ctx)
	input, err := o.readInput(c.Client)
	if err != nil {
		return err
	}
	runs, err := o.planRuns(c.Client, input.site)
	if err != nil {
		return err
	}
	results, err := replayAll(input.workload, runs)
	if err != nil {
		return err
	}
	report := sim.NewReport(input.source, input.workload, results...)
	// A simulation can take long, so one output that fails does not keep the others from being written.
	printErr := printResult(c, report, o.asJSON, func() { c.Printf("%s", simview.Text(report)) })
	htmlErr := writeOutput(o.html, func(w io.Writer) error {
		_, err := io.WriteString(w, simview.Page(report))
		return err
	})
	csvErr := writeOutput(o.csv, func(w io.Writer) error { return writeJobsCSV(w, results) })
	switch {
	case printErr != nil:
		return printErr
	case htmlErr != nil:
		return htmlErr
	}
	return csvErr
}

// replayAll replays a workload once for each of the runs, in parallel.
func replayAll(w *sim.Workload, runs []sim.Options) ([]*sim.Result, error) {
	var done atomic.Int64
	stopProgress := showProgress(&done, int64(len(runs)*w.Size()))
	defer stopProgress()
	results := make([]*sim.Result, len(runs))
	errs := make([]error, len(runs))
	var wg sync.WaitGroup
	for i, run := range runs {
		run.Progress = &done
		wg.Go(func() { results[i], errs[i] = sim.Replay(w, run) })
	}
	wg.Wait()
	for i, err := range errs {
		if err != nil {
			return nil, fmt.Errorf("%s: %w", runs[i].Name, err)
		}
	}
	return results, nil
}

// showProgress draws a progress bar if standard error is a terminal. Calling stop erases it.
func showProgress(done *atomic.Int64, total int64) (stop func()) {
	const width = 30
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() {
		for {
			percent := int(100 * done.Load() / total)
			fmt.Fprintf(os.Stderr, "\rSimulating [%-*s] %3d%%", width, strings.Repeat("#", percent*width/100), percent)
			syncx.Sleep(ctx, 100*time.Millisecond)
			if ctx.Err() != nil {
				break
			}
		}
		fmt.Fprint(os.Stderr, "\r\033[K")
	})
	return func() {
		cancel()
		wg.Wait()
	}
}

// writeOutput creates a file and has write fill it. It does nothing if path is empty.
func writeOutput(path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

// writeJobsCSV writes a row for each job of each run.
func writeJobsCSV(w io.Writer, results []*sim.Result) error {
	seconds := func(t model.Time) string { return csvNumber(float64(t) / 1000) }
	header := []string{"policy", "job", "user", "queue", "cores", "submitted", "start", "end", "wait_s", "not_run"}
	out := csv.NewWriter(w)
	if err := out.Write(header); err != nil {
		return err
	}
	for _, result := range results {
		for i := range result.Jobs {
			job := &result.Jobs[i]
			row := make([]string, 0, len(header))
			row = append(row, csvText(result.Name), csvText(job.ID()), csvText(job.Job.User))
			if job.NotRunReason == "" {
				row = append(row, csvText(job.Queue), strconv.FormatInt(job.Cores, 10))
				row = append(row, seconds(job.Since), seconds(job.Start), seconds(job.End), seconds(job.Wait()), "")
			} else {
				row = append(row, "", "", seconds(job.Job.Submitted), "", "", "", csvText(job.NotRunReason))
			}
			if err := out.Write(row); err != nil {
				return err
			}
		}
	}
	out.Flush()
	return out.Error()
}
