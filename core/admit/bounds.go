package admit

import (
	"errors"
	"fmt"
	"strings"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/sched"
)

// MaxKillDelay is the most seconds that a user may ask for between TERM and KILL, unless kill_delay is more.
const MaxKillDelay = 30

// checkResources applies the bounds of a queue and of the server. For a job in a routing queue, the server's bounds
// are applied at its destination.
func (a Admitter) checkResources(spec *model.Spec, queue *model.Queue) error {
	server := &a.State.Server.Policy
	// A job that ignores TERM runs on for this long, whatever its walltime.
	limit := max(model.WithDefault(0, queue.KillDelay, server.KillDelay), MaxKillDelay)
	if model.WithDefault(0, spec.KillDelay) > limit && !queue.Route {
		return model.Errorf(model.OverLimit, "-K is more than the limit of %d seconds (kill_delay)", limit)
	}
	if err := a.checkNodeCount(spec); err != nil {
		return err
	}
	if err := a.checkBounds(spec, "queue "+queue.Name, &queue.Policy, &model.Policy{}); err != nil {
		return err
	}
	if queue.Route {
		return nil
	}
	// A queue's own limit replaces the server's.
	return a.checkBounds(spec, "the server", server, &queue.Policy)
}

// checkNodeCount applies limits.job_nodes.
func (a Admitter) checkNodeCount(spec *model.Spec) error {
	limit := int64(a.Config.Limits.JobNodes)
	if nodes := spec.Request.MaxNodes(); nodes > limit {
		return model.Errorf(model.OverLimit,
			"the job requests %d nodes or chunks, but the limit is %d (limits.job_nodes)", nodes, limit)
	}
	return nil
}

// errBelowMinimum marks a refusal that asking for still less cannot cure.
var errBelowMinimum = errors.New("")

// checkBounds applies the resources_max and resources_min of one policy, except for the resources that overriding
// bounds too. owner names the policy in messages.
func (a Admitter) checkBounds(spec *model.Spec, owner string, policy, overriding *model.Policy) error {
	if len(policy.Max)+len(policy.Min) == 0 {
		return nil
	}
	rules := a.rules(spec.Queue)
	whole := a.chosenWholeNodeAmounts(spec)
	refuse := func(bound string, limit resource.Value, does string, amount int64) error {
		return model.Errorf(model.OverLimit,
			"cannot satisfy queue %s %s requirement: the job %s %s=%s, but resources_%[1]s of %[6]s is %[7]s",
			bound, limit.Name, does, limit.Name, limit.Type.Format(amount), owner, limit.Text)
	}
	for _, limit := range policy.Max {
		asked, known := rules.Amount(spec.Resources, &spec.Request, limit.Name)
		switch {
		case overriding.Max.Has(limit.Name):
		case known && asked > limit.Amount:
			return refuse("max", limit, "requests", asked)
		case amountIn(whole, limit.Name) > limit.Amount:
			return refuse("max", limit, "takes whole nodes, which add up to", amountIn(whole, limit.Name))
		}
	}
	for _, limit := range policy.Min {
		asked, known := rules.Amount(spec.Resources, &spec.Request, limit.Name)
		if limit.Name == resource.NodeCount && spec.Resources.Has(resource.Procs) {
			asked = spec.Request.MinNodes()
		}
		if known && max(asked, amountIn(whole, limit.Name)) < limit.Amount && !overriding.Min.Has(limit.Name) {
			return fmt.Errorf("%w%w", refuse("min", limit, "requests", asked), errBelowMinimum)
		}
	}
	return nil
}

// amountIn returns the amount of a resource. It also knows the other names that a bound on cores may have.
func amountIn(amounts resource.Bundle, name string) int64 {
	if name == resource.CoreCount || name == resource.Procs {
		return amounts.Cores
	}
	return amounts.Get(name)
}

// neverFits reports whether a job could never start on this cluster, and why. A periodic hook may change how much
// there is of a site's own resources, so at a site that has one, a lack of those does not count.
func (a Admitter) neverFits(spec *model.Spec) (why string, never bool) {
	if len(a.Hooks.For(model.OnPeriodic)) > 0 {
		spec = new(*spec)
		for _, definition := range a.State.Catalog {
			if !resource.Builtin(definition.Name) {
				spec.Request = spec.Request.Without(definition.Name)
			}
		}
	}
	return a.Feasibility.Impossible(sched.Inputs{State: a.State, Policy: &a.Config.Scheduler}, spec)
}

// blameDefaults adds to a refusal the defaults that the job got, if it would have been accepted without them. Its
// owner can then give other values.
func (a Admitter) blameDefaults(refusal error, spec model.Spec, queue *model.Queue) error {
	own, err := a.rules(queue.Name).Build(spec.Explicit)
	if err != nil {
		return refusal
	}
	var added []string
	if layout := spec.Request.Layout; layout != nil && layout.Name != "" {
		added = append(added, layout.String())
	}
	for _, value := range spec.Resources {
		if !spec.Explicit.Has(value.Name) && value.Name != resource.NodeCount && value.Name != resource.MemLimit {
			added = append(added, value.String())
		}
	}
	spec.Resources = spec.Explicit
	spec.Request = own
	a.setWholeNodeAmounts(&spec, queue)
	if _, never := a.neverFits(&spec); never || len(added) == 0 || a.checkResources(&spec, queue) != nil {
		return refusal
	}
	defaults := strings.Join(added, ", ")
	advice := "The job got " + defaults + " by default; to override that, use -l"
	return fmt.Errorf("%w%s",
		refusal, strings.TrimPrefix(model.JoinSentences(refusal.Error(), advice), refusal.Error()))
}
