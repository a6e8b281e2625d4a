package state

import (
	"iter"
	"maps"
	"slices"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state/ledger"
)

// Init creates a cluster, with one started default queue.
type Init struct {
	Cluster string   `json:"cluster"`
	Name    string   `json:"name"`
	Roots   []string `json:"roots,omitempty"`
	// Open sets query_other_jobs.
	Open *bool `json:"open,omitempty"`
}

func (c *Init) apply(s *State, _ *Result) error {
	if s.Cluster != "" {
		return stale("the cluster")
	}
	s.Cluster = c.Cluster
	s.Epoch = 1
	s.Server = &model.Server{
		Name:           c.Name,
		Scheduling:     true,
		DefaultQueue:   "batch",
		Roots:          c.Roots,
		QueryOtherJobs: c.Open,
	}
	s.Queues.Set("batch", &model.Queue{Name: "batch", Enabled: true, Started: true})
	return nil
}

// Configure replaces settings, all at once or not at all.
type Configure struct {
	// Read is the revisions that the new values were made from.
	Read         Revisions         `json:"read"`
	Server       *model.Server     `json:"server,omitempty"`
	NextJob      int64             `json:"next_job,omitempty"`
	Catalog      *resource.Catalog `json:"catalog,omitempty"`
	Queues       []*model.Queue    `json:"queues,omitempty"`
	Nodes        []*model.Node     `json:"nodes,omitempty"`
	DeleteQueues []string          `json:"delete_queues,omitempty"`
	// DeleteNodes also revokes the hosts' enrolment.
	DeleteNodes []string `json:"delete_nodes,omitempty"`
	// Standing are standing reservations, which have an ACL and no queue. Each replaces the one with the same id.
	Standing []*model.Reservation `json:"standing,omitempty"`
	// ImportedUsage, if not empty, replaces all fair share usage that was imported from another batch system.
	ImportedUsage []Meter `json:"seeds,omitempty"`
	// Rebuilt is true if Server, Queues and Nodes were made from nothing but the new catalog. What their old versions
	// use, or those of deleted queues and nodes, then does not keep a queue or a resource in use.
	Rebuilt bool `json:"rebuilt,omitempty" since:"3,optional"`
	// Cleared names those of Nodes whose state an administrator has set, as with pbsnodes -c. Jobs stop avoiding the
	// ones that are in service. Any other change of a node leaves the evidence of quick failures alone.
	Cleared []string `json:"cleared,omitempty" since:"3,optional"`
}

func (c *Configure) apply(s *State, _ *Result) error {
	if err := s.CheckConfigure(c); err != nil {
		return err
	}
	if c.Server != nil {
		s.Server = c.Server
	}
	if c.Catalog != nil {
		s.Catalog = *c.Catalog
	}
	s.NextJob = max(s.NextJob, c.NextJob)
	for _, queue := range c.Queues {
		s.Queues.Set(queue.Name, queue)
	}
	s.deleteQueues(c.DeleteQueues)
	for _, node := range c.Nodes {
		s.putNode(*node)
	}
	for _, name := range c.Cleared {
		s.clearAvoidance(name)
	}
	if len(c.DeleteNodes) > 0 {
		s.deleteNodes(c.DeleteNodes)
	}
	if c.Server != nil || c.Catalog != nil || len(c.Queues)+len(c.DeleteQueues) > 0 {
		s.Revisions.Settings++
	}
	for _, r := range c.Standing {
		s.putReservation(*r)
	}
	if len(c.Standing) > 0 {
		s.advanceReservations()
	}
	if len(c.ImportedUsage) > 0 {
		s.replaceImportedUsage(c.ImportedUsage)
	}
	return nil
}

// deleteQueues removes some queues, which have no unfinished jobs, and what the indexes and caches have about them.
func (s *State) deleteQueues(names []string) {
	if len(names) == 0 {
		return
	}
	for _, name := range names {
		s.Queues.Delete(name)
		s.counts.Delete(name)
	}
	maps.DeleteFunc(s.specs, func(_ string, spec *model.Spec) bool { return s.Queues.Get(spec.Queue) == nil })
}

// deleteNodes removes some hosts with their nodes, the fenced allocations there, and the users' tokens made there.
func (s *State) deleteNodes(names []string) {
	for _, name := range names {
		for _, fenced := range s.Ledger.Node(name).Allocations {
			s.Ledger.Release(fenced.Run, name)
		}
		s.Nodes.Delete(name)
		s.Suspicions.Delete(name)
		s.Hosts.Delete(name)
		s.Revisions.Nodes++
	}
	s.deleteUserTokens(func(token *model.UserToken) bool { return token.Head == "" && s.Hosts.Get(token.Host) == nil })
}

// CheckConfigure returns the error that applying c would give. It lets the head try a change without writing to the
// log.
func (s *State) CheckConfigure(c *Configure) error {
	if c.Read.Settings != s.Revisions.Settings || len(c.Nodes) > 0 && c.Read.Nodes != s.Revisions.Nodes {
		return stale("the settings")
	}
	if err := s.checkQueues(c); err != nil {
		return err
	}
	for _, name := range c.DeleteNodes {
		for _, onNode := range s.Ledger.Node(name).Allocations {
			if onNode.Status != ledger.Fenced {
				return model.Errorf(model.InUse,
					"%s is still allocated to job %s; if the node is gone for good, end the job with qdel -p",
					name, onNode.Run.Job)
			}
		}
	}
	for _, old := range s.Catalog {
		if c.Catalog == nil || slices.Contains(*c.Catalog, old) {
			continue
		}
		if user := s.describeResourceUser(c, old.Name); user != "" {
			return model.Errorf(model.InUse, "resource %s cannot be changed or deleted while %s uses it",
				old.Name, user)
		}
	}
	return nil
}

// checkQueues refuses to delete a queue that is in use, and changes that its jobs or its reservation rule out.
func (s *State) checkQueues(c *Configure) error {
	for _, name := range c.DeleteQueues {
		if s.ReservationOf(name) != nil {
			return model.Errorf(model.InUse, "queue %s belongs to a reservation; pbs_rdel deletes both", name)
		}
		if jobs := s.Counts(name).Total(); jobs > 0 {
			return model.Errorf(model.InUse, "Cannot delete busy queue: %s has %d jobs", name, jobs)
		}
		for node := range s.nodesToCheck(c) {
			if node.Queue == name {
				return model.Errorf(model.InUse, "node %s is dedicated to queue %s; unset the node's queue first",
					node.Name, name)
			}
		}
	}
	for _, queue := range c.Queues {
		old := s.Queues.Get(queue.Name)
		switch {
		case old == nil:
		case old.Reserved && s.overridesReservation(old, queue):
			return model.Errorf(model.InUse, "queue %s starts and stops with its reservation", old.Name)
		case old.Route != queue.Route && s.Counts(old.Name).Total() > 0:
			return model.Errorf(model.InUse, "queue %s cannot change its type while it has jobs", old.Name)
		}
	}
	return nil
}

// overridesReservation reports whether a change to a reservation's queue would make it route jobs, start or stop it,
// or enable it after the reservation has ended.
func (s *State) overridesReservation(old, queue *model.Queue) bool {
	return queue.Route || queue.Started != old.Started || queue.Enabled && s.ReservationOf(old.Name).Expired()
}

// nodesToCheck iterates over the nodes whose settings can keep c from removing a queue or changing a resource.
func (s *State) nodesToCheck(c *Configure) iter.Seq[*model.Node] {
	if !c.Rebuilt {
		return s.Nodes.Values()
	}
	return untouched(s.Nodes.Values(), c.Nodes, c.DeleteNodes, func(node *model.Node) string { return node.Name })
}

// queuesToCheck is nodesToCheck for queues.
func (s *State) queuesToCheck(c *Configure) iter.Seq[*model.Queue] {
	if !c.Rebuilt {
		return s.Queues.Values()
	}
	return untouched(s.Queues.Values(), c.Queues, c.DeleteQueues, func(queue *model.Queue) string { return queue.Name })
}

// untouched iterates over the objects that are neither replaced nor deleted.
func untouched[T any](all iter.Seq[T], replaced []T, deleted []string, nameOf func(T) string) iter.Seq[T] {
	touched := map[string]bool{}
	for _, object := range replaced {
		touched[nameOf(object)] = true
	}
	for _, name := range deleted {
		touched[name] = true
	}
	return func(yield func(T) bool) {
		for object := range all {
			if !touched[nameOf(object)] && !yield(object) {
				return
			}
		}
	}
}

// describeResourceUser names something that uses a resource, such as "queue batch". It returns the empty string if
// nothing does.
func (s *State) describeResourceUser(c *Configure, name string) string {
	names := func(p *model.Policy) bool {
		return p.Defaults.Has(name) || p.Min.Has(name) || p.Max.Has(name) || p.Available.Has(name) ||
			p.Chunk.Has(name) ||
			slices.Contains(p.NodeGroupKeys, name) ||
			slices.ContainsFunc(p.Limits, func(l model.Limit) bool { return l.Max.Name == name })
	}
	serverIsRebuilt := c.Rebuilt && c.Server != nil
	if !serverIsRebuilt && names(&s.Server.Policy) {
		return "the server"
	}
	for queue := range s.queuesToCheck(c) {
		if names(&queue.Policy) {
			return "queue " + queue.Name
		}
	}
	for node := range s.nodesToCheck(c) {
		if node.Available.Has(name) {
			return "node " + node.Name
		}
	}
	for r := range s.Reservations.Values() {
		if r.Request != nil && r.Request.Mentions(name) {
			return "reservation " + r.ID
		}
	}
	asksForIt := func(spec *model.Spec) bool { return spec.Resources.Has(name) || spec.Request.Mentions(name) }
	for job := range s.Jobs.Where(asksForIt) {
		if job.Phase != model.PhaseDone {
			return "job " + job.ID.String()
		}
	}
	return ""
}
