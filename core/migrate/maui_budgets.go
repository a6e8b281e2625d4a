package migrate

import (
	"maps"
	"slices"
	"strings"

	"purser/core/config"
	"purser/core/model"
)

// This file imports default accounts, their members, and what maps to [scheduler.budgets]. The balances are in the
// allocation manager's database, which the import does not read.

// importAccountKey imports a key of a credential that is about accounts. It returns false for any other.
func (m *mauiImporter) importAccountKey(c credential, param parameter) bool {
	isOfAccount := c.table == "accounts" && c.name != config.Others && matchesAny("MEMBERULIST MANAGERS", param.key)
	if !isOfAccount && param.key != "ADEF" && param.key != "ALIST" {
		return false
	}
	names, ok := m.nameList(param)
	switch {
	case !ok:
	case len(names) == 0:
		m.notNeeded("This has no effect, because it names nothing.")
	case param.key == "MANAGERS":
		updateEntry(&m.policy.Accounts, c.name, func(a *config.Member) { a.Leaders = names })
		m.carried("Sets %s.leaders, who may see its statement and transfer its credits.", c)
	case param.key == "MEMBERULIST":
		m.addMembers(c.name, names...)
		m.carried("Sets %s.users. Only the users listed there may use the account.", c)
	case c.table != "users":
		m.unsupported("In Purser, only a user has a default account or is a member of one. " +
			"Put this key on a USERCFG line for each user and import again, or set job.account in an admit hook.")
	case param.key == "ADEF":
		m.importDefaultAccount(c.name, param)
	default:
		for _, account := range names {
			m.addMembers(account, c.name)
		}
		m.carried("Adds %s to the users of %s. Only the users listed there may use such an account. "+
			"An account that lists no users stays open to all.",
			pick(c.name == config.Others, "everyone", c.name), strings.Join(names, " and "))
	}
	return true
}

// nameList returns the users or accounts that a parameter lists. If one is not a plain name, the parameter fails.
func (m *mauiImporter) nameList(param parameter) (names []string, ok bool) {
	names = splitList(strings.TrimRight(param.value, "&^"), ",:")
	for _, name := range names {
		// In Purser's lists, these characters make an entry a pattern or a refusal.
		if model.CheckText(name) != nil || strings.Contains(name, "*") || strings.ContainsAny(name[:1], "+-") {
			m.failf("%q is not the name of an account or a user", name)
			return nil, false
		}
	}
	return names, true
}

func (m *mauiImporter) addMembers(account string, users ...string) {
	for _, user := range users {
		updateEntry(&m.policy.Accounts, account, func(a *config.Member) { a.Users = appendUnique(a.Users, user) })
	}
}

// importDefaultAccount imports ADEF or DEFAULTACCOUNT.
func (m *mauiImporter) importDefaultAccount(user string, param parameter) {
	names, ok := m.nameList(param)
	if !ok {
		return
	}
	if len(names) != 1 {
		m.failf("%q is not the name of one account", param.value)
		return
	}
	updateEntry(&m.policy.Users, user, func(member *config.Member) { member.Account = names[0] })
	// Once purser.toml lists any account, only those that it lists can get a grant.
	updateEntry(&m.policy.Accounts, names[0], func(*config.Member) {})
	m.defaultAccounts[user] = names[0]
	m.carried("Sets users.%s.account = %q, the account of jobs that name none.", user, names[0])
}

// admitToDefaultAccounts makes each user a member of their default account, unless that is open to all.
func (m *mauiImporter) admitToDefaultAccounts() {
	for _, user := range slices.Sorted(maps.Keys(m.defaultAccounts)) {
		if account := m.defaultAccounts[user]; len(m.policy.Accounts[account].Users) > 0 {
			m.addMembers(account, user)
		}
	}
}

// importAllocationManager imports a key of AMCFG, or one of the older parameters whose names begin with BANK.
func (m *mauiImporter) importAllocationManager(param parameter) {
	key := param.key
	if param.name != "AMCFG" {
		key = strings.TrimPrefix(param.name, "BANK")
	}
	value := strings.ToUpper(param.value)
	switch {
	case !m.hasAllocationManager():
		m.notNeeded("The file turns on no allocation manager. For budgets, use purser budget grant.")
	case param.namesAllocationManager():
		m.unsupported("The allocation manager kept the balances, which the import cannot read. " +
			"Purser has its own budgets. Jobs run free until you enter the balances with purser budget grant.")
	case key == "JFACTION":
		actions := map[string]model.AtZero{
			"CANCEL": model.RefuseAtZero, "DEFER": model.WaitAtZero, "NONE": model.WaitAtZero,
		}
		if atZero, known := choose(m, param, actions); known {
			m.policy.Budgets.AtZero = atZero
			m.carried("Sets budgets.at_zero = %q.", atZero)
		}
	case key == "CHARGEPOLICY" && value == "DEBITALLWC":
		m.carried("Purser too charges every job for its cores and its run time. By default a core-hour costs 1 credit.")
	case key == "CHARGEPOLICY":
		m.unsupported("Purser charges for what a job keeps from others, and charges a job that fails too. " +
			"Set rates in [scheduler.price], and give credits back with purser budget refund.")
	case key == "FALLBACKACCOUNT":
		m.unsupported("This paid for the jobs whose own account was empty. Purser has no such account. " +
			`To run such jobs after all others, set at_zero = "last" in [scheduler.budgets].`)
	default:
		m.notNeeded("This configured the link to the allocation manager. Purser's budgets are built into the head.")
	}
}

func (m *mauiImporter) hasAllocationManager() bool {
	return slices.ContainsFunc(m.params, parameter.namesAllocationManager)
}

// isAboutAllocationManager reports whether a parameter is AMCFG, or one of its older forms.
func (param parameter) isAboutAllocationManager() bool {
	return param.name == "AMCFG" || strings.HasPrefix(param.name, "BANK")
}

// namesAllocationManager reports whether a parameter turns an allocation manager on. The file that Maui ships has
// TYPE=NONE.
func (param parameter) namesAllocationManager() bool {
	isLink := param.name == "AMCFG" && matchesAny("TYPE SERVER", param.key) || param.name == "BANKTYPE"
	return isLink && !strings.Contains(strings.ToUpper(param.value), "NONE")
}
