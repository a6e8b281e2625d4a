package pbstext

import (
	"fmt"
	"strconv"
	"strings"

	"purser/core/api"
	"purser/core/model"
)

// Dependencies is the parsed value of -W depend.
type Dependencies struct {
	Depends []api.DependencyRef
	// ExpectedParents is the N of on:N, the number of "before" dependencies that other jobs will declare on this one.
	ExpectedParents int
}

// parseDependencies parses a list such as afterok:1:2,before:3,on:2.
func parseDependencies(list string) (Dependencies, error) {
	var all Dependencies
	for item := range strings.SplitSeq(list, ",") {
		kind, jobs, _ := strings.Cut(strings.TrimSpace(item), ":")
		if kind == "on" {
			count, err := strconv.ParseUint(jobs, 10, 31)
			all.ExpectedParents = int(count)
			if err != nil {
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
			return all, Usagef(
				"illegal -W dependency value %q: write after, afterok, afternotok or afterany, then :JOB", item)
		}
		for job := range strings.SplitSeq(jobs, ":") {
			ref := api.DependencyRef{On: condition, Before: before}
			if !parseParent(job, &ref) {
				message := fmt.Sprintf("%q in %q is not a job id", job, item)
				return all, model.Errorf(model.BadDependency, "%s", WithSubjobAdvice(message, job))
			}
			all.Depends = append(all.Depends, ref)
		}
	}
	return all, nil
}

// parseParent parses a job id into ref, and reports whether it is valid. An array's id may include a count of
// members, as in 12[][3].head.
func parseParent(text string, ref *api.DependencyRef) bool {
	if array, rest, counted := strings.Cut(text, "[]["); counted {
		digits, server, closed := strings.Cut(rest, "]")
		count, err := strconv.ParseUint(digits, 10, 31)
		if !closed || err != nil || count == 0 {
			return false
		}
		text = array + "[]" + server
		ref.Count = int(count)
	}
	return ref.Job.UnmarshalText([]byte(text)) == nil
}
