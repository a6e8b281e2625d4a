// Package workload reads the jobs to simulate, and the cluster that they ran on. They come from a trace in the
// Standard Workload Format (SWF), from accounting files, or from a running head.
package workload

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/sim"
)

// These are the positions of the fields in a line of the Standard Workload Format.
const (
	swfNumber = iota
	swfSubmit
	swfWait
	swfRun
	swfAllocated
	_
	_
	swfRequested
	swfEstimate
	_
	swfStatus
	swfUser
	swfGroup
	swfProgram
	swfQueue
	swfFields = 18
)

const (
	// swfEpoch, a Monday, is the start of a trace whose header gives no start time.
	swfEpoch = 946857600
	// maxSeconds keeps sums of times far from overflow.
	maxSeconds = 1 << 32
)

// swfJob holds the fields of one line of a trace, up to the last that is used. A negative value means unknown.
type swfJob [swfQueue + 1]int64

// swfUsedFields lists the fields that are parsed. The others may hold anything.
var swfUsedFields = [...]int{
	swfNumber, swfSubmit, swfWait, swfRun, swfAllocated, swfRequested, swfEstimate,
	swfStatus, swfUser, swfGroup, swfProgram, swfQueue,
}

// These are the values of the field swfStatus that matter. The three from swfFirstPartial to swfLastPartial mark a
// line as only one part of a job's run.
const (
	swfFailed       = 0
	swfFirstPartial = 2
	swfLastPartial  = 4
	swfCancelled    = 5
)

// nonBlankLines yields the number and the trimmed text of each line that is not blank.
func nonBlankLines(name string, text []byte) (iter.Seq2[int, string], error) {
	text, err := pbstext.Clean(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return func(yield func(int, string) bool) {
		number := 0
		for line := range bytes.Lines(text) {
			// Files that have been concatenated may each bring a byte-order mark.
			line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
			number++
			if len(line) > 0 && !yield(number, string(line)) {
				return
			}
		}
	}, nil
}

// ReadSWF reads a trace. If procs is not zero, it overrides the number of processors in the header. ReadSWF also
// returns the number that applies, or zero if there is none.
func ReadSWF(name string, text []byte, procs int64) (*sim.Workload, int64, error) {
	all, err := nonBlankLines(name, text)
	if err != nil {
		return nil, 0, err
	}
	var jobs []swfJob
	header := map[string]int64{}
	for number, line := range all {
		if comment, isComment := strings.CutPrefix(line, ";"); isComment {
			err = readHeader(comment, header)
		} else {
			jobs = append(jobs, swfJob{})
			err = jobs[len(jobs)-1].read(line)
		}
		if err != nil {
			return nil, 0, fmt.Errorf("%s:%d: %w", name, number, err)
		}
	}
	w := &sim.Workload{}
	procs = cmp.Or(procs, header["maxprocs"], header["maxnodes"])
	begin := model.Time(0).Plus(cmp.Or(header["unixstarttime"], swfEpoch))
	for i := range jobs {
		if cause := jobs[i].dropCause(procs); cause != "" {
			w.Dropped.Add(decimal(jobs[i][swfNumber]), cause)
		} else {
			w.Jobs = append(w.Jobs, jobs[i].job(begin))
		}
	}
	w.Sort()
	return w, procs, nil
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

// readHeader stores the value of a header comment in header, if it is one of those that are used.
func readHeader(comment string, header map[string]int64) error {
	key, value, _ := strings.Cut(comment, ":")
	key = strings.TrimSpace(key)
	name := strings.ToLower(key)
	words := strings.Fields(value)
	limits := map[string]int64{"maxprocs": sim.MaxCores, "maxnodes": sim.MaxCores, "unixstarttime": maxSeconds}
	most := limits[name]
	if most == 0 || len(words) == 0 {
		return nil
	}
	n, err := strconv.ParseInt(words[0], 10, 64)
	if err != nil || n > most {
		return fmt.Errorf("%s is %.40q, not a whole number up to %d", key, words[0], most)
	}
	header[name] = max(n, 0)
	return nil
}

func (j *swfJob) read(line string) error {
	line, _, _ = strings.Cut(line, ";")
	words := strings.Fields(line)
	if len(words) != swfFields {
		return fmt.Errorf("a job has %d numbers with spaces between them, and a comment begins with a semicolon; "+
			"this line has %s", swfFields, model.Plural(len(words), "field"))
	}
	for _, field := range swfUsedFields {
		// Only .0 and .00 are accepted as decimals, because 1.000 may mean a thousand.
		n, err := strconv.ParseInt(strings.TrimSuffix(strings.TrimSuffix(words[field], ".00"), ".0"), 10, 64)
		if err != nil || n > maxSeconds {
			return fmt.Errorf("field %d is %.40q, not a whole number up to %d", field+1, words[field], maxSeconds)
		}
		j[field] = n
	}
	return nil
}

// size returns the processors that the job requested or, if that is unknown, those that it was allocated.
func (j *swfJob) size() int64 {
	if j[swfRequested] > 0 {
		return j[swfRequested]
	}
	return j[swfAllocated]
}

// dropCause returns why the job cannot be replayed, or "" if it can.
func (j *swfJob) dropCause(procs int64) string {
	switch {
	case j[swfStatus] >= swfFirstPartial && j[swfStatus] <= swfLastPartial:
		return "only a part of a job's run"
	case j[swfSubmit] < 0:
		return "no time of submission"
	case j[swfRun] <= 0:
		return "no run time"
	case j[swfEstimate] <= 0:
		return "no requested time"
	case j.size() <= 0:
		return "no number of processors"
	case procs > 0 && j.size() > procs:
		return fmt.Sprintf("more than the machine's %d processors", procs)
	}
	return ""
}

func (j *swfJob) job(begin model.Time) sim.Job {
	named := func(kind string, field int, unknown string) string {
		if j[field] < 0 {
			return unknown
		}
		return kind + decimal(j[field])
	}
	run := sim.Run{
		Length: model.Time(0).Plus(min(j[swfRun], j[swfEstimate])),
		Waited: model.Time(0).Plus(max(j[swfWait], -1)),
	}
	if j[swfStatus] == swfFailed || j[swfStatus] == swfCancelled {
		run.Code = 1
	}
	return sim.Job{
		ID:        decimal(j[swfNumber]),
		Submitted: begin.Plus(j[swfSubmit]),
		Runs:      []sim.Run{run},
		Request: sim.Request{
			User:  named("user", swfUser, "unknown"),
			Group: named("group", swfGroup, "unknown"),
			Host:  "head",
			Name:  named("program", swfProgram, ""),
			Queue: named("queue", swfQueue, ""),
			Resources: []model.ResourceText{
				{Name: resource.Procs, Value: decimal(j.size())},
				{Name: resource.Walltime, Value: decimal(j[swfEstimate])},
			},
		},
	}
}

// Machine returns the nodes for a trace. A trace gives only a number of processors, so there is one node that has
// them all.
func Machine(procs int64) []model.Node {
	return []model.Node{{Name: "machine", Hardware: model.Hardware{Cores: procs}}}
}
