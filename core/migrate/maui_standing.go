package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"purser/core/api"
	"purser/core/model"
	"purser/core/resource"
)

// standing is one SRCFG, as its keys are read.
type standing struct {
	// open is true if a list has ALL.
	open bool
	*maui
	api.Standing
	index      string
	period     string
	days       []int64
	start, end int64
	// candidates are the nodes that it may take, and named is true if a HOSTLIST gave them.
	candidates []string
	named      bool
	// A task is a whole node unless it has cores.
	tasks, cores, perNode int64
}

func (m *maui) takeStanding(all []parameter) {
	var indices []string
	for _, given := range all {
		indices = include(indices, given.index)
	}
	for _, index := range indices {
		keys := slices.DeleteFunc(slices.Clone(all), func(given parameter) bool { return given.index != index })
		s := standing{maui: m, Standing: api.Standing{Name: index}, index: index, period: "DAY", candidates: m.nodeNames()}
		items := len(m.Items)
		var plain []Spot
		for _, given := range keys {
			before := len(m.Items)
			m.at, m.source = given.Spot, given.Spot
			if s.takeKey(given) && len(m.Items) == before {
				plain = append(plain, given.Spot)
			}
		}
		m.source = Spot{}
		m.at = Spot{File: keys[0].File, Line: keys[0].Line, Setting: "SRCFG[" + index + "]"}
		m.at.restricts = !s.open && (s.named || s.tasks > 0)
		// What a key amounts to is known only when all have been read.
		if why := s.settle(); why != "" {
			m.Items = m.Items[:items]
			m.lack("no reservation is made: %s", why)
			continue
		}
		m.Request.Standing = append(m.Request.Standing, s.Standing)
		m.carry("reservation %s.0.0 keeps %s", s.Name, s.describe())
		for _, m.at = range plain {
			m.carry("")
		}
	}
}

// takeKey is true if the key is now part of the reservation.
func (s *standing) takeKey(given parameter) bool {
	g := &s.Guests
	guests := map[string]*[]string{"USERLIST": &g.Users, "GROUPLIST": &g.Groups, "ACCOUNTLIST": &g.Accounts, "CLASSLIST": &g.Queues, "QOSLIST": &g.QoS}[given.key]
	count := map[string]*int64{"TASKCOUNT": &s.tasks, "TPN": &s.perNode}[given.key]
	switch {
	case guests != nil:
		*guests = s.readGuests(given)
	case count != nil:
		n, err := strconv.ParseUint(given.value, 10, 24)
		if *count = int64(n); err != nil {
			s.failf("%s: %q is not a whole number", given.key, given.value)
		}
	case given.key == "NAME":
		s.Name = given.value
	case given.key == "MAXTIME" || given.key == "TIMELIMIT":
		if trimmed := strings.TrimRight(given.value, "*+-="); strings.Contains(given.value, "*") {
			s.lack("one match is enough, so it is left out; give the guests' queue a resources_max.walltime")
		} else {
			given.value = trimmed
			g.Walltime = s.duration(given)
		}
	case s.takeTime(given), s.takeNodes(given):
	case !s.rule(standingRulings, given.key):
		s.lack("no such key is known for SRCFG")
	}
	return true
}

func (s *standing) readGuests(given parameter) (names []string) {
	for _, entry := range words(given.value, ",:") {
		name := strings.TrimRight(entry, "+-=")
		switch {
		case name == "" || model.CheckText(name) != nil:
			s.failf("%s: %q is not a name", given.key, entry)
		case name == "ALL" || name == "[ALL]":
			s.open = true
		case strings.HasSuffix(name, "&"):
			s.lack("%s is a guest whatever else the job has, because one match is enough; a node_filter hook can ask for more", strings.TrimSuffix(name, "&"))
			names = append(names, strings.TrimSuffix(name, "&"))
		case strings.HasPrefix(name, "!") || strings.HasSuffix(name, "*"):
			s.lack("%s is left out, because guests are only let in, and one match is enough; a node_filter hook can keep jobs out", entry)
		case strings.HasSuffix(entry, "-"):
			s.lack("%s is a guest, but guests take reserved nodes first and not last; a node_score hook can change the order of the rest", name)
			fallthrough
		default:
			names = append(names, name)
		}
	}
	return names
}

func (s *standing) takeTime(given parameter) bool {
	switch given.key {
	case "PERIOD":
		s.period, _ = choose(s.maui, given, map[string]string{"DAY": "DAY", "DAILY": "DAY", "WEEK": "WEEK", "WEEKLY": "WEEK", "INFINITY": "", "INFINITE": ""})
	case "DAYS":
		for _, word := range words(strings.ToUpper(given.value), ",:[]") {
			if day := slices.IndexFunc(weekdays, func(day string) bool { return strings.HasPrefix(word, strings.ToUpper(day)) }); day >= 0 {
				s.days = append(s.days, int64(day))
			} else if word != "ALL" {
				s.failf("DAYS: %q is not a day such as MON, or ALL", word)
			}
		}
	case "STARTTIME", "WSTARTTIME":
		s.start = s.duration(given)
	case "ENDTIME", "WENDTIME":
		s.end = s.duration(given)
	default:
		return false
	}
	return true
}

var weekdays = []string{"Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"}

func (s *standing) takeNodes(given parameter) bool {
	keep := func(wanted func(name string) bool) {
		s.candidates = slices.DeleteFunc(s.candidates, func(name string) bool { return !wanted(name) })
	}
	switch given.key {
	case "HOSTLIST":
		nodes := s.matchHosts(given.value)
		s.named = true
		keep(func(name string) bool { return slices.Contains(nodes, name) })
	case "NODEFEATURES", "FEATURES":
		for _, feature := range words(given.value, ",:[]") {
			keep(func(name string) bool { return s.nodes[name].Has(feature) })
		}
	case "PARTITION":
		partitions := s.partitions()
		keep(func(name string) bool {
			return given.value == "ALL" || cmp.Or(partitions[name], everyone) == given.value
		})
	case "RESOURCES":
		for _, item := range words(strings.ToUpper(given.value), ";,+") {
			name, amount, _ := strings.Cut(strings.Replace(item, "=", ":", 1), ":")
			if cores, err := strconv.ParseUint(amount, 10, 24); !strings.HasPrefix(name, "PROC") {
				s.lack("only cores are reserved, and not %s", name)
			} else if s.cores = int64(cores); err != nil && amount != "-1" && amount != "ALL" {
				s.failf("RESOURCES: %q is not like PROCS:4", item)
			}
		}
	default:
		return false
	}
	return true
}

// settle says why there can be no reservation, if that is so.
func (s *standing) settle() (why string) {
	if line := s.flawed[s.index]; line != 0 {
		return fmt.Sprintf("without line %d it would keep other nodes, times or guests", line)
	}
	if s.Name = cmp.Or(s.Name, "SR"); !resource.ValidLabel(s.Name) || slices.ContainsFunc(s.Request.Standing, func(other api.Standing) bool { return other.Name == s.Name }) {
		return "it needs a name of its own, of letters, digits, _, . and -"
	} else if s.open {
		return "every job is its guest, so it would keep nothing back"
	} else if !s.named && s.tasks == 0 {
		return "it has neither a HOSTLIST nor a TASKCOUNT"
	} else if s.chooseNodes(); len(s.Nodes) == 0 {
		return "no node meets it; give the nodes with --nodes"
	}
	switch s.period {
	case "WEEK":
		if s.addStretch(0, model.Week); s.days != nil {
			s.note("SRCFG %s has PERIOD=WEEK, so its times count from Sunday and its DAYS have no effect. Write PERIOD=DAY for those days.", s.Name)
		}
	case "DAY":
		for day := range int64(len(weekdays)) {
			if s.days == nil || slices.Contains(s.days, day) {
				s.addStretch(day*model.Day, model.Day)
			}
		}
	}
	if s.period == "DAY" && max(s.start, s.end) > model.Day || s.Weekly.Check() != nil {
		return "its STARTTIME and ENDTIME do not lie within its PERIOD"
	}
	total := int64(0)
	for _, stretch := range s.Weekly {
		total += stretch.To - stretch.From
	}
	if total == model.Week {
		s.Weekly = nil
	}
	return ""
}

// addStretch lets an end that is not after the start fall into the next period.
func (s *standing) addStretch(offset, period int64) {
	start, end := s.start, cmp.Or(s.end, period)
	if end <= start {
		end += period
	}
	from := (offset + start) % model.Week
	s.Weekly = append(s.Weekly, model.Stretch{From: from, To: from + end - start})
}

// chooseNodes takes the last nodes if it has a choice, as Maui does, and those that no other has before those that one has.
func (s *standing) chooseNodes() {
	taken := map[string]bool{}
	for _, other := range s.Request.Standing {
		for _, holding := range other.Nodes {
			taken[holding.Node] = true
		}
	}
	slices.Reverse(s.candidates)
	slices.SortStableFunc(s.candidates, func(a, b string) int { return model.TrueFirst(taken[b], taken[a]) })
	left := cmp.Or(s.tasks, 1<<48)
	for _, name := range s.candidates {
		holding, tasks := api.Holding{Node: name}, int64(1)
		if has := s.nodes[name].Capacity().Cores; s.cores > 0 && has > 0 {
			tasks = min(has/s.cores, cmp.Or(s.perNode, left), left)
			holding.Cores = tasks * s.cores % has
		}
		if left > 0 && tasks > 0 {
			s.Nodes, left = append(s.Nodes, holding), left-tasks
		}
	}
	slices.SortFunc(s.Nodes, func(a, b api.Holding) int { return strings.Compare(a.Node, b.Node) })
}

func (s *standing) describe() string {
	var whole, parts, times []string
	for _, holding := range s.Nodes {
		if holding.Cores == 0 {
			whole = append(whole, holding.Node)
		} else {
			parts = append(parts, model.Plural(holding.Cores, "core")+" of "+holding.Node)
		}
	}
	if whole != nil {
		parts = slices.Insert(parts, 0, model.NameRanges(whole))
	}
	clock := func(at int64) string {
		return fmt.Sprintf("%s %02d:%02d", weekdays[at/model.Day%7], at%model.Day/3600, at%3600/60)
	}
	for _, stretch := range s.Weekly {
		times = append(times, clock(stretch.From)+" to "+clock(stretch.To))
	}
	return strings.Join(parts, " and ") + ", " + cmp.Or(strings.Join(times, ", "), "at all times")
}
