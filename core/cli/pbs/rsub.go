package pbs

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/model/resource"
)

func rsubCommand() console.Command {
	return console.Command{
		Name:    "pbs_rsub",
		Summary: "Reserve resources for a later time",
		Run:     rsub,
		Status:  exitStatus,
		Usage:   "pbs_rsub [OPTION...] [-l LIST]\npbs_rsub [OPTION...] --hosts NODE...",
		Options: `
Give two of -R, -E and -D. pbs_rsub answers at once, with the reservation's id
and CONFIRMED or DENIED. After DENIED, it says why and exits 1. To run a job in
reservation R7, use "qsub -q R7".

Users can make reservations only if the server has resv_enable = true. For
limits and fair share, a user's reservation counts as a running job, even while
no job uses it.

Options:
  -R TIME      the start, written [[[[CC]YY]MM]DD]hhmm[.SS]
  -E TIME      the end, in the same form
  -D DURATION  the length, such as 3:00:00. -l walltime= is the same
  -l LIST      the resources, as for qsub
  -r RULE      repeat the reservation by a rule such as
               'FREQ=WEEKLY;BYDAY=MO;COUNT=4'. Set PBS_TZID to your time zone,
               such as Europe/Oslo
  -N NAME      the reservation's name
  -A ACCOUNT   the account that is charged (not for a manager's reservation)
  -U USERS     the users who may use it besides you, such as bob,carol
  -G GROUPS    the groups whose members may use it. Without -U, you too must be
               a member to use it
  -H HOSTS     the hosts from which its jobs may be submitted
  -I SECONDS   accepted for compatibility. The answer always comes at once
  --hosts      reserve the named nodes whole, for maintenance, even if jobs or
               other reservations have them (managers only)

Examples:
  pbs_rsub -R 0900 -D 3:00:00 -l select=2:ncpus=8
      Reserve two chunks of eight cores for three hours from 09:00.
  pbs_rsub -R 0800 -D 8:00:00 --hosts node01 node02
      Reserve two nodes for eight hours of maintenance.
`,
	}
}

// reservationTimes is the times of a reservation as they were typed.
type reservationTimes struct{ start, end, duration, walltime string }

// rsubOptions is what the options of pbs_rsub ask for.
type rsubOptions struct {
	request api.ReserveRequest
	times   reservationTimes
	// qsub collects the resources of -l.
	qsub pbstext.Qsub
}

func (r *rsubOptions) parseOption(o pbstext.Option) error {
	items := strings.Split(o.Value, ",")
	for i, item := range items {
		items[i] = strings.TrimSpace(item)
	}
	switch o.Letter {
	case 'R':
		r.times.start = o.Value
	case 'E':
		r.times.end = o.Value
	case 'D':
		r.times.duration = o.Value
	case 'N':
		r.request.Name = o.Value
	case 'r':
		r.request.Rule = o.Value
	case 'A':
		r.request.Account = o.Value
	case 'U':
		r.request.Users = append(r.request.Users, items...)
	case 'G':
		r.request.Groups = append(r.request.Groups, items...)
	case 'H':
		r.request.FromHosts = append(r.request.FromHosts, items...)
	case 'l':
		return r.qsub.Apply([]pbstext.Option{o})
	case 'I':
		if _, err := strconv.Atoi(o.Value); err != nil {
			return o.Illegal("write a number of seconds")
		}
	}
	return nil
}

func rsub(c *console.Console, args []string) error {
	hostsAt := slices.Index(args, "--hosts")
	takesHosts := hostsAt >= 0
	if takesHosts {
		args = slices.Delete(args, hostsAt, hostsAt+1)
	}
	var options rsubOptions
	operands, err := eachOption(args, "A:D:E:G:H:I:l:N:r:R:U:", options.parseOption)
	if err != nil {
		return wrapError(c, err)
	}
	if takesHosts != (len(operands) > 0) {
		return pbstext.Usagef("to reserve nodes by name, write --hosts NODE...; otherwise give only options")
	}
	request := options.request
	times := options.times
	request.Nodes = operands
	for _, item := range options.qsub.ResourceTexts() {
		if item.Name == resource.Walltime {
			times.duration = cmp.Or(times.duration, item.Value)
			times.walltime = item.Value
		} else {
			request.Resources = append(request.Resources, item)
		}
	}
	zone := time.Local
	if request.Rule != "" {
		request.Zone = os.Getenv("PBS_TZID")
		zone, err = time.LoadLocation(request.Zone)
		if err != nil || request.Zone == "" || zone == time.Local {
			c.Warnf("pbs_rsub error: a valid PBS_TZID timezone environment variable is required.")
			return console.Exit(2)
		}
	}
	request.Window, err = times.window(time.Now().In(zone))
	if err != nil {
		return wrapError(c, err)
	}
	return reserve(c, request)
}

// reserve asks for a reservation, and prints whether it was confirmed.
func reserve(c *console.Console, request api.ReserveRequest) error {
	made, err := c.Client.Reserve(request)
	if err != nil {
		return wrapError(c, err)
	}
	c.Printf("%s.%s %s\n", made.ID, c.Client.Server, pick(made.Denied == "", "CONFIRMED", "DENIED"))
	if made.Denied != "" {
		c.Warnf("pbs_rsub: %s", made.Denied)
		return console.Exit(1)
	}
	if warning := made.Warning(); warning != "" {
		c.Warnf("pbs_rsub: warning: %s", warning)
	}
	return nil
}

// window works out the start and the end from any two of the three times. An end without a date is the next such time
// after the start.
func (s reservationTimes) window(now time.Time) (w model.Window, err error) {
	if s.start != "" {
		start, ok := pbstext.ParseDateTime(s.start, now)
		if !ok {
			return w, pbstext.Option{Letter: 'R', Value: s.start}.Illegal(pbstext.DateTimeHint)
		}
		w.Start = model.At(start)
		now = start
	}
	if s.end != "" {
		end, ok := pbstext.ParseDateTime(s.end, now)
		if !ok {
			return w, pbstext.Option{Letter: 'E', Value: s.end}.Illegal(pbstext.DateTimeHint)
		}
		w.End = model.At(end)
	}
	seconds, err := resource.ParseDuration(cmp.Or(s.duration, "0"))
	walltime, _ := resource.ParseDuration(s.walltime)
	switch {
	case err != nil:
		return w, pbstext.Usagef("illegal -D value: %v", err)
	case s.walltime != "" && walltime != seconds:
		return w, model.Errorf(model.BadTime, "-D and -l walltime= disagree")
	case s.start != "" && s.end != "" && (s.duration == "" || w.Seconds() == seconds):
	case s.start != "" && s.end == "" && s.duration != "":
		w.End = w.Start.Plus(seconds)
	case s.start == "" && s.end != "" && s.duration != "":
		w.Start = w.End.Plus(-seconds)
	default:
		return w, model.Errorf(model.BadTime, "give two of -R, -E and -D, or three that agree")
	}
	return w, nil
}

func rdelCommand() console.Command {
	return console.Command{
		Name:    "pbs_rdel",
		Summary: "Delete reservations and the jobs in them",
		Run:     rdel,
		Status:  exitStatus,
		Usage:   "pbs_rdel RESERVATION...",
		Options: `
pbs_rstat lists the reservations and their ids.

Examples:
  pbs_rdel R7
      Delete reservation R7 and the jobs in its queue.
`,
	}
}

func rdel(c *console.Console, args []string) error {
	operands, err := parseOperands(args)
	if err != nil {
		return err
	}
	if len(operands) == 0 {
		return pbstext.Usagef("name a reservation")
	}
	failed := failures{Console: c}
	for _, id := range operands {
		err := c.Client.Unreserve(id)
		if model.HasCode(err, model.Unavailable) {
			return err
		}
		if err != nil {
			failed.addOperand(id, err)
		}
	}
	return failed.last
}
