package admin

import (
	"cmp"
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
	"unicode"

	"golang.org/x/term"

	"purser/core/cli/admin/simview"
	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/sim"
	"purser/core/system"
)

func simulateCommand() console.Command {
	return console.Command{Name: "simulate", Summary: "Replay a workload under a policy, or under two", Run: simulate,
		Usage: "purser simulate --swf FILE [--procs N] [--cluster] [OPTIONS]\npurser simulate --accounting PATH [--cluster] [OPTIONS]\n" +
			"purser simulate --history AGE [OPTIONS]\npurser simulate --live [--assume TIME] [OPTIONS]", Options: `
Runs the real scheduler and hooks on a virtual clock, and changes nothing. Hooks
run no commands, and have a store of their own.

  --swf FILE            a trace in the Standard Workload Format; it may be gzipped
  --procs N             its processors, in place of those in its header
  --accounting PATH     files of TORQUE, OpenPBS or Purser, or their directory
  --cluster             use this cluster's nodes, queues and settings for either
  --history AGE         this cluster's jobs that have ended in, say, the last 30d
  --live                its present jobs, each running for its whole walltime
  --assume TIME         how long those with no walltime run; the default is 1d

  --etc DIR             the policy: purser.toml and hooks/. Twice compares two.
                        Default: this cluster's if it is used, else the built-in
  --nodes NODES         in place of the input's nodes
  --add-nodes NODES     compare with a second run that has these too
  --remove-nodes NAMES  compare with a second run that lacks these
  --part K/N            only the Kth of N equal parts of the jobs, such as 1/2
  --step TIME           how often a priority that grows with the time is looked
                        at between events; the default is 5m, and a head's 10s

  --json                print every figure, in place of the tables
  --html FILE           also write a page with charts
  --csv FILE            also write each job's start and end

NODES is a count or names, and what each node has: 4:ncpus=32:mem=128gb:fast, or
gpu[05-08]:like=gpu01. The options for nodes and --accounting may be repeated.
Using this cluster is for operators.
`}
}

func simulate(c *console.Console, args []string) error {
	o, err := parseSimulation(args)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go system.TendHeap(ctx)
	input, err := o.read(c)
	if err != nil {
		return err
	}
	trials, err := o.trials(c, input.site)
	if err != nil {
		return err
	}
	results, err := replayAll(input.workload, trials)
	if err != nil {
		return err
	}
	figures := sim.NewReport(input.source, input.workload, results...)
	err = report(c, figures, nil, o.asJSON, func() { c.Printf("%s", simview.Text(figures)) })
	return cmp.Or(err, writeOutput(o.html, func(w io.Writer) error {
		_, err := io.WriteString(w, simview.Page(figures))
		return err
	}), writeOutput(o.csv, func(w io.Writer) error { return writeFates(w, results) }))
}

// replayAll runs the trials side by side.
func replayAll(w *sim.Workload, trials []sim.Trial) ([]*sim.Result, error) {
	results, errs := make([]*sim.Result, len(trials)), make([]error, len(trials))
	var done atomic.Int64
	defer showProgress(&done, int64(len(trials)*w.Size()))()
	var replays sync.WaitGroup
	for i, trial := range trials {
		trial.Progress = &done
		replays.Go(func() {
			if results[i], errs[i] = sim.Replay(w, trial); errs[i] != nil {
				errs[i] = fmt.Errorf("%s: %w", trial.Name, errs[i])
			}
		})
	}
	replays.Wait()
	return results, cmp.Or(errs...)
}

// showProgress draws a bar on a terminal, until erase is called.
func showProgress(done *atomic.Int64, total int64) (erase func()) {
	const width = 30
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return func() {}
	}
	ctx, stop := context.WithCancel(context.Background())
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for drawn := false; !drawn || ctx.Err() == nil; drawn = true {
			percent := int(100 * done.Load() / total)
			fmt.Fprintf(os.Stderr, "\rSimulating [%-*s] %3d%%", width, strings.Repeat("#", percent*width/100), percent)
			system.Pause(ctx, 100*time.Millisecond)
		}
		fmt.Fprint(os.Stderr, "\r\033[K")
	})
	return func() {
		stop()
		drawing.Wait()
	}
}

// writeOutput does nothing without a path.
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

func writeFates(w io.Writer, results []*sim.Result) error {
	out := csv.NewWriter(w)
	seconds := func(t model.Time) string { return strconv.FormatFloat(float64(t)/1000, 'f', -1, 64) }
	_ = out.Write([]string{"policy", "job", "user", "queue", "cores", "submitted", "start", "end", "wait_s", "not_run"}) // Error has all of these.
	// A plain word is spared the search for a formula, which is slow.
	text := func(raw string) string {
		if strings.ContainsFunc(raw, func(r rune) bool {
			return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._[]", r)
		}) {
			return spreadsheetText(raw)
		}
		return raw
	}
	for _, result := range results {
		for i := range result.Fates {
			f := &result.Fates[i]
			row := []string{text(result.Name), text(f.ID()), text(f.Job.User), "", "", seconds(f.Job.Submitted), "", "", "", text(f.Lost)}
			if f.Lost == "" {
				copy(row[3:], []string{text(f.Queue), strconv.FormatInt(f.Cores, 10), seconds(f.Since), seconds(f.Start), seconds(f.End), seconds(f.Wait())})
			}
			_ = out.Write(row)
		}
	}
	out.Flush()
	return out.Error()
}
