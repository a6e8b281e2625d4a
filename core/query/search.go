// Package query answers questions about a view and the history: pages of jobs, the cluster in brief, timelines and events.
package query

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/history"
	"purser/core/model"
	"purser/core/state"
)

// scanLimit bounds the finished jobs that one page looks through.
const scanLimit = 10_000

// Page is some jobs, newest first.
type Page struct {
	Jobs       []*model.Job
	Next       *model.JobID
	Unfinished int
}

type search struct {
	api.Search
	state  *state.State
	before model.JobID
	// number is the Text, if that is a job's.
	number int64
}

// PageSize checks a limit, and gives its default.
func PageSize(limit int) (int, error) {
	if limit > api.MaxPage {
		return 0, model.Errorf(model.TooLarge, "limit is above the limit of %d", api.MaxPage)
	}
	return cmp.Or(limit, 100), nil
}

// Search finds one page.
func Search(live *state.State, past *history.History, wanted api.Search) (page Page, err error) {
	s := &search{Search: wanted, state: live, before: model.Or(model.JobID{Seq: math.MaxInt64, Index: math.MaxInt}, wanted.Before), number: -1}
	if err := s.prepare(); err != nil {
		return page, err
	}
	page.Jobs, page.Unfinished = s.searchState()
	if slices.Contains(s.States, model.Finished) && s.Node == "" {
		var finished []*model.Job
		if finished, page.Next, err = s.searchHistory(past); err != nil {
			return page, err
		}
		page.Jobs = append(page.Jobs, finished...)
	}
	slices.SortStableFunc(page.Jobs, func(a, b *model.Job) int { return b.ID.Compare(a.ID) })
	// What lies below where the history was left belongs on the next page.
	page.Jobs = slices.DeleteFunc(page.Jobs, func(job *model.Job) bool { return page.Next != nil && job.ID.Compare(*page.Next) < 0 })
	if len(page.Jobs) > s.Limit {
		page.Jobs, page.Next = page.Jobs[:s.Limit], &page.Jobs[s.Limit-1].ID
	}
	return page, nil
}

func (s *search) prepare() (err error) {
	s.Text = strings.ToLower(strings.TrimSpace(s.Text))
	if ref, err := model.ParseJobRef(s.Text); err == nil {
		s.number = ref.ID.Seq
	}
	switch {
	case s.Array != nil && !s.Array.IsArray():
		return model.Errorf(model.NotAnArray, "array is an id such as %d[]", s.Array.Seq)
	case s.Node != "" && s.state.Nodes.Get(s.Node) == nil:
		return model.Errorf(model.UnknownNode, "there is no node %q", s.Node)
	}
	s.Limit, err = PageSize(s.Limit)
	return err
}

// ListedState calls an array held where qstat would call it queued.
func ListedState(job *model.Job) model.State {
	if state := job.State(); state != model.Queued || !job.IsHeld() {
		return state
	}
	return model.Held
}

func (s *search) matches(job *model.Job) bool {
	spec, state := job.Spec, ListedState(job)
	switch {
	case len(s.States) == 0 && state == model.Finished, len(s.States) > 0 && !slices.Contains(s.States, state) && !s.wantsMembers(job):
		return false
	case s.User != "" && spec.Owner != s.User, s.Queue != "" && spec.Queue != s.Queue:
		return false
	case s.Array != nil && job.ID.Seq != s.Array.Seq, s.Array == nil && s.Node == "" && job.ID.IsMember():
		return false
	}
	return s.Text == "" || job.ID.Seq == s.number || strings.Contains(strings.ToLower(job.Name()), s.Text) || strings.Contains(strings.ToLower(spec.Owner), s.Text)
}

// wantsMembers finds a running array by the state of its other members.
func (s *search) wantsMembers(job *model.Job) bool {
	if job.Array == nil || job.Array.Running == 0 {
		return false
	}
	counts := job.Counts()
	return slices.ContainsFunc(s.States, func(state model.State) bool { return state != model.Finished && counts[state] > 0 })
}

// candidates iterates in order.
func (s *search) candidates() iter.Seq[*model.Job] {
	if s.Node == "" && s.Array != nil {
		return s.state.Members(s.Array.Seq)
	} else if s.Node == "" {
		return s.state.Jobs.Glance()
	}
	return func(yield func(*model.Job) bool) {
		for _, holding := range s.state.Ledger.Node(s.Node).Holdings {
			if job := s.state.Jobs.Get(holding.Run.Job); job != nil && job.Run() == holding.Run && job.Phase != model.Pending && job.Phase != model.Done && !yield(job) {
				return
			}
		}
	}
}

// searchState gives one more than a page, if there are that many.
func (s *search) searchState() (jobs []*model.Job, unfinished int) {
	newest, found := make([]model.JobID, s.Limit+1), 0
	for job := range s.candidates() {
		if !s.matches(job) {
			continue
		} else if job.Phase != model.Done {
			unfinished++
		}
		if job.ID.Compare(s.before) < 0 {
			newest[found%len(newest)], found = job.ID, found+1
		}
	}
	for _, id := range newest[:min(found, len(newest))] {
		jobs = append(jobs, s.state.Jobs.Get(id))
	}
	return jobs, unfinished
}

// searchHistory also gives the last job that it looked at, unless it came to the end.
func (s *search) searchHistory(past *history.History) (jobs []*model.Job, last *model.JobID, err error) {
	candidates := past.Before(s.before.Seq, s.User, scanLimit)
	if s.Array != nil {
		candidates = past.MembersBefore(model.JobID{Seq: s.Array.Seq, Index: s.before.Index}, scanLimit)
	}
	scanned := 0
	for job, err := range candidates {
		if err != nil {
			return nil, nil, err
		}
		// The history may be newer than the view, whose word counts.
		if s.matches(job) && s.state.Jobs.Get(job.ID) == nil {
			jobs = append(jobs, job)
		}
		if scanned++; scanned == scanLimit || len(jobs) > s.Limit {
			return jobs, &job.ID, nil
		}
	}
	return jobs, nil, nil
}
