package migrate

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"purser/core/config"
	"purser/core/model"
)

// credentialKinds maps each of Maui's kinds of credential to its table under [scheduler].
var credentialKinds = map[string]string{
	"USERCFG":    "users",
	"GROUPCFG":   "groups",
	"ACCOUNTCFG": "accounts",
	"QOSCFG":     "qos",
	"CLASSCFG":   "queues",
	"SYSCFG":     "system",
}

// credential is Maui's word for the user, group, account, QoS or class (queue) that a parameter is about. table is
// a value of credentialKinds.
type credential struct{ table, name string }

func (c credential) String() string { return c.table + "." + c.name }

// importCredential imports one key of USERCFG, GROUPCFG, ACCOUNTCFG, QOSCFG, CLASSCFG or SYSCFG.
func (m *mauiImporter) importCredential(param parameter) {
	c := credential{credentialKinds[param.name], param.index}
	switch {
	case c.table == "queues" && c.name != mauiDefault && !slices.Contains(m.executionQueues(), c.name):
		m.current.restricts = false // No job can be in it.
		m.unsupported("There is no execution queue %s. Create it, or add the server's dump with --qmgr, and "+
			"import again.", c.name)
	case c.table == "queues" && c.name == mauiDefault:
		for _, queue := range m.executionQueues() {
			own := param.parameterID
			own.index = queue
			if _, hasOwn := m.last[own]; !hasOwn {
				m.importCredentialKey(credential{"queues", queue}, param)
			}
		}
		if len(m.Items) == 0 || m.Items[len(m.Items)-1].Source != param.Source {
			m.notNeeded("This default has no effect, because every queue has its own value.")
		}
	case c.table == "system":
		m.importSystem(param)
	case c.table == "qos" && c.name == mauiDefault:
		m.unsupported("This applied to jobs that requested no QoS. In Purser, such jobs have no QoS. " +
			"Give the QoS a name, make it the default with USERCFG[DEFAULT] QDEF=NAME, and import again.")
	default:
		if c.name == mauiDefault {
			c.name = config.Others
		}
		m.importCredentialKey(c, param)
	}
}

func (m *mauiImporter) importSystem(param parameter) {
	switch param.key {
	case "QLIST", "QDEF":
		m.importCredentialKey(credential{"users", config.Others}, param)
	case "PLIST":
		m.carried("Each queue may use only these partitions and the ones in its own PLIST.")
	default:
		m.unsupported("The import reads only QLIST, QDEF and PLIST from SYSCFG. " +
			"Move this key to CLASSCFG, USERCFG[DEFAULT] or GROUPCFG[DEFAULT], and import again.")
	}
}

// members returns the policy's map of users, groups or accounts. It returns nil for a QoS or a queue.
func (m *mauiImporter) members(c credential) *map[string]config.Member {
	switch c.table {
	case "users":
		return &m.policy.Users
	case "groups":
		return &m.policy.Groups
	case "accounts":
		return &m.policy.Accounts
	}
	return nil
}

// accessListOf returns the list of a QoS that a credential goes into, to be allowed to use it. The default entry of any
// kind of credential goes among the users.
func accessListOf(qos *config.QoS, c credential) *[]string {
	switch {
	case c.name == config.Others || c.table == "users":
		return &qos.Users
	case c.table == "groups":
		return &qos.Groups
	case c.table == "accounts":
		return &qos.Accounts
	}
	return &qos.Queues
}

func (m *mauiImporter) importCredentialKey(c credential, param parameter) {
	if c.table == "qos" {
		updateEntry(&m.policy.QoS, c.name, func(*config.QoS) {})
	}
	switch param.key {
	case "":
		m.notNeeded("This line sets nothing.")
	case "PRIORITY":
		m.importPriority(c, param)
	case "FSTARGET":
		m.importTarget(c, param)
	case "QLIST", "QDEF":
		m.importQoS(c, param)
	case "FLAGS", "JOBFLAGS", "QFLAGS":
		m.importFlags(c, param)
	case "PLIST", "PDEF":
		m.importPartitionList(c, param)
	default:
		known := m.importLimit(c, param) || m.importSchedulerLimit(c, param) || m.importAccountKey(c, param) ||
			c.table == "queues" && m.importClassKey(c.name, param) || m.applyRules(credentialRules, param.key)
		if !known {
			m.unsupported("The import does not know this key of %s. Check its spelling. "+
				"An admit or priority hook may be able to do the same.",
				param.name)
		}
	}
}

func (m *mauiImporter) importPriority(c credential, param parameter) {
	priority := m.number(param)
	switch c.table {
	case "queues":
		value := strconv.FormatFloat(priority, 'f', 0, 64)
		m.carried("Sets %s.", m.set(object{model.QueueKind, c.name}, "Priority", model.Assign, value))
		return
	case "qos":
		updateEntry(&m.policy.QoS, c.name, func(qos *config.QoS) { qos.Priority = priority })
	default:
		updateEntry(m.members(c), c.name, func(member *config.Member) { member.Priority = priority })
	}
	m.carried("Sets %s.priority.", c)
}

func (m *mauiImporter) importTarget(c credential, param parameter) {
	var target config.Target
	if strings.HasSuffix(param.value, "^") || strings.HasSuffix(param.value, "%") {
		m.unsupported("Purser has no fair share target with ^ or %%. " +
			"Its targets change priorities, and never stop a job. " +
			"End the target with - to make it a ceiling, or set MAXPROC for a hard limit.")
		return
	}
	if err := target.UnmarshalText([]byte(param.value)); err != nil {
		m.failf("FSTARGET: %v", err)
		return
	}
	switch c.table {
	case "queues":
		updateEntry(&m.policy.Queues, c.name, func(queue *config.Queue) { queue.Target = target })
	case "qos":
		updateEntry(&m.policy.QoS, c.name, func(qos *config.QoS) { qos.Target = target })
	default:
		updateEntry(m.members(c), c.name, func(member *config.Member) { member.Target = target })
	}
	m.carried("Sets %s.target.", c)
}

// importQoS imports QLIST, which lets a credential use a QoS, or QDEF, which also makes that its default.
func (m *mauiImporter) importQoS(c credential, param parameter) {
	names := splitList(strings.TrimRight(param.value, "&^"), ",:")
	names = slices.DeleteFunc(names, func(name string) bool { return name == mauiDefault })
	if c.table == "qos" || len(names) == 0 {
		m.notNeeded("This has no effect, because it names no QoS that a job could get.")
		return
	}
	if param.key == "QDEF" && len(names) > 1 || model.CheckText(param.value) != nil {
		m.failf("%s: %q is not the name of a QoS", param.key, param.value)
		return
	}
	for _, name := range names {
		updateEntry(&m.policy.QoS, name, func(qos *config.QoS) {
			list := accessListOf(qos, c)
			*list = appendUnique(*list, c.name)
		})
	}
	switch {
	case param.key == "QLIST":
		m.carried("Their jobs may request -l qos=%s.", strings.Join(names, " or "))
		if strings.TrimRight(param.value, "&^") != param.value {
			m.unsupported("The & or ^ made this list override the job's other QoS lists. " +
				"Purser allows a QoS if any list allows it. An admit hook can reject the other QoS values.")
		}
		return
	case c.table == "queues":
		updateEntry(&m.policy.Queues, c.name, func(queue *config.Queue) { queue.QoS = names[0] })
	default:
		updateEntry(m.members(c), c.name, func(member *config.Member) { member.QoS = names[0] })
	}
	m.carried("Sets %s.qos, the QoS of jobs that request none.", c)
}

// closeUnlistedQoS denies everyone a QoS that no QLIST or QDEF names, as Maui does. In Purser, a QoS without access
// lists is open to all.
func (m *mauiImporter) closeUnlistedQoS() {
	const nobody = "-*"
	for _, name := range slices.Sorted(maps.Keys(m.policy.QoS)) {
		qos := m.policy.QoS[name]
		named := slices.DeleteFunc(slices.Clone(qos.Users), func(user string) bool { return user == nobody })
		i := slices.IndexFunc(m.params, func(p parameter) bool { return p.name == "QOSCFG" && p.index == name })
		if len(named)+len(qos.Groups)+len(qos.Accounts)+len(qos.Queues) > 0 {
			qos.Users = named
		} else if i >= 0 {
			qos.Users = []string{nobody}
			m.current = Source{File: m.params[i].File, Line: m.params[i].Line, Setting: "QOSCFG[" + name + "]"}
			m.carried("As in Maui, nobody may request this QoS, because no QLIST or QDEF names it.")
		}
		m.policy.QoS[name] = qos
	}
}

func (m *mauiImporter) importFlags(c credential, param parameter) {
	flags := splitList(strings.ToUpper(param.value), ",:")
	if len(flags) == 0 {
		m.notNeeded("This line sets nothing.")
	}
	for _, flag := range flags {
		mark := func(marks *config.PreemptFlags) {
			marks.Express = marks.Express || flag == "PREEMPTOR"
			marks.Preemptible = marks.Preemptible || flag == "PREEMPTEE"
		}
		switch {
		case flag != "PREEMPTOR" && flag != "PREEMPTEE":
			m.unsupported("Purser has no equivalent of the flag %s. An admit hook can set job.exclusive, "+
				"job.rerunnable or job.qos.",
				flag)
			continue
		case c.table == "queues":
			updateEntry(&m.policy.Queues, c.name, func(queue *config.Queue) { mark(&queue.PreemptFlags) })
		case c.table == "qos":
			updateEntry(&m.policy.QoS, c.name, func(qos *config.QoS) { mark(&qos.PreemptFlags) })
		default:
			m.unsupported("In Purser, only a queue or a QoS can be %s. "+
				"Put the flag on a QoS, assign that QoS with QDEF, and import again.", flag)
			continue
		}
		method := cmp.Or(preemptPolicies[m.lastUpper("PREEMPTPOLICY")], model.ByRequeuing)
		m.policy.PreemptOrder = []model.Preemption{method}
		m.policy.PreemptMarked = true
		m.policy.PreemptOverSoft = false
		m.carried("Sets %s.%s = true and preempt_marked_only = true.",
			c, pick(flag == "PREEMPTOR", "express", "preemptible"))
	}
}

// classAttributes maps the keys of CLASSCFG whose values need no conversion to the attributes of a queue.
var classAttributes = map[string]string{
	"DEFAULT.WCLIMIT": "resources_default.walltime",
	"MAX.WCLIMIT":     "resources_max.walltime",
	"MAXNODEPERJOB":   "resources_max.nodect",
	"MAXPROCPERJOB":   "resources_max.ncpus",
	"MAX.NODE":        "resources_max.nodect",
	"MAX.PROC":        "resources_max.ncpus",
}

// importClassKey imports a key that only CLASSCFG has. It returns false for any other.
func (m *mauiImporter) importClassKey(queue string, param parameter) bool {
	target := object{model.QueueKind, queue}
	attribute, isDirect := classAttributes[param.key]
	switch {
	case isDirect:
		m.carried("Sets %s.", m.set(target, attribute, model.Assign, param.value))
	case param.key == "DEFAULT.FEATURES":
		features := strings.Join(splitList(param.value, ",:[]"), ":")
		m.carried("Sets %s.", m.set(target, "resources_default.feature", model.Assign, features))
	case param.key == "NODEACCESSPOLICY":
		if access, known := choose(m, param, accessPolicies); known {
			m.carried("Sets %s.", m.set(target, "resources_default.naccesspolicy", model.Assign, string(access)))
		}
	case param.key == "HOSTLIST":
		if nodes := m.matchHosts(param.value); nodes != nil {
			m.carried("Sets %s.", m.restrictQueueTo(queue, "hosts", nodes))
		}
	default:
		return false
	}
	return true
}
