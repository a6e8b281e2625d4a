package sched

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"purser/core/config"
	"purser/core/model"
)

const millisPerHour = 3600 * 1000

// shareTree ranks users by their usage per share, level by level from the top, as Slurm's Fair Tree does. So all users
// of a branch that has had less than its share come before all users of its sibling, whatever each of them has used.
type shareTree struct {
	policy  *config.Scheduler
	builtAt model.Time
	root    *branch
	// ranking has the distinct usageRatios of every branch that has used anything, lowest first. A user who has used
	// nothing ranks with their parent.
	ranking [][]float64
	// factors caches the method factor.
	factors map[model.FairShareKey]float64
}

// branch is a group, an account or a user in the tree.
type branch struct {
	shares float64
	// used is the decayed core-milliseconds of the branch and all below it.
	used     float64
	children map[branchKey]*branch
	// ranked is true once the branch is in shareTree.ranking.
	ranked bool
}

// branchKey names a child. A user may have the same name as a group beside it.
type branchKey struct {
	name   string
	isUser bool
}

// compareBranchKeys orders by name, and a group before the user of the same name.
func compareBranchKeys(a, b branchKey) int {
	return cmp.Or(strings.Compare(a.name, b.name), model.TrueFirst(b.isUser, a.isUser))
}

// fairShareFactor returns the factor of a fair share key, and builds the tree on the first call.
func (p *pass) fairShareFactor(c model.FairShareKey) float64 {
	if p.shareTree == nil {
		p.shareTree = newShareTree(p.Inputs)
	}
	return p.shareTree.factor(c)
}

// isReusable reports whether a tree, which may be nil, should serve another pass. It should if it is under a second
// old, and so large that building it takes longer than the rest of a short pass.
func (t *shareTree) isReusable(in *Inputs) bool {
	const manyMeters = 500
	return t != nil && in.State.Meters.Len() >= manyMeters && in.Now >= t.builtAt && in.Now < t.builtAt.Plus(1)
}

func newShareTree(in *Inputs) *shareTree {
	t := &shareTree{policy: in.Policy, builtAt: in.Now, root: &branch{}, factors: map[model.FairShareKey]float64{}}
	paths := make([][]*branch, 0, in.State.Meters.Len())
	for meter := range in.State.Meters.Values() {
		used := in.State.MeterAt(meter, in.Now)
		path := t.pathToUser(meter.FairShareKey)
		t.root.used += used
		for _, b := range path {
			b.used += used
		}
		paths = append(paths, path)
	}
	// The first entry is empty, and is the rank of those whose whole path has used nothing.
	t.ranking = make([][]float64, 1, 2*len(paths)+1)
	for _, path := range paths {
		ratios := usageRatios(path)
		for depth := len(ratios); depth > 0 && !path[depth-1].ranked; depth-- {
			t.ranking = append(t.ranking, ratios[:depth])
			path[depth-1].ranked = true
		}
	}
	slices.SortFunc(t.ranking, slices.Compare)
	t.ranking = slices.CompactFunc(t.ranking, slices.Equal)
	return t
}

// pathToUser returns the branches from below the root down to a user. It adds those that are missing.
func (t *shareTree) pathToUser(c model.FairShareKey) []*branch {
	path := t.pathToBranch(t.policy.BranchOf(c))
	return append(path, t.endOf(path).child(branchKey{c.User, true}, t.policy.Users[c.User].Shares))
}

// pathToBranch is pathToUser for a group or an account. The empty name stands for the root.
func (t *shareTree) pathToBranch(name string) []*branch {
	if name == "" {
		return nil
	}
	settings := t.policy.Branch(name)
	path := t.pathToBranch(settings.Parent)
	return append(path, t.endOf(path).child(branchKey{name: name}, settings.Shares))
}

// endOf returns the branch to which a path leads.
func (t *shareTree) endOf(path []*branch) *branch {
	if len(path) == 0 {
		return t.root
	}
	return path[len(path)-1]
}

// child returns a child, and adds it if it is missing. Without configured shares it has one.
func (b *branch) child(key branchKey, shares *float64) *branch {
	if b.children == nil {
		b.children = map[branchKey]*branch{}
	}
	child := b.children[key]
	if child == nil {
		child = &branch{shares: model.WithDefault(1, shares)}
		b.children[key] = child
	}
	return child
}

// usageRatios returns the usage per share of each branch on a path, without trailing zeros.
func usageRatios(path []*branch) []float64 {
	ratios := make([]float64, len(path))
	for i, b := range path {
		ratios[i] = math.Inf(1)
		if b.shares > 0 {
			ratios[i] = b.used / b.shares
		}
	}
	for len(ratios) > 0 && ratios[len(ratios)-1] == 0 {
		ratios = ratios[:len(ratios)-1]
	}
	return ratios
}

// factorOfPath returns 1 for a user who ranks first, and less, down towards 0, for those who rank later.
func (t *shareTree) factorOfPath(path []*branch) float64 {
	ahead, _ := slices.BinarySearchFunc(t.ranking, usageRatios(path), slices.Compare)
	return 1 - float64(ahead)/float64(len(t.ranking))
}

func (t *shareTree) factor(c model.FairShareKey) float64 {
	factor, cached := t.factors[c]
	if !cached {
		factor = t.factorOfPath(t.pathToUser(c))
		t.factors[c] = factor
	}
	return factor
}

// FairShare describes the tree of shares, with everyone who has used the cluster, is waiting for it or is given shares.
func FairShare(in Inputs) model.FairShare {
	t := newShareTree(&in)
	for job := range in.State.Shapes() {
		t.pathToUser(job.Spec.FairShareKey())
	}
	for _, name := range in.Policy.Branches() {
		t.pathToBranch(name)
	}
	for name, user := range in.Policy.Users {
		if in.Policy.FairShare.By == "user" && user.Shares != nil {
			t.pathToUser(model.FairShareKey{User: name})
		}
	}
	return model.FairShare{
		By:        in.Policy.FairShare.By,
		HalfLife:  int64(in.Policy.FairShare.HalfLife),
		Weight:    in.Policy.Weights.FairShare,
		CoreHours: t.root.used / millisPerHour,
		Branches:  t.describe(nil, model.ShareBranch{Target: 1}),
		Targets:   newTargetUsage(&in).describe(),
	}
}

// describe returns a row for every branch below the end of a path, depth first. parent is the row of that end.
func (t *shareTree) describe(path []*branch, parent model.ShareBranch) []model.ShareBranch {
	children := t.endOf(path).children
	totalShares := 0.0
	for _, child := range children {
		totalShares += child.shares
	}
	rows := []model.ShareBranch{}
	for _, key := range slices.SortedFunc(maps.Keys(children), compareBranchKeys) {
		child := children[key]
		row := model.ShareBranch{
			Path:      append(slices.Clip(parent.Path), key.name),
			User:      key.isUser,
			Shares:    child.shares,
			CoreHours: child.used / millisPerHour,
		}
		if totalShares > 0 {
			row.Target = parent.Target * child.shares / totalShares
		}
		childPath := append(slices.Clip(path), child)
		if key.isUser {
			row.Factor = t.factorOfPath(childPath)
		}
		rows = append(rows, row)
		rows = append(rows, t.describe(childPath, row)...)
	}
	return rows
}
