package workload

import (
	_ "embed"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"purser/core/model"
	"purser/core/sim"
)

const trace = `; UnixStartTime: 1000000
; MaxNodes: 4
; MaxProcs: 8
9 0 5 100 2 -1 -1 4 60 -1 1 7 3 -1 2 -1 -1 -1
10 0 -1 30 2 12.5 -1 -1 60 -1 0 -1 -1 -1 -1 -1 -1 -1
11 9 0 0 1 -1 -1 1 60 -1 5 7 3 -1 -1 -1 -1 -1
12 9 0 5 1 -1 -1 1 -1 -1 1 7 3 -1 -1 -1 -1 -1
13 9 0 5 9 -1 -1 9 60 -1 1 7 3 -1 -1 -1 -1 -1
14 9 0 5 1 -1 -1 1 60 -1 1 7 3 -1 -1 -1 -1 -1
`

func describe(w *sim.Workload) (all []string) {
	for _, job := range w.Jobs {
		var asked []string
		for _, item := range job.Resources {
			asked = append(asked, item.Name+"="+item.Value)
		}
		all = append(all, fmt.Sprintf("%s at %d by %s/%s/%s in %q: %s runs %d",
			job.ID, job.Submitted/1000, job.User, job.Group, job.Account, job.Queue,
			strings.Join(asked, ","), job.Runs[0].Length/1000))
	}
	for _, loss := range w.Dropped.List() {
		all = append(all, fmt.Sprintf("%d from %s: %s", loss.Jobs, loss.First, loss.Cause))
	}
	return append(all, w.Notes...)
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestATraceIsRead(t *testing.T) {
	w, procs, err := ReadSWF("t", []byte(trace), 0)
	if err != nil || procs != 8 {
		t.Fatal(procs, err)
	}
	expect(t, describe(w),
		`9 at 1000000 by user7/group3/ in "queue2": procs=4,walltime=60 runs 60`,
		`10 at 1000000 by unknown/unknown/ in "": procs=2,walltime=60 runs 30`,
		`14 at 1000009 by user7/group3/ in "": procs=1,walltime=60 runs 5`,
		"1 from 13: more than the machine's 8 processors", "1 from 12: no requested time", "1 from 11: no run time")
	if w, _, _ := ReadSWF("t", []byte(trace), 9); len(w.Jobs) != 4 {
		t.Errorf("with 9 processors: %q", describe(w))
	}
}

// savedForms returns a file's text in each form that editors, Windows and sort may leave it in.
func savedForms(text string) map[string]string {
	reversed := strings.SplitAfter(text, "\n")
	slices.Reverse(reversed)
	return map[string]string{
		"CRLF":     strings.ReplaceAll(text, "\n", "\r\n"),
		"CR":       strings.ReplaceAll(text, "\n", "\r"),
		"BOM":      "\ufeff" + text,
		"blanks":   "\n" + strings.ReplaceAll(text, "\n", " \t\n\n"),
		"unended":  strings.TrimSpace(text),
		"reversed": strings.Join(reversed, ""),
	}
}

func TestATraceReadsTheSameHoweverItIsSaved(t *testing.T) {
	want, _, _ := ReadSWF("t", []byte(trace), 0)
	forms := savedForms(trace)
	forms["tabs"] = strings.ReplaceAll(trace, " ", "\t")
	forms["decimals"] = strings.ReplaceAll(trace, " 60 ", " 60.0 ")
	for name, text := range forms {
		if got, _, err := ReadSWF("t", []byte(text), 0); err != nil || !reflect.DeepEqual(got.Jobs, want.Jobs) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAMistakeInATraceHasItsLine(t *testing.T) {
	for _, c := range [][3]string{
		{"9 0 5 100 ", "9 0 5 1.000 ", `t:4: field 4 is "1.000"`},
		{"9 0 5 100 ", "9 0 5 99999999999 ", "t:4: field 4"},
		{"9 0 5 100 ", "9 0 100 ", "t:4: a job has 18 numbers"},
		{"MaxProcs: 8", "MaxProcs: many", `t:3: MaxProcs is "many"`},
		{"; Unix", "\xff\xfe; Unix", "t: it is saved as UTF-16"},
	} {
		text := strings.Replace(trace, c[0], c[1], 1)
		_, _, err := ReadSWF("t", []byte(text), 0)
		if err == nil || !strings.HasPrefix(err.Error(), c[2]) {
			t.Errorf("%q gives %v", c[1], err)
		}
	}
}

// records is an accounting file with records of both TORQUE and OpenPBS.
//
//go:embed testdata/accounting.txt
var records string

func readRecords(t *testing.T, files ...string) (*sim.Workload, []model.Node) {
	t.Helper()
	var a Accounting
	for _, text := range files {
		if err := a.Read("day", []byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	w, nodes, err := a.Workload()
	if err != nil {
		t.Fatal(err)
	}
	return w, nodes
}

func TestAccountingIsRead(t *testing.T) {
	w, nodes := readRecords(t, records+"01/02/2030 10:00:00;E;7.old;user=ann start=5")
	expect(
		t,
		describe(w),
		`1.old at 100 by ann/lab/my work in "batch": mem=4gb,nodes=2:ppn=2:fast,walltime=00:01:00 runs 60`,
		`2.old at 120 by ben/lab/ in "long": ncpus=4 runs 30`,
		`3[1].old at 200 by cy/lab/an account in "workq": place=pack,select=1:ncpus=8:mem=1gb:ngpus=1 runs 40`,
		`4.old at 400 by cy/lab/ in "workq": select=1:ncpus=2 runs 10`,
		"1 from day:11: a damaged record: it lacks a user, an exec_host, a start or an end",
		"1 from 5.old: "+neverBegan,
		"1 from 6.old: "+noEnd,
		"these resources are unknown or unreadable, and were left out of the jobs: matlab",
		"the allocation was used in place of the request for 1 job, such as 4.old: "+
			"model: no such resource",
	)
	expect(
		t,
		strings.Split(sim.DescribeNodes(nodes), ", "),
		"1:ncpus=2:mem=2gb:fast",
		"1:ncpus=6:mem=2gb:fast",
		"1:ncpus=8:mem=1gb:ngpus=1",
	)
}

func TestASuspendedRunLendsItsCores(t *testing.T) {
	run := func(id, start, end, length int) string {
		return fmt.Sprintf("01/02/2030 10:00:00;E;%d.old;user=ann start=%d end=%d exec_host=n1/0-3 "+
			"Resource_List.ncpus=4 Resource_List.mem=1gb resources_used.walltime=%d\n", id, start, end, length)
	}
	for length, want := range map[int]string{600: "1:ncpus=4:mem=2gb", 890: "1:ncpus=8:mem=2gb"} {
		_, nodes := readRecords(t, run(1, 100, 1000, length)+run(2, 200, 500, 300))
		if got := sim.DescribeNodes(nodes); got != want {
			t.Errorf("after a pause of %d seconds, the nodes are %s", 900-length, got)
		}
	}
}

func TestAccountingReadsTheSameHoweverItIsSaved(t *testing.T) {
	w, nodes := readRecords(t, records)
	forms := savedForms(records)
	forms["twice"] = records + records
	for name, text := range forms {
		other, otherNodes := readRecords(t, text)
		if !slices.Equal(describe(other), describe(w)) || !reflect.DeepEqual(otherNodes, nodes) {
			t.Errorf("%s: %q on %v", name, describe(other), otherNodes)
		}
	}
}

func TestAFileWithNoRecordIsRefused(t *testing.T) {
	var a Accounting
	_ = a.Read("notes", []byte("\nsome notes\n"))
	_, _, err := a.Workload()
	if err == nil || !strings.HasPrefix(err.Error(), "notes:2: it is not an accounting record") {
		t.Error(err)
	}
}
