package maui

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/pbstext"
	"purser/core/resource"
)

func showresCommand() console.Command {
	return console.Command{Name: "showres", Summary: "Show reservations, running jobs and the places kept for waiting ones", Run: showres,
		Usage: "showres [-n] [ID]", Options: "\n  -n  node by node\n"}
}

func showres(c *console.Console, args []string) error {
	given, ids, err := parse(args, "n", 0, 1)
	if err != nil {
		return err
	}
	s, err := takeSurvey(c, api.JobQuery{Placed: true})
	if err != nil {
		return err
	}
	if len(ids) > 0 {
		ref, notJob := model.ParseJobRef(ids[0])
		s.jobs = slices.DeleteFunc(s.jobs, func(job *model.JobStatus) bool { return notJob != nil || job.ID != ref.ID })
		s.reservations = slices.DeleteFunc(s.reservations, func(r model.ReservationStatus) bool { return !r.Is(ids[0], r.Server) })
	}
	bookings := s.bookings()
	if len(ids) > 0 && len(bookings) == 0 {
		return fail(c, "cannot locate reservation '%s'", ids[0])
	} else if given.has('n') {
		s.printByNode(c)
		return nil
	}
	c.Printf("Reservations\n\nReservationID       Type S       Start         End    Duration    N/P    StartTime\n\n")
	for _, b := range bookings {
		state := "-"
		if b.job != nil {
			state = jobState(b.job)[:1]
		}
		c.Printf("%-18s %5s %s %11s %11s %11s %4d/%-4d %s\n", b.id, b.kind(), state, between(s.now, b.Start), between(s.now, b.End), between(b.Start, b.End), len(b.plots), cores(b.plots), date(b.Start))
	}
	c.Printf("\n%s located\n\n", model.Plural(len(bookings), "reservation"))
	return nil
}

func (s *survey) diagnoseBookings(c *console.Console) {
	const row = "%-26s %4s %3s %11s %11s %12s %4v %4v %4v\n"
	c.Printf("Diagnosing Reservations\n"+row, "ResID", "Type", "Par", "StartTime", "EndTime", "Duration", "Node", "Task", "Proc")
	c.Printf(row, "-----", "----", "---", "---------", "-------", "--------", "----", "----", "----")
	for _, b := range s.bookings() {
		c.Printf(row, b.id, b.kind(), "DEF", between(s.now, b.Start), between(s.now, b.End), between(b.Start, b.End), len(b.plots), cores(b.plots), cores(b.plots))
	}
}

func cores(plots []model.Plot) int64 { return (&model.Reservation{Plots: plots}).Total().Cores }

func (s *survey) printByNode(c *console.Console) {
	const row = "%20s %10s %18s %10s %4v %11s %11s %20s\n"
	c.Printf("reservations on %s\n\n"+row+"\n", date(s.now), "NodeName", "Type", "ReservationID", "JobState", "Task", "Start", "Duration", "StartTime")
	byNode, rows := s.bookingsByNode(), 0
	for _, node := range s.nodes {
		for _, b := range byNode[node.Name] {
			state := "N/A"
			if rows++; b.job != nil {
				state = jobState(b.job)
			}
			c.Printf(row, node.Name, b.kind(), b.id, state, b.coresOn(node.Name), between(s.now, b.Start), between(b.Start, b.End), date(b.Start))
		}
	}
	c.Printf("%d nodes reserved\n", rows)
}

func setresCommand() console.Command {
	return console.Command{Name: "setres", Summary: "Reserve whole nodes (managers)", Run: setres,
		Usage: "setres [-n NAME] [-s START] [-d DURATION|-e END] [-u USERS] [-g GROUPS] [-a ACCOUNTS] [-q QUEUES] [-Q QOS] [-f PROPERTIES] NODES...", Options: `
NODES is ALL, a node's name, or a regular expression. Jobs that match any of the
lists, whose items are joined by colons, use the nodes from their usual queues.
Without a list, no job does. Jobs that already run are left alone.

  -s, -e  a time such as 14:30, 14:30:00_12/24/26 or +1:00:00; it starts now,
          and lasts until releaseres, unless these say otherwise
  -f      only the nodes that have these properties
`}
}

func setres(c *console.Console, args []string) error {
	given, patterns, err := parse(args, "a:d:e:f:g:n:q:Q:s:u:", 1, anyNumber)
	_, conflict := given.oneOf("de")
	if err = cmp.Or(err, conflict); err != nil {
		return err
	}
	list := func(letter byte) []string {
		return strings.FieldsFunc(given[letter], func(r rune) bool { return r == ':' || r == ',' })
	}
	guests := &model.Guests{Users: list('u'), Groups: list('g'), Accounts: list('a'), Queues: list('q'), QoS: list('Q')}
	request := api.Reserve{Guests: guests, Name: cmp.Or(given['n'], slices.Concat(guests.Users, guests.Groups, guests.Accounts, []string{"SYSTEM"})[0])}
	if request.Window, err = given.window(time.Now()); err != nil {
		return err
	}
	if request.Nodes, err = matchNodes(c, patterns, list('f')); err != nil {
		return err
	}
	made, err := c.Client.Reserve(request)
	if err != nil {
		return fail(c, "%v", err)
	}
	c.Printf("reservation created\n\n\nreservation '%s' created on %s (%s)\n", made.ID, model.Plural(len(made.Plots), "node"), model.Plural(cores(made.Plots), "task"))
	for _, plot := range made.Plots {
		c.Printf("%s:1\n", plot.Node)
	}
	if c.Printf("\n\n"); made.Warning() != "" {
		c.Warnf("WARNING:  %s", made.Warning())
	}
	return nil
}

func (o options) window(now time.Time) (w model.Window, err error) {
	start, ok := parseTime(cmp.Or(o['s'], "+0"), now, now)
	end, endOK := parseTime(cmp.Or(o['e'], "+0"), now, start)
	seconds, err := resource.ParseDuration(cmp.Or(o['d'], "0"))
	w = model.Window{Start: model.At(start), End: model.At(end)}
	switch {
	case !ok || !endOK:
		return w, pbstext.Usagef("write a time as HH[:MM[:SS]][_MO[/DD[/YY]]] or +[[[DD:]HH:]MM:]SS")
	case err != nil:
		return w, pbstext.Usagef("-d: %v", err)
	case !o.has('e'):
		w.End = w.Start.Plus(pick(o.has('d'), seconds, endless))
	}
	return w, nil
}

// parseTime takes a time with no date, or no year, as the first such one from earliest.
func parseTime(text string, now, earliest time.Time) (time.Time, bool) {
	if offset, relative := strings.CutPrefix(text, "+"); relative {
		seconds, err := resource.ParseDuration(offset)
		return now.Add(time.Duration(seconds) * time.Second), err == nil
	}
	for _, clock := range []string{"15:04:05", "15:04", "15"} {
		for i, day := range []string{"", "_1", "_1/2", "_1/2/06", "_1/2/2006"} {
			at, err := time.ParseInLocation(clock+strings.Replace(day, "_", " ", 1), strings.Replace(text, "_", " ", 1), now.Location())
			if err != nil {
				continue
			} else if at.Year() > 0 {
				return at, true
			}
			year, month, date := earliest.Date()
			if i > 0 {
				month, date = at.Month(), at.Day()
			}
			if at = time.Date(year, month, date, at.Hour(), at.Minute(), at.Second(), 0, now.Location()); at.Before(earliest.Truncate(time.Minute)) {
				at = at.AddDate(min(i, 1), 0, 1-min(i, 1))
			}
			return at, true
		}
	}
	return now, false
}

// matchNodes reads a pattern as a regular expression only if it is not a name or a range of nodes.
func matchNodes(c *console.Console, patterns, properties []string) (names []string, err error) {
	nodes, err := c.Client.Nodes()
	if err != nil {
		return nil, err
	}
	for _, pattern := range patterns {
		if strings.HasPrefix(pattern, "TASKS") {
			return nil, pbstext.Usagef("setres takes nodes by name; pbs_rsub -l procs=N reserves cores anywhere")
		}
		chosen, unknown := model.ChooseStatuses(nodes, pattern)
		if unknown != nil {
			expression, err := regexp.Compile(pick(pattern == "ALL", "", "(?i)"+pattern))
			if err != nil || pattern == "" {
				return nil, pbstext.Usagef("%q is not a regular expression", pattern)
			}
			chosen = slices.DeleteFunc(slices.Clone(nodes), func(node model.NodeStatus) bool { return !expression.MatchString(node.Name) })
		}
		before := len(names)
		for _, node := range chosen {
			if !slices.ContainsFunc(properties, func(property string) bool { return !node.Has(property) }) {
				names = append(names, node.Name)
			}
		}
		if len(names) == before {
			return nil, fail(c, "no node matches '%s'", pattern)
		}
	}
	return names, nil
}

func releaseresCommand() console.Command {
	return console.Command{Name: "releaseres", Summary: "Delete reservations", Run: releaseres, Usage: "releaseres RESERVATION..."}
}

func releaseres(c *console.Console, args []string) error {
	_, ids, err := parse(args, ":", 1, anyNumber)
	if err != nil {
		return err
	}
	for _, id := range ids {
		switch refusal := c.Client.Unreserve(id); {
		case model.HasCode(refusal, model.UnknownReservation):
			err = fail(c, "cannot locate reservation '%s'", id)
		case refusal != nil:
			err = fail(c, "%v", refusal)
		default:
			c.Printf("\n\nreleased User reservation '%s'\n\n\n", console.Printable(id))
		}
	}
	return err
}
