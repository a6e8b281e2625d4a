package vm

import (
	"math"
	"strconv"
	"strings"

	glua "github.com/yuin/gopher-lua"

	"purser/core/model"
	"purser/lua"
)

// script is job.script. It fetches the script only when that is read, because it can be large.
func (m *machine) script(j *job) glua.LValue {
	if j.script == nil {
		j.script = glua.LString(m.ask(lua.Query{Kind: lua.AskScript, Subject: string(j.Script), Name: j.ID}).Script)
	}
	return j.script
}

// depends is job.depends.
func (m *machine) depends(j *job) glua.LValue {
	return list(m, j.Depends, func(d model.Dependency) glua.LValue {
		return m.readOnly("dependency", fields{
			"type":  glua.LString(d.On),
			"job":   glua.LString(d.Parent.On(m.call.Server)),
			"count": numberOrNil(int64(d.Count)),
		})
	})
}

// mailUsers is job.mail_users.
func (m *machine) mailUsers(j *job) glua.LValue {
	return m.stringList(strings.FieldsFunc(j.MailUsers, func(r rune) bool { return r == ',' || r == ' ' }))
}

// outputPath is job.stdout or job.stderr. It has "ID" in place of the number of a job that is not submitted yet.
func (m *machine) outputPath(j *job, stream model.Stream) glua.LValue {
	if j.Interactive {
		return glua.LNil
	}
	if j.Output.Join != "" {
		stream = model.Stream(j.Output.Join[:1])
	}
	const unknownNumber = math.MaxInt64
	var id model.JobID
	if err := id.UnmarshalText([]byte(j.ID)); err != nil {
		id = model.PlainID(unknownNumber)
		if j.ArraySize > 0 {
			id = model.ArrayID(unknownNumber)
		}
	}
	paths := model.Paths{ID: id, Server: m.call.Server, Owner: j.Owner, Home: "$HOME", Options: &model.Options{
		Name:           j.Output.Name,
		Queue:          j.Queue,
		WorkDir:        j.WorkDir,
		Stdout:         j.Output.Stdout,
		Stderr:         j.Output.Stderr,
		Keep:           j.Output.Keep,
		Naming:         j.Output.Naming,
		OutputBaseName: j.Output.BaseName,
	}}
	path := paths.Output(stream, func(string) bool { return false })
	return glua.LString(strings.ReplaceAll(path, strconv.FormatInt(unknownNumber, 10), "ID"))
}

// price is job.price.
func (m *machine) price(j *job) glua.LValue {
	// The rates reach the state a moment after the settings have changed.
	m.result.Volatile = true
	return nilUnless(j.HasPrice, number(j.Price.Float()))
}

// balance is job.balance.
func (m *machine) balance(j *job) glua.LValue {
	if m.event.OnNodes() || j.Account == "" {
		return glua.LNil
	}
	m.result.Volatile = true
	return fromStoreValue(m.ask(lua.Query{Kind: lua.AskBalance, Subject: j.Account}).Value)
}
