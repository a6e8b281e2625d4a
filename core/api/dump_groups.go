package api

import (
	"fmt"

	"purser/core/model"
)

// GroupDifferences merges the nodes that are removed, and those that differ in the same way. The Name of such a group
// is a range, as in node[01-40].
func GroupDifferences(differences []ObjectDifference) (groups []ObjectDifference) {
	indexOf := map[string]int{}
	names := map[int][]string{}
	for _, difference := range differences {
		if difference.Action == RemoveObject {
			difference.Attributes = nil
		}
		if difference.Kind != model.NodeKind {
			groups = append(groups, difference)
			continue
		}
		key := fmt.Sprintf("%s %q", difference.Action, difference.Attributes)
		i, seen := indexOf[key]
		if !seen {
			i = len(groups)
			indexOf[key] = i
			groups = append(groups, difference)
		}
		names[i] = append(names[i], difference.Name)
	}
	for i := range names {
		groups[i].Name = model.NameRanges(names[i])
	}
	return groups
}
