package api

import "purser/core/model"

// ReportRequest is the body of POST /v1/report. It covers the runs that ended at From or later, and before To.
type ReportRequest struct {
	// By is user, group, account, queue, project, node, month or day.
	By   model.Grouping `json:"by"`
	From model.Time     `json:"from"`
	To   model.Time     `json:"to"`
	// User, if set, limits the report to one user's runs.
	User string `json:"user,omitempty"`
	// Offsets describes the time zone of months and days, in the order of time. The first offset also holds before its
	// time. The default is the head's time zone.
	Offsets []model.UTCOffset `json:"utc_offsets,omitempty"`
}

// ReportResponse is the response to POST /v1/report.
type ReportResponse struct {
	Rows []model.UsageTotals `json:"rows"`
	// Total counts each job once, although a job is in the row of each of its nodes. Earlier releases leave it out.
	Total *model.UsageTotals `json:"total,omitempty"`
	// Only is the user to whom the report is limited: the one that was asked for, or the caller if they may not see
	// other users' jobs.
	Only string `json:"only,omitempty"`
}

// Report sums up the usage of the runs that ended in a period.
func (c *Client) Report(r ReportRequest) (ReportResponse, error) {
	return post[ReportResponse](c, "report", r)
}
