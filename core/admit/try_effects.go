package admit

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"purser/core/model"
	"purser/lua"
)

// This file puts into words what a handler would do, for purser hook test.

// maxEffects bounds the effects that are listed for one handler.
const maxEffects = 100

func (t *trialRun) addEffect(format string, args ...any) {
	if len(t.effects) < maxEffects {
		t.effects = append(t.effects, fmt.Sprintf(format, args...))
	} else if len(t.effects) == maxEffects {
		t.effects = append(t.effects, "and more, which is not listed")
	}
}

// changedWrites returns one handler's part of some writes, in which additions are merged with those made before it.
func changedWrites(before, after []model.StoreWrite) []model.StoreWrite {
	for i, write := range after {
		j := slices.IndexFunc(before, func(w model.StoreWrite) bool { return w.Key == write.Key })
		if j >= 0 && write.Add {
			after[i].Value.Number -= before[j].Value.Number
		}
	}
	return after
}

// noteDrains returns a host that lists the drains and resumptions that another host is asked for.
func (t *trialRun) noteDrains(host lua.Host) lua.Host {
	return func(q lua.Query) (lua.Answer, error) {
		if q.Kind != lua.DrainNode && q.Kind != lua.ResumeNode {
			return host(q)
		}
		wasOffline := t.context.Nodes([]string{q.Subject})[0].Offline
		answer, err := host(q)
		switch {
		case len(answer.Words) > 0:
			t.addEffect("leave %s as it is: %s", q.Subject, answer.Words[0])
		case q.Kind == lua.DrainNode && !wasOffline:
			t.addEffect("drain %s: %s", q.Subject, q.Name)
		case q.Kind == lua.ResumeNode && wasOffline:
			t.addEffect("resume %s", q.Subject)
		}
		return answer, err
	}
}

// describeVerdict lists a handler's verdict, unless describeScheduling or noteDrains covers it.
func (t *trialRun) describeVerdict(event model.Event, result *lua.Result) {
	switch {
	case result.Verdict == lua.Postpone:
		t.addEffect("postpone the job for %s: %s", model.Plural(int(result.Seconds), "second"), result.Reason)
	case result.Verdict != "" && event == model.OnJobSetup:
		t.addEffect("requeue the job: %s", result.Reason)
	case result.Verdict == lua.Drain && event == model.OnNodeHealth:
		t.addEffect("drain the node: %s", result.Reason)
	}
}

// describeScheduling lists the answer of a scheduler's hook, and keeps it for the later handlers.
func (t *trialRun) describeScheduling(event model.Event, result *lua.Result) {
	if len(result.Scheduling) == 0 {
		return
	}
	answer := result.Scheduling[0]
	format := func(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }
	points := func(n float64) string { return format(math.Round(n*1000) / 1000) }
	switch {
	case answer.Error != "":
		result.Error = answer.Error
	case event == model.OnPriority && answer.Priority != t.priority:
		t.addEffect("set priority = %s (was %s)", points(answer.Priority), points(t.priority))
		t.priority = answer.Priority
	case event != model.OnPriority:
		choice := result.Choices[answer.Choice]
		nodesByEffect := map[string][]string{}
		for node, reason := range choice.Refusals {
			t.refused[node] = true
			nodesByEffect[": "+reason] = append(nodesByEffect[": "+reason], node)
		}
		for node, score := range choice.Scores {
			nodesByEffect[" = "+format(score)] = append(nodesByEffect[" = "+format(score)], node)
		}
		verb := "score"
		if event == model.OnNodeFilter {
			verb = "rule out"
		}
		for _, effect := range slices.Sorted(maps.Keys(nodesByEffect)) {
			t.addEffect("%s %s%s", verb, model.NameRanges(nodesByEffect[effect]), effect)
		}
	}
}
