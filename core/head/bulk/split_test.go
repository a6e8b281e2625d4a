package bulk

import (
	"slices"
	"testing"

	"purser/core/head/commit"
	"purser/core/model"
	"purser/core/state"
)

func TestManyJobsAreSplitIntoShortCommandsNewestFirst(t *testing.T) {
	ids := make([]model.JobID, 2*commit.JobsPerCommand+1)
	for i := range ids {
		ids[i] = model.PlainID(int64(i))
	}
	parts := split(state.New(), ids)
	if len(parts) != 3 || len(parts[0]) != commit.JobsPerCommand || len(parts[2]) != 1 {
		t.Fatalf("the parts are %v", parts)
	}
	for i, position := range slices.Concat(parts...) {
		if position != len(ids)-1-i {
			t.Fatalf("the parts are %v", parts)
		}
	}
}
