package admit

import (
	"cmp"

	"purser/core/api"
	"purser/core/model"
	"purser/core/state"
)

// dryHost is a PeriodicHost that only lists what a periodic hook would do.
type dryHost struct{ trial *trialRun }

func (h dryHost) State() *state.State { return h.trial.State }

func (h dryHost) Commit(command state.Command) (state.Result, error) {
	control := state.OpOf[state.Control](command)
	if control.Action == state.Hold {
		h.trial.addEffect("hold job %s: %s", control.Jobs[0], control.Message)
	} else {
		h.trial.addEffect("release job %s", control.Jobs[0])
	}
	return state.Result{Refusals: []*model.Error{nil}}, nil
}

func (h dryHost) Alter(_ Requester, alteration *api.Alteration) error {
	if h.State().Queues.Get(*alteration.Queue) == nil {
		return h.State().UnknownQueueError(*alteration.Queue)
	}
	h.trial.addEffect("move job %s to queue %s", alteration.Job.ID, *alteration.Queue)
	return nil
}

func (h dryHost) Change(_ string, change *model.Change) error {
	owner := "the server"
	if change.Kind == model.NodeKind {
		owner = change.Names[0]
	}
	edit := change.Edits[0]
	h.trial.addEffect("set %s = %s on %s", edit.Resource, cmp.Or(edit.Value, "nil"), owner)
	return nil
}
