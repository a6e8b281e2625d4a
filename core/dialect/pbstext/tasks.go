package pbstext

import (
	"slices"
	"strconv"
	"strings"

	"purser/core/model"
	"purser/core/model/resource"
)

// taskSpec is the parsed value of one -L option, TORQUE's request for tasks.
type taskSpec struct {
	count int64
	// chunk is each task's resources in the syntax of select=, such as ":ncpus=4:mem=1gb".
	chunk string
	// wholeNode is set by place=node, and allCores by lprocs=all.
	wholeNode, allCores bool
	// virtual is each task's limit on memory and swap together, in bytes.
	virtual int64
}

// taskResources maps the fields of -L to the resources of select=.
var taskResources = map[string]string{"lprocs": resource.Cores, "memory": resource.Mem, "gpus": resource.GPUs}

// parseTasks parses the value of one -L option, and warns of the fields that have no effect.
func (q *Qsub) parseTasks(text string) (t taskSpec, err error) {
	illegal := Option{'L', text}.Illegal
	for field := range strings.SplitSeq(text, ":") {
		name, value, _ := strings.Cut(field, "=")
		switch {
		case name == "tasks":
			t.count, _ = strconv.ParseInt(value, 10, 32) // Zero is refused below.
		case field == "lprocs=all":
			t.allCores = true
		case taskResources[name] != "":
			t.chunk += ":" + taskResources[name] + "=" + value
		case name == "swap":
			size, err := resource.Size.Parse(name, value)
			if err != nil {
				return t, err
			}
			if err := resource.CheckUnit(resource.Swap, value); err != nil {
				return t, err
			}
			t.virtual = size.Amount
		case field == "place=node":
			t.wholeNode = true
		case name == "place" || slices.Contains([]string{"usecores", "usethreads", "allowthreads"}, field):
			q.Warn("-L %s has no effect: a job always gets cores in as few NUMA nodes as possible", field)
		default:
			return t, illegal("write tasks=N, and then any of lprocs, memory, swap, gpus and place")
		}
	}
	if t.count < 1 || t.virtual > resource.MaxAmount/t.count {
		return t, illegal("write tasks=N, with a count of one or more")
	}
	return t, nil
}

// addTaskResources turns all the -L options into the equivalent -l resources.
func (q *Qsub) addTaskResources() error {
	var parts []string
	var virtual int64
	add := func(name, value string) {
		q.Resources = append(q.Resources, Pair{Name: name, Value: value, Line: q.lastGiven("-L").Line})
	}
	for _, text := range q.taskSpecs {
		t, _ := q.parseTasks(text) // Apply has already checked it.
		count := strconv.FormatInt(t.count, 10)
		virtual += t.count * t.virtual
		switch {
		case t.allCores && (len(q.taskSpecs) > 1 || t.chunk != ""):
			return Option{'L', text}.Illegal("lprocs=all requests whole nodes; leave out memory, gpus and any other -L")
		case t.allCores:
			add(resource.WholeNodes, count)
		case t.wholeNode:
			add(resource.Place, "scatter:excl")
			fallthrough
		default:
			parts = append(parts, count+t.chunk)
		}
	}
	if parts != nil && slices.ContainsFunc(q.Resources, func(p Pair) bool { return p.Name == resource.Select }) {
		return model.Errorf(model.TwoLayouts, "-L cannot be combined with select=")
	}
	if parts != nil {
		add(resource.Select, strings.Join(parts, "+"))
	}
	if virtual > 0 {
		add(resource.VMem, resource.FormatSize(virtual))
	}
	return nil
}
