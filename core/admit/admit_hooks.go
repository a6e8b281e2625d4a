package admit

import (
	"slices"
	"strings"

	"purser/core/dialect"
	"purser/core/model"
	"purser/lua"
)

// withoutHooks returns an Admitter that skips the site's hooks.
func (a Admitter) withoutHooks() Admitter {
	a.Hooks = nil
	a.hooksSkipped = true
	return a
}

// viewOf converts a version of the job, which may be nil, to what hooks see. A job that is not stored yet has no id.
func (e *jobEditor) viewOf(job *model.Job) *lua.Job {
	if job == nil {
		return nil
	}
	converted := lua.JobOf(job, dialect.Of(job.Spec.Dialect))
	e.context.SetPrice(&converted, job)
	if e.job.stored == nil {
		converted.ID = ""
	}
	return &converted
}

// runAdmitHooks calls each admit handler in turn, with the job as the previous one left it.
func (a Admitter) runAdmitHooks(c candidate) (_ candidate, err error) {
	for _, number := range a.Hooks.For(model.OnAdmit) {
		c, err = a.runAdmitHandler(c, number)
		if err != nil {
			return c, err
		}
	}
	return c, nil
}

// runAdmitHandler calls one handler. Its changes are kept only if it neither fails nor rejects the job.
func (a Admitter) runAdmitHandler(c candidate, number int) (candidate, error) {
	handler := a.Hooks.Handlers[number]
	editor := &jobEditor{Admitter: a, job: c, context: a.NewContext(a.State, a.Now)}
	editor.context.Txn = c.txn
	call := lua.Call{
		Handler: number,
		Job:     editor.luaJob(),
		Old:     editor.viewOf(c.previous),
		Action:  c.action,
		By:      c.requester.User,
		Manager: c.requester.Manager,
	}
	result := a.Call(editor.context, call, editor.answer)
	c.log = append(slices.Clip(c.log), result.Log...)
	entry := model.TraceEntry{By: handler.Source, Hook: true, Admitting: c.stored == nil}
	switch {
	case result.Error != "" && handler.Strict && (result.Interrupted || result.LookupFailed):
		return c, model.Errorf(model.Unavailable, "a hook could not check the job, so try again later: %s",
			result.Error)
	case result.Error != "" && handler.Strict:
		return c, model.Errorf(model.Rejected, "a hook failed while checking the job, so tell an administrator: %s",
			result.Error)
	case result.Verdict == lua.Reject:
		return c, model.Errorf(model.Rejected, "%s", result.Reason)
	case result.Error != "":
		entry.Text = "skipped: " + result.Error
		c.addTrace(entry)
		return c, nil
	}

	edited := editor.job
	edited.log = c.log
	edited.txn = editor.context.Txn
	if editor.changed {
		entry.Changes = append(edited.spec.Differences(&c.spec), editor.variables...)
	}
	var remarks []string
	for _, warning := range result.Warnings {
		edited.addWarning(warning)
		remarks = append(remarks, "warned: "+warning)
	}
	if result.Verdict == lua.Hold {
		edited.holds = model.HookHold
		edited.comment = model.HeldComment(result.Reason)
		edited.holdReason = &model.HoldReason{Holds: model.HookHold, By: handler.Source, Text: result.Reason}
		remarks = append(remarks, "held: "+result.Reason)
	}
	entry.Text = strings.Join(remarks, "; ")
	if entry.Text != "" || len(entry.Changes) > 0 {
		edited.addTrace(entry)
	}
	return edited, nil
}
