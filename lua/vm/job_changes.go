package vm

import (
	"slices"
	"strings"

	glua "github.com/yuin/gopher-lua"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/lua"
)

// chosenFields are the fields, other than resources, that admit can set and that job.given knows.
var chosenFields = []string{"name", "queue", "account", "project", "priority", "rerunnable", "exclusive"}

// resourceFields are the resources that admit can also set as fields of the job.
var resourceFields = []string{resource.Walltime, resource.Mem, resource.Cores, resource.GPUs, resource.QoS}

// changeableFields may have a new value after any assignment, so reading one fetches the job again. Tags, resources
// and variables do that for themselves.
var changeableFields = slices.Concat(chosenFields,
	strings.Fields("ncpus ngpus nodect mem walltime qos chunks kept stdout stderr price balance"))

// mayChange reports whether the hook may make one kind of assignment to a job.
func (m *machine) mayChange(j *job, queryKind lua.QueryKind) bool {
	return j.own && (m.event == model.OnAdmit || m.event == model.OnJobSetup && queryKind == lua.SetVariable)
}

// setter returns the function that records one kind of assignment to a job, or nil if that is not allowed here.
func (m *machine) setter(j *job, queryKind lua.QueryKind) func(name string, value model.StoreValue) {
	if !m.mayChange(j, queryKind) {
		return nil
	}
	return func(name string, value model.StoreValue) {
		m.change(j, lua.Query{Kind: queryKind, Name: name, Value: value})
	}
}

// change records an assignment to a job. The host checks it later, and names its line if it refuses it.
func (m *machine) change(j *job, query lua.Query) {
	if j.Job != m.call.Job {
		m.RaiseError("this job object is from an earlier call of the hook, and can no longer be used")
	}
	m.changes = append(m.changes, lua.Change{Query: query, Place: strings.TrimSuffix(m.Where(1), ":")})
	m.outdated = m.event == model.OnAdmit
	j.variables = nil
	if len(m.changes) >= maxChanges {
		m.ask(lua.Query{Kind: lua.AskJob})
	}
}

// maxChanges bounds the changes that wait to be sent.
const maxChanges = 32

// refresh brings a job up to date with the hook's changes, and with all that follows from them.
func (m *machine) refresh(j *job) *job {
	if m.outdated && j.Job == m.call.Job {
		*j.Job = *m.ask(lua.Query{Kind: lua.AskJob}).Job
		m.outdated = false
	}
	return j
}

// action returns job:hold, job:release or job:move. The method returns true, or else false and the reason, because
// a job may have changed since it was listed.
func (m *machine) action(name string, queryKind lua.QueryKind, j *job) glua.LValue {
	return m.method("job:"+name, func() int {
		m.requireEvent("job:"+name, model.OnPeriodic)
		query := lua.Query{Kind: queryKind, Subject: j.ID}
		if queryKind != lua.ReleaseJob {
			query.Name = lua.Message(m.CheckString(2))
		}
		return m.pushDone(m.ask(query))
	})
}

// pushDone returns the outcome of an action to Lua: true, or else false and the reason.
func (m *machine) pushDone(answer *lua.Answer) int {
	if len(answer.Words) > 0 {
		return m.push(glua.LFalse, glua.LString(answer.Words[0]))
	}
	return m.push(glua.LTrue)
}
