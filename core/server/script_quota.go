package server

import (
	"sync"

	"purser/core/model"
	"purser/core/resource"
	"purser/core/store"
)

// scriptQuota bounds the disk space that each user's scripts and environments take on the head.
// Counting a user's space means reading all their jobs, so it keeps an upper bound for each user,
// and counts only when that bound would pass the limit.
type scriptQuota struct {
	// initial is the bound for a user who has not submitted since this head began to lead.
	initial int64
	// byUser has a *scriptUse for each user.
	byUser sync.Map
}

type scriptUse struct {
	sync.Mutex
	atMost int64
}

// chargeScripts refuses blobs that would take a user past limits.user_scripts.
// One that another of the user's unfinished jobs has already is free.
func (s *server) chargeScripts(user string, blobs model.Blobs) error {
	var added int64
	for _, data := range blobs {
		added += int64(len(data))
	}
	entry, _ := s.scripts.byUser.LoadOrStore(user, &scriptUse{atMost: s.scripts.initial})
	use := entry.(*scriptUse)
	use.Lock()
	defer use.Unlock()
	limit := s.config.Get().Limits.UserScripts
	if use.atMost+added > int64(limit) {
		var counted map[model.Hash]bool
		use.atMost, counted = s.scriptBytes(s.store.View(), user)
		for hash, data := range blobs {
			if counted[hash] {
				added -= int64(len(data))
			}
		}
	}
	if added > 0 && use.atMost+added > int64(limit) {
		return model.Errorf(model.OverLimit, "the scripts and environments of %s's unfinished jobs take %s on the head, "+
			"and %s more would pass the limit of %s (limits.user_scripts)",
			user, resource.FormatSize(use.atMost), resource.FormatSize(added), limit)
	}
	use.atMost += added
	return nil
}

// scriptBytes counts a blob once, however many of the user's jobs share it.
func (s *server) scriptBytes(view *store.View, user string) (total int64, counted map[model.Hash]bool) {
	counted = map[model.Hash]bool{}
	for job := range view.Jobs.Where(func(spec *model.Spec) bool { return spec.Owner == user }) {
		for _, hash := range job.Hashes() {
			if job.Phase != model.Done && !counted[hash] {
				counted[hash] = true
				total += s.store.BlobSize(hash)
			}
		}
	}
	return total, counted
}
