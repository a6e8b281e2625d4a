// Package users finds accounts and groups through NSS, and the user at the other end of a Unix socket.
// It also switches a thread's credentials to a user's, to work on files with that user's rights.
package users

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	cacheLife     = time.Minute
	lookupTimeout = 10 * time.Second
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

// Group is a group as NSS gives it.
type Group struct {
	Name string
	GID  uint32
}

// Directory looks up users and groups by running getent and id, and caches the answers. Without cgo, os/user would
// miss LDAP and SSSD. The zero value is ready for use.
type Directory struct {
	accounts cache[Account]
	groups   cache[Group]
	names    cache[[]string]
}

// ByUID finds an account by number.
func (d *Directory) ByUID(uid uint32) (Account, error) {
	return d.accounts.get(strconv.FormatUint(uint64(uid), 10), lookUpAccount)
}

// ByName finds an account by name.
func (d *Directory) ByName(name string) (Account, error) {
	account, err := d.accounts.get(name, lookUpAccount)
	if err != nil {
		return Account{}, err
	}
	// getent takes a name that is a number for a uid, and so may find another user.
	if account.Name != name {
		return Account{}, errorf(BadUser, "no user is called %q", name)
	}
	return account, nil
}

// GroupOf finds one of a user's groups by name, or the primary one if name is empty.
func (d *Directory) GroupOf(account Account, name string) (Group, error) {
	primary := strconv.FormatUint(uint64(account.GID), 10)
	if name == "" || name == primary {
		group, err := d.groups.get(primary, lookUpGroup)
		if HasProblem(err, BadGroup) {
			return Group{primary, account.GID}, nil
		}
		return group, err
	}
	group, err := d.groups.get(name, lookUpGroup)
	if err != nil {
		return Group{}, err
	}
	if !slices.Contains(account.Groups, group.GID) {
		return Group{}, errorf(BadGroup, "user %s is not a member of group %s", account.Name, name)
	}
	return group, nil
}

// GroupNames lists all of a user's groups. One that has no name goes by its number.
func (d *Directory) GroupNames(user string) ([]string, error) {
	if _, err := d.ByName(user); err != nil {
		return nil, err
	}
	return d.names.get(user, func(user string) ([]string, error) {
		// id fails if a group has no name, but still prints the whole list.
		names, err := run("id", "-Gnz", "--", user)
		if names != "" {
			return strings.Split(strings.TrimSuffix(names, "\x00"), "\x00"), nil
		}
		return nil, err
	})
}

func lookUpAccount(key string) (Account, error) {
	fields, err := getent("passwd", key, 7, errorf(BadUser, "user %q is not known on this host", key))
	if err != nil {
		return Account{}, err
	}
	groups, err := run("id", "-G", "--", fields[0])
	if err != nil {
		return Account{}, err
	}
	ids, err := parseIDs(append(fields[2:4:4], strings.Fields(groups)...))
	if err != nil {
		return Account{}, err
	}
	return Account{Name: fields[0], UID: ids[0], GID: ids[1], Groups: ids[2:], Home: fields[5], Shell: fields[6]}, nil
}

func lookUpGroup(key string) (Group, error) {
	fields, err := getent("group", key, 4, errorf(BadGroup, "group %q is not known on this host", key))
	if err != nil {
		return Group{}, err
	}
	ids, err := parseIDs(fields[2:3])
	if err != nil {
		return Group{}, err
	}
	return Group{fields[0], ids[0]}, nil
}

func parseIDs(words []string) ([]uint32, error) {
	ids := make([]uint32, len(words))
	for i, word := range words {
		id, err := strconv.ParseUint(word, 10, 32)
		if err != nil {
			return nil, fmt.Errorf("NSS gave %q as an id", word)
		}
		ids[i] = uint32(id)
	}
	return ids, nil
}

// getent returns the fields of one entry of an NSS database, which must have width of them.
func getent(database, key string, width int, notFound error) ([]string, error) {
	const statusNotFound = 2
	line, err := run("getent", "--", database, key)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == statusNotFound {
		return nil, notFound
	}
	if err != nil {
		return nil, err
	}
	fields := strings.Split(line, ":")
	if len(fields) != width {
		return nil, fmt.Errorf("getent %s %s gave %q", database, key, line)
	}
	return fields, nil
}

func run(program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	output, err := exec.CommandContext(ctx, program, args...).Output()
	// The time limit ends the program with a signal. What it has printed by then may be incomplete.
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && !exit.Exited() {
		return "", errorf(NoAnswer, "cannot look up users with %s: it gave no answer", program)
	}
	if err != nil {
		return string(output), fmt.Errorf("cannot look up users with %s: %w", program, err)
	}
	return strings.TrimSuffix(string(output), "\n"), nil
}

// cache keeps answers for cacheLife, and runs one look-up at a time for each key. It keeps no failures.
type cache[V any] struct {
	mu      sync.Mutex
	entries map[string]*entry[V]
}

type entry[V any] struct {
	at    time.Time
	value func() (V, error)
}

func (c *cache[V]) get(key string, lookUp func(string) (V, error)) (V, error) {
	c.mu.Lock()
	e := c.entries[key]
	if e == nil || time.Since(e.at) > cacheLife {
		if c.entries == nil {
			c.entries = map[string]*entry[V]{}
		}
		e = &entry[V]{time.Now(), sync.OnceValues(func() (V, error) { return lookUp(key) })}
		c.entries[key] = e
	}
	c.mu.Unlock()
	value, err := e.value()
	if err != nil {
		c.mu.Lock()
		delete(c.entries, key)
		c.mu.Unlock()
	}
	return value, err
}
