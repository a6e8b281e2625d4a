// Package query computes the API's read-only answers from a view of the state and the history. It has searches for
// jobs, summaries of the cluster, timelines and events, and knows nothing of HTTP or of callers' rights.
package query

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/model"
	"purser/core/state"
	"purser/core/store/history"
)

// scanLimit bounds the finished jobs that one search looks through.
const scanLimit = 10_000

// Page is one page of the jobs that a search finds, newest first.
type Page struct {
	Jobs []*model.Job
	// Next is where the next page begins, or nil after the last.
	Next *model.JobID
	// Unfinished counts the unfinished jobs that match, on all pages.
	Unfinished int
}

// search is one search in progress.
type search struct {
	api.Search
	state *state.State
	// before is the id below which the page begins.
	before model.JobID
	// number is the job number that Text names, or -1.
	number int64
}

// PageSize checks the limit that a request gives for a page, and returns it or its default.
func PageSize(limit int) (int, error) {
	if limit > api.MaxPage {
		return 0, model.Errorf(model.TooLarge, "limit must be at most %d", api.MaxPage)
	}
	return cmp.Or(limit, 100), nil
}

// Search finds one page of jobs in the state and the history.
func Search(live *state.State, hist *history.History, wanted api.Search) (page Page, err error) {
	s := &search{
		Search: wanted,
		state:  live,
		before: model.WithDefault(model.JobID{Seq: math.MaxInt64, Index: math.MaxInt}, wanted.Before),
		number: -1,
	}
	if err := s.prepare(); err != nil {
		return page, err
	}
	page.Jobs, page.Unfinished = s.searchState()
	if slices.Contains(s.States, model.Finished) && s.Node == "" {
		var finished []*model.Job
		finished, page.Next, err = s.searchHistory(hist)
		if err != nil {
			return page, err
		}
		page.Jobs = append(page.Jobs, finished...)
	}
	slices.SortStableFunc(page.Jobs, func(a, b *model.Job) int { return b.ID.Compare(a.ID) })
	// Jobs that are older than where the search of the history stopped belong on the next page.
	page.Jobs = slices.DeleteFunc(page.Jobs, func(job *model.Job) bool {
		return page.Next != nil && job.ID.Compare(*page.Next) < 0
	})
	if len(page.Jobs) > s.Limit {
		page.Jobs = page.Jobs[:s.Limit]
		page.Next = &page.Jobs[s.Limit-1].ID
	}
	return page, nil
}

// prepare checks the search, and fills in its defaults.
func (s *search) prepare() (err error) {
	s.Text = strings.ToLower(strings.TrimSpace(s.Text))
	if ref, err := model.ParseJobRef(s.Text); err == nil {
		s.number = ref.ID.Seq
	}
	switch {
	case s.Array != nil && !s.Array.IsArray():
		return model.Errorf(model.NotAnArray, "array must be an id such as %d[]", s.Array.Seq)
	case s.Node != "" && s.state.Nodes.Get(s.Node) == nil:
		return s.state.UnknownNodeError(s.Node)
	}
	s.Limit, err = PageSize(s.Limit)
	return err
}

// ListedState returns a job's state for a list. It calls a held array held, where qstat would call it queued.
func ListedState(job *model.Job) model.State {
	if state := job.State(); state != model.Queued || !job.IsHeld() {
		return state
	}
	return model.Held
}

func (s *search) matches(job *model.Job) bool {
	spec := job.Spec
	state := ListedState(job)
	switch {
	case len(s.States) == 0 && state == model.Finished,
		len(s.States) > 0 && !slices.Contains(s.States, state) && !s.wantsMembers(job):
		return false
	case s.User != "" && spec.Owner != s.User, s.Queue != "" && spec.Queue != s.Queue:
		return false
	case s.Array != nil && job.ID.Seq != s.Array.Seq, s.Array == nil && s.Node == "" && job.ID.IsMember():
		return false
	}
	return s.Text == "" || job.ID.Seq == s.number || strings.Contains(strings.ToLower(job.Name()), s.Text) ||
		strings.Contains(strings.ToLower(spec.Owner), s.Text)
}

// wantsMembers tells whether a running array has members in one of the states that are wanted.
func (s *search) wantsMembers(job *model.Job) bool {
	if job.Array == nil || job.Array.Running == 0 {
		return false
	}
	counts := job.Counts()
	return slices.ContainsFunc(s.States, func(state model.State) bool {
		return state != model.Finished && counts[state] > 0
	})
}

// candidates iterates over the jobs in the state that may match, in the order of their ids.
func (s *search) candidates() iter.Seq[*model.Job] {
	if s.Node == "" && s.Array != nil {
		return s.state.Members(s.Array.Seq)
	}
	if s.Node == "" {
		return s.state.Jobs.ValuesNoCopy()
	}
	return func(yield func(*model.Job) bool) {
		for _, allocation := range s.state.Ledger.Node(s.Node).Allocations {
			job := s.state.Jobs.Get(allocation.Run.Job)
			if job == nil || job.Run() != allocation.Run {
				continue
			}
			if job.Phase == model.PhasePending || job.Phase == model.PhaseDone {
				continue
			}
			if !yield(job) {
				return
			}
		}
	}
}

// searchState returns the newest matches in the state, one more than a page if there are that many. It also counts
// all unfinished matches.
func (s *search) searchState() (jobs []*model.Job, unfinished int) {
	// newest is a ring of the last matches.
	newest := make([]model.JobID, s.Limit+1)
	found := 0
	for job := range s.candidates() {
		if !s.matches(job) {
			continue
		}
		if job.Phase != model.PhaseDone {
			unfinished++
		}
		if job.ID.Compare(s.before) < 0 {
			newest[found%len(newest)] = job.ID
			found++
		}
	}
	for _, id := range newest[:min(found, len(newest))] {
		jobs = append(jobs, s.state.Jobs.Get(id))
	}
	return jobs, unfinished
}

// searchHistory returns the newest matches in the history. It also returns the last job that it looked at, or nil
// if it came to the end.
func (s *search) searchHistory(hist *history.History) (jobs []*model.Job, last *model.JobID, err error) {
	candidates := hist.Before(s.before.Seq, s.User, scanLimit)
	if s.Array != nil {
		candidates = hist.MembersBefore(model.JobID{Seq: s.Array.Seq, Index: s.before.Index}, scanLimit)
	}
	scanned := 0
	for job, err := range candidates {
		if err != nil {
			return nil, nil, err
		}
		// The history may be newer than the view. A job that is in both is taken from the view.
		if s.matches(job) && s.state.Jobs.Get(job.ID) == nil {
			jobs = append(jobs, job)
		}
		scanned++
		if scanned == scanLimit || len(jobs) > s.Limit {
			return jobs, &job.ID, nil
		}
	}
	return jobs, nil, nil
}
