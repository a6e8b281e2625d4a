package model

import (
	"cmp"
	"iter"
	"slices"

	"purser/core/model/resource"
)

// Billing is the part of the site's policy that the state machine needs to price jobs and to charge budgets. The leader
// copies it from [scheduler] into the state. Its lists are sorted by name, and its zero value is the default.
type Billing struct {
	// Rates has the hourly price of each resource that has one. It is empty if only cores do, at one credit.
	Rates []NamedCredits `json:"rates,omitempty"`
	// QueueFactors and QoSFactors multiply the rates. A factor of one is OneCredit, and is left out.
	QueueFactors []NamedCredits `json:"queue_factors,omitempty"`
	QoSFactors   []NamedCredits `json:"qos_factors,omitempty"`
	// Accounts lists the accounts that the policy names.
	Accounts []AccountParent `json:"accounts,omitempty"`
	AtZero   AtZero          `json:"at_zero,omitempty"`
}

// NamedCredits is a rate or a factor, with the name of its resource, queue or QoS.
type NamedCredits struct {
	Name  string  `json:"name"`
	Value Credits `json:"value"`
}

// AccountParent places an account in the tree of accounts.
type AccountParent struct {
	Name   string `json:"name"`
	Parent string `json:"parent,omitempty"`
}

// AtZero says what happens to a job whose budget cannot cover its price. The empty value means WaitAtZero.
type AtZero string

// The values of at_zero. RunAtZero only keeps count, and enforces nothing.
const (
	WaitAtZero   AtZero = "wait"
	RefuseAtZero AtZero = "refuse"
	LastAtZero   AtZero = "last"
	RunAtZero    AtZero = "run"
)

// AllowsOverdraft reports whether a job may start although its budget cannot cover it.
func (z AtZero) AllowsOverdraft() bool { return z == LastAtZero || z == RunAtZero }

// Equal reports whether two policies are the same.
func (b *Billing) Equal(other *Billing) bool {
	return slices.Equal(b.Rates, other.Rates) &&
		slices.Equal(b.QueueFactors, other.QueueFactors) &&
		slices.Equal(b.QoSFactors, other.QoSFactors) &&
		slices.Equal(b.Accounts, other.Accounts) &&
		b.AtZero == other.AtZero
}

// RatesFor returns the rates of a job in its queue and with its QoS.
func (b *Billing) RatesFor(spec *Spec, catalog resource.Catalog) Rates {
	queueFactor := factorOf(b.QueueFactors, spec.Queue)
	qosFactor := factorOf(b.QoSFactors, spec.QoS())
	factor := queueFactor.Times(int64(qosFactor), int64(OneCredit))
	base := b.Rates
	if len(base) == 0 {
		if factor == OneCredit {
			return nil
		}
		base = []NamedCredits{{resource.Cores, OneCredit}}
	}
	rates := make(Rates, len(base))
	for i, rate := range base {
		definition := catalog.Definition(rate.Name)
		rates[i] = Rate{
			// The names of resources ignore case, but a job's amounts have the spelling of the definition.
			Resource: cmp.Or(definition.Name, rate.Name),
			PerHour:  rate.Value.Times(int64(factor), int64(OneCredit)),
			Unit:     definition.Type.PricedUnit(),
		}
	}
	return rates
}

func factorOf(factors []NamedCredits, name string) Credits {
	byName := func(factor NamedCredits, name string) int { return cmp.Compare(factor.Name, name) }
	if i, found := slices.BinarySearchFunc(factors, name, byName); found {
		return factors[i].Value
	}
	return OneCredit
}

// ParentOf returns an account's parent, which may be empty. listed is false if the policy does not name the account.
func (b *Billing) ParentOf(account string) (parent string, listed bool) {
	byName := func(a AccountParent, name string) int { return cmp.Compare(a.Name, name) }
	i, listed := slices.BinarySearchFunc(b.Accounts, account, byName)
	if !listed {
		return "", false
	}
	return b.Accounts[i].Parent, true
}

// Upwards iterates over an account, its parent, and so on to the top of the tree.
func (b *Billing) Upwards(account string) iter.Seq[string] {
	return func(yield func(string) bool) {
		// The policy has no cycle. The bound only keeps a damaged one from hanging the state machine.
		for range len(b.Accounts) + 1 {
			if account == "" || !yield(account) {
				return
			}
			account, _ = b.ParentOf(account)
		}
	}
}

// IsWithin reports whether an account is another one, or is below it.
func (b *Billing) IsWithin(account, ancestor string) bool {
	for name := range b.Upwards(account) {
		if name == ancestor {
			return true
		}
	}
	return false
}

// Bill has the terms on which a run or a user's reservation is priced and charged. They are fixed when it starts, so a
// change of the policy does not affect it.
type Bill struct {
	Rates Rates `json:"rates,omitempty"`
	// Payer is the account whose budget is charged. It is empty if none is.
	Payer string `json:"payer,omitempty"`
	// MaxSeconds, if set, is the time whose price the budget holds. The run is charged for longer only if it is slow
	// to stop.
	MaxSeconds int64 `json:"max_seconds,omitempty"`
	// Unfunded is true if the budget could not cover the run, and so holds nothing for it.
	Unfunded bool `json:"unfunded,omitempty"`
	// Waived is true if the run is free, because it was ended by force while one of its nodes was down.
	Waived bool `json:"waived,omitempty"`
	// Price is set when the run, or a window of the reservation, has ended.
	Price Credits `json:"price,omitempty"`
}

// RatesOrDefault returns the rates of a bill that may be nil.
func (b *Bill) RatesOrDefault() Rates {
	if b == nil {
		return nil
	}
	return b.Rates
}

// HasPayer reports whether a bill, which may be nil, is charged to a budget.
func (b *Bill) HasPayer() bool { return b != nil && b.Payer != "" }

// Price returns the price of the job's last run. It is zero until that run has ended.
func (j *Job) Price() Credits {
	switch {
	case j.Started == 0 || j.Outcome == nil || j.Phase != PhaseDone:
		return 0
	case j.Bill != nil:
		return j.Bill.Price
	}
	return j.PriceOfRun(j.Ended)
}

// PriceOfRun computes the price of a run that has its outcome, and has ended at the given time. The price is for all
// that the run kept from others, for as long as it was not suspended. A run that was lost with its node, or that never
// got to its script, is free.
func (j *Job) PriceOfRun(ended Time) Credits {
	if cause := j.Outcome.Cause; cause == Lost || cause == Postponed || cause == NodeFault {
		return 0
	}
	if j.Bill != nil && j.Bill.Waived {
		return 0
	}
	// The node's own measure is better, because the head learns of an end late if it was down.
	millis := int64(ended - j.Started - j.Outcome.SuspendedMillis)
	if usage := j.Outcome.Usage; usage != nil {
		millis = usage.WallMillis
	}
	if j.Bill != nil && j.Bill.MaxSeconds > 0 {
		millis = min(millis, j.Bill.MaxSeconds*1000)
	}
	millis += WithDefault(Usage{}, j.Outcome.Usage).StopMillis
	rates := j.Bill.RatesOrDefault()
	price := rates.Hourly(j.Spec.OccupiedTotals(j.NodeResources).Amounts).Over(millis)
	for _, part := range j.NodeResources {
		// Until then another job paid for the node.
		if part.WholeNodeSince != 0 {
			price -= rates.Hourly(*part.WholeNode).Over(min(int64(part.WholeNodeSince-j.Started), millis))
		}
	}
	return max(price, 0)
}

// Quote is what a job would cost if it ran for its whole walltime. An array's quote is for one subjob.
type Quote struct {
	Hourly Credits `json:"hourly"`
	// Seconds is the job's walltime, or zero if it has none.
	Seconds int64 `json:"seconds,omitempty"`
	// Payer is the account whose budget would be charged, if any, and Available is its balance.
	Payer     string  `json:"payer,omitempty"`
	Available Credits `json:"available,omitempty"`
	// SiteCharges is true if the job has other rates than the default ones, or the site has budgets.
	SiteCharges bool `json:"site_charges,omitempty"`
	// Ahead is what the jobs that are ahead in the queue need of the balance. Available leaves it out.
	Ahead Credits `json:"ahead,omitempty"`
}

// Price returns the price of the whole walltime.
func (q Quote) Price() Credits { return q.Hourly.OverSeconds(q.Seconds) }

// IsCovered reports whether the balance covers the price. It cannot cover a job that has no walltime.
func (q Quote) IsCovered() bool { return q.Hourly == 0 || q.Seconds > 0 && q.Price() <= q.Available }
