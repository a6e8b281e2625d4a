package sched

import (
	"maps"
	"math"
	"slices"
	"strings"

	"purser/core/config"
	"purser/core/model"
)

// branch is a group, an account or a user in the tree of shares.
type branch struct {
	shares, used float64
	children     map[twig]*branch
	ranked       bool
}

// twig names a child. A user may have the name of a group beside it.
type twig struct {
	name string
	user bool
}

// shareTree ranks users by their use against their shares, level by level from
// the top. So all users of a branch that has had less than its share come
// before all users of its sibling, whatever each has used.
type shareTree struct {
	policy *config.Scheduler
	at     model.Time
	root   *branch
	// ranking has the burdens of every branch that has used anything, lightest first. A user who has not ranks with their parent.
	ranking [][]float64
	factors map[model.Consumer]float64
}

func (p *pass) shares() *shareTree {
	if p.tree == nil {
		p.tree = newShareTree(p.Inputs)
	}
	return p.tree
}

// keptFor is nil unless the tree is recent, and takes longer to make than the rest of a short pass does.
func (t *shareTree) keptFor(in *Inputs) *shareTree {
	const manyMeters = 500
	if t == nil || in.State.Meters.Len() < manyMeters || in.Now < t.at || in.Now >= t.at.Plus(1) {
		return nil
	}
	return t
}

func newShareTree(in *Inputs) *shareTree {
	t := &shareTree{policy: in.Policy, at: in.Now, root: &branch{}, factors: map[model.Consumer]float64{}}
	lineages := make([][]*branch, 0, in.State.Meters.Len())
	for meter := range in.State.Meters.Values() {
		used, lineage := in.State.Reading(meter, in.Now), t.lineage(meter.Consumer)
		t.root.used += used
		for _, b := range lineage {
			b.used += used
		}
		lineages = append(lineages, lineage)
	}
	t.ranking = make([][]float64, 1, 2*len(lineages)+1)
	for _, lineage := range lineages {
		for own := burdens(lineage); len(own) > 0 && !lineage[len(own)-1].ranked; own = own[:len(own)-1] {
			t.ranking, lineage[len(own)-1].ranked = append(t.ranking, own), true
		}
	}
	slices.SortFunc(t.ranking, slices.Compare)
	t.ranking = slices.CompactFunc(t.ranking, slices.Equal)
	return t
}

// lineage is the branches from the top down to a user. It adds those that are missing.
func (t *shareTree) lineage(c model.Consumer) (lineage []*branch) {
	lineage = t.ancestry(t.policy.BranchOf(c))
	return append(lineage, t.last(lineage).child(twig{c.User, true}, t.policy.Users[c.User].Shares))
}

func (t *shareTree) ancestry(name string) []*branch {
	if name == "" {
		return nil
	}
	settings := t.policy.Branch(name)
	above := t.ancestry(settings.Parent)
	return append(above, t.last(above).child(twig{name: name}, settings.Shares))
}

func (t *shareTree) last(lineage []*branch) *branch {
	if len(lineage) == 0 {
		return t.root
	}
	return lineage[len(lineage)-1]
}

func (b *branch) child(name twig, shares *float64) *branch {
	if b.children == nil {
		b.children = map[twig]*branch{}
	}
	child := b.children[name]
	if child == nil {
		child = &branch{shares: model.Or(1, shares)}
		b.children[name] = child
	}
	return child
}

func burdens(lineage []*branch) []float64 {
	burdens := make([]float64, len(lineage))
	for i, b := range lineage {
		if burdens[i] = math.Inf(1); b.shares > 0 {
			burdens[i] = b.used / b.shares
		}
	}
	for len(burdens) > 0 && burdens[len(burdens)-1] == 0 {
		burdens = burdens[:len(burdens)-1]
	}
	return burdens
}

// factorOf is 1 for those whom nobody is ahead of, and falls towards 0.
func (t *shareTree) factorOf(lineage []*branch) float64 {
	ahead, _ := slices.BinarySearchFunc(t.ranking, burdens(lineage), slices.Compare)
	return 1 - float64(ahead)/float64(len(t.ranking))
}

func (t *shareTree) factor(c model.Consumer) float64 {
	if _, known := t.factors[c]; !known {
		t.factors[c] = t.factorOf(t.lineage(c))
	}
	return t.factors[c]
}

const millisPerHour = 3600 * 1000

// FairShare describes the tree, with all who have used the cluster, wait for it or are given shares.
func FairShare(in Inputs) model.FairShare {
	t := newShareTree(&in)
	for job := range in.State.Shapes() {
		t.lineage(job.Spec.Consumer())
	}
	for _, name := range in.Policy.Branches() {
		t.ancestry(name)
	}
	for name, user := range in.Policy.Users {
		if in.Policy.FairShare.By == "user" && user.Shares != nil {
			t.lineage(model.Consumer{User: name})
		}
	}
	return model.FairShare{By: in.Policy.FairShare.By, HalfLife: int64(in.Policy.FairShare.HalfLife), Weight: in.Policy.Weights.FairShare,
		CoreHours: t.root.used / millisPerHour, Branches: t.describe(nil, model.ShareBranch{Target: 1}), Targets: newTargetUse(&in).describe()}
}

func (t *shareTree) describe(lineage []*branch, parent model.ShareBranch) []model.ShareBranch {
	children, rows, all := t.last(lineage).children, []model.ShareBranch{}, 0.0
	for _, child := range children {
		all += child.shares
	}
	for _, name := range slices.SortedFunc(maps.Keys(children), func(a, b twig) int { return 2*strings.Compare(a.name, b.name) + model.TrueFirst(b.user, a.user) }) {
		child := children[name]
		row := model.ShareBranch{Path: append(slices.Clip(parent.Path), name.name), User: name.user, Shares: child.shares, CoreHours: child.used / millisPerHour}
		if all > 0 {
			row.Target = parent.Target * child.shares / all
		}
		below := append(slices.Clip(lineage), child)
		if name.user {
			row.Factor = t.factorOf(below)
		}
		rows = append(append(rows, row), t.describe(below, row)...)
	}
	return rows
}
