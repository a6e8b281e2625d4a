package admin

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"strconv"
	"strings"

	"purser/core/cli/console"
	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/sim"
)

// simulateOptions holds the command line of purser simulate. Times are in seconds.
type simulateOptions struct {
	// Exactly one of these four says where the jobs come from.
	swf        string
	accounting []string
	history    int64
	live       bool

	// cluster is true if the nodes, queues and settings are those of this cluster.
	cluster bool
	procs   int64
	// assumedWalltime is how long the live jobs that have no walltime run.
	assumedWalltime int64
	// part and parts are the K and the N of --part K/N, or zero.
	part, parts int
	step        int64

	etc                          []string
	nodes, addNodes, removeNodes []string

	asJSON    bool
	html, csv string
}

func parseSimulateOptions(args []string) (*simulateOptions, error) {
	o := &simulateOptions{}
	if _, err := console.Operands(o.flags(), args); err != nil {
		return nil, err
	}
	switch {
	case countTrue(o.swf != "", o.accounting != nil, o.history != 0, o.live) != 1:
		return nil, pbstext.Usagef("choose the jobs with one of --swf, --accounting, --history and --live")
	case len(o.etc) > 2:
		return nil, pbstext.Usagef("--etc can be given at most twice, to compare two policies")
	case o.procs != 0 && o.swf == "":
		return nil, pbstext.Usagef("--procs needs --swf")
	case o.assumedWalltime != 0 && !o.live:
		return nil, pbstext.Usagef("--assume needs --live")
	case o.parts != 0 && o.live:
		return nil, pbstext.Usagef("--part cannot be used with --live")
	}
	o.cluster = o.cluster || o.live || o.history != 0
	o.assumedWalltime = cmp.Or(o.assumedWalltime, model.Day)
	o.step = cmp.Or(o.step, 5*60)
	return o, nil
}

// flags returns the flags that store their values in o.
func (o *simulateOptions) flags() *flag.FlagSet {
	flags := console.Flags()
	flags.Func("swf", "", setFile(&o.swf))
	flags.Func("accounting", "", appendTo(&o.accounting))
	flags.Func("history", "", setSeconds(&o.history))
	flags.BoolVar(&o.live, "live", false, "")
	flags.BoolVar(&o.cluster, "cluster", false, "")
	flags.Func("procs", "", o.setProcs)
	flags.Func("assume", "", setSeconds(&o.assumedWalltime))
	flags.Func("part", "", o.setPart)
	flags.Func("step", "", setSeconds(&o.step))
	flags.Func("etc", "", appendTo(&o.etc))
	flags.Func("nodes", "", appendTo(&o.nodes))
	flags.Func("add-nodes", "", appendTo(&o.addNodes))
	flags.Func("remove-nodes", "", appendTo(&o.removeNodes))
	flags.BoolVar(&o.asJSON, "json", false, "")
	flags.Func("html", "", setFile(&o.html))
	flags.Func("csv", "", setFile(&o.csv))
	return flags
}

// setFile returns the function for a flag that names one file.
func setFile(path *string) func(string) error {
	return func(value string) error {
		if *path != "" || value == "" {
			return errors.New("give this option once, with one file")
		}
		*path = value
		return nil
	}
}

// setSeconds returns the function for a flag that takes a length of time.
func setSeconds(seconds *int64) func(string) error {
	return func(value string) error {
		// A bare number would be seconds, but is more likely meant as days or minutes.
		n, err := resource.ParseDuration(value)
		if err != nil || n == 0 || !strings.ContainsAny(value, ":dhms") {
			return errors.New("write a time such as 30d, 5m or 10s")
		}
		*seconds = n
		return nil
	}
}

func (o *simulateOptions) setProcs(value string) error {
	n, err := strconv.ParseInt(value, 10, 64)
	if err != nil || n < 1 || n > sim.MaxCores {
		return fmt.Errorf("write a number from 1 to %d", sim.MaxCores)
	}
	o.procs = n
	return nil
}

func (o *simulateOptions) setPart(value string) error {
	before, after, _ := strings.Cut(value, "/")
	part, partErr := strconv.ParseUint(before, 10, 16)
	parts, partsErr := strconv.ParseUint(after, 10, 16)
	if partErr != nil || partsErr != nil || part < 1 || part > parts {
		return errors.New("write a part such as 1/2")
	}
	o.part = int(part)
	o.parts = int(parts)
	return nil
}
