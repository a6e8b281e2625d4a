package simulation

import (
	"purser/core/config"
	"purser/core/model"
	"purser/core/state"
)

// In a third of the seeds, jobs are charged to budgets that are too small, until the admin adds to them.

// badBudget means that an account has overspent, or has been charged or holds another amount than its runs' prices.
const badBudget check = "bad budget"

const (
	runCharged  counter = "run charged to a budget"
	runFree     counter = "lost run not charged"
	runUnfunded counter = "run started without credits"
)

// These are the prices of a millisecond, in millionths of a credit.
const (
	corePrice    = 1000
	gpuPrice     = 3000
	licencePrice = 500
)

var accountOf = map[string]string{"ann": "physics", "ben": "physics", "cat": "art"}

func (w *world) hasBudgets() bool { return w.config.Scheduler.Price != nil }

// chooseBudgetPolicy sets the prices, the accounts and what happens at zero.
func (w *world) chooseBudgetPolicy() {
	const perHour = 3.6
	policy := &w.config.Scheduler
	policy.Price = map[string]float64{
		"ncpus": corePrice * perHour,
		"ngpus": gpuPrice * perHour,
		licence: licencePrice * perHour,
	}
	policy.Users = map[string]config.Member{}
	for user, account := range accountOf {
		policy.Users[user] = config.Member{Account: account}
	}
	if len(policy.PreemptOrder) > 0 && w.oneIn(2) {
		policy.Budgets.AtZero = model.LastAtZero
	}
}

func grantOf(account string, credits model.Credits) state.Command {
	entry := model.BudgetEntry{
		Kind: model.GrantEntry, By: operator, Account: account, Amount: credits * model.OneCredit,
	}
	return state.Command{Op: &state.ChangeBudget{Entry: entry}}
}

// budgetSetUp returns the commands that put the budgets in force.
func (w *world) budgetSetUp() []state.Command {
	billing := state.Command{Op: &state.SetBilling{Billing: w.config.Scheduler.Billing()}}
	return []state.Command{billing, grantOf("physics", 200), grantOf("art", 100)}
}

// topUpBudgets adds credits to the accounts that are low, seldom while faults are injected.
func (w *world) topUpBudgets() {
	const dearestJob = 1000 * model.OneCredit
	for account := range w.consensus.committed.Budgets.Accounts() {
		if account.Balance(0).Available() < dearestJob && (!w.faultsActive() || w.oneIn(4)) {
			grant := grantOf(account.Name, 250)
			w.sendRequest(operator, func(*leadership) (state.Command, error) { return grant, nil }, nil)
		}
	}
}

// pricePerMillisecond works out a run's price from what its job asked for, and from the machines that it has.
func (w *world) pricePerMillisecond(job *model.Job) model.Credits {
	wanted := w.submissionOf(job.Spec).demand
	kept := amounts{}.plus(wanted.each, wanted.pieces)
	if wanted.exclusive {
		kept = amounts{}
		for _, part := range job.NodeResources {
			for _, n := range w.nodes {
				if n.name == part.Node {
					kept = kept.plus(capacityOf(n.hardware), 1)
				}
			}
		}
	}
	return model.Credits(kept.cores*corePrice + kept.gpus*gpuPrice + wanted.licences*licencePrice)
}

// noteStartedRun remembers what a run must hold.
func (w *world) noteStartedRun(job *model.Job) {
	if job.Bill.Unfunded {
		w.count(runUnfunded, "log")
		return
	}
	price := w.pricePerMillisecond(job) * model.Credits(job.Spec.Walltime()*1000)
	w.oracle.held[job.Spec.Account] += price
	w.oracle.holds[job.Run()] = price
}

// noteEndedRun checks a run's price, and remembers that its account must have paid it.
func (w *world) noteEndedRun(job *model.Job) {
	outcome := job.Outcome
	ran := int64(max(job.Ended-job.Started-outcome.SuspendedMillis, 0))
	// A sister's measure does not count for a run that was ended before its first node had reported.
	_, isOnFirstNode := w.consensus.committed.Ledger.Node(job.NodeResources[0].Node).Find(job.Run())
	if outcome.Usage != nil && (outcome.Session != 0 || !isOnFirstNode) {
		ran = outcome.Usage.WallMillis
	}
	if !job.Bill.Unfunded {
		ran = min(ran, job.Spec.Walltime()*1000)
	}
	want := w.pricePerMillisecond(job) * model.Credits(ran)
	switch {
	case outcome.Cause == model.Lost:
		want = 0
		w.count(runFree, "log")
	case outcome.Cause == model.Postponed || outcome.Cause == model.NodeFault:
		want = 0
	case job.Deleted && outcome.Usage == nil:
		// The deletion hides how the run ended, so it may have been free, or shorter.
		want = min(want, job.Price())
	default:
		w.count(runCharged, "log")
	}
	if job.Price() != want {
		w.fail(badBudget, "run %s costs %s, and is charged %s", job.Run(), want, job.Price())
	}
	w.oracle.spent[job.Spec.Account] += want
	w.oracle.held[job.Spec.Account] -= w.oracle.holds[job.Run()]
}

// checkBudgets compares each account with what its runs hold and have cost.
func (w *world) checkBudgets() {
	for account := range w.consensus.committed.Budgets.Accounts() {
		balance := account.Balance(0)
		held := w.oracle.held[account.Name]
		spent := w.oracle.spent[account.Name]
		overspent := balance.Available() < 0 && w.config.Scheduler.Budgets.AtZero != model.LastAtZero
		if balance.Held != held || balance.Spent != spent || overspent {
			w.fail(badBudget, "account %s has %+v, and its runs hold %s and have cost %s",
				account.Name, balance, held, spent)
		}
	}
}

// mayLackCredits reports whether a job's account has less than the job could cost on the largest nodes.
func (r *leadership) mayLackCredits(s *state.State, job *model.Job) bool {
	wanted := r.submissionOf(job.Spec).demand
	each := wanted.each
	if wanted.exclusive {
		each = amounts{cores: 4, gpus: 2}
	}
	price := wanted.pieces*(each.cores*corePrice+each.gpus*gpuPrice) + wanted.licences*licencePrice
	return s.Budgets.Account(job.Spec.Account).Balance(0).Available() < model.Credits(price*job.Spec.Walltime()*1000)
}
