package settings

import (
	"testing"
	"time"

	"purser/core/model"
	"purser/core/state"
)

func TestAWeeklyReservationNeverRunsOut(t *testing.T) {
	s := state.New()
	start := time.Now()
	weekly := model.Weekly{{From: model.Day, To: 2 * model.Day}}
	first := &model.Reservation{
		ID:      "monday.0.0",
		ACL:     &model.ReservationACL{},
		Weekly:  weekly,
		Windows: weekly.Windows(start, standingWeeks),
	}
	s.Apply(state.Command{At: model.At(start), Op: &state.Configure{Standing: []*model.Reservation{first}}})
	renewals := 0
	for week := range int64(5 * standingWeeks) {
		now := model.At(start).Plus(week * model.Week)
		if renewal := RenewStanding(s, now); renewal != nil {
			s.Apply(state.Command{At: now, Op: renewal})
			renewals++
		}
		s.Apply(state.Command{At: now, Op: &state.Tick{}})
		r := s.Reservations.Get(first.ID)
		if r == nil || len(r.Windows) < standingWeeks/2-1 || r.Next().Start.Local().Weekday() != time.Monday {
			t.Fatalf("in week %d it is %+v", week, r)
		}
	}
	if renewals > 11 {
		t.Errorf("it was renewed %d times", renewals)
	}
}
