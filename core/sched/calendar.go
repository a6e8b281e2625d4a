package sched

import (
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"purser/core/config"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state"
)

// This file applies prime, non-prime and dedicated time. They say when a queue's jobs may start, and by when such a job
// must have ended. A job's whole walltime counts, whatever its soft_walltime, and a job with none never ends in time.

const (
	// calendarSearchSeconds is how far past the last dedicated time a start is looked for. It takes in every holiday.
	calendarSearchSeconds = 400 * model.Day
	// calendarDays is how far ahead prime time is worked out. The calendar keeps no job from starting after that.
	calendarDays = 10 * 365
	// maxCalendarSearches bounds how often earliestStart finds room at a time that the calendar forbids.
	maxCalendarSearches = 64
)

// calendar is [scheduler.calendar] as windows of time, from the time of a pass on.
type calendar struct {
	*config.Calendar
	now       model.Time
	dedicated []model.Window
	// prime has the prime time of the days from today. It is extended by a day at a time, as far as it is needed.
	prime []model.Window
	today time.Time
	days  int
	// firstStarts caches firstStart.
	firstStarts map[timeNeeds]model.Time
}

// timeNeeds is all that the calendar must know of a job.
type timeNeeds struct {
	prime, nonPrime, dedicated bool
	walltime                   int64
}

// calendarFor returns the calendar and what a job needs of it. The calendar is nil if it does not apply to the job. It
// does not to the jobs of an advance reservation, which has its own times.
func (p *pools) calendarFor(spec *model.Spec) (*calendar, timeNeeds) {
	settings := &p.Policy.Calendar
	if !settings.IsSet() || p.State.ReservationOf(spec.Queue) != nil {
		return nil, timeNeeds{}
	}
	if p.calendar == nil {
		p.calendar = newCalendar(settings, p.Now)
	}
	has := func(prefix string) bool { return prefix != "" && strings.HasPrefix(spec.Queue, prefix) }
	return p.calendar, timeNeeds{
		prime:     has(settings.PrimePrefix),
		nonPrime:  has(settings.NonPrimePrefix),
		dedicated: has(settings.DedicatedPrefix),
		walltime:  spec.Walltime(),
	}
}

func newCalendar(settings *config.Calendar, now model.Time) *calendar {
	year, month, day := now.Local().Date()
	isOver := func(w model.Window) bool { return w.End <= now }
	return &calendar{
		Calendar:  settings,
		now:       now,
		dedicated: slices.DeleteFunc(settings.DedicatedWindows(time.Local), isOver),
		// Noon exists on every day, which midnight does not.
		today:       time.Date(year, month, day, 12, 0, 0, 0, time.Local),
		firstStarts: map[timeNeeds]model.Time{},
	}
}

// locate reports whether one of some windows has a moment, and when that next changes. The windows are in order.
func locate(windows []model.Window, at model.Time) (inside bool, until model.Time) {
	i := sort.Search(len(windows), func(i int) bool { return windows[i].End > at })
	switch {
	case i == len(windows):
		return false, forever
	case windows[i].Start > at:
		return false, windows[i].Start
	}
	return true, windows[i].End
}

// primeAt reports whether a moment is in prime time, and when that next changes.
func (c *calendar) primeAt(at model.Time) (prime bool, until model.Time) {
	if !c.HasNonPrimeTime() {
		return true, forever
	}
	// The last window may go on into a day that has not been added yet, so only the others are final.
	for c.days < calendarDays && (len(c.prime) == 0 || c.prime[len(c.prime)-1].Start <= at) {
		// If a year and more brings no change, none will come.
		if c.now.Plus(int64(c.days)*model.Day) > at.Plus(calendarSearchSeconds) {
			break
		}
		c.addDay()
	}
	prime, until = locate(c.prime, at)
	if until > at.Plus(calendarSearchSeconds-7*model.Day) {
		until = forever
	}
	return prime, until
}

func (c *calendar) addDay() {
	for _, w := range c.PrimeWindowsOn(c.today.AddDate(0, 0, c.days)) {
		if last := len(c.prime) - 1; last >= 0 && c.prime[last].End >= w.Start {
			c.prime[last].End = w.End
		} else {
			c.prime = append(c.prime, w)
		}
	}
	c.days++
}

// opening says whether a queue's jobs may start at some moment.
type opening struct {
	// closed is empty if they may. Otherwise it says when they do, in words that follow "starts jobs".
	closed string
	// deadline is when a job that starts at this moment must have ended. boundary says what happens then.
	deadline model.Time
	boundary string
	// until is when the answer may next change.
	until model.Time
}

// allows reports whether a job may start at the opening's moment.
func (o opening) allows(start model.Time, walltime int64) bool {
	return o.closed == "" && (o.deadline == forever || walltime > 0 && start.Plus(walltime) <= o.deadline)
}

// openingAt applies the rules to a moment.
func (c *calendar) openingAt(needs timeNeeds, at model.Time) opening {
	if at >= c.now.Plus(calendarDays*model.Day-2*calendarSearchSeconds) {
		return opening{deadline: forever, until: forever}
	}
	dedicated, until := locate(c.dedicated, at)
	switch {
	case dedicated && !needs.dedicated:
		return opening{closed: "only outside dedicated time", until: until}
	case !dedicated && needs.dedicated:
		return opening{closed: "only in dedicated time", until: until}
	}
	o := opening{deadline: until, boundary: "dedicated time begins", until: until}
	if dedicated {
		o.boundary = "dedicated time ends"
	}
	c.applyPrimeTime(&o, needs, at)
	return o
}

// applyPrimeTime narrows an opening by the rules for prime and non-prime time.
func (c *calendar) applyPrimeTime(o *opening, needs timeNeeds, at model.Time) {
	isAnytime := !needs.prime && !needs.nonPrime
	if isAnytime && (c.ExemptAnytime || !c.BackfillPrime.Includes(true) && !c.BackfillPrime.Includes(false)) {
		return
	}
	prime, until := c.primeAt(at)
	o.until = min(o.until, until)
	switch {
	case prime && needs.nonPrime:
		o.closed = "only in non-prime time"
	case !prime && needs.prime:
		o.closed = "only in prime time"
	}
	if until == forever || !c.BackfillPrime.Includes(prime) {
		return
	}
	next, spill := "prime time", c.PrimeSpill
	if prime {
		next, spill = "non-prime time", c.NonPrimeSpill
	}
	if deadline := until.Plus(int64(spill)); deadline < o.deadline {
		o.deadline = deadline
		o.boundary = next + " begins"
		if spill > 0 {
			o.boundary = "the spill into " + next + " ends"
		}
	}
}

// nextStart returns the first moment, from a given one on, at which a job may start. It is forever if there is none.
// A later start only brings the deadline closer, so it tries only the moments at which the opening changes.
func (c *calendar) nextStart(needs timeNeeds, from model.Time) model.Time {
	last := from
	if len(c.dedicated) > 0 {
		last = max(last, c.dedicated[len(c.dedicated)-1].End)
	}
	for at := from; at <= last.Plus(calendarSearchSeconds); {
		o := c.openingAt(needs, at)
		if o.allows(at, needs.walltime) {
			return at
		}
		at = o.until
	}
	return forever
}

// firstStart is nextStart from now.
func (c *calendar) firstStart(needs timeNeeds) model.Time {
	start, cached := c.firstStarts[needs]
	if !cached {
		start = c.nextStart(needs, c.now)
		c.firstStarts[needs] = start
	}
	return start
}

// checkCalendar checks that the calendar lets a job start at the query's start.
func (c *cluster) checkCalendar(q *query, report func(obstacle)) {
	if q.ignoreCalendar || !c.limitsApplyTo(q) {
		return
	}
	cal, needs := c.calendarFor(q.spec)
	if cal == nil {
		return
	}
	if o := cal.openingAt(needs, q.Start); !o.allows(q.Start, needs.walltime) {
		report(obstacle{kind: model.OnTime, text: func() string { return cal.describeWait(q, needs, o) }})
	}
}

// describeWait says why an opening does not let a job start, and when one will.
func (c *calendar) describeWait(q *query, needs timeNeeds, o opening) (text string) {
	switch {
	case o.closed != "":
		text = fmt.Sprintf("queue %s starts jobs %s", q.spec.Queue, o.closed)
	case needs.walltime == 0:
		text = fmt.Sprintf("the job has no walltime, so it might not end before %s at %s", o.boundary, o.deadline)
	default:
		text = fmt.Sprintf("the job's walltime of %s is too long: %s at %s",
			resource.FormatDuration(needs.walltime), o.boundary, o.deadline)
	}
	if next := c.nextStart(needs, q.Start); next != forever {
		text += "; the job may start from " + next.String()
	}
	return text
}

// hasNoTime reports whether the calendar will never let a job start.
func (p *pools) hasNoTime(spec *model.Spec) bool {
	cal, needs := p.calendarFor(spec)
	return cal != nil && cal.firstStart(needs) == forever
}

// whyNoTime says why the calendar will never let a job start.
func (p *pools) whyNoTime(spec *model.Spec) obstacle {
	cal, needs := p.calendarFor(spec)
	shortest := needs
	shortest.walltime = 1
	switch {
	case cal.firstStart(shortest) == forever:
		return obstaclef(model.Paused, "queue %s starts jobs %s, and none is scheduled",
			spec.Queue, cal.openingAt(needs, p.Now).closed)
	case needs.walltime == 0:
		return obstaclef(model.NeverFits,
			"the job needs a walltime, because a job of queue %s must end within the period in which it starts",
			spec.Queue)
	}
	return obstaclef(model.NeverFits,
		"the job's walltime of %s is longer than any period in which queue %s may run jobs",
		resource.FormatDuration(needs.walltime), spec.Queue)
}

// openingNow returns the present opening for a job.
func (p *pools) openingNow(spec *model.Spec) opening {
	if cal, needs := p.calendarFor(spec); cal != nil {
		return cal.openingAt(needs, p.Now)
	}
	return opening{deadline: forever, until: forever}
}

// isQueueClosed reports whether it is the wrong kind of time for any job of a job's queue to start.
func (p *pools) isQueueClosed(spec *model.Spec) bool { return p.openingNow(spec).closed != "" }

// waitsForCalendar reports whether the calendar keeps a job from starting now.
func (p *pools) waitsForCalendar(spec *model.Spec) bool {
	return !p.openingNow(spec).allows(p.Now, spec.Walltime())
}

// backfillScopeOf is backfillScope for one job. The jobs that the calendar keeps waiting have a depth apart. They may
// wait for months, and would otherwise leave no backfill reservation for the jobs that can run meanwhile.
func (p *pools) backfillScopeOf(spec *model.Spec) (scope string, depth int) {
	scope, depth = p.backfillScope(spec.Queue)
	if p.waitsForCalendar(spec) {
		// No queue's name has a space.
		scope += " later"
	}
	return scope, depth
}

// delayCrossesDedicatedTime reports whether a delay of some seconds would make a running job last past the beginning of
// dedicated time or, if it is a dedicated job, past the end. A job that already does so loses nothing by the delay.
func (p *pools) delayCrossesDedicatedTime(job *model.Job, expectedEnd model.Time, seconds int64) bool {
	cal, needs := p.calendarFor(job.Spec)
	if cal == nil || needs.walltime == 0 {
		return false
	}
	end := max(expectedEnd, p.Now.Plus(needs.walltime-job.Elapsed(p.Now)))
	dedicated, until := locate(cal.dedicated, end-1)
	return dedicated == needs.dedicated && until != forever && endOf(end, seconds) > until
}

// earliestStart finds the first later window in which a job fits, and returns the query moved to it. It returns nil if
// there is none. It prefers the placements in hint, which may be nil.
//
// It takes turns to look for the next time that the calendar allows, and for the next time with room, until they agree.
func (c *cluster) earliestStart(q *query, hint []state.Placement) (*query, []state.Placement) {
	cal, needs := c.calendarFor(q.spec)
	if cal == nil {
		return c.earliestRoom(q, hint)
	}
	from := *q
	from.ignoreCalendar = true
	later := &from
	var placements []state.Placement
	for range maxCalendarSearches {
		allowed := cal.nextStart(needs, later.Start)
		if allowed == forever {
			break
		}
		if allowed > later.Start {
			later = c.moveQuery(later, allowed)
			placements, _ = c.fit(later, hint)
		}
		if placements != nil {
			return later, placements
		}
		if later, placements = c.earliestRoom(later, hint); later == nil {
			break
		}
	}
	return nil, nil
}

// describeDedicatedOverlap names the first dedicated time that overlaps some windows. It is empty if none does.
func (in *Inputs) describeDedicatedOverlap(windows []model.Window) string {
	for _, dedicated := range in.Policy.Calendar.DedicatedWindows(time.Local) {
		if slices.ContainsFunc(windows, dedicated.Overlaps) {
			return fmt.Sprintf("dedicated time lasts from %s to %s", dedicated.Start, dedicated.End)
		}
	}
	return ""
}
