package httpapi

import (
	"slices"
	"time"

	"purser/core/api"
	"purser/core/head/budgets"
	"purser/core/model"
	"purser/core/platform/hint"
	"purser/core/store/raftlog"
)

func (s *Server) budgetReader(view *raftlog.View) budgets.Reader {
	return budgets.Reader{State: view.State, History: s.History, Now: model.At(time.Now())}
}

// accountIdentity returns what the lists of an account's users and leaders are compared with.
func (s *Server) accountIdentity(who caller) model.Identity {
	return s.Users.Identity(who.user, "", who.host)
}

// maySeeBalance reports whether the caller is an operator, or may charge jobs to an account.
func (s *Server) maySeeBalance(who caller, account string) bool {
	return who.operator || !who.hostRoot && s.Config.Get().Scheduler.MaySpend(s.accountIdentity(who), account)
}

// maySeeBudgetOf reports whether the caller may be told the balance from which a job is paid.
func (s *Server) maySeeBudgetOf(who caller, job *model.Job) bool {
	return who.owns(job) || s.maySeeBalance(who, job.Spec.Account)
}

// waitsForBudget is the reason for callers who may not see the balance.
var waitsForBudget = model.Reason{Kind: model.NoBudget, Text: "the job's account has too few credits"}

// hideBalance removes from an explanation all that tells the balance of the job's account.
func hideBalance(why *model.Explanation) {
	if quote := why.Quote; quote != nil {
		why.Quote = &model.Quote{Hourly: quote.Hourly, Seconds: quote.Seconds, SiteCharges: quote.SiteCharges}
	}
	for i, reason := range why.Obstacles {
		if reason.Kind == model.NoBudget {
			why.Obstacles[i] = waitsForBudget
			why.Suggestions = nil
		}
	}
}

// leads reports whether the caller is a leader of an account, or of one above it.
func (s *Server) leads(who caller, account string) bool {
	return !who.hostRoot && s.Config.Get().Scheduler.Leads(s.accountIdentity(who), account)
}

func (s *Server) listBalances(who caller, query api.BalanceQuery) ([]api.Balance, error) {
	reader := s.budgetReader(s.Store.View())
	names := slices.DeleteFunc(reader.Accounts(), func(name string) bool { return !s.maySeeBalance(who, name) })
	if query.Account != "" {
		if !s.maySeeBalance(who, query.Account) {
			return nil, who.forbid("see the budget of account " + query.Account)
		}
		if !slices.Contains(names, query.Account) {
			return nil, noBudgetError(query.Account, names)
		}
		names = []string{query.Account}
	}
	balances := make([]api.Balance, len(names))
	for i, name := range names {
		balances[i] = reader.Balance(name)
	}
	return balances, nil
}

func noBudgetError(account string, known []string) error {
	return model.Errorf(model.BadValue, "account %q has no budget%s", account, hint.DidYouMean(account, known))
}

func (s *Server) budgetStatement(who caller, query api.StatementQuery) (api.Statement, error) {
	if !who.operator && !s.leads(who, query.Account) {
		return api.Statement{}, who.forbid("see the statement of an account, unless it is one of its leaders")
	}
	reader := s.budgetReader(s.Store.View())
	if query.Charges {
		if err := s.Accounting.Write(); err != nil {
			return api.Statement{}, err
		}
	}
	statement, err := reader.Statement(query)
	if err == nil && query.Month == "" && len(statement.Balances)+len(statement.Entries)+len(statement.Usage) == 0 {
		return statement, noBudgetError(query.Account, reader.Accounts())
	}
	return statement, err
}

// auditBudgets compares the ledger of budgets with the history.
func (s *Server) auditBudgets() []string {
	view := s.Store.View()
	if view.Budgets.LastEntry() == 0 {
		return nil
	}
	if err := s.Accounting.Write(); err != nil {
		return []string{"the budgets cannot be compared with the history: " + err.Error()}
	}
	findings, err := s.budgetReader(view).Audit()
	if err != nil {
		return []string{"the budgets cannot be compared with the history: " + err.Error()}
	}
	return findings
}
