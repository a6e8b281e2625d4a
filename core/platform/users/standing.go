package users

import (
	"path"
	"strconv"
	"strings"
	"time"

	"purser/core/platform/sssd"
)

// standingLife is short, because an administrator who locks an account wants that to take effect.
const standingLife = 5 * time.Second

// These are the ways in which an account can be closed. Each follows the words "the account".
const (
	isLocked   = "is locked"
	hasExpired = "has expired"
)

// Standing says whether an account may still be used.
type Standing struct {
	UID uint32
	// Closed is "is locked", "has expired" or "".
	Closed string
	// NoShell is true if the login shell refuses logins, and NoAccess if SSSD refuses them on this host. Either may
	// mean that the account is locked. But a service's account has no shell, and a host may be closed to most users.
	NoShell, NoAccess bool
}

// Standing checks an account in the shadow database and with SSSD. Only root can read the shadow database.
func (d *Directory) Standing(name string) (Standing, error) {
	standing, err := d.standings.get(name, func() answer[Standing] {
		standing, err := lookUpStanding(name)
		if err != nil {
			return answer[Standing]{err: err}
		}
		return answer[Standing]{value: standing, life: standingLife}
	})
	return standing, explain(err, "the account of "+name)
}

func lookUpStanding(name string) (standing Standing, err error) {
	// SSSD is asked first, because it then reads the account from the directory again.
	if !isLocal(name) {
		access, err := sssd.CheckAccess(name)
		if err != nil {
			return Standing{}, errorf(NoAnswer, "%v", err)
		}
		standing.NoAccess = access == sssd.Denied
		standing.Closed = map[sssd.Access]string{sssd.Locked: isLocked, sssd.Expired: hasExpired}[access]
	}
	user := lookUpUser(name)
	if user.err != nil {
		return Standing{}, user.err
	}
	standing.UID = user.value.UID
	shell := path.Base(user.value.Shell)
	standing.NoShell = shell == "nologin" || shell == "false"
	entries, err := getent("shadow", name)
	if len(entries) > 0 && standing.Closed == "" {
		standing.Closed = closedInShadow(entries[0], time.Now())
	}
	return standing, err
}

// closedInShadow says how an entry of the shadow database closes its account, or returns "" if it does not.
func closedInShadow(fields []string, now time.Time) string {
	const password, lastChange, maxAge, inactivity, expiry = 1, 2, 4, 6, 7
	if len(fields) <= expiry {
		return ""
	}
	// An empty field turns its check off, as -1 does.
	days := func(field int) int64 {
		if number, err := strconv.ParseInt(fields[field], 10, 64); err == nil {
			return number
		}
		return -1
	}
	today := now.Unix() / (24 * 60 * 60)
	ages := days(lastChange) > 0 && days(maxAge) >= 0 && days(inactivity) >= 0
	switch {
	// A lock puts ! before the hash. With no hash, as in ! and !*, the account merely has no password.
	case strings.HasPrefix(fields[password], "!") && strings.Trim(fields[password], "!*x") != "":
		return isLocked
	case days(expiry) >= 0 && today >= days(expiry):
		return hasExpired
	case ages && today > days(lastChange)+days(maxAge)+days(inactivity):
		return hasExpired
	}
	return ""
}
