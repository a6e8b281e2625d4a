package httpapi

import (
	"slices"
	"time"

	"purser/core/admit"
	"purser/core/api"
	"purser/core/model"
	"purser/core/state"
	"purser/core/store/raftlog"
)

const (
	// One request replays at most replayPageSize jobs, for at most maxReplayTime. The client asks again for the rest.
	replayPageSize = 5000
	maxReplayTime  = 5 * time.Second
)

func (s *Server) listHooks(who caller) (api.HookList, error) {
	if !who.operator && !who.hostRoot {
		return api.HookList{}, who.forbid("list the hooks")
	}
	return s.hookList(), nil
}

// hookList describes the hooks in force, with the calls on this head and on the nodes added up.
func (s *Server) hookList() api.HookList {
	set := s.Hooks.Current()
	list := api.HookList{
		Version:  set.Version,
		Loaded:   set.LoadedAt,
		Error:    set.LoadError,
		Handlers: append([]model.HookStats{}, set.Stats()...),
	}
	// A node may report only on the handlers that it has been given.
	isForeign := func(stats model.HookStats) bool {
		return !stats.Event.OnNodes() || !slices.Contains(set.Handlers, stats.Handler)
	}
	for name := range s.Store.View().Nodes.Keys() {
		status := s.Agents.Status(name)
		report := status.Hooks
		if report.Version == set.Version {
			list.Handlers = model.AddStats(list.Handlers, slices.DeleteFunc(slices.Clone(report.Stats), isForeign))
		}
		isOutdated := report.Version != set.Version || report.Error != ""
		if isOutdated && (len(set.ForNodes.Events) > 0 || status.Connected) {
			list.Outdated = append(list.Outdated, api.NodeVersion{
				Node:    name,
				Version: model.OneLine(report.Version),
				Error:   model.OneLine(report.Error),
			})
		}
	}
	return list
}

// testAdmitter returns an admitter with the hooks that a test brings, or else with those in force. Only a manager may
// have the head run other hooks. The caller must call release.
func (s *Server) testAdmitter(
	who caller, view *raftlog.View, test *api.HookTest,
) (admitter admit.Admitter, release func(), err error) {
	admitter = s.Admission.Admitter(view)
	if test.Set == nil {
		return admitter, func() {}, nil
	}
	if !who.manager {
		return admitter, nil, who.forbid("test other hooks here; purser sandbox gives a cluster of your own")
	}
	admitter.Hooks, err = s.Hooks.Open(*test.Set)
	if err != nil {
		return admitter, nil, model.Errorf(model.BadValue, "%v", err)
	}
	return admitter, admitter.Hooks.Close, nil
}

// replayHooks admits a page of past jobs again, and lists those that the hooks would treat differently.
func (s *Server) replayHooks(who caller, test *api.HookTest) (api.Replay, error) {
	if !who.manager {
		return api.Replay{}, who.forbid("replay other users' jobs")
	}
	view := s.Store.View()
	admitter, release, err := s.testAdmitter(who, view, test)
	if err != nil {
		return api.Replay{}, err
	}
	defer release()
	jobs, err := s.jobsToReplay(view, test)
	if err != nil {
		return api.Replay{}, err
	}
	replay := api.Replay{Different: []api.ReplayedJob{}}
	began := time.Now()
	// lacked is the last script or environment that a hook has asked for in vain.
	var lacked model.Hash
	lookUp := admitter.Environment
	admitter.Environment = func(job model.JobID, hash model.Hash) ([]byte, error) {
		data, err := lookUp(job, hash)
		if err != nil {
			lacked = hash
		}
		return data, err
	}
	for _, job := range jobs {
		lacked = ""
		replay.Next = job.ID.Seq + 1
		if job.Created < test.Since {
			continue
		}
		replayed, judged, differs := admitter.Replay(job, s.Admission.OwnerOf(job))
		replay.Jobs++
		switch {
		case lacked != "" && lacked == job.Spec.Script:
			replay.WithoutScript++
		case !judged:
			replay.Unjudged++
		case differs:
			replay.Different = append(replay.Different, replayed)
		}
		if time.Since(began) > maxReplayTime || who.ctx.Err() != nil {
			break
		}
	}
	return replay, nil
}

// jobsToReplay returns a page of the jobs and arrays in the history and in the state, in the order of their ids.
func (s *Server) jobsToReplay(view *raftlog.View, test *api.HookTest) ([]*model.Job, error) {
	var jobs []*model.Job
	for job, err := range s.History.Page(test.From, test.Since, view.Archived, replayPageSize) {
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, job)
	}
	archived := len(jobs)
	for id, job := range view.Jobs.From(model.PlainID(test.From)) {
		if id.IsMember() {
			continue
		}
		jobs = append(jobs, job)
		if len(jobs)-archived == replayPageSize {
			break
		}
	}
	slices.SortFunc(jobs, func(a, b *model.Job) int { return a.ID.Compare(b.ID) })
	return jobs[:min(len(jobs), replayPageSize)], nil
}

func (s *Server) listHookStore(who caller) ([]api.StoreWrite, error) {
	if !who.operator {
		return nil, who.forbid("read the hooks' store")
	}
	entries := []api.StoreWrite{}
	for key, value := range s.Store.View().Store.All() {
		entries = append(entries, api.StoreWrite{Key: key, Value: api.StoreValue(value)})
	}
	return entries, nil
}

func (s *Server) writeHookStore(who caller, req *api.StoreWrite) (empty, error) {
	if !who.manager {
		return empty{}, who.forbid("write to the hooks' store")
	}
	_, err := s.Commit.CommitWithRetry(who.key, func(view *raftlog.View) (state.Command, model.Blobs, error) {
		hookContext := s.HookRunner().NewContext(view.State, model.At(time.Now()))
		if _, err := hookContext.Write(req.Model()); err != nil {
			return state.Command{}, nil, err
		}
		attribution := who.attribution("write " + req.Key + " in the hooks' store")
		return state.Command{Txn: hookContext.WithoutTracking(), Attribution: attribution}, nil, nil
	})
	return empty{}, err
}

// PeriodicHost lets periodic hooks alter jobs and change settings by the same code, and with the same checks, as
// requests do.
func (s *Server) PeriodicHost() admit.PeriodicHost { return periodicHost{s} }

// periodicHost implements admit.PeriodicHost.
type periodicHost struct{ server *Server }

func (h periodicHost) State() *state.State { return h.server.Store.View().State }

func (h periodicHost) Commit(command state.Command) (state.Result, error) {
	return h.server.Commit.One(nil, command)
}

func (h periodicHost) Alter(requester admit.Requester, alteration *api.Alteration) error {
	_, err := h.server.alterAs(requester, state.RequestKey{}, alteration)
	return err
}

func (h periodicHost) Change(by string, change *model.Change) error {
	hook := caller{user: by, host: h.State().Server.Name, manager: true, operator: true, isHook: true}
	_, err := h.server.changeSettings(hook, change)
	return err
}
