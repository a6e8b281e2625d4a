package httpapi

import (
	"cmp"
	"errors"
	"fmt"

	"purser/core/api"
	"purser/core/head/settings"
	"purser/core/model"
	"purser/core/state"
	"purser/core/store/raftlog"
)

// errNoDifference ends an apply that has nothing to commit.
var errNoDifference = errors.New("the cluster already has the dump's settings")

// dumpName returns what messages call a dump.
func dumpName(req *api.DumpRequest) string {
	return model.OneLine(fmt.Sprintf("%.200s", cmp.Or(req.File, "the dump")))
}

// diffDump says what applyDump would do.
func (s *Server) diffDump(who caller, req *api.DumpRequest) (api.DumpResponse, error) {
	if !who.operator {
		return api.DumpResponse{}, who.forbid("compare a dump with the settings")
	}
	view := s.Store.View()
	dump, err := settings.ReadDump(view.State, dumpName(req), req.Text)
	if err != nil {
		return api.DumpResponse{}, err
	}
	plan, err := dump.Compare(view.State, s.Config.Get().Dialect)
	if err != nil {
		return api.DumpResponse{}, err
	}
	refusal := model.AsError(s.checkPlan(who, view, dump, plan))
	return api.DumpResponse{Differences: plan.Differences, Notices: plan.Notices, Refusal: refusal}, nil
}

// applyDump gives the cluster the settings of a dump, in one command.
func (s *Server) applyDump(who caller, req *api.DumpRequest) (api.DumpResponse, error) {
	if !who.manager {
		return api.DumpResponse{}, who.forbid("change the settings")
	}
	dump, err := settings.ReadDump(s.Store.View().State, dumpName(req), req.Text)
	if err != nil {
		return api.DumpResponse{}, err
	}
	s.settingsMu.Lock()
	defer s.settingsMu.Unlock()
	defer s.afterSettingsChange(s.Store.View().Server)
	resp := api.DumpResponse{Differences: []api.ObjectDifference{}}
	_, err = s.Commit.CommitWithRetry(who.key, func(view *raftlog.View) (state.Command, model.Blobs, error) {
		plan, err := dump.Compare(view.State, s.Config.Get().Dialect)
		if err != nil {
			return state.Command{}, nil, err
		}
		resp.Differences = plan.Differences
		resp.Notices = plan.Notices
		if len(plan.Differences) == 0 {
			return state.Command{}, nil, errNoDifference
		}
		if err := s.checkPlan(who, view, dump, plan); err != nil {
			return state.Command{}, nil, err
		}
		attribution := who.attribution("config apply " + dumpName(req) + ": " + plan.Summary())
		return state.Command{Op: &plan.Op, Attribution: attribution}, nil, nil
	})
	if errors.Is(err, errNoDifference) {
		return resp, nil
	}
	resp.Applied = true
	return resp, err
}

// checkPlan returns the reason for which a plan may not be applied, if there is one.
func (s *Server) checkPlan(who caller, view *raftlog.View, dump *settings.Dump, plan *settings.Plan) error {
	if err := plan.Check(); err != nil {
		return err
	}
	if attribute, err := s.checkAdministrators(view.Server, plan.Op.Server); err != nil {
		return dump.ServerError(attribute, err)
	}
	if err := s.checkGroupLists(view, &plan.Op); err != nil {
		return err
	}
	if attribute := lockedOutBy(who, view, plan.Op.Server); attribute != "" {
		return dump.ServerError(attribute, model.Errorf(model.Forbidden,
			"with this file's %s, %s could no longer change the settings; "+
				"if that is meant, have another manager or root on a head apply it", attribute, who))
	}
	return nil
}

// lockedOutBy names the attribute by which new settings of the server would take a manager's rights away. It is empty
// if there is none, or if server is nil.
func lockedOutBy(who caller, view *raftlog.View, server *model.Server) string {
	ownsHead := who.headOwner || who.token != nil && who.token.ByOwner
	if server == nil || !who.manager || ownsHead {
		return ""
	}
	onHead := who.head != nil || who.token != nil && who.token.Head != ""
	isManagerOn := func(host string) bool { return model.AllowsUser(server.Managers, who.user, host) }
	host := view.Hosts.Get(who.host)
	switch {
	case !isManagerOn(who.host) && (!onHead || !isManagerOn(server.Name)):
		return "managers"
	case !onHead && vouchesForAll(view.Server, host) && !vouchesForAll(server, host):
		return "submit_hosts"
	}
	return ""
}
