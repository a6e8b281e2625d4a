package dialect

import "purser/core/api"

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
		list(prefix+"groups", func(o *T) *[]string { return &access(o).Groups }, anyItem).
			means("The groups whose members may " + action + "."),
		optionalToggle(prefix+"logic_or", func(o *T) **bool { return &access(o).Either }).
			means("Whether it is enough to be in one of `" + prefix + "users` and `" + prefix + "groups`."),
	}
}
