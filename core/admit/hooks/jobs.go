package hooks

import (
	"errors"

	"purser/core/dialect"
	"purser/core/model"
	"purser/lua"
)

// errNoScript hides the error of the look-up, which would speak of an environment.
var errNoScript = errors.New("the job's script is no longer stored")

// JobOf returns what a hook on the head can see of a job.
func (c *Context) JobOf(job *model.Job) lua.Job {
	view := lua.JobOf(job, dialect.Of(c.Dialect))
	c.SetPrice(&view, job)
	return view
}

// SetPrice adds the price to a view of a job. Until the job has ended, that is the price of its whole walltime.
func (c *Context) SetPrice(view *lua.Job, job *model.Job) {
	if job.Phase == model.PhaseDone {
		view.Price = job.Price()
		view.HasPrice = true
		return
	}
	rates := job.Bill.RatesOrDefault()
	if job.Phase == model.PhasePending {
		rates = c.State.RatesFor(job.Spec)
	}
	view.Price = rates.Hourly(view.Kept).OverSeconds(job.Spec.Walltime())
	view.HasPrice = job.Spec.Walltime() > 0
}

// balance returns the credits that are available to an account's jobs, or nil if no budget pays for them.
func (c *Context) balance(account string) model.StoreValue {
	payer := c.State.PayerOf(account)
	if payer == "" {
		return model.StoreValue{}
	}
	available := c.State.Budgets.Account(payer).Balance(c.Now).Available()
	return model.StoreValue{Kind: model.NumberValue, Number: available.Float()}
}

// script answers a query for a job's script. A job that exists only for purser why has none.
func (c *Context) script(q lua.Query) ([]byte, error) {
	if q.Subject == "" {
		return nil, nil
	}
	job, _ := model.ParseJobRef(q.Name) // The hash alone finds a script.
	script, err := c.Environment(job.ID, model.Hash(q.Subject))
	if err != nil {
		return nil, errNoScript
	}
	return script, nil
}
