package server

import (
	"testing"
	"time"

	"purser/core/model"
	"purser/core/state"
	"purser/core/store"
)

func TestAWeeklyReservationNeverRunsOut(t *testing.T) {
	view, start := &store.View{State: state.New()}, time.Now()
	weekly := model.Weekly{{From: model.Day, To: 2 * model.Day}}
	first := &model.Reservation{ID: "monday.0.0", Guests: &model.Guests{}, Weekly: weekly, Windows: weekly.Windows(start, standingWeeks)}
	view.Apply(state.Command{At: model.At(start), Configure: &state.Configure{Standing: []*model.Reservation{first}}})
	renewals := 0
	for week := range int64(5 * standingWeeks) {
		now := model.At(start).Plus(week * model.Week)
		if renewal := renewStanding(view, now); renewal != nil {
			view.Apply(state.Command{At: now, Configure: renewal})
			renewals++
		}
		view.Apply(state.Command{At: now, Tick: &state.Tick{}})
		if r := view.Reservations.Get(first.ID); r == nil || len(r.Windows) < standingWeeks/2-1 || r.Next().Start.Clock().Weekday() != time.Monday {
			t.Fatalf("in week %d it is %+v", week, r)
		}
	}
	if renewals > 11 {
		t.Errorf("it was renewed %d times", renewals)
	}
}
