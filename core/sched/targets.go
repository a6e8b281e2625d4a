package sched

import (
	"maps"
	"slices"

	"purser/core/config"
	"purser/core/model"
)

// This file has Maui's kind of fair share. Each credential of a job (its user, group, account, QoS and queue) may have
// a target percentage of all usage. Unlike shares, targets are independent, and need not add up to anything.

// The kinds of credential.
const (
	userTarget = iota
	groupTarget
	accountTarget
	qosTarget
	queueTarget
	targetKinds
)

// shortfalls says how far each of a job's credentials is below its target.
type shortfalls [targetKinds]float64

func credentials(c model.FairShareKey) [targetKinds]string {
	return [...]string{c.User, c.Group, c.Account, c.QoS, c.Queue}
}

// targetUsage holds the usage of each credential, by kind and name.
type targetUsage struct {
	*Inputs
	total float64
	used  [targetKinds]map[string]float64
}

// targetShortfalls returns the shortfalls of a fair share key, and sums up the usage on the first call.
func (p *pass) targetShortfalls(c model.FairShareKey) (short shortfalls) {
	if p.targetUsage == nil {
		p.targetUsage = newTargetUsage(p.Inputs)
	}
	for kind, name := range credentials(c) {
		short[kind] = p.targetUsage.target(kind, name).Shortfall(p.targetUsage.percent(kind, name))
	}
	return short
}

func newTargetUsage(in *Inputs) *targetUsage {
	t := &targetUsage{Inputs: in}
	for kind := range t.used {
		t.used[kind] = map[string]float64{}
	}
	for meter := range in.State.Meters.Values() {
		t.add(meter.FairShareKey, in.State.MeterAt(meter, in.Now))
	}
	return t
}

func (t *targetUsage) add(c model.FairShareKey, used float64) {
	t.total += used
	for kind, name := range credentials(c) {
		if name != "" {
			t.used[kind][name] += used
		}
	}
}

// percent returns a credential's part of all usage.
func (t *targetUsage) percent(kind int, name string) float64 {
	return 100 * t.used[kind][name] / max(t.total, 1)
}

// target returns the target that the policy gives a credential.
func (t *targetUsage) target(kind int, name string) config.Target {
	switch kind {
	case userTarget:
		return config.MemberOf(t.Policy.Users, name).Target
	case groupTarget:
		return config.MemberOf(t.Policy.Groups, name).Target
	case accountTarget:
		return config.MemberOf(t.Policy.Accounts, name).Target
	case qosTarget:
		return t.Policy.QoS[name].Target
	}
	return t.Policy.Queues[name].Target
}

// describe returns a row for every credential that has used the cluster or is waiting for it, if its kind has a weight.
func (t *targetUsage) describe() (rows []model.ShareTarget) {
	for job := range t.State.Shapes() {
		t.add(job.Spec.FairShareKey(), 0)
	}
	w := &t.Policy.Weights
	kindNames := [...]string{"user", "group", "account", "qos", "queue"}
	for kind, weight := range [...]float64{w.UserTarget, w.GroupTarget, w.AccountTarget, w.QoSTarget, w.QueueTarget} {
		if weight == 0 {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(t.used[kind])) {
			rows = append(rows, model.ShareTarget{
				Kind:   kindNames[kind],
				Name:   name,
				Used:   t.percent(kind, name),
				Target: t.target(kind, name).Percent,
			})
		}
	}
	return rows
}
