// Package hooks puts the head's questions to a site's hooks, and answers theirs.
package hooks

import (
	"errors"
	"fmt"
	"slices"

	"purser/core/ledger"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
	"purser/lua"
)

const (
	// maxKeys bounds the keys of the store that one command reads, and those that it writes.
	maxKeys       = 1000
	millisPerHour = 3600 * 1000
)

// Outside is what hooks may ask that is not in the state.
type Outside struct {
	// Dialect is the cluster's. It decides the exit statuses that hooks see.
	Dialect     model.Dialect
	Groups      func(user string) ([]string, error)
	Environment func(model.JobID, model.Hash) ([]byte, error)
	Sighting    func(node string) (up bool, telemetry *model.Telemetry)
}

// Desk answers from one snapshot. It changes nothing: what hooks write waits in Txn for a command.
type Desk struct {
	Outside
	State *state.State
	Now   model.Time
	Txn   state.Txn
	// SawLoad is true once a hook has read something that any start changes.
	SawLoad bool
}

// Answer is a lua.Host.
func (d *Desk) Answer(q lua.Question) (a lua.Answer, err error) {
	d.SawLoad = d.SawLoad || slices.Contains([]lua.Topic{lua.AskUser, lua.AskServer, lua.AskQueues, lua.AskNodes}, q.Topic)
	switch q.Topic {
	case lua.AskEnvironment:
		var environment model.Environment
		job, _ := model.ParseJobRef(q.Name) // Only a finished job needs one.
		environment, err = d.Environment(job.ID, model.Hash(q.Subject))
		a.Words = environment.Entries()
	case lua.AskGroups:
		a.Words, err = d.Groups(q.Subject)
	case lua.AskUser:
		a.User = d.user(q.Subject)
	case lua.AskServer:
		a.Queues = []lua.Queue{d.pool(d.State.Server.Name, &d.State.Server.Policy, d.State.TotalCounts(), d.State.Ledger.Total())}
	case lua.AskQueues:
		for name, queue := range d.State.Queues.All() {
			if q.Subject == "" || q.Subject == name {
				facts := d.pool(name, &queue.Policy, d.State.Counts(name), d.State.Ledger.Queue(name))
				facts.Enabled, facts.Started, facts.Route, facts.Priority = queue.Enabled, queue.Started, queue.Route, model.Or(0, queue.Priority)
				a.Queues = append(a.Queues, facts)
			}
		}
	case lua.AskNodes:
		if q.Subject == "" {
			a.Nodes = d.Nodes(slices.Collect(d.State.Nodes.Keys()))
		} else if node := d.State.FindNode(q.Subject); node != nil {
			a.Nodes = d.Nodes([]string{node.Name})
		}
	case lua.ReadStore:
		a.Value, err = d.read(q.Name)
	case lua.WriteStore, lua.AddToStore:
		reads := d.Txn.Reads
		a.Value, err = d.Write(model.StoreWrite{Key: q.Name, Value: q.Value, Add: q.Topic == lua.AddToStore})
		// A hook that has not seen the key's old value need not run again when someone else changes it.
		if err == nil && (q.Topic == lua.WriteStore || q.Unused) {
			d.Txn.Reads = reads
		}
	default:
		err = errors.New("that cannot be done in this event")
	}
	return a, err
}

// Nodes describes some that exist.
func (d *Desk) Nodes(names []string) (nodes []lua.Node) {
	for _, name := range names {
		up, telemetry := d.Sighting(name)
		node := lua.NodeOf(d.State.Nodes.Get(name), telemetry)
		node.Up, node.UsedCores = up, d.State.Ledger.Node(name).Assigned.Cores
		nodes = append(nodes, node)
	}
	return nodes
}

func (d *Desk) pool(name string, policy *model.Policy, counts model.Counts, totals ledger.Totals) lua.Queue {
	running := counts[model.Running] + counts[model.Exiting]
	return lua.Queue{Name: name, Queued: counts.Total() - running, Running: running, Available: policy.Available, Max: policy.Max, Defaults: policy.Defaults,
		Assigned: d.State.Catalog.Amounts(totals.Assigned)}
}

func (d *Desk) user(name string) lua.User {
	running, pending := d.State.Tallies(name)
	user := lua.User{Queued: pending.Jobs, Running: running.Jobs, QueuedCores: pending.Amounts.Get(resource.Cores), RunningCores: running.Amounts.Get(resource.Cores)}
	for consumer, meter := range d.State.Meters.From(model.Consumer{User: name}) {
		if consumer.User != name {
			break
		}
		user.CoreHours += d.State.Reading(meter, d.Now) / millisPerHour
	}
	if read := d.State.ReadUser(name); len(d.Txn.Users) < maxKeys && !slices.Contains(d.Txn.Users, read) {
		d.Txn.Users = append(slices.Clip(d.Txn.Users), read)
	}
	return user
}

func indexOf(entries []model.StoreWrite, key string) int {
	return slices.IndexFunc(entries, func(w model.StoreWrite) bool { return w.Key == key })
}

// read sees the transaction's own writes. Like Write, it leaves earlier copies of Txn as they were.
func (d *Desk) read(key string) (model.Datum, error) {
	value := d.State.Store.Get(key)
	if err := (model.StoreWrite{Key: key}).Check(); err != nil {
		return value, err
	}
	if len(d.Txn.Reads) < maxKeys && indexOf(d.Txn.Reads, key) < 0 {
		d.Txn.Reads = append(slices.Clip(d.Txn.Reads), model.StoreWrite{Key: key, Value: value})
	}
	if i := indexOf(d.Txn.Writes, key); i >= 0 {
		value = d.Txn.Writes[i].Onto(value)
	}
	return value, nil
}

// Write gives the key's new value.
func (d *Desk) Write(w model.StoreWrite) (model.Datum, error) {
	old, err := d.read(w.Key)
	switch err = errors.Join(err, w.Check()); {
	case err != nil:
		return old, err
	case w.Add && old.Kind != "" && old.Kind != model.NumberDatum:
		return old, fmt.Errorf("%s holds a %s, to which nothing can be added", w.Key, old.Kind)
	}
	value, i := w.Onto(old), indexOf(d.Txn.Writes, w.Key)
	if i >= 0 {
		earlier := d.Txn.Writes[i]
		d.Txn.Writes = slices.Clone(d.Txn.Writes)
		d.Txn.Writes[i] = model.StoreWrite{Key: w.Key, Value: w.Onto(earlier.Value), Add: w.Add && earlier.Add}
	} else if d.Txn.Writes = append(slices.Clip(d.Txn.Writes), w); len(d.Txn.Writes) > maxKeys {
		return old, fmt.Errorf("one call may write %d keys of the store", maxKeys)
	}
	return value, nil
}

// Blind is the writes alone, for a hook that cannot be run again if what it read has changed. Additions still add up.
func (d *Desk) Blind() state.Txn { return state.Txn{Writes: d.Txn.Writes} }
