package httpapi

import (
	"fmt"
	"slices"

	"purser/core/api"
	"purser/core/config"
	"purser/core/model"
	"purser/core/platform/hint"
	"purser/core/state"
	"purser/core/store/raftlog"
)

const maxReasonLength = 500

func (s *Server) grantCredits(who caller, req *api.GrantRequest) (api.BudgetChange, error) {
	if !who.manager {
		return api.BudgetChange{}, who.forbid("grant credits")
	}
	amount, err := creditsOf(req.Amount)
	if err != nil {
		return api.BudgetChange{}, err
	}
	if err := s.checkRecipient(req.Account); err != nil {
		return api.BudgetChange{}, err
	}
	wasEnforced := s.Store.View().EnforcesBudgets()
	change, err := s.changeBudget(who, nil, model.BudgetEntry{
		Kind:    model.GrantEntry,
		Account: req.Account,
		Amount:  amount,
		Period:  model.Period{From: req.From, Until: req.Until},
		Reason:  req.Reason,
	})
	if err != nil {
		return change, err
	}
	if !wasEnforced && s.Store.View().EnforcesBudgets() {
		change.Notes = append(change.Notes,
			"Budgets are now in force: every job needs an account that has a budget.")
	}
	if s.Config.Get().Scheduler.MaySpend(model.Identity{}, req.Account) {
		change.Notes = append(change.Notes, fmt.Sprintf(
			"Any user may spend these credits. To change that, list users in [scheduler.accounts.%s].", req.Account))
	}
	return change, nil
}

func (s *Server) transferCredits(who caller, req *api.TransferRequest) (api.BudgetChange, error) {
	leadsBoth := s.leads(who, req.From) && s.leads(who, req.To)
	if !who.manager && !leadsBoth {
		return api.BudgetChange{}, who.forbid("transfer credits, except between accounts that it leads")
	}
	amount, err := creditsOf(req.Amount)
	if err != nil {
		return api.BudgetChange{}, err
	}
	if err := s.checkRecipient(req.To); err != nil {
		return api.BudgetChange{}, err
	}
	if view := s.Store.View(); view.Budgets.Account(req.From) == nil {
		return api.BudgetChange{}, model.Errorf(model.BadValue, "account %q has no budget of its own", req.From)
	}
	entry := model.BudgetEntry{
		Kind:    model.TransferEntry,
		Account: req.From,
		To:      req.To,
		Amount:  amount,
		Reason:  req.Reason,
	}
	return s.changeBudget(who, nil, entry)
}

func (s *Server) revokeGrant(who caller, req *api.RevokeGrantRequest) (api.BudgetChange, error) {
	if !who.manager {
		return api.BudgetChange{}, who.forbid("revoke a grant")
	}
	return s.changeBudget(who, nil, model.BudgetEntry{Kind: model.RevokeEntry, Grant: req.Grant, Reason: req.Reason})
}

func (s *Server) refundJob(who caller, req *api.RefundRequest) (api.BudgetChange, error) {
	if !who.manager {
		return api.BudgetChange{}, who.forbid("refund a job")
	}
	return s.changeBudget(who, &req.Job, model.BudgetEntry{Kind: model.RefundEntry, Reason: req.Reason})
}

// creditsOf converts an amount from a request.
func creditsOf(amount float64) (model.Credits, error) {
	if inRange := amount > 0 && amount <= model.MaxCredits.Float(); !inRange {
		return 0, model.Errorf(model.BadValue, "the amount must be above 0, and at most %s credits", model.MaxCredits)
	}
	return model.CreditsOf(amount), nil
}

// checkRecipient refuses to give credits to an account whose name is probably a mistake. A site that lists its accounts
// must list this one too.
func (s *Server) checkRecipient(name string) error {
	const longest = 256
	if name == "" || name == config.Others || len(name) > longest || model.OneLine(name) != name {
		return model.Errorf(model.BadValue, "%.80q cannot be the name of an account", name)
	}
	view := s.Store.View()
	accounts := s.Config.Get().Scheduler.Accounts
	_, listed := accounts[name]
	_, othersAllowed := accounts[config.Others]
	if listed || othersAllowed || len(accounts) == 0 || view.Budgets.Account(name) != nil {
		return nil
	}
	known := make([]string, len(view.Billing.Accounts))
	for i, account := range view.Billing.Accounts {
		known[i] = account.Name
	}
	return model.Errorf(model.BadValue,
		"account %q is not among the [scheduler.accounts] of purser.toml%s", name, hint.DidYouMean(name, known))
}

// changeBudget commits an entry in the caller's name, and describes the result. refunded is nil except for a refund.
func (s *Server) changeBudget(who caller, refunded *model.JobRef, entry model.BudgetEntry) (api.BudgetChange, error) {
	if len(entry.Reason) > maxReasonLength {
		return api.BudgetChange{}, model.Errorf(model.TooLarge, "the reason may have at most %d bytes", maxReasonLength)
	}
	entry.By = who.String()
	entry.Reason = model.OneLine(entry.Reason)
	result, err := s.Commit.CommitWithRetry(who.key, func(view *raftlog.View) (state.Command, model.Blobs, error) {
		op := &state.ChangeBudget{Entry: entry}
		if refunded == nil {
			return state.Command{Op: op}, nil, nil
		}
		var err error
		op.Refund, err = s.findRefund(view, *refunded)
		return state.Command{Op: op}, nil, err
	})
	if err != nil {
		return api.BudgetChange{}, err
	}
	change := s.describeBudgetChange(result.BudgetEntries)
	for _, made := range change.Entries {
		s.Log.Info("budget changed", "kind", made.Kind, "account", made.Account, "amount", made.Amount, "by", made.By)
	}
	return change, nil
}

func (s *Server) findRefund(view *raftlog.View, job model.JobRef) (*state.Refund, error) {
	if job.Server != "" && !model.SameHost(job.Server, view.Server.Name) {
		return nil, model.Errorf(model.UnknownJob, "this server is %s, not %q", view.Server.Name, job.Server)
	}
	// The history must first get the charges of the runs that have just ended.
	if err := s.Accounting.Write(); err != nil {
		return nil, err
	}
	return s.budgetReader(view).Refund(job.ID)
}

func (s *Server) describeBudgetChange(numbers []int64) api.BudgetChange {
	view := s.Store.View()
	var change api.BudgetChange
	var accounts []string
	for _, number := range numbers {
		entry := view.Budgets.Entry(number)
		change.Entries = append(change.Entries, api.NewBudgetEntry(entry))
		accounts = append(accounts, entry.Account)
		if entry.To != "" {
			accounts = append(accounts, entry.To)
		}
	}
	for _, name := range slices.Compact(accounts) {
		change.Balances = append(change.Balances, s.budgetReader(view).Balance(name))
	}
	return change
}
