package admit

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/sched"
)

const (
	maxSuggestions = 3
	maxQuantities  = 16
	// maxQueuePasses bounds the passes of the scheduler that are spent on other queues.
	maxQueuePasses = 8
	suggestionTime = 5 * time.Second
	// anyWalltime stands for a walltime that is not given. exampleWalltime is offered where any would do.
	anyWalltime     = 10 * 365 * 86400
	exampleWalltime = 86400
)

// variant is a set of changes to a job.
type variant struct {
	changed resource.List
	// drop names a resource to leave out.
	drop  string
	queue string
	// cost measures how much the job's owner would give up. Cheaper variants are suggested first.
	cost float64
}

// suggester searches for the smallest changes with which a job would start now. It admits each variant, and then
// asks the scheduler about it.
type suggester struct {
	Admitter
	in sched.Inputs
	// explainer has the pass that was made for the job as it is. passes counts those that were made since.
	explainer *sched.Explainer
	passes    int
	job       *model.Job
	candidate candidate
	// current is the job's resources, with the defaults.
	current resource.List
	// deadline keeps slow hooks, or a huge queue, from holding up the answer.
	deadline time.Time
}

// addSuggestions adds suggestions to an explanation, unless no change of resources or queue could help.
func (s *suggester) addSuggestions(why *model.Explanation) {
	if s.NoSuggestions || !s.State.Server.Scheduling || s.State.Bans.Of(s.job.Spec.Owner) != nil {
		return
	}
	if why.Obstacles[0].Kind == model.AboutToStart || s.job.Dependent() || s.job.WaitUntil != 0 {
		return
	}
	s.deadline = time.Now().Add(suggestionTime)
	why.Suggestions = s.suggest()
}

// suggest returns the cheapest variants that start. It changes several quantities at once only if no single change
// is enough.
func (s *suggester) suggest() (suggestions []model.Suggestion) {
	unchanged := variant{queue: s.job.Spec.Queue}
	if s.holds() != 0 && s.starts(unchanged) {
		return []model.Suggestion{s.describe(unchanged)}
	}
	var found []variant
	for _, q := range s.quantities() {
		if v, works := s.lower(unchanged, q); works {
			found = append(found, v)
		}
	}
	found = append(found, s.otherQueues()...)
	for _, v := range s.alternatives(unchanged) {
		if s.starts(v) {
			found = append(found, v)
		}
	}
	if len(found) == 0 {
		found = s.lowerSeveral(unchanged)
	}
	slices.SortStableFunc(found, func(a, b variant) int { return cmp.Compare(a.cost, b.cost) })
	for _, v := range found[:min(len(found), maxSuggestions)] {
		suggestions = append(suggestions, s.describe(v))
	}
	return suggestions
}

// holds returns the holds that keep the job, or every member of an array, from starting.
func (s *suggester) holds() model.Holds {
	if s.job.Array != nil && !s.job.IsHeld() {
		return 0
	}
	return s.job.AllHolds()
}

func (s *suggester) timedOut() bool {
	return time.Now().After(s.deadline) || s.in.Abandoned != nil && s.in.Abandoned()
}

// try reports whether a variant would start now, with its holds released. The error is that of admission.
func (s *suggester) try(v variant) (starts bool, err error) {
	if s.timedOut() {
		return false, nil
	}
	c := s.candidate
	c.spec.Explicit = c.spec.Explicit.Without(v.drop)
	c.held = false
	for _, value := range v.changed {
		c.spec.Explicit = c.spec.Explicit.With(value)
		c.markChosen(value.Name)
	}
	if v.queue != s.job.Spec.Queue {
		c.markChosen("queue")
		if c.stored != nil {
			c.action = actionMove
		}
	}
	c, err = s.admitToQueue(c, v.queue)
	if err != nil {
		return false, err
	}
	job := *s.job
	job.Spec = &c.spec
	job.Holds = c.holds
	if job.Array != nil {
		job.Array = new(*job.Array)
		job.Array.SetHolds(job.Array.Pending, s.holds(), false)
	}
	if job.Holds != 0 || s.State.Queues.Get(job.Spec.Queue).Route || !s.explainer.MayStart(&job) {
		return false, nil
	}
	s.passes++
	return s.explainerWith(s.in, &job).Starts(&job), nil
}

// starts is try for a caller that does not care why a variant is refused.
func (s *suggester) starts(v variant) bool {
	starts, _ := s.try(v)
	return starts
}

// otherQueues finds the first few other queues in which the job would start. Most are ruled out without a pass of
// the scheduler.
func (s *suggester) otherQueues() (found []variant) {
	const queueCost = 0.5
	lastPass := s.passes + maxQueuePasses
	for name, queue := range s.State.Queues.All() {
		if len(found) == maxSuggestions || s.passes == lastPass || s.timedOut() {
			break
		}
		v := variant{queue: name, cost: queueCost}
		if name != s.job.Spec.Queue && !queue.Route && queue.Started && s.starts(v) {
			found = append(found, v)
		}
	}
	return found
}

// alternatives lists the variants that each leave out one resource or one requirement of the layout.
func (s *suggester) alternatives(unchanged variant) (variants []variant) {
	const dropCost = 1
	for _, value := range s.candidate.spec.Explicit {
		for _, relaxed := range s.relaxedLayouts(value) {
			changed := resource.List{relaxed}
			variants = append(variants, variant{queue: unchanged.queue, changed: changed, cost: dropCost})
		}
		if value.Name == resource.HostList || !resource.DecidesCores(value.Name) && affectsScheduling(value.Name) {
			variants = append(variants, variant{queue: unchanged.queue, drop: value.Name, cost: dropCost})
		}
	}
	return variants
}

// relaxedLayouts returns copies of nodes= or select=, each without one of its parts, properties, host names or
// compared resources.
func (s *suggester) relaxedLayouts(layout resource.Value) (layouts []resource.Value) {
	if layout.Name != resource.Nodes && layout.Name != resource.Select {
		return nil
	}
	offer := func(parts []string) {
		relaxed := resource.Value{Name: layout.Name, Type: layout.Type, Text: strings.Join(parts, "+")}
		if !slices.Contains(layouts, relaxed) {
			layouts = append(layouts, relaxed)
		}
	}
	parts := strings.Split(layout.Text, "+")
	for i, part := range parts[:min(len(parts), maxQuantities)] {
		if len(parts) > 1 {
			offer(slices.Delete(slices.Clone(parts), i, i+1))
		}
		fields := strings.Split(part, ":")
		for j, field := range fields {
			if s.isNumericField(field) {
				continue
			}
			rest := slices.Delete(slices.Clone(fields), j, j+1)
			if j == 0 {
				rest = slices.Insert(rest, 0, "1") // It stood for the count.
			}
			offer(slices.Replace(slices.Clone(parts), i, i+1, strings.Join(rest, ":")))
		}
	}
	return layouts
}

// isNumericField reports whether a field of nodes= or select= is a count or an amount, which can be lowered instead.
func (s *suggester) isNumericField(field string) bool {
	if name, _, named := strings.Cut(field, "="); named {
		return name == "ppn" || s.State.Catalog.Definition(name).Type.Numeric()
	}
	_, err := strconv.Atoi(field)
	return err == nil
}

// describe turns a variant into the suggestion that the user sees.
func (s *suggester) describe(v variant) model.Suggestion {
	suggestion := model.Suggestion{Release: s.holds()}
	var steps []string
	if suggestion.Release&model.UserHold != 0 {
		steps = append(steps, "release the hold (qrls JOB)")
	}
	if others := suggestion.Release &^ model.UserHold; others != 0 {
		steps = append(steps, "have an operator release it (qrls -h "+others.String()+")")
	}
	var items []string
	for _, value := range v.changed {
		suggestion.Resources = append(suggestion.Resources, model.ResourceText{Name: value.Name, Value: value.Text})
		items = append(items, value.String())
	}
	if items != nil {
		steps = append(steps, "request -l "+strings.Join(items, ","))
	}
	if v.drop != "" {
		suggestion.Drop = []string{v.drop}
		steps = append(steps, "leave out -l "+s.current.Get(v.drop).String())
	}
	if v.queue != s.job.Spec.Queue {
		suggestion.Queue = v.queue
		steps = append(steps, "use -q "+v.queue)
	}
	suggestion.Text = strings.Join(steps, ", and ")
	return suggestion
}
