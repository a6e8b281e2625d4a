package admit

import (
	"cmp"
	"maps"
	"slices"

	"purser/core/api"
	"purser/core/config"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/platform/hint"
)

// checkSubmitter refuses a submission that is made for another user or another server, or by someone who may not
// submit.
func (a Admitter) checkSubmitter(who model.Identity, s *api.Submission) error {
	switch {
	case s.User != "" && !who.IsCalled(s.User):
		return model.Errorf(model.BadUser, "%s cannot submit a job as %q", who.User, s.User)
	case s.Server != "" && !model.SameHost(s.Server, a.State.Server.Name):
		return model.Errorf(model.UnknownQueue, "this server is %s, not %q", a.State.Server.Name, s.Server)
	}
	return a.checkServerAccess(who)
}

// checkServerAccess applies bans, acl_roots and the server's access lists.
func (a Admitter) checkServerAccess(who model.Identity) error {
	if err := a.State.Bans.Check(who.User); err != nil {
		return err
	}
	if who.Root && !who.IsAllowedBy(a.State.Server.Roots) {
		return model.Errorf(model.BadUser,
			"root may not submit jobs; use an ordinary account, or add root to the server's acl_roots")
	}
	if list, refused := a.State.Server.Refuses(who); refused {
		return model.Errorf(model.Forbidden, "the server's acl_%s does not allow %s@%s", list, who.User, who.Host)
	}
	return nil
}

// checkQueueAccess refuses a job that may not enter a queue. A job that is already in the queue may stay, even if the
// queue has since been disabled or its access lists have changed.
func checkQueueAccess(c *candidate, queue *model.Queue) error {
	list, refused := queue.Refuses(c.owner)
	fromRouteOnly := model.WithDefault(false, queue.FromRouteOnly)
	switch {
	case slices.Contains(c.routedThrough, queue.Name):
		return model.Errorf(model.NoRoute, "a hook sends the job back to routing queue %s, which it has already left",
			queue.Name)
	case c.stored != nil && queue.Name == c.stored.Spec.Queue:
		if fromRouteOnly && c.isStaleHookValue("queue", queue.Name) {
			return model.Errorf(model.RouteOnly,
				"a hook chose queue %s for the job's old request; move the job to another queue with qmove first",
				queue.Name)
		}
	case fromRouteOnly && c.userChoseQueue():
		return model.Errorf(model.RouteOnly, "queue %s takes jobs only from a routing queue", queue.Name)
	case refused:
		return model.Errorf(model.Forbidden,
			"acl_%s of queue %s does not allow %s@%s", list, queue.Name, c.owner.User, c.owner.Host)
	case !queue.Enabled:
		return model.Errorf(model.QueueDisabled, "queue %s is disabled, and accepts no new jobs", queue.Name)
	}
	return nil
}

// checkQoS keeps users from raising their own priority with a QoS that is not for them. A hook may choose any QoS.
func (a Admitter) checkQoS(c *candidate) error {
	defined := a.Config.Scheduler.QoS
	name := c.spec.Explicit.Get(resource.QoS).Text
	// At a site that defines no QoS, checkIneffectiveResources decides.
	if name == "" || len(defined) == 0 || a.mayKeepQoS(c, name) {
		return nil
	}
	qos, known := defined[name]
	if !known {
		return model.Errorf(model.BadValue, "there is no qos %q%s", name, a.qosChoices(c, name))
	}
	if !qos.Allows(c.owner, &c.spec) && !c.setByHook(resource.QoS) {
		return model.Errorf(model.Forbidden, "%s may not use qos %s%s", c.owner.User, name, qos.DescribeScope(&c.spec))
	}
	return nil
}

// qosChoices returns the end of the message about an unknown QoS.
func (a Admitter) qosChoices(c *candidate, name string) string {
	var allowed []string
	for other, qos := range a.Config.Scheduler.QoS {
		if qos.Allows(c.owner, &c.spec) {
			allowed = append(allowed, other)
		}
	}
	if len(allowed) == 0 {
		return "; leave it out"
	}
	slices.Sort(allowed)
	return cmp.Or(hint.DidYouMean(name, allowed), "; this job may use "+hint.List(allowed))
}

// mayKeepQoS reports whether a job that already has a QoS keeps it without a new check.
func (a Admitter) mayKeepQoS(c *candidate, name string) bool {
	isNew := c.stored == nil || name != c.stored.Spec.Explicit.Get(resource.QoS).Text
	if isNew || c.isStaleHookValue(resource.QoS, name) {
		return false
	}
	qos, known := a.Config.Scheduler.QoS[name]
	if !known || !qos.Allows(c.owner, c.stored.Spec) {
		return true
	}
	// The job may have had the QoS through its queue or its account, and its owner must not take it along to another.
	return c.requester.Operator || c.requester.Hook || c.hadFromHook(resource.QoS, name)
}

// checkAccount keeps users from getting a fresh fair share by naming an account that is not theirs, or does not exist.
// A hook may choose an account that is not theirs.
func (a Admitter) checkAccount(c *candidate) error {
	name := c.spec.Account
	// A hook may still give the job an account, when the hooks run or at the end of its route.
	if name == "" && (a.hooksSkipped || a.State.Queues.Get(c.spec.Queue).Route) {
		return nil
	}
	// A job keeps the account that it has. One without an account is checked when it leaves a routing queue.
	unchanged := c.stored != nil && name == c.stored.Spec.Account && !c.isStaleHookValue("account", name)
	if unchanged && (name != "" || c.routedThrough == nil) {
		return nil
	}
	policy := &a.Config.Scheduler
	_, othersAllowed := policy.Accounts[config.Others]
	required := !othersAllowed && policy.FairShare.By == "account"
	_, known := policy.Accounts[name]
	switch {
	case required && name == "":
		return model.Errorf(model.Forbidden,
			"every job needs an account on this cluster, so name one with -A%s", a.accountChoices(c))
	case required && !known:
		return model.Errorf(model.BadValue, "there is no account %q%s", name, a.accountChoices(c))
	case !a.mayUseAccount(c.owner, name) && !c.setByHook("account"):
		return model.Errorf(model.Forbidden, "%s may not use account %s%s", c.owner.User, name, a.accountChoices(c))
	}
	return nil
}

// mayUseAccount reports whether someone may charge jobs to an account. Once there are budgets, an account that lists no
// users has those of the account above it, because it may be spending that one's credits.
func (a Admitter) mayUseAccount(who model.Identity, name string) bool {
	policy := &a.Config.Scheduler
	if len(policy.Accounts[name].Users) == 0 && a.State.Budgets.IsEmpty() {
		return true
	}
	return policy.MaySpend(who, name)
}

// accountChoices returns the end of a message about a job's account. Only operators may see all accounts, so any
// other user is told only of the accounts that list that user.
func (a Admitter) accountChoices(c *candidate) string {
	accounts := a.Config.Scheduler.Accounts
	var names []string
	for _, name := range slices.Sorted(maps.Keys(accounts)) {
		users := accounts[name].Users
		isOpen := len(users) == 0 && name != config.Others
		if isOpen && c.requester.Operator || c.owner.IsAllowedBy(users) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return "; ask an administrator which account to use"
	}
	return "; " + c.owner.User + " may use " + hint.List(names)
}
