package admin

import (
	"bufio"
	"strings"
	"testing"

	"purser/core/api"
	"purser/core/cli/console"
)

func TestHeadsTableIsFollowedByWhatHoldsTheFormatLevelBack(t *testing.T) {
	oldHealth := api.HeadHealth{Version: "1.0", Complete: true}
	newHealth := api.HeadHealth{Version: "2.0", Complete: true, Format: 3, FormatLevel: 2}
	var out strings.Builder
	c := &console.Console{Out: bufio.NewWriter(&out)}
	printHeads(c, []api.HeadStatus{
		{Name: "a", Role: api.Leader, Up: true, HeadHealth: oldHealth},
		{Name: "b", Role: api.Follower, Up: true, HeadHealth: newHealth},
	})
	if err := c.Out.Flush(); err != nil {
		t.Fatal(err)
	}
	const want = "2.0\nthe log format stays at 2, and cannot rise to 3 until you upgrade a\n"
	if !strings.HasSuffix(out.String(), want) {
		t.Errorf("got:\n%s\nwant it to end with:\n%s", out.String(), want)
	}
}
