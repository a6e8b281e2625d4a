package settings

import (
	"cmp"
	"slices"

	"purser/core/model"
	"purser/core/state"
)

// checkReferences refuses a dump that sends jobs to a queue which it lacks, or ties a node to one. It lets pass what
// is already so in the cluster, because the cluster's own dump must be accepted.
func (d *Dump) checkReferences(view *state.State) error {
	check := func(key attributeKey, queue string, isOld bool) error {
		exists := d.queues[queue] != nil || view.ReservationOf(queue) != nil
		if queue == "" || exists || isOld && view.Queues.Get(queue) == nil {
			return nil
		}
		return d.errorAt(d.lines[key], model.Errorf(model.UnknownQueue,
			"%s of %s %s names queue %q, which the file does not create", key.attribute, key.kind, key.object, queue))
	}
	key := attributeKey{model.ServerKind, d.server.Name, "default_queue"}
	if err := check(key, d.server.DefaultQueue, d.server.DefaultQueue == view.Server.DefaultQueue); err != nil {
		return err
	}
	for _, name := range sortedNames(d.queues) {
		old := model.WithDefault(model.Queue{}, view.Queues.Get(name))
		for _, destination := range d.queues[name].Destinations {
			key := attributeKey{model.QueueKind, name, "route_destinations"}
			if err := check(key, destination, slices.Contains(old.Destinations, destination)); err != nil {
				return err
			}
		}
	}
	return d.checkNodeQueues(view)
}

func (d *Dump) checkNodeQueues(view *state.State) error {
	for _, name := range sortedNames(d.nodes) {
		tiedTo := d.nodes[name].Queue
		queue := d.queues[tiedTo]
		old := view.Nodes.Get(name)
		if tiedTo == "" || queue != nil && (!queue.Route || old != nil && old.Queue == tiedTo) {
			continue
		}
		return d.errorAt(d.lines[attributeKey{model.NodeKind, name, "queue"}], model.Errorf(model.UnknownQueue,
			"node %s is tied to queue %q, which the file does not create as an execution queue", name, tiedTo))
	}
	return nil
}

// Check refuses a plan that the state machine would refuse, such as for a queue that has jobs. It also refuses one
// whose dump seems to have been cut short.
func (p *Plan) Check() error {
	if err := cmp.Or(p.view.CheckConfigure(&p.Op), p.checkLastLine(), p.checkMostNodesStay()); err != nil {
		return p.dump.errorAt(0, err)
	}
	return nil
}
