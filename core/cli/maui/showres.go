package maui

import (
	"slices"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/model"
)

func showresCommand() console.Command {
	return console.Command{
		Name:    "showres",
		Summary: "Show reservations, including those of running and waiting jobs",
		Run:     showres,
		Usage:   "showres [-n] [ID]",
		Options: `
showres lists advance reservations, the allocations of running jobs, and the
backfill reservations of waiting jobs. ID selects one job or reservation. Start
and End are relative to now.

Options:
  -n  show the reservations on each node
`,
	}
}

func showres(c *console.Console, args []string) error {
	given, ids, err := parseArgs(args, "n", 0, 1)
	if err != nil {
		return err
	}
	v, err := fetchClusterView(c, api.JobQuery{Placed: true})
	if err != nil {
		return err
	}
	if len(ids) > 0 {
		v.keepReservation(ids[0])
		if len(v.allReservations()) == 0 {
			return fail(c, "cannot locate reservation '%s'", ids[0])
		}
	}
	if given.has('n') {
		v.printReservationsByNode(c)
	} else {
		v.printReservations(c)
	}
	return nil
}

// keepReservation removes every job and advance reservation from the view but the one that id names.
func (v *clusterView) keepReservation(id string) {
	ref, err := model.ParseJobRef(id)
	v.jobs = slices.DeleteFunc(v.jobs, func(job *api.JobStatus) bool { return err != nil || !ref.ID.Covers(job.ID) })
	v.reservations = slices.DeleteFunc(v.reservations, func(r api.ReservationStatus) bool {
		return !r.Is(id, r.Server)
	})
}

func (v *clusterView) printReservations(c *console.Console) {
	c.Printf("Reservations\n\nReservationID       Type S       Start         End    Duration    N/P    StartTime\n\n")
	all := v.allReservations()
	for _, r := range all {
		state := "-"
		if r.job != nil {
			state = jobState(r.job)[:1]
		}
		start, end, duration := r.formatTimes(v.now)
		c.Printf("%-18s %5s %s %11s %11s %11s ", r.id, r.kind(), state, start, end, duration)
		c.Printf("%4d/%-4d %s\n", len(r.nodes), totalCores(r.nodes), formatDate(r.Start))
	}
	c.Printf("\n%s located\n\n", model.Plural(len(all), "reservation"))
}

func (v *clusterView) printReservationsByNode(c *console.Console) {
	const row = "%20s %10s %18s %10s %4v %11s %11s %20s\n"
	c.Printf("reservations on %s\n\n", formatDate(v.now))
	c.Printf(row+"\n", "NodeName", "Type", "ReservationID", "JobState", "Task", "Start", "Duration", "StartTime")
	byNode := v.reservationsByNode()
	rows := 0
	for _, node := range v.nodes {
		for _, r := range byNode[node.Name] {
			state := "N/A"
			if r.job != nil {
				state = jobState(r.job)
			}
			start, _, duration := r.formatTimes(v.now)
			c.Printf(row, node.Name, r.kind(), r.id, state, r.coresOn(node.Name), start, duration, formatDate(r.Start))
			rows++
		}
	}
	c.Printf("%d nodes reserved\n", rows)
}
