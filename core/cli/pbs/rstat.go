package pbs

import (
	"cmp"
	"slices"
	"time"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect"
	"purser/core/model"
)

func rstatCommand() console.Command {
	return console.Command{
		Name:    "pbs_rstat",
		Summary: "Show reservations",
		Run:     rstat,
		Status:  exitStatus,
		Usage:   "pbs_rstat [-S|-B|-f] [RESERVATION...]",
		Options: `
The states are CO (confirmed), RN (running), DG (degraded, because a node is
missing) and BD (being deleted). Durations are in seconds.

Options:
  -S      show one line for each reservation (the default)
  -B      show only the ids
  -f, -F  show every attribute

Examples:
  pbs_rstat -f R7
      Show everything about reservation R7.
`,
	}
}

func rstat(c *console.Console, args []string) error {
	given, operands, err := parseFlags(args, "BfFS")
	if err != nil {
		return err
	}
	if err := given.checkConflicts(conflict{"B", "fFS"}, conflict{"S", "fF"}); err != nil {
		return err
	}
	all, err := c.Client.Reservations()
	if err != nil {
		return wrapError(c, err)
	}
	failed := failures{Console: c}
	chosen := all
	if len(operands) > 0 {
		chosen = nil
	}
	for _, id := range operands {
		if i := slices.IndexFunc(all, func(r api.ReservationStatus) bool { return r.Is(id, r.Server) }); i >= 0 {
			chosen = append(chosen, all[i])
		} else {
			failed.add(model.Errorf(model.UnknownReservation, ""), "Unknown Reservation Id %s", fullID(c, id))
		}
	}
	attributes := dialect.ReservationTable()
	for i, r := range chosen {
		if !given.has("BfF") {
			printReservationRow(c, &r, i == 0)
			continue
		}
		c.Printf("Resv ID: %s\n", r.FullID(r.Server))
		if given.has("B") {
			continue
		}
		for _, field := range attributes.Fields(&r, c.Client.Dialect()) {
			c.Printf("%s = %s\n", field.FullName(), console.Printable(field.Text()))
		}
		c.Printf("\n")
	}
	return failed.last
}

func printReservationRow(c *console.Console, r *api.ReservationStatus, first bool) {
	if first {
		c.Printf("Resv ID    Queue    User     State             Start / Duration / End              \n" +
			"---------------------------------------------------------------------\n")
	}
	state := dialect.StateOfReservation(r).Letters
	c.Printf("%-10s %-8s %-8.8s %-5s ", r.FullID(r.Server), cmp.Or(r.Queue(), "--"), r.Owner+"@"+r.Host, state)
	w := r.Next()
	c.Printf("%17s / %d / %-17s\n", shortTime(w.Start), w.Seconds(), shortTime(w.End))
}

// shortTime formats a time, and leaves out the date or the year if it is the current one.
func shortTime(t model.Time) string {
	at := t.Local()
	now := time.Now()
	switch {
	case at.Format(time.DateOnly) == now.Format(time.DateOnly):
		return at.Format("Today 15:04")
	case at.Year() == now.Year():
		return at.Format("Mon Jan 02 15:04")
	}
	return at.Format("Mon Jan 02 2006 15:04")
}
