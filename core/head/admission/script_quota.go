package admission

import (
	"sync"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/store/raftlog"
)

// scriptQuota bounds the disk space that each user's scripts and environments take on the head.
// Counting a user's space means reading all their jobs, so it keeps an upper bound for each user,
// and counts only when that bound would pass the limit.
type scriptQuota struct {
	// initial is the bound for a user who has not submitted since this head began to lead.
	initial int64
	// byUser has a *scriptUsage for each user.
	byUser sync.Map
}

// scriptUsage is the upper bound for one user.
type scriptUsage struct {
	mu     sync.Mutex
	atMost int64
}

// ChargeScripts refuses blobs that would take a user past limits.user_scripts.
// A blob that another of the user's unfinished jobs already has is free.
func (s *Service) ChargeScripts(user string, blobs model.Blobs) error {
	var added int64
	for _, data := range blobs {
		added += int64(len(data))
	}
	entry, _ := s.scripts.byUser.LoadOrStore(user, &scriptUsage{atMost: s.scripts.initial})
	usage := entry.(*scriptUsage)
	usage.mu.Lock()
	defer usage.mu.Unlock()
	limit := s.Config.Get().Limits.UserScripts
	if usage.atMost+added > int64(limit) {
		var counted map[model.Hash]bool
		usage.atMost, counted = s.scriptBytes(s.Store.View(), user)
		for hash, data := range blobs {
			if counted[hash] {
				added -= int64(len(data))
			}
		}
	}
	if added > 0 && usage.atMost+added > int64(limit) {
		return model.Errorf(model.OverLimit,
			"the scripts and environments of %s's unfinished jobs take %s on the head, "+
				"and %s more would exceed the limit of %s (limits.user_scripts)",
			user, resource.FormatSize(usage.atMost), resource.FormatSize(added), limit)
	}
	usage.atMost += added
	return nil
}

// scriptBytes adds up the blobs of a user's unfinished jobs. It counts a blob once, however many jobs share it.
func (s *Service) scriptBytes(view *raftlog.View, user string) (total int64, counted map[model.Hash]bool) {
	counted = map[model.Hash]bool{}
	for job := range view.Jobs.Where(func(spec *model.Spec) bool { return spec.Owner == user }) {
		for _, hash := range job.Hashes() {
			if job.Phase != model.PhaseDone && !counted[hash] {
				counted[hash] = true
				total += s.Store.BlobSize(hash)
			}
		}
	}
	return total, counted
}
