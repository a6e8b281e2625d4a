package vm

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	glua "github.com/yuin/gopher-lua"

	"purser/core/model"
	"purser/core/resource"
	"purser/lua"
)

// job is a job in the hands of a hook.
type job struct {
	*lua.Job
	// own is true of the job that the call is about.
	own       bool
	variables resource.List
}

// chosenFields are what job.given knows besides resources.
var chosenFields = []string{"name", "queue", "account", "project", "priority", "rerunnable", "exclusive"}

// changeableFields may differ after a hook's change. Its tags, resources and variables see to themselves.
var changeableFields = slices.Concat(chosenFields, strings.Fields("ncpus ngpus nodect mem walltime qos chunks kept"))

var jobFields = sync.OnceValue(func() getters[*job] {
	type value = glua.LValue
	ended := func(j *job, v value) value { return when(j.Cause != "", v) }
	return getters[*job]{
		"id":          func(m *machine, j *job) value { return when(j.ID != "", text(j.ID+"."+m.call.Server)) },
		"name":        func(_ *machine, j *job) value { return text(j.Name) },
		"owner":       func(_ *machine, j *job) value { return text(j.Owner) },
		"group":       func(_ *machine, j *job) value { return text(j.Group) },
		"queue":       func(_ *machine, j *job) value { return text(j.Queue) },
		"account":     func(_ *machine, j *job) value { return text(j.Account) },
		"project":     func(_ *machine, j *job) value { return text(j.Project) },
		"state":       func(_ *machine, j *job) value { return text(j.State) },
		"holds":       func(_ *machine, j *job) value { return text(j.Holds) },
		"submit_host": func(_ *machine, j *job) value { return text(j.SubmitHost) },
		"work_dir":    func(_ *machine, j *job) value { return text(j.WorkDir) },
		"priority":    func(_ *machine, j *job) value { return number(j.Priority) },
		"rerunnable":  func(_ *machine, j *job) value { return glua.LBool(j.Rerunnable) },
		"interactive": func(_ *machine, j *job) value { return glua.LBool(j.Interactive) },
		"exclusive":   func(_ *machine, j *job) value { return glua.LBool(j.Request.Exclusive) },
		"count":       func(_ *machine, j *job) value { return number(j.Count) },
		"array_size":  func(_ *machine, j *job) value { return amount(int64(j.ArraySize)) },
		"array_index": func(_ *machine, j *job) value { return when(j.Index >= 0, number(j.Index)) },
		"ncpus":       func(_ *machine, j *job) value { return number(j.Request.Total().Cores) },
		"ngpus":       func(_ *machine, j *job) value { return number(j.Request.Total().GPUs) },
		"nodect":      func(_ *machine, j *job) value { return number(j.Request.MostNodes()) },
		"mem": func(_ *machine, j *job) value {
			return amount(max(j.Request.Total().Mem, j.Resources.Get(resource.Mem).Amount))
		},
		"walltime":    func(_ *machine, j *job) value { return amount(j.Resources.Get(resource.Walltime).Amount) },
		"qos":         func(_ *machine, j *job) value { return text(j.Resources.Get(resource.QoS).Text) },
		"submitted":   func(_ *machine, j *job) value { return moment(j.Submitted) },
		"started":     func(_ *machine, j *job) value { return moment(j.Started) },
		"ended":       func(_ *machine, j *job) value { return moment(j.Ended) },
		"nodes":       func(m *machine, j *job) value { return when(len(j.Nodes) > 0, m.words(j.Nodes)) },
		"node":        func(_ *machine, j *job) value { return text(j.Node) },
		"tmpdir":      func(_ *machine, j *job) value { return text(j.TmpDir) },
		"cause":       func(_ *machine, j *job) value { return text(string(j.Cause)) },
		"exit_status": (*machine).exitStatus,
		"held_by":     (*machine).heldBy,
		"kept":        (*machine).kept,
		"used": func(m *machine, j *job) value {
			return ended(j, m.fixed("job.used", fields{"walltime": number(float64(j.Usage.WallMillis) / 1000), "cput": number(float64(j.Usage.CPUMillis) / 1000),
				"mem": number(j.Usage.Mem), "vmem": number(j.Usage.VMem),
				"earlier_walltime": number(float64(j.EarlierMillis) / 1000)}))
		},
		"waited": (*machine).waitedFor, "chunks": (*machine).chunks, "given": (*machine).given, "tags": (*machine).tags, "env": (*machine).variables,
		"resources": func(m *machine, j *job) value {
			return m.resources("job.resources", func() resource.List { return m.current(j).Resources }, m.changer(j, lua.SetResource))
		},
		"hold":    func(m *machine, j *job) value { return m.action("hold", lua.HoldJob, j) },
		"release": func(m *machine, j *job) value { return m.action("release", lua.ReleaseJob, j) },
		"move":    func(m *machine, j *job) value { return m.action("move", lua.MoveJob, j) },
	}
})

func (m *machine) job(facts *lua.Job, own bool) *object {
	j := &job{Job: facts, own: own}
	o := jobFields().of(m, "job", j)
	if change := m.changer(j, lua.SetField); change != nil {
		get := o.get
		o.get = func(field string) glua.LValue {
			if slices.Contains(changeableFields, field) {
				m.current(j)
			}
			return get(field)
		}
		o.set = func(field string, value glua.LValue) bool {
			switch {
			case slices.Contains(chosenFields, field):
				change(field, m.toDatum(value))
			case slices.Contains([]string{resource.Walltime, resource.Mem, resource.Cores, resource.GPUs, resource.QoS}, field):
				m.changer(j, lua.SetResource)(field, m.toDatum(value))
			default:
				return false
			}
			return true
		}
	}
	return o
}

// changer is nil where a job cannot be changed. The host checks each change, and names its line if it is a mistake.
func (m *machine) changer(j *job, topic lua.Topic) func(name string, value model.Datum) {
	if !j.own || m.event != model.OnAdmit && (m.event != model.OnJobSetup || topic != lua.SetVariable) {
		return nil
	}
	return func(name string, value model.Datum) {
		if j.Job != m.call.Job {
			m.RaiseError("this job was kept from an earlier call")
		}
		change := lua.Change{Question: lua.Question{Topic: topic, Name: name, Value: value}, Place: strings.TrimSuffix(m.Where(1), ":")}
		if m.changes, m.outdated, j.variables = append(m.changes, change), m.event == model.OnAdmit, nil; len(m.changes) >= maxChanges {
			m.ask(lua.Question{Topic: lua.AskJob})
		}
	}
}

// maxChanges bounds those that wait to be sent.
const maxChanges = 32

// current is the job with the hook's changes, and all that follows from them.
func (m *machine) current(j *job) *job {
	if m.outdated && j.Job == m.call.Job {
		*j.Job, m.outdated = *m.ask(lua.Question{Topic: lua.AskJob}).Job, false
	}
	return j
}

func (m *machine) waitedFor(j *job) glua.LValue {
	m.result.Volatile = true
	return when(j.Since != 0, number(cmp.Or(j.Started, j.Ended, m.call.Now).SecondsSince(j.Since)))
}

// exitStatus is the one that qstat shows. It is nil where qstat shows none.
func (m *machine) exitStatus(j *job) glua.LValue {
	outcome := model.Outcome{Cause: j.Cause, Code: j.Code, Signal: j.Signal}
	status, known := outcome.Status(m.call.Dialect, j.Started != 0)
	return when(known && j.Cause != "", number(status))
}

// heldBy has, under each owner that holds the job, the reason that it gave.
func (m *machine) heldBy(j *job) glua.LValue {
	reasons := fields{}
	for _, owner := range model.HoldOwners() {
		reasons[string(owner)] = glua.LNil
	}
	for _, hold := range j.HeldBy {
		reasons[string(hold.Owner)] = text(cmp.Or(hold.Text, hold.Reason))
	}
	return m.fixed("job.held_by", reasons)
}

func (m *machine) kept(j *job) glua.LValue {
	return m.fixed("job.kept", fields{"ncpus": number(j.Kept.Cores), "ngpus": number(j.Kept.GPUs), "mem": number(j.Kept.Mem)})
}

func (m *machine) chunks(j *job) glua.LValue {
	return list(m, j.Request.Chunks, func(chunk resource.Chunk) glua.LValue {
		values := slices.Concat(chunk.Wants, m.call.Catalog.Amounts(chunk.Each))
		for _, value := range chunk.Stated {
			if !m.call.Catalog.Definition(value.Name).Counted() && !values.Has(value.Name) {
				values = append(values, value)
			}
		}
		return m.fixed("chunk", fields{"count": number(chunk.Count), "ncpus": number(chunk.Each.Cores), "ngpus": number(chunk.Each.GPUs), "mem": amount(chunk.Each.Mem),
			"properties": m.words(chunk.Labels), "resources": m.resources("chunk.resources", func() resource.List { return values }, nil)})
	})
}

func (m *machine) given(j *job) glua.LValue {
	return m.wrap(&object{kind: "job.given", names: func() []string { return j.Chosen }, get: func(name string) glua.LValue {
		if _, err := m.call.Catalog.Lookup(name); err != nil && !slices.Contains(chosenFields, name) && !m.event.OnNodes() {
			m.RaiseError("job.given: %v", err)
		}
		return glua.LBool(slices.ContainsFunc(j.Chosen, func(chosen string) bool { return gives(j.Resources.Get(chosen), name) || chosen == name }))
	}})
}

// gives tells whether a resource is another way to give the one with a name.
func gives(value resource.Value, name string) bool {
	if !resource.IsLayout(value.Name) {
		return value.Name == resource.MemPerCore && name == resource.Mem || value.Name == resource.TorqueGPUs && name == resource.GPUs
	}
	return name == resource.Cores || slices.ContainsFunc(strings.FieldsFunc(value.Text, func(r rune) bool { return r == ':' || r == '+' }), func(part string) bool {
		key, _, _ := strings.Cut(part, "=")
		return key == name || key == resource.TorqueGPUs && name == resource.GPUs
	})
}

// dictionary is strings under any names.
func (m *machine) dictionary(kind string, entries func() resource.List, assign func(string, model.Datum)) glua.LValue {
	return m.wrap(&object{
		kind: kind, names: func() []string { return entries().Names() },
		get: func(name string) glua.LValue { return fromResource(entries().Get(name)) },
		set: func(name string, value glua.LValue) bool {
			if assign != nil {
				assign(name, m.toDatum(value))
			}
			return assign != nil
		},
	})
}

func (m *machine) tags(j *job) glua.LValue {
	return m.dictionary("job.tags", func() resource.List { return m.current(j).Tags }, m.changer(j, lua.SetTag))
}

// variables fetches the environment only if it is read, because it can be large.
func (m *machine) variables(j *job) glua.LValue {
	return m.dictionary("job.env", func() resource.List {
		if j.variables == nil {
			j.variables = resource.List{}
			for _, entry := range m.ask(lua.Question{Topic: lua.AskEnvironment, Subject: string(m.current(j).Environment), Name: m.current(j).ID}).Words {
				name, value, _ := strings.Cut(entry, "=")
				j.variables = append(j.variables, resource.Value{Name: name, Text: value})
			}
		}
		return j.variables
	}, m.changer(j, lua.SetVariable))
}

// action gives true, or false and why not: a job may have moved on since it was listed.
func (m *machine) action(name string, topic lua.Topic, j *job) glua.LValue {
	return m.method("job:"+name, func() int {
		m.onlyIn("job:"+name, model.OnPeriodic)
		question := lua.Question{Topic: topic, Subject: j.ID}
		if topic != lua.ReleaseJob {
			question.Name = lua.Message(m.CheckString(2))
		}
		if refusal := m.ask(question).Words; len(refusal) > 0 {
			return m.give(glua.LFalse, glua.LString(refusal[0]))
		}
		return m.give(glua.LTrue)
	})
}
