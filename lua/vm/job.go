package vm

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	glua "github.com/yuin/gopher-lua"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/lua"
)

// job is a job as a hook sees it.
type job struct {
	*lua.Job
	// own is true of the job that the call is about. No other can be changed.
	own bool
	// variables caches the environment, and is nil until that is read.
	variables resource.List
	// script caches the script, and is nil until that is read.
	script glua.LValue
}

// jobFields is the fields and methods of a job.
var jobFields = sync.OnceValue(func() getters[*job] {
	type value = glua.LValue
	return getters[*job]{
		"id":          (*machine).jobID,
		"name":        func(_ *machine, j *job) value { return stringOrNil(j.Name) },
		"owner":       func(_ *machine, j *job) value { return stringOrNil(j.Owner) },
		"group":       func(_ *machine, j *job) value { return stringOrNil(j.Group) },
		"queue":       func(_ *machine, j *job) value { return stringOrNil(j.Queue) },
		"account":     func(_ *machine, j *job) value { return stringOrNil(j.Account) },
		"project":     func(_ *machine, j *job) value { return stringOrNil(j.Project) },
		"state":       func(_ *machine, j *job) value { return stringOrNil(j.State) },
		"holds":       func(_ *machine, j *job) value { return stringOrNil(j.Holds) },
		"submit_host": func(_ *machine, j *job) value { return stringOrNil(j.SubmitHost) },
		"work_dir":    func(_ *machine, j *job) value { return stringOrNil(j.WorkDir) },
		"priority":    func(_ *machine, j *job) value { return number(j.Priority) },
		"rerunnable":  func(_ *machine, j *job) value { return glua.LBool(j.Rerunnable) },
		"interactive": func(_ *machine, j *job) value { return glua.LBool(j.Interactive) },
		"exclusive":   func(_ *machine, j *job) value { return glua.LBool(j.Request.Exclusive) },
		"count":       func(_ *machine, j *job) value { return number(j.Count) },
		"array_size":  func(_ *machine, j *job) value { return numberOrNil(int64(j.ArraySize)) },
		"array_index": func(_ *machine, j *job) value { return nilUnless(j.Index >= 0, number(j.Index)) },
		"ncpus":       func(_ *machine, j *job) value { return number(j.Request.Total().Cores) },
		"ngpus":       func(_ *machine, j *job) value { return number(j.Request.Total().GPUs) },
		"nodect":      func(_ *machine, j *job) value { return number(j.Request.MaxNodes()) },
		"mem": func(_ *machine, j *job) value {
			return numberOrNil(max(j.Request.Total().Mem, j.Resources.Get(resource.Mem).Amount))
		},
		"walltime":    func(_ *machine, j *job) value { return numberOrNil(j.Resources.Get(resource.Walltime).Amount) },
		"qos":         func(_ *machine, j *job) value { return stringOrNil(j.Resources.Get(resource.QoS).Text) },
		"submitted":   func(_ *machine, j *job) value { return timeOrNil(j.Submitted) },
		"started":     func(_ *machine, j *job) value { return timeOrNil(j.Started) },
		"ended":       func(_ *machine, j *job) value { return timeOrNil(j.Ended) },
		"nodes":       func(m *machine, j *job) value { return nilUnless(len(j.Nodes) > 0, m.stringList(j.Nodes)) },
		"node":        func(_ *machine, j *job) value { return stringOrNil(j.Node) },
		"tmpdir":      func(_ *machine, j *job) value { return stringOrNil(j.TmpDir) },
		"cause":       func(_ *machine, j *job) value { return stringOrNil(string(j.Cause)) },
		"mail_points": func(_ *machine, j *job) value { return stringOrNil(j.MailPoints) },
		"mail_users":  (*machine).mailUsers,
		"join":        func(_ *machine, j *job) value { return stringOrNil(j.Output.Join) },
		"stdout":      func(m *machine, j *job) value { return m.outputPath(j, model.Stdout) },
		"stderr":      func(m *machine, j *job) value { return m.outputPath(j, model.Stderr) },
		"script":      (*machine).script,
		"depends":     (*machine).depends,
		"price":       (*machine).price,
		"balance":     (*machine).balance,
		"exit_status": (*machine).exitStatus,
		"held_by":     (*machine).heldBy,
		"kept":        (*machine).kept,
		"used":        (*machine).used,
		"waited":      (*machine).waitedFor,
		"chunks":      (*machine).chunks,
		"given":       (*machine).given,
		"tags":        (*machine).tags,
		"env":         (*machine).variables,
		"resources":   (*machine).jobResources,
		"hold":        func(m *machine, j *job) value { return m.action("hold", lua.HoldJob, j) },
		"release":     func(m *machine, j *job) value { return m.action("release", lua.ReleaseJob, j) },
		"move":        func(m *machine, j *job) value { return m.action("move", lua.MoveJob, j) },
	}
})

// job returns the object for a job. own is true for the job that the call is about.
func (m *machine) job(view *lua.Job, own bool) *object {
	j := &job{Job: view, own: own}
	o := jobFields().of(m, "job", j)
	o.unlisted = "script"
	setField := m.setter(j, lua.SetField)
	if setField == nil {
		return o
	}
	get := o.get
	o.get = func(field string) glua.LValue {
		if slices.Contains(changeableFields, field) {
			m.refresh(j)
		}
		return get(field)
	}
	o.set = func(field string, value glua.LValue) bool {
		switch {
		case slices.Contains(chosenFields, field):
			setField(field, m.toStoreValue(value))
		case slices.Contains(resourceFields, field):
			setResource := m.setter(j, lua.SetResource)
			setResource(field, m.toStoreValue(value))
		default:
			return false
		}
		return true
	}
	return o
}

// jobID is job.id, which is nil until the job is submitted.
func (m *machine) jobID(j *job) glua.LValue {
	return nilUnless(j.ID != "", glua.LString(j.ID+"."+m.call.Server))
}

// waitedFor is job.waited: the seconds that the job has waited, or did wait, to start.
func (m *machine) waitedFor(j *job) glua.LValue {
	m.result.Volatile = true
	return nilUnless(j.Since != 0, number(cmp.Or(j.Started, j.Ended, m.call.Now).SecondsSince(j.Since)))
}

// exitStatus is job.exit_status: the status that qstat shows, or nil where it shows none.
func (m *machine) exitStatus(j *job) glua.LValue {
	return nilUnless(j.HasExitStatus, number(j.ExitStatus))
}

// heldBy is job.held_by: the reason for each hold, under its owner's name.
func (m *machine) heldBy(j *job) glua.LValue {
	reasons := fields{}
	for _, owner := range model.HoldOwners() {
		reasons[string(owner)] = glua.LNil
	}
	for _, hold := range j.HeldBy {
		reasons[string(hold.Owner)] = stringOrNil(cmp.Or(hold.Text, hold.Reason))
	}
	return m.readOnly("job.held_by", reasons)
}

// kept is job.kept.
func (m *machine) kept(j *job) glua.LValue {
	return m.readOnly("job.kept", fields{
		"ncpus": number(j.Kept.Cores),
		"ngpus": number(j.Kept.GPUs),
		"mem":   number(j.Kept.Mem),
	})
}

// used is job.used, which is nil until the job has ended.
func (m *machine) used(j *job) glua.LValue {
	if j.Cause == "" {
		return glua.LNil
	}
	return m.readOnly("job.used", fields{
		"walltime":         number(float64(j.Usage.WallMillis) / 1000),
		"cput":             number(float64(j.Usage.CPUMillis) / 1000),
		"mem":              number(j.Usage.Mem),
		"vmem":             number(j.Usage.VMem),
		"earlier_walltime": number(float64(j.RequeuedRunMillis) / 1000),
	})
}

// jobResources is job.resources.
func (m *machine) jobResources(j *job) glua.LValue {
	values := func() resource.List { return m.refresh(j).Resources }
	return m.resources("job.resources", values, m.setter(j, lua.SetResource))
}

// given is job.given, which tells whether the user chose a field or a resource.
func (m *machine) given(j *job) glua.LValue {
	get := func(name string) glua.LValue {
		_, err := m.call.Catalog.Lookup(name)
		// A node is not told of the site's resources.
		if err != nil && !slices.Contains(chosenFields, name) && !m.event.OnNodes() {
			m.RaiseError("job.given: %v", err)
		}
		for _, chosen := range j.Chosen {
			if chosen == name || impliesResource(j.Resources.Get(chosen), name) {
				return glua.LTrue
			}
		}
		return glua.LFalse
	}
	return m.wrap(&object{kind: "job.given", names: func() []string { return j.Chosen }, get: get})
}

// impliesResource tells whether a value is another way to ask for the resource with a name, as pmem is for mem.
func impliesResource(value resource.Value, name string) bool {
	if !resource.IsLayout(value.Name) {
		return value.Name == resource.MemPerCore && name == resource.Mem ||
			value.Name == resource.TorqueGPUs && name == resource.GPUs
	}
	if name == resource.Cores {
		return true
	}
	for field := range strings.FieldsFuncSeq(value.Text, func(r rune) bool { return r == ':' || r == '+' }) {
		key, _, _ := strings.Cut(field, "=")
		if key == name || key == resource.TorqueGPUs && name == resource.GPUs {
			return true
		}
	}
	return false
}

func (m *machine) tags(j *job) glua.LValue {
	return m.dictionary("job.tags", func() resource.List { return m.refresh(j).Tags }, m.setter(j, lua.SetTag))
}

// variables is job.env. It fetches the environment only when that is read, because it can be large.
func (m *machine) variables(j *job) glua.LValue {
	entries := func() resource.List {
		if j.variables != nil {
			return j.variables
		}
		m.refresh(j)
		answer := m.ask(lua.Query{Kind: lua.AskEnvironment, Subject: string(j.Environment), Name: j.ID})
		j.variables = make(resource.List, 0, len(answer.Words))
		for _, entry := range answer.Words {
			name, value, _ := strings.Cut(entry, "=")
			j.variables = append(j.variables, resource.Value{Name: name, Text: value})
		}
		return j.variables
	}
	return m.dictionary("job.env", entries, m.setter(j, lua.SetVariable))
}

// jobs is purser.jobs(filter). It returns an iterator, which fetches a page at a time.
func (m *machine) jobs(*glua.LState) int {
	m.requireEvent("purser.jobs", model.OnPeriodic)
	query := lua.Query{Kind: lua.AskJobs}
	m.OptTable(1, m.NewTable()).ForEach(func(key, value glua.LValue) {
		switch key.String() {
		case "owner":
			query.Filter.Owner = value.String()
		case "queue":
			query.Filter.Queue = value.String()
		case "state":
			query.Filter.State = value.String()
		default:
			m.RaiseError("purser.jobs can filter by owner, queue and state, but not by %s", key)
		}
	})
	var page []lua.Job
	return m.push(m.NewFunction(func(*glua.LState) int {
		if len(page) == 0 {
			page = m.ask(query).Jobs
			if len(page) == 0 {
				return 0
			}
		}
		next := &page[0]
		query.Subject = next.ID
		page = page[1:]
		return m.push(m.wrap(m.job(next, false)))
	}))
}
