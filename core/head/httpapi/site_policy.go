package httpapi

import (
	"fmt"

	"purser/core/api"
	"purser/core/model"
)

// Hooks run as root on the nodes, and their data files may hold secrets. So the routes that read or change the policy
// itself are for those who could read and edit a head's files, and not for managers.

func (s *Server) policyStatus(who caller) (api.PolicyStatus, error) {
	if !who.operator {
		return api.PolicyStatus{}, who.forbid("list the versions of the policy")
	}
	status := api.PolicyStatus{Versions: []api.PolicyVersion{}, Heads: s.Peers.PolicyFiles()}
	for v := range s.Store.View().Policies.Values() {
		version := api.PolicyVersion{Version: v.Number, At: v.At, By: v.By, What: v.What}
		status.Versions = append(status.Versions, version)
	}
	return status, nil
}

func (s *Server) policyFiles(who caller) (api.SitePolicy, error) {
	if !who.headOwner {
		return api.SitePolicy{}, who.forbid("read the policy's files; only root on a head may")
	}
	version, err := s.Policy.InForce()
	if err != nil {
		return api.SitePolicy{}, err
	}
	return api.SitePolicy{
		Version:   version.Number,
		Dialect:   version.Policy.Dialect,
		Scheduler: version.Policy.Scheduler,
		Hooks:     version.Policy.Hooks(),
	}, nil
}

func (s *Server) publishPolicy(who caller, req *api.SitePolicy) (api.PublishResponse, error) {
	if !who.headOwner {
		return api.PublishResponse{}, who.forbid("publish a policy; only root on a head may")
	}
	policy := model.SitePolicy{Dialect: req.Dialect, Scheduler: req.Scheduler, Files: model.PolicyFilesOf(req.Hooks)}
	return s.Policy.Replace(policy, who.String(), "publish all files")
}

func (s *Server) rollBackPolicy(who caller, req *api.RollbackRequest) (api.PublishResponse, error) {
	if !who.headOwner {
		return api.PublishResponse{}, who.forbid("roll back the policy; only root on a head may")
	}
	newest, err := s.Policy.InForce()
	if err != nil {
		return api.PublishResponse{}, err
	}
	view := s.Store.View()
	wanted := view.Policies.Get(req.Version)
	if wanted == nil {
		oldest, _, _ := view.Policies.First()
		return api.PublishResponse{}, model.Errorf(model.BadValue,
			"there is no version %d; the cluster keeps versions %d to %d", req.Version, oldest, newest.Number)
	}
	return s.Policy.Replace(wanted.Policy, who.String(), fmt.Sprintf("roll back to version %d", wanted.Number))
}
