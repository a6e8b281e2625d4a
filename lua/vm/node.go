package vm

import (
	"sync"

	glua "github.com/yuin/gopher-lua"
	"golang.org/x/sys/unix"

	"purser/core/model"
	"purser/lua"
)

// nodeFields is the fields and methods of a node.
var nodeFields = sync.OnceValue(func() getters[*lua.Node] {
	type node = *lua.Node
	type value = glua.LValue
	// live is for a field that changes without a new generation.
	live := func(get func(node) value) func(*machine, node) value {
		return func(m *machine, n node) value {
			m.result.Volatile = true
			return get(n)
		}
	}
	memory := func(get func(*model.Memory) uint64) func(*machine, node) value {
		return live(func(n node) value {
			if len(n.Memory) == 0 {
				return glua.LNil
			}
			return number(get(&n.Memory[0]))
		})
	}
	return getters[node]{
		"name":          func(_ *machine, n node) value { return stringOrNil(n.Name) },
		"queue":         func(_ *machine, n node) value { return stringOrNil(n.Queue) },
		"note":          func(_ *machine, n node) value { return stringOrNil(n.Note) },
		"drained":       func(_ *machine, n node) value { return stringOrNil(n.Drained) },
		"drained_by":    func(_ *machine, n node) value { return stringOrNil(n.DrainedBy) },
		"drain":         func(m *machine, n node) value { return m.nodeAction("drain", lua.DrainNode, n) },
		"resume":        func(m *machine, n node) value { return m.nodeAction("resume", lua.ResumeNode, n) },
		"offline":       func(_ *machine, n node) value { return glua.LBool(n.Offline) },
		"ncpus":         func(_ *machine, n node) value { return number(n.Capacity.Cores) },
		"ngpus":         func(_ *machine, n node) value { return number(n.Capacity.GPUs) },
		"mem":           func(_ *machine, n node) value { return numberOrNil(n.Capacity.Mem) },
		"properties":    func(m *machine, n node) value { return m.stringList(n.Properties) },
		"resources":     (*machine).nodeResources,
		"up":            live(func(n node) value { return glua.LBool(n.Up) }),
		"used_cores":    live(func(n node) value { return number(n.UsedCores) }),
		"load":          live(loadOf),
		"mem_total":     memory(func(m *model.Memory) uint64 { return m.Total }),
		"mem_available": memory(func(m *model.Memory) uint64 { return m.Available }),
		"swap_total":    memory(func(m *model.Memory) uint64 { return m.SwapTotal }),
		"swap_free":     memory(func(m *model.Memory) uint64 { return m.SwapFree }),
		"disk":          func(m *machine, _ node) value { return m.method("disk", m.disk) },
		"has": func(m *machine, n node) value {
			return m.method("has", func() int {
				labelled := model.Node{Name: n.Name, Properties: n.Properties, Available: n.Available}
				return m.push(glua.LBool(labelled.Has(m.CheckString(2))))
			})
		},
	}
})

func (m *machine) nodeResources(n *lua.Node) glua.LValue {
	return m.availableResources("node", &n.Available, lua.SetNodeResource, n.Name)
}

func loadOf(n *lua.Node) glua.LValue {
	if len(n.Load) == 0 {
		return glua.LNil
	}
	return number(n.Load[0])
}

func (m *machine) node(n lua.Node) glua.LValue { return m.wrap(nodeFields().of(m, "node", &n)) }

// disk is node:disk(path).
func (m *machine) disk() int {
	m.requireEvent("node:disk", model.OnNodeHealth)
	var stat unix.Statfs_t
	if err := unix.Statfs(m.CheckString(2), &stat); err != nil {
		return m.push(glua.LNil, stringOrNil(err.Error()))
	}
	return m.push(m.readOnly("disk", fields{
		"total":       number(stat.Blocks * uint64(stat.Bsize)),
		"free":        number(stat.Bavail * uint64(stat.Bsize)),
		"inodes_free": number(stat.Ffree),
		"read_only":   glua.LBool(stat.Flags&unix.ST_RDONLY != 0),
	}))
}

// fetchNodes returns a list of the node with a name, or of all nodes if the name is empty.
func (m *machine) fetchNodes(name string) *glua.LTable {
	return list(m, m.ask(lua.Query{Kind: lua.AskNodes, Subject: name}).Nodes, m.node)
}
