package config

import (
	"maps"
	"slices"

	"purser/core/model"
	"purser/core/model/resource"
)

const (
	maxRate        = 1e6
	maxPriceFactor = 1000
)

// Budgets is the [scheduler.budgets] table.
type Budgets struct {
	AtZero model.AtZero `toml:"at_zero"`
}

// Billing returns what the state machine must know of the prices and the accounts.
func (s *Scheduler) Billing() model.Billing {
	billing := model.Billing{
		Rates:        s.rates(),
		QueueFactors: priceFactors(s.Queues, func(queue Queue) *float64 { return queue.PriceFactor }),
		QoSFactors:   priceFactors(s.QoS, func(qos QoS) *float64 { return qos.PriceFactor }),
	}
	for _, name := range slices.Sorted(maps.Keys(s.Accounts)) {
		if name != Others {
			account := model.AccountParent{Name: name, Parent: s.Accounts[name].Parent}
			billing.Accounts = append(billing.Accounts, account)
		}
	}
	if s.Budgets.AtZero != model.WaitAtZero {
		billing.AtZero = s.Budgets.AtZero
	}
	return billing
}

// rates returns the rates of [scheduler.price], in which cores cost one credit unless it says otherwise.
func (s *Scheduler) rates() (rates []model.NamedCredits) {
	prices := map[string]float64{resource.Cores: 1}
	maps.Copy(prices, s.Price)
	if len(prices) == 1 && prices[resource.Cores] == 1 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(prices)) {
		rates = append(rates, model.NamedCredits{Name: name, Value: model.CreditsOf(prices[name])})
	}
	return rates
}

func priceFactors[T any](tables map[string]T, factorOf func(T) *float64) (factors []model.NamedCredits) {
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		if factor := model.WithDefault(1, factorOf(tables[name])); factor != 1 {
			factors = append(factors, model.NamedCredits{Name: name, Value: model.CreditsOf(factor)})
		}
	}
	return factors
}

// DefaultAccount returns the account of a user's jobs that name none. It may be empty.
func (s *Scheduler) DefaultAccount(user string) string {
	if own := s.Users[user].Account; own != "" {
		return own
	}
	return s.Users[Others].Account
}

// AccountsUpwards lists the tables of an account, of its parent, and so on to the top of the tree.
func (s *Scheduler) AccountsUpwards(name string) (accounts []Member) {
	for name != "" && name != Others && len(accounts) <= len(s.Accounts) {
		account, listed := s.Accounts[name]
		if !listed {
			break
		}
		accounts = append(accounts, account)
		name = account.Parent
	}
	return accounts
}

// Leads reports whether someone is a leader of an account, or of one above it.
func (s *Scheduler) Leads(who model.Identity, account string) bool {
	return slices.ContainsFunc(s.AccountsUpwards(account), func(a Member) bool {
		return who.IsAllowedBy(a.Leaders)
	})
}

// MaySpend reports whether someone may charge jobs to an account's budget. Its members and its leaders may. An account
// that lists no users has those of the nearest account above it that does. If there is none, it is open to all.
func (s *Scheduler) MaySpend(who model.Identity, account string) bool {
	for _, a := range s.AccountsUpwards(account) {
		if len(a.Users) > 0 {
			return who.IsAllowedBy(a.Users) || s.Leads(who, account)
		}
	}
	return true
}

// billingRules checks the prices, the budgets, and the keys of users and accounts that concern them.
func (s *Scheduler) billingRules() []rule {
	atZero := s.Budgets.AtZero
	choices := []model.AtZero{model.WaitAtZero, model.RefuseAtZero, model.LastAtZero, model.RunAtZero}
	rules := []rule{
		{"scheduler.budgets.at_zero", slices.Contains(choices, atZero), `"wait", "refuse", "last" or "run"`},
		{"scheduler.budgets.at_zero", atZero != model.LastAtZero || len(s.PreemptOrder) > 0,
			`other than "last" unless preempt_order says how to preempt such jobs`},
	}
	for name, rate := range s.Price {
		key := keyOf("scheduler", "price", name)
		rules = append(rules,
			rule{key, rate >= 0 && rate <= maxRate, "from 0 to 1e6"},
			rule{key, resource.MayBePriced(name),
				"left out: ncpus, ngpus, mem, nodect and the site's own counted resources can have a price"})
	}
	checkFactor := func(table, name string, factor *float64) {
		n := model.WithDefault(1, factor)
		key := keyOf("scheduler", table, name, "price_factor")
		rules = append(rules, rule{key, n >= 0 && n <= maxPriceFactor, "from 0 to 1000"})
	}
	for name, queue := range s.Queues {
		checkFactor("queues", name, queue.PriceFactor)
	}
	for name, qos := range s.QoS {
		checkFactor("qos", name, qos.PriceFactor)
	}
	return rules
}
