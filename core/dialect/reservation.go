package dialect

import (
	"cmp"
	"strings"

	"purser/core/api"
	"purser/core/model"
	"purser/core/model/resource"
)

// ReservationState is the state of a reservation, by OpenPBS's short name, long name and number.
type ReservationState struct {
	Letters, Name string
	Number        int
}

// StateOfReservation returns a reservation's state. One that has begun is running, even if it is degraded.
func StateOfReservation(r *api.ReservationStatus) ReservationState {
	switch {
	case r.Expired():
		return ReservationState{"BD", "RESV_BEING_DELETED", 7}
	case r.Open:
		return ReservationState{"RN", "RESV_RUNNING", 5}
	case r.Degraded != "":
		return ReservationState{"DG", "RESV_DEGRADED", 10}
	}
	return ReservationState{"CO", "RESV_CONFIRMED", 2}
}

// ReservationTable builds the attributes of a reservation.
func ReservationTable() Attributes[api.ReservationStatus] {
	type R = api.ReservationStatus
	return Attributes[R]{rows: []attribute[R]{
		derived("Reserve_Name", func(r *R) string { return cmp.Or(r.Name, "NULL") }),
		derived("Reserve_Owner", func(r *R) string { return r.Owner + "@" + r.Host }),
		derived("reserve_state", func(r *R) string { return StateOfReservation(r).Name }),
		derived("reserve_substate", func(r *R) string { return decimal(int64(StateOfReservation(r).Number)) }),
		derived("reserve_start", func(r *R) string { return r.Next().Start.String() }),
		derived("reserve_end", func(r *R) string { return r.Next().End.String() }),
		derived("reserve_duration", func(r *R) string { return decimal(r.Next().Seconds()) }),
		derived("queue", (*R).Queue),
		derivedResources("Resource_List", func(r *R) resource.List { return reservationResources(&r.Reservation) }),
		derived("resv_nodes", func(r *R) string { return execVnode(r.Nodes) }),
		derived("Authorized_Users", func(r *R) string {
			return strings.Join(append(model.WithDefault(api.ReservationACL{}, r.ACL).Users, r.Access.Users...), ",")
		}),
		derived("Authorized_Groups", func(r *R) string {
			return strings.Join(append(model.WithDefault(api.ReservationACL{}, r.ACL).Groups, r.Access.Groups...), ",")
		}),
		derived("Authorized_Hosts", func(r *R) string { return strings.Join(r.Access.Hosts, ",") }),
		derived("server", func(r *R) string { return r.Server }),
		derived("ctime", func(r *R) string { return r.Created.String() }),
		derived("reserve_rrule", func(r *R) string { return r.Rule }),
		derived("reserve_index", func(r *R) string { return textIf(r.Rule != "", r.Past+min(len(r.Windows), 1)) }),
		derived("reserve_count", func(r *R) string { return decimal(int64(max(r.Past+len(r.Windows), 1))) }),
		derived("Submit_Host", func(r *R) string { return r.Host }),
		derived("comment", func(r *R) string { return r.Degraded }),
	}}
}

// reservationResources returns what a reservation asked for, with its totals.
// As in OpenPBS, nodect counts chunks, however many nodes they lie on.
func reservationResources(r *api.Reservation) resource.List {
	chunks := int64(len(r.Nodes))
	if r.Request != nil {
		chunks = r.Request.Pieces()
	}
	return r.Resources.With(resource.Number(resource.Cores, resource.Long, r.Model().Total().Cores)).
		With(resource.Number(resource.NodeCount, resource.Long, chunks)).
		With(resource.Number(resource.Walltime, resource.Duration, r.Next().Seconds()))
}
