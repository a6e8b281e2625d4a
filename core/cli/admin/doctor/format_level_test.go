package doctor

import (
	"testing"

	"purser/core/api"
)

func TestFormatLevelFindingNamesTheHeadsThatHoldTheLevelBack(t *testing.T) {
	up := func(name string, format, level int) api.HeadStatus {
		health := api.HeadHealth{Format: format, FormatLevel: level}
		return api.HeadStatus{Name: name, Up: true, LastReport: 1, HeadHealth: health}
	}
	down := func(name string, format, level int) api.HeadStatus {
		head := up(name, format, level)
		head.Up = false
		return head
	}
	const stays = "the log format stays at 2, and cannot rise to 3 until you "
	tests := []struct {
		name  string
		heads []api.HeadStatus
		want  string
	}{
		{"all of the first release", []api.HeadStatus{up("a", 0, 0), down("b", 0, 0)}, ""},
		{"level has risen", []api.HeadStatus{up("a", 3, 3), down("b", 3, 3), {Name: "c"}}, ""},
		{"follower has yet to apply the rise", []api.HeadStatus{up("a", 3, 2), up("b", 3, 3), down("c", 3, 2)}, ""},
		{"level is about to rise", []api.HeadStatus{up("a", 3, 2), up("b", 3, 2)}, ""},
		{"old heads", []api.HeadStatus{up("a", 0, 0), up("b", 3, 2), up("c", 0, 0)}, stays + "upgrade a, c"},
		{"upgraded head is down", []api.HeadStatus{up("a", 3, 2), down("b", 3, 2)}, stays + "start b"},
		{"old head is down", []api.HeadStatus{up("a", 3, 2), down("b", 0, 0)}, stays + "upgrade b and start b"},
		{
			"head was never heard from",
			[]api.HeadStatus{up("a", 3, 2), up("b", 0, 0), {Name: "c"}},
			stays + "upgrade b and start c",
		},
		{
			"later formats",
			[]api.HeadStatus{up("a", 4, 3), up("b", 3, 3)},
			"the log format stays at 3, and cannot rise to 4 until you upgrade b",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			finding, found := FormatLevelFinding(test.heads)
			if finding.Problem != test.want || found != (test.want != "") {
				t.Errorf("got %q, %v; want %q", finding.Problem, found, test.want)
			}
			if found && finding.Remedy == "" {
				t.Error("the finding has no remedy")
			}
		})
	}
}
