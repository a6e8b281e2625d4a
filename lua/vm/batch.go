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
	// batchTime is how long a batch runs before it returns the answers that it has, so that new jobs need not wait
	// behind a slow hook.
	batchTime = 100 * time.Millisecond
	// maxNumber bounds a priority or a score.
	maxNumber = 1e15
	// maxCachedChoices bounds the choices that are cached for one handler.
	maxCachedChoices = 4096
)

// nodeCache holds the nodes, and the answers of node_filter and node_score, for one lua.Call.Generation. A handler
// is not called for a job that it could not tell from one that it has seen.
type nodeCache struct {
	generation uint64
	nodes      []lua.Node
	objects    []glua.LValue
	handlers   map[int]*choiceCache
}

// choiceCache is one handler's answers. The key of each is the job's values of all the fields that the handler has ever
// read.
type choiceCache struct {
	fields  []string
	choices map[string]*choice
}

// choice is a handler's answer about every node for one job.
type choice struct {
	lua.NodeChoice
	volatile bool
}

// serveBatch calls a scheduler's hook for the jobs of a batch, in order, until batchTime has passed.
func (m *machine) serveBatch(h handler) {
	began := time.Now()
	sent := map[*choice]int{}
	last := began
	for i := 0; i < len(m.call.Batch) && last.Sub(began) < batchTime; i++ {
		var answer lua.SchedulingResult
		var err error
		// Noting every line is too slow for a whole batch. Only the first job gets that, because a hook that hangs
		// usually does so at once.
		m.tracker.begin(exactSteps * max(1-i, 0))
		m.result.LookupFailed = false
		j := &m.call.Batch[i]
		if h.Event == model.OnPriority {
			answer, err = m.callPriority(h, j)
		} else {
			answer.Choice, err = m.chooseNodes(h, j, sent)
		}
		if err != nil {
			answer.Error = err.Error()
			answer.LookupFailed = m.result.LookupFailed
		}
		now := time.Now()
		m.result.Scheduling = append(m.result.Scheduling, answer)
		m.result.Longest = max(m.result.Longest, now.Sub(last))
		last = now
	}
}

// callPriority calls a priority handler. It notes whether the handler builds on the job's priority, or gives one of
// its own.
func (m *machine) callPriority(h handler, j *lua.Job) (lua.SchedulingResult, error) {
	o := m.job(j, false)
	isRead := false
	get := o.get
	o.get = func(field string) glua.LValue {
		isRead = isRead || field == "priority"
		return get(field)
	}
	priority, err := m.callForNumber(h, math.NaN(), m.wrap(o), m.context(j))
	if math.IsNaN(priority) {
		return lua.SchedulingResult{Priority: j.Priority}, err
	}
	return lua.SchedulingResult{Priority: priority, Absolute: !isRead}, err
}

// callForNumber calls a handler that returns a number. It returns otherwise if the handler gives none, or fails.
func (m *machine) callForNumber(h handler, otherwise float64, args ...glua.LValue) (float64, error) {
	m.result.Calls++
	results, err := m.protectedCall(h.Source, h.function, args...)
	if err != nil || len(results) == 0 || results[0] == glua.LNil {
		return otherwise, err
	}
	if n, isNumber := results[0].(glua.LNumber); isNumber && math.Abs(float64(n)) <= maxNumber {
		return float64(n), nil
	}
	returned := lua.Message(results[0].String())
	return otherwise, fmt.Errorf("%s: %s returned %s, but must return a number up to %g",
		h.Source, h.Event, returned, maxNumber)
}

// cacheOf returns a handler's cache. In a new generation it first drops all caches, and fetches the nodes again.
func (m *machine) cacheOf(h handler) (*choiceCache, error) {
	if m.nodeCache.handlers == nil || m.nodeCache.generation != m.call.Generation {
		var nodes []lua.Node
		fetch := m.NewFunction(func(*glua.LState) int {
			nodes = m.ask(lua.Query{Kind: lua.AskNodes}).Nodes
			return 0
		})
		if _, err := m.protectedCall(h.Source, fetch); err != nil {
			return nil, err
		}
		m.nodeCache = nodeCache{generation: m.call.Generation, nodes: nodes, handlers: map[int]*choiceCache{}}
		for _, node := range nodes {
			m.nodeCache.objects = append(m.nodeCache.objects, m.node(node))
		}
	}
	if m.nodeCache.handlers[m.call.Handler] == nil {
		m.nodeCache.handlers[m.call.Handler] = &choiceCache{choices: map[string]*choice{}}
	}
	return m.nodeCache.handlers[m.call.Handler], nil
}

// chooseNodes adds a handler's choice for a job to the result, and returns its index there. sent has the indexes of the
// choices that are in the result already.
func (m *machine) chooseNodes(h handler, j *lua.Job, sent map[*choice]int) (int, error) {
	cache, err := m.cacheOf(h)
	if err != nil {
		return 0, err
	}
	c := cache.choices[m.cacheKey(j, cache.fields)]
	if c == nil {
		o := m.job(j, false)
		known := len(cache.fields)
		get := o.get
		o.get = func(field string) glua.LValue {
			value := get(field)
			if value != nil && !slices.Contains(cache.fields, field) {
				cache.fields = append(cache.fields, field)
			}
			return value
		}
		c, err = m.callForEachNode(h, m.wrap(o))
		// The keys of the cached choices lack any field that the handler has just read for the first time.
		if len(cache.fields) > known || len(cache.choices) > maxCachedChoices {
			clear(cache.choices)
		}
		if err != nil {
			return 0, err
		}
		cache.choices[m.cacheKey(j, cache.fields)] = c
	}
	if _, isSent := sent[c]; !isSent {
		sent[c] = len(m.result.Choices)
		m.result.Choices = append(m.result.Choices, c.NodeChoice)
	}
	m.result.Volatile = m.result.Volatile || c.volatile
	return sent[c], nil
}

// cacheKey returns a text that is equal for jobs which agree in some fields.
func (m *machine) cacheKey(j *lua.Job, fields []string) string {
	var key strings.Builder
	for _, field := range fields {
		switch field {
		case "resources", "chunks":
			fmt.Fprint(&key, j.Resources, j.Request.Chunks)
		case "given":
			fmt.Fprint(&key, j.Chosen, j.Resources)
		case "tags":
			fmt.Fprintf(&key, "%#v", j.Tags)
		case "env":
			key.WriteString(string(j.Environment))
		case "script":
			key.WriteString(string(j.Script))
		case "balance":
			// The answer is volatile, so a new balance is seen in the next generation.
			key.WriteString(j.Account)
		case "price":
			fmt.Fprint(&key, j.HasPrice, int64(j.Price))
		case "depends":
			fmt.Fprintf(&key, "%#v", j.Depends)
		case "mail_users":
			key.WriteString(j.MailUsers)
		case "held_by":
			fmt.Fprintf(&key, "%#v", j.HeldBy)
		case "kept":
			fmt.Fprint(&key, j.Kept.Cores, j.Kept.GPUs, j.Kept.Mem)
		default:
			// A field that is a table or an object needs a case above, because its text is only an address.
			value := jobFields()[field](m, &job{Job: j})
			key.WriteString(value.Type().String() + value.String())
		}
		key.WriteByte(0)
	}
	return key.String()
}

// callForEachNode calls a handler for a job on every node.
func (m *machine) callForEachNode(h handler, job glua.LValue) (*choice, error) {
	c := &choice{NodeChoice: lua.NodeChoice{Refusals: map[string]string{}, Scores: map[string]float64{}}}
	for i, node := range m.nodeCache.objects {
		name := m.nodeCache.nodes[i].Name
		if h.Event == model.OnNodeScore {
			score, err := m.callForNumber(h, 0, job, node)
			if err != nil {
				return nil, err
			}
			if score != 0 {
				c.Scores[name] = score
			}
			continue
		}
		m.result.Calls++
		m.result.Verdict = ""
		m.result.Reason = "refused"
		results, err := m.protectedCall(h.Source, h.function, job, node)
		if err != nil {
			return nil, err
		}
		if len(results) > 1 && results[1] != glua.LNil {
			m.result.Reason = lua.Message(results[1].String())
		}
		if m.result.Verdict == lua.Reject || len(results) > 0 && glua.LVIsFalse(results[0]) {
			c.Refusals[name] = m.result.Reason + " (" + h.Source + ")"
		}
	}
	c.volatile = m.result.Volatile
	return c, nil
}
