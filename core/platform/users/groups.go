package users

import (
	"errors"
	"slices"
	"strings"
)

// Group is a group as NSS gives it.
type Group struct {
	Name string
	GID  uint32
}

// Group finds a group by name or by number.
func (d *Directory) Group(key string) (Group, error) {
	group, err := d.groups.get(key, func() answer[Group] { return lookUpGroup(key) })
	return group, explain(err, "group "+key)
}

// GroupOf finds one of a user's groups by name, or the primary one if name is empty. The problem is BadGroup only if
// the user is known not to be a member.
func (d *Directory) GroupOf(account Account, name string) (Group, error) {
	primary := formatID(account.GID)
	if name == "" || name == primary {
		group, err := d.groupFor(account, primary)
		if HasProblem(err, BadGroup) {
			return Group{primary, account.GID}, nil
		}
		return group, err
	}
	group, err := d.groupFor(account, name)
	if err != nil || group.GID == account.GID {
		return group, err
	}
	gids, err := d.gidsOf(account)
	switch {
	case slices.Contains(gids, group.GID):
		return group, nil
	case err != nil && gids != nil && isLocal(account.Name) && isLocalGroup(group.Name):
		// Even a partial list has all of a local user's local groups.
	case err != nil:
		return Group{}, err
	}
	return Group{}, errorf(BadGroup, "user %s is not a member of group %s", account.Name, name)
}

// groupFor is like Group, for a group that a user may be in. Sources other than SSSD do not tell of an outage, and only
// stop finding anything. So a group is taken not to exist only while the user still does.
func (d *Directory) groupFor(account Account, key string) (Group, error) {
	group, err := d.groups.get(key, func() answer[Group] {
		found := lookUpGroup(key)
		if HasProblem(found.err, BadGroup) {
			if err := checkStillKnown(account); err != nil {
				return answer[Group]{err: err}
			}
		}
		return found
	})
	if key != formatID(account.GID) && d.isMissingFromOwnDomain(account, err) {
		return Group{}, errorf(BadGroup, "user %s is in no group %q", account.Name, key)
	}
	return group, explain(err, "group "+key)
}

// isMissingFromOwnDomain tells whether a look-up found nothing although SSSD could reach the account's own domain. The
// outage of another domain then does not matter.
func (d *Directory) isMissingFromOwnDomain(account Account, err error) bool {
	failure, ok := errors.AsType[*Error](err)
	if !ok || len(failure.missingDuring) == 0 {
		return false
	}
	for _, status := range failure.missingDuring {
		key := account.Name + ":" + strings.Join(status.Online, ",")
		// The cache bounds the wait, after which isOnline is false.
		isOnline, _ := d.inDomains.get(key, func() answer[bool] {
			return answer[bool]{value: isInOnlineDomain(account, status), life: answerLife}
		})
		if !isOnline {
			return false
		}
	}
	return true
}

func checkStillKnown(account Account) error {
	if isLocal(account.Name) || lookUpUser(account.Name).err == nil {
		return nil
	}
	return errorf(NoAnswer, "NSS no longer finds user %s either", account.Name)
}

// GroupNames lists all of a user's groups. One that has no name goes by its number.
func (d *Directory) GroupNames(user string) ([]string, error) {
	account, err := d.User(user)
	if err != nil {
		return nil, err
	}
	gids, err := d.gidsOf(account)
	if err != nil {
		return nil, err
	}
	names, err := d.groupNames.get(account.Name, func() answer[[]string] { return d.nameGroups(account, gids) })
	return names, explain(err, "the groups of "+account.Name)
}

// nameGroups finds the names of a user's groups. The answer has no life of its own, because its parts are cached.
func (d *Directory) nameGroups(account Account, gids []uint32) answer[[]string] {
	if err := d.fetchGroups(gids); err != nil {
		return answer[[]string]{err: err}
	}
	names := make([]string, len(gids))
	for i, gid := range gids {
		group, err := d.groupFor(account, formatID(gid))
		switch {
		case HasProblem(err, BadGroup):
			names[i] = formatID(gid)
		case err != nil:
			return answer[[]string]{err: err}
		default:
			names[i] = group.Name
		}
	}
	return answer[[]string]{value: names}
}

// fetchGroups puts groups in the cache with one run of getent, because a user may have thousands.
func (d *Directory) fetchGroups(gids []uint32) error {
	var keys []string
	for _, gid := range gids {
		if key := formatID(gid); !d.groups.latest(key).isWithin(0) {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	entries, err := getent("group", keys...)
	for _, fields := range entries {
		if found := parseGroup(fields); found.err == nil {
			d.groups.put(formatID(found.value.GID), found.value, found.life)
		}
	}
	return err
}
