package vm

import (
	"slices"
	"sync"

	glua "github.com/yuin/gopher-lua"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/lua"
)

// chunk is one of a job's chunks as a hook sees it. It has no values of its own, so it shows each change to the job.
type chunk struct {
	job   *job
	index int
}

// chunkFields is the fields of a chunk.
var chunkFields = sync.OnceValue(func() getters[chunk] {
	return getters[chunk]{
		"count":      func(m *machine, c chunk) glua.LValue { return number(m.current(c).Count) },
		"ncpus":      func(m *machine, c chunk) glua.LValue { return number(m.current(c).Each.Cores) },
		"ngpus":      func(m *machine, c chunk) glua.LValue { return number(m.current(c).Each.GPUs) },
		"mem":        func(m *machine, c chunk) glua.LValue { return numberOrNil(m.current(c).Each.Mem) },
		"properties": func(m *machine, c chunk) glua.LValue { return m.stringList(m.current(c).Labels) },
		"resources":  (*machine).chunkResources,
	}
})

// chunks is job.chunks.
func (m *machine) chunks(j *job) glua.LValue {
	table := m.CreateTable(len(j.Request.Chunks), 0)
	for index := range j.Request.Chunks {
		c := chunk{j, index}
		o := chunkFields().of(m, "chunk", c)
		if m.mayChange(j, lua.SetChunkResource) {
			o.set = func(field string, value glua.LValue) bool { return m.setChunkField(c, field, value) }
		}
		table.Append(m.wrap(o))
	}
	return table
}

// current returns a chunk with the hook's changes so far.
func (m *machine) current(c chunk) *resource.Chunk {
	chunks := m.refresh(c.job).Request.Chunks
	if c.index >= len(chunks) {
		m.RaiseError("the job no longer has a chunk %d", c.index+1)
	}
	return &chunks[c.index]
}

// chunkResources is chunk.resources.
func (m *machine) chunkResources(c chunk) glua.LValue {
	values := func() resource.List { return m.call.Catalog.ValuesOf(m.current(c)) }
	var assign func(string, model.StoreValue)
	if m.mayChange(c.job, lua.SetChunkResource) {
		assign = func(name string, value model.StoreValue) {
			m.change(c.job, lua.Query{Kind: lua.SetChunkResource, Chunk: c.index, Name: name, Value: value})
		}
	}
	return m.resources("chunk.resources", values, assign)
}

// setChunkField records an assignment to a field of a chunk. It returns false if that field cannot be set.
func (m *machine) setChunkField(c chunk, field string, value glua.LValue) bool {
	query := lua.Query{Chunk: c.index, Name: field}
	switch {
	case field == "count":
		query.Kind = lua.SetChunkCount
		query.Value = m.toStoreValue(value)
	case field == "properties":
		query.Kind = lua.SetChunkProperties
		query.Words = m.toProperties(value)
	case slices.Contains([]string{resource.Cores, resource.GPUs, resource.Mem}, field):
		query.Kind = lua.SetChunkResource
		query.Value = m.toStoreValue(value)
	default:
		return false
	}
	m.change(c.job, query)
	return true
}

// toProperties reads a list of properties. nil is an empty list.
func (m *machine) toProperties(value glua.LValue) (words []string) {
	const most = 256
	const advice = `chunk.properties takes a list of up to %d strings, such as {"fast"}`
	if value == glua.LNil {
		return nil
	}
	table, isTable := value.(*glua.LTable)
	if !isTable {
		m.RaiseError(advice, most)
	}
	table.ForEach(func(key, item glua.LValue) {
		if key.Type() != glua.LTNumber || item.Type() != glua.LTString || len(words) == most {
			m.RaiseError(advice, most)
		}
		words = append(words, item.String())
	})
	return words
}
