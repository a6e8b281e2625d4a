package httpapi

import (
	"time"

	"purser/core/api"
	"purser/core/model"
	"purser/core/store/history"
)

// usageReport sums up the runs that ended in a period.
func (s *Server) usageReport(who caller, req *api.ReportRequest) (api.ReportResponse, error) {
	user, err := who.userFilter(s.Store.View(), req.User)
	if err != nil {
		return api.ReportResponse{}, err
	}
	if err := checkOffsets(req.Offsets); err != nil {
		return api.ReportResponse{}, err
	}
	query := history.UsageQuery{
		By:      req.By,
		Period:  model.Window{Start: req.From, End: req.To},
		Owner:   user,
		Offsets: req.Offsets,
	}
	if req.By.IsByTime() && len(req.Offsets) == 0 {
		query.Offsets = model.UTCOffsets(time.Local, query.Period)
	}
	// The report reads the history, which must first get the runs that have just ended.
	if err := s.Accounting.Write(); err != nil {
		return api.ReportResponse{}, err
	}
	rows, total, err := s.History.Usage(query)
	return api.ReportResponse{Rows: append([]model.UsageTotals{}, rows...), Total: &total, Only: user}, err
}

func checkOffsets(offsets []model.UTCOffset) error {
	const day = 86400
	if len(offsets) > model.MaxUTCOffsets {
		return model.Errorf(model.TooLarge, "utc_offsets has more than the limit of %d entries", model.MaxUTCOffsets)
	}
	for i, offset := range offsets {
		if offset.Seconds < -day || offset.Seconds > day || i > 0 && offset.From <= offsets[i-1].From {
			return model.Errorf(model.BadValue,
				"utc_offsets must be in the order of time, and each must be from -%[1]d to %[1]d seconds", day)
		}
	}
	return nil
}
