package pbstext

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"purser/core/model"
	"purser/core/model/resource"
)

// The head never sees a script's directives, so its refusals have no line numbers. This file works them out from a
// refusal's code, and from the resources and options that its message names. In doubt, it names no line.

// remember records on which line an option such as "-q", or an attribute of -W such as "depend", was given.
func (q *Qsub) remember(name, value string) {
	q.given = append(q.given, Pair{Name: name, Value: value, Line: q.line})
}

// lastGiven returns the last of the named options that was given. It is zero if there is none.
func (q *Qsub) lastGiven(names ...string) Pair {
	for _, pair := range slices.Backward(q.given) {
		if slices.Contains(names, pair.Name) {
			return pair
		}
	}
	return Pair{}
}

// Blame returns the directives that caused a refusal, as "line 3" or "lines 3 and 5". It returns "" if the cause is
// on the command line, or is not known. code may be empty if only the message is known.
func (q *Qsub) Blame(code model.Code, message string) string {
	lines := q.blamedLines(code, message)
	if len(lines) == 0 || slices.Contains(lines, 0) {
		return ""
	}
	slices.Sort(lines)
	var numbers []string
	for _, line := range slices.Compact(lines) {
		numbers = append(numbers, strconv.Itoa(line))
	}
	last := len(numbers) - 1
	if last == 0 {
		return "line " + numbers[0]
	}
	return fmt.Sprintf("lines %s and %s", strings.Join(numbers[:last], ", "), numbers[last])
}

// optionsByCode has the options that cause the refusals with a code, for the codes that leave no doubt.
var optionsByCode = map[model.Code][]string{
	model.UnknownQueue:       {"-q"},
	model.QueueDisabled:      {"-q"},
	model.RouteOnly:          {"-q"},
	model.BadArray:           {"-t", "-J"},
	model.ArrayTooLarge:      {"-t", "-J"},
	model.NotAnArray:         {"max_run_subjobs"},
	model.BadUser:            {"-u"},
	model.BadGroup:           {"group_list"},
	model.UnknownReservation: {"advres"},
}

// blamedLines returns the lines that caused a refusal. The command line counts as line 0.
func (q *Qsub) blamedLines(code model.Code, message string) []int {
	if names := optionsByCode[code]; names != nil {
		return []int{q.lastGiven(names...).Line}
	}
	switch code {
	case model.BadDependency:
		return q.dependencyLines(message)
	case model.OverLimit, model.ResourceQuota, model.TwoLayouts, model.NoRoute, "":
		// Several resources may break a limit together.
		if lines := q.resourceLines(message); len(lines) > 0 {
			return lines
		}
		if code == "" {
			return q.accessLines(message)
		}
		return q.firstNamedLine(message)
	case model.Forbidden:
		return q.accessLines(message)
	case model.UnknownResource, model.UnknownNode, model.UnknownProperty, model.BadValue, model.BadSyntax,
		model.NotInChunk, model.Unsupported, model.ReadOnly, model.TooLarge, model.Internal:
		return q.firstNamedLine(message)
	}
	return nil
}

// accessLines returns the line of the reservation or the queue that a message names.
func (q *Qsub) accessLines(message string) []int {
	for _, option := range []string{"advres", "-q"} {
		if pair := q.lastGiven(option); indexOfWord(message, pair.Value) >= 0 {
			return []int{pair.Line}
		}
	}
	return nil
}

// dependencyLines returns the lines of the dependencies whose jobs a message names, or else of all dependencies.
func (q *Qsub) dependencyLines(message string) []int {
	var named, all []int
	for _, pair := range q.given {
		if pair.Name != "depend" {
			continue
		}
		all = append(all, pair.Line)
		for _, word := range splitValue(pair.Value) {
			number := word[:strings.IndexAny(word+".", ".[")]
			if !startsWithLetter(word) && indexOfWord(message, number) >= 0 {
				named = append(named, pair.Line)
			}
		}
	}
	if len(named) > 0 {
		return named
	}
	return all
}

// countedAs has the resource under whose name the head's limits count another.
var countedAs = map[string]string{"pmem": resource.Mem, resource.TorqueGPUs: resource.GPUs}

// resourceLines returns the line of each resource that a message names, by any of its names.
func (q *Qsub) resourceLines(message string) []int {
	var lines []int
	for _, pair := range q.Resources {
		name := strings.ToLower(pair.Name)
		words := append(innerWords(pair), name, countedAs[name])
		if resource.DecidesCores(name) {
			words = append(words, resource.Cores, resource.NodeCount, resource.Nodes)
		}
		if indexOfWord(message, words...) >= 0 {
			lines = append(lines, pair.Line)
		}
	}
	return lines
}

// optionWords has the words by which messages name an option, or an attribute of -W.
var optionWords = map[string][]string{
	"-a":              {"not_before"},
	"-A":              {"account"},
	"-b":              {"-b"},
	"-d":              {"-d", "init_dir"},
	"-e":              {"stderr"},
	"-F":              {"arguments", "args"},
	"-K":              {"-K", "kill_delay"},
	"-L":              {"-L"},
	"-M":              {"mail_users"},
	"-N":              {"name"},
	"-o":              {"stdout"},
	"-P":              {"project"},
	"-S":              {"shell"},
	"-w":              {"-w", "work_dir"},
	"depend":          {"depend"},
	"max_run_subjobs": {"max_run_subjobs"},
	"stagein":         {"stagein"},
	"stageout":        {"stageout"},
}

// firstNamedLine returns the line of the resource or the option that a message names first.
func (q *Qsub) firstNamedLine(message string) []int {
	var lines []int
	first := len(message)
	consider := func(line int, words ...string) {
		if at := indexOfWord(message, words...); at >= 0 && at < first {
			first = at
			lines = []int{line}
		}
	}
	// If a word is both a resource and part of another's value, the resource wins.
	for _, pair := range q.Resources {
		consider(pair.Line, pair.Name, strings.ToLower(pair.Name))
	}
	for _, pair := range q.Resources {
		consider(pair.Line, innerWords(pair)...)
	}
	for _, pair := range slices.Backward(q.given) {
		consider(pair.Line, optionWords[pair.Name]...)
		if strings.HasPrefix(pair.Value, "/") {
			consider(pair.Line, pair.Value)
		}
	}
	return lines
}

// innerWords returns the names inside a request for nodes, such as ppn and fast in nodes=2:ppn=8:fast.
func innerWords(pair Pair) []string {
	name := strings.ToLower(pair.Name)
	if !resource.IsLayout(name) && name != resource.HostList && name != resource.Partition {
		return nil
	}
	return slices.DeleteFunc(splitValue(pair.Value), func(word string) bool { return !startsWithLetter(word) })
}

func splitValue(value string) []string {
	return strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(":+=,", r) })
}

func startsWithLetter(word string) bool { return strings.IndexFunc(word, unicode.IsLetter) == 0 }

// indexOfWord returns the position, counted in words, at which a message first has one of the words, or else -1.
func indexOfWord(message string, words ...string) int {
	isBreak := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-/", r)
	}
	isWanted := func(word string) bool { return slices.Contains(words, word) }
	return slices.IndexFunc(strings.FieldsFunc(message, isBreak), isWanted)
}
