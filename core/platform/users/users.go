// Package users finds accounts and groups through NSS, and the user at the other end of a Unix socket.
// It also switches a thread's credentials to a user's, to work on files with that user's rights.
package users

import (
	"slices"
	"strings"
)

// Account is a user as NSS gives it.
type Account struct {
	Name   string   `json:"name"`
	UID    uint32   `json:"uid"`
	GID    uint32   `json:"gid"`
	Groups []uint32 `json:"groups"`
	Home   string   `json:"home"`
	Shell  string   `json:"shell"`
}

// Directory looks up users and groups by running getent and id, and caches the answers. Without cgo, os/user would
// miss LDAP and SSSD. While NSS fails, a recent answer serves. Without one, the error has the problem NoAnswer.
// The zero value is ready for use.
type Directory struct {
	users  cache[Account]
	groups cache[Group]
	// These are by the user's name.
	gids       cache[[]uint32]
	groupNames cache[[]string]
	standings  cache[Standing]
	// inDomains is by a user's name and a list of SSSD's domains.
	inDomains cache[bool]
}

// ByUID finds an account by number, without its groups.
func (d *Directory) ByUID(uid uint32) (Account, error) { return d.user(formatID(uid)) }

// User finds an account by name, without its groups. A directory may know one account by several names, such as Ann
// and ann@example.com. The result has the name that NSS gives it.
func (d *Directory) User(name string) (Account, error) {
	account, err := d.user(name)
	// getent takes a name that is a number for a uid, and so may find another user.
	if err == nil && account.Name != name && isNumber(name) {
		return Account{}, errorf(BadUser, "no user is called %q", name)
	}
	return account, err
}

// isNumber tells whether a text has only digits, after any spaces and sign.
func isNumber(text string) bool {
	return strings.Trim(strings.TrimLeft(strings.TrimSpace(text), "+-"), "0123456789") == ""
}

func (d *Directory) user(key string) (Account, error) {
	account, err := d.users.get(key, func() answer[Account] { return lookUpUser(key) })
	return account, explain(err, "user "+key)
}

// ByName is like User, but adds the groups. During an outage, it may give only some of them.
func (d *Directory) ByName(name string) (Account, error) {
	account, err := d.User(name)
	if err != nil {
		return Account{}, err
	}
	account.Groups, err = d.gidsOf(account)
	if account.Groups == nil {
		return Account{}, err
	}
	return account, nil
}

// ForJob finds the account that a job runs as, with all its groups. A group that is not "" replaces the primary one.
func (d *Directory) ForJob(name, group string) (Account, error) {
	account, err := d.User(name)
	if err != nil {
		return Account{}, err
	}
	account.Groups, err = d.gidsOf(account)
	if err != nil && !d.hasUsualGroups(account) {
		return Account{}, err
	}
	if group == "" {
		return account, nil
	}
	chosen, err := d.GroupOf(account, group)
	account.GID = chosen.GID
	return account, err
}

// hasUsualGroups tells whether a list of groups from an outage is enough to start a job. It is if it has every group
// that the user was last known to have. A local user who has not been seen before is taken to have only local groups.
func (d *Directory) hasUsualGroups(account Account) bool {
	earlier := d.gids.latest(account.Name)
	if earlier == nil {
		return account.Groups != nil && isLocal(account.Name)
	}
	return !slices.ContainsFunc(earlier.value, func(gid uint32) bool { return !slices.Contains(account.Groups, gid) })
}

// gidsOf returns the numbers of a user's groups. With an error, it returns those that are known.
func (d *Directory) gidsOf(account Account) ([]uint32, error) {
	gids, err := d.gids.get(account.Name, func() answer[[]uint32] { return lookUpGIDs(account) })
	return gids, explain(err, "the groups of "+account.Name)
}
