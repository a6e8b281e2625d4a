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

	"purser/core/history"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/sim"
)

// Accounting gathers the jobs of accounting files, which may come in any order and overlap.
type Accounting struct {
	// Catalog is the site's own resources. Jobs do without any others.
	Catalog resource.Catalog

	workload sim.Workload
	survey   survey
	runs     map[runKey]bool
	// unended has, for each job that is mentioned, why it cannot be replayed, or nothing once it can.
	unended map[string]string
	ignored map[string]bool
	// reshaped is the jobs whose requests make no sense here.
	reshaped sim.Losses
	records  int
	damage   error
}

type runKey struct {
	id         string
	start, end int64
}

const (
	noEnd      = "no record of its end"
	neverBegan = "deleted before it started"
)

// Read passes over a damaged record, as a crash leaves, and counts it as a dropped job.
func (a *Accounting) Read(name string, text []byte) error {
	all, err := lines(name, text)
	if err != nil {
		return err
	}
	if a.runs == nil {
		a.runs, a.unended, a.ignored, a.survey = map[runKey]bool{}, map[string]string{}, map[string]bool{}, survey{}
	}
	for number, text := range all {
		line, err := history.ReadLine(text)
		if err == nil {
			err = a.take(line)
		}
		if err == nil {
			a.records++
			continue
		}
		place := fmt.Sprintf("%s:%d", name, number)
		a.damage = cmp.Or(a.damage, fmt.Errorf("%s: %w", place, err))
		a.workload.Dropped.Add(place, "a damaged record: "+err.Error())
	}
	return nil
}

func (a *Accounting) take(line history.Line) error {
	// The record of a whole array repeats those of its members.
	if strings.Contains(line.ID, "[]") {
		return nil
	}
	id := strings.Clone(line.ID)
	switch cause, known := a.unended[id]; line.Kind {
	case model.JobQueued, model.JobStarted:
		if !known {
			a.unended[id] = noEnd
		}
	case model.JobDeleted, model.JobAborted:
		if !known || cause == noEnd {
			a.unended[id] = neverBegan
		}
	case model.JobEnded:
		fields := line.Fields()
		if start := fields["start"]; start != "0" && (start != "" || fields["end"] == "") {
			a.unended[id] = ""
			return a.takeRun(id, fields)
		} else if !known || cause == noEnd {
			a.unended[id] = neverBegan
		}
	}
	return nil
}

// plain undoes Purser's percent-encoding, and does not keep the whole line alive.
func plain(value string) string {
	if decoded, err := url.PathUnescape(value); err == nil {
		value = decoded
	}
	return strings.Clone(value)
}

func (a *Accounting) takeRun(id string, fields map[string]string) error {
	moment := func(name string) int64 {
		n, _ := strconv.ParseUint(fields[name], 10, 32)
		return int64(n)
	}
	start, end := moment("start"), moment("end")
	granted := grantOf(fields)
	if start == 0 || end < start || fields["user"] == "" || len(granted) == 0 {
		return errors.New("it lacks a user, an exec_host, a start or an end")
	} else if a.runs[runKey{id, start, end}] {
		return nil
	}
	a.runs[runKey{id, start, end}] = true
	submitted := min(cmp.Or(moment("etime"), moment("qtime"), moment("ctime"), start), start)
	_, host, _ := strings.Cut(fields["owner"], "@")
	job := sim.Job{ID: id, Submitted: model.Time(0).Plus(submitted), Request: sim.Request{User: plain(fields["user"]), Group: plain(fields["group"]), Host: cmp.Or(plain(host), "head"),
		Name: jobName(plain(fields["jobname"])), Queue: plain(fields["queue"]), Account: plain(fields["account"])}}
	if project := plain(fields["project"]); project != model.DefaultProject {
		job.Project = project
	}
	asked, request := a.requestOf(id, fields, granted)
	job.Resources = textsOf(asked)
	// This leaves out the time that it was suspended.
	length, err := resource.ParseDuration(fields["resources_used.walltime"])
	if err != nil || length > end-start {
		length = end - start
	}
	code, _ := strconv.Atoi(fields["Exit_status"])
	job.Runs = []sim.Run{{Length: within(model.Time(0).Plus(length), asked.Get(resource.Walltime).Amount), Code: code, Waited: model.Time(0).Plus(start - submitted)}}
	a.workload.Jobs = append(a.workload.Jobs, job)
	a.survey.add(model.Window{Start: model.Time(0).Plus(start), End: model.Time(0).Plus(end)}, model.Time(0).Plus(end-start-length), granted, &request)
	return nil
}

// within takes off the moments that a job had between its walltime and its death.
func within(length model.Time, walltime int64) model.Time {
	if walltime > 0 {
		length = min(length, model.Time(0).Plus(walltime))
	}
	return max(length, 1)
}

// jobName is one that admission takes.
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

// wasInert is true of a resource that may have had no effect on the server that wrote the records.
func wasInert(d resource.Definition) bool {
	properties := []string{resource.Arch, resource.OpSys, resource.Partition, resource.Software}
	return d.Inert || slices.Contains(properties, d.Name)
}

// listOf is Resource_List, less what the server has worked out from the rest.
func (a *Accounting) listOf(fields map[string]string) (list resource.List) {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		name, isResource := strings.CutPrefix(key, "Resource_List.")
		if !isResource {
			continue
		}
		if value, err := a.Catalog.Parse(name, plain(fields[key])); err != nil {
			a.ignored[strings.Clone(name)] = true
		} else if d := a.Catalog.Definition(name); !d.Restricted() && !wasInert(d) {
			list = list.With(value)
		}
	}
	chunks := list.Get(resource.Select).Text
	return slices.DeleteFunc(list, func(v resource.Value) bool {
		isSum := v.Name == resource.Cores || v.Name == resource.MemPerCore || v.Name == resource.TorqueGPUs || strings.Contains(":"+strings.ReplaceAll(chunks, "+", ":"), ":"+v.Name+"=")
		return chunks != "" && v.Name != resource.Select && (resource.IsLayout(v.Name) || isSum)
	})
}

// requestOf falls back on what the job was granted.
func (a *Accounting) requestOf(id string, fields map[string]string, granted []model.Plot) (resource.List, resource.Request) {
	list := a.listOf(fields)
	request, err := a.Catalog.Build(list, false)
	if err == nil {
		return list, request
	}
	a.reshaped.Add(id, err.Error())
	var chunks []string
	for _, plot := range granted {
		chunk := "1"
		for _, value := range a.Catalog.Amounts(plot.Amounts) {
			chunk += ":" + value.String()
		}
		chunks = append(chunks, chunk)
	}
	list = slices.DeleteFunc(list, func(v resource.Value) bool { return v.Name != resource.Walltime && v.Name != resource.QoS })
	list = list.With(resource.Value{Name: resource.Select, Type: resource.String, Text: strings.Join(chunks, "+")})
	request, _ = a.Catalog.Build(list, false) // Admission reports what is still wrong.
	return list, request
}

// Workload ends the reading. The nodes are the least that could have run the jobs as they ran.
func (a *Accounting) Workload() (*sim.Workload, []model.Node, error) {
	if a.records == 0 {
		return nil, nil, cmp.Or(a.damage, errors.New("there is no accounting record"))
	}
	w := &a.workload
	for _, id := range slices.Sorted(maps.Keys(a.unended)) {
		if cause := a.unended[id]; cause != "" {
			w.Dropped.Add(id, cause)
		}
	}
	if len(a.ignored) > 0 {
		w.Notes = append(w.Notes, "jobs do without the resources that are not known here or cannot be read: "+strings.Join(slices.Sorted(maps.Keys(a.ignored)), ", "))
	}
	for _, loss := range a.reshaped.List() {
		w.Notes = append(w.Notes, fmt.Sprintf("what was granted stands for the request of %s, such as %s: %s", model.Plural(loss.Jobs, "job"), loss.First, loss.Cause))
	}
	w.Sort()
	return w, a.survey.nodes(), nil
}
