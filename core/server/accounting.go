package server

import (
	"path/filepath"
	"sync"

	"purser/core/api"
	"purser/core/history"
	"purser/core/model"
	"purser/core/state"
)

// bookkeeper guards the accounting files.
type bookkeeper struct {
	sync.Mutex
	// doubtful is the last entry that the files may have although the state still does too.
	doubtful int64
}

// account lets the state forget its entries, once the history and the accounting files have them on disk.
func (s *server) account() error {
	s.bookkeeper.Lock()
	defer s.bookkeeper.Unlock()
	for last := s.store.View().Entered; ; {
		view, settings := s.store.View(), s.config.Get()
		var entries []*model.Entry
		for entry := range view.Entries.Values() {
			if entries = append(entries, entry); len(entries) == 5*archiveBatch {
				break
			}
		}
		if len(entries) == 0 || entries[0].Number > last {
			return nil
		}
		files := history.Accounting{Dir: filepath.Join(settings.StateDir, "accounting"), Style: history.Style{Server: view.Server.Name, Dialect: settings.Dialect}}
		through := entries[len(entries)-1].Number
		err := s.history.AddRuns(entries)
		if err == nil {
			err = files.Append(entries, entries[0].Number <= s.bookkeeper.doubtful)
		}
		if err == nil {
			_, err = s.commit(nil, state.Command{Account: &state.Account{Through: through}})
		}
		if err != nil {
			s.bookkeeper.doubtful = max(s.bookkeeper.doubtful, through)
			return err
		}
	}
}

func (s *server) report(who caller, request *api.Report) (api.Reported, error) {
	answer := api.Reported{Rows: []model.UsageTotals{}}
	if !who.seesAll(s.store.View()) {
		answer.Only = who.user
	}
	if err := s.account(); err != nil {
		return answer, err
	}
	rows, err := s.history.Usage(request.By, model.Window{Start: request.From, End: request.To}, answer.Only)
	answer.Rows = append(answer.Rows, rows...)
	return answer, err
}
