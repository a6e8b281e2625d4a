package state

import (
	"slices"

	"purser/core/ledger"
	"purser/core/model"
	"purser/core/resource"
)

// Init founds a cluster, with one started default queue.
type Init struct {
	Cluster string   `json:"cluster"`
	Name    string   `json:"name"`
	Roots   []string `json:"roots,omitempty"`
	// Open sets query_other_jobs.
	Open *bool `json:"open,omitempty"`
}

func (s *State) initialise(c *Init) error {
	if s.Cluster != "" {
		return stale("the cluster")
	}
	s.Cluster, s.Epoch = c.Cluster, 1
	s.Server = &model.Server{Name: c.Name, Scheduling: true, DefaultQueue: "batch", Roots: c.Roots, QueryOtherJobs: c.Open}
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
	// Standing reservations have guests, and replace those of the same id.
	Standing []*model.Reservation `json:"standing,omitempty"`
	// Seeds, if there are any, replace all imported use.
	Seeds []Meter `json:"seeds,omitempty"`
}

func (s *State) configure(c *Configure) error {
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
	for _, name := range c.DeleteQueues {
		s.Queues.Delete(name)
	}
	for _, node := range c.Nodes {
		s.putNode(*node)
	}
	for _, name := range c.DeleteNodes {
		for _, fenced := range s.Ledger.Node(name).Holdings {
			s.Ledger.Release(fenced.Run, name)
		}
		s.Nodes.Delete(name)
		s.Hosts.Delete(name)
		s.Revisions.Nodes++
	}
	if len(c.DeleteNodes) > 0 {
		s.dropUserTokens(func(token *model.UserToken) bool { return token.Head == "" && s.Hosts.Get(token.Host) == nil })
	}
	if c.Server != nil || c.Catalog != nil || len(c.Queues)+len(c.DeleteQueues) > 0 {
		s.Revisions.Settings++
	}
	for _, r := range c.Standing {
		s.putReservation(*r)
	}
	if len(c.Standing) > 0 {
		s.turnReservations()
	}
	if len(c.Seeds) > 0 {
		s.seed(c.Seeds)
	}
	return nil
}

// CheckConfigure lets the server try a change without writing to the log.
func (s *State) CheckConfigure(c *Configure) error {
	if c.Read.Settings != s.Revisions.Settings || len(c.Nodes) > 0 && c.Read.Nodes != s.Revisions.Nodes {
		return stale("the settings")
	}
	if err := s.checkQueues(c); err != nil {
		return err
	}
	for _, name := range c.DeleteNodes {
		for _, holding := range s.Ledger.Node(name).Holdings {
			if holding.Status != ledger.Fenced {
				return model.Errorf(model.InUse, "%s holds job %s; if the node is gone for good, end the job with qdel -p", name, holding.Run.Job)
			}
		}
	}
	for _, old := range s.Catalog {
		if c.Catalog != nil && !slices.Contains(*c.Catalog, old) {
			if user := s.userOf(old.Name); user != "" {
				return model.Errorf(model.InUse, "resource %s cannot change while %s names it", old.Name, user)
			}
		}
	}
	return nil
}

func (s *State) checkQueues(c *Configure) error {
	for _, name := range c.DeleteQueues {
		if s.ReservationOf(name) != nil {
			return model.Errorf(model.InUse, "queue %s belongs to a reservation; pbs_rdel deletes both", name)
		}
		if jobs := s.Counts(name).Total(); jobs > 0 {
			return model.Errorf(model.InUse, "Cannot delete busy queue: %s has %d jobs", name, jobs)
		}
		for node := range s.Nodes.Values() {
			if node.Queue == name {
				return model.Errorf(model.InUse, "node %s is tied to queue %s", node.Name, name)
			}
		}
	}
	for _, queue := range c.Queues {
		switch old := s.Queues.Get(queue.Name); {
		case old == nil:
		case old.Reserved && (queue.Route || queue.Started != old.Started || queue.Enabled && s.ReservationOf(old.Name).Over()):
			return model.Errorf(model.InUse, "queue %s starts and stops with its reservation", old.Name)
		case old.Route != queue.Route && s.Counts(old.Name).Total() > 0:
			return model.Errorf(model.InUse, "queue %s cannot change its type while it has jobs", old.Name)
		}
	}
	return nil
}

// userOf names something that has a value for a resource.
func (s *State) userOf(name string) string {
	names := func(p *model.Policy) bool {
		return p.Defaults.Has(name) || p.Min.Has(name) || p.Max.Has(name) || p.Available.Has(name) || p.Chunk.Has(name) || slices.Contains(p.NodeGroupKeys, name) ||
			slices.ContainsFunc(p.Limits, func(l model.Limit) bool { return l.Most.Name == name })
	}
	if names(&s.Server.Policy) {
		return "the server"
	}
	for queue := range s.Queues.Values() {
		if names(&queue.Policy) {
			return "queue " + queue.Name
		}
	}
	for node := range s.Nodes.Values() {
		if node.Available.Has(name) {
			return "node " + node.Name
		}
	}
	for r := range s.Reservations.Values() {
		if r.Request != nil && r.Request.Names(name) {
			return "reservation " + r.ID
		}
	}
	for job := range s.Jobs.Where(func(spec *model.Spec) bool { return spec.Resources.Has(name) || spec.Request.Names(name) }) {
		if job.Phase != model.Done {
			return "job " + job.ID.String()
		}
	}
	return ""
}
