package model

import (
	"slices"
	"strings"
)

// This file compares a user with the entries of a list. An entry such as ann@ad.example.com can be read in two ways:
// as a whole name with a domain, or as ann at a host. A grant applies to only one of them, and a denial to both.

// IsAllowedBy evaluates an access list whose entries have the form USER or USER@HOST. An entry that is some user's
// whole name admits only that user, and nobody at a host of that name.
func (id Identity) IsAllowedBy(list []string) bool {
	grants := func(entry string) bool {
		return entry == id.User || isUserAtHost(entry, id.User, id.Host) && !id.mayNameAnother(entry)
	}
	return evaluate(list, grants, id.isDeniedBy)
}

// AllowsUser evaluates a list such as managers, in which what follows the last @ of a grant is always a host. It looks
// nothing up, so that an outage of the directory takes no administrator's rights away.
func AllowsUser(list []string, user, host string) bool {
	grants := func(entry string) bool { return isUserAtHost(entry, user, host) }
	return evaluate(list, grants, Identity{User: user, Host: host}.isDeniedBy)
}

// IsCalled reports whether USER or USER@HOST names the caller, at whichever host.
func (id Identity) IsCalled(text string) bool {
	name, _, _ := CutHost(text)
	return text == id.User || name == id.User && !id.mayNameAnother(text)
}

// isUserAtHost reports whether an entry matches a user, if what follows its last @ is read as a host.
func isUserAtHost(entry, user, host string) bool {
	name, hosts, hasHost := CutHost(entry)
	return (name == user || name == "*") && (!hasHost || HostMatches(hosts, host))
}

// mayNameAnother reports whether an entry that can be read as the caller at a host may be another user's whole name.
func (id Identity) mayNameAnother(entry string) bool {
	if id.NameOf == nil || !CouldBeNameWithDomain(entry) {
		return false
	}
	user, err := id.NameOf(entry)
	return err != nil || user != "" && user != id.User
}

// isDeniedBy reports whether a denial matches the caller in any of the ways in which it can be read.
func (id Identity) isDeniedBy(entry string) bool {
	if entry == id.User || isUserAtHost(entry, id.User, id.Host) {
		return true
	}
	readings := []string{entry}
	if name, hosts, hasHost := CutHost(entry); hasHost && HostMatches(hosts, id.Host) {
		readings = append(readings, name)
	}
	return slices.ContainsFunc(readings, id.mayAlsoBeCalled)
}

// mayAlsoBeCalled reports whether a name may be another spelling of the caller's, as AD\Ann may be of
// ann@ad.example.com. Only a name that differs in no more than its case and its domain is looked up.
func (id Identity) mayAlsoBeCalled(name string) bool {
	switch {
	case strings.EqualFold(name, id.User) && withoutDomain(name) != name:
		// Directories ignore the case of a name that has a domain.
		return true
	case id.NameOf == nil || !strings.EqualFold(withoutDomain(name), withoutDomain(id.User)):
		return false
	}
	user, err := id.NameOf(name)
	return err != nil || user == id.User
}

// withoutDomain returns the ann of ann@ad.example.com and of AD\ann.
func withoutDomain(name string) string {
	name, _, _ = CutHost(name)
	return name[strings.IndexByte(name, '\\')+1:]
}

// CutHost splits NAME@HOST at the last @, because a user's or a group's name may have one of its own.
func CutHost(text string) (name, host string, found bool) {
	at := strings.LastIndexByte(text, '@')
	if at < 0 {
		return text, "", false
	}
	return text[:at], text[at+1:], true
}

// CouldBeNameWithDomain reports whether NAME@HOST could also be one whole name, such as ann@ad.example.com. It could
// not if it is a pattern, or has a domain already.
func CouldBeNameWithDomain(text string) bool {
	return strings.Count(text, "@") == 1 && !strings.ContainsAny(text, `*?[\`)
}
