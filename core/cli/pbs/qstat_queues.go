package pbs

import (
	"cmp"
	"slices"
	"strings"

	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/resource"
)

func statServer(c *console.Console, given letters, operands []string) error {
	server, err := c.Client.Status()
	for _, name := range operands {
		err = cmp.Or(err, checkServer(c, name))
	}
	if err != nil {
		return worded(err)
	}
	if given.has("f") {
		printFull(c, "Server: "+server.Name, model.ServerTable().Fields(&server, model.Torque), given)
		return nil
	}
	n := server.Counts
	c.Printf("Server             Max   Tot   Que   Run   Hld   Wat   Trn   Ext   Com Status    \n" +
		"----------------   ---   ---   ---   ---   ---   ---   ---   ---   --- ----------\n")
	most, _ := server.MaxRunning()
	c.Printf("%-16s %5d %5d %5d %5d %5d %5d %5d %5d %5d %-10s\n", server.Name, most, n.Total(),
		n[model.Queued], n[model.Running], n[model.Held], n[model.Waiting], 0, n[model.Exiting], n[model.Finished], server.State())
	return nil
}

func statQueues(c *console.Console, given letters, operands []string) error {
	all, err := c.Client.Queues()
	if err != nil {
		return worded(err)
	}
	failed := failures{Console: c}
	var queues []model.QueueStatus
	if len(operands) == 0 {
		queues = all
	}
	for _, operand := range operands {
		name, server, _ := strings.Cut(operand, "@")
		i := slices.IndexFunc(all, func(q model.QueueStatus) bool { return q.Name == name })
		switch err := checkServer(c, server); {
		case err != nil:
			return err
		case name == "":
			queues = append(queues, all...)
		case i < 0:
			err := worded(model.Errorf(model.UnknownQueue, "cannot locate queue %s", name))
			failed.add(err, "%v", err)
		default:
			queues = append(queues, all[i])
		}
	}
	switch {
	case len(queues) == 0:
	case given.has("f"):
		for _, queue := range queues {
			printFull(c, "Queue: "+queue.Name, model.QueueTable().Fields(&queue, model.Torque), given)
		}
	case given.has("Q"):
		printQueueCounts(c, queues)
	default:
		printQueueLimits(c, queues)
	}
	return failed.last
}

func pick(condition bool, ifTrue, ifFalse string) string {
	if condition {
		return ifTrue
	}
	return ifFalse
}

func printQueueCounts(c *console.Console, queues []model.QueueStatus) {
	c.Printf("Queue              Max    Tot   Ena   Str   Que   Run   Hld   Wat   Trn   Ext T   Cpt\n" +
		"----------------   ---   ----    --    --   ---   ---   ---   ---   ---   --- -   ---\n")
	for _, q := range queues {
		n := q.Counts
		most, _ := q.MaxRunning()
		c.Printf("%-16s %5d %6d %5s %5s %5d %5d %5d %5d %5d %5d %.1s %5d\n", q.Name, most, n.Total(), pick(q.Enabled, "yes", "no"), pick(q.Started, "yes", "no"),
			n[model.Queued], n[model.Running], n[model.Held], n[model.Waiting], 0, n[model.Exiting], q.Type(), n[model.Finished])
	}
}

func printQueueLimits(c *console.Console, queues []model.QueueStatus) {
	c.Printf("\nserver: %s\n\n", c.Client.Server)
	c.Printf("Queue            Memory CPU Time Walltime Node  Run Que Lm  State\n" +
		"---------------- ------ -------- -------- ----  --- --- --  -----\n")
	var allRunning, allQueued int
	for _, q := range queues {
		limit := func(name, none string) string { return cmp.Or(q.Max.Get(name).Text, none) }
		running, queued := q.Counts[model.Running]+q.Counts[model.Exiting], q.Counts[model.Queued]+q.Counts[model.Held]+q.Counts[model.Waiting]
		most, limited := q.MaxRunning()
		allRunning, allQueued = allRunning+running, allQueued+queued
		c.Printf("%-16s %6s %8s %8s %5s %3d %3d %2s   %s %s\n", q.Name, limit(resource.Mem, "--  "), limit(resource.CPUTime, "--   "), limit(resource.Walltime, "--   "),
			limit(resource.NodeCount, "-- "), running, queued, pick(limited, decimal(most), "--"), pick(q.Enabled, "E", "D"), pick(q.Started, "R", "S"))
	}
	c.Printf("%47s----- -----\n%52d %5d\n", "", allRunning, allQueued)
}
