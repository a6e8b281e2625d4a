package pbstext

import (
	"strconv"
	"strings"

	"purser/core/model"
)

// Dependencies is the value of -W depend.
type Dependencies struct {
	Depends []model.DependencyRef
	// Awaits is the N of on:N.
	Awaits int
}

func parseDependencies(list string) (Dependencies, error) {
	var all Dependencies
	for item := range strings.SplitSeq(list, ",") {
		kind, jobs, _ := strings.Cut(strings.TrimSpace(item), ":")
		if kind == "on" {
			count, err := strconv.ParseUint(jobs, 10, 31)
			if all.Awaits = int(count); err != nil {
				return all, Usagef("illegal -W dependency value %q: write on:N", item)
			}
			continue
		}
		word, before := strings.CutPrefix(kind, "before")
		if before {
			word = "after" + word
		}
		condition := model.Condition(strings.TrimSuffix(strings.TrimSuffix(word, "array"), "start"))
		if !condition.Valid() {
			return all, Usagef("illegal -W dependency value %q: write after, afterok, afternotok or afterany, then :JOB", item)
		}
		for job := range strings.SplitSeq(jobs, ":") {
			ref := model.DependencyRef{On: condition, Before: before}
			if !parseParent(job, &ref) {
				return all, model.Errorf(model.BadDependency, "%q in %q is not a job id", job, item)
			}
			all.Depends = append(all.Depends, ref)
		}
	}
	return all, nil
}

// parseParent reads a job id, in which an array may have a count of members: 12[][3].head.
func parseParent(text string, ref *model.DependencyRef) bool {
	if array, rest, counted := strings.Cut(text, "[]["); counted {
		digits, server, closed := strings.Cut(rest, "]")
		count, err := strconv.ParseUint(digits, 10, 31)
		if !closed || err != nil || count == 0 {
			return false
		}
		text, ref.Count = array+"[]"+server, int(count)
	}
	return ref.Job.UnmarshalText([]byte(text)) == nil
}
