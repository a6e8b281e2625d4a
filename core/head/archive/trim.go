package archive

import (
	"slices"

	"purser/core/dialect"
	"purser/core/model"
	"purser/core/state"
	"purser/core/store/history"
)

// trimState lets the state forget the accounting entries and finished jobs that are safely on disk. A job also stays
// until job_end has been called for it. earlier is this head's progress maxLagSeconds ago.
func (a *Archiver) trimState(earlier history.Progress) error {
	jobs := a.safeThrough(earlier, func(p history.Progress) int64 { return p.Jobs })
	entries := a.safeThrough(earlier, func(p history.Progress) int64 { return p.Entries })
	view := a.Store.View()
	jobs = min(jobs, view.Ended)
	entries = min(entries, view.LastEntry)
	if a.Hooks.Current().Handles(model.OnJobEnd) {
		jobs = min(jobs, view.EndHooksDone)
	}
	// Other commands wait while one is applied, so each forgets only a part.
	const part = 4000
	for latest := view; jobs > latest.Archived || entries > latest.Accounted(); latest = a.Store.View() {
		archived := state.Command{Op: &state.Archive{Through: min(jobs, latest.Archived+part)}}
		accounted := state.Command{Op: &state.AccountingWritten{Through: min(entries, latest.Accounted()+part)}}
		if _, err := a.Store.Commit(nil, archived, accounted); err != nil {
			return err
		}
	}
	for number := view.Archived + 1; number <= jobs; number++ {
		a.logJobEnd(view.Jobs.Get(view.Finished.Get(number)))
	}
	return nil
}

// safeThrough returns how far the state may forget, by one measure of progress. That is as far as this head and a
// majority of the voters have written, and as far as the other heads have either written or had time to.
func (a *Archiver) safeThrough(earlier history.Progress, measure func(history.Progress) int64) int64 {
	own := measure(a.Writer.Progress())
	through := own
	voters := []int64{own}
	for _, member := range a.Store.Members() {
		if member.ID == a.Store.ID {
			continue
		}
		status := a.Peers.LastStatus(member.ID)
		if member.Voter {
			voters = append(voters, measure(status.Progress))
		}
		if member.Voter || status.IsUp() {
			through = min(through, max(measure(status.Progress), measure(earlier)))
		}
	}
	slices.Sort(voters)
	return min(through, voters[(len(voters)-1)/2])
}

// logJobEnd logs the end of a job that has run.
func (a *Archiver) logJobEnd(job *model.Job) {
	if job.Array != nil || len(job.NodeResources) == 0 {
		return
	}
	status, _ := dialect.Of(a.Config.Get().Dialect).ExitStatus(job.Outcome, true)
	a.Log.Info("job ended", "job", job.ID, "user", job.Spec.Owner, "node", job.NodeResources[0].Node,
		"cause", job.Outcome.Cause, "status", status)
}
