package members

import (
	"testing"
	"time"

	"purser/core/api"
	"purser/core/model"
	"purser/core/state"
)

func TestTheFormatRisesOnlyWhenEveryHeadIsUpAndKnowsIt(t *testing.T) {
	status := func(format int, age time.Duration) ReceivedStatus {
		return ReceivedStatus{Status: Status{Health: api.HeadHealth{Format: format}}, at: time.Now().Add(-age)}
	}
	heads := []model.Head{{ID: "leader"}, {ID: "other"}}
	for _, c := range []struct {
		name  string
		other ReceivedStatus
		want  bool
	}{
		{"upgraded", status(state.LatestFormat, 0), true},
		{"of a later release", status(state.LatestFormat+1, 0), true},
		{"of the first release", status(0, 0), false},
		{"upgraded but down", status(state.LatestFormat, 2*downAfter), false},
		{"never heard", ReceivedStatus{}, false},
	} {
		statuses := map[string]ReceivedStatus{"leader": status(state.LatestFormat, 0), "other": c.other}
		if got := allKnowLatestFormat(heads, func(id string) ReceivedStatus { return statuses[id] }); got != c.want {
			t.Errorf("with a head that is %s: got %v, want %v", c.name, got, c.want)
		}
	}
}

func TestAHeadMustKnowTheClustersFormatToJoin(t *testing.T) {
	for _, c := range []struct {
		reported, level int
		refused         bool
	}{{0, 2, false}, {3, 2, false}, {3, 3, false}, {0, 3, true}, {2, 3, true}} {
		err := checkFormat("new", c.reported, c.level)
		if model.HasCode(err, model.Unsupported) != c.refused {
			t.Errorf("a head of format %d joining at level %d got %v", c.reported, c.level, err)
		}
	}
}
