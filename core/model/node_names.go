package model

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"purser/core/platform/hint"
)

// These bound what ExpandNames produces.
const (
	maxNames      = 100_000
	maxNameLength = 255
)

// SplitNames splits a list at the commas that are outside brackets.
func SplitNames(list string) []string {
	return regexp.MustCompile(`(?:\[[^\]]*\]|[^,])+`).FindAllString(list, -1)
}

// ExpandNames expands lists such as node[01-40,45],rack[1-2]n[1-8]. Each number is padded to the width of the first
// in its range.
func ExpandNames(lists ...string) (names []string, err error) {
	for _, list := range lists {
		for _, name := range SplitNames(list) {
			names, err = expandName(names, "", name)
			if err != nil {
				return nil, Errorf(BadValue, "%.80s: %v", name, err)
			}
		}
	}
	return names, nil
}

// expandName appends to names every expansion of name, each after a prefix that has been expanded already.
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
			high = low
			highErr = nil
		}
		if !closes || lowErr != nil || highErr != nil || high < low {
			return nil, fmt.Errorf("[%s] is not a range such as [01-40,45]", ranges)
		}
		width := min(len(first), maxNameLength+1)
		for n := low; n <= high; n++ {
			names, err = expandName(names, fmt.Sprintf("%s%s%0*d", prefix, before, width, n), after)
			if err != nil {
				return nil, err
			}
		}
	}
	return names, nil
}

// ChooseNodes returns the items whose nodes are named in some lists, each once and in the order named. A list holds
// names, ranges and :PROPERTY, where :ALL means every node.
func ChooseNodes[N any](all []N, node func(*N) *Node, lists ...string) (chosen []N, err error) {
	names, err := ExpandNames(lists...)
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return nil, Errorf(UnknownNode, "no node is named")
	}
	byShortName := map[string][]int{}
	seen := map[int]bool{}
	short := func(name string) string {
		name, _, _ = strings.Cut(strings.ToLower(name), ".")
		return name
	}
	nodes := func(yield func(*Node) bool) {
		for i := range all {
			if !yield(node(&all[i])) {
				return
			}
		}
	}
	var everyone []int
	for i := range all {
		key := short(node(&all[i]).Name)
		byShortName[key] = append(byShortName[key], i)
		everyone = append(everyone, i)
	}
	for _, name := range names {
		property, isProperty := strings.CutPrefix(name, ":")
		candidates := byShortName[short(name)]
		matches := func(n *Node) bool { return SameHost(name, n.Name) }
		if isProperty {
			candidates = everyone
			matches = func(n *Node) bool { return property == "ALL" || n.Has(property) }
		}
		found := false
		for _, i := range candidates {
			if !matches(node(&all[i])) {
				continue
			}
			found = true
			if !seen[i] {
				chosen = append(chosen, all[i])
				seen[i] = true
			}
		}
		if !found && isProperty {
			choices := hint.Choices(property, "properties", PropertiesOf(nodes))
			return nil, Errorf(UnknownProperty, "No nodes found with the property %s%s", property, choices)
		}
		if !found {
			return nil, Errorf(UnknownNode, "cannot locate node %s%s", name, NodeChoices(namesOf(nodes)))
		}
	}
	return chosen, nil
}

func namesOf(nodes iter.Seq[*Node]) (names []string) {
	for n := range nodes {
		names = append(names, n.Name)
	}
	return names
}

// PropertiesOf returns, in order, every property that any of some nodes has.
func PropertiesOf(nodes iter.Seq[*Node]) []string {
	seen := map[string]bool{}
	for n := range nodes {
		for _, property := range n.Properties {
			seen[property] = true
		}
	}
	return slices.SortedFunc(maps.Keys(seen), CompareNames)
}

// NodeChoices returns the end of a message about an unknown node, such as "; the nodes are node[01-04]".
func NodeChoices(names []string) string {
	const maxLength = 200
	ranges := NameRanges(names)
	switch {
	case len(names) == 0:
		return "; the cluster has no nodes"
	case len(names) == 1:
		return "; the only node is " + ranges
	case len(ranges) > maxLength:
		return fmt.Sprintf("; pbsnodes -a lists the %d nodes", len(names))
	}
	return "; the nodes are " + ranges
}

// CompareNames orders names as people do, with n7 before n10.
func CompareNames(a, b string) int {
	for a != "" && b != "" {
		m := leadingDigits(a)
		n := leadingDigits(b)
		if m > 0 && n > 0 && m != n {
			return cmp.Compare(m, n)
		}
		step := max(min(m, n), 1)
		if order := strings.Compare(a[:step], b[:step]); order != 0 {
			return order
		}
		a = a[step:]
		b = b[step:]
	}
	return cmp.Compare(len(a), len(b))
}

// leadingDigits counts the digits with which a text begins.
func leadingDigits(text string) (n int) {
	for n < len(text) && text[n] >= '0' && text[n] <= '9' {
		n++
	}
	return n
}

// NameRanges sorts names, and abbreviates those that differ only in a final number, as in n[7,10-20].
func NameRanges(names []string) string {
	return UnsortedNameRanges(slices.SortedFunc(slices.Values(names), CompareNames))
}

// UnsortedNameRanges is NameRanges that keeps the names in the order given. Format 2 stores its result.
func UnsortedNameRanges(names []string) string {
	var parts []string
	for len(names) > 0 {
		stem := strings.TrimRight(names[0], "0123456789")
		alike := 1
		for alike < len(names) && stem != names[0] && strings.TrimRight(names[alike], "0123456789") == stem {
			alike++
		}
		if alike == 1 {
			parts = append(parts, names[0])
		} else {
			parts = append(parts, stem+"["+numberRanges(names[:alike], len(stem))+"]")
		}
		names = names[alike:]
	}
	return strings.Join(parts, ",")
}

// numberRanges abbreviates the numbers that follow a common prefix of some length, as in 01-03,07.
func numberRanges(names []string, stem int) string {
	number := func(i int) int {
		n, _ := strconv.Atoi(names[i][stem:])
		return n
	}
	var runs []string
	for first := 0; first < len(names); {
		last := first
		for last+1 < len(names) && number(last+1) == number(last)+1 {
			last++
		}
		run := names[first][stem:]
		if last > first {
			run += "-" + names[last][stem:]
		}
		runs = append(runs, run)
		first = last + 1
	}
	return strings.Join(runs, ",")
}

// SameHost reports whether two names mean the same host. It ignores case, and lets a short name match a full one.
func SameHost(a, b string) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	return strings.EqualFold(a, b[:len(a)]) && (len(a) == len(b) || b[len(a)] == '.')
}
