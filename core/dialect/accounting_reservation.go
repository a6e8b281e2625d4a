package dialect

import (
	"purser/core/api"
	"purser/core/model"
	"purser/core/model/resource"
)

// reservationRecord describes a step in the life of a reservation. It has the fields of OpenPBS in every dialect,
// because TORQUE has no reservations.
func reservationRecord(e *model.AccountingEntry) record {
	var r record
	step := e.Reservation
	r.add("requestor", e.By)
	switch e.Kind {
	case model.ReservationRequested:
		r.add("recurrence_rrule", step.Rule)
	case model.ReservationConfirmed:
		r.addTime("start", step.Next().Start)
		r.addTime("end", step.Next().End)
		r.add("nodes", execVnode(api.NewNodeReservations(step.Nodes)))
		if step.Rule != "" {
			r.addNumber("count", int64(step.Count))
		}
	case model.ReservationBegan, model.ReservationFinished:
		r.addWindow(step)
	}
	if e.Kind == model.ReservationFinished && step.Charge != nil {
		r.addNumber("unused_core_seconds", step.Unused.CoreMillis/1000)
		if step.OccupiedTotals().Amounts.GPUs > 0 {
			r.addNumber("unused_gpu_seconds", step.Unused.GPUMillis/1000)
		}
		if e.ShowsPrice {
			r.add("unused_price", step.Unused.Price().String())
		}
	}
	return r
}

// addWindow describes the window of a reservation that has begun or finished.
func (r *record) addWindow(step *model.ReservationEntry) {
	window := step.Next()
	r.add("owner", step.Owner+"@"+step.Host)
	if charge := step.Charge; charge != nil {
		r.add("group", charge.Group)
		r.add("account", charge.Account)
		r.add("project", charge.Project)
	}
	r.add("name", step.Name)
	r.add("queue", step.Queue())
	r.addTime("ctime", step.Created)
	r.addTime("start", window.Start)
	r.addTime("end", window.End)
	r.addNumber("duration", int64(window.End/1000-window.Start/1000))
	r.add("nodes", execVnode(api.NewNodeReservations(step.Nodes)))
	asked := reservationResources(new(api.NewReservation(&step.Reservation)))
	// A window that was cut short still shows the length that was asked for.
	if walltime := step.Resources.Get(resource.Walltime); walltime.Name != "" {
		asked = asked.With(walltime)
	}
	r.addResources("Resource_List", asked)
	r.addKept(step.OccupiedTotals())
}
