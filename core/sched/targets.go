package sched

import (
	"maps"
	"slices"

	"purser/core/config"
	"purser/core/model"
)

// The kinds of consumer that can have a target.
const (
	userTarget = iota
	groupTarget
	accountTarget
	qosTarget
	queueTarget
	targetKinds
)

// shortfalls is how far each of a job's credentials is below its target.
type shortfalls [targetKinds]float64

func credentials(c model.Consumer) [targetKinds]string {
	return [...]string{c.User, c.Group, c.Account, c.QoS, c.Queue}
}

// targetUse is the use of each credential. Unlike shares, targets stand alone, and need not add up to anything.
type targetUse struct {
	*Inputs
	total float64
	used  [targetKinds]map[string]float64
}

func (p *pass) targets() *targetUse {
	if p.use == nil {
		p.use = newTargetUse(p.Inputs)
	}
	return p.use
}

func newTargetUse(in *Inputs) *targetUse {
	t := &targetUse{Inputs: in}
	for kind := range t.used {
		t.used[kind] = map[string]float64{}
	}
	for meter := range in.State.Meters.Values() {
		t.add(meter.Consumer, in.State.Reading(meter, in.Now))
	}
	return t
}

func (t *targetUse) add(c model.Consumer, used float64) {
	t.total += used
	for kind, name := range credentials(c) {
		if name != "" {
			t.used[kind][name] += used
		}
	}
}

func (t *targetUse) percent(kind int, name string) float64 {
	return 100 * t.used[kind][name] / max(t.total, 1)
}

func (t *targetUse) target(kind int, name string) config.Target {
	switch kind {
	case qosTarget:
		return t.Policy.QoS[name].Target
	case queueTarget:
		return t.Policy.Queues[name].Target
	}
	return config.MemberOf([...]map[string]config.Member{t.Policy.Users, t.Policy.Groups, t.Policy.Accounts}[kind], name).Target
}

func (t *targetUse) shortfalls(c model.Consumer) (short shortfalls) {
	for kind, name := range credentials(c) {
		short[kind] = t.target(kind, name).Shortfall(t.percent(kind, name))
	}
	return short
}

// describe lists all who have used the cluster or wait for it.
func (t *targetUse) describe() (rows []model.ShareTarget) {
	for job := range t.State.Shapes() {
		t.add(job.Spec.Consumer(), 0)
	}
	w, kinds := &t.Policy.Weights, [...]string{"user", "group", "account", "qos", "queue"}
	for kind, weight := range [...]float64{w.UserTarget, w.GroupTarget, w.AccountTarget, w.QoSTarget, w.QueueTarget} {
		for _, name := range slices.Sorted(maps.Keys(t.used[kind])) {
			if weight != 0 {
				rows = append(rows, model.ShareTarget{Kind: kinds[kind], Name: name, Used: t.percent(kind, name), Target: t.target(kind, name).Percent})
			}
		}
	}
	return rows
}
