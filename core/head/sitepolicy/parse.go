package sitepolicy

import (
	"slices"
	"sync"

	"purser/core/config"
)

// maxParsed is enough for the texts of one edit: before it, after it, in force, and merged.
const maxParsed = 4

type parsedScheduler struct {
	text  string
	table config.Scheduler
}

// parsed has the tables that parseScheduler has returned, the latest last. One edit looks at the same text many times,
// and to parse 10,000 accounts takes a fifth of a second.
var parsed struct {
	sync.Mutex
	recent []parsedScheduler
}

// parseScheduler is config.ReadScheduler with a cache. The caller must not change the table's maps or lists.
func parseScheduler(text string) (config.Scheduler, error) {
	parsed.Lock()
	defer parsed.Unlock()
	if i := slices.IndexFunc(parsed.recent, func(p parsedScheduler) bool { return p.text == text }); i >= 0 {
		found := parsed.recent[i]
		parsed.recent = append(slices.Delete(parsed.recent, i, i+1), found)
		return found.table, nil
	}
	table, err := config.ReadScheduler(text)
	if err != nil {
		return table, err
	}
	if len(parsed.recent) == maxParsed {
		parsed.recent = slices.Delete(parsed.recent, 0, 1)
	}
	parsed.recent = append(parsed.recent, parsedScheduler{text: text, table: table})
	return table, nil
}
