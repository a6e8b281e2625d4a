package admit

import (
	"purser/core/model"
	"purser/core/resource"
	"purser/core/sched"
)

// impossible says why a job could never start on this cluster.
// A periodic hook may change how much there is of a site's own resources, so a lack of those then proves nothing.
func (g Gate) impossible(spec *model.Spec) (why string, never bool) {
	if len(g.Hooks.For(model.OnPeriodic)) > 0 {
		spec = new(*spec)
		for _, definition := range g.State.Catalog {
			if !resource.Builtin(definition.Name) {
				spec.Request = spec.Request.Without(definition.Name)
			}
		}
	}
	return g.Survey.Impossible(sched.Inputs{State: g.State, Policy: &g.Config.Scheduler}, spec)
}
