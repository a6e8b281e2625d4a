package workload

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"purser/core/dialect"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/sim"
	"purser/core/store/history"
)

// Accounting collects jobs from accounting files. The files may come in any order, and may overlap.
type Accounting struct {
	// Catalog defines the site's custom resources. Unknown resources are dropped from the jobs' requests.
	Catalog resource.Catalog

	workload sim.Workload
	nodes    nodeHistories
	seenRuns map[runKey]bool
	// dropCauses says, for each job that a record mentions, why it cannot be replayed. It is empty for a job that
	// can.
	dropCauses       map[string]string
	ignoredResources map[string]bool
	// invalidRequests counts the jobs whose requests are not valid in Purser.
	invalidRequests sim.Exclusions
	records         int
	// firstErr describes the first damaged record.
	firstErr error
}

// runKey identifies a run, so that a record which is in two files counts once.
type runKey struct {
	id         string
	start, end int64
}

const (
	noEnd      = "no record of its end"
	neverBegan = "deleted before it started"
)

// Read adds the records of one file. A damaged record, such as a crash leaves, is skipped and counted as a dropped
// job.
func (a *Accounting) Read(name string, text []byte) error {
	all, err := nonBlankLines(name, text)
	if err != nil {
		return err
	}
	if a.seenRuns == nil {
		a.seenRuns = map[runKey]bool{}
		a.dropCauses = map[string]string{}
		a.ignoredResources = map[string]bool{}
		a.nodes = nodeHistories{}
	}
	for number, text := range all {
		err := a.addLine(text)
		if err == nil {
			a.records++
			continue
		}
		place := fmt.Sprintf("%s:%d", name, number)
		if a.firstErr == nil {
			a.firstErr = fmt.Errorf("%s: %w", place, err)
		}
		a.workload.Dropped.Add(place, "a damaged record: "+err.Error())
	}
	return nil
}

// addRecord updates what is known of the job that a record is about.
func (a *Accounting) addRecord(line history.Line) error {
	// The record of a whole array repeats those of its members.
	if strings.Contains(line.ID, "[]") {
		return nil
	}
	id := strings.Clone(line.ID)
	cause, known := a.dropCauses[id]
	switch line.Kind {
	case model.JobQueued, model.JobStarted:
		if !known {
			a.dropCauses[id] = noEnd
		}
	case model.JobDeleted, model.JobAborted:
		if !known || cause == noEnd {
			a.dropCauses[id] = neverBegan
		}
	case model.JobEnded:
		fields := line.Fields()
		// A record that has neither time is damaged, which addRun reports.
		neverStarted := fields["start"] == "0" || fields["start"] == "" && fields["end"] != ""
		if !neverStarted {
			a.dropCauses[id] = ""
			return a.addRun(id, fields)
		}
		if !known || cause == noEnd {
			a.dropCauses[id] = neverBegan
		}
	}
	return nil
}

// decodeValue undoes Purser's percent-encoding. It returns a copy, so that the whole line is not kept in memory.
func decodeValue(value string) string {
	if decoded, err := url.PathUnescape(value); err == nil {
		value = decoded
	}
	return strings.Clone(value)
}

// addRun adds a job from the fields of its end record.
func (a *Accounting) addRun(id string, fields map[string]string) error {
	timestamp := func(name string) int64 {
		n, _ := strconv.ParseUint(fields[name], 10, 32)
		return int64(n)
	}
	start := timestamp("start")
	end := timestamp("end")
	granted := allocationOf(fields)
	if start == 0 || end < start || fields["user"] == "" || len(granted) == 0 {
		return errors.New("it lacks a user, an exec_host, a start or an end")
	}
	key := runKey{id, start, end}
	if a.seenRuns[key] {
		return nil
	}
	a.seenRuns[key] = true
	submitted := min(cmp.Or(timestamp("etime"), timestamp("qtime"), timestamp("ctime"), start), start)
	_, host, _ := model.CutHost(fields["owner"])
	job := sim.Job{
		ID:        id,
		Submitted: model.Time(0).Plus(submitted),
		Request: sim.Request{
			User:    decodeValue(fields["user"]),
			Group:   decodeValue(fields["group"]),
			Host:    cmp.Or(decodeValue(host), "head"),
			Name:    jobName(decodeValue(fields["jobname"])),
			Queue:   decodeValue(fields["queue"]),
			Account: decodeValue(fields["account"]),
		},
	}
	if project := decodeValue(fields["project"]); project != dialect.DefaultProject {
		job.Project = project
	}
	asked, request := a.requestOf(id, fields, granted)
	job.Resources = textsOf(asked)
	// Unlike end minus start, the walltime used leaves out the time for which the job was suspended.
	length, err := resource.ParseDuration(fields["resources_used.walltime"])
	if err != nil || length > end-start {
		length = end - start
	}
	code, _ := strconv.Atoi(fields["Exit_status"])
	job.Runs = []sim.Run{{
		Length: clampToWalltime(model.Time(0).Plus(length), asked.Get(resource.Walltime).Amount),
		Code:   code,
		Waited: model.Time(0).Plus(start - submitted),
	}}
	a.workload.Jobs = append(a.workload.Jobs, job)
	window := model.Window{Start: model.Time(0).Plus(start), End: model.Time(0).Plus(end)}
	suspended := model.Time(0).Plus(end - start - length)
	a.nodes.add(window, suspended, granted, &request)
	return nil
}

// clampToWalltime limits a run's length to its walltime, because a job that is killed runs a little longer than
// that. The result is at least 1 ms.
func clampToWalltime(length model.Time, walltime int64) model.Time {
	if walltime > 0 {
		length = min(length, model.Time(0).Plus(walltime))
	}
	return max(length, 1)
}

// jobName replaces the characters that admission refuses in a job's name.
func jobName(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.IsControl(r) {
			return '_'
		}
		return r
	}, name)
}

func textsOf(list resource.List) []model.ResourceText {
	texts := make([]model.ResourceText, len(list))
	for i, value := range list {
		texts[i] = model.ResourceText{Name: value.Name, Value: value.Text}
	}
	return texts
}

// wasInert reports whether a resource may have had no effect on the server that wrote the records.
func wasInert(d resource.Definition) bool {
	properties := []string{resource.Arch, resource.OpSys, resource.Partition, resource.Software}
	return d.Inert || slices.Contains(properties, d.Name)
}

// resourceList returns a record's Resource_List, without the resources that the server derived from the others.
func (a *Accounting) resourceList(fields map[string]string) (list resource.List) {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		name, isResource := strings.CutPrefix(key, "Resource_List.")
		if !isResource {
			continue
		}
		value, err := a.Catalog.Parse(name, decodeValue(fields[key]))
		if err != nil {
			a.ignoredResources[strings.Clone(name)] = true
			continue
		}
		if d := a.Catalog.Definition(name); !d.Restricted() && !wasInert(d) {
			list = list.With(value)
		}
	}
	chunks := list.Get(resource.Select).Text
	list = slices.DeleteFunc(list, func(v resource.Value) bool {
		isSum := v.Name == resource.Cores || v.Name == resource.MemPerCore || v.Name == resource.TorqueGPUs ||
			strings.Contains(":"+strings.ReplaceAll(chunks, "+", ":"), ":"+v.Name+"=")
		return chunks != "" && v.Name != resource.Select && (resource.IsLayout(v.Name) || isSum)
	})
	// ngpus is a derived total if another resource asks for the GPUs.
	others := list.Without(resource.GPUs)
	if slices.ContainsFunc(others, func(v resource.Value) bool { return v.Specifies(resource.GPUs) }) {
		return others
	}
	return list
}

// requestOf returns what a job asked for. If that is not valid in Purser, it returns a request for what the job was
// granted.
func (a *Accounting) requestOf(
	id string,
	fields map[string]string,
	granted []model.NodeReservation,
) (resource.List, resource.Request) {
	list := a.resourceList(fields)
	request, err := a.Catalog.Build(list, false)
	if err == nil {
		return list, request
	}
	a.invalidRequests.Add(id, err.Error())
	var chunks []string
	for _, part := range granted {
		chunk := "1"
		for _, value := range a.Catalog.Amounts(part.Amounts) {
			chunk += ":" + value.String()
		}
		chunks = append(chunks, chunk)
	}
	list = slices.DeleteFunc(list, func(v resource.Value) bool {
		return v.Name != resource.Walltime && v.Name != resource.QoS
	})
	list = list.With(resource.Value{Name: resource.Select, Type: resource.String, Text: strings.Join(chunks, "+")})
	request, _ = a.Catalog.Build(list, false) // Admission reports what is still wrong.
	return list, request
}

// Workload returns the jobs that have been read, and the smallest nodes that could have run them as they ran. Call it
// once, after the last Read.
func (a *Accounting) Workload() (*sim.Workload, []model.Node, error) {
	if a.records == 0 && a.firstErr != nil {
		return nil, nil, a.firstErr
	}
	if a.records == 0 {
		return nil, nil, errors.New("there is no accounting record")
	}
	w := &a.workload
	for _, id := range slices.Sorted(maps.Keys(a.dropCauses)) {
		if cause := a.dropCauses[id]; cause != "" {
			w.Dropped.Add(id, cause)
		}
	}
	if len(a.ignoredResources) > 0 {
		names := strings.Join(slices.Sorted(maps.Keys(a.ignoredResources)), ", ")
		w.Notes = append(w.Notes, "these resources are unknown or unreadable, and were left out of the jobs: "+names)
	}
	for _, group := range a.invalidRequests.List() {
		note := fmt.Sprintf("the allocation was used in place of the request for %s, such as %s: %s",
			model.Plural(group.Jobs, "job"), group.First, group.Cause)
		w.Notes = append(w.Notes, note)
	}
	w.Sort()
	return w, a.nodes.inferNodes(), nil
}

// addLine parses one line of an accounting file and adds its record.
func (a *Accounting) addLine(text string) error {
	line, err := history.ReadLine(text)
	if err != nil {
		return err
	}
	return a.addRecord(line)
}
