package dialect

import (
	"strings"

	"purser/core/api"
	"purser/core/model"
)

// accessRows returns the attributes for an access list of users and groups. Their names begin with prefix. action is
// what the lists allow, for the descriptions.
func accessRows[T any](prefix, action string, access func(*T) *api.Access) []attribute[T] {
	return []attribute[T]{
		optionalToggle(prefix+"user_enable", func(o *T) **bool { return &access(o).UserACL }).
			means("Turns on `" + prefix + "users`."),
		list(prefix+"users", func(o *T) *[]string { return &access(o).Users }, anyItem).
			means("The users who may " + action + ", as `USER` or `USER@HOST`."),
		optionalToggle(prefix+"group_enable", func(o *T) **bool { return &access(o).GroupACL }).
			means("Turns on `" + prefix + "groups`."),
		listSplitBy(splitGroups, prefix+"groups", func(o *T) *[]string { return &access(o).Groups }, oneGroup).
			means("The groups whose members may " + action + "."),
		optionalToggle(prefix+"logic_or", func(o *T) **bool { return &access(o).Either }).
			means("Whether it is enough to be in one of `" + prefix + "users` and `" + prefix + "groups`."),
	}
}

// splitGroups splits a list only at commas, because a group's name may have spaces.
func splitGroups(text string) (groups []string) {
	for group := range strings.SplitSeq(text, ",") {
		if group = strings.TrimSpace(group); group != "" {
			groups = append(groups, group)
		}
	}
	return groups
}

// oneGroup refuses an entry such as "chem -students". As one name it would match nobody, and so deny nobody.
func oneGroup(entry string) error {
	for i, word := range strings.Fields(entry) {
		isLoneSign := word == "+" || word == "-"
		hasSign := word[0] == '+' || word[0] == '-'
		if i == 0 && isLoneSign && word != entry || i > 0 && hasSign && !isLoneSign {
			return model.Errorf(model.BadValue, "%q is not one group; put commas between the entries", entry)
		}
	}
	return nil
}
