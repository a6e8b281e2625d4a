package pbs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/resource"
)

func (s *stat) server(operands []string) error {
	server, err := s.Client.Status()
	for _, name := range operands {
		err = cmp.Or(err, checkServer(s.Console, name))
	}
	if err != nil {
		return worded(s.Console, err)
	}
	if form := s.form("Server", "Server", "name"); form != nil {
		form.print("Server: ", server.Name, model.ServerTable().Fields(&server, s.Client.Dialect()))
		return form.finish()
	}
	n := server.CountsIn(s.Client.Dialect())
	most, _ := server.MaxRunning()
	if isOpenPBS(s.Console) {
		s.Printf("Server             Max   Tot   Que   Run   Hld   Wat   Trn   Ext Status\n" +
			"---------------- ----- ----- ----- ----- ----- ----- ----- ----- -----------\n")
		s.Printf("%-16s %5d %5d %s %-10s\n", server.Name, most, n.Total(), liveCounts(n), server.State())
		return nil
	}
	s.Printf("Server             Max   Tot   Que   Run   Hld   Wat   Trn   Ext   Com Status    \n" +
		"----------------   ---   ---   ---   ---   ---   ---   ---   ---   --- ----------\n")
	s.Printf("%-16s %5d %5d %s %5d %-10s\n", server.Name, most, n.Total(), liveCounts(n), n[model.Finished], server.State())
	return nil
}

func liveCounts(n model.Counts) string {
	return fmt.Sprintf("%5d %5d %5d %5d %5d %5d", n[model.Queued], n[model.Running], n[model.Held], n[model.Waiting], 0, n[model.Exiting])
}

func (s *stat) queues(operands []string) error {
	c := s.Console
	all, err := c.Client.Queues()
	if err != nil {
		return worded(c, err)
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
			failed.add(model.Errorf(model.UnknownQueue, ""), "Unknown queue %s%s", pick(isOpenPBS(c), "", "MSG=cannot locate queue "), name)
		default:
			queues = append(queues, all[i])
		}
	}
	switch form := s.form("Queue", "Queue", "name"); {
	case form != nil:
		for _, queue := range queues {
			form.print("Queue: ", queue.Name, model.QueueTable().Fields(&queue, c.Client.Dialect()))
		}
		err = form.finish()
	case len(queues) == 0:
	case s.has("Q"):
		s.printQueueCounts(queues)
	default:
		s.printQueueLimits(queues)
	}
	return cmp.Or(err, error(failed.last))
}

func (s *stat) printQueueCounts(queues []model.QueueStatus) {
	s.Printf("%s", pick(isOpenPBS(s.Console),
		"Queue              Max   Tot Ena Str   Que   Run   Hld   Wat   Trn   Ext Type\n---------------- ----- ----- --- --- ----- ----- ----- ----- ----- ----- ----\n",
		"Queue              Max    Tot   Ena   Str   Que   Run   Hld   Wat   Trn   Ext T   Cpt\n----------------   ---   ----    --    --   ---   ---   ---   ---   ---   --- -   ---\n"))
	for _, q := range queues {
		most, _ := q.MaxRunning()
		n, enabled, started := q.CountsIn(s.Client.Dialect()), pick(q.Enabled, "yes", "no"), pick(q.Started, "yes", "no")
		if isOpenPBS(s.Console) {
			s.Printf("%-16s %5d %5d %3s %3s %s %s\n", q.Name, most, n.Total(), enabled, started, liveCounts(n), starred(q.Type(), 4))
		} else {
			s.Printf("%-16s %5d %6d %5s %5s %s %.1s %5d\n", q.Name, most, n.Total(), enabled, started, liveCounts(n), q.Type(), n[model.Finished])
		}
	}
}

func (s *stat) printQueueLimits(queues []model.QueueStatus) {
	header, row := "Node  Run Que Lm  State\n---------------- ------ -------- -------- ----  --- --- --  -----\n", "%5s %3d %3d %2s"
	if isOpenPBS(s.Console) {
		header, row = "Node   Run   Que   Lm  State\n---------------- ------ -------- -------- ---- ----- ----- ----  -----\n", "%4s %5d %5d %4s"
	}
	s.Printf("\nserver: %s\n\nQueue            Memory CPU Time Walltime %s", s.Client.Server, header)
	var allRunning, allQueued int
	for _, q := range queues {
		limit := func(name, none string) string { return cmp.Or(q.Max.Get(name).Text, none) }
		running, queued := q.Counts[model.Running]+q.Counts[model.Exiting], q.Counts[model.Queued]+q.Counts[model.Held]+q.Counts[model.Waiting]
		most, limited := q.MaxRunning()
		allRunning, allQueued = allRunning+running, allQueued+queued
		s.Printf("%-16s %6s %8s %8s "+row+"   %s %s\n", q.Name, pick(q.Max.Has(resource.Mem), s.size(6)(q.Max.Get(resource.Mem).Amount), "--  "), limit(resource.CPUTime, "--   "),
			limit(resource.Walltime, "--   "), limit(resource.NodeCount, "-- "), running, queued, pick(limited, decimal(most), "--"), pick(q.Enabled, "E", "D"), pick(q.Started, "R", "S"))
	}
	s.Printf("%47s----- -----\n%52d %5d\n", "", allRunning, allQueued)
}
