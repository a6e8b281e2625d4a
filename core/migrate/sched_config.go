package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"purser/core/config"
	"purser/core/model"
	"purser/core/resource"
)

// option is one of OpenPBS's scheduler, from sched_config or from a dump.
type option struct {
	Spot
	name, value string
	// offPeak options count only outside prime time.
	offPeak bool
}

// schedConfig is the state of reading them. Some mean nothing without others, so their last values are known from the start.
type schedConfig struct {
	*planner
	last map[string]option
	// whole is true if there is a sched_config, whose silence then means OpenPBS's defaults.
	whole  bool
	sorted bool
}

// readSchedConfig tells whether there is a list of the resources that were scheduled.
func (p *planner) readSchedConfig() (hasResourcesLine bool) {
	s := schedConfig{planner: p, last: map[string]option{}, whole: p.files.SchedConfig != nil}
	if s.whole {
		p.parseSchedConfig(p.files.SchedConfig)
	}
	for _, o := range p.options {
		if !o.offPeak {
			s.last[o.name] = o
		}
	}
	if s.whole {
		s.setDefaults()
	}
	for _, o := range p.options {
		p.at, p.source = o.Spot, o.Spot
		switch {
		case o.offPeak && strings.EqualFold(o.value, s.last[o.name].value):
			p.skip("it is the same in prime time")
		case o.offPeak:
			p.lack("the policy of prime time holds all day; a priority hook can read the clock")
		case o != s.last[o.name] && !slices.Contains([]string{"job_sort_key", "node_sort_key", "server_dyn_res", "peer_queue"}, o.name):
			p.skip("%s sets it again", s.last[o.name].Place())
		default:
			s.take(o)
		}
	}
	p.source = Spot{}
	if p.files.ResourceGroup != nil {
		p.readResourceGroup(p.files.ResourceGroup, s.last["fairshare_entity"].value, s.last["unknown_shares"].value)
	}
	return s.last["resources"].name != ""
}

func (p *planner) addOption(o option) {
	o.restricts = matches(schedRestrictions, o.name)
	if !p.leaveOut(o.Spot) {
		p.options = append(p.options, o)
	}
}

func (p *planner) parseSchedConfig(file *File) {
	form := regexp.MustCompile(`(?i)^(\w+)(?:\s*[:=]\s*|\s+)(.*?)(?:\s+(all|prime|non_prime|none))?$`)
	read := 0
	for _, line := range p.lines(file) {
		match := form.FindStringSubmatch(line.Text)
		if match == nil {
			p.unreadable(line, errors.New("it is not of the form OPTION: VALUE"))
			continue
		}
		read++
		spot := Spot{File: file.Name, Line: line.Number, Setting: strings.Join(strings.Fields(line.Text), " ")}
		value, offPeak := strings.Trim(match[2], `"' `), strings.EqualFold(match[3], "non_prime")
		p.addOption(option{spot, strings.ToLower(match[1]), value, offPeak})
	}
	p.checkKind(read)
}

func (s *schedConfig) on(name string, otherwise bool) bool {
	if value, err := parseSwitch(s.last[name].value); err == nil {
		return value
	}
	return otherwise
}

// setDefaults gives the order of jobs as OpenPBS has it: by queue, then by fair share, then by the sort key.
func (s *schedConfig) setDefaults() {
	policy := s.policy
	policy.Weights, policy.NodeOrder = config.Weights{}, config.FirstFit
	queue, fairShare := 1e4, 1e3
	if s.last["job_sort_key"].name+s.last["job_sort_formula"].name != "" {
		queue, fairShare = 1e12, 1e11
	}
	if s.on("by_queue", true) || s.on("round_robin", false) {
		policy.Weights.Queue = queue
	}
	if s.on("fair_share", false) {
		policy.Weights.FairShare = fairShare
	}
	policy.StrictOrdering, policy.HelpStarvingJobs, policy.BackfillDepth = false, false, 0
	if s.on("strict_ordering", false) || s.on("strict_fifo", false) {
		policy.BackfillDepth, policy.StrictOrdering = 1, !s.on("backfill", true) || s.last["backfill_depth"].value == "0"
	}
	if policy.PreemptOrder = nil; s.on("preemptive_sched", false) {
		policy.PreemptOrder = []model.Preemption{model.BySuspending, model.ByRequeuing}
	}
	policy.FairShare.HalfLife = model.Day
	s.at = Spot{File: s.files.SchedConfig.Name, Setting: "OpenPBS's own order"}
	s.carry("nodes are taken by name, and qsub -p passes other users only as a sort key")
}

func (s *schedConfig) take(o option) {
	switch o.name {
	case "by_queue", "round_robin", "strict_ordering", "strict_fifo", "backfill", "fair_share", "preemptive_sched", "help_starving_jobs", "do_not_span_psets",
		"backfill_prime", "load_balancing", "fairshare_enforce_no_shares", "only_explicit_psets", "sort_queues", "scheduling":
		if on, err := parseSwitch(o.value); err != nil {
			s.failf("%s: %v", o.name, err)
		} else {
			s.takeSwitch(o.name, on)
		}
	case "backfill_depth":
		switch depth, err := strconv.ParseUint(o.value, 10, 31); {
		case err != nil:
			s.failf("backfill_depth: %q is not a whole number", o.value)
		case s.whole && s.policy.BackfillDepth == 0:
			s.skip("without strict_ordering, OpenPBS keeps a place only for a starving job")
		default:
			s.policy.BackfillDepth = int(min(depth, 1000))
			s.carry("backfill_depth = %d, for each queue", s.policy.BackfillDepth)
		}
	case "max_starve":
		s.policy.MaxStarve = config.Seconds(s.duration(o))
		s.carry("max_starve")
	case "job_sort_key":
		s.takeSortKey(o)
	case "job_sort_formula":
		s.takeFormula(o.value)
	case "node_sort_key", "smp_cluster_dist":
		s.takeNodeOrder(o)
	case "resources":
		s.takeResources(o)
	case "dedicated_prefix", "primetime_prefix", "nonprimetime_prefix":
		s.takePrefix(o)
	default:
		if !s.takeFairShare(o) && !s.takePreemption(o) && !s.rule(schedRulings, o.name) {
			s.lack("no such option is known; [scheduler] in purser.toml lists what there is")
		}
	}
}

func (s *schedConfig) duration(o option) int64 {
	seconds, err := resource.ParseDuration(o.value)
	if err != nil {
		s.failf("%s: %v", o.name, err)
	}
	return seconds
}

func (s *schedConfig) takeSwitch(name string, on bool) {
	policy := s.policy
	switch name {
	case "by_queue":
		s.carry("weights.queue = %g", policy.Weights.Queue)
	case "fair_share":
		s.carry("weights.fair_share = %g", policy.Weights.FairShare)
	case "strict_ordering", "strict_fifo", "backfill":
		s.carry("strict_ordering = %t, and %s", policy.StrictOrdering, pick(policy.BackfillDepth > 0 || policy.StrictOrdering, "places are kept for the first jobs", "no place is kept"))
	case "preemptive_sched":
		s.carry("%s", pick(on, "preempt_order is set", "no job is preempted"))
	case "help_starving_jobs":
		policy.HelpStarvingJobs = on
		s.carry("help_starving_jobs = %t", on)
	case "do_not_span_psets":
		policy.NodeSetPolicy = pick(on, config.RequireSet, config.WaitForSet)
		s.carry("node_set_policy = %q", policy.NodeSetPolicy)
	case "scheduling":
		s.skip("the server's attribute of that name decides")
	case "sort_queues":
		s.skip("queues go by their Priority")
	default:
		if !on || !s.rule(schedRulings, name) {
			s.skip("it is off")
		}
	}
}

// takePrefix is for the queues that ran only at certain times.
func (s *schedConfig) takePrefix(o option) {
	queues := slices.DeleteFunc(s.executionQueues(), func(name string) bool { return !strings.HasPrefix(name, o.value) })
	if len(queues) == 0 || o.value == "" {
		s.skip("no queue has this prefix")
		return
	}
	s.lack("the jobs of %s start at any time; a before_run hook can postpone them by the clock", strings.Join(queues, ", "))
}

// weightOf gives the weight that stands for a sort key or a term of a formula, and what one unit of that is worth in it.
func (s *schedConfig) weightOf(term string) (name string, weight *float64, scale float64) {
	w := &s.policy.Weights
	switch strings.ToLower(term) {
	case "job_priority":
		return "job", &w.Job, 1
	case "queue_priority":
		return "queue", &w.Queue, 1
	case "eligible_time":
		return "wait", &w.Wait, 60
	case resource.Cores:
		return "size", &w.Size, 1
	case resource.NodeCount:
		return "nodes", &w.Nodes, 1
	case resource.Walltime:
		return "walltime", &w.Walltime, 1
	case resource.Mem:
		return "mem", &w.Mem, 1024
	}
	return "", nil, 0
}

func (s *schedConfig) takeSortKey(o option) {
	fields := append(strings.Fields(strings.ToLower(o.value)), "", "")
	sign := map[string]float64{"high": 1, "low": -1}[fields[1]]
	switch name, weight, _ := s.weightOf(fields[0]); {
	case sign == 0:
		s.failf("job_sort_key: %q is not a resource followed by HIGH or LOW", o.value)
	case s.last["job_sort_formula"].name != "":
		s.skip("job_sort_formula beats it")
	case weight == nil || s.sorted || name == "wait" || name == "queue":
		s.lack("only a first key of job_priority, ncpus, nodect, mem or walltime is a weight; a priority hook can give any order")
	default:
		*weight = sign
		s.carry("weights.%s = %g", name, sign)
	}
	s.sorted = true
}

// takeFormula takes a sum of terms such as 10*ncpus or eligible_time/3600.
func (s *schedConfig) takeFormula(formula string) {
	const number = `(\d+(?:\.\d*)?|\.\d+)`
	term := regexp.MustCompile(`^([+-]?)\(?(?:` + number + `\*)?([A-Za-z_]+)(?:([*/])` + number + `)?\)?`)
	before, made := s.policy.Weights, []string{}
	if !s.whole {
		s.policy.Weights.Job, s.policy.Weights.Queue = 0, 1e12
	}
	sums := map[*float64]float64{}
	for rest := strings.Join(strings.Fields(formula), ""); rest != ""; {
		match := append(term.FindStringSubmatch(rest), make([]string, 6)...)
		name, weight, scale := s.weightOf(match[3])
		factor, _ := strconv.ParseFloat(match[1]+cmp.Or(match[2], "1"), 64)
		second, _ := strconv.ParseFloat(cmp.Or(match[5], "1"), 64)
		if match[4] == "/" {
			second = 1 / second
		}
		sums[weight] += factor * second * scale
		if rest = rest[len(match[0]):]; weight == nil || strings.Count(match[0], "(") != strings.Count(match[0], ")") || rest != "" && rest[0] != '+' && rest[0] != '-' ||
			!(math.Abs(sums[weight]) <= 1e12) || name == "wait" && sums[weight] < 0 {
			s.policy.Weights = before
			s.lack("only a sum of multiples of job_priority, queue_priority, eligible_time, ncpus, nodect, mem and walltime is a set of weights; write it as a priority hook")
			return
		}
		// Going queue by queue already outweighs all else.
		if name != "queue" || *weight < 1e12 {
			*weight = sums[weight]
		}
		made = append(made, fmt.Sprintf("weights.%s = %g", name, *weight))
	}
	if s.policy.Weights.FairShare > 1 {
		// Beside a queue's 1e12, so small a part would be rounded away.
		s.policy.Weights.FairShare, s.policy.Weights.Queue = 1e-2, min(s.policy.Weights.Queue, 1e9)
		made = append(made, "weights.fair_share = 0.01, to break ties")
	}
	s.carry("%s", strings.Join(made, ", "))
}

func (s *schedConfig) takeNodeOrder(o option) {
	switch strings.Join(strings.Fields(strings.ToLower(o.value)), " ") {
	case "pack", "sort_priority high":
		s.carry("nodes are taken by name, unless another line sorts them")
		return
	case "ncpus low unused", "ncpus high assigned", "ncpus low", "mem low", "mem low unused":
		s.policy.NodeOrder = config.BestFit
	case "round_robin", "lowest_load", "ncpus high unused", "ncpus low assigned":
		s.policy.NodeOrder = config.Spread
	default:
		s.lack("node_order is best_fit, first_fit or spread; a node_score hook can give any order")
		return
	}
	s.carry("node_order = %q", s.policy.NodeOrder)
}

// takeResources keeps those that OpenPBS did not schedule from holding jobs back.
func (s *schedConfig) takeResources(o option) {
	listed := words(strings.ToLower(o.value), ",")
	// Every resource that the list lacks is ignored, so a list that cannot be read must not count.
	if len(listed) == 0 || slices.ContainsFunc(listed, func(name string) bool { return !resource.ValidLabel(name) }) {
		s.failf("%q is not a list of resources, so every resource is enforced", o.value)
		return
	}
	limited := func(name string) bool {
		on := func(limits []model.Limit) bool {
			return slices.ContainsFunc(limits, func(l model.Limit) bool { return l.Most.Name == name })
		}
		return on(s.server.Limits) || slices.ContainsFunc(s.executionQueues(), func(queue string) bool { return on(s.queues[queue].Limits) })
	}
	s.policy.IgnoredResources = nil
	for _, d := range s.catalog {
		if !slices.Contains(listed, strings.ToLower(d.Name)) && !limited(d.Name) {
			s.policy.IgnoredResources = append(s.policy.IgnoredResources, d.Name)
		}
	}
	for _, name := range include(include(s.redefined, resource.Arch), resource.Software) {
		if isLabel(name) && !slices.Contains(listed, name) {
			s.policy.IgnoredResources = append(s.policy.IgnoredResources, name)
		}
	}
	if ignored := s.policy.IgnoredResources; ignored != nil {
		s.carry("ignored_resources has those that it leaves out: %s", strings.Join(ignored, ", "))
	} else {
		s.carry("every resource is enforced")
	}
	s.noteIdleTies()
	if !slices.Contains(listed, resource.Mem) {
		s.lack("mem is always booked when a job asks for it; an admit hook can unset job.mem")
	}
}

// noteIdleTies points out the queues that look tied to nodes by a resource that the old scheduler did not look at.
func (s *schedConfig) noteIdleTies() {
	for _, name := range s.policy.IgnoredResources {
		queues := s.queuesTiedBy(name)
		if len(queues) > 0 && (isLabel(name) || s.catalog.Definition(name).OnNodes()) {
			s.note("%s leaves out %s, so its default keeps no job of %s to any nodes, as in OpenPBS.",
				s.at.Place(), name, strings.Join(queues, ", "))
		}
	}
}

func (s *schedConfig) takeFairShare(o option) bool {
	switch o.name {
	case "fairshare_entity":
		by, known := entityKind(o.value)
		if s.policy.FairShare.By = by; known {
			s.carry("fair_share.by = %q", by)
		} else {
			s.lack("the tree has users, under their groups or accounts; the nearest is fair_share.by = %q, and a queue can have a target", by)
		}
	case "fairshare_decay_time", "half_life", "fairshare_decay_factor":
		period, factor := int64(model.Day), 0.5
		if given := cmp.Or(s.last["fairshare_decay_time"], s.last["half_life"]); given == o {
			period = s.duration(o)
		} else if seconds, err := resource.ParseDuration(given.value); err == nil {
			period = seconds
		}
		if given, err := strconv.ParseFloat(s.last["fairshare_decay_factor"].value, 64); err == nil && given > 0 && given < 1 {
			factor = given
		} else if o.name == "fairshare_decay_factor" {
			s.failf("fairshare_decay_factor: %q is not between 0 and 1", o.value)
		}
		s.carry("%s", s.setHalfLife(float64(period)*math.Log(0.5)/math.Log(factor)))
	case "fairshare_usage_res":
		if formula := strings.Join(strings.Fields(o.value), ""); formula == "ncpus*walltime" || formula == "walltime*ncpus" {
			s.carry("use is core time")
		} else if !s.on("fair_share", false) {
			s.skip("fair share is off")
		} else {
			s.lack("use is the time for which jobs hold cores, as with ncpus*walltime")
		}
	case "unknown_shares":
		if shares, err := strconv.ParseUint(o.value, 10, 32); err != nil {
			s.failf("unknown_shares: %q is not a whole number", o.value)
		} else if s.files.ResourceGroup == nil {
			s.skip("without a resource_group, all have equal shares")
		} else {
			s.carry("the branch unknown has %d shares", shares)
		}
	default:
		return false
	}
	return true
}

func (p *planner) setHalfLife(seconds float64) string {
	p.policy.FairShare.HalfLife = config.Seconds(min(max(math.Round(seconds), 1), 100*365*model.Day))
	return "fair_share.half_life is " + resource.FormatDuration(int64(p.policy.FairShare.HalfLife))
}

func (s *schedConfig) takePreemption(o option) bool {
	policy := s.policy
	switch {
	case !slices.Contains([]string{"preempt_order", "preempt_prio", "preempt_queue_prio", "preempt_sort"}, o.name):
		return false
	case s.whole && len(policy.PreemptOrder) == 0:
		s.skip("preemptive_sched is off")
	case o.name == "preempt_queue_prio":
		var err error
		if policy.PreemptQueuePrio, err = strconv.ParseInt(o.value, 10, 32); err != nil {
			s.failf("preempt_queue_prio: %q is not a whole number", o.value)
		}
		s.carry("preempt_queue_prio = %d", policy.PreemptQueuePrio)
	case len(policy.PreemptOrder) == 0:
		s.lack("only sched_config says whether preemption is on; give it with --sched-config")
	case o.name == "preempt_sort":
		s.skip("the fewest jobs are preempted, and the newest among equals")
	case o.name == "preempt_order":
		s.takeMethods(o.value)
	default:
		levels := words(o.value, ",+")
		policy.PreemptOverSoft = slices.Contains(levels, "server_softlimits") || slices.Contains(levels, "queue_softlimits")
		s.carry("express queues preempt ordinary jobs, and preempt_over_soft_limit = %t", policy.PreemptOverSoft)
		if slices.Contains(levels, "fairshare") || slices.Contains(levels, "starving_jobs") || !slices.Contains(levels, "express_queue") {
			s.lack("the levels are express queues, ordinary jobs and those over a soft limit; an admit hook can give a job an express or preemptible qos")
		}
	}
	return true
}

func (s *schedConfig) takeMethods(value string) {
	letters, later, _ := strings.Cut(strings.ToUpper(value), " ")
	var methods []model.Preemption
	for _, letter := range letters {
		if method, known := map[rune]model.Preemption{'S': model.BySuspending, 'R': model.ByRequeuing, 'D': model.ByDeleting}[letter]; known {
			methods = append(methods, method)
		} else if letter != 'C' {
			s.failf("preempt_order: %q has a letter other than S, C, R and D", letters)
		}
	}
	if methods == nil {
		s.lack("jobs are not checkpointed; they are suspended or requeued instead")
		return
	}
	s.policy.PreemptOrder = methods
	if s.carry("preempt_order = %v; no job is checkpointed", methods); later != "" {
		s.lack("the first methods are used however far a job has come")
	}
}

var schedRulings = []ruling{
	{Unsupported, "round_robin", "queues go by their Priority, and equal ones share one line; max_run on a queue bounds what it takes"},
	{Unsupported, "backfill_prime prime_spill", "there is no prime time; a before_run hook can postpone jobs by the clock"},
	{NotNeeded, "prime_exempt_anytime_queues", "there is no prime time"},
	{Unsupported, "load_balancing", `set ncpus = "combined" in [scheduler.availability]`},
	{Unsupported, "fairshare_enforce_no_shares", "those without shares come last, and still run; an admit hook can refuse them"},
	{Unsupported, "only_explicit_psets", "the nodes that lack the resource make one set"},
	{Unsupported, "server_dyn_res mom_resources", "a periodic hook can set the site's resources, as in the licence-count example"},
	{Unsupported, "peer_queue", "jobs do not move between servers"},
	{Unsupported, "job_sort_formula_threshold", "a before_run hook can postpone jobs"},
	{NotNeeded, "provision_policy", "nodes are not provisioned"},
	{NotNeeded, `sched_* scheduler_iteration throughput_mode job_run_wait partition state log_events log_filter server_dyn_res_alarm pbs_version comment
		opt_backfill_fuzzy attr_update_period sync_time max_job_check update_comments`, "the scheduler is part of the head, and wakes on each event"},
}
