package httpapi

import (
	"fmt"

	"purser/core/api"
	"purser/core/head/settings"
	"purser/core/model"
	"purser/core/state"
	"purser/core/store/raftlog"
)

// newEditor returns an editor of settings that has the caller's rights.
func newEditor(view *raftlog.View, who caller) *settings.Editor {
	return settings.NewEditor(view.State, settings.Author{
		User:     who.user,
		Host:     who.host,
		Manager:  who.manager,
		Operator: who.operator,
		HostRoot: who.hostRoot,
	})
}

// changeSettings makes one qmgr change, whole or not at all.
func (s *Server) changeSettings(who caller, change *model.Change) (api.ChangeResponse, error) {
	s.settingsMu.Lock()
	defer s.settingsMu.Unlock()
	var resp api.ChangeResponse
	defer s.afterSettingsChange(s.Store.View().Server)
	_, err := s.Commit.CommitWithRetry(who.key, func(view *raftlog.View) (state.Command, model.Blobs, error) {
		editor := newEditor(view, who)
		if err := editor.Apply(change); err != nil {
			return state.Command{}, nil, err
		}
		op := editor.Result()
		if _, err := s.checkAdministrators(view.Server, op.Server); err != nil {
			return state.Command{}, nil, err
		}
		if err := s.checkGroupLists(view, op); err != nil {
			return state.Command{}, nil, err
		}
		resp.Notices = editor.Notices()
		command := state.Command{Op: op}
		// A hook that keeps a count up to date would soon push all else out of the record of changes.
		if !who.isHook {
			command.Attribution = who.attribution(change.String())
		}
		return command, nil, nil
	})
	if err == nil && who.isHook {
		s.Log.Info("settings changed", "by", who.user, "change", change.String())
	}
	return resp, err
}

// afterSettingsChange tells the hosts of a change that concerns them. It is called after a commit that failed too,
// because that may still have taken effect.
func (s *Server) afterSettingsChange(old *model.Server) {
	s.Agents.DisconnectUnenrolled(s.Store.View())
	if s.Store.View().Server.QsubArguments != old.QsubArguments {
		s.PublishSite()
		s.Agents.WakeAll()
	}
}

// importSettings makes many changes as one, or in a trial only checks them.
func (s *Server) importSettings(who caller, req *api.Import) (empty, error) {
	if !who.manager {
		return empty{}, who.forbid("import settings")
	}
	s.settingsMu.Lock()
	defer s.settingsMu.Unlock()
	if req.DryRun {
		view := s.Store.View()
		op, err := s.planImport(view, who, req)
		if err != nil {
			return empty{}, err
		}
		return empty{}, view.CheckConfigure(op)
	}
	resume := s.Scheduler.Pause()
	defer resume()
	_, err := s.Commit.CommitWithRetry(who.key, func(view *raftlog.View) (state.Command, model.Blobs, error) {
		op, err := s.planImport(view, who, req)
		if err != nil {
			return state.Command{}, nil, err
		}
		what := fmt.Sprintf("import %s, %s and %s",
			model.Plural(len(op.Queues), "queue"),
			model.Plural(len(op.Nodes), "node"),
			model.Plural(len(op.Standing), "reservation"))
		return state.Command{Op: op, Attribution: who.attribution(what)}, nil, nil
	})
	s.Agents.DisconnectUnenrolled(s.Store.View())
	return empty{}, err
}

// planImport returns the operation that makes the changes of an import.
func (s *Server) planImport(view *raftlog.View, who caller, req *api.Import) (*state.Configure, error) {
	editor := newEditor(view, who)
	if err := editor.Import(req); err != nil {
		return nil, err
	}
	op := editor.Result()
	if _, err := s.checkAdministrators(view.Server, op.Server); err != nil {
		return nil, err
	}
	return op, s.checkGroupLists(view, op)
}

// listChanges returns the record of who changed which settings.
func (s *Server) listChanges(who caller) ([]api.ChangeRecord, error) {
	if !who.operator {
		return nil, who.forbid("read the record of changes")
	}
	records := []api.ChangeRecord{}
	for record := range s.Store.View().Changes.Values() {
		records = append(records, api.ChangeRecord(*record))
	}
	return records, nil
}

// reboot asks for some nodes to reboot once they are idle, or calls that off.
func (s *Server) reboot(who caller, req *api.RebootRequest) (api.RebootResponse, error) {
	var resp api.RebootResponse
	if !who.manager {
		return resp, who.forbid("reboot nodes")
	}
	verb := "reboot "
	if req.Cancel {
		verb = "cancel the reboot of "
	}
	_, err := s.Commit.CommitWithRetry(who.key, func(view *raftlog.View) (state.Command, model.Blobs, error) {
		names, err := view.ChooseNodes(req.Nodes...)
		if err != nil {
			return state.Command{}, nil, err
		}
		resp.Nodes = names
		op := &state.Reboot{Nodes: names, By: who.String(), Done: req.Cancel}
		return state.Command{Op: op, Attribution: who.attribution(verb + model.NameRanges(names))}, nil, nil
	})
	s.Agents.Wake(resp.Nodes)
	return resp, err
}
