package admit

import (
	"slices"
	"strings"
	"time"

	"github.com/teambition/rrule-go"

	"purser/core/api"
	"purser/core/model"
)

// reservationWindows returns the windows of a reservation: one, or one for each occurrence of its rule.
func reservationWindows(request *api.ReserveRequest, now model.Time) ([]model.Window, error) {
	const lastYear = 9999
	first := model.Window{Start: request.Start, End: request.End}
	switch {
	case first.Start < now.Plus(-lateStart):
		return nil, model.Errorf(model.BadTime, "the start, %s, has passed", first.Start)
	case first.End <= max(first.Start, now) || first.End.Local().Year() > lastYear:
		return nil, model.Errorf(model.BadTime,
			"the end must be after the start, in the future, and before the year %d", lastYear+1)
	case request.Rule == "":
		return []model.Window{first}, nil
	}
	rule, err := parseRule(request)
	if err != nil {
		return nil, model.Errorf(model.BadRule, "%v", err)
	}
	var windows []model.Window
	next := rule.Iterator()
	for start, more := next(); more; start, more = next() {
		window := model.Window{Start: model.At(start), End: model.At(start) + first.End - first.Start}
		if len(windows) == maxOccurrences {
			return nil, model.Errorf(model.BadRule,
				"the rule gives more than the limit of %d occurrences", maxOccurrences)
		}
		if len(windows) > 0 && window.Overlaps(windows[len(windows)-1]) {
			return nil, model.Errorf(model.BadTime, "each occurrence must end before the next begins")
		}
		windows = append(windows, window)
	}
	if len(windows) == 0 {
		return nil, model.Errorf(model.BadRule, "the rule gives no occurrence")
	}
	return windows, nil
}

// parseRule parses an iCalendar recurrence rule. It accepts only those for which the search for occurrences is sure
// to end.
func parseRule(request *api.ReserveRequest) (*rrule.RRule, error) {
	zone, err := time.LoadLocation(request.Zone)
	if err != nil {
		return nil, err
	}
	text := strings.Trim(strings.ToUpper(strings.ReplaceAll(request.Rule, " ", "")), ";")
	for part := range strings.SplitSeq(text, ";") {
		name, value, _ := strings.Cut(part, "=")
		if !slices.Contains([]string{"FREQ", "INTERVAL", "COUNT", "UNTIL", "BYDAY", "BYHOUR"}, name) {
			return nil, model.Errorf(model.BadRule,
				"%q is not one of FREQ, INTERVAL, COUNT, UNTIL, BYDAY and BYHOUR", name)
		}
		// A date stands for the whole of its day.
		if name == "UNTIL" && !strings.Contains(value, "T") {
			text = strings.Replace(text, part, part+"T235959", 1)
		}
	}
	option, err := rrule.StrToROptionInLocation(text, zone)
	switch {
	case err != nil:
		return nil, err
	case option.Count <= 0 && option.Until.IsZero():
		return nil, model.Errorf(model.BadRule, "a COUNT or an UNTIL is required")
	case option.Interval > maxOccurrences || option.Freq > rrule.DAILY && len(option.Byhour) > 0 && option.Interval > 1:
		return nil, model.Errorf(model.BadRule,
			"INTERVAL must be at most %d, and can be used with BYHOUR only if FREQ is DAILY or longer", maxOccurrences)
	case slices.ContainsFunc(option.Byweekday, func(day rrule.Weekday) bool { return max(day.N(), -day.N()) > 4 }):
		return nil, model.Errorf(model.BadRule,
			"the number before a day in BYDAY must be from 1 to 4, or from -1 to -4")
	case option.Freq > rrule.HOURLY && len(option.Byhour)+len(option.Byweekday) > 0:
		return nil, model.Errorf(model.BadRule, "BYDAY and BYHOUR need a FREQ of HOURLY or longer")
	}
	option.Dtstart = request.Start.Local().In(zone)
	return rrule.NewRRule(*option)
}
