// Package admit decides whether a job may enter a queue, and with which resources.
//
// Every way in shares one pipeline: a submission (Admit), an alteration or a move (Alter), routing (Reroute), a user's
// reservation (Reserve) and the dry runs behind purser why and purser hooks test. Each builds a candidate, and passes
// it to admitToQueue in queue.go, which adds the defaults, calls the site's admit hooks and applies the checks.
//
// Admission reads a snapshot of the state and changes nothing. Its result is a command, which the state machine
// refuses as stale if the settings or the job have changed meanwhile.
//
// Two other things are here because they use that pipeline. The suggestions of purser why (suggest.go) are changed
// copies of a job that must pass admission. Periodic hooks (periodic.go) can move jobs between queues; unlike
// admission they commit what they do, through a PeriodicHost.
package admit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"purser/core/admit/hooks"
	"purser/core/api"
	"purser/core/config"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/sched"
	"purser/core/state"
)

// Admitter admits jobs against one snapshot of the state.
type Admitter struct {
	State  *state.State
	Config *config.Config
	// FindInHistory finds a job in the history, or returns nil.
	FindInHistory func(model.JobID) (*model.Job, error)
	// Runner calls the site's hooks, if there are any.
	hooks.Runner
	Now model.Time
	// Feasibility caches which requests can never run. It may be nil.
	Feasibility *sched.FeasibilityCache
	// Nodes caches the nodes of each queue. It may be nil.
	Nodes *NodeCache
	// NoSuggestions makes Why and WhyNew skip the search for suggestions.
	NoSuggestions bool
	// hooksSkipped is true in a trial without the site's hooks, which must not refuse a job for something that a hook
	// may still mend.
	hooksSkipped bool
}

// Requester is who asks for a job to be admitted or changed.
type Requester struct {
	model.Identity
	Manager, Operator bool
	// Hook is true if the request comes from a periodic hook. User is then the hook's file and line.
	Hook bool
}

// Admit turns a submission into a command, and the script and environment that must be stored with it.
func (a Admitter) Admit(who Requester, s *api.Submission) (state.Command, model.Blobs, error) {
	c, submit, err := a.prepare(who, s)
	if err != nil {
		return state.Command{}, nil, who.OrLookupFailure(err)
	}
	c, err = a.admitToQueue(c, cmp.Or(c.spec.Queue, a.State.Server.DefaultQueue))
	if err != nil {
		return state.Command{}, nil, err
	}
	blobs := model.Blobs{}
	c.spec.Script = blobs.Add(s.Script)
	c.spec.Environment = blobs.Add(c.environment)
	submit.Spec = c.finalSpec()
	submit.Holds |= c.holds
	submit.HoldReason = c.holdReason
	submit.Comment = c.comment
	submit.Trace = c.trace
	return state.Command{Op: submit, Txn: c.txn}, blobs, nil
}

// prepare does the part of admission that does not depend on the queue. It returns the candidate, and a command that
// has the job's array and dependencies.
func (a Admitter) prepare(who Requester, s *api.Submission) (candidate, *state.Submit, error) {
	spec, err := a.newSpec(who.Identity, s)
	if err != nil {
		return candidate{}, nil, err
	}
	submit, err := a.newSubmit(spec, s)
	if err != nil {
		return candidate{}, nil, err
	}
	spec.SetByUser = append(chosenOptions(&s.Options), spec.Explicit.Bounded().Names()...)
	c := newCandidate(who, &model.Job{
		ID:       model.PlainID(a.State.NextJob),
		Spec:     spec,
		JobState: model.JobState{Phase: model.PhasePending, Holds: submit.Holds, Array: submit.Array, Created: a.Now},
	})
	c.job.Depends = submit.Depends
	c.job.ExpectedParents = submit.ExpectedParents
	c.script = s.Script
	c.environment = append(model.Environment{}, s.Environment...)
	c.held = s.Hold || len(submit.Depends)+submit.ExpectedParents > 0
	c.waiting = s.NotBefore != 0
	return c, submit, nil
}

// newSpec checks a submission's options and its submitter, and parses its resources.
func (a Admitter) newSpec(who model.Identity, s *api.Submission) (*model.Spec, error) {
	spec := &model.Spec{Options: s.Model(), Owner: who.User, SubmitHost: who.Host}
	spec.Dialect = cmp.Or(spec.Dialect, a.Config.Dialect)
	if err := a.checkSizes(s); err != nil {
		return nil, err
	}
	if err := checkOptions(&spec.Options); err != nil {
		return nil, err
	}
	if err := a.checkSubmitter(who, s); err != nil {
		return nil, err
	}
	spec.Name = cmp.Or(s.Name, "STDIN")
	// The caller has already resolved the group that the submission names.
	spec.Group = who.Group
	spec.GroupChosen = s.Group != ""
	if len(spec.SubmitArgs) > maxSubmitArgs {
		spec.SubmitArgs = strings.ToValidUTF8(spec.SubmitArgs[:maxSubmitArgs], "") + "..."
	}
	if warning := a.mailWarning(spec); warning != "" {
		spec.Warnings = append(slices.Clip(spec.Warnings), warning)
	}
	given, err := a.parseResources(spec, s.Resources)
	if err != nil {
		return nil, err
	}
	if _, err := a.buildRequest(given); err != nil {
		return nil, err
	}
	spec.Explicit = given
	return spec, nil
}

// newSubmit returns the command for a submission, with its array and its dependencies. It also resolves the hosts
// and the reservation that spec names.
func (a Admitter) newSubmit(spec *model.Spec, s *api.Submission) (*state.Submit, error) {
	array, err := a.parseArray(s.Array)
	if err != nil {
		return nil, err
	}
	if err := a.resolveStages(spec); err != nil {
		return nil, err
	}
	if err := a.useReservation(spec, s.Reservation); err != nil {
		return nil, err
	}
	if spec.Interactive && array != nil {
		return nil, model.Errorf(model.BadArray, "an array cannot be interactive")
	}
	spec.NoRerun = spec.NoRerun || spec.Interactive
	submit := &state.Submit{Settings: a.State.Revisions.Settings, Spec: spec, Array: array}
	if s.Hold {
		submit.Holds = model.UserHold
	}
	if err := a.addDependencies(submit, s.Depends, s.ExpectedParents); err != nil {
		return nil, err
	}
	return submit, nil
}

// mailWarning returns a warning if the job asks for mail that will not be sent, and otherwise "".
func (a Admitter) mailWarning(spec *model.Spec) string {
	points := spec.MailPoints
	if spec.MailUsers == "" && (points == "" || points == "n" || points == "p") {
		return ""
	}
	if a.Config.Server.Mailer(a.State.Server) == "" {
		return "no mail will be sent, because this server has mail turned off"
	}
	if _, unusable := spec.Recipients(); len(unusable) > 0 {
		return fmt.Sprintf("no mail will be sent to %.80q; -M takes up to ten addresses such as alice@example.org",
			unusable[0])
	}
	return ""
}

// chosenOptions returns the sorted names of the options that the submitter has set, among those that a hook may change.
func chosenOptions(o *api.Options) (names []string) {
	add := func(name string, chosen bool) {
		if chosen {
			names = append(names, name)
		}
	}
	add("account", o.Account != "")
	add("exclusive", o.Exclusive)
	add("name", o.Name != "")
	add("priority", o.Priority != 0)
	add("project", o.Project != "")
	add("queue", o.Queue != "")
	add("rerunnable", o.NoRerun)
	return names
}

// parseArray parses the range of an array, and checks its size. It returns nil for a job that is not an array.
func (a Admitter) parseArray(text string) (*model.Array, error) {
	if text == "" {
		return nil, nil
	}
	array, err := model.ParseArray(text)
	if err != nil {
		return nil, err
	}
	const tooLarge = "the array has %d subjobs, but the limit is %d (%s)"
	size := array.Members.Len()
	if limit := a.Config.Limits.ArrayMembers; size > limit {
		return nil, model.Errorf(model.ArrayTooLarge, tooLarge, size, limit, "limits.array_members")
	}
	if limit := a.State.Server.MaxArraySize; limit != nil && int64(size) > *limit {
		return nil, model.Errorf(model.ArrayTooLarge, tooLarge, size, *limit, "max_job_array_size")
	}
	return array, nil
}

// useReservation sends a job to a reservation's queue. If the reservation has no queue, it restricts the job to the
// reserved nodes instead, and makes it wait until the reservation opens. An empty id means no reservation.
func (a Admitter) useReservation(spec *model.Spec, id string) error {
	if id == "" {
		return nil
	}
	r := a.findReservation(id)
	if r == nil {
		return a.State.UnknownReservationError(id)
	}
	if r.ACL == nil {
		spec.Queue = r.ID
		return nil
	}
	// The ACL looks at the queue and the resources, which are not resolved yet.
	provisional := *spec
	provisional.Queue = cmp.Or(spec.Queue, a.State.Server.DefaultQueue)
	provisional.Resources = spec.Explicit
	if !r.ACL.Admits(&provisional) {
		return model.Errorf(model.Forbidden, "the access list of reservation %s does not allow this job", r.ID)
	}
	if !spec.Explicit.Has(resource.HostList) {
		hosts := strings.Join(model.ReservedNodeNames(r.Nodes), "+")
		spec.Explicit = spec.Explicit.With(resource.Value{Name: resource.HostList, Type: resource.String, Text: hosts})
	}
	spec.NotBefore = max(spec.NotBefore, r.Next().Start)
	return nil
}

// findReservation returns the first reservation with an id that is not over, or nil. The id maint matches maint.0.
func (a Admitter) findReservation(id string) *model.Reservation {
	for r := range a.State.Reservations.Values() {
		name, _, _ := strings.Cut(r.ID, ".")
		if !r.Expired() && (r.Is(id, a.State.Server.Name) || id == name) {
			return r
		}
	}
	return nil
}
