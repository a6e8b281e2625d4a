package nodes

import (
	"time"

	"purser/core/head/commit"
	"purser/core/model"
	"purser/core/state"
	"purser/core/store/raftlog"
)

const (
	// maxKeptBytes bounds the scripts and environments that are kept for one user's failed jobs.
	maxKeptBytes = 64 << 20
	// fullEntryBytes is the size of its blobs at which a log entry takes no new ones.
	fullEntryBytes = 1 << 20
)

// unlistFailedJobs takes some jobs off the list of failed jobs and, once an hour, those that are old.
func (s *Server) unlistFailedJobs(view *raftlog.View, ids []model.JobID) error {
	if now := model.At(time.Now()); now >= s.failures.nextExpiry {
		s.failures.nextExpiry = now.Plus(3600)
		for job := range view.FailedJobs.Values() {
			if state.FailedJobExpired(job, now) {
				ids = append(ids, job.ID)
			}
		}
	}
	if len(ids) == 0 {
		return nil
	}
	return s.Commit.Op(&state.ListFailedJobs{Remove: ids})
}

// listFailedJobs lists some jobs for a retry. A job is listed without its script if that has been removed since the
// job ended, or if its owner's failed jobs take too much space.
func (s *Server) listFailedJobs(view *raftlog.View, jobs []model.FailedJob) error {
	if len(jobs) == 0 {
		return nil
	}
	kept := keptScripts{store: s.Store, bytes: map[string]int64{}, counted: map[ownedBlob]bool{}}
	for job := range view.FailedJobs.Values() {
		kept.add(job)
	}
	for len(jobs) > 0 {
		blobs := model.Blobs{}
		count := 0
		for count < len(jobs) && hasRoom(blobs, count, &jobs[count]) {
			job := &jobs[count]
			if job.Script != "" && (kept.add(job) > maxKeptBytes || !s.copyBlobs(blobs, job.Script, job.Environment)) {
				job.Script = ""
				job.Environment = ""
			}
			count++
		}
		if _, err := s.Commit.One(blobs, state.Command{Op: &state.ListFailedJobs{Add: jobs[:count]}}); err != nil {
			return err
		}
		jobs = jobs[count:]
	}
	return nil
}

// hasRoom reports whether a log entry with some blobs and a number of jobs can take one more job. The subjobs of an
// array share their blobs, so even a large script is written only once for many of them.
func hasRoom(blobs model.Blobs, jobs int, job *model.FailedJob) bool {
	if jobs == commit.JobsPerCommand {
		return false
	}
	_, hasScript := blobs[job.Script]
	_, hasEnvironment := blobs[job.Environment]
	if hasScript && hasEnvironment {
		return true
	}
	size := 0
	for _, data := range blobs {
		size += len(data)
	}
	return size < fullEntryBytes
}

// copyBlobs adds some stored blobs to those of a log entry. It returns false if one is missing or damaged.
func (s *Server) copyBlobs(blobs model.Blobs, hashes ...model.Hash) bool {
	for _, hash := range hashes {
		if _, isCopied := blobs[hash]; isCopied {
			continue
		}
		data, err := s.Store.Blob(hash)
		if err != nil || model.HashOf(data) != hash {
			return false
		}
		blobs[hash] = data
	}
	return true
}

// keptScripts adds up the space that each user's failed jobs take.
type keptScripts struct {
	store   *raftlog.Store
	bytes   map[string]int64
	counted map[ownedBlob]bool
}

type ownedBlob struct {
	owner string
	hash  model.Hash
}

// add counts a job's script and environment, unless its owner has them already. It returns the owner's total.
func (k *keptScripts) add(job *model.FailedJob) int64 {
	for _, hash := range []model.Hash{job.Script, job.Environment} {
		if blob := (ownedBlob{job.Owner, hash}); hash != "" && !k.counted[blob] {
			k.counted[blob] = true
			k.bytes[job.Owner] += k.store.BlobSize(hash)
		}
	}
	return k.bytes[job.Owner]
}
