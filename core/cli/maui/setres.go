package maui

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/model/resource"
)

func setresCommand() console.Command {
	return console.Command{
		Name:    "setres",
		Summary: "Reserve whole nodes (managers)",
		Run:     setres,
		Usage: "setres [-n NAME] [-s START] [-d DURATION|-e END] [-u USERS]\n" +
			"       [-g GROUPS] [-a ACCOUNTS] [-q QUEUES] [-Q QOS] [-f PROPERTIES]\n" +
			"       NODES...",
		Options: `
NODES is ALL, a node's name, a range such as node[01-40], or a regular
expression. Jobs that are already running on the nodes continue.

A job may use the reserved nodes if it matches any of -u, -g, -a, -q and -Q. It
does so from its usual queue. If you give none of these options, no job may use
the nodes. Separate the items of a list with colons.

Options:
  -n NAME        the reservation's name (default: the first user, group or
                 account, or else SYSTEM)
  -s START       the start, such as 14:30, 14:30:00_12/24/26, or +1:00:00 for an
                 hour from now (default: now)
  -e END         the end, in the same form (default: when releaseres deletes the
                 reservation)
  -d DURATION    the length, such as 8:00:00, in place of -e
  -u USERS       admit the jobs of these users
  -g GROUPS      admit the jobs of these groups
  -a ACCOUNTS    admit the jobs of these accounts
  -q QUEUES      admit the jobs in these queues
  -Q QOS         admit the jobs with one of these QoS levels
  -f PROPERTIES  reserve only the nodes that have all of these properties

Examples:
  setres -s +1:00:00 -d 8:00:00 ALL
      Reserve every node for eight hours, starting in an hour.
  setres -u alice:bob node02
      Keep node02 for the jobs of alice and bob.
`,
	}
}

func setres(c *console.Console, args []string) error {
	given, patterns, err := parseArgs(args, "a:d:e:f:g:n:q:Q:s:u:", 1, anyNumber)
	if err != nil {
		return err
	}
	if _, err := given.oneOf("de"); err != nil {
		return err
	}
	window, err := given.window(time.Now())
	if err != nil {
		return err
	}
	nodes, err := matchNodes(c, patterns, given.list('f'))
	if err != nil {
		return err
	}
	acl := &api.ReservationACL{
		Users:    given.list('u'),
		Groups:   given.list('g'),
		Accounts: given.list('a'),
		Queues:   given.list('q'),
		QoS:      given.list('Q'),
	}
	// Without -n, the reservation is named after the first user, group or account that may use it.
	defaultName := slices.Concat(acl.Users, acl.Groups, acl.Accounts, []string{"SYSTEM"})[0]
	name := cmp.Or(given['n'], asReservationName(defaultName))
	resp, err := c.Client.Reserve(api.ReserveRequest{Name: name, Window: window, Nodes: nodes, ACL: acl})
	if err != nil {
		return fail(c, "%v", err)
	}
	nodeCount := model.Plural(len(resp.Nodes), "node")
	taskCount := model.Plural(totalCores(resp.Nodes), "task")
	c.Printf("reservation created\n\n\nreservation '%s' created on %s (%s)\n", resp.ID, nodeCount, taskCount)
	for _, n := range resp.Nodes {
		c.Printf("%s:1\n", n.Node)
	}
	c.Printf("\n\n")
	if warning := resp.Warning(); warning != "" {
		c.Warnf("WARNING:  %s", warning)
	}
	return nil
}

// list splits an option's value at colons and commas.
func (o options) list(letter byte) []string {
	return strings.FieldsFunc(o[letter], func(r rune) bool { return r == ':' || r == ',' })
}

// asReservationName replaces the characters of a user's or a group's name that a reservation's name cannot have.
func asReservationName(name string) string {
	return regexp.MustCompile(`[^\w.-]`).ReplaceAllString(name, "_")
}

// window returns the period that -s, -e and -d describe. By default it starts now and never ends.
func (o options) window(now time.Time) (model.Window, error) {
	start, startOK := parseTime(cmp.Or(o['s'], "+0"), now, now)
	end, endOK := parseTime(cmp.Or(o['e'], "+0"), now, start)
	if !startOK || !endOK {
		return model.Window{}, pbstext.Usagef("write a time as HH[:MM[:SS]][_MO[/DD[/YY]]] or +[[[DD:]HH:]MM:]SS")
	}
	window := model.Window{Start: model.At(start)}
	switch {
	case o.has('e'):
		window.End = model.At(end)
	case o.has('d'):
		seconds, err := resource.ParseDuration(cmp.Or(o['d'], "0"))
		if err != nil {
			return model.Window{}, pbstext.Usagef("-d: %v", err)
		}
		window.End = window.Start.Plus(seconds)
	default:
		window.End = window.Start.Plus(model.Endless)
	}
	return window, nil
}

// parseTime parses a time in Maui's notation. A time with a plus sign is relative to now. A time with no date, or
// with no year, means its first occurrence from earliest on.
func parseTime(text string, now, earliest time.Time) (time.Time, bool) {
	if offset, ok := strings.CutPrefix(text, "+"); ok {
		seconds, err := resource.ParseDuration(offset)
		return now.Add(time.Duration(seconds) * time.Second), err == nil
	}
	// An underscore has a meaning of its own in a layout, so a space separates the time from the date.
	text = strings.Replace(text, "_", " ", 1)
	for _, timeLayout := range []string{"15:04:05", "15:04", "15"} {
		for _, dateLayout := range []string{"", " 1", " 1/2", " 1/2/06", " 1/2/2006"} {
			at, err := time.ParseInLocation(timeLayout+dateLayout, text, now.Location())
			if err != nil {
				continue
			}
			if at.Year() > 0 {
				return at, true
			}
			return nextOccurrence(at, dateLayout != "", earliest), true
		}
	}
	return now, false
}

// nextOccurrence returns the first time, from the minute of earliest on, that has at's time of day and, if hasDate
// is true, also its month and day.
func nextOccurrence(at time.Time, hasDate bool, earliest time.Time) time.Time {
	year, month, day := earliest.Date()
	if hasDate {
		_, month, day = at.Date()
	}
	next := time.Date(year, month, day, at.Hour(), at.Minute(), at.Second(), 0, at.Location())
	switch {
	case !next.Before(earliest.Truncate(time.Minute)):
		return next
	case hasDate:
		return next.AddDate(1, 0, 0)
	}
	return next.AddDate(0, 0, 1)
}

// matchNodes returns the names of the nodes that match a pattern and have all the properties. Every pattern must
// match at least one such node.
func matchNodes(c *console.Console, patterns, properties []string) ([]string, error) {
	nodes, err := c.Client.Nodes()
	if err != nil {
		return nil, err
	}
	var names []string
	for _, pattern := range patterns {
		matched, err := matchPattern(nodes, pattern)
		if err != nil {
			return nil, err
		}
		before := len(names)
		for _, node := range matched {
			lacks := func(property string) bool { return !node.Has(property) }
			if !slices.ContainsFunc(properties, lacks) {
				names = append(names, node.Name)
			}
		}
		if len(names) == before {
			return nil, fail(c, "no node matches '%s'", pattern)
		}
	}
	return names, nil
}

// matchPattern returns the nodes that a pattern selects. It reads the pattern as a regular expression only if that
// is not the name of a node or a range of nodes.
func matchPattern(nodes []api.NodeStatus, pattern string) ([]api.NodeStatus, error) {
	if strings.HasPrefix(pattern, "TASKS") {
		return nil, pbstext.Usagef("setres takes nodes by name; to reserve cores anywhere, use pbs_rsub -l procs=N")
	}
	if named, err := api.ChooseNodes(nodes, pattern); err == nil {
		return named, nil
	}
	if pattern == "ALL" {
		return nodes, nil
	}
	re, err := regexp.Compile("(?i)" + pattern)
	if err != nil || pattern == "" {
		return nil, pbstext.Usagef("%q is not a regular expression", pattern)
	}
	differs := func(node api.NodeStatus) bool { return !re.MatchString(node.Name) }
	return slices.DeleteFunc(slices.Clone(nodes), differs), nil
}

func releaseresCommand() console.Command {
	return console.Command{
		Name:    "releaseres",
		Summary: "Delete reservations",
		Run:     releaseres,
		Usage:   "releaseres RESERVATION...",
		Options: `
showres lists the reservations and their ids.

Examples:
  releaseres SYSTEM.0
      Delete the reservation SYSTEM.0.
`,
	}
}

func releaseres(c *console.Console, args []string) error {
	_, ids, err := parseArgs(args, ":", 1, anyNumber)
	if err != nil {
		return err
	}
	var failure error
	for _, id := range ids {
		err := c.Client.Unreserve(id)
		switch {
		case model.HasCode(err, model.UnknownReservation):
			failure = fail(c, "cannot locate reservation '%s'", id)
		case err != nil:
			failure = fail(c, "%v", err)
		default:
			c.Printf("\n\nreleased User reservation '%s'\n\n\n", console.Printable(id))
		}
	}
	return failure
}
