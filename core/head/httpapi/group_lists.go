package httpapi

import (
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/state"
	"purser/core/store/raftlog"
)

// checkGroupLists refuses a new entry such as "chem physics", if no group has that name but one of its words is a
// group. The entry would match nobody, and so deny nobody.
func (s *Server) checkGroupLists(view *raftlog.View, op *state.Configure) error {
	if op.Server != nil {
		if err := s.checkNewGroups(view.Server.Groups, op.Server.Groups); err != nil {
			return model.Errorf(model.AsError(err).Code, "acl_groups of the server: %v", err)
		}
		err := s.checkNewGroups(view.Server.ReservationAccess.Groups, op.Server.ReservationAccess.Groups)
		if err != nil {
			return model.Errorf(model.AsError(err).Code, "acl_resv_groups: %v", err)
		}
	}
	for _, queue := range op.Queues {
		var old []string
		if stored := view.Queues.Get(queue.Name); stored != nil {
			old = stored.Groups
		}
		if err := s.checkNewGroups(old, queue.Groups); err != nil {
			return model.Errorf(model.AsError(err).Code, "acl_groups of queue %s: %v", queue.Name, err)
		}
	}
	return nil
}

func (s *Server) checkNewGroups(old, next []string) error {
	added := slices.DeleteFunc(slices.Clone(next), func(entry string) bool { return slices.Contains(old, entry) })
	for _, name := range slices.Concat(model.SplitAccessList(added)) {
		if !strings.Contains(name, " ") {
			continue
		}
		exists, err := s.Users.HasGroup(name)
		if err != nil {
			return err
		}
		isGroup := func(word string) bool {
			found, _ := s.Users.HasGroup(word) // The directory has just answered.
			return found
		}
		if !exists && slices.ContainsFunc(strings.Fields(name), isGroup) {
			return model.Errorf(model.BadValue, "no group is called %q; put commas between the entries", name)
		}
	}
	return nil
}
