package model

import (
	"path"
	"strings"
)

// Access is the lists that guard the server, a queue or the making of reservations. Each counts only if it is enabled.
type Access struct {
	UserACL  *bool    `json:"acl_user_enable,omitempty"`
	Users    []string `json:"acl_users,omitempty"`
	GroupACL *bool    `json:"acl_group_enable,omitempty"`
	Groups   []string `json:"acl_groups,omitempty"`
	HostACL  *bool    `json:"acl_host_enable,omitempty"`
	Hosts    []string `json:"acl_hosts,omitempty"`
	// Either lets in those whom the users or the groups admit, and not only those whom both do.
	Either *bool `json:"acl_logic_or,omitempty"`
}

// Person is someone who asks for something, as the head has established it.
type Person struct {
	User, Group, Host string
	Root              bool
	// AlsoIn tells whether they belong to a group other than Group. It may be nil.
	AlsoIn func(group string) bool
	// LookupFailure gives the error of any look-up for which AlsoIn had to answer false. It may be nil.
	LookupFailure func() error
}

// Doubt passes on a verdict about the person, which may be nil, unless it rests on a look-up that failed.
// The error is then Unavailable, so that the request is tried again.
func (p Person) Doubt(verdict error) error {
	if p.LookupFailure == nil {
		return verdict
	}
	if err := p.LookupFailure(); err != nil {
		return Errorf(Unavailable, "the groups of %s cannot be looked up now: %v", p.User, err)
	}
	return verdict
}

// In tells whether they belong to a group.
func (p Person) In(group string) bool { return group == p.Group || p.AlsoIn != nil && p.AlsoIn(group) }

// Refuses names the list that keeps someone out: users, groups or hosts.
func (a *Access) Refuses(who Person) (list string, refused bool) {
	byUser, byGroup := Or(false, a.UserACL), Or(false, a.GroupACL)
	userOut, groupOut := byUser && !Listed(a.Users, who.User, who.Host), byGroup && !Lets(a.Groups, who.In)
	if byUser && byGroup && Or(false, a.Either) && userOut != groupOut {
		userOut, groupOut = false, false
	}
	switch {
	case userOut:
		return "users", true
	case groupOut:
		return "groups", true
	}
	return "hosts", Or(false, a.HostACL) && !Lets(a.Hosts, func(pattern string) bool { return HostMatches(pattern, who.Host) })
}

// Lets reads an access list. A matching entry that begins with a minus beats
// all others, and a lone plus or a star matches everyone.
func Lets(list []string, matches func(entry string) bool) bool {
	listed := false
	for _, entry := range list {
		name, denies := strings.CutPrefix(strings.TrimPrefix(entry, "+"), "-")
		if entry == "+" || name == "*" || name != "" && matches(name) {
			if denies {
				return false
			}
			listed = true
		}
	}
	return listed
}

// Listed is Lets for entries of the form user or user@host.
func Listed(list []string, user, host string) bool {
	return Lets(list, func(entry string) bool {
		name, hosts, hasHost := strings.Cut(entry, "@")
		return (name == user || name == "*") && (!hasHost || HostMatches(hosts, host))
	})
}

// HostMatches takes a name or a pattern such as *.example.org.
func HostMatches(pattern, host string) bool {
	matched, _ := path.Match(strings.ToLower(pattern), strings.ToLower(host))
	return matched || SameHost(pattern, host)
}

// accessRows gives the rows for users and groups, whose names begin with prefix.
func accessRows[T any](prefix string, access func(*T) *Access) []attribute[T] {
	return []attribute[T]{
		optionalToggle(prefix+"user_enable", func(o *T) **bool { return &access(o).UserACL }),
		list(prefix+"users", func(o *T) *[]string { return &access(o).Users }, anyItem),
		optionalToggle(prefix+"group_enable", func(o *T) **bool { return &access(o).GroupACL }),
		list(prefix+"groups", func(o *T) *[]string { return &access(o).Groups }, anyItem),
		optionalToggle(prefix+"logic_or", func(o *T) **bool { return &access(o).Either }),
	}
}
