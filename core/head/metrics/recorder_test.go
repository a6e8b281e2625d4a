package metrics

import (
	"path/filepath"
	"reflect"
	"testing"

	"purser/core/api"
	"purser/core/config"
	"purser/core/model"
	"purser/core/state"
	"purser/core/store/history"
)

func TestTrendsOutliveTheHeadAndAreJoinedByStep(t *testing.T) {
	hist, err := history.Open(filepath.Join(t.TempDir(), history.File))
	if err != nil {
		t.Fatal(err)
	}
	defer hist.Close()
	live := state.New()
	policy := config.DefaultScheduler()
	recorder := NewRecorder(hist)
	const midnight = model.Time(20_000 * 86_400_000)
	// Two readings in each of 13 minutes, and in minute n a job that waited n seconds.
	for half := range int64(26) {
		if half%2 == 1 {
			job := &model.Job{
				JobState: model.JobState{Eligible: midnight},
				RunState: model.RunState{Runs: 1, Started: midnight.Plus(half / 2)},
			}
			recorder.CountEntries([]*model.AccountingEntry{{Kind: model.JobStarted, Job: job}})
		}
		if err := recorder.TakeReading(live, &policy, midnight.Plus(30*half)); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		recorder       *Recorder
		hours, samples int
		last           api.Sample
	}{
		{recorder, 1, 13, api.Sample{At: midnight.Plus(720), Readings: 2, Starts: 1, Waited: 12, LongestWait: 12}},
		{NewRecorder(hist), 24, 2, api.Sample{
			At: midnight.Plus(360), Readings: 12, Starts: 6, Waited: 6 + 7 + 8 + 9 + 10 + 11, LongestWait: 11,
		}},
	} {
		trends, err := c.recorder.Trends(live, &policy, midnight.Plus(780), c.hours)
		if err != nil || len(trends.Samples) != c.samples || !reflect.DeepEqual(trends.Samples[c.samples-1], c.last) {
			t.Errorf("over %d hours: %+v, %v", c.hours, trends, err)
		}
	}
	if err := hist.Expire(midnight.Plus(history.SampleSeconds+600), 1); err != nil {
		t.Fatal(err)
	}
	if left, err := hist.Samples(0, sampleLength); len(left) != 2 {
		t.Errorf("after a month %d samples are left: %v", len(left), err)
	}
}
