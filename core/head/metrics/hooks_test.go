package metrics

import (
	"fmt"
	"strings"
	"testing"

	"purser/core/api"
	"purser/core/model"
)

func TestHookCountersDoNotFallWhenAnAgentRestarts(t *testing.T) {
	r := NewRecorder(nil)
	for _, scrape := range []struct {
		version          string
		reported, wanted int64
	}{{"a", 100, 100}, {"a", 60, 100}, {"a", 65, 105}, {"b", 2, 2}} {
		var page Exposition

		page.Hooks(r, func() api.HookList {
			return api.HookList{
				Version:  scrape.version,
				Handlers: []model.HookStats{{Handler: model.Handler{Event: model.OnPeriodic}, Calls: scrape.reported}},
			}
		})
		wanted := fmt.Sprintf("hook_calls_total{event=\"periodic\"} %d\n", scrape.wanted)
		if !strings.Contains(page.String(), wanted) {
			t.Errorf("after %+v:\n%s", scrape, page.String())
		}
	}
}
