package history

import (
	"errors"
	"path/filepath"
	"testing"

	"purser/core/model"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEnvironmentLastsAsLongAsItsJobs(t *testing.T) {
	const count = jobsPerSpan + 100
	const secret = model.Hash("secret")
	dir := t.TempDir()
	original, err := Open(filepath.Join(dir, "original"))
	check(t, err)
	merged, err := Open(filepath.Join(dir, "merged"))
	check(t, err)
	defer func() { check(t, errors.Join(original.Close(), merged.Close())) }()
	jobs := make([]*model.Job, count)
	for i := range jobs {
		jobs[i] = &model.Job{
			ID:       model.PlainID(int64(i)),
			Spec:     &model.Spec{Environment: "common"},
			JobState: model.JobState{Ended: model.Time(i * 1000)},
		}
	}
	jobs[jobsPerSpan+10].Spec.Environment = secret
	check(t, original.Add(1, jobs, func(hash model.Hash) ([]byte, error) { return []byte(hash), nil }))
	check(t, original.Extract(filepath.Join(dir, "extract"), Progress{Jobs: 5}))
	check(t, merged.Merge(filepath.Join(dir, "extract")))

	steps := []struct{ firstKept, stored int }{
		{5, 3}, {jobsPerSpan - 2, 3}, {jobsPerSpan - 1, 2}, {jobsPerSpan + 11, 1}, {count, 0},
	}
	for _, h := range []*History{original, merged} {
		for _, step := range steps {
			check(t, h.Expire(model.Time(step.firstKept*1000).Plus(60), 60))
			var stored int
			check(t, h.db.QueryRow(`SELECT count(*) FROM environments`).Scan(&stored))
			if stored != step.stored {
				t.Errorf("from job %d on, %d environments are stored, want %d", step.firstKept, stored, step.stored)
			}
			for _, job := range jobs[step.firstKept:] {
				data, err := h.Environment(job.ID, job.Spec.Environment)
				if err != nil || model.Hash(data) != job.Spec.Environment {
					t.Fatalf("from job %d on, job %s has %q, %v", step.firstKept, job.ID, data, err)
				}
			}
		}
	}
}
