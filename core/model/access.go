package model

import (
	"path"
	"slices"
	"strings"
)

// Access holds the access control lists of the server, of a queue or of the making of reservations. A list applies
// only if it is enabled.
type Access struct {
	UserACL  *bool    `json:"acl_user_enable,omitempty"`
	Users    []string `json:"acl_users,omitempty"`
	GroupACL *bool    `json:"acl_group_enable,omitempty"`
	Groups   []string `json:"acl_groups,omitempty"`
	HostACL  *bool    `json:"acl_host_enable,omitempty"`
	Hosts    []string `json:"acl_hosts,omitempty"`
	// Either admits a caller whom either the user list or the group list admits. By default both must.
	Either *bool `json:"acl_logic_or,omitempty"`
}

// Identity is the caller of a request, as the head has authenticated them.
type Identity struct {
	User, Group, Host string
	Root              bool
	// AlsoIn reports whether the caller belongs to any of some groups other than Group. It may be nil.
	AlsoIn func(groups ...string) bool
	// NameOf returns the name, as the directory spells it, of the user whom a text names. That is "" if it names no
	// user. NameOf may be nil.
	NameOf func(text string) (string, error)
	// LookupFailure returns the error of any look-up that failed in AlsoIn or NameOf. It may be nil.
	LookupFailure func() error
}

// OrLookupFailure returns verdict, which may be nil, unless a look-up for an access list has failed. It then returns
// an Unavailable error, so that the client tries again.
func (id Identity) OrLookupFailure(verdict error) error {
	if id.LookupFailure == nil {
		return verdict
	}
	if err := id.LookupFailure(); err != nil {
		return Errorf(Unavailable, "%v", err)
	}
	return verdict
}

// In reports whether the caller belongs to any of some groups.
func (id Identity) In(groups ...string) bool {
	return slices.Contains(groups, id.Group) || id.AlsoIn != nil && id.AlsoIn(groups...)
}

// IsAllowedByGroups evaluates an access list of groups. It asks about all the grants together, so that one which
// matches makes up for any that cannot be looked up.
func (id Identity) IsAllowedByGroups(list []string) bool {
	granted, denied := SplitAccessList(list)
	if slices.Contains(denied, "*") || id.In(denied...) {
		return false
	}
	return slices.Contains(granted, "*") || id.In(granted...)
}

// Refuses reports whether the lists keep a caller out and, if so, which one does: "users", "groups" or "hosts".
func (a *Access) Refuses(who Identity) (list string, refused bool) {
	byUser := WithDefault(false, a.UserACL)
	byGroup := WithDefault(false, a.GroupACL)
	userOut := byUser && !who.IsAllowedBy(a.Users)
	groupOut := byGroup && !who.IsAllowedByGroups(a.Groups)
	if byUser && byGroup && WithDefault(false, a.Either) && userOut != groupOut {
		userOut = false
		groupOut = false
	}
	switch {
	case userOut:
		return "users", true
	case groupOut:
		return "groups", true
	}
	return "hosts", WithDefault(false, a.HostACL) &&
		!Allows(a.Hosts, func(pattern string) bool { return HostMatches(pattern, who.Host) })
}

// Allows evaluates an access list. A matching entry that begins with a minus overrides all others. A lone plus or a
// star matches everyone.
func Allows(list []string, matches func(entry string) bool) bool {
	return evaluate(list, matches, matches)
}

// evaluate is like Allows, but compares the entries that grant and those that deny in different ways.
func evaluate(list []string, grants, denies func(entry string) bool) bool {
	granted, denied := SplitAccessList(list)
	if slices.Contains(denied, "*") || slices.ContainsFunc(denied, denies) {
		return false
	}
	return slices.Contains(granted, "*") || slices.ContainsFunc(granted, grants)
}

// SplitAccessList returns the names that an access list admits and those that it denies, without their signs. A lone
// plus becomes a star.
func SplitAccessList(list []string) (granted, denied []string) {
	for _, entry := range list {
		name, isDenial := strings.CutPrefix(strings.TrimPrefix(entry, "+"), "-")
		switch {
		case entry == "+":
			granted = append(granted, "*")
		case name == "":
		case isDenial:
			denied = append(denied, name)
		default:
			granted = append(granted, name)
		}
	}
	return granted, denied
}

// HostMatches reports whether a host matches a name, or a pattern such as *.example.org.
func HostMatches(pattern, host string) bool {
	matched, _ := path.Match(strings.ToLower(pattern), strings.ToLower(host))
	return matched || SameHost(pattern, host)
}
