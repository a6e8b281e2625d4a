package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"purser/core/api"
	"purser/core/model"
	"purser/core/model/resource"
)

// standingImporter builds one standing reservation from the keys of its SRCFG lines.
type standingImporter struct {
	*mauiImporter
	api.StandingReservation
	index string
	// openToAll is true if an access list holds ALL.
	openToAll bool
	// period is "DAY", "WEEK", or empty for a reservation that never ends.
	period string
	// days are the days of the week, with Sunday as 0. It is nil for all days.
	days []int64
	// start and end are seconds from the beginning of the period.
	start, end int64
	// candidates are the nodes that it may reserve.
	candidates  []string
	hasHostList bool
	// tasks is TASKCOUNT and perNode is TPN. cores is the size of a task, or zero if a task is a whole node.
	tasks, cores, perNode int64
}

// importStandingReservations makes a standing reservation for each index among the SRCFG parameters.
func (m *mauiImporter) importStandingReservations(all []parameter) {
	var indices []string
	for _, param := range all {
		indices = appendUnique(indices, param.index)
	}
	for _, index := range indices {
		keys := slices.DeleteFunc(slices.Clone(all), func(param parameter) bool { return param.index != index })
		m.importStandingReservation(index, keys)
	}
}

// importStandingReservation makes one reservation from its keys. If it cannot be made, a single unsupported item takes
// the place of those of the keys.
func (m *mauiImporter) importStandingReservation(index string, keys []parameter) {
	s := standingImporter{
		mauiImporter:        m,
		StandingReservation: api.StandingReservation{Name: index},
		index:               index,
		period:              "DAY",
		candidates:          m.nodeNames(),
	}
	firstItem := len(m.Items)
	// accepted lists the keys that have no verdict yet. They are carried over if the reservation is made.
	var accepted []Source
	for _, param := range keys {
		before := len(m.Items)
		m.current = param.Source
		m.schedSetting = param.Source
		s.importKey(param)
		if len(m.Items) == before {
			accepted = append(accepted, param.Source)
		}
	}
	m.schedSetting = Source{}
	m.current = Source{File: keys[0].File, Line: keys[0].Line, Setting: "SRCFG[" + index + "]"}
	m.current.restricts = !s.openToAll && (s.hasHostList || s.tasks > 0)
	if why := s.finish(); why != "" {
		m.Items = m.Items[:firstItem]
		m.unsupported("The import does not create this reservation: %s.", why)
		return
	}
	m.Request.Standing = append(m.Request.Standing, s.StandingReservation)
	m.carried("Creates reservation %s.0.0 on %s.", s.Name, s.describe())
	for _, source := range accepted {
		m.current = source
		m.carried("")
	}
}

// importKey applies one key to the reservation. It gives a verdict only to a key that it cannot apply in full.
func (s *standingImporter) importKey(param parameter) {
	switch param.key {
	case "USERLIST":
		s.ACL.Users = s.parseAccessList(param)
	case "GROUPLIST":
		s.ACL.Groups = s.parseAccessList(param)
	case "ACCOUNTLIST":
		s.ACL.Accounts = s.parseAccessList(param)
	case "CLASSLIST":
		s.ACL.Queues = s.parseAccessList(param)
	case "QOSLIST":
		s.ACL.QoS = s.parseAccessList(param)
	case "TASKCOUNT":
		s.tasks = s.parseCount(param)
	case "TPN":
		s.perNode = s.parseCount(param)
	case "NAME":
		s.Name = param.value
	case "MAXTIME", "TIMELIMIT":
		if strings.Contains(param.value, "*") {
			s.unsupported("The * made this time limit a condition for every job. " +
				"In Purser, any one match gives access, so the import leaves the limit out. " +
				"Set resources_max.walltime on the queues that use the reservation.")
			return
		}
		param.value = strings.TrimRight(param.value, "+-=")
		s.ACL.Walltime = s.duration(param)
	default:
		known := s.importTime(param) || s.importNodes(param) || s.applyRules(standingRules, param.key)
		if !known {
			s.unsupported("The import does not know this key of SRCFG. Check its spelling.")
		}
	}
}

// parseCount returns a key's value as a whole number. If it is not one, the key fails.
func (s *standingImporter) parseCount(param parameter) int64 {
	n, err := strconv.ParseUint(param.value, 10, 24)
	if err != nil {
		s.failf("%s: %q is not a whole number", param.key, param.value)
	}
	return int64(n)
}

// periods maps the values of PERIOD to those of standingImporter.period.
var periods = map[string]string{
	"DAY": "DAY", "DAILY": "DAY", "WEEK": "WEEK", "WEEKLY": "WEEK", "INFINITY": "", "INFINITE": "",
}

// parseAccessList returns the names in a list such as USERLIST, and reports the modifiers that Purser does not
// support.
func (s *standingImporter) parseAccessList(param parameter) (names []string) {
	for _, entry := range splitList(param.value, ",:") {
		name := strings.TrimRight(entry, "+-=")
		switch {
		case name == "" || model.CheckText(name) != nil:
			s.failf("%s: %q is not a name", param.key, entry)
		case name == "ALL" || name == "[ALL]":
			s.openToAll = true
		case strings.HasSuffix(name, "&"):
			s.unsupported("The & combined this entry with other conditions. "+
				"In Purser, matching %s is enough to use the reservation. A node_filter hook can require more.",
				strings.TrimSuffix(name, "&"))
			names = append(names, strings.TrimSuffix(name, "&"))
		case strings.HasPrefix(name, "!") || strings.HasSuffix(name, "*"):
			s.unsupported("The import leaves out %s. Purser's lists can only grant access to a reservation, not deny "+
				"it or require a match. A node_filter hook can keep jobs out.", entry)
		case strings.HasSuffix(entry, "-"):
			s.unsupported("The - made the jobs of %s use the reserved nodes last. "+
				"They keep their access, but Purser gives them the reserved nodes first. "+
				"A node_score hook can only reorder the other nodes.", name)
			fallthrough
		default:
			names = append(names, name)
		}
	}
	return names
}

// importTime applies a key that says when the reservation is in effect. It returns false for any other.
func (s *standingImporter) importTime(param parameter) bool {
	switch param.key {
	case "PERIOD":
		s.period, _ = choose(s.mauiImporter, param, periods)
	case "DAYS":
		for _, word := range splitList(strings.ToUpper(param.value), ",:[]") {
			isNamed := func(day string) bool { return strings.HasPrefix(word, strings.ToUpper(day)) }
			if day := slices.IndexFunc(weekdays, isNamed); day >= 0 {
				s.days = append(s.days, int64(day))
			} else if word != "ALL" {
				s.failf("DAYS: %q is not a day such as MON, or ALL", word)
			}
		}
	case "STARTTIME", "WSTARTTIME":
		s.start = s.duration(param)
	case "ENDTIME", "WENDTIME":
		s.end = s.duration(param)
	default:
		return false
	}
	return true
}

var weekdays = []string{"Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"}

// importNodes applies a key that says which nodes or cores to reserve. It returns false for any other.
func (s *standingImporter) importNodes(param parameter) bool {
	keep := func(wanted func(name string) bool) {
		s.candidates = slices.DeleteFunc(s.candidates, func(name string) bool { return !wanted(name) })
	}
	switch param.key {
	case "HOSTLIST":
		nodes := s.matchHosts(param.value)
		s.hasHostList = true
		keep(func(name string) bool { return slices.Contains(nodes, name) })
	case "NODEFEATURES", "FEATURES":
		for _, feature := range splitList(param.value, ",:[]") {
			keep(func(name string) bool { return s.nodes[name].Has(feature) })
		}
	case "PARTITION":
		partitions := s.partitions()
		keep(func(name string) bool {
			return param.value == "ALL" || cmp.Or(partitions[name], mauiDefault) == param.value
		})
	case "RESOURCES":
		for _, item := range splitList(strings.ToUpper(param.value), ";,+") {
			name, amount, _ := strings.Cut(strings.Replace(item, "=", ":", 1), ":")
			if !strings.HasPrefix(name, "PROC") {
				s.unsupported("Purser's standing reservations hold only cores, so %s is not reserved.", name)
				continue
			}
			cores, err := strconv.ParseUint(amount, 10, 24)
			s.cores = int64(cores)
			if err != nil && amount != "-1" && amount != "ALL" {
				s.failf("RESOURCES: %q is not a value such as PROCS:4", item)
			}
		}
	default:
		return false
	}
	return true
}

// finish works out the reservation's nodes and times, once all keys are known. It returns why the reservation
// cannot be made, or "" if it can.
func (s *standingImporter) finish() (why string) {
	if line := s.badStandingLines[s.index]; line != 0 {
		return fmt.Sprintf("line %d has a mistake, and without that line the nodes, times or access list "+
			"would be wrong", line)
	}
	s.Name = cmp.Or(s.Name, "SR")
	hasSameName := func(other api.StandingReservation) bool { return other.Name == s.Name }
	if !resource.ValidLabel(s.Name) || slices.ContainsFunc(s.Request.Standing, hasSameName) {
		return "its name must be unique, and made of letters, digits, _, . and -"
	}
	if s.openToAll {
		return "every job may use it, so it would have no effect"
	}
	if !s.hasHostList && s.tasks == 0 {
		return "it has neither a HOSTLIST nor a TASKCOUNT"
	}
	s.chooseNodes()
	if len(s.Nodes) == 0 {
		return "no node matches it. Correct it, or add the list of nodes with --nodes"
	}
	switch s.period {
	case "WEEK":
		s.addWindow(0, model.Week)
		if s.days != nil {
			s.note("SRCFG %s has PERIOD=WEEK, so its times count from Sunday and its DAYS have no effect. "+
				"To reserve on those days, write PERIOD=DAY.", s.Name)
		}
	case "DAY":
		for day := range int64(len(weekdays)) {
			if s.days == nil || slices.Contains(s.days, day) {
				s.addWindow(day*model.Day, model.Day)
			}
		}
	}
	if s.period == "DAY" && max(s.start, s.end) > model.Day || api.ModelWeekly(s.Weekly).Check() != nil {
		return "its STARTTIME and ENDTIME do not lie within its PERIOD"
	}
	total := int64(0)
	for _, window := range s.Weekly {
		total += window.To - window.From
	}
	if total == model.Week {
		s.Weekly = nil
	}
	return ""
}

// addWindow adds the reservation's window in the period that begins offset seconds into the week. An end that is
// not after the start falls into the next period.
func (s *standingImporter) addWindow(offset, period int64) {
	start, end := s.start, cmp.Or(s.end, period)
	if end <= start {
		end += period
	}
	from := (offset + start) % model.Week
	s.Weekly = append(s.Weekly, api.WeeklyWindow{From: from, To: from + end - start})
}

// chooseNodes picks the nodes to reserve. If it has a choice, it prefers nodes that no other standing reservation
// has, and then the last ones, as Maui does.
func (s *standingImporter) chooseNodes() {
	taken := map[string]bool{}
	for _, other := range s.Request.Standing {
		for _, reserved := range other.Nodes {
			taken[reserved.Node] = true
		}
	}
	slices.Reverse(s.candidates)
	slices.SortStableFunc(s.candidates, func(a, b string) int { return model.TrueFirst(taken[b], taken[a]) })
	left := cmp.Or(s.tasks, 1<<48)
	for _, name := range s.candidates {
		reserved := api.StandingNode{Node: name}
		tasks := int64(1)
		if has := s.nodes[name].Capacity().Cores; s.cores > 0 && has > 0 {
			tasks = min(has/s.cores, cmp.Or(s.perNode, left), left)
			reserved.Cores = tasks * s.cores % has // Zero means the whole node.
		}
		if left > 0 && tasks > 0 {
			s.Nodes = append(s.Nodes, reserved)
			left -= tasks
		}
	}
	slices.SortFunc(s.Nodes, func(a, b api.StandingNode) int { return strings.Compare(a.Node, b.Node) })
}

// describe says which nodes the reservation keeps, and when.
func (s *standingImporter) describe() string {
	var whole, parts, times []string
	for _, reserved := range s.Nodes {
		if reserved.Cores == 0 {
			whole = append(whole, reserved.Node)
		} else {
			parts = append(parts, model.Plural(reserved.Cores, "core")+" of "+reserved.Node)
		}
	}
	if whole != nil {
		parts = slices.Insert(parts, 0, model.NameRanges(whole))
	}
	clock := func(at int64) string {
		return fmt.Sprintf("%s %02d:%02d", weekdays[at/model.Day%7], at%model.Day/3600, at%3600/60)
	}
	for _, window := range s.Weekly {
		times = append(times, clock(window.From)+" to "+clock(window.To))
	}
	return strings.Join(parts, " and ") + ", " + cmp.Or(strings.Join(times, ", "), "at all times")
}
