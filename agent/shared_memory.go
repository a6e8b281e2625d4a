package agent

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"purser/agent/shm"
	"purser/agent/supervisor"
	"purser/core/platform/system"
	"purser/core/platform/users"
)

// jobOwnerFile returns the path of a file that exists once a user has had a job on this node. Nobody else's shared
// memory is ever removed.
func (a *agent) jobOwnerFile(uid uint32) string {
	return filepath.Join(a.dir.JobOwners(), strconv.FormatUint(uint64(uid), 10))
}

// recordJobOwner notes that a user has had a job on this node. It leaves out root, whose shared memory may be a
// service's.
func (a *agent) recordJobOwner(uid uint32) error {
	if uid == 0 || a.isSandbox() || system.IsFile(a.jobOwnerFile(uid)) {
		return nil
	}
	return os.WriteFile(a.jobOwnerFile(uid), nil, 0o600)
}

// reclaimSharedMemory removes users' shared memory, oldest first, until what no booking covers fits in room.
// Killing a job would not free that memory.
func (a *agent) reclaimSharedMemory(room int64, bookedRuns, unbooked []*guardedRun) {
	if shm.Total() <= room {
		return
	}
	excess := -room
	var uncovered []shm.Object
	for _, object := range withoutBooking(shm.List(), bookedRuns) {
		if object.Bytes > 0 && system.IsFile(a.jobOwnerFile(object.Owner)) {
			uncovered = append(uncovered, object)
			excess += object.Bytes
		}
	}
	for _, object := range uncovered {
		if excess <= 0 {
			return
		}
		evictOwner(unbooked, object)
		owner := users.Account{UID: object.Owner, GID: noGroup}
		if err := owner.RunAs(object.Remove); err != nil {
			a.log.Warn("cannot remove leftover shared memory to make room for jobs", "object", object, "error", err)
			continue
		}
		a.log.Info("removed leftover shared memory to make room for jobs",
			"object", object, "uid", object.Owner, "bytes", object.Bytes)
		excess -= object.Bytes
	}
}

// withoutBooking returns the objects that no running job can have made within its booking. It keeps their order,
// which is oldest first.
func withoutBooking(objects []shm.Object, bookedRuns []*guardedRun) (uncovered []shm.Object) {
	// The clock that the kernel uses for files lags by up to a tick.
	const precision = 10 * time.Millisecond
	booked := map[uint32]int64{}
	since := map[uint32]time.Time{}
	for _, run := range bookedRuns {
		if booked[run.owner] == 0 || run.started.Before(since[run.owner]) {
			since[run.owner] = run.started
		}
		booked[run.owner] += run.booked
	}
	for _, object := range slices.Backward(objects) {
		if booked[object.Owner] > 0 && object.Changed.Add(precision).After(since[object.Owner]) {
			booked[object.Owner] -= object.Bytes
		} else {
			uncovered = append(uncovered, object)
		}
	}
	slices.Reverse(uncovered)
	return uncovered
}

// noGroup is the id of the group nogroup. An owner needs no group to remove a file.
const noGroup = 65534

// evictOwner requeues the runs that may be using an object, so that none fails for the lack of it.
func evictOwner(unbooked []*guardedRun, object shm.Object) {
	for _, run := range unbooked {
		if run.owner == object.Owner && !run.evicted {
			run.evicted = true
			run.evictions <- supervisor.Eviction{Run: run.id, Resident: object.Bytes, Needed: true}
		}
	}
}
