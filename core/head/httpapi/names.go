package httpapi

import (
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/model/userdb"
	"purser/core/store/raftlog"
)

// This file tells NAME@HOST from a name that has a domain, such as ann@ad.example.com.

// maxUsersAtHosts bounds the look-ups that one listing can cause.
const maxUsersAtHosts = 100

// checkAdministrators refuses a new manager or operator that is a user's whole name, with no host after it. Such an
// entry would appoint a different user, at a host that is named like the domain. It returns the attribute that has the
// entry. next is nil if the server's settings do not change.
func (s *Server) checkAdministrators(old, next *model.Server) (attribute string, _ error) {
	if next == nil {
		return "", nil
	}
	if err := s.checkHaveHosts(old.Managers, next.Managers); err != nil {
		return "managers", err
	}
	return "operators", s.checkHaveHosts(old.Operators, next.Operators)
}

func (s *Server) checkHaveHosts(old, next []string) error {
	for _, entry := range next {
		name := strings.TrimPrefix(entry, "+")
		if slices.Contains(old, entry) || strings.HasPrefix(name, "-") || !model.CouldBeNameWithDomain(name) {
			continue
		}
		user, err := s.Users.NameOf(name)
		if err != nil {
			return err
		}
		if withoutHost, _, _ := model.CutHost(name); user != "" && user != withoutHost {
			return model.Errorf(model.BadValue,
				"%s is a user's name, and needs a host after it; write %[2]s@HOST, or %[2]s@* for any host", name, user)
		}
	}
	return nil
}

// usersWithoutHosts returns the users whom the entries of qstat -u name.
func (s *Server) usersWithoutHosts(who caller, view *raftlog.View, entries []string) (names []string, _ error) {
	lookups := 0
	for _, entry := range entries {
		name, host, _ := model.CutHost(entry)
		switch {
		case entry == who.user:
			name = entry
		case !model.CouldBeNameWithDomain(entry):
		case lookups < maxUsersAtHosts:
			lookups++
			var err error
			if name, err = s.userOfEntry(view, entry); err != nil {
				return nil, err
			}
		case isClusterHost(view, host):
			return nil, model.Errorf(model.TooLarge,
				"the request names more than the limit of %d users with a host", maxUsersAtHosts)
		default:
			name = entry
		}
		names = append(names, name)
	}
	return names, nil
}

// userOfEntry returns the user whom an entry names, which may be a whole name or USER@HOST.
func (s *Server) userOfEntry(view *raftlog.View, entry string) (string, error) {
	user, err := s.Users.NameOf(entry)
	if user != "" {
		return user, nil
	}
	// A user who has left the directory may still have jobs.
	for range view.Jobs.WhereNoCopy(func(spec *model.Spec) bool { return spec.Owner == entry }) {
		return entry, nil
	}
	name, host, _ := model.CutHost(entry)
	if err != nil || isClusterHost(view, host) {
		return name, err
	}
	// To list the jobs of the user before the @ might list the wrong user's. To list none would hide the mistake.
	if other, _ := s.Users.NameOf(name); other != "" {
		return "", model.Errorf(model.BadUser,
			"no user is called %s, and the cluster has no host %s; write %s, or %[1]s@* for a former user",
			entry, host, name)
	}
	return entry, nil
}

// isClusterHost reports whether a name or a pattern matches the server, a head or another host of the cluster.
func isClusterHost(view *raftlog.View, pattern string) bool {
	if model.HostMatches(pattern, view.Server.Name) || view.Heads.Named(pattern) != nil {
		return true
	}
	for name := range view.Hosts.Keys() {
		if model.HostMatches(pattern, name) {
			return true
		}
	}
	return false
}

// identifyInGroup looks up a user, and a group that is given as GROUP, or as GROUP@HOST with a host of the cluster.
// The whole text is tried first.
func (s *Server) identifyInGroup(user, group, host string) (model.Identity, error) {
	identity, err := s.Admission.Identify(user, group, host)
	name, onHost, hasHost := model.CutHost(group)
	if err == nil || !hasHost || !isClusterHost(s.Store.View(), onHost) {
		return identity, err
	}
	// An outage must not turn a group with a domain into another one.
	if !model.HasCode(err, model.BadGroup) && !userdb.LooksLikeHost(onHost) {
		return identity, err
	}
	// The whole text may be a group that the user is not in.
	if exists, _ := s.Users.HasGroup(group); exists {
		return identity, err
	}
	withoutHost, secondErr := s.Admission.Identify(user, name, host)
	if model.HasCode(secondErr, model.BadGroup) {
		return identity, err
	}
	return withoutHost, secondErr
}
