package httpapi

import (
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/model"
	"purser/core/state"
	"purser/core/state/ledger"
	"purser/core/store/raftlog"
)

// checkIsNode refuses any caller but root on a compute node, as whom an agent makes the requests of its hooks.
func checkIsNode(view *raftlog.View, who caller) error {
	if !who.hostRoot || view.Nodes.Get(who.host) == nil {
		return who.forbid("make the requests of a hook on a compute node")
	}
	return nil
}

// isOnNode tells whether a job has an allocation on a node.
func isOnNode(view *raftlog.View, job model.JobID, node string) bool {
	isOfJob := func(a ledger.NodeAllocation) bool { return a.Run.Job == job }
	return slices.ContainsFunc(view.Ledger.Node(node).Allocations, isOfJob)
}

// readStoreForNode returns one key of the hooks' store. A node cannot list the keys.
func (s *Server) readStoreForNode(who caller, req *api.NodeStoreRead) (api.StoreValue, error) {
	view := s.Store.View()
	if err := checkIsNode(view, who); err != nil {
		return api.StoreValue{}, err
	}
	if err := (model.StoreWrite{Key: req.Key}).Check(); err != nil {
		return api.StoreValue{}, err
	}
	return api.StoreValue(view.Store.Get(req.Key)), nil
}

// readScriptForNode returns a job's script to one of its nodes. Only the first node gets the script with its launch.
func (s *Server) readScriptForNode(who caller, req *api.NodeScriptRead) (api.NodeScript, error) {
	view := s.Store.View()
	if err := checkIsNode(view, who); err != nil {
		return api.NodeScript{}, err
	}
	job := view.Jobs.Get(req.Job)
	if job == nil || !isOnNode(view, req.Job, who.host) {
		return api.NodeScript{}, model.Errorf(model.UnknownJob, "job %s is not running on %s", req.Job, who.host)
	}
	script, err := s.Store.Blob(job.Spec.Script)
	return api.NodeScript{Script: script}, err
}

// drainForNode drains or resumes the caller's own node.
func (s *Server) drainForNode(who caller, req *api.NodeDrain) (api.NodeDrainResult, error) {
	view := s.Store.View()
	if err := checkIsNode(view, who); err != nil {
		return api.NodeDrainResult{}, err
	}
	if !strings.HasPrefix(req.By, "hooks/") || req.Resume != (req.Reason == "") {
		return api.NodeDrainResult{}, model.Errorf(model.BadValue,
			"the request needs the hook's file and line, and a reason unless it resumes the node")
	}
	op := &state.SetHookDrain{
		Node:   who.host,
		Drain:  model.HookDrain{By: model.OneLine(req.By), Reason: model.OneLine(req.Reason), OnNode: true},
		Resume: req.Resume,
	}
	if req.Job != nil && isOnNode(view, *req.Job, who.host) {
		op.Job = req.Job
	}
	// A hook may ask at each call, so a request that changes nothing is kept out of the log.
	err := view.CheckHookDrain(op, view.Nodes.Get(who.host))
	if err == nil {
		_, err = s.Commit.One(nil, op.Command())
	}
	switch {
	case model.HasCode(err, model.NoChange):
		return api.NodeDrainResult{}, nil
	case model.HasCode(err, model.Forbidden), model.HasCode(err, model.Unsupported):
		return api.NodeDrainResult{Refusal: err.Error()}, nil
	}
	return api.NodeDrainResult{}, err
}
