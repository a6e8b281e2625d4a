package vm

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	glua "github.com/yuin/gopher-lua"

	"purser/core/model"
	"purser/lua"
)

const (
	// batchTime is when a batch returns what it has, so that new jobs need not wait behind a slow hook.
	batchTime = 100 * time.Millisecond
	maxNumber = 1e15
	maxMemory = 4096
)

// nodeMemory spares a hook about nodes the jobs that it could not tell from one that it has seen.
type nodeMemory struct {
	generation uint64
	nodes      []lua.Node
	objects    []glua.LValue
	handlers   map[int]*recall
}

// recall is one handler's choices, by the values of all the fields of jobs that it has ever read.
type recall struct {
	fields  []string
	choices map[string]*choice
}

type choice struct {
	lua.NodeChoice
	volatile bool
}

func (m *machine) serveBatch(h handler) {
	began, sent := time.Now(), map[*choice]int{}
	for i, last := 0, began; i < len(m.call.Batch) && last.Sub(began) < batchTime; i++ {
		var opinion lua.Opinion
		var err error
		// A batch cannot afford to note every line, but a hook that hangs mostly does so at once.
		m.tracker.begin(exactSteps * max(1-i, 0))
		if j := &m.call.Batch[i]; h.Event == model.OnPriority {
			opinion, err = m.askPriority(h, j)
		} else {
			opinion.Choice, err = m.choose(h, j, sent)
		}
		if err != nil {
			opinion.Error = err.Error()
		}
		now := time.Now()
		m.result.Opinions, m.result.Longest, last = append(m.result.Opinions, opinion), max(m.result.Longest, now.Sub(last)), now
	}
}

// askPriority notes whether the handler builds on the job's priority, or gives one of its own.
func (m *machine) askPriority(h handler, j *lua.Job) (lua.Opinion, error) {
	o, isRead := m.job(j, false), false
	get := o.get
	o.get = func(field string) glua.LValue {
		isRead = isRead || field == "priority"
		return get(field)
	}
	priority, err := m.askNumber(h, math.NaN(), m.wrap(o), m.context(j))
	if math.IsNaN(priority) {
		return lua.Opinion{Priority: j.Priority}, err
	}
	return lua.Opinion{Priority: priority, Absolute: !isRead}, err
}

func (m *machine) askNumber(h handler, otherwise float64, args ...glua.LValue) (float64, error) {
	m.result.Calls++
	results, err := m.protect(h.Place, h.function, args...)
	if err != nil || len(results) == 0 || results[0] == glua.LNil {
		return otherwise, err
	}
	if n, isNumber := results[0].(glua.LNumber); isNumber && math.Abs(float64(n)) <= maxNumber {
		return float64(n), nil
	}
	return otherwise, fmt.Errorf("%s: %s returned %s, not a number up to %g", h.Place, h.Event, lua.Message(results[0].String()), maxNumber)
}

func (m *machine) recallOf(h handler) (*recall, error) {
	if m.memory.handlers == nil || m.memory.generation != m.call.Generation {
		var nodes []lua.Node
		if _, err := m.protect(h.Place, m.NewFunction(func(*glua.LState) int {
			nodes = m.ask(lua.Question{Topic: lua.AskNodes}).Nodes
			return 0
		})); err != nil {
			return nil, err
		}
		m.memory = nodeMemory{generation: m.call.Generation, nodes: nodes, handlers: map[int]*recall{}}
		for _, node := range nodes {
			m.memory.objects = append(m.memory.objects, m.node(node))
		}
	}
	if m.memory.handlers[m.call.Handler] == nil {
		m.memory.handlers[m.call.Handler] = &recall{choices: map[string]*choice{}}
	}
	return m.memory.handlers[m.call.Handler], nil
}

// choose gives the place in the result of the handler's choice for a job.
func (m *machine) choose(h handler, j *lua.Job, sent map[*choice]int) (int, error) {
	r, err := m.recallOf(h)
	if err != nil {
		return 0, err
	}
	c := r.choices[m.fingerprint(j, r.fields)]
	if c == nil {
		o, known := m.job(j, false), len(r.fields)
		get := o.get
		o.get = func(field string) glua.LValue {
			value := get(field)
			if value != nil && !slices.Contains(r.fields, field) {
				r.fields = append(r.fields, field)
			}
			return value
		}
		c, err = m.survey(h, m.wrap(o))
		if len(r.fields) > known || len(r.choices) > maxMemory {
			clear(r.choices)
		}
		if err != nil {
			return 0, err
		}
		r.choices[m.fingerprint(j, r.fields)] = c
	}
	if _, isSent := sent[c]; !isSent {
		sent[c], m.result.Choices = len(m.result.Choices), append(m.result.Choices, c.NodeChoice)
	}
	m.result.Volatile = m.result.Volatile || c.volatile
	return sent[c], nil
}

func (m *machine) fingerprint(j *lua.Job, fields []string) string {
	var key strings.Builder
	for _, field := range fields {
		switch field {
		case "resources", "chunks":
			fmt.Fprint(&key, j.Resources, j.Request.Chunks)
		case "given":
			fmt.Fprint(&key, j.Chosen)
		case "tags":
			fmt.Fprintf(&key, "%#v", j.Tags)
		case "env":
			key.WriteString(string(j.Environment))
		default:
			value := jobFields()[field](m, &job{Job: j})
			key.WriteString(value.Type().String() + value.String())
		}
		key.WriteByte(0)
	}
	return key.String()
}

// survey asks the handler about a job on every node.
func (m *machine) survey(h handler, job glua.LValue) (*choice, error) {
	c := &choice{NodeChoice: lua.NodeChoice{Refusals: map[string]string{}, Scores: map[string]float64{}}}
	for i, node := range m.memory.objects {
		name := m.memory.nodes[i].Name
		if h.Event == model.OnNodeScore {
			if score, err := m.askNumber(h, 0, job, node); err != nil {
				return nil, err
			} else if score != 0 {
				c.Scores[name] = score
			}
			continue
		}
		m.result.Calls, m.result.Verdict, m.result.Reason = m.result.Calls+1, "", "refused"
		results, err := m.protect(h.Place, h.function, job, node)
		if err != nil {
			return nil, err
		}
		if len(results) > 1 && results[1] != glua.LNil {
			m.result.Reason = lua.Message(results[1].String())
		}
		if m.result.Verdict == lua.Reject || len(results) > 0 && glua.LVIsFalse(results[0]) {
			c.Refusals[name] = m.result.Reason + " (" + h.Place + ")"
		}
	}
	c.volatile = m.result.Volatile
	return c, nil
}
