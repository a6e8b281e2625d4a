package resource

import "strings"

// Target is one item of preempt_targets: the jobs of a queue, or those that asked for a value.
type Target struct {
	// Resource is empty for a queue.
	Resource, Value string
}

// ParseTargets reads NONE, which gives none, or a list of queue=NAME and Resource_List.NAME=VALUE.
func ParseTargets(text string) (targets []Target, err error) {
	if strings.EqualFold(text, "none") {
		return nil, nil
	}
	for item := range strings.SplitSeq(text, ",") {
		key, value, _ := strings.Cut(strings.TrimSpace(item), "=")
		list, name, _ := strings.Cut(key, ".")
		isQueue := strings.EqualFold(key, "queue")
		isResource := strings.EqualFold(list, "Resource_List") && name != ""
		if value == "" || !isQueue && !isResource {
			return nil, errorf(BadValue, PreemptTargets, "%q is not NONE, queue=NAME or Resource_List.NAME=VALUE", item)
		}
		targets = append(targets, Target{name, value})
	}
	return targets, nil
}
