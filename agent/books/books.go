// Package books is an agent's view of its runs, and what it does about the
// head's orders. It has no clock and does no I/O.
package books

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"purser/core/link"
	"purser/core/model"
)

// Books is not safe for concurrent use.
type Books struct {
	stamp link.Stamp
	runs  map[model.RunID]*run
}

type run struct {
	link.RunReport
	share model.Share
	// since is the stamp of the orders that first named the run.
	since link.Stamp
	// wish is nil until the supervisor has been told one.
	wish *link.Wish
}

// Steps is what the agent must do.
type Steps struct {
	Launch []link.Order
	// Tell is the runs of which the head now wants something else.
	Tell []link.Order
	// Forget is the runs whose end the head has committed, or does not want.
	Forget []model.RunID
	// Report is true if the head should hear from the node.
	Report bool
}

// New starts from the newest stamp that the node has kept.
func New(stamp link.Stamp) *Books { return &Books{stamp: stamp, runs: map[model.RunID]*run{}} }

// Stamp is that of the newest orders.
func (b *Books) Stamp() link.Stamp { return b.stamp }

// Recover adds a run that an earlier agent started under some orders.
func (b *Books) Recover(last link.RunReport, share model.Share, started link.Stamp) {
	b.runs[last.Run] = &run{RunReport: last, share: share, since: started}
	if b.stamp.Before(started) {
		b.stamp = started
	}
}

// Obey refuses orders that are older than any it has followed, so that only an
// answer newer than a run's start can make the run a stray.
func (b *Books) Obey(orders link.Orders) (Steps, error) {
	if orders.Stamp.Cluster != b.stamp.Cluster || orders.Stamp.Before(b.stamp) {
		return Steps{}, fmt.Errorf("the head's state %v is older than the %v that this node has seen", orders.Stamp, b.stamp)
	}
	b.stamp = orders.Stamp
	var steps Steps
	wanted := make(map[model.RunID]bool, len(orders.Runs))
	for i := range orders.Runs {
		order := &orders.Runs[i]
		wanted[order.Run] = true
		if held := b.runs[order.Run]; held == nil {
			b.take(*order, &steps)
		} else {
			held.want(&order.Wish, &steps)
		}
	}
	for _, id := range b.ids() {
		switch held := b.runs[id]; {
		case wanted[id]:
		case !held.since.Before(orders.Stamp):
			// Other orders of the same stamp had no room for its launch.
		case held.Outcome == nil:
			held.want(&link.Wish{Stop: true, Kill: true}, &steps)
		default:
			delete(b.runs, id)
			steps.Forget = append(steps.Forget, id)
		}
	}
	return steps, nil
}

func (r *run) want(wish *link.Wish, steps *Steps) {
	if r.Outcome == nil && !reflect.DeepEqual(r.wish, wish) {
		r.wish, steps.Tell = new(*wish), append(steps.Tell, link.Order{Run: r.Run, Wish: *wish})
	}
}

func (b *Books) take(order link.Order, steps *Steps) {
	taken := &run{RunReport: link.RunReport{Run: order.Run}, since: b.stamp}
	switch {
	case order.Stop:
		taken.Outcome = &model.Outcome{Cause: model.Stopped}
	case order.Launch == nil:
		taken.Outcome = &model.Outcome{Cause: model.Lost, Detail: "the node has no record of the run"}
	default:
		if other, clash := b.holder(order.Launch.Share()); clash {
			taken.Outcome = &model.Outcome{Cause: model.Postponed, Detail: "run " + other.String() + " still holds a core or a GPU that was granted"}
		} else {
			taken.share, taken.wish, steps.Launch = order.Launch.Share(), &order.Wish, append(steps.Launch, order)
		}
	}
	b.runs[order.Run], steps.Report = taken, steps.Report || taken.Outcome != nil
}

// holder finds the first live run that has part of a share. A frozen one lends its cores.
func (b *Books) holder(share model.Share) (first model.RunID, found bool) {
	for id, held := range b.runs {
		overlaps := held.Frozen == 0 && len(held.share.Slots.Intersect(share.Slots)) > 0 || len(held.share.GPUs.Intersect(share.GPUs)) > 0
		if overlaps && held.Outcome == nil && (!found || id.Compare(first) < 0) {
			first, found = id, true
		}
	}
	return first, found
}

// Urgency is when the head should hear of something.
type Urgency int

// Soon lets a short job's beginning go in one report with its end.
const (
	AtHeartbeat Urgency = iota
	Soon
	AtOnce
)

// Observe takes a supervisor's word about its run. An end is final.
func (b *Books) Observe(report link.RunReport) Urgency {
	// Users watch a new job's figures. An old one's can wait.
	const youngMillis = 30_000
	held := b.runs[report.Run]
	if held == nil || held.Outcome != nil {
		return AtHeartbeat
	}
	before := held.RunReport
	hasBegun := before.Session != report.Session
	held.RunReport, before.Usage, before.Session = report, report.Usage, report.Session
	switch {
	case !reflect.DeepEqual(before, report):
		return AtOnce
	case hasBegun || report.Usage != nil && report.Usage.CPUMillis > 0 && report.Usage.WallMillis < youngMillis:
		return Soon
	}
	return AtHeartbeat
}

// Runs is what to tell the head.
func (b *Books) Runs() []link.RunReport {
	reports := make([]link.RunReport, 0, len(b.runs))
	for _, id := range b.ids() {
		reports = append(reports, b.runs[id].RunReport)
	}
	return reports
}

func (b *Books) ids() []model.RunID {
	ids := slices.AppendSeq(make([]model.RunID, 0, len(b.runs)), maps.Keys(b.runs))
	slices.SortFunc(ids, model.RunID.Compare)
	return ids
}

// Orphan is how a run ended whose supervisor has gone and recorded no end. The record of a beginning
// need not have reached the disk before a reboot, so only without one does its absence prove anything.
func Orphan(rebooted, begun bool) model.Outcome {
	switch {
	case rebooted:
		return model.Outcome{Cause: model.Lost, Detail: "the node restarted"}
	case !begun:
		return model.Outcome{Cause: model.Postponed, Detail: "the launch was interrupted"}
	}
	return model.Outcome{Cause: model.Lost, Detail: "the job's supervisor died"}
}
