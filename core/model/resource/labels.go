package resource

import (
	"slices"
	"strings"
)

// labelResources are the job-wide resources that ask for names or properties of nodes.
var labelResources = []string{Feature, NeedNodes, HostList, Partition, Software}

// Maui's names for every partition, and for the one that has the nodes which are in no other.
const (
	allPartitions    = "ALL"
	defaultPartition = "DEFAULT"
)

// labelsOf returns the labels that one of labelResources asks for. A label of the form a|b is met by either.
func labelsOf(value Value) ([]string, error) {
	switch value.Name {
	case HostList:
		hosts := strings.Split(value.Text, "+")
		if !allValidLabels(hosts) {
			return nil, errorf(BadValue, HostList, "%.80q is not a list of hosts such as n1+n2", value.Text)
		}
		return []string{strings.Join(hosts, "|")}, nil
	case Partition:
		choices := splitAtAny(value.Text, ":|,")
		if len(choices) == 0 || !allValidLabels(choices) {
			return nil, errorf(BadValue, Partition, "%.80q is not a list of node properties such as big:fast",
				value.Text)
		}
		if slices.Contains(choices, allPartitions) {
			return nil, nil
		}
		return []string{strings.Join(choices, "|")}, nil
	case Software:
		names := splitAtAny(value.Text, softwareSeparators)
		if len(names) == 0 || !allValidLabels(names) {
			return nil, errorf(BadValue, Software,
				"%.80q is neither a counted resource nor a node property", value.Text)
		}
		return names, nil
	}
	return featureLabels(value)
}

// featureLabels reads feature= or neednodes=. Old sites write neednodes= as a whole node list, such as
// 1:ppn=1:fast, of which only the properties count.
func featureLabels(value Value) ([]string, error) {
	var labels []string
	for word := range strings.SplitSeq(value.Text, ":") {
		switch {
		case value.Name == NeedNodes && (longPattern().MatchString(word) || strings.Contains(word, "=")):
		case ValidLabel(word):
			labels = append(labels, word)
		default:
			return nil, errorf(BadValue, value.Name, "%q is not a node property", word)
		}
	}
	return labels, nil
}

func allValidLabels(words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !ValidLabel(word) })
}

func splitAtAny(text, separators string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(separators, r) })
}

const softwareSeparators = ":,%"

// withLicences turns each item of software= that is a site's counted resource, such as matlab or matlab+2,
// into that resource. The other items stay, and are properties of nodes.
func (c Catalog) withLicences(list List) List {
	software := list.Get(Software)
	items := splitAtAny(software.Text, softwareSeparators)
	if len(items) == 0 {
		return list
	}
	var properties []string
	for _, item := range items {
		name, count, hasCount := strings.Cut(item, "+")
		if !hasCount {
			count = "1"
		}
		d, _ := find(c, name)
		licence, err := d.Type.Parse(d.Name, count)
		if !d.Counted() || err != nil {
			properties = append(properties, item)
		} else if licence.Amount >= list.Get(d.Name).Amount {
			list = list.With(licence)
		}
	}
	if len(properties) == 0 {
		return list.Without(Software)
	}
	software.Text = strings.Join(properties, ":")
	return list.With(software)
}
