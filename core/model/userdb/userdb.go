// Package userdb presents this host's users and groups in the model's terms: as identities, and with the model's error
// codes. A daemon uses it in place of package users wherever a failure may reach a client.
package userdb

import (
	"cmp"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"purser/core/model"
	"purser/core/platform/users"
)

// Directory is a users.Directory whose errors have the model's codes. Its zero value is ready for use.
type Directory struct {
	host users.Directory
}

// ByUID finds an account by number, without its groups.
func (d *Directory) ByUID(uid uint32) (users.Account, error) {
	account, err := d.host.ByUID(uid)
	return account, withCode(err)
}

// User finds an account by any of its names, without its groups.
func (d *Directory) User(name string) (users.Account, error) {
	account, err := d.host.User(name)
	return account, withCode(err)
}

// ForJob finds the account that a job runs as, with all its groups. A group that is not "" replaces the primary one.
func (d *Directory) ForJob(name, group string) (users.Account, error) {
	account, err := d.host.ForJob(name, group)
	return account, withCode(err)
}

// Standing finds out whether an account may still be used.
func (d *Directory) Standing(name string) (users.Standing, error) {
	standing, err := d.host.Standing(name)
	return standing, withCode(err)
}

// ByName is like User, but adds the groups. During an outage, it may give only some of them.
func (d *Directory) ByName(name string) (users.Account, error) {
	account, err := d.host.ByName(name)
	return account, withCode(err)
}

// Peer finds the account of the process at the other end of a Unix socket, without its groups.
func (d *Directory) Peer(conn net.Conn) (users.Account, error) {
	account, err := d.host.Peer(conn)
	return account, withCode(err)
}

// HasGroup tells whether there is a group of some name.
func (d *Directory) HasGroup(name string) (bool, error) {
	_, err := d.host.Group(name)
	if users.HasProblem(err, users.BadGroup) {
		return false, nil
	}
	return err == nil, withCode(err)
}

// GroupOf finds one of a user's groups by name, or the primary one if name is empty.
func (d *Directory) GroupOf(account users.Account, name string) (users.Group, error) {
	group, err := d.host.GroupOf(account, name)
	return group, withCode(err)
}

// GroupNames lists a user's groups. If only is not "", it looks up no other group, and lists that one or none.
func (d *Directory) GroupNames(user, only string) ([]string, error) {
	if only == "" {
		names, err := d.host.GroupNames(user)
		return names, withCode(err)
	}
	member, err := d.isMember(user, only)
	if !member {
		return nil, withCode(err)
	}
	return []string{only}, nil
}

// Identity describes a user who asks for something. It asks NSS nothing until an access list names a group.
func (d *Directory) Identity(user, group, host string) model.Identity {
	var failure atomic.Pointer[error]
	identity := model.Identity{User: user, Group: group, Host: host}
	identity.AlsoIn = func(groups ...string) bool {
		// After one look-up has failed, the request does not wait for another.
		if failure.Load() != nil {
			return false
		}
		member, err := d.isInAny(user, groups)
		if err != nil {
			failure.Store(groupsFailure(user, err))
		}
		return member
	}
	identity.NameOf = func(text string) (string, error) {
		name, err := d.nameOf(text, func(suffix string) bool { return isOwnHost(suffix, host) })
		if err != nil {
			failure.Store(&err)
		}
		return name, err
	}
	identity.LookupFailure = func() error { return model.WithDefault(nil, failure.Load()) }
	return identity
}

// isInAny tells whether a user is in any of some groups. A failed look-up matters only if no other group matches.
func (d *Directory) isInAny(user string, groups []string) (_ bool, failure error) {
	// Each look-up that hangs takes a while. The next request finds it under way, and gets further.
	const patience = 3 * time.Second
	began := time.Now()
	for _, group := range groups {
		member, err := d.isMember(user, group)
		if member {
			return true, nil
		}
		failure = cmp.Or(failure, err)
		if failure != nil && time.Since(began) > patience {
			break
		}
	}
	return false, failure
}

// groupsFailure returns the error of a request for which a user's groups could not be looked up.
func groupsFailure(user string, cause error) *error {
	text := cause.Error()
	if failure, ok := errors.AsType[*users.Error](cause); ok {
		text = failure.Message
	}
	err := model.Errorf(model.Unavailable, "the groups of %s cannot be looked up now: %s", user, text)
	return &err
}

// isMember tells whether a user is in a group. An unknown group gives false. An unknown user gives an error, because
// an outage of some directories looks the same.
func (d *Directory) isMember(user, group string) (bool, error) {
	account, err := d.host.User(user)
	if err != nil {
		return false, err
	}
	_, err = d.host.GroupOf(account, group)
	if users.HasProblem(err, users.BadGroup) {
		return false, nil
	}
	return err == nil, err
}

var codes = map[users.Problem]model.Code{
	users.BadUser:   model.BadUser,
	users.BadGroup:  model.BadGroup,
	users.NoAnswer:  model.Unavailable,
	users.OtherUser: model.Forbidden,
}

// withCode turns a users.Error into a model.Error with the same message, and leaves any other error as it is.
func withCode(err error) error {
	failure, ok := errors.AsType[*users.Error](err)
	if !ok {
		return err
	}
	return model.Errorf(codes[failure.Problem], "%v", err)
}
