package migrate

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"purser/core/config"
	"purser/core/model"
	"purser/core/resource"
)

// credentialKinds gives the table of [scheduler] for each of Maui's kinds.
var credentialKinds = map[string]string{"USERCFG": "users", "GROUPCFG": "groups", "ACCOUNTCFG": "accounts", "QOSCFG": "qos", "CLASSCFG": "queues", "SYSCFG": "system"}

var partyKinds = map[string]model.PartyKind{"USER": model.ByUser, "GROUP": model.ByGroup, "ACCOUNT": model.ByAccount, "ACCT": model.ByAccount, "QOS": model.ByQoS}

// credential is the user, group, account, QoS or queue that a parameter is about.
type credential struct{ table, name string }

func (c credential) String() string { return c.table + "." + c.name }

func (m *maui) takeCredential(given parameter) {
	c := credential{credentialKinds[given.name], given.index}
	switch {
	case c.table == "queues" && c.name != everyone && !slices.Contains(m.executionQueues(), c.name):
		m.at.restricts = false // No job can be in it.
		m.lack("there is no execution queue %s; create it and import again", c.name)
	case c.table == "queues" && c.name == everyone:
		for _, c.name = range m.executionQueues() {
			if own := given.id(); m.last[[4]string{own[0], c.name, own[2], own[3]}].name == "" {
				m.takeKey(c, given)
			}
		}
		if len(m.Items) == 0 || m.Items[len(m.Items)-1].Spot != given.Spot {
			m.skip("every queue has its own")
		}
	case c.table == "system":
		m.takeSystem(given)
	case c.table == "qos" && c.name == everyone:
		m.lack("a job that asks for no QoS has none; name one with USERCFG[DEFAULT] QDEF")
	default:
		if c.name == everyone {
			c.name = config.Others
		}
		m.takeKey(c, given)
	}
}

func (m *maui) takeSystem(given parameter) {
	switch given.key {
	case "QLIST", "QDEF":
		m.takeKey(credential{"users", config.Others}, given)
	case "PLIST":
		m.carry("each queue is kept to these partitions and those of its own PLIST")
	default:
		m.lack("set it for each class, or with [DEFAULT] for users or groups")
	}
}

// members is nil for a QoS or a queue.
func (m *maui) members(c credential) *map[string]config.Member {
	return map[string]*map[string]config.Member{"users": &m.policy.Users, "groups": &m.policy.Groups, "accounts": &m.policy.Accounts}[c.table]
}

func (m *maui) takeKey(c credential, given parameter) {
	if c.table == "qos" {
		update(&m.policy.QoS, c.name, func(*config.QoS) {})
	}
	switch given.key {
	case "":
		m.skip("it sets nothing")
	case "PRIORITY":
		m.takePriority(c, given)
	case "FSTARGET":
		m.takeTarget(c, given)
	case "QLIST", "QDEF":
		m.takeQoS(c, given)
	case "FLAGS", "JOBFLAGS", "QFLAGS":
		m.takeFlags(c, given)
	case "PLIST", "PDEF":
		m.judgePartitions(c, given)
	default:
		if !m.takeLimit(c, given) && (c.table != "queues" || !m.takeOnClass(c.name, given)) && !m.rule(credentialRulings, given.key) {
			m.lack("no such key is known for %s; an admit or a priority hook can tell jobs apart by it", given.name)
		}
	}
}

func (m *maui) takePriority(c credential, given parameter) {
	priority := m.number(given)
	switch c.table {
	case "queues":
		m.carry("%s", m.set(object{model.QueueKind, c.name}, "Priority", model.Assign, strconv.FormatFloat(priority, 'f', 0, 64)))
		return
	case "qos":
		update(&m.policy.QoS, c.name, func(qos *config.QoS) { qos.Priority = priority })
	default:
		update(m.members(c), c.name, func(member *config.Member) { member.Priority = priority })
	}
	m.carry("%s.priority", c)
}

func (m *maui) takeTarget(c credential, given parameter) {
	var target config.Target
	if strings.HasSuffix(given.value, "^") || strings.HasSuffix(given.value, "%") {
		m.lack("a target changes priorities and stops no job; write it with - for a ceiling, or set MAXPROC")
		return
	} else if err := target.UnmarshalText([]byte(given.value)); err != nil {
		m.failf("FSTARGET: %v", err)
		return
	}
	switch c.table {
	case "queues":
		update(&m.policy.Queues, c.name, func(queue *config.Queue) { queue.Target = target })
	case "qos":
		update(&m.policy.QoS, c.name, func(qos *config.QoS) { qos.Target = target })
	default:
		update(m.members(c), c.name, func(member *config.Member) { member.Target = target })
	}
	m.carry("%s.target", c)
}

func (m *maui) takeQoS(c credential, given parameter) {
	names := slices.DeleteFunc(words(strings.TrimRight(given.value, "&^"), ",:"), func(name string) bool { return name == everyone })
	if c.table == "qos" || len(names) == 0 {
		m.skip("it names no QoS that a job could get")
		return
	} else if given.key == "QDEF" && len(names) > 1 || model.CheckText(given.value) != nil {
		m.failf("%s: %q is not the name of a QoS", given.key, given.value)
		return
	}
	for _, name := range names {
		update(&m.policy.QoS, name, func(qos *config.QoS) {
			list := map[string]*[]string{"users": &qos.Users, "groups": &qos.Groups, "accounts": &qos.Accounts, "queues": &qos.Queues}[c.table]
			if c.name == config.Others {
				list = &qos.Users
			}
			*list = include(*list, c.name)
		})
	}
	switch {
	case given.key == "QLIST":
		if m.carry("they may ask for it with -l qos=%s", strings.Join(names, " or ")); strings.TrimRight(given.value, "&^") != given.value {
			m.lack("with & or ^: what a job's other credentials allow stays allowed; an admit hook can refuse it")
		}
		return
	case c.table == "queues":
		update(&m.policy.Queues, c.name, func(queue *config.Queue) { queue.QoS = names[0] })
	default:
		update(m.members(c), c.name, func(member *config.Member) { member.QoS = names[0] })
	}
	m.carry("%s.qos", c)
}

// settleQoS closes a QoS that no list names, as Maui does. Here one without lists would be open to all.
func (m *maui) settleQoS() {
	const nobody = "-*"
	for _, name := range slices.Sorted(maps.Keys(m.policy.QoS)) {
		qos := m.policy.QoS[name]
		named := slices.DeleteFunc(slices.Clone(qos.Users), func(user string) bool { return user == nobody })
		i := slices.IndexFunc(m.all, func(given parameter) bool { return given.name == "QOSCFG" && given.index == name })
		if len(named)+len(qos.Groups)+len(qos.Accounts)+len(qos.Queues) > 0 {
			qos.Users = named
		} else if i >= 0 {
			qos.Users, m.at = []string{nobody}, Spot{File: m.all[i].File, Line: m.all[i].Line, Setting: "QOSCFG[" + name + "]"}
			m.carry("no QLIST or QDEF names it, so nobody may ask for it")
		}
		m.policy.QoS[name] = qos
	}
}

func (m *maui) takeFlags(c credential, given parameter) {
	flags := words(strings.ToUpper(given.value), ",:")
	if len(flags) == 0 {
		m.skip("it sets nothing")
	}
	for _, flag := range flags {
		mark := func(marks *config.Marks) {
			marks.Express, marks.Preemptible = marks.Express || flag == "PREEMPTOR", marks.Preemptible || flag == "PREEMPTEE"
		}
		switch {
		case flag != "PREEMPTOR" && flag != "PREEMPTEE":
			m.lack("there is nothing like %s; an admit hook can set job.exclusive, job.rerunnable or job.qos", flag)
			continue
		case c.table == "queues":
			update(&m.policy.Queues, c.name, func(queue *config.Queue) { mark(&queue.Marks) })
		case c.table == "qos":
			update(&m.policy.QoS, c.name, func(qos *config.QoS) { mark(&qos.Marks) })
		default:
			m.lack("only a class or a QoS can be %s; give them such a QoS with QDEF", flag)
			continue
		}
		m.policy.PreemptOrder = []model.Preemption{cmp.Or(preemptPolicies[m.word("PREEMPTPOLICY")], model.ByRequeuing)}
		m.policy.PreemptMarked, m.policy.PreemptOverSoft = true, false
		m.carry("%s.%s, with preempt_marked_only = true", c, map[string]string{"PREEMPTOR": "express", "PREEMPTEE": "preemptible"}[flag])
	}
}

// limitOn gives what a key counts, which is empty for jobs, and whom it is for within a class.
func limitOn(key string) (counted, per string, known bool) {
	key, per, _ = strings.Cut(key, "PER")
	counted, known = map[string]string{"MAXJOB": "", "MAXPROC": resource.Cores, "MAXNODE": resource.NodeCount, "MAXMEM": resource.Mem}[strings.TrimSuffix(key, "S")]
	return counted, per, known && (per == "" || partyKinds[per] != "")
}

// limitScope is where a limit is set, and for whom. An empty name is each of a kind.
func (m *maui) limitScope(c credential, qualifier string) (targets []object, party model.Party, ok bool) {
	kind, name, _ := strings.Cut(qualifier, ":")
	kind, name = strings.ToUpper(strings.TrimSpace(kind)), strings.TrimSpace(name)
	if name == everyone {
		name = ""
	}
	if c.table == "queues" {
		party = model.Party{Kind: cmp.Or(partyKinds[kind], model.Overall), Name: name}
		return []object{{model.QueueKind, c.name}}, party, kind == "" || partyKinds[kind] != ""
	}
	party = model.Party{Kind: partyKinds[map[string]string{"users": "USER", "groups": "GROUP", "accounts": "ACCOUNT", "qos": "QOS"}[c.table]], Name: strings.TrimPrefix(c.name, config.Others)}
	if kind == "" {
		return []object{theServer}, party, true
	}
	for _, queue := range m.executionQueues() {
		if kind == "CLASS" && (name == "" || name == queue) {
			targets = append(targets, object{model.QueueKind, queue})
		}
	}
	return targets, party, targets != nil
}

func (m *maui) takeLimit(c credential, given parameter) bool {
	counted, per, known := limitOn(given.key)
	if !known {
		return false
	}
	targets, party, ok := m.limitScope(c, cmp.Or(per, given.qualifier))
	if !ok || strings.ContainsAny(party.Name, ",=[]") {
		m.lack("a limit is for one user, group, account or QoS, on the server or in a queue that exists; a before_run hook can count two together")
		return true
	}
	amounts := words(given.value, ",")
	for i, amount := range amounts {
		if _, err := strconv.ParseUint(amount, 10, 31); err != nil && amount != "-1" {
			amounts = nil
			break
		} else if counted == resource.Mem {
			amounts[i] += "mb"
		}
	}
	if len(amounts) != 1 && len(amounts) != 2 {
		m.failf("%s: %q is neither a whole number nor a soft and a hard one, such as 5,10", given.key, given.value)
		return true
	}
	soft, hard := amounts[0], amounts[len(amounts)-1]
	if strings.TrimSuffix(hard, "mb") == "0" || hard[0] == '-' {
		if party.Name == "" {
			m.skip("Maui takes it for no limit")
			return true
		}
		// Only a limit of its own frees a party from that of DEFAULT.
		hard = strconv.Itoa(math.MaxInt32) + pick(counted == resource.Mem, "mb", "")
	}
	if soft[0] == '-' || strings.TrimSuffix(soft, "mb") == "0" {
		soft = hard
	}
	var made []string
	for _, target := range targets {
		made = append(made, m.setLimit(target, party, counted, "", hard))
		// One number is both limits, and so lifts the soft one of DEFAULT too.
		if soft != hard || m.hasSoftLimit(target, party, counted) {
			made = append(made, m.setLimit(target, party, counted, "_soft", soft))
		}
	}
	m.carry("%s", strings.Join(made, ", "))
	return true
}

func (m *maui) hasSoftLimit(target object, party model.Party, counted string) bool {
	limits := m.server.Limits
	if target != theServer {
		limits = m.queues[target.name].Limits
	}
	return slices.ContainsFunc(limits, func(l model.Limit) bool {
		return l.Soft && l.Most.Name == counted && (l.Party == party || l.Party == model.Party{Kind: party.Kind})
	})
}

func (m *maui) setLimit(target object, party model.Party, counted, suffix, amount string) string {
	attribute, name := "max_run"+suffix, cmp.Or(party.Name, "PBS_GENERIC")
	if counted != "" {
		attribute = "max_run_res" + suffix + "." + counted
	}
	if party.Kind == model.Overall {
		name = "PBS_ALL"
	}
	return m.set(target, attribute, model.Add, fmt.Sprintf("[%s:%s=%s]", party.Kind, name, amount))
}

func (m *maui) takeOnClass(queue string, given parameter) bool {
	target := object{model.QueueKind, queue}
	attribute, plain := map[string]string{"DEFAULT.WCLIMIT": "resources_default.walltime", "MAX.WCLIMIT": "resources_max.walltime",
		"MAXNODEPERJOB": "resources_max.nodect", "MAXPROCPERJOB": "resources_max.ncpus", "MAX.NODE": "resources_max.nodect", "MAX.PROC": "resources_max.ncpus"}[given.key]
	switch {
	case plain:
		m.carry("%s", m.set(target, attribute, model.Assign, given.value))
	case given.key == "DEFAULT.FEATURES":
		m.carry("%s", m.set(target, "resources_default.feature", model.Assign, strings.Join(words(given.value, ",:[]"), ":")))
	case given.key == "NODEACCESSPOLICY":
		if access, known := choose(m, given, accessPolicies); known {
			m.carry("%s", m.set(target, "resources_default.naccesspolicy", model.Assign, string(access)))
		}
	case given.key == "HOSTLIST":
		if nodes := m.matchHosts(given.value); nodes != nil {
			m.carry("%s", m.keepQueueTo(queue, "hosts", nodes))
		}
	default:
		return false
	}
	return true
}
