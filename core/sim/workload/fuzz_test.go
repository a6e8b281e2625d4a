package workload

import (
	"reflect"
	"strings"
	"testing"

	"purser/core/config"
	"purser/core/model"
	"purser/core/sim"
)

// FuzzTrace checks that a trace is either refused by name, or can be replayed. It must also read the same when it is
// saved on Windows.
func FuzzTrace(f *testing.F) {
	f.Add(trace)
	f.Fuzz(func(t *testing.T, text string) {
		w, procs, err := ReadSWF("trace", []byte(text), 0)
		if err != nil {
			checkFileIsNamed(t, "trace", err)
			return
		}
		if !strings.Contains(text, "\r") {
			windows, _, err := ReadSWF("trace", []byte(strings.ReplaceAll(text, "\n", "\r\n")), 0)
			if err != nil || !reflect.DeepEqual(w, windows) {
				t.Errorf("from Windows it gives %+v, %v", windows, err)
			}
		}
		if procs > 0 {
			checkReplay(t, w, Machine(procs))
		}
	})
}

// FuzzAccounting checks that the jobs in any accounting file can be replayed on the nodes that are inferred from it.
func FuzzAccounting(f *testing.F) {
	f.Add(records)
	for record := range strings.Lines(records) {
		f.Add(record)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var a Accounting
		if err := a.Read("day", []byte(text)); err != nil {
			checkFileIsNamed(t, "day", err)
			return
		}
		if w, nodes, err := a.Workload(); err == nil {
			checkReplay(t, w, nodes)
		}
	})
}

func checkFileIsNamed(t *testing.T, name string, err error) {
	t.Helper()
	if !strings.HasPrefix(err.Error(), name+":") {
		t.Errorf("the file is not named: %v", err)
	}
}

// checkReplay replays a workload under the default policy.
func checkReplay(t *testing.T, w *sim.Workload, nodes []model.Node) {
	t.Helper()
	if len(w.Jobs) == 0 {
		return
	}
	for _, job := range w.Jobs {
		if job.Submitted < 0 || job.Runs[0].Length <= 0 {
			t.Errorf("job %s is submitted at %d, and runs for %d ms", job.ID, job.Submitted, job.Runs[0].Length)
		}
	}
	site := sim.NewSite(w)
	site.Nodes = nodes
	policy := sim.Policy{Dialect: model.Torque, Scheduler: config.DefaultScheduler(), Limits: config.DefaultLimits()}
	if _, err := sim.Replay(w, sim.Options{Policy: policy, Site: site, Step: 3600}); err != nil {
		t.Error(err)
	}
}
