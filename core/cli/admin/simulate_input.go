package admin

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"purser/core/cli/console"
	"purser/core/config"
	"purser/core/model"
	"purser/core/pbstext"
	"purser/core/resource"
	"purser/core/sim"
	"purser/core/sim/workload"
)

// simulation is the options of purser simulate. Times are seconds.
type simulation struct {
	swf                    string
	accounting             []string
	history, assumed, step int64
	live, cluster, asJSON  bool
	procs                  int64
	part, parts            int

	etc, nodes, added, removed []string
	html, csv                  string
}

func (o *simulation) define(flags *flag.FlagSet) {
	for name, text := range map[string]*string{"swf": &o.swf, "html": &o.html, "csv": &o.csv} {
		flags.Func(name, "", func(value string) error {
			if *text != "" || value == "" {
				return errors.New("it takes one file")
			}
			*text = value
			return nil
		})
	}
	for name, on := range map[string]*bool{"live": &o.live, "cluster": &o.cluster, "json": &o.asJSON} {
		flags.BoolVar(on, name, false, "")
	}
	for name, list := range map[string]*[]string{"accounting": &o.accounting, "etc": &o.etc, "nodes": &o.nodes, "add-nodes": &o.added, "remove-nodes": &o.removed} {
		flags.Func(name, "", func(value string) error {
			*list = append(*list, value)
			return nil
		})
	}
	for name, seconds := range map[string]*int64{"history": &o.history, "assume": &o.assumed, "step": &o.step} {
		flags.Func(name, "", func(value string) (err error) {
			// A bare number would be seconds, and is more likely meant as days or minutes.
			if *seconds, err = resource.ParseDuration(value); err != nil || *seconds == 0 || !strings.ContainsAny(value, ":dhms") {
				return errors.New("it takes a time such as 30d, 5m or 10s")
			}
			return nil
		})
	}
	flags.Func("procs", "", func(value string) (err error) {
		if o.procs, err = strconv.ParseInt(value, 10, 64); err != nil || o.procs < 1 || o.procs > sim.MaxCores {
			return fmt.Errorf("it takes a number from 1 to %d", sim.MaxCores)
		}
		return nil
	})
	flags.Func("part", "", func(value string) error {
		part, parts, _ := strings.Cut(value, "/")
		k, badPart := strconv.ParseUint(part, 10, 16)
		n, badParts := strconv.ParseUint(parts, 10, 16)
		if o.part, o.parts = int(k), int(n); badPart != nil || badParts != nil || k < 1 || k > n {
			return errors.New("it takes a part such as 1/2")
		}
		return nil
	})
}

func parseSimulation(args []string) (*simulation, error) {
	o, flags := &simulation{}, console.Flags()
	o.define(flags)
	if _, err := console.Operands(flags, args); err != nil {
		return nil, err
	}
	inputs := slices.DeleteFunc([]bool{o.swf != "", o.accounting != nil, o.history != 0, o.live}, func(given bool) bool { return !given })
	switch {
	case len(inputs) != 1:
		return nil, pbstext.Usagef("give one of --swf, --accounting, --history and --live")
	case len(o.etc) > 2:
		return nil, pbstext.Usagef("--etc compares two policies at most")
	case o.procs != 0 && o.swf == "":
		return nil, pbstext.Usagef("--procs goes with --swf")
	case o.assumed != 0 && !o.live:
		return nil, pbstext.Usagef("--assume goes with --live")
	case o.parts != 0 && o.live:
		return nil, pbstext.Usagef("--part does not go with --live")
	}
	o.cluster, o.assumed, o.step = o.cluster || o.live || o.history != 0, cmp.Or(o.assumed, model.Day), cmp.Or(o.step, 300)
	return o, nil
}

// simulated is a workload, and the cluster that it meets.
type simulated struct {
	source   string
	workload *sim.Workload
	site     sim.Site
}

func (o *simulation) read(c *console.Console) (in simulated, err error) {
	if o.cluster {
		// Anyone else would be shown only some of the jobs.
		if _, err = c.Client.Stored(); model.HasCode(err, model.Forbidden) {
			return in, errors.New("only an operator may simulate this cluster")
		} else if err != nil {
			return in, err
		} else if in.site, err = workload.ReadSite(c.Client); err != nil {
			return in, err
		}
	}
	nodes, err := o.readJobs(c, &in)
	if err != nil {
		return in, err
	}
	if o.parts != 0 {
		in.workload.Keep(o.part, o.parts)
		in.source += fmt.Sprintf(", part %d of %d", o.part, o.parts)
	}
	if len(in.workload.Jobs) == 0 {
		problem := in.source + ": there is no job to replay"
		for _, loss := range in.workload.Dropped.List() {
			problem += fmt.Sprintf("; %s dropped: %s", model.Plural(loss.Jobs, "job"), loss.Cause)
		}
		return in, errors.New(problem)
	}
	if !o.cluster {
		in.site = sim.NewSite(in.workload)
		in.site.Nodes = nodes
	} else if !o.live {
		workload.ForPast(&in.site, in.workload)
	}
	return in, o.replaceNodes(&in)
}

// readJobs also gives the nodes that a file tells of.
func (o *simulation) readJobs(c *console.Console, in *simulated) (nodes []model.Node, err error) {
	switch {
	case o.live:
		in.source = "The jobs of " + in.site.Server.Name + " now"
		in.workload, err = workload.ReadLive(c.Client, &in.site, o.assumed)
	case o.history != 0:
		in.source = "The history of " + in.site.Server.Name
		cluster, err := c.Client.Cluster()
		if err == nil {
			in.workload, err = workload.ReadHistory(c.Client, in.site.Catalog, max(cluster.Now.Plus(-o.history), 0))
		}
		return nil, err
	case o.swf != "":
		return o.readTrace(in)
	default:
		return o.readAccounting(in)
	}
	return nil, err
}

func (o *simulation) readTrace(in *simulated) ([]model.Node, error) {
	file, err := readFile(o.swf)
	if err != nil {
		return nil, err
	}
	var procs int64
	if in.workload, procs, err = workload.ReadSWF(file.Name, file.Text, o.procs); err != nil {
		return nil, err
	} else if procs == 0 && !o.cluster && o.nodes == nil {
		return nil, fmt.Errorf("%s: the header has no MaxProcs; give --procs N", o.swf)
	}
	in.source = filepath.Base(o.swf)
	return workload.Machine(procs), nil
}

func (o *simulation) readAccounting(in *simulated) (nodes []model.Node, err error) {
	reader := workload.Accounting{Catalog: in.site.Catalog}
	for _, path := range filesIn(o.accounting) {
		file, err := readFile(path)
		if err == nil {
			err = reader.Read(file.Name, file.Text)
		}
		if err != nil {
			return nil, err
		}
	}
	in.source = strings.Join(o.accounting, ", ")
	if in.workload, nodes, err = reader.Workload(); err == nil && !o.cluster && o.nodes == nil {
		in.workload.Notes = append(in.workload.Notes, "each node has the most that its jobs ever held at once, unless --nodes says otherwise: "+sim.DescribeNodes(nodes))
	}
	return nodes, err
}

func (o *simulation) replaceNodes(in *simulated) error {
	models := in.site.Nodes
	if o.nodes != nil {
		in.site.Nodes = nil
	}
	for _, text := range o.nodes {
		if err := in.site.AddNodes(text, models); err != nil {
			return pbstext.Usagef("--nodes %s: %v", text, err)
		}
	}
	return nil
}

// trials has two if there is anything to compare. Only the second has the changes to the nodes.
func (o *simulation) trials(c *console.Console, site sim.Site) ([]sim.Trial, error) {
	policies, err := o.policies(c)
	if err != nil {
		return nil, err
	}
	first := sim.Trial{Policy: policies[0], Site: site, Step: o.step}
	second := first
	second.Policy = policies[len(policies)-1]
	for _, list := range o.removed {
		if err := second.Site.RemoveNodes(list); err != nil {
			return nil, pbstext.Usagef("--remove-nodes %s: %v", list, err)
		}
	}
	if gone := len(site.Nodes) - len(second.Site.Nodes); gone > 0 {
		second.Name += " - " + model.Plural(gone, "node")
	}
	kept := len(second.Site.Nodes)
	for _, text := range o.added {
		if err := second.Site.AddNodes(text, site.Nodes); err != nil {
			return nil, pbstext.Usagef("--add-nodes %s: %v", text, err)
		}
	}
	if more := len(second.Site.Nodes) - kept; more > 0 {
		second.Name += " + " + model.Plural(more, "node")
	}
	if len(policies) == 1 && o.added == nil && o.removed == nil {
		return []sim.Trial{first}, nil
	}
	return []sim.Trial{first, second}, nil
}

func (o *simulation) policies(c *console.Console) (policies []sim.Policy, err error) {
	if o.etc == nil && o.cluster {
		policy, err := policyInForce(c)
		return []sim.Policy{policy}, err
	} else if o.etc == nil {
		return []sim.Policy{{Name: "default", Scheduler: config.DefaultScheduler(), Limits: config.DefaultLimits()}}, nil
	}
	for _, dir := range o.etc {
		policy, err := readPolicy(dir)
		if err != nil {
			return nil, err
		}
		policies = append(policies, policy)
	}
	if len(policies) == 2 && policies[0].Name == policies[1].Name {
		policies[0].Name, policies[1].Name = o.etc[0], o.etc[1]
	}
	return policies, nil
}

func readPolicy(dir string) (sim.Policy, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return sim.Policy{}, fmt.Errorf("%s: %w", dir, console.Cause(err))
	}
	isPart := func(e os.DirEntry) bool { return e.Name() == config.File("") || e.Name() == config.HooksDir("") }
	if len(entries) > 0 && !slices.ContainsFunc(entries, isPart) {
		return sim.Policy{}, fmt.Errorf("%s has neither purser.toml nor hooks/; an empty directory stands for the built-in policy", dir)
	}
	settings, err := config.Load(config.File(dir))
	if err != nil {
		return sim.Policy{}, err
	}
	hooks, err := config.ReadHooks(config.HooksDir(dir), false)
	if err != nil {
		return sim.Policy{}, fmt.Errorf("%s: %w", dir, err)
	}
	whole, err := filepath.Abs(dir)
	return sim.Policy{Name: filepath.Base(whole), Dialect: settings.Dialect, Scheduler: settings.Scheduler,
		Limits: settings.Limits, Hooks: hooks}, err
}

// policyInForce finds the hooks on disk, because the head hands out only their version.
func policyInForce(c *console.Console) (sim.Policy, error) {
	settings, badSettings := c.Client.Scheduler()
	loaded, badHooks := c.Client.Hooks()
	if err := cmp.Or(badSettings, badHooks); err != nil {
		return sim.Policy{}, err
	}
	dir := filepath.Dir(settings.File)
	policy, unread := readPolicy(dir)
	if unread != nil || policy.Hooks.Version() != loaded.Version {
		if len(loaded.Handlers) > 0 {
			return policy, fmt.Errorf("the hooks in force are not those that can be read in %s; run this on the head, or give --etc", dir)
		}
		policy = sim.Policy{Limits: config.DefaultLimits()}
	}
	var err error
	policy.Name = "current"
	policy.Scheduler, err = config.ReadScheduler(settings.TOML)
	return policy, err
}

// filesIn puts in place of each directory the files in it.
func filesIn(paths []string) (files []string) {
	for _, path := range paths {
		entries, notDir := os.ReadDir(path)
		if notDir != nil {
			files = append(files, path)
		}
		for _, entry := range entries {
			if !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
				files = append(files, filepath.Join(path, entry.Name()))
			}
		}
	}
	return files
}
