package state

import "purser/core/model"

// ChangeBudget makes a grant, a transfer, a revocation or a refund. The Result has the numbers of its entries.
type ChangeBudget struct {
	// Entry has the kind of change and its arguments. The state gives it its number and its time.
	Entry model.BudgetEntry `json:"entry" since:"3"`
	// Refund is set if the entry is a refund.
	Refund *Refund `json:"refund,omitempty" since:"3"`
}

// Refund has what the history says that a finished job was charged.
type Refund struct {
	Job     model.JobID      `json:"job"`
	Charges []model.Spending `json:"charges"`
	// RefundedMembers is the number of an array's members that Charges leaves out, because they have been refunded.
	RefundedMembers int `json:"refunded_members,omitempty"`
}

func (c *ChangeBudget) apply(s *State, result *Result) error {
	entry := c.Entry
	entry.At = s.now
	last := s.Budgets.LastEntry()
	if err := c.record(s, entry); err != nil {
		return err
	}
	for number := last + 1; number <= s.Budgets.LastEntry(); number++ {
		result.BudgetEntries = append(result.BudgetEntries, number)
	}
	return nil
}

func (c *ChangeBudget) record(s *State, entry model.BudgetEntry) error {
	switch {
	case entry.Kind == model.GrantEntry:
		return s.Budgets.Grant(entry)
	case entry.Kind == model.TransferEntry:
		return s.Budgets.Transfer(entry)
	case entry.Kind == model.RevokeEntry:
		return s.Budgets.Revoke(entry)
	case entry.Kind != model.RefundEntry || c.Refund == nil:
		return model.Errorf(model.Internal, "%q is not a change of a budget", entry.Kind)
	}
	job := c.Refund.Job
	if job.IsArray() && len(s.Budgets.RefundedMembers(job.Seq)) != c.Refund.RefundedMembers {
		return stale("the refunds of array " + job.String())
	}
	return s.Budgets.Refund(entry, job, c.Refund.Charges)
}
