package maui

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/model/resource"
)

func showbfCommand() console.Command {
	return console.Command{
		Name:    "showbf",
		Summary: "Show the resources that are free now, and for how long",
		Run:     showbf,
		Usage: "showbf [-S] [-u USER] [-g GROUP] [-a ACCOUNT] [-c QUEUE] [-f PROPERTY]\n" +
			"       [-d DURATION] [-r PROCS]",
		Options: `
A job that fits in one of these backfill windows can start without delaying a
reservation. showbf does not check the site's limits. To check those too, use
"purser why -l LIST".

Options:
  -S           show each node. Memory is in megabytes
  -u USER      show what this user could use (default: you)
  -g GROUP     show what this group could use
  -a ACCOUNT   show what this account could use
  -c QUEUE     show what a job in this queue could use
  -f PROPERTY  count only the nodes that have this property
  -d DURATION  count only what is free for at least this long, such as 1:00:00
  -r PROCS     show only the windows that have at least this many cores

Examples:
  showbf -d 2:00:00
      Show how many cores are free for the next two hours.
`,
	}
}

func showbf(c *console.Console, args []string) error {
	given, _, err := parseArgs(args, "Su:g:a:c:f:d:r:", 0, 0)
	if err != nil {
		return err
	}
	minSeconds, durationErr := resource.ParseDuration(cmp.Or(given['d'], "0"))
	minCores, coresErr := strconv.ParseInt(cmp.Or(given['r'], "1"), 10, 64)
	if durationErr != nil || coresErr != nil {
		return pbstext.Usagef("-d takes a time such as 1:00:00, and -r a number")
	}
	req := api.AvailabilityRequest{User: given['u'], Group: given['g'], Account: given['a'], Queue: given['c']}
	resp, err := c.Client.Availability(req)
	if err != nil {
		return fail(c, "%v", err)
	}
	nodes, err := c.Client.Nodes()
	if err != nil {
		return err
	}
	wanted := map[string]bool{}
	for _, node := range nodes {
		wanted[node.Name] = !given.has('f') || node.Has(given['f'])
	}
	available := slices.DeleteFunc(resp.Nodes, func(a model.Availability) bool {
		return !wanted[a.Node] || secondsFree(a) < minSeconds
	})
	if given.has('S') {
		printAvailabilityByNode(c, available)
		return nil
	}
	c.Printf("backfill window (user: '%s' group: '%s' ", console.Printable(resp.User), console.Printable(resp.Group))
	c.Printf("partition: ALL) %s\n\n", formatDate(model.At(time.Now())))
	printBackfillWindows(c, available, minCores)
	return nil
}

// secondsFree returns how long some resources stay free, which may be model.Endless.
func secondsFree(a model.Availability) int64 { return cmp.Or(a.Seconds, model.Endless) }

func printAvailabilityByNode(c *console.Console, available []model.Availability) {
	c.Printf("            HostName Procs Memory    Disk    Swap   Time Available\n")
	c.Printf("          ---------- ----- ------ ------- -------   --------------\n\n")
	for _, a := range available {
		duration := formatDuration(secondsFree(a))
		c.Printf("%20s %5d %6d %7s %7s %16s\n\n", a.Node, a.Cores, a.Mem/megabyte, "-", "-", duration)
	}
}

// printBackfillWindows prints, for each duration, how many cores of all the nodes are free for that long. A node's
// entries in available go from its shortest duration, which has the most cores, to its longest.
func printBackfillWindows(c *console.Console, available []model.Availability, minCores int64) {
	// freeUntil maps a duration to the cores that are free for that long, and no longer.
	freeUntil := map[int64]int64{}
	countedOn := map[string]int64{}
	var free int64
	for _, a := range slices.Backward(available) {
		more := a.Cores - countedOn[a.Node]
		freeUntil[secondsFree(a)] += more
		free += more
		countedOn[a.Node] = a.Cores
	}
	printed := false
	for _, seconds := range slices.Sorted(maps.Keys(freeUntil)) {
		if free < minCores {
			break
		}
		c.Printf("%3d %s available ", free, ifElse(free == 1, "proc", "procs"))
		if seconds == model.Endless {
			c.Printf("with no timelimit\n")
		} else {
			c.Printf("for %13s\n", formatDuration(seconds))
		}
		printed = true
		free -= freeUntil[seconds]
	}
	if !printed {
		c.Printf("no procs available\n")
	}
	c.Printf("\n\n\n")
}
