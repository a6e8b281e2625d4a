package pbs

import (
	"cmp"
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/dialect"
	"purser/core/model"
	"purser/core/model/resource"
)

// showServer does qstat -B.
func (s *qstatCall) showServer(operands []string) error {
	server, err := s.Client.Status()
	if err != nil {
		return wrapError(s.Console, err)
	}
	if err := checkServers(s.Console, operands); err != nil {
		return err
	}
	out := s.formatterFor(serverObjects)
	if out == nil {
		styleOf(s.Console).printServer(s, &server)
		return nil
	}
	out.print("Server: ", server.Name, dialect.ServerTable().Fields(&server, s.Client.Dialect()))
	return out.finish()
}

// showQueues does qstat -q and -Q.
func (s *qstatCall) showQueues(operands []string) error {
	all, err := s.Client.Queues()
	if err != nil {
		return wrapError(s.Console, err)
	}
	failed := failures{Console: s.Console}
	queues, err := chooseQueues(all, operands, &failed)
	if err != nil {
		return err
	}
	out := s.formatterFor(queueObjects)
	switch {
	case out != nil:
		attributes := dialect.QueueTable()
		for _, queue := range queues {
			out.print("Queue: ", queue.Name, attributes.Fields(&queue, s.Client.Dialect()))
		}
		if err := out.finish(); err != nil {
			return err
		}
	case len(queues) == 0:
	case s.has("Q"):
		styleOf(s.Console).printQueueCounts(s, queues)
	default:
		s.printQueueLimits(queues)
	}
	return failed.last
}

// chooseQueues returns the queues that the operands name, or all if there are no operands. It reports unknown names.
func chooseQueues(all []api.QueueStatus, operands []string, failed *failures) ([]api.QueueStatus, error) {
	if len(operands) == 0 {
		return all, nil
	}
	var queues []api.QueueStatus
	for _, operand := range operands {
		name, server, _ := strings.Cut(operand, "@")
		if err := checkServer(failed.Console, server); err != nil {
			return nil, err
		}
		i := slices.IndexFunc(all, func(q api.QueueStatus) bool { return q.Name == name })
		switch {
		case name == "":
			queues = append(queues, all...)
		case i < 0:
			failed.add(model.Errorf(model.UnknownQueue, ""), tableOf(failed.Console).Texts.UnknownQueue, name)
			suggestQueues(failed.Console, name)
		default:
			queues = append(queues, all[i])
		}
	}
	return queues, nil
}

// printQueueLimits prints the table of qstat -q.
func (s *qstatCall) printQueueLimits(queues []api.QueueStatus) {
	style := styleOf(s.Console)
	s.Printf("\nserver: %s\n\n%s", s.Client.Server, style.queueLimitsHeader)
	var allRunning, allQueued int
	for _, q := range queues {
		mem := "--  "
		if q.Max.Has(resource.Mem) {
			mem = s.sizeFormat(6)(q.Max.Get(resource.Mem).Amount)
		}
		cput := cmp.Or(q.Max.Get(resource.CPUTime).Text, "--   ")
		walltime := cmp.Or(q.Max.Get(resource.Walltime).Text, "--   ")
		nodes := cmp.Or(q.Max.Get(resource.NodeCount).Text, "-- ")
		running := q.Counts[model.Running] + q.Counts[model.Exiting]
		queued := q.Counts[model.Queued] + q.Counts[model.Held] + q.Counts[model.Waiting]
		most, limited := q.MaxRunning()
		limit := pick(limited, decimal(most), "--")
		enabled := pick(q.Enabled, "E", "D")
		started := pick(q.Started, "R", "S")
		s.Printf(style.queueLimitsRow, q.Name, mem, cput, walltime, nodes, running, queued, limit, enabled, started)
		allRunning += running
		allQueued += queued
	}
	s.Printf("%47s----- -----\n%52d %5d\n", "", allRunning, allQueued)
}
