package admit

import (
	"cmp"
	"errors"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"purser/core/model"
	"purser/core/resource"
	"purser/core/sched"
)

const (
	maxSuggestions = 3
	maxDials       = 16
	// maxQueuePasses bounds the passes of the scheduler that are spent on other queues.
	maxQueuePasses = 8
	suggestionTime = 5 * time.Second
	// anyWalltime stands for a walltime that is not given. exampleWalltime is offered where any would do.
	anyWalltime     = 10 * 365 * 86400
	exampleWalltime = 86400
)

// dial is one number in a job's resources.
type dial struct {
	resource string
	// part and field say where in nodes= or select= it is. Both are -1 for a whole value.
	part, field int
	kind        resource.Type
	amount      int64
}

func (d dial) step() int64 {
	if d.kind == resource.Size {
		return min(1<<20, d.amount)
	}
	return 1
}

// variant is a job with some changes, and how far it is from the job as it is.
type variant struct {
	changed resource.List
	drop    string
	queue   string
	cost    float64
}

// adviser looks for the smallest changes with which a job starts now. It asks the scheduler about each.
type adviser struct {
	Gate
	in sched.Inputs
	// explainer has the pass that was made for the job as it is. passes counts those that were made since.
	explainer *sched.Explainer
	passes    int
	job       *model.Job
	ticket    ticket
	// current is the resources with their defaults.
	current resource.List
	// deadline keeps slow hooks, or a huge queue, from holding up the answer.
	deadline time.Time
}

func (a *adviser) suggest() (suggestions []model.Suggestion) {
	same := variant{queue: a.job.Spec.Queue}
	if a.holds() != 0 && a.starts(same) {
		return []model.Suggestion{a.word(same)}
	}
	var found []variant
	for _, d := range a.dials() {
		if v, works := a.turn(same, d); works {
			found = append(found, v)
		}
	}
	found = append(found, a.otherQueues()...)
	for _, v := range a.alternatives(same) {
		if a.starts(v) {
			found = append(found, v)
		}
	}
	if len(found) == 0 {
		found = a.turnSeveral(same)
	}
	slices.SortStableFunc(found, func(a, b variant) int { return cmp.Compare(a.cost, b.cost) })
	for _, v := range found[:min(len(found), maxSuggestions)] {
		suggestions = append(suggestions, a.word(v))
	}
	return suggestions
}

// holds is those that keep the job, or every member of an array, from starting.
func (a *adviser) holds() model.Holds {
	if a.job.Array != nil && !a.job.IsHeld() {
		return 0
	}
	return a.job.AllHolds()
}

func (a *adviser) isOver() bool {
	return time.Now().After(a.deadline) || a.in.Abandoned != nil && a.in.Abandoned()
}

func (a *adviser) try(v variant) (starts bool, err error) {
	if a.isOver() {
		return false, nil
	}
	t, job := a.ticket, *a.job
	t.spec.Given, t.held = t.spec.Given.Without(v.drop), false
	for _, value := range v.changed {
		t.spec.Given = t.spec.Given.With(value)
		t.choose(value.Name)
	}
	if v.queue != a.job.Spec.Queue {
		if t.choose("queue"); t.stored != nil {
			t.action = moving
		}
	}
	if t, err = a.enter(t, v.queue); err != nil {
		return false, err
	}
	job.Spec, job.Holds = &t.spec, t.holds
	if job.Array != nil {
		job.Array = new(*job.Array)
		job.Array.SetHolds(job.Array.Pending, a.holds(), false)
	}
	if job.Holds != 0 || a.State.Queues.Get(job.Spec.Queue).Route || !a.explainer.MayStart(&job) {
		return false, nil
	}
	a.passes++
	return a.supposing(a.in, &job).Starts(&job), nil
}

func (a *adviser) starts(v variant) bool {
	starts, _ := a.try(v)
	return starts
}

// dials has the walltime last.
func (a *adviser) dials() (dials []dial) {
	for _, value := range a.current {
		switch d := a.State.Catalog.Definition(value.Name); {
		case value.Name == resource.Nodes || value.Name == resource.Select:
			dials = append(dials, a.layoutDials(value)...)
		case d.Type.Numeric() && !d.Restricted() && (resource.Locates(d.Name) || !resource.Builtin(d.Name)):
			dials = append(dials, dial{value.Name, -1, -1, value.Type, value.Amount})
		}
	}
	dials = slices.DeleteFunc(dials, func(d dial) bool { return d.amount <= d.step() })
	return append(dials[:min(len(dials), maxDials)], dial{resource.Walltime, -1, -1, resource.Duration, cmp.Or(a.current.Get(resource.Walltime).Amount, anyWalltime+1)})
}

func (a *adviser) layoutDials(layout resource.Value) (dials []dial) {
	for i, part := range strings.Split(layout.Text, "+") {
		for j, field := range strings.Split(part, ":") {
			name, text, named := strings.Cut(field, "=")
			if !named {
				name, text = resource.Cores, field
			}
			if value, err := a.State.Catalog.Parse(strings.Replace(name, "ppn", resource.Cores, 1), text); err == nil && value.Type.Numeric() &&
				(named || j == 0) && value.Name != resource.Ranks && value.Name != resource.Threads {
				dials = append(dials, dial{layout.Name, i, j, value.Type, value.Amount})
			}
		}
	}
	return dials
}

func (a *adviser) set(v variant, d dial, amount int64) variant {
	value := resource.Number(d.resource, d.kind, amount)
	if d.part >= 0 {
		layout := cmp.Or(v.changed.Get(d.resource), a.current.Get(d.resource))
		parts := strings.Split(layout.Text, "+")
		fields := strings.Split(parts[d.part], ":")
		fields[d.field] = fields[d.field][:strings.IndexByte(fields[d.field], '=')+1] + value.Text
		if name, _, _ := strings.Cut(fields[d.field], "="); name == resource.Cores {
			fitRanks(fields, amount)
		}
		parts[d.part] = strings.Join(fields, ":")
		value, layout.Text = layout, strings.Join(parts, "+")
		value.Text = layout.Text
	}
	v.changed = v.changed.With(value)
	return v
}

// fitRanks lowers a chunk's threads and ranks to what its cores can run.
func fitRanks(fields []string, cores int64) {
	for _, name := range []string{resource.Threads, resource.Ranks} {
		for i, field := range fields {
			if text, found := strings.CutPrefix(field, name+"="); found {
				n, _ := strconv.ParseInt(text, 10, 64)
				n = max(min(n, cores), 1)
				fields[i], cores = name+"="+strconv.FormatInt(n, 10), cores/n
			}
		}
	}
}

// turn lowers one dial as little as it can.
func (a *adviser) turn(v variant, d dial) (variant, bool) {
	step := d.step()
	lowEnough := func(steps int) bool {
		starts, err := a.try(a.set(v, d, int64(steps)*step))
		return starts || errors.Is(err, errBelowMinimum)
	}
	if !lowEnough(1) {
		return v, false
	}
	most := int64(1+sort.Search(int((d.amount-1)/step)-1, func(i int) bool { return !lowEnough(i + 2) })) * step
	for _, amount := range []int64{d.rounded(most), most} {
		if lowered := a.set(v, d, amount); amount < d.amount && d.worthwhile(amount) && a.starts(lowered) {
			// Naming a walltime at all is the mildest change there is.
			if d.amount <= anyWalltime || d.kind != resource.Duration {
				lowered.cost += 1 - float64(amount)/float64(d.amount)
			}
			return lowered, true
		}
	}
	return v, false
}

// worthwhile is false of a walltime that would have run out before anyone had typed it.
func (d dial) worthwhile(amount int64) bool {
	return d.kind != resource.Duration || amount >= min(60, d.amount/2)
}

// rounded also leaves a walltime some slack, because the gap shrinks while its owner types.
func (d dial) rounded(amount int64) int64 {
	const gigabyte, slack = 1 << 30, 30
	switch {
	case d.kind == resource.Size && amount > 4*gigabyte:
		return amount / gigabyte * gigabyte
	case d.kind != resource.Duration:
		return amount
	case amount == anyWalltime:
		return exampleWalltime
	case amount > 6*slack:
		return (amount - slack) / 60 * 60
	}
	return max(amount*3/4, 1)
}

// turnSeveral lowers every dial, and then raises each as far as it will go.
func (a *adviser) turnSeveral(same variant) []variant {
	dials := a.dials()
	lowest := func(v variant, dials []dial) variant {
		for _, d := range dials {
			v = a.set(v, d, min(d.amount, max(d.step(), map[resource.Type]int64{resource.Duration: 60}[d.kind])))
		}
		return v
	}
	if len(dials) < 2 || !a.starts(lowest(same, dials)) {
		return nil
	}
	v := same
	for i, d := range dials {
		rest := lowest(v, dials[i+1:])
		if a.starts(rest) {
			continue
		}
		lowered, works := a.turn(rest, d)
		if !works {
			return nil
		}
		v = a.set(v, d, a.reading(lowered, d))
	}
	if !a.starts(v) {
		return nil
	}
	return []variant{v}
}

func (a *adviser) reading(v variant, d dial) int64 {
	value := v.changed.Get(d.resource)
	if d.part < 0 {
		return value.Amount
	}
	dials := a.layoutDials(value)
	return dials[slices.IndexFunc(dials, func(other dial) bool { return other.part == d.part && other.field == d.field })].amount
}

// otherQueues finds the first few in which the job would start. Most are ruled out without a pass of their own.
func (a *adviser) otherQueues() (found []variant) {
	const queueCost = 0.5
	lastPass := a.passes + maxQueuePasses
	for name, queue := range a.State.Queues.All() {
		if len(found) == maxSuggestions || a.passes == lastPass || a.isOver() {
			break
		}
		v := variant{queue: name, cost: queueCost}
		if name != a.job.Spec.Queue && !queue.Route && queue.Started && a.starts(v) {
			found = append(found, v)
		}
	}
	return found
}

// alternatives are the ways of doing without something.
func (a *adviser) alternatives(same variant) (variants []variant) {
	const dropCost = 1
	for _, value := range a.ticket.spec.Given {
		for _, plainer := range a.withoutWishes(value) {
			variants = append(variants, variant{queue: same.queue, changed: resource.List{plainer}, cost: dropCost})
		}
		if value.Name == resource.HostList || !resource.Shapes(value.Name) && (resource.Locates(value.Name) || !resource.Builtin(value.Name)) {
			variants = append(variants, variant{queue: same.queue, drop: value.Name, cost: dropCost})
		}
	}
	return variants
}

// withoutWishes gives a layout less each of its parts, properties, host names and compared resources in turn.
func (a *adviser) withoutWishes(layout resource.Value) (layouts []resource.Value) {
	if layout.Name != resource.Nodes && layout.Name != resource.Select {
		return nil
	}
	offer := func(parts []string) {
		if plainer := (resource.Value{Name: layout.Name, Type: layout.Type, Text: strings.Join(parts, "+")}); !slices.Contains(layouts, plainer) {
			layouts = append(layouts, plainer)
		}
	}
	parts := strings.Split(layout.Text, "+")
	for i, part := range parts[:min(len(parts), maxDials)] {
		if len(parts) > 1 {
			offer(slices.Delete(slices.Clone(parts), i, i+1))
		}
		fields := strings.Split(part, ":")
		for j, field := range fields {
			name, _, named := strings.Cut(field, "=")
			if _, notCount := strconv.Atoi(field); notCount == nil || named && (name == "ppn" || a.State.Catalog.Definition(name).Type.Numeric()) {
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

func (a *adviser) word(v variant) model.Suggestion {
	s, steps := model.Suggestion{Release: a.holds()}, []string{}
	if s.Release&model.UserHold != 0 {
		steps = append(steps, "release the hold (qrls -h u)")
	}
	if others := s.Release &^ model.UserHold; others != 0 {
		steps = append(steps, "have an operator release it (qrls -h "+others.String()+")")
	}
	var items []string
	for _, value := range v.changed {
		s.Resources, items = append(s.Resources, model.ResourceText{Name: value.Name, Value: value.Text}), append(items, value.String())
	}
	if items != nil {
		steps = append(steps, "ask for -l "+strings.Join(items, ","))
	}
	if v.drop != "" {
		s.Drop, steps = []string{v.drop}, append(steps, "leave out -l "+a.current.Get(v.drop).String())
	}
	if v.queue != a.job.Spec.Queue {
		s.Queue, steps = v.queue, append(steps, "use -q "+v.queue)
	}
	s.Text = strings.Join(steps, ", and ")
	return s
}
