package settings

import (
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/model"
)

// A dump has no mark at its end, so one that was cut short is still a valid script. This file refuses the plans that
// are likely to come from such a dump.

// fewNodes is how many nodes in service a dump may remove, however small the cluster is.
const fewNodes = 2

// endsWithLineEnd tells whether the last line of a text is complete.
func endsWithLineEnd(text string) bool {
	text = strings.TrimRight(text, " \t")
	return strings.HasSuffix(text, "\n") || strings.HasSuffix(text, "\r")
}

// checkLastLine refuses a dump whose last line has no end, if the plan takes away something that could have followed.
// Some editors save every file in that way, so any other plan may go ahead.
func (p *Plan) checkLastLine() error {
	if p.dump.cutIn == "" {
		return nil
	}
	order := []model.Kind{model.ResourceKind, model.QueueKind, model.ServerKind, model.NodeKind}
	// This is true of a setting that is unset, of a list that lacks its last items, and of a value that lacks its end.
	isShortened := func(a api.AttributeDifference) bool { return strings.HasPrefix(a.From, a.To) }
	for _, d := range p.Differences {
		couldFollow := slices.Index(order, d.Kind) >= slices.Index(order, p.dump.cutIn)
		if couldFollow && (d.Action == api.RemoveObject || slices.ContainsFunc(d.Attributes, isShortened)) {
			return model.Errorf(model.BadValue, "its last line has no newline, and it lacks some or all of %s %s, "+
				"so it may have been cut short; if it is whole, add the newline", d.Kind, d.Name)
		}
	}
	return nil
}

// checkMostNodesStay refuses to remove most of the nodes that have joined, while they are in service. Applying the
// earlier dump would not undo that, because each of them would have to join again.
func (p *Plan) checkMostNodesStay() error {
	joined := 0
	for name := range p.view.Nodes.Keys() {
		if p.view.Hosts.Get(name) != nil {
			joined++
		}
	}
	isOutOfService := func(name string) bool { return p.view.Hosts.Get(name) == nil || p.view.Nodes.Get(name).Offline }
	inService := slices.DeleteFunc(slices.Clone(p.Op.DeleteNodes), isOutOfService)
	if len(inService) <= max(fewNodes, joined/2) {
		return nil
	}
	return model.Errorf(model.BadValue, "it lacks %d of the %d nodes that have joined, so it may have been cut short; "+
		"to remove %.200s, first drain them with pbsnodes -o", len(inService), joined, model.NameRanges(inService))
}
