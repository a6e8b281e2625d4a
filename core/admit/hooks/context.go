package hooks

import (
	"errors"
	"slices"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state"
	"purser/core/state/ledger"
	"purser/lua"
)

const (
	// maxKeys bounds the keys of the store that one command reads, and those that it writes.
	maxKeys       = 1000
	millisPerHour = 3600 * 1000
)

// Lookups provides what hooks may ask for that is not in the state.
type Lookups struct {
	// Dialect is the cluster's. It decides the exit statuses that hooks see.
	Dialect model.Dialect
	// Groups lists a user's groups. If only is not "", it may leave out all but that one.
	Groups func(user, only string) ([]string, error)
	// Environment returns a job's environment, given its hash. It also finds the script of a job that is in the state.
	Environment func(model.JobID, model.Hash) ([]byte, error)
	NodeStatus  func(node string) (up bool, telemetry *model.Telemetry)
}

// Context answers the queries of hooks from one snapshot of the state. It changes nothing: what hooks read and write
// is collected in Txn, which the caller puts in a command. The caller also commits DrainCommands.
type Context struct {
	Lookups
	State *state.State
	Now   model.Time
	Txn   state.Txn
	// SawLoad is true once a hook has read something that changes whenever a job starts.
	SawLoad bool

	// handler is the one that is being called.
	handler model.Handler
	// drains has the drain or the resumption that hooks have asked for on each node.
	drains map[string]*state.SetHookDrain
}

// Answer answers the queries that hooks of any event may make. It is a lua.Host.
func (c *Context) Answer(q lua.Query) (answer lua.Answer, err error) {
	switch q.Kind {
	case lua.AskEnvironment:
		var environment model.Environment
		job, _ := model.ParseJobRef(q.Name) // Only a finished job needs its id for the look-up.
		environment, err = c.Environment(job.ID, model.Hash(q.Subject))
		answer.Words = environment.Entries()
	case lua.AskScript:
		answer.Script, err = c.script(q)
	case lua.AskBalance:
		c.SawLoad = true
		answer.Value = c.balance(q.Subject)
	case lua.DrainNode, lua.ResumeNode:
		answer = c.setDrain(q)
	case lua.AskGroups:
		answer.Words, err = c.Groups(q.Subject, q.Name)
	case lua.AskUser:
		c.SawLoad = true
		answer.User = c.user(q.Subject)
	case lua.AskServer:
		c.SawLoad = true
		server := c.State.Server
		answer.Queues = []lua.Queue{c.load(server.Name, &server.Policy, c.State.TotalCounts(), c.State.Ledger.Total())}
	case lua.AskQueues:
		c.SawLoad = true
		answer.Queues = c.queues(q.Subject)
	case lua.AskNodes:
		c.SawLoad = true
		if q.Subject == "" {
			answer.Nodes = c.Nodes(slices.Collect(c.State.Nodes.Keys()))
		} else if node := c.State.FindNode(q.Subject); node != nil {
			answer.Nodes = c.Nodes([]string{node.Name})
		}
	case lua.ReadStore:
		answer.Value, err = c.read(q.Name)
	case lua.WriteStore, lua.AddToStore:
		reads := c.Txn.Reads
		answer.Value, err = c.Write(model.StoreWrite{Key: q.Name, Value: q.Value, Add: q.Kind == lua.AddToStore})
		// A hook that has not seen the key's old value need not run again when someone else changes it.
		if err == nil && (q.Kind == lua.WriteStore || q.Unused) {
			c.Txn.Reads = reads
		}
	default:
		err = errors.New("a hook for this event cannot do that")
	}
	return answer, err
}

// Nodes describes some nodes, which must exist, as hooks see them.
func (c *Context) Nodes(names []string) (nodes []lua.Node) {
	for _, name := range names {
		up, telemetry := c.NodeStatus(name)
		node := lua.NodeOf(c.node(name), telemetry)
		node.Up = up
		node.UsedCores = c.State.Ledger.Node(name).Assigned.Cores
		nodes = append(nodes, node)
	}
	return nodes
}

// queues describes the queue with a name or, for "", every queue.
func (c *Context) queues(only string) (queues []lua.Queue) {
	for name, queue := range c.State.Queues.All() {
		if only != "" && only != name {
			continue
		}
		described := c.load(name, &queue.Policy, c.State.Counts(name), c.State.Ledger.Queue(name))
		described.Enabled = queue.Enabled
		described.Started = queue.Started
		described.Route = queue.Route
		described.Priority = model.WithDefault(0, queue.Priority)
		queues = append(queues, described)
	}
	return queues
}

// load describes the jobs and the resources of a queue or of the server.
func (c *Context) load(name string, policy *model.Policy, counts model.Counts, totals ledger.Totals) lua.Queue {
	running := counts[model.Running] + counts[model.Exiting]
	return lua.Queue{
		Name:      name,
		Queued:    counts.Total() - running,
		Running:   running,
		Available: policy.Available,
		Max:       policy.Max,
		Defaults:  policy.Defaults,
		Assigned:  c.State.Catalog.Amounts(totals.Assigned),
	}
}

// user describes a user's jobs and past usage. It records the read, so that the command is stale if the jobs change.
func (c *Context) user(name string) lua.User {
	running, pending := c.State.UserTotals(name)
	user := lua.User{
		Queued:       pending.Jobs,
		Running:      running.Jobs,
		QueuedCores:  pending.Amounts.Get(resource.Cores),
		RunningCores: running.Amounts.Get(resource.Cores),
	}
	for key, meter := range c.State.Meters.From(model.FairShareKey{User: name}) {
		if key.User != name {
			break
		}
		user.CoreHours += c.State.MeterAt(meter, c.Now) / millisPerHour
	}
	if read := c.State.ReadUser(name); len(c.Txn.Users) < maxKeys && !slices.Contains(c.Txn.Users, read) {
		c.Txn.Users = append(slices.Clip(c.Txn.Users), read)
	}
	return user
}
