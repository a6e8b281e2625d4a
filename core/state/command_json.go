package state

import (
	"errors"
	"fmt"
	"reflect"
	"sync"

	"purser/core/platform/json"
)

// operationTypes has the tag under which each operation is stored in the log. A tag never changes, even if its type is
// renamed. The table is made on first use, because every qsub would otherwise pay for it.
var operationTypes = sync.OnceValue(func() map[string]reflect.Type {
	return map[string]reflect.Type{
		// Settings and hosts.
		"init":         typeOf(new(Init)),
		"configure":    typeOf(new(Configure)),
		"decay":        typeOf(new(SetHalfLife)),
		"policy":       typeOf(new(PublishPolicy)),
		"billing":      typeOf(new(SetBilling)),
		"budget":       typeOf(new(ChangeBudget)),
		"import_runs":  typeOf(new(ImportRuns)),
		"ban":          typeOf(new(SetBan)),
		"add_token":    typeOf(new(AddToken)),
		"grant":        typeOf(new(AddUserToken)),
		"revoke_token": typeOf(new(RevokeToken)),
		"enrol":        typeOf(new(Enrol)),
		"reboot":       typeOf(new(Reboot)),
		"hook_drain":   typeOf(new(SetHookDrain)),

		// Users' requests.
		"submit":    typeOf(new(Submit)),
		"batch":     typeOf(new(Batch)),
		"amend":     typeOf(new(Alter)),
		"control":   typeOf(new(Control)),
		"reorder":   typeOf(new(Reorder)),
		"reserve":   typeOf(new(Reserve)),
		"unreserve": typeOf(new(Unreserve)),

		// The scheduler's decisions.
		"start":    typeOf(new(Start)),
		"postpone": typeOf(new(Postpone)),
		"preempt":  typeOf(new(Preempt)),
		"reprieve": typeOf(new(ResumePreempted)),
		"relocate": typeOf(new(MoveReservation)),
		"idle":     typeOf(new(SetIdleJobs)),
		"at_limit": typeOf(new(SetIneligible)),
		"tick":     typeOf(new(Tick)),

		// What follows from a change of the hooks.
		"end_postponement": typeOf(new(EndPostponement)),

		// What nodes report, or fail to.
		"boot":    typeOf(new(RegisterNode)),
		"health":  typeOf(new(SetHealth)),
		"begin":   typeOf(new(ScriptStarted)),
		"frozen":  typeOf(new(Frozen)),
		"wind_up": typeOf(new(ScriptEnded)),
		"end":     typeOf(new(End)),
		"halt":    typeOf(new(AbortRun)),
		"lose":    typeOf(new(NodeLost)),

		// What the leader concludes from jobs that fail quickly.
		"suspicion":   typeOf(new(SetSuspicion)),
		"failed_jobs": typeOf(new(ListFailedJobs)),

		// Work that a head has finished outside the state.
		"digest":  typeOf(new(JobEndHooksDone)),
		"archive": typeOf(new(Archive)),
		"account": typeOf(new(AccountingWritten)),
		"mailed":  typeOf(new(MailSent)),

		// Heads and restores.
		"lead":      typeOf(new(BecomeLeader)),
		"seat":      typeOf(new(AddHead)),
		"settle":    typeOf(new(UpdateHead)),
		"unseat":    typeOf(new(RemoveHead)),
		"restore":   typeOf(new(Restore)),
		"reconcile": typeOf(new(Reconcile)),

		// The certificate authority.
		"rotate":            typeOf(new(RotateAuthority)),
		"confirm_authority": typeOf(new(ConfirmAuthority)),
		"replace_token":     typeOf(new(ReplaceToken)),
	}
})

var operationTags = sync.OnceValue(func() map[reflect.Type]string {
	tags := map[reflect.Type]string{}
	for tag, operationType := range operationTypes() {
		tags[reflect.PointerTo(operationType)] = tag
	}
	return tags
})

// MarshalJSONTo writes the operation under its tag, as in {"at":1,"end":{...}}.
func (c Command) MarshalJSONTo(out *json.TokenWriter) error {
	members := make([]json.Member, 0, 5)
	members = append(members, json.Member{Name: "at", Value: &c.At})
	if c.Key != (RequestKey{}) {
		members = append(members, json.Member{Name: "key", Value: &c.Key})
	}
	if len(c.Txn.Reads)+len(c.Txn.Users)+len(c.Txn.Writes) > 0 {
		members = append(members, json.Member{Name: "txn", Value: &c.Txn})
	}
	if c.Attribution != nil {
		members = append(members, json.Member{Name: "attribution", Value: c.Attribution})
	}
	if c.Op != nil {
		tag, found := operationTags()[reflect.TypeOf(c.Op)]
		if !found {
			return fmt.Errorf("the operation %T has no tag", c.Op)
		}
		members = append(members, json.Member{Name: tag, Value: c.Op})
	}
	return json.WriteObject(out, members)
}

// UnmarshalJSONFrom reads what MarshalJSONTo writes.
func (c *Command) UnmarshalJSONFrom(in *json.TokenReader) error {
	*c = Command{}
	return json.ReadObject(in, func(name string) (any, error) {
		switch name {
		case "at":
			return &c.At, nil
		case "key":
			return &c.Key, nil
		case "txn":
			return &c.Txn, nil
		case "attribution":
			return &c.Attribution, nil
		}
		operationType, found := operationTypes()[name]
		if !found {
			return nil, fmt.Errorf("there is no operation %q", name)
		}
		if c.Op != nil {
			return nil, errors.New("the command has two operations")
		}
		c.Op = reflect.New(operationType).Interface().(Operation)
		return c.Op, nil
	})
}

func typeOf(op Operation) reflect.Type { return reflect.TypeOf(op).Elem() }
