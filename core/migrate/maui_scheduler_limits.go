package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"purser/core/api"
	"purser/core/model"
)

// limitMeasures maps those of Maui's limits that only Purser's scheduler applies to what they bound.
var limitMeasures = map[string]model.Measure{
	"MAXIJOB":      model.IdleJobs,
	"MAXIJOBS":     model.IdleJobs,
	"MAXJOBQUEUED": model.IdleJobs,
	"MAXPS":        model.ProcessorSeconds,
	"MAXPE":        model.ProcessorEquivalents,
}

// importSchedulerLimit imports MAXIJOB, MAXPS or MAXPE. It returns false for any other key.
func (m *mauiImporter) importSchedulerLimit(c credential, param parameter) bool {
	key, per, _ := strings.Cut(param.key, "PER")
	measure := limitMeasures[key]
	if measure == "" || per != "" && entityKinds[per] == "" {
		return false
	}
	targets, entity, ok := m.limitScope(c, cmp.Or(per, param.qualifier))
	if !ok || strings.ContainsAny(entity.Name, ",=[]") {
		m.unsupported(inexpressibleLimit)
		return true
	}
	soft, hard, ok := parseSoftAndHard(param.value)
	switch {
	case !ok:
		m.failf(malformedLimit, param.key, param.value)
		return true
	case hard == 0 && soft == 0 && entity.Name == "":
		m.notNeeded("In Maui, this value means no limit.")
		return true
	case measure == model.IdleJobs && hard > model.MaxIdleJobs:
		m.unsupported("Purser's max_idle is at most %d, so these jobs get no limit.", model.MaxIdleJobs)
		hard, soft = 0, 0
	}
	var made []string
	for _, target := range targets {
		made = append(made, m.setEntry(target, string(measure), entity, strconv.FormatInt(hard, 10)))
		// A single number is both the hard and the soft limit, so it also overrides the soft limit of DEFAULT.
		softName := string(measure) + "_soft"
		if measure != model.IdleJobs && (soft != hard || m.hasSchedulerLimit(target, softName)) {
			made = append(made, m.setEntry(target, softName, entity, strconv.FormatInt(soft, 10)))
		}
	}
	m.carried("Sets %s.", strings.Join(made, ", "))
	if measure == model.IdleJobs && soft != hard {
		m.unsupported("Purser's max_idle has no soft form. The import uses only the second number.")
	}
	return true
}

// parseSoftAndHard parses LIMIT or SOFT,HARD. Zero stands for no limit, as it does in these limits of Purser's.
func parseSoftAndHard(text string) (soft, hard int64, ok bool) {
	var amounts []int64
	for _, item := range splitList(text, ",") {
		amount, err := strconv.ParseInt(item, 10, 48)
		if err != nil || amount < -1 {
			return 0, 0, false
		}
		amounts = append(amounts, max(amount, 0))
	}
	if len(amounts) != 1 && len(amounts) != 2 {
		return 0, 0, false
	}
	hard = amounts[len(amounts)-1]
	return cmp.Or(amounts[0], hard), hard, true
}

// hasSchedulerLimit reports whether the server or a queue has any entry in an attribute.
func (m *mauiImporter) hasSchedulerLimit(target object, attribute string) bool {
	limits := m.server.SchedulerLimits
	if target != theServer {
		limits = m.queues[target.name].SchedulerLimits
	}
	return slices.ContainsFunc(limits, func(l api.Limit) bool { return l.Attribute == attribute })
}

// setEntry adds an entry such as [u:ann=4] to an attribute, and describes the edit.
func (m *mauiImporter) setEntry(target object, attribute string, entity model.Entity, amount string) string {
	name := cmp.Or(entity.Name, pick(entity.Kind == model.Overall, "PBS_ALL", "PBS_GENERIC"))
	return m.set(target, attribute, model.Add, fmt.Sprintf("[%s:%s=%s]", entity.Kind, name, amount))
}
