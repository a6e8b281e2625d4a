package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"purser/core/config"
	"purser/core/model"
	"purser/core/resource"
)

// parameter is one setting of maui.cfg: a line such as FSDECAY 0.8, or one pair of a line such as USERCFG[bob] MAXJOB=2.
type parameter struct {
	Spot
	// name and key are in capitals. qualifier is what stands in brackets after the key.
	name, index, key, qualifier, value string
}

// id is what a later line must have in order to replace it.
func (m parameter) id() [4]string { return [...]string{m.name, m.index, m.key, m.qualifier} }

// maui is the state of reading maui.cfg. Some parameters mean nothing without others, so all are known from the start.
type maui struct {
	*planner
	all  []parameter
	last map[[4]string]parameter
	// flawed has the line of a bad value, under the index of the standing reservation that has it.
	flawed map[string]int
}

func (p *planner) readMaui() {
	if p.files.Maui == nil {
		return
	}
	m := maui{planner: p, last: map[[4]string]parameter{}, flawed: map[string]int{}}
	m.parse(p.files.Maui)
	m.setDefaults()
	var standing []parameter
	// Nodes come first, because the rest may name their features and partitions; and DEFAULT before those who differ from it.
	for _, given := range slices.SortedStableFunc(slices.Values(m.all), func(a, b parameter) int {
		return cmp.Or(model.TrueFirst(a.name == "NODECFG", b.name == "NODECFG"), model.TrueFirst(a.index == everyone, b.index == everyone))
	}) {
		m.at, m.source = given.Spot, given.Spot
		switch {
		case given != m.last[given.id()] && !given.addsUp():
			m.skip("line %d sets it again", m.last[given.id()].Line)
		case given.name == "SRCFG":
			standing = append(standing, given)
		case given.name == "NODECFG":
			m.takeNode(given)
		case credentialKinds[given.name] != "":
			m.takeCredential(given)
		default:
			m.take(given)
		}
	}
	m.source = Spot{}
	m.settleQoS()
	m.settlePartitions()
	m.takeStanding(standing)
}

func (m parameter) addsUp() bool {
	return strings.HasPrefix(m.name, "ADMIN") || m.name == "NODEAVAILABILITYPOLICY" || m.key == "QLIST" || m.key == "FEATURES" || m.key == "GRES"
}

// everyone is the index of the line that holds for all who have none of their own.
const everyone = "DEFAULT"

func (m *maui) parse(file *File) {
	form := regexp.MustCompile(`^([A-Za-z][A-Za-z0-9_]*)\s*(?:\[\s*([^\]\s]*)\s*\])?(?:\s*=\s*|\s+|$)(.*)$`)
	pair := regexp.MustCompile(`(?:^|\s)([A-Za-z][A-Za-z0-9_.]*)(?:\[([^\]]*)\])?\s*=`)
	dashes := strings.NewReplacer("\u2013", "-", "\u2014", "-", "\u2212", "-", "\u2011", "-")
	read := 0
	for _, line := range m.lines(file) {
		match := form.FindStringSubmatch(dashes.Replace(line.Text))
		if match == nil || strings.HasPrefix(match[3], "[") || model.CheckText(match[2]) != nil {
			m.unreadable(line, errors.New("it is not of the form PARAMETER VALUE, or PARAMETER[NAME] KEY=VALUE"))
			continue
		}
		read++
		given := parameter{name: cmp.Or(mauiAliases[strings.ToUpper(match[1])], strings.ToUpper(match[1])), index: match[2], value: strings.Join(strings.Fields(match[3]), " ")}
		if strings.EqualFold(given.index, everyone) && given.name != "CLASSCFG" {
			given.index = everyone
		}
		title := strings.TrimSuffix(given.name+"["+given.index+"]", "[]")
		given.Spot = Spot{File: file.Name, Line: line.Number, Setting: strings.TrimSpace(title + " " + given.value)}
		switch key, old := strings.CutPrefix(given.name, "SR"); {
		case old && key != "CFG":
			given.name, given.key, given.index = "SRCFG", key, cmp.Or(given.index, "0")
			m.add(given)
		case credentialKinds[given.name] == "" && given.name != "SRCFG" && given.name != "NODECFG":
			// An index there picks a partition or a bucket, and the first is the only one that counts here.
			if given.index == "0" {
				given.index = ""
			}
			m.add(given)
		case given.index == "" && given.name != "SYSCFG":
			m.unreadable(line, fmt.Errorf("%s needs a name in brackets", given.name))
		default:
			if err := m.addPairs(given, title, pair.FindAllStringSubmatchIndex(given.value, -1)); err != nil {
				m.unreadable(line, err)
				m.noteFlaw(given)
			}
		}
	}
	m.checkKind(read)
}

func (m *maui) add(given parameter) {
	given.restricts = given.isRestriction()
	if m.leaveOut(given.Spot) {
		m.noteFlaw(given)
		return
	}
	m.all, m.last[given.id()] = append(m.all, given), given
}

func (m *maui) noteFlaw(given parameter) {
	if given.name == "SRCFG" {
		m.flawed[given.index] = given.Line
	}
}

// addPairs lets a value reach to the next key, so that it may be empty or hold spaces.
func (m *maui) addPairs(line parameter, title string, keys [][]int) error {
	if line.value == "" {
		m.add(line)
	} else if len(keys) == 0 || keys[0][0] != 0 {
		return fmt.Errorf("%q does not begin with KEY=VALUE", line.value)
	}
	for i, at := range keys {
		given, end := line, len(line.value)
		if i+1 < len(keys) {
			end = keys[i+1][0]
		}
		if given.key = strings.ToUpper(line.value[at[2]:at[3]]); at[4] >= 0 {
			given.qualifier = line.value[at[4]:at[5]]
		}
		given.value = strings.Trim(line.value[at[1]:end], `"' `)
		given.Setting = title + " " + strings.TrimSuffix(given.key+"["+given.qualifier+"]", "[]") + "=" + given.value
		m.add(given)
	}
	return nil
}

// word is a parameter's last value, in capitals.
func (m *maui) word(name string) string { return strings.ToUpper(m.last[[4]string{name}].value) }

// figure is a parameter's last value, or Maui's default if that is no number.
func (m *maui) figure(name string, otherwise float64) float64 {
	if n, ok := parseNumber(m.word(name)); ok {
		return n
	}
	return otherwise
}

// parseNumber keeps the product of two within what a weight may be.
func parseNumber(text string) (float64, bool) {
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil && math.Abs(n) <= 1e12
}

func (m *maui) number(given parameter) float64 {
	n, ok := parseNumber(given.value)
	if !ok {
		m.failf("%s: %q is not a number", cmp.Or(given.key, given.name), given.value)
		return 0
	}
	return n
}

func (m *maui) duration(given parameter) int64 {
	seconds, err := resource.ParseDuration(given.value)
	if err != nil {
		m.failf("%s: %v", cmp.Or(given.key, given.name), err)
	}
	return seconds
}

// subWeight is one of Maui's weights, which counts times that of its component.
type subWeight struct {
	component, key string
	weight         *float64
}

func (m *maui) weights() map[string]subWeight {
	w := &m.policy.Weights
	return map[string]subWeight{
		"QUEUETIMEWEIGHT": {"SERVICEWEIGHT", "wait", &w.Wait}, "XFACTORWEIGHT": {"SERVICEWEIGHT", "expansion", &w.Expansion},
		"USERWEIGHT": {"CREDWEIGHT", "user", &w.User}, "GROUPWEIGHT": {"CREDWEIGHT", "group", &w.Group}, "ACCOUNTWEIGHT": {"CREDWEIGHT", "account", &w.Account},
		"QOSWEIGHT": {"CREDWEIGHT", "qos", &w.QoS}, "CLASSWEIGHT": {"CREDWEIGHT", "queue", &w.Queue},
		"FSUSERWEIGHT": {"FSWEIGHT", "user_target", &w.UserTarget}, "FSGROUPWEIGHT": {"FSWEIGHT", "group_target", &w.GroupTarget},
		"FSACCOUNTWEIGHT": {"FSWEIGHT", "account_target", &w.AccountTarget}, "FSQOSWEIGHT": {"FSWEIGHT", "qos_target", &w.QoSTarget},
		"FSCLASSWEIGHT": {"FSWEIGHT", "queue_target", &w.QueueTarget},
		"PROCWEIGHT":    {"RESWEIGHT", "size", &w.Size}, "NODEWEIGHT": {"RESWEIGHT", "nodes", &w.Nodes},
		"MEMWEIGHT": {"RESWEIGHT", "mem", &w.Mem}, "WALLTIMEWEIGHT": {"RESWEIGHT", "walltime", &w.Walltime},
	}
}

func (m *maui) sharesFairly() bool {
	return !slices.Contains([]string{"", "NONE", "[NONE]", "OFF", "FALSE", "NO", "0"}, m.word("FSPOLICY"))
}

// setDefaults gives what Maui does where the file is silent, and the weights, each of which follows from two lines.
func (m *maui) setDefaults() {
	policy := m.policy
	policy.Weights = config.Weights{}
	for name, sub := range m.weights() {
		otherwise := pick(name == "QUEUETIMEWEIGHT", 1.0, 0)
		if product := m.figure(sub.component, 1) * m.figure(name, otherwise); product != 0 && (sub.component != "FSWEIGHT" || m.sharesFairly()) {
			*sub.weight = min(max(product, -1e12), 1e12)
		}
	}
	policy.Weights.Wait, policy.Weights.Expansion = max(policy.Weights.Wait, 0), max(policy.Weights.Expansion, 0)
	policy.StrictOrdering, policy.BackfillDepth, policy.NodeAccess, policy.NodeSets = false, 1, model.Shared, nil
	if m.sharesFairly() {
		// The windows together weigh as much as a smooth decay with this mean life.
		windows, decay := 0.0, min(max(m.figure("FSDECAY", 1), 0), 1)
		for i := range int(min(m.figure("FSDEPTH", 8), 1000)) {
			windows += math.Pow(decay, float64(i))
		}
		interval, err := resource.ParseDuration(m.word("FSINTERVAL"))
		if err != nil {
			interval = 12 * 3600
		}
		m.setHalfLife(float64(interval) * max(windows, 1) * math.Ln2)
	}
	m.at = Spot{File: m.files.Maui.Name, Setting: "Maui's own priority"}
	m.carry("a factor with no weight in the file counts for nothing, and qsub -p passes no other user; a minute's wait counts %g", policy.Weights.Wait)
	if policy.NodesAreTasks = !strings.Contains(m.word("JOBNODEMATCHPOLICY"), "EXACTNODE"); policy.NodesAreTasks {
		m.at.Setting = "no JOBNODEMATCHPOLICY EXACTNODE"
		m.carry("nodes_are_tasks = true, so the parts of nodes=N may share a node")
	}
}

func (m *maui) take(given parameter) {
	switch {
	case given.index != "" && m.rule(mauiRulings, given.name):
	case given.index != "":
		m.lack("only the form without [%s] is read, and holds for all", given.index)
	case m.takeWeight(given), m.takeFairShare(given), m.takePlacement(given), m.takeBackfill(given), m.takeServer(given), m.rule(mauiRulings, given.name):
	default:
		m.lack("no such parameter is known; [scheduler] in purser.toml lists what there is")
	}
}

func (m *maui) takeWeight(given parameter) bool {
	sub, known := m.weights()[given.name]
	switch {
	case !strings.HasSuffix(given.name, "WEIGHT"):
		return false
	case slices.Contains([]string{"SERVICEWEIGHT", "CREDWEIGHT", "FSWEIGHT", "RESWEIGHT"}, given.name):
		m.number(given)
		m.carry("it multiplies the weights of its factors")
	case slices.Contains([]string{"ATTRWEIGHT", "TARGETWEIGHT", "USAGEWEIGHT"}, given.name):
		m.number(given)
		m.skip("it only multiplies other weights, each of which is judged by itself")
	case m.number(given) == 0 && !known:
		m.skip("it is zero")
	case !known:
		m.lack("there is no such factor; a priority hook can add it")
	case sub.component == "FSWEIGHT" && !m.sharesFairly():
		m.skip("FSPOLICY leaves fair share off")
	case *sub.weight == 0 && m.figure(sub.component, 1)*m.figure(given.name, 0) < 0:
		m.lack("waiting cannot lower a priority; a priority hook can do that")
	default:
		m.carry("weights.%s = %g, with %s", sub.key, *sub.weight, sub.component)
	}
	return true
}

func (m *maui) takeFairShare(given parameter) bool {
	switch policy := strings.ToUpper(given.value); {
	case !slices.Contains([]string{"FSPOLICY", "FSDEPTH", "FSDECAY", "FSINTERVAL"}, given.name):
		return false
	case !m.sharesFairly():
		m.skip("fair share is off")
	case given.name != "FSPOLICY":
		if given.name == "FSINTERVAL" {
			m.duration(given)
		} else if n := m.number(given); n < 0 || given.name == "FSDECAY" && n > 1 {
			m.failf("%s: %s is out of range", given.name, given.value)
		}
		m.carry("use decays smoothly, and fair_share.half_life is %s", resource.FormatDuration(int64(m.policy.FairShare.HalfLife)))
	case slices.Contains([]string{"DEDICATEDPS", "PSDEDICATED", "ON", "TRUE"}, policy):
		m.carry("use is the time for which jobs hold cores")
	case slices.Contains([]string{"DEDICATEDPES", "PESDEDICATED", "UTILIZEDPS", "PSUTILIZED"}, policy):
		m.lack("fair share is on, but as with DEDICATEDPS: use is the time for which jobs hold cores")
	case strings.HasSuffix(policy, "%"):
		m.lack("fair share is on, but the factor is the target less the use, not their ratio; divide its weights by the usual target")
	default:
		m.failf("FSPOLICY: %q is not DEDICATEDPS, DEDICATEDPES, UTILIZEDPS or NONE", given.value)
	}
	return true
}

// choose refuses a word that is not among the choices.
func choose[V any](m *maui, given parameter, choices map[string]V) (choice V, known bool) {
	if choice, known = choices[strings.ToUpper(given.value)]; !known {
		m.failf("%s: %q is not one of %s", cmp.Or(given.key, given.name), given.value, strings.Join(slices.Sorted(maps.Keys(choices)), ", "))
	}
	return choice, known
}

var accessPolicies = map[string]model.Sharing{"SHARED": model.Shared, "SINGLEJOB": model.SingleJob, "SINGLETASK": model.SingleJob, "DEDICATED": model.SingleJob, "SINGLEUSER": model.SingleUser}

func (m *maui) takePlacement(given parameter) bool {
	policy, word := m.policy, strings.ToUpper(given.value)
	switch given.name {
	case "JOBNODEMATCHPOLICY":
		if _, known := choose(m, given, map[string]bool{"EXACTNODE": true, "EXACTPROC": true, "NONE": true, "EXACTNODE EXACTPROC": true, "EXACTPROC EXACTNODE": true}); known {
			m.carry("nodes_are_tasks = %t", policy.NodesAreTasks)
		}
		if strings.Contains(word, "EXACTPROC") {
			m.lack("with EXACTPROC: a larger node may take the job; a node_filter hook can compare their cores")
		}
	case "NODEALLOCATIONPOLICY":
		policy.NodeOrder = cmp.Or(map[string]config.NodeOrder{"FIRSTAVAILABLE": config.FirstFit, "CONTIGUOUS": config.FirstFit, "CPULOAD": config.Spread}[word], config.BestFit)
		if slices.Contains([]string{"FIRSTAVAILABLE", "LASTAVAILABLE", "MINRESOURCE", "CPULOAD"}, word) {
			m.carry("node_order = %q", policy.NodeOrder)
		} else {
			m.lack("the nearest is node_order = %q; a node_score hook can give any order", policy.NodeOrder)
		}
	case "NODEACCESSPOLICY":
		if access, known := choose(m, given, accessPolicies); known {
			policy.NodeAccess = access
			m.carry("node_access = %q", access)
		}
	case "NODEAVAILABILITYPOLICY":
		m.takeAvailability(given)
	case "NODESETLIST", "NODESETPOLICY", "NODESETATTRIBUTE", "NODESETDELAY":
		m.takeNodeSets(given)
	default:
		return false
	}
	return true
}

func (m *maui) takeAvailability(given parameter) {
	a := &m.policy.Availability
	for _, item := range words(strings.ToLower(given.value), ",") {
		basis, name, _ := strings.Cut(item, ":")
		targets, known := map[string][]*config.Basis{"": {&a.Cores, &a.Mem, &a.Swap}, "proc": {&a.Cores}, "procs": {&a.Cores}, "mem": {&a.Mem}, "swap": {&a.Swap}, "disk": nil}[name]
		if !known || !slices.Contains([]config.Basis{config.Dedicated, config.Utilized, config.Combined}, config.Basis(basis)) {
			m.failf("NODEAVAILABILITYPOLICY: %q is not like DEDICATED, UTILIZED:MEM or COMBINED:PROCS", item)
			return
		}
		for _, target := range targets {
			*target = config.Basis(basis)
		}
	}
	m.carry("availability has ncpus = %q, mem = %q and swap = %q, for the jobs that ask for each; disk is not measured", a.Cores, a.Mem, a.Swap)
}

func (m *maui) takeNodeSets(given parameter) {
	if given.name == "NODESETDELAY" {
		m.duration(given)
	}
	delay, _ := resource.ParseDuration(m.word("NODESETDELAY"))
	sets := words(m.last[[4]string{"NODESETLIST"}].value, ",:")
	switch rule := m.word("NODESETPOLICY"); {
	case rule == "" || rule == "NONE":
		m.skip("without NODESETPOLICY there are no node sets")
	case m.word("NODESETATTRIBUTE") != "FEATURE" || rule != "ONEOF" && rule != "FIRSTOF" || len(sets) == 0:
		m.lack("node_sets keeps a job within one of a list of properties, as ONEOF does with FEATURE and a NODESETLIST")
	case slices.ContainsFunc(sets, func(set string) bool { return !resource.ValidLabel(set) }):
		if given.name == "NODESETLIST" {
			m.failf("NODESETLIST: %q is not a list of properties", given.value)
		}
	default:
		// Maui insists on a set whenever there is a delay, however long the job has waited.
		m.policy.NodeSets, m.policy.NodeSetPolicy = sets, pick(delay > 0, config.RequireSet, config.PreferSet)
		m.carry("node_sets, with node_set_policy = %q; the fullest set that has room is taken", m.policy.NodeSetPolicy)
	}
}

func (m *maui) takeBackfill(given parameter) bool {
	policy, word := m.policy, strings.ToUpper(given.value)
	switch given.name {
	case "BACKFILLPOLICY":
		policy.StrictOrdering, _ = choose(m, given, map[string]bool{"NONE": true, "OFF": true, "ON": false, "FIRSTFIT": false, "BESTFIT": false, "GREEDY": false})
		if word == "BESTFIT" || word == "GREEDY" {
			m.lack("backfill is on, but takes jobs in the order of their priority, as FIRSTFIT does")
		} else {
			m.carry("strict_ordering = %t", policy.StrictOrdering)
		}
	case "RESERVATIONPOLICY":
		if never, _ := choose(m, given, map[string]bool{"NEVER": true, "CURRENTHIGHEST": false, "DEFAULT": false, "HIGHEST": false}); never {
			policy.BackfillDepth = 0
			m.carry("backfill_depth = 0")
		} else if word == "HIGHEST" {
			m.lack("places are kept for the jobs that are first now, as with CURRENTHIGHEST; help_starving_jobs keeps old jobs first")
		} else {
			m.carry("places are kept for the jobs that are first now")
		}
	case "RESERVATIONDEPTH":
		if depth := m.number(given); m.word("RESERVATIONPOLICY") == "NEVER" {
			m.skip("RESERVATIONPOLICY is NEVER")
		} else {
			policy.BackfillDepth = int(min(max(depth, 0), 1000))
			m.carry("backfill_depth = %d, for each queue", policy.BackfillDepth)
		}
	case "BACKFILLDEPTH":
		if m.number(given) == 0 {
			m.carry("every waiting job may be backfilled")
		} else {
			m.lack("every waiting job may be backfilled; jobs of one shape are judged once, so that costs little")
		}
	case "PREEMPTPOLICY":
		if _, known := choose(m, given, preemptPolicies); word == "CHECKPOINT" {
			m.lack("jobs are not checkpointed; they are requeued")
		} else if known {
			m.carry("preempt_order, if a class or a QoS has the flag PREEMPTOR or PREEMPTEE")
		}
	default:
		return false
	}
	return true
}

var preemptPolicies = map[string]model.Preemption{"REQUEUE": model.ByRequeuing, "CHECKPOINT": model.ByRequeuing, "SUSPEND": model.BySuspending, "CANCEL": model.ByDeleting}

func (m *maui) takeServer(given parameter) bool {
	switch given.name {
	case "ADMIN1", "ADMIN2", "ADMIN3":
		m.takeAdmins(given)
	case "SERVERMODE":
		if strings.EqualFold(given.value, "NORMAL") {
			m.skip("the scheduler is part of the head")
		} else {
			m.lack("the scheduler always acts; try a policy in purser sandbox")
		}
	case "SYSTEMMAXJOBWALLTIME":
		m.carry("%s; a queue's own maximum replaces it", m.set(theServer, "resources_max.walltime", model.Assign, resource.FormatDuration(m.duration(given))))
	case "SYSTEMMAXPROCPERJOB":
		m.carry("%s; a queue's own maximum replaces it", m.set(theServer, "resources_max.ncpus", model.Assign, given.value))
	case "ENABLENEGJOBPRIORITY", "REJECTNEGPRIOJOBS":
		switch on, err := parseSwitch(given.value); {
		case err != nil:
			m.failf("%s: %v", given.name, err)
		case on == (given.name == "ENABLENEGJOBPRIORITY"):
			m.skip("a priority may be negative, and such a job runs in its turn")
		default:
			m.lack("a priority may be negative, and such a job runs in its turn; a before_run hook can postpone it")
		}
	default:
		return false
	}
	return true
}

func (m *maui) takeAdmins(given parameter) {
	var made []string
	users := slices.DeleteFunc(words(given.value, ","), func(user string) bool { return user == "root" })
	all := slices.ContainsFunc(users, func(user string) bool { return strings.EqualFold(user, "ALL") })
	switch {
	case len(users) == 0:
		m.skip("root on the head is a manager")
	case given.name == "ADMIN3" && all:
		m.carry("%s", m.set(theServer, "query_other_jobs", model.Assign, "True"))
	case given.name == "ADMIN3":
		m.lack("operators see all jobs, and with query_other_jobs everyone does")
	case all:
		m.lack("name each in the server's managers or operators")
	default:
		for _, user := range users {
			made = append(made, m.set(theServer, map[string]string{"ADMIN1": "managers", "ADMIN2": "operators"}[given.name], model.Add, fmt.Sprintf("%s@%s", user, m.server.Name)))
		}
		m.carry("%s", strings.Join(made, ", "))
	}
}
