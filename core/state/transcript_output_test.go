package state_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"purser/core/model"
	"purser/core/state"
	"purser/core/state/ledger"
)

// describeChange lists a command's result, the things that it changed, and the accounting entries and mail that it
// added.
func describeChange(before, after *state.State, result state.Result) []string {
	lines := describeResult(result)
	old := describeState(before)
	current := describeState(after)
	for _, it := range current {
		if !slices.Contains(old, it) {
			lines = append(lines, it.name+": "+it.text)
		}
	}
	for _, it := range old {
		if !slices.ContainsFunc(current, func(other item) bool { return other.name == it.name }) {
			lines = append(lines, it.name+": removed")
		}
	}
	var entries []string
	for _, entry := range after.Entries.From(before.LastEntry + 1) {
		if entry.Job != nil {
			entries = append(entries, fmt.Sprint(entry.Kind, " ", entry.Job.ID))
		} else {
			entries = append(entries, fmt.Sprint(entry.Kind, " ", entry.Reservation.ID))
		}
	}
	if len(entries) > 0 {
		lines = append(lines, "accounting: "+strings.Join(entries, ", "))
	}
	for _, mail := range result.Mail {
		lines = append(lines, "mail, not stored: "+describeMail(mail))
	}
	if nodes := slices.Compact(slices.Sorted(slices.Values(result.Nodes))); len(nodes) > 0 {
		lines = append(lines, "notify: "+strings.Join(nodes, " "))
	}
	if len(lines) == 0 {
		return []string{"ok"}
	}
	return lines
}

func describeResult(result state.Result) (lines []string) {
	for _, err := range append([]*model.Error{result.Err}, result.Refusals...) {
		if err != nil {
			lines = append(lines, fmt.Sprintf("refused (%s): %s", err.Code, err.Message))
		}
	}
	switch {
	case result.Job != nil:
		lines = append(lines, fmt.Sprint("result: ", result.Job))
	case result.Batch != nil:
		lines = append(lines, fmt.Sprint("result: ", result.Batch))
	case result.Denied != "":
		lines = append(lines, fmt.Sprintf("result: %s is denied: %s", result.Reservation, result.Denied))
	case result.Reservation != "":
		lines = append(lines, "result: "+result.Reservation)
	}
	return lines
}

// item describes one thing in the state, such as a job.
type item struct{ name, text string }

func describeState(s *state.State) []item {
	items := []item{{"format level", fmt.Sprint(s.FormatLevel())}}
	for r := range s.Reservations.Values() {
		items = append(items, item{"reservation " + r.ID, describeReservation(r)})
	}
	for queue := range s.Queues.Values() {
		items = append(items, item{"queue " + queue.Name, describeQueue(queue)})
	}
	for job := range s.Jobs.Values() {
		items = append(items, item{"job " + job.ID.String(), describeJob(job)})
	}
	for a := range s.Ledger.Allocations() {
		items = append(items, item{"allocation " + a.Run.String(), describeAllocation(a)})
	}
	for node := range s.Nodes.Values() {
		items = append(items, item{"node " + node.Name, describeNode(s, node)})
	}
	items = append(items, describeBudgets(s)...)
	for user := range s.Outbox.Users() {
		for mail := range s.Outbox.Of(user) {
			items = append(items, item{fmt.Sprint("mail ", mail.Number), describeMail(mail)})
		}
	}
	return items
}

// phrases collects the parts of a description.
type phrases []string

func (p *phrases) addIf(condition bool, format string, args ...any) {
	if condition {
		*p = append(*p, fmt.Sprintf(format, args...))
	}
}

func (p phrases) join() string { return strings.Join(p, ", ") }

func describeJob(job *model.Job) string {
	p := phrases{job.State().String()}
	if job.Phase == model.PhaseDone {
		p = append(p, string(job.Outcome.Cause))
		p.addIf(job.Outcome.Cause == model.Exited, "code %d", job.Outcome.Code)
	} else {
		p.addIf(job.Holds != 0, "holds %s", job.Holds)
		p.addIf(job.WaitUntil != 0, "until %s", describeTime(job.WaitUntil))
		for _, dependency := range job.Unmet() {
			p = append(p, "needs "+strings.TrimSuffix(dependency.Format(""), "."))
		}
		p.addIf(job.ExpectedParents > 0, "awaits %d", job.ExpectedParents)
	}
	if array := job.Array; array != nil {
		pending := array.FormatIndices(array.Pending)
		p.addIf(pending != "", "pending %s (%d startable)", pending, job.Startable())
		for i, held := range array.Held {
			p.addIf(len(held) > 0, "hold %s on %s", model.Holds(1<<i), array.FormatIndices(held))
		}
		p.addIf(array.Running > 0, "%d running", array.Running)
		p.addIf(array.Progress.Succeeded > 0, "%d succeeded", array.Progress.Succeeded)
		p.addIf(array.Progress.Failed > 0, "%d failed", array.Progress.Failed)
	}
	p.addIf(job.Comment.String() != "", "%q", job.Comment)
	return p.join()
}

func describeAllocation(a *ledger.Allocation) string {
	p := phrases{string(a.Status)}
	for i, part := range a.Nodes {
		text := fmt.Sprintf("%s/%s", part.Node, part.Slots)
		if len(part.GPUs) > 0 {
			text += " with GPU " + part.GPUs.String()
		}
		switch {
		case a.Released.Has(i):
			text += " (released)"
		case a.Lent.Has(i):
			text += " (cores lent)"
		}
		p = append(p, text)
	}
	p.addIf(a.Exclusive, "exclusive")
	for name, n := range a.ServerResources.All() {
		p = append(p, fmt.Sprintf("%s=%d", name, n))
	}
	return p.join()
}

func describeNode(s *state.State, node *model.Node) string {
	p := phrases{"online"}
	if node.Offline {
		p = phrases{"offline"}
	}
	p.addIf(s.Unreconciled(node.Name), "unreconciled")
	p.addIf(node.Note != "", "%q", node.Note)
	return p.join()
}

func describeQueue(queue *model.Queue) string {
	return fmt.Sprintf("enabled=%v started=%v", queue.Enabled, queue.Started)
}

func describeReservation(r *model.Reservation) string {
	switch {
	case r.Expired():
		return "over"
	case r.Open:
		return "open until " + describeTime(r.Due())
	}
	return "opens at " + describeTime(r.Due())
}

func describeMail(mail *model.Mail) string {
	p := phrases{"to " + mail.Job.Spec.Owner, fmt.Sprintf("job %s %s", mail.Job.ID, mail.Event)}
	p.addIf(mail.Tentative, "tentative")
	return p.join()
}

func describeTime(t model.Time) string {
	if t == 0 {
		return "never"
	}
	return (time.Duration(t-startOfDay) * time.Millisecond).String()
}

func describeFree(s *state.State) (lines []string) {
	for node := range s.Nodes.Values() {
		free := s.Ledger.Node(node.Name).Free(node.Capacity())
		lines = append(lines, fmt.Sprintf("%s: cores=%d gpus=%d", node.Name, free.Cores, free.GPUs))
	}
	return lines
}

func describeHolds(job *model.Job) (lines []string) {
	for _, hold := range job.HoldStatuses() {
		lines = append(lines, hold.String())
	}
	return lines
}
