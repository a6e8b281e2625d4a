package api

import "purser/core/model"

// ReportRequest is the body of POST /v1/report. It covers the runs that ended at From or later, and before To.
type ReportRequest struct {
	By   model.Grouping `json:"by"`
	From model.Time     `json:"from"`
	To   model.Time     `json:"to"`
	// User, if set, limits the report to one user's runs.
	User string `json:"user,omitempty"`
}

// ReportResponse is the response to POST /v1/report.
type ReportResponse struct {
	Rows []model.UsageTotals `json:"rows"`
	// Only is the user to whom the report is limited: the one that was asked for, or the caller if they may not see
	// other users' jobs.
	Only string `json:"only,omitempty"`
}

// Report sums up the usage of the runs that ended in a period.
func (c *Client) Report(r ReportRequest) (ReportResponse, error) {
	return post[ReportResponse](c, "report", r)
}
