package migrate

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"purser/core/api"
	"purser/core/config"
	"purser/core/model"
	"purser/core/model/resource"
)

const depthHasNoEffect = "This has no effect here. Without strict_ordering, OpenPBS reserves nodes only for " +
	"starving jobs."

// schedOption is an option of OpenPBS's scheduler, from sched_config or from a dump.
type schedOption struct {
	Source
	name, value string
	// when is the kind of time in which the option applies. It is empty for an option from a dump.
	when config.PrimeChoice
}

// schedImporter imports the options of OpenPBS's scheduler. Some mean nothing without others, so it finds the last
// value of each first.
type schedImporter struct {
	*planner
	last map[string]schedOption
	// hasFile is true if there is a sched_config. An option that it lacks then has OpenPBS's default.
	hasFile bool
	// hasSortKey is true once a job_sort_key has been seen.
	hasSortKey bool
}

// readSchedConfig imports the options of OpenPBS's scheduler, and its resource_group. It reports whether the option
// "resources" lists the resources to schedule.
func (p *planner) readSchedConfig() (hasResourcesLine bool) {
	s := schedImporter{planner: p, last: map[string]schedOption{}, hasFile: p.files.SchedConfig != nil}
	if s.hasFile {
		p.parseSchedConfig(p.files.SchedConfig)
	}
	if p.files.Holidays != nil {
		p.readHolidays(p.files.Holidays)
	}
	if p.files.DedicatedTime != nil {
		p.readDedicatedTime(p.files.DedicatedTime)
	}
	for _, o := range p.schedOptions {
		if o.when != config.InNonPrimeTime {
			s.last[o.name] = o
		}
	}
	if s.hasFile {
		s.setDefaults()
	}
	for _, o := range p.schedOptions {
		p.current = o.Source
		p.schedSetting = o.Source
		switch {
		case slices.Contains(primeOptions, o.name):
			s.importCalendarOption(o)
		case o.when == config.InNonPrimeTime && strings.EqualFold(o.value, s.last[o.name].value):
			p.notNeeded("The value is the same in prime time.")
		case o.when == config.InNonPrimeTime:
			p.unsupported("This applied outside prime time. Purser uses this option's prime time value all day. " +
				"A priority hook can read the clock.")
		case o != s.last[o.name] && !slices.Contains(repeatableOptions, o.name):
			p.notNeeded("%s overrides this setting.", s.last[o.name].Place())
		default:
			s.importOption(o)
		}
	}
	p.schedSetting = Source{}
	for _, depth := range p.queueDepths {
		s.importQueueDepth(depth)
	}
	if p.files.ResourceGroup != nil {
		p.readResourceGroup(p.files.ResourceGroup, s.last["fairshare_entity"].value, s.last["unknown_shares"].value)
	}
	return s.last["resources"].name != ""
}

// addOption adds an option, unless an earlier round of planning found it to be bad.
func (p *planner) addOption(o schedOption) {
	o.restricts = matchesAny(schedRestrictions, o.name)
	if !p.skipIfBad(o.Source) {
		p.schedOptions = append(p.schedOptions, o)
	}
}

func (p *planner) parseSchedConfig(file *File) {
	form := regexp.MustCompile(`(?i)^(\w+)(?:\s*[:=]\s*|\s+)(.*?)(?:\s+(all|prime|non_prime|none))?$`)
	read := 0
	for _, line := range p.settingLines(file) {
		match := form.FindStringSubmatch(line.Text)
		if match == nil {
			p.unreadable(line, errors.New("the line is not of the form OPTION: VALUE"))
			continue
		}
		read++
		source := Source{File: file.Name, Line: line.Number, Setting: strings.Join(strings.Fields(line.Text), " ")}
		value := strings.Trim(match[2], `"' `)
		when := cmp.Or(config.PrimeChoice(strings.ToLower(match[3])), config.AtAllTimes)
		p.addOption(schedOption{Source: source, name: strings.ToLower(match[1]), value: value, when: when})
	}
	p.rejectIfUnreadable(read)
}

// isOn returns the last value of a boolean option, or otherwise if it has no valid one.
func (s *schedImporter) isOn(name string, otherwise bool) bool {
	if value, err := parseSwitch(s.last[name].value); err == nil {
		return value
	}
	return otherwise
}

// setDefaults gives the policy OpenPBS's defaults, and its order of jobs: by queue, then by fair share, then by the
// sort key.
func (s *schedImporter) setDefaults() {
	policy := s.policy
	policy.Weights = config.Weights{}
	policy.Caps = nil
	policy.NodeOrder = config.FirstFit
	// Each weight is large enough to outweigh the criteria that follow it.
	queue := 1e4
	fairShare := 1e3
	if s.last["job_sort_key"].name+s.last["job_sort_formula"].name != "" {
		queue = 1e12
		fairShare = 1e11
	}
	if s.isOn("by_queue", true) || s.isOn("round_robin", false) {
		policy.Weights.Queue = queue
	}
	if s.isOn("fair_share", false) {
		policy.Weights.FairShare = fairShare
	}
	policy.StrictOrdering = false
	policy.HelpStarvingJobs = false
	policy.BackfillDepth = 0
	if s.isOn("strict_ordering", false) || s.isOn("strict_fifo", false) {
		policy.BackfillDepth = 1
		policy.StrictOrdering = !s.isOn("backfill", true) || s.last["backfill_depth"].value == "0"
		// A queue with a depth of its own turns backfill on.
		if slices.ContainsFunc(s.queueDepths, func(d queueDepth) bool { return d.value != "0" }) {
			policy.StrictOrdering = false
		}
	}
	policy.PreemptOrder = nil
	if s.isOn("preemptive_sched", false) {
		policy.PreemptOrder = []model.Preemption{model.BySuspending, model.ByRequeuing}
	}
	policy.FairShare.HalfLife = model.Day
	s.current = Source{File: s.files.SchedConfig.Name, Setting: "OpenPBS's default order"}
	s.carried("As in OpenPBS, nodes are chosen in name order. qsub -p moves a job ahead of other users' jobs only if " +
		"a sort key or formula uses job_priority.")
}

func (s *schedImporter) importOption(o schedOption) {
	switch o.name {
	case "by_queue", "round_robin", "strict_ordering", "strict_fifo", "backfill", "fair_share", "preemptive_sched",
		"help_starving_jobs", "do_not_span_psets", "load_balancing", "fairshare_enforce_no_shares",
		"only_explicit_psets", "sort_queues", "scheduling":
		if on, err := parseSwitch(o.value); err != nil {
			s.failf("%s: %v", o.name, err)
		} else {
			s.importSwitch(o.name, on)
		}
	case "backfill_depth":
		depth, err := strconv.ParseUint(o.value, 10, 31)
		switch {
		case err != nil:
			s.failf("backfill_depth: %q is not a whole number", o.value)
		case s.hasFile && s.policy.BackfillDepth == 0:
			s.notNeeded(depthHasNoEffect)
		default:
			s.policy.BackfillDepth = int(min(depth, 1000))
			s.carried("Sets backfill_depth = %d, which applies to each queue separately.", s.policy.BackfillDepth)
		}
	case "max_starve":
		s.policy.MaxStarve = config.Seconds(s.duration(o))
		s.carried("Sets max_starve = %s.", resource.FormatDuration(int64(s.policy.MaxStarve)))
	case "job_sort_key":
		s.importSortKey(o)
	case "job_sort_formula":
		s.importFormula(o.value)
	case "node_sort_key", "smp_cluster_dist":
		s.importNodeOrder(o)
	case "resources":
		s.importResources(o)
	default:
		known := s.importFairShare(o) || s.importPreemption(o) || s.importCalendarOption(o)
		if !known && !s.applyRules(schedRules, o.name) {
			s.unsupported("The import does not know this option. Check its spelling, or look for an equivalent under " +
				"[scheduler] in purser.toml.")
		}
	}
}

// queueDepth is the backfill_depth that a dump gives one queue.
type queueDepth struct {
	Source
	queue object
	value string
}

func (s *schedImporter) importQueueDepth(d queueDepth) {
	s.current = d.Source
	depth, err := strconv.ParseUint(d.value, 10, 31)
	if err != nil {
		s.failf("backfill_depth: %q is not a whole number", d.value)
		return
	}
	if s.hasFile && !s.isOn("strict_ordering", false) && !s.isOn("strict_fifo", false) {
		s.notNeeded(depthHasNoEffect)
		return
	}
	value := strconv.FormatUint(min(depth, model.MaxBackfillDepth), 10)
	s.carried("Sets %s.", s.set(d.queue, "backfill_depth", model.Assign, value))
}

// duration returns an option's value in seconds. If it is not a duration, the option fails.
func (s *schedImporter) duration(o schedOption) int64 {
	seconds, err := resource.ParseDuration(o.value)
	if err != nil {
		s.failf("%s: %v", o.name, err)
	}
	return seconds
}

// importSwitch imports a boolean option. setDefaults has already applied those that affect each other.
func (s *schedImporter) importSwitch(name string, on bool) {
	policy := s.policy
	switch name {
	case "by_queue":
		s.carried("Sets weights.queue = %g.", policy.Weights.Queue)
	case "fair_share":
		s.carried("Sets weights.fair_share = %g.", policy.Weights.FairShare)
	case "strict_ordering", "strict_fifo", "backfill":
		reserves := policy.BackfillDepth > 0 || policy.StrictOrdering
		effect := pick(reserves, "The scheduler reserves nodes for the first waiting jobs",
			"The scheduler makes no backfill reservations")
		s.carried("Sets strict_ordering = %t. %s.", policy.StrictOrdering, effect)
	case "preemptive_sched":
		s.carried("%s", pick(on, "Sets preempt_order, so preemption is on.", "Preemption is off."))
	case "help_starving_jobs":
		policy.HelpStarvingJobs = on
		s.carried("Sets help_starving_jobs = %t.", on)
	case "do_not_span_psets":
		policy.NodeSetPolicy = pick(on, config.RequireSet, config.WaitForSet)
		s.carried("Sets node_set_policy = %q.", policy.NodeSetPolicy)
	case "scheduling":
		s.notNeeded("Purser uses the server's scheduling attribute instead.")
	case "sort_queues":
		s.notNeeded("Purser orders queues by their Priority.")
	default:
		if !on || !s.applyRules(schedRules, name) {
			s.notNeeded("This has no effect, because it is off.")
		}
	}
}

func (s *schedImporter) importNodeOrder(o schedOption) {
	switch strings.Join(strings.Fields(strings.ToLower(o.value)), " ") {
	case "pack", "sort_priority high":
		s.carried("Nodes are chosen in name order, unless another line sorts them.")
		return
	case "ncpus low unused", "ncpus high assigned", "ncpus low", "mem low", "mem low unused":
		s.policy.NodeOrder = config.BestFit
	case "round_robin", "lowest_load", "ncpus high unused", "ncpus low assigned":
		s.policy.NodeOrder = config.Spread
	default:
		s.unsupported("Purser cannot sort nodes this way. Set node_order to best_fit, first_fit or spread, or use a " +
			"node_score hook for any other order.")
		return
	}
	s.carried("Sets node_order = %q.", s.policy.NodeOrder)
}

// importResources imports the list of the resources that OpenPBS scheduled. The others are ignored, so that they
// keep no job waiting.
func (s *schedImporter) importResources(o schedOption) {
	listed := splitList(strings.ToLower(o.value), ",")
	// Every resource that the list lacks is ignored, so a list that cannot be read must not count.
	if len(listed) == 0 || slices.ContainsFunc(listed, func(name string) bool { return !resource.ValidLabel(name) }) {
		s.failf("%q is not a list of resources, so Purser enforces every resource", o.value)
		return
	}
	limited := func(name string) bool {
		on := func(limits []model.Limit) bool {
			return slices.ContainsFunc(limits, func(l model.Limit) bool { return l.Max.Name == name })
		}
		return on(api.ModelLimits(s.server.Limits)) ||
			slices.ContainsFunc(s.executionQueues(), func(queue string) bool {
				return on(api.ModelLimits(s.queues[queue].Limits))
			})
	}
	s.policy.IgnoredResources = nil
	for _, d := range s.catalog {
		if !slices.Contains(listed, strings.ToLower(d.Name)) && !limited(d.Name) {
			s.policy.IgnoredResources = append(s.policy.IgnoredResources, d.Name)
		}
	}
	for _, name := range appendUnique(appendUnique(s.redefined, resource.Arch), resource.Software) {
		if isLabel(name) && !slices.Contains(listed, name) {
			s.policy.IgnoredResources = append(s.policy.IgnoredResources, name)
		}
	}
	if ignored := s.policy.IgnoredResources; ignored != nil {
		s.carried("OpenPBS ignored the resources that are not listed here. Adds them to ignored_resources: %s.",
			strings.Join(ignored, ", "))
	} else {
		s.carried("Purser enforces every resource.")
	}
	s.noteIneffectiveDefaults()
	if !slices.Contains(listed, resource.Mem) {
		s.unsupported("mem is not listed, so OpenPBS did not allocate memory. " +
			"Purser always allocates the memory that a job requests. To avoid that, unset job.mem in an admit hook.")
	}
}

// noteIneffectiveDefaults adds a note about queues that appear to be tied to nodes by a resource that the old
// scheduler ignored.
func (s *schedImporter) noteIneffectiveDefaults() {
	for _, name := range s.policy.IgnoredResources {
		queues := s.queuesTiedBy(name)
		if len(queues) > 0 && (isLabel(name) || s.catalog.Definition(name).OnNodes()) {
			s.note("%s does not list %s. As in OpenPBS, the default for that resource therefore does not confine the "+
				"jobs of %s to any nodes.",
				s.current.Place(), name, strings.Join(queues, ", "))
		}
	}
}

// preemptLetters maps the letters of preempt_order to methods. C, for checkpointing, has none.
var preemptLetters = map[rune]model.Preemption{'S': model.BySuspending, 'R': model.ByRequeuing, 'D': model.ByDeleting}

// importPreemption imports an option about preemption. It returns false for any other.
func (s *schedImporter) importPreemption(o schedOption) bool {
	policy := s.policy
	switch {
	case !slices.Contains([]string{"preempt_order", "preempt_prio", "preempt_queue_prio", "preempt_sort"}, o.name):
		return false
	case s.hasFile && len(policy.PreemptOrder) == 0:
		s.notNeeded("This has no effect, because preemptive_sched is off.")
	case o.name == "preempt_queue_prio":
		var err error
		policy.PreemptQueuePrio, err = strconv.ParseInt(o.value, 10, 32)
		if err != nil {
			s.failf("preempt_queue_prio: %q is not a whole number", o.value)
		}
		s.carried("Sets preempt_queue_prio = %d.", policy.PreemptQueuePrio)
	case len(policy.PreemptOrder) == 0:
		s.unsupported("Only sched_config says whether preemption is on. Add it with --sched-config.")
	case o.name == "preempt_sort":
		s.notNeeded("This chose which jobs to preempt. Purser preempts as few jobs as it can, and prefers the newest.")
	case o.name == "preempt_order":
		s.importPreemptOrder(o.value)
	default:
		levels := splitList(o.value, ",+")
		policy.PreemptOverSoft = slices.Contains(levels, "server_softlimits") ||
			slices.Contains(levels, "queue_softlimits")
		s.carried("Jobs in express queues preempt ordinary jobs. Sets preempt_over_soft_limit = %t.",
			policy.PreemptOverSoft)
		if slices.Contains(levels, "fairshare") || slices.Contains(levels, "starving_jobs") ||
			!slices.Contains(levels, "express_queue") {
			s.unsupported("Purser's preemption levels are fixed: express queues, then ordinary jobs, then jobs over " +
				"a soft limit. For other rules, assign an express or preemptible QoS in an admit hook.")
		}
	}
	return true
}

func (s *schedImporter) importPreemptOrder(value string) {
	letters, later, _ := strings.Cut(strings.ToUpper(value), " ")
	var methods []model.Preemption
	for _, letter := range letters {
		if method, known := preemptLetters[letter]; known {
			methods = append(methods, method)
		} else if letter != 'C' {
			s.failf("preempt_order: %q has a letter other than S, C, R and D", letters)
		}
	}
	if methods == nil {
		s.unsupported("Purser cannot checkpoint jobs. It suspends or requeues preempted jobs instead.")
		return
	}
	s.policy.PreemptOrder = methods
	s.carried("Sets preempt_order = %v. Purser never checkpoints jobs.", methods)
	if later != "" {
		s.unsupported("This changed the methods as a job neared its end. Purser always uses the first list of methods.")
	}
}

// repeatableOptions are the options that may be given several times. For any other, the last value counts.
var repeatableOptions = []string{"job_sort_key", "node_sort_key", "server_dyn_res", "peer_queue"}
