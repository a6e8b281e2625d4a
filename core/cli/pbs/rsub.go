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
	"purser/core/model"
	"purser/core/pbstext"
	"purser/core/resource"
)

func rsubCommand() console.Command {
	return console.Command{Name: "pbs_rsub", Summary: "Reserve resources for a later time", Run: rsub, Status: status,
		Usage: "pbs_rsub [OPTION...] [-l LIST]\npbs_rsub [OPTION...] --hosts NODE...", Options: `
Give two of -R, -E and -D. The answer comes at once: CONFIRMED, or DENIED with
the cause and exit status 1. Jobs use reservation R7 with qsub -q R7.

Users may reserve only if the server has resv_enable = true. A user's reservation
counts as a running job in limits and in fair share, whether it is used or not.

  -R TIME      the start, as [[[[CC]YY]MM]DD]hhmm[.SS]; -E TIME the end
  -D DURATION  the length; -l walltime= is the same
  -l LIST      resources, as for qsub
  -r RULE      repeat it, such as 'FREQ=WEEKLY;BYDAY=MO;COUNT=4'; PBS_TZID must
               name the time zone, such as Europe/Oslo
  -N NAME      its name
  -A ACCOUNT   the account that it is charged to
  -U USERS     who may use it besides you; -G GROUPS; -H HOSTS they submit from
  -I SECONDS   wait at most this long for the answer; it is never that late
  --hosts      take whole nodes for maintenance, whatever is planned (managers)
`}
}

// span is the times of a reservation as they were typed.
type span struct{ start, end, duration, walltime string }

func rsub(c *console.Console, args []string) error {
	var request api.Reserve
	var times span
	var q pbstext.Qsub
	hosts := slices.Index(args, "--hosts")
	if hosts >= 0 {
		args = slices.Delete(args, hosts, hosts+1)
	}
	operands, err := eachOption(args, "A:D:E:G:H:I:l:N:r:R:U:", func(o pbstext.Option) error {
		texts := map[byte]*string{'D': &times.duration, 'E': &times.end, 'R': &times.start, 'N': &request.Name, 'r': &request.Rule,
			'A': &request.Account}
		lists := map[byte]*[]string{'U': &request.Users, 'G': &request.Groups, 'H': &request.FromHosts}
		switch {
		case texts[o.Letter] != nil:
			*texts[o.Letter] = o.Value
		case lists[o.Letter] != nil:
			*lists[o.Letter] = append(*lists[o.Letter], strings.Split(strings.ReplaceAll(o.Value, " ", ""), ",")...)
		case o.Letter == 'l':
			return q.Apply([]pbstext.Option{o})
		default:
			if _, err := strconv.Atoi(o.Value); err != nil {
				return o.Illegal("write a number of seconds")
			}
		}
		return nil
	})
	switch {
	case err != nil:
		return worded(c, err)
	case hosts >= 0 != (len(operands) > 0):
		return pbstext.Usagef("nodes are named after --hosts, and nothing else takes an operand")
	case request.Rule != "":
		request.Zone = os.Getenv("PBS_TZID")
	}
	request.Nodes, request.Resources = operands, slices.DeleteFunc(q.ResourceTexts(), func(item model.ResourceText) bool {
		if item.Name == resource.Walltime {
			times.duration, times.walltime = cmp.Or(times.duration, item.Value), item.Value
		}
		return item.Name == resource.Walltime
	})
	zone := time.Local
	if request.Rule != "" {
		if zone, err = time.LoadLocation(request.Zone); err != nil || request.Zone == "" || zone == time.Local {
			c.Warnf("pbs_rsub error: a valid PBS_TZID timezone environment variable is required.")
			return console.Exit(2)
		}
	}
	if request.Window, err = times.window(time.Now().In(zone)); err != nil {
		return worded(c, err)
	}
	return reserve(c, request)
}

func reserve(c *console.Console, request api.Reserve) error {
	made, err := c.Client.Reserve(request)
	if err != nil {
		return worded(c, err)
	}
	if c.Printf("%s.%s %s\n", made.ID, c.Client.Server, pick(made.Denied == "", "CONFIRMED", "DENIED")); made.Denied != "" {
		c.Warnf("pbs_rsub: %s", made.Denied)
		return console.Exit(1)
	}
	if warning := made.Warning(); warning != "" {
		c.Warnf("pbs_rsub: warning: %s", warning)
	}
	return nil
}

// window reads an end without a date as the next such time after the start.
func (s span) window(now time.Time) (w model.Window, err error) {
	for _, moment := range []struct {
		option pbstext.Option
		at     *model.Time
	}{{pbstext.Option{Letter: 'R', Value: s.start}, &w.Start}, {pbstext.Option{Letter: 'E', Value: s.end}, &w.End}} {
		if moment.option.Value == "" {
			continue
		}
		at, ok := pbstext.ParseDateTime(moment.option.Value, now)
		if *moment.at, now = model.At(at), at; !ok {
			return w, moment.option.Illegal(pbstext.DateTimeHint)
		}
	}
	seconds, err := resource.ParseDuration(cmp.Or(s.duration, "0"))
	switch walltime, _ := resource.ParseDuration(s.walltime); {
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
	return console.Command{Name: "pbs_rdel", Summary: "Delete reservations, and their jobs", Run: rdel, Status: status, Usage: "pbs_rdel RESERVATION..."}
}

func rdel(c *console.Console, args []string) error {
	operands, err := eachOption(args, ":", nil)
	if err != nil || len(operands) == 0 {
		return cmp.Or(err, pbstext.Usagef("name a reservation"))
	}
	failed := failures{Console: c}
	for _, id := range operands {
		if err := c.Client.Unreserve(id); model.HasCode(err, model.Unavailable) {
			return err
		} else if err != nil {
			failed.addAbout(id, err)
		}
	}
	return failed.last
}
