package model

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

const maxNames, maxNameLength = 100_000, 255

// SplitNames parts a list at the commas that are outside brackets.
func SplitNames(list string) []string {
	return regexp.MustCompile(`(?:\[[^\]]*\]|[^,])+`).FindAllString(list, -1)
}

// ExpandNames reads lists such as node[01-40,45],rack[1-2]n[1-8]. A number is as wide as the first of its range.
func ExpandNames(lists ...string) (names []string, err error) {
	for _, list := range lists {
		for _, name := range SplitNames(list) {
			if names, err = expandName(names, "", name); err != nil {
				return nil, Errorf(BadValue, "%.80s: %v", name, err)
			}
		}
	}
	return names, nil
}

// expandName reads what follows a prefix that has been expanded.
func expandName(names []string, prefix, name string) (_ []string, err error) {
	before, rest, opens := strings.Cut(name, "[")
	ranges, after, closes := strings.Cut(rest, "]")
	switch {
	case len(names) == maxNames:
		return nil, fmt.Errorf("more than the limit of %d names", maxNames)
	case len(prefix)+len(before) > maxNameLength:
		return nil, fmt.Errorf("a name is longer than the limit of %d bytes", maxNameLength)
	case !opens:
		return append(names, prefix+name), nil
	}
	for span := range strings.SplitSeq(ranges, ",") {
		first, last, isRange := strings.Cut(span, "-")
		low, lowErr := strconv.ParseUint(first, 10, 31)
		high, highErr := strconv.ParseUint(last, 10, 31)
		if !isRange {
			high, highErr = low, nil
		}
		if !closes || lowErr != nil || highErr != nil || high < low {
			return nil, fmt.Errorf("[%s] is not a range such as [01-40,45]", ranges)
		}
		for n := low; n <= high; n++ {
			if names, err = expandName(names, fmt.Sprintf("%s%s%0*d", prefix, before, min(len(first), maxNameLength+1), n), after); err != nil {
				return nil, err
			}
		}
	}
	return names, nil
}

// ChooseNodes reads names, ranges and :PROPERTY, and gives each node once, in the order named. :ALL is every node.
func ChooseNodes[N any](all []N, node func(*N) *Node, lists ...string) (chosen []N, err error) {
	names, err := ExpandNames(lists...)
	byShortName, seen := map[string][]int{}, map[int]bool{}
	short := func(name string) string {
		name, _, _ = strings.Cut(strings.ToLower(name), ".")
		return name
	}
	var everyone []int
	for i := range all {
		key := short(node(&all[i]).Name)
		byShortName[key], everyone = append(byShortName[key], i), append(everyone, i)
	}
	for _, name := range names {
		property, isProperty := strings.CutPrefix(name, ":")
		candidates, found := byShortName[short(name)], false
		if isProperty {
			candidates = everyone
		}
		for _, i := range candidates {
			if n := node(&all[i]); isProperty && (property == "ALL" || n.Has(property)) || !isProperty && SameHost(name, n.Name) {
				if found = true; !seen[i] {
					chosen, seen[i] = append(chosen, all[i]), true
				}
			}
		}
		if !found && isProperty {
			return nil, Errorf(UnknownProperty, "No nodes found with the property %s", property)
		} else if !found {
			return nil, Errorf(UnknownNode, "cannot locate node %s", name)
		}
	}
	if err == nil && len(names) == 0 {
		err = Errorf(UnknownNode, "no node is named")
	}
	return chosen, err
}

// ChooseStatuses is ChooseNodes for a listing.
func ChooseStatuses(all []NodeStatus, lists ...string) ([]NodeStatus, error) {
	return ChooseNodes(all, func(status *NodeStatus) *Node { return &status.Node }, lists...)
}

// MaxDetail is the most bytes that are kept of a host's or a user's own words.
const MaxDetail = 2048

// OneLine cuts a text to MaxDetail, and makes spaces of its control characters.
func OneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text[:min(len(text), MaxDetail)])
}
