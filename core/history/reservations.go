package history

import (
	"database/sql"

	"purser/core/model"
	"purser/core/resource"
)

// A window of a user's reservation is stored when it ends, with only what its jobs did not use.
// Those are among the runs.
const windowsSchema = `
CREATE TABLE windows (
	ended INTEGER NOT NULL, queue TEXT NOT NULL, owner TEXT NOT NULL, grp TEXT NOT NULL, account TEXT NOT NULL,
	unused_core_ms INTEGER NOT NULL, unused_gpu_ms INTEGER NOT NULL, entry INTEGER NOT NULL,
	PRIMARY KEY (ended, queue)) WITHOUT ROWID;`

func addWindow(tx *sql.Tx, entry *model.Entry) error {
	r := entry.Reservation
	if r.Charge == nil {
		return nil
	}
	_, err := tx.Exec(`INSERT OR REPLACE INTO windows VALUES (?, ?, ?, ?, ?, ?, ?, ?)`, r.Next().End, r.ID,
		r.Charge.User, r.Charge.Group, r.Charge.Account, r.Unused.CoreMillis, r.Unused.GPUMillis, entry.Number)
	return err
}

// reservationRecord has OpenPBS's fields in either dialect, because TORQUE has no reservations.
func reservationRecord(e *model.Entry) record {
	var r record
	step := e.Reservation
	r.add("requestor", e.By)
	switch e.Kind {
	case model.ReservationRequested:
		r.add("recurrence_rrule", step.Rule)
	case model.ReservationConfirmed:
		r.moment("start", step.Next().Start)
		r.moment("end", step.Next().End)
		r.add("nodes", model.ExecVnode(step.Plots))
		if step.Rule != "" {
			r.number("count", int64(step.Count))
		}
	case model.ReservationBegan, model.ReservationFinished:
		r.window(step)
	}
	if e.Kind == model.ReservationFinished && step.Charge != nil {
		r.number("unused_core_seconds", step.Unused.CoreMillis/1000)
		if step.Kept().Amounts.GPUs > 0 {
			r.number("unused_gpu_seconds", step.Unused.GPUMillis/1000)
		}
	}
	return r
}

func (r *record) window(step *model.ReservationStep) {
	window := step.Next()
	r.add("owner", step.Owner+"@"+step.Host)
	if charge := step.Charge; charge != nil {
		r.add("group", charge.Group)
		r.add("account", charge.Account)
		r.add("project", charge.Project)
	}
	r.add("name", step.Name)
	r.add("queue", step.Queue())
	r.moment("ctime", step.Created)
	r.moment("start", window.Start)
	r.moment("end", window.End)
	r.number("duration", int64(window.End/1000-window.Start/1000))
	r.add("nodes", model.ExecVnode(step.Plots))
	asked := step.ResourceList()
	// A window that was cut short still shows the length that was asked for.
	if walltime := step.Resources.Get(resource.Walltime); walltime.Name != "" {
		asked = asked.With(walltime)
	}
	r.list("Resource_List", asked)
	r.kept(step.Kept())
}
