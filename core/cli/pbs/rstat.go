package pbs

import (
	"cmp"
	"slices"
	"time"

	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/pbstext"
)

func rstatCommand() console.Command {
	return console.Command{Name: "pbs_rstat", Summary: "Show reservations", Run: rstat, Status: status, Usage: "pbs_rstat [-S|-B|-f] [RESERVATION...]", Options: `
The states are CO (confirmed), RN (running), DG (degraded: a node is missing) and
BD (being deleted).

  -S  one line for each; this is the default
  -B  only the ids
  -f  every attribute; -F is the same
`}
}

func rstat(c *console.Console, args []string) error {
	var given letters
	operands, err := eachOption(args, "BfFS", func(o pbstext.Option) error { given += letters(o.Letter); return nil })
	if err = cmp.Or(err, given.conflict([2]string{"B", "fFS"}, [2]string{"S", "fF"})); err != nil {
		return err
	}
	all, err := c.Client.Reservations()
	if err != nil {
		return worded(c, err)
	}
	failed, chosen := failures{Console: c}, all
	if len(operands) > 0 {
		chosen = nil
	}
	for _, id := range operands {
		if i := slices.IndexFunc(all, func(r model.ReservationStatus) bool { return r.Is(id, r.Server) }); i >= 0 {
			chosen = append(chosen, all[i])
		} else {
			failed.add(model.Errorf(model.UnknownReservation, ""), "Unknown Reservation Id %s", fullID(c, id))
		}
	}
	for i, r := range chosen {
		if !given.has("BfF") {
			printReservationRow(c, &r, i == 0)
			continue
		}
		if c.Printf("Resv ID: %s\n", r.FullID(r.Server)); given.has("B") {
			continue
		}
		for _, field := range model.ReservationTable().Fields(&r, model.OpenPBS) {
			c.Printf("%s = %s\n", field.FullName(), console.Printable(field.Text()))
		}
		c.Printf("\n")
	}
	return failed.last
}

func printReservationRow(c *console.Console, r *model.ReservationStatus, first bool) {
	if first {
		c.Printf("Resv ID    Queue    User     State             Start / Duration / End              \n" +
			"---------------------------------------------------------------------\n")
	}
	day := func(t model.Time) string {
		if t.Clock().Format(time.DateOnly) == time.Now().Format(time.DateOnly) {
			return t.Clock().Format("Today 15:04")
		} else if t.Clock().Year() == time.Now().Year() {
			return t.Clock().Format("Mon Jan 02 15:04")
		}
		return t.Clock().Format("Mon Jan 02 2006 15:04")
	}
	w := r.Next()
	c.Printf("%-10s %-8s %-8.8s %-5s %17s / %d / %-17s\n", r.FullID(r.Server), cmp.Or(r.Queue(), "--"), r.Owner+"@"+r.Host, r.State().Letters, day(w.Start), w.Seconds(), day(w.End))
}
