package admin

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/config"
	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/sim"
)

// planRuns returns the options of each run. There are two runs if there is anything to compare. Only the second has
// the changes of --add-nodes and --remove-nodes.
func (o *simulateOptions) planRuns(client *api.Client, site sim.Site) ([]sim.Options, error) {
	policies, err := o.readPolicies(client)
	if err != nil {
		return nil, err
	}
	first := sim.Options{Policy: policies[0], Site: site, Step: o.step}
	if len(policies) == 1 && o.addNodes == nil && o.removeNodes == nil {
		return []sim.Options{first}, nil
	}
	second := first
	second.Policy = policies[len(policies)-1]
	for _, names := range o.removeNodes {
		if err := second.Site.RemoveNodes(names); err != nil {
			return nil, pbstext.Usagef("--remove-nodes %s: %v", names, err)
		}
	}
	remaining := len(second.Site.Nodes)
	if removed := len(site.Nodes) - remaining; removed > 0 {
		second.Name += " - " + model.Plural(removed, "node")
	}
	for _, text := range o.addNodes {
		if err := second.Site.AddNodes(text, site.Nodes); err != nil {
			return nil, pbstext.Usagef("--add-nodes %s: %v", text, err)
		}
	}
	if added := len(second.Site.Nodes) - remaining; added > 0 {
		second.Name += " + " + model.Plural(added, "node")
	}
	return []sim.Options{first, second}, nil
}

// readPolicies returns the one or two policies of --etc. The default is this cluster's policy if the cluster is
// simulated, and otherwise the built-in one.
func (o *simulateOptions) readPolicies(client *api.Client) ([]sim.Policy, error) {
	if o.etc == nil && o.cluster {
		policy, err := currentPolicy(client)
		return []sim.Policy{policy}, err
	}
	if o.etc == nil {
		builtIn := sim.Policy{Name: "default", Scheduler: config.DefaultScheduler(), Limits: config.DefaultLimits()}
		return []sim.Policy{builtIn}, nil
	}
	var policies []sim.Policy
	for _, dir := range o.etc {
		policy, err := readPolicy(dir)
		if err != nil {
			return nil, err
		}
		policies = append(policies, policy)
	}
	// Two directories with the same base name are told apart by their paths.
	if len(policies) == 2 && policies[0].Name == policies[1].Name {
		policies[0].Name = o.etc[0]
		policies[1].Name = o.etc[1]
	}
	return policies, nil
}

// readPolicy reads the purser.toml and the hooks of a configuration directory.
func readPolicy(dir string) (sim.Policy, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return sim.Policy{}, fmt.Errorf("%s: %w", dir, console.Cause(err))
	}
	isPolicy := func(e os.DirEntry) bool { return e.Name() == config.File("") || e.Name() == config.HooksDir("") }
	if len(entries) > 0 && !slices.ContainsFunc(entries, isPolicy) {
		const format = "%s has neither purser.toml nor hooks/; an empty directory stands for the built-in policy"
		return sim.Policy{}, fmt.Errorf(format, dir)
	}
	cfg, err := config.Load(config.File(dir))
	if err != nil {
		return sim.Policy{}, err
	}
	hooks, err := config.ReadHooks(config.HooksDir(dir), false)
	if err != nil {
		return sim.Policy{}, fmt.Errorf("%s: %w", dir, err)
	}
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return sim.Policy{}, err
	}
	return sim.Policy{
		Name:      filepath.Base(absolute),
		Dialect:   cfg.Dialect,
		Scheduler: cfg.Scheduler,
		Limits:    cfg.Limits,
		Hooks:     hooks,
	}, nil
}

// currentPolicy returns the policy that is in force in this cluster. It reads the hooks from disk, because the head
// tells only their version.
func currentPolicy(client *api.Client) (sim.Policy, error) {
	settings, err := client.Scheduler()
	if err != nil {
		return sim.Policy{}, err
	}
	loaded, err := client.Hooks()
	if err != nil {
		return sim.Policy{}, err
	}
	dir := filepath.Dir(settings.File)
	policy, err := readPolicy(dir)
	if err != nil || policy.Hooks.Version() != loaded.Version {
		if len(loaded.Handlers) > 0 {
			const format = "the hooks in force differ from those that can be read in %s; " +
				"run this on the head, after purser config pull, or give --etc"
			return sim.Policy{}, fmt.Errorf(format, dir)
		}
		policy = sim.Policy{Limits: config.DefaultLimits()}
	}
	cluster, err := client.Cluster()
	if err != nil {
		return sim.Policy{}, err
	}
	policy.Name = "current"
	policy.Dialect = cluster.Dialect
	policy.Scheduler, err = config.ReadScheduler(settings.TOML)
	return policy, err
}
