package pbstext

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"purser/core/model"
	"purser/core/resource"
)

// setExtensions reads the value of -W x=, in which Maui and Moab take requests that TORQUE does not know.
func (q *Qsub) setExtensions(list string) error {
	q.Extension = strings.TrimPrefix(q.Extension+";"+list, ";")
	for item := range strings.SplitSeq(list, ";") {
		// Moab takes = as well as a colon.
		item = strings.TrimSpace(item)
		end := strings.IndexAny(item+":", ":=")
		if err := q.extend(strings.ToLower(item[:end]), item[min(end+1, len(item)):]); err != nil {
			return err
		}
	}
	return nil
}

func (q *Qsub) extend(name, value string) error {
	set := func(name, value string) {
		q.Resources = withPair(q.Resources, Pair{Name: name, Value: value}, q.FirstWins)
	}
	items := func(separators string) []string {
		return strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(separators, r) })
	}
	flag, reservation, _ := strings.Cut(value, ":")
	switch {
	case value == "":
		return Usagef("illegal -W x value %q: write NAME:VALUE", name)
	case name == resource.AccessPolicy, name == resource.QoS, name == resource.Partition:
		set(name, value)
	case name == resource.HostList:
		set(name, strings.Join(items("+,:"), "+"))
	case name == "advres":
		q.Reservation = value
	case name == "flags" && strings.EqualFold(flag, "advres") && reservation != "":
		q.Reservation = reservation
	case name == "gres":
		for _, item := range items("%,") {
			end := strings.IndexAny(item+"@", "@+:")
			name, count := item[:end], cmp.Or(item[min(end+1, len(item)):], "1")
			if name == "gpu" || name == resource.TorqueGPUs {
				name = resource.GPUs
			}
			set(name, count)
		}
	default:
		return model.Errorf(model.Unsupported, "-W x=%s is not supported; Purser takes NACCESSPOLICY, HOSTLIST, GRES, ADVRES, QOS and PARTITION", strings.ToUpper(name))
	}
	return nil
}

// tasks is one -L.
type tasks struct {
	count int64
	// chunk is the rest of a part of select=.
	chunk               string
	wholeNode, allCores bool
	// virtual is each task's limit on memory and swap together.
	virtual int64
}

func (q *Qsub) parseTasks(text string) (t tasks, err error) {
	illegal := Option{'L', text}.Illegal
	for field := range strings.SplitSeq(text, ":") {
		switch name, value, _ := strings.Cut(field, "="); {
		case name == "tasks":
			t.count, _ = strconv.ParseInt(value, 10, 32) // Zero is refused below.
		case field == "lprocs=all":
			t.allCores = true
		case name == "lprocs" || name == "memory" || name == "gpus":
			t.chunk += ":" + map[string]string{"lprocs": resource.Cores, "memory": resource.Mem, "gpus": resource.GPUs}[name] + "=" + value
		case name == "swap":
			size, err := resource.Size.Parse(name, value)
			if t.virtual = size.Amount; err != nil {
				return t, err
			}
			if err := resource.CheckUnit(resource.Swap, value); err != nil {
				return t, err
			}
		case field == "place=node":
			t.wholeNode = true
		case name == "place" || slices.Contains([]string{"usecores", "usethreads", "allowthreads"}, field):
			q.Warn("-L %s has no effect: a job's cores lie in as few NUMA nodes as they can", field)
		default:
			return t, illegal("write tasks=N, and then any of lprocs, memory, swap, gpus and place")
		}
	}
	if t.count < 1 || t.virtual > resource.MaxAmount/t.count {
		return t, illegal("write tasks=N, with a count of one or more")
	}
	return t, nil
}

// settleTasks says every -L again as resources.
func (q *Qsub) settleTasks() error {
	var parts []string
	var virtual int64
	add := func(name, value string) { q.Resources = append(q.Resources, Pair{Name: name, Value: value}) }
	for _, text := range q.tasks {
		t, _ := q.parseTasks(text) // It has been read before.
		count := strconv.FormatInt(t.count, 10)
		switch virtual += t.count * t.virtual; {
		case t.allCores && (len(q.tasks) > 1 || t.chunk != ""):
			return Option{'L', text}.Illegal("lprocs=all takes whole nodes, and goes with no memory, gpus or other -L")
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
	} else if parts != nil {
		add(resource.Select, strings.Join(parts, "+"))
	}
	if virtual > 0 {
		add(resource.VMem, resource.FormatSize(virtual))
	}
	return nil
}
