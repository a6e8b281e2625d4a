package server

import (
	"slices"
	"time"

	"purser/core/admit"
	"purser/core/api"
	"purser/core/model"
	"purser/core/state"
	"purser/core/store"
)

const (
	replayPage = 5000
	replayTime = 5 * time.Second
)

func (s *server) listHooks(who caller) (api.HookList, error) {
	if !who.operator && !who.hostRoot {
		return api.HookList{}, who.refuse("list the hooks")
	}
	return s.hookList(), nil
}

func (s *server) hookList() api.HookList {
	p := s.policy.Load()
	list := api.HookList{Version: p.Version, Loaded: p.loaded, Error: p.complaint, Handlers: append([]model.HookStats{}, p.Stats()...)}
	for name := range s.store.View().Nodes.Keys() {
		report := s.agents.seen(name).Hooks
		if report.Version == p.Version {
			// A node speaks only for the handlers that it has been given.
			list.Handlers = model.AddStats(list.Handlers, slices.DeleteFunc(slices.Clone(report.Stats), func(stats model.HookStats) bool {
				return !stats.Event.OnNodes() || !slices.Contains(p.Handlers, stats.Handler)
			}))
		}
		if (report.Version != p.Version || report.Error != "") && (len(p.forNodes.Events) > 0 || s.agents.seen(name).Connected) {
			list.Outdated = append(list.Outdated, api.NodeVersion{Node: name, Version: model.OneLine(report.Version), Error: model.OneLine(report.Error)})
		}
	}
	return list
}

// testGate has the candidate hooks, if there are any. Only a manager may have the head run them.
func (s *server) testGate(who caller, view *store.View, test *api.HookTest) (gate admit.Gate, done func(), err error) {
	if gate = s.gate(view); test.Set == nil {
		return gate, func() {}, nil
	} else if !who.manager {
		return gate, nil, who.refuse("test other hooks here; purser sandbox gives a cluster of your own")
	}
	if gate.Hooks, err = s.openHooks(*test.Set); err != nil {
		return gate, nil, model.Errorf(model.BadValue, "%v", err)
	}
	return gate, gate.Hooks.Close, nil
}

func (s *server) testHooks(who caller, test *api.HookTest) (api.Rehearsal, error) {
	if test.Submission == nil {
		return api.Rehearsal{}, model.Errorf(model.BadSyntax, "there is no submission to test")
	}
	asker, err := s.asker(who, test.Submission.Group)
	if err != nil {
		return api.Rehearsal{}, err
	}
	gate, done, err := s.testGate(who, s.store.View(), test)
	if err != nil {
		return api.Rehearsal{}, err
	}
	defer done()
	rehearsal, err := gate.Rehearse(asker, test.Submission)
	if rehearsal.Steps = visibleSteps(who, gate.State, rehearsal.Steps); !who.manager {
		rehearsal.Log, rehearsal.Writes = nil, nil
	}
	return rehearsal, err
}

// submittedSince lists a page of the jobs and arrays in the history and in the state, by number.
func (s *server) submittedSince(view *store.View, test *api.HookTest) (jobs []*model.Job, err error) {
	for job, err := range s.history.Page(test.From, test.Since, view.Archived, replayPage) {
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, job)
	}
	live := 0
	for id, job := range view.Jobs.From(model.PlainID(test.From)) {
		if !id.IsMember() {
			if jobs, live = append(jobs, job), live+1; live == replayPage {
				break
			}
		}
	}
	slices.SortFunc(jobs, func(a, b *model.Job) int { return a.ID.Compare(b.ID) })
	return jobs[:min(len(jobs), replayPage)], nil
}

func (s *server) replayHooks(who caller, test *api.HookTest) (api.Replay, error) {
	view, replay := s.store.View(), api.Replay{Different: []api.Replayed{}}
	if !who.manager {
		return replay, who.refuse("replay other users' jobs")
	}
	gate, done, err := s.testGate(who, view, test)
	if err != nil {
		return replay, err
	}
	defer done()
	jobs, err := s.submittedSince(view, test)
	began := time.Now()
	for _, job := range jobs {
		if replay.Next = job.ID.Seq + 1; job.Created < test.Since {
			continue
		}
		replayed, judged, differs := gate.Replay(job, s.ownerOf(job))
		if replay.Jobs++; !judged {
			replay.Unjudged++
		} else if differs {
			replay.Different = append(replay.Different, replayed)
		}
		if time.Since(began) > replayTime || who.connected.Err() != nil {
			break
		}
	}
	return replay, err
}

func (s *server) listStore(who caller) ([]model.StoreWrite, error) {
	entries := []model.StoreWrite{}
	if !who.operator {
		return nil, who.refuse("read the hooks' store")
	}
	for key, value := range s.store.View().Store.All() {
		entries = append(entries, model.StoreWrite{Key: key, Value: value})
	}
	return entries, nil
}

func (s *server) writeStore(who caller, write *model.StoreWrite) (done, error) {
	if !who.manager {
		return done{}, who.refuse("write to the hooks' store")
	}
	_, err := s.commitFresh(who.key, func(view *store.View) (state.Command, model.Blobs, error) {
		d := s.advisor().Desk(view.State, model.At(time.Now()))
		_, err := d.Write(*write)
		return state.Command{Txn: d.Blind(), Attribution: who.attribution("write " + write.Key + " in the hooks' store")}, nil, err
	})
	return done{}, err
}
