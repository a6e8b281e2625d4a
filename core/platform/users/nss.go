package users

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"purser/core/platform/sssd"
)

const (
	answerLife = time.Minute
	// NSS cannot give a group's name or number without all its members. So a big group's are kept for longer.
	bigGroupLife    = 24 * time.Hour
	bigGroupMembers = 500
	// programTimeout is longer than any caller waits, so that a slow answer is there for the next caller.
	programTimeout = 2 * time.Minute
)

// lookUpUser finds an account by name or by number. It leaves out the groups.
func lookUpUser(key string) answer[Account] {
	fields, err := findEntry("passwd", key, errorf(BadUser, "user %q is not known on this host", key))
	if err != nil {
		return answer[Account]{err: err}
	}
	if len(fields) != 7 {
		return answer[Account]{err: errorf(NoAnswer, "getent passwd %s gave %d fields", key, len(fields))}
	}
	ids, err := parseIDs(fields[2:4])
	if err != nil {
		return answer[Account]{err: err}
	}
	account := Account{Name: fields[0], UID: ids[0], GID: ids[1], Home: fields[5], Shell: fields[6]}
	return answer[Account]{value: account, life: answerLife}
}

// lookUpGIDs lists the numbers of a user's groups, which does not need their members. If the list may be incomplete,
// the answer has both the list and an error.
func lookUpGIDs(account Account) answer[[]uint32] {
	before := sssd.ReadStatus()
	output, err := run("id", "-G", "--", account.Name)
	if err != nil {
		return answer[[]uint32]{err: err}
	}
	gids, err := parseIDs(strings.Fields(output))
	if err != nil {
		return answer[[]uint32]{err: err}
	}
	// The directory may have gone away during the look-up, or have come back.
	for _, status := range []sssd.Status{before, sssd.ReadStatus()} {
		if status.Outage() != "" && !isUnaffected(account, status) {
			return answer[[]uint32]{value: gids, err: errorf(NoAnswer, "%s", status.Outage())}
		}
	}
	return answer[[]uint32]{value: gids, life: answerLife}
}

// isUnaffected tells whether an outage hides none of an account's groups.
func isUnaffected(account Account, status sssd.Status) bool {
	if status.Stopped {
		return false
	}
	return isInOnlineDomain(account, status) || isLocal(account.Name) && isUnknownToSSSD(account.Name)
}

// isUnknownToSSSD tells whether SSSD has no user of some name. If it has, a local user of that name gets its groups.
func isUnknownToSSSD(name string) bool {
	output, err := run("getent", "--service=sss", "--", "passwd", name)
	return err == nil && output == ""
}

// isInOnlineDomain tells whether an account belongs to a domain that SSSD can reach.
func isInOnlineDomain(account Account, status sssd.Status) bool {
	name := strings.ToLower(account.Name)
	return slices.ContainsFunc(status.Online, func(domain string) bool {
		domain = strings.ToLower(domain)
		if strings.ContainsAny(name, `@\`) {
			return strings.HasSuffix(name, "@"+domain) || strings.HasPrefix(name, domain+`\`)
		}
		entries, _ := getent("passwd", account.Name+"@"+domain) // After a failure there are none.
		return len(entries) == 1 && entries[0][0] == account.Name
	})
}

// isLocal tells whether a user is in /etc/passwd.
func isLocal(name string) bool { return hasEntry("/etc/passwd", name) }

// isLocalGroup tells whether a group is in /etc/group.
func isLocalGroup(name string) bool { return hasEntry("/etc/group", name) }

func hasEntry(file, name string) bool {
	text, _ := os.ReadFile(file) // A missing file has no entries.
	return strings.Contains("\n"+string(text), "\n"+name+":")
}

// lookUpGroup finds a group by name or by number.
func lookUpGroup(key string) answer[Group] {
	fields, err := findEntry("group", key, errorf(BadGroup, "group %q is not known on this host", key))
	if err != nil {
		return answer[Group]{err: err}
	}
	return parseGroup(fields)
}

func parseGroup(fields []string) answer[Group] {
	if len(fields) != 4 {
		return answer[Group]{err: errorf(NoAnswer, "getent group %s gave %d fields", fields[0], len(fields))}
	}
	ids, err := parseIDs(fields[2:3])
	if err != nil {
		return answer[Group]{err: err}
	}
	found := answer[Group]{value: Group{fields[0], ids[0]}, life: answerLife}
	if members := strings.Count(fields[3], ",") + 1; members >= bigGroupMembers {
		found.life = bigGroupLife
	}
	return found
}

func parseIDs(words []string) ([]uint32, error) {
	ids := make([]uint32, len(words))
	for i, word := range words {
		id, err := strconv.ParseUint(word, 10, 32)
		if err != nil {
			return nil, errorf(NoAnswer, "NSS gave %q as an id", word)
		}
		ids[i] = uint32(id)
	}
	return ids, nil
}

func formatID(id uint32) string { return strconv.FormatUint(uint64(id), 10) }

// findEntry returns the fields of one entry of an NSS database. It returns notFound only if SSSD has no outage that
// could hide the entry.
func findEntry(database, key string, notFound error) ([]string, error) {
	const longestName = 1024
	if len(key) > longestName || strings.ContainsRune(key, 0) {
		return nil, notFound
	}
	// It looks twice, because an outage may have ended between the first look and the question to SSSD.
	var statuses []sssd.Status
	for range 2 {
		entries, err := getent(database, key)
		if err != nil {
			return nil, err
		}
		if len(entries) > 0 {
			return entries[0], nil
		}
		status := sssd.ReadStatus()
		statuses = append(statuses, status)
		if len(status.Online) == 0 {
			break
		}
	}
	for _, status := range statuses {
		if status.Outage() != "" {
			return nil, &Error{Problem: NoAnswer, Message: status.Outage(), missingDuring: statuses}
		}
	}
	return nil, notFound
}

// getent returns the fields of those entries of an NSS database that it finds.
func getent(database string, keys ...string) (entries [][]string, err error) {
	output, err := run("getent", append([]string{"--", database}, keys...)...)
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(output) {
		entries = append(entries, strings.Split(strings.TrimSuffix(line, "\n"), ":"))
	}
	return entries, nil
}

// run returns the output of getent or id. Each of its errors has the problem NoAnswer.
func run(program string, args ...string) (string, error) {
	const statusNotFound = 2
	ctx, cancel := context.WithTimeout(context.Background(), programTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, program, args...)
	// SSSD's cache in shared memory keeps an incomplete list of groups for five minutes after an outage.
	command.Env = append(os.Environ(), "SSS_NSS_USE_MEMCACHE=NO")
	output, err := command.Output()
	exit, hasRun := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil || hasRun && program == "getent" && exit.ExitCode() == statusNotFound:
		return string(output), nil
	case hasRun && !exit.Exited():
		return "", errorf(NoAnswer, "%s gave no answer", program)
	}
	if outage := sssd.ReadStatus().Outage(); outage != "" {
		return "", errorf(NoAnswer, "%s", outage)
	}
	return "", errorf(NoAnswer, "%s failed: %v", program, err)
}
