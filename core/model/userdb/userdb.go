// Package userdb presents this host's users and groups in the model's terms: as identities, and with the model's error
// codes. A daemon uses it in place of package users wherever a failure may reach a client.
package userdb

import (
	"errors"
	"net"
	"sync/atomic"

	"purser/core/model"
	"purser/core/platform/users"
)

// Directory is a users.Directory whose errors have the model's codes. Its zero value is ready for use.
type Directory struct {
	host users.Directory
}

// ByUID finds an account by number.
func (d *Directory) ByUID(uid uint32) (users.Account, error) {
	account, err := d.host.ByUID(uid)
	return account, withCode(err)
}

// ByName finds an account by name.
func (d *Directory) ByName(name string) (users.Account, error) {
	account, err := d.host.ByName(name)
	return account, withCode(err)
}

// Peer finds the account of the process at the other end of a Unix socket.
func (d *Directory) Peer(conn net.Conn) (users.Account, error) {
	account, err := d.host.Peer(conn)
	return account, withCode(err)
}

// GroupOf finds one of a user's groups by name, or the primary one if name is empty.
func (d *Directory) GroupOf(account users.Account, name string) (users.Group, error) {
	group, err := d.host.GroupOf(account, name)
	return group, withCode(err)
}

// GroupNames lists all of a user's groups.
func (d *Directory) GroupNames(user string) ([]string, error) {
	names, err := d.host.GroupNames(user)
	return names, withCode(err)
}

// Identity describes a user who asks for something. It asks NSS nothing until an access list names a group.
func (d *Directory) Identity(user, group, host string) model.Identity {
	var failure atomic.Pointer[error]
	identity := model.Identity{User: user, Group: group, Host: host}
	identity.AlsoIn = func(name string) bool {
		// After one look-up has failed, the request does not wait for another.
		if failure.Load() != nil {
			return false
		}
		member, err := d.isMember(user, name)
		if err != nil {
			failure.Store(&err)
		}
		return member
	}
	identity.NameOf = func(text string) (string, error) {
		name, err := d.NameOf(text)
		if err != nil {
			failure.Store(&err)
		}
		return name, err
	}
	identity.LookupFailure = func() error { return model.WithDefault(nil, failure.Load()) }
	return identity
}

// isMember tells whether a user is in a group. An unknown user or group gives false, and an error means that NSS
// did not answer.
func (d *Directory) isMember(user, group string) (bool, error) {
	account, err := d.ByName(user)
	if model.HasCode(err, model.BadUser) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	_, err = d.GroupOf(account, group)
	if model.HasCode(err, model.BadGroup) {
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
