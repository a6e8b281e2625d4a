package api

import (
	"cmp"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"purser/core/model"
	"purser/core/platform/json"
)

// Jobs lists jobs. Unless it fails, the list is complete, and its last line has End set. In a lean list, several
// jobs may point to one Detail.
func (c *Client) Jobs(query JobQuery) ([]JobLine, error) {
	lines, err := c.listJobs(query)
	// During a rolling upgrade the leader may not know these two parameters, which only make the list shorter.
	if model.HasCode(err, model.BadSyntax) && (query.Lean || query.Placed) {
		query.Lean = false
		query.Placed = false
		return c.listJobs(query)
	}
	return lines, err
}

// listJobs sends one query, and reads the lines of the response.
func (c *Client) listJobs(query JobQuery) (lines []JobLine, err error) {
	method := http.MethodGet
	path := "jobs?" + query.encode()
	var body []byte
	if len(path) > MaxQueryLength {
		method = http.MethodPost
		path = "jobs/list"
		body = []byte(query.encode())
	}
	err = c.call(method, path, body, func(r io.Reader) (err error) {
		lines, err = readJobLines(r)
		return err
	})
	return lines, err
}

// readJobLines reads a list up to its last line. It fails if the list ends before that.
func readJobLines(r io.Reader) ([]JobLine, error) {
	decoder := json.NewDecoder(r)
	var lines []JobLine
	var previous *JobStatus
	for {
		var line JobLine
		if err := decoder.Decode(&line); err != nil {
			return lines, err
		}
		if line.SameDetail && line.Job != nil && previous != nil {
			line.Job.Detail = previous.Detail
		}
		previous = line.Job
		lines = append(lines, line)
		if line.End {
			return lines, nil
		}
	}
}

// MaxQueryLength is the longest query that a client puts in a URL. A longer one goes in the body of a POST.
const MaxQueryLength = 4 << 10

// JobQuery is the parameters of GET /v1/jobs.
type JobQuery struct {
	// Targets are job ids or queue names. None means every job.
	Targets []string `json:"target,omitempty"`
	Users   []string `json:"user,omitempty"`
	// Members lists an array's members instead of the array, or after it if "arrays" is set too.
	Members  bool     `json:"members,omitempty"`
	Arrays   bool     `json:"arrays,omitempty"`
	Detail   bool     `json:"detail,omitempty"`
	Finished Finished `json:"finished,omitempty"`
	// Lean leaves the environment and the trace out of each detail, and lets the waiting members of an array share
	// one detail.
	Lean bool `json:"lean,omitempty"`
	// Placed lists only the jobs that have nodes, or for which the scheduler has reserved nodes.
	Placed bool `json:"placed,omitempty"`
	// Since leaves out the jobs that ended before this time.
	Since model.Time `json:"since,omitempty"`
}

// encode returns the query as a URL's parameters. It omits lean and placed unless they are set, because a head of
// the first release refuses them.
func (q JobQuery) encode() string {
	values := url.Values{
		"target":   q.Targets,
		"user":     q.Users,
		"since":    {strconv.FormatInt(int64(q.Since), 10)},
		"members":  {strconv.FormatBool(q.Members)},
		"arrays":   {strconv.FormatBool(q.Arrays)},
		"detail":   {strconv.FormatBool(q.Detail)},
		"finished": {string(q.Finished)},
	}
	if q.Lean {
		values.Set("lean", "true")
	}
	if q.Placed {
		values.Set("placed", "true")
	}
	return values.Encode()
}

// Finished says which finished jobs a listing includes. The default is those that ended within keep_completed.
type Finished string

// RecentFinished, the default, includes the jobs that ended within keep_completed.
const (
	RecentFinished Finished = ""
	NoFinished     Finished = "none"
	AllFinished    Finished = "all"
)

// ParseJobQuery reads the parameters of a request.
func ParseJobQuery(query string) (JobQuery, error) {
	// url.ParseQuery limits the number of parameters, and a list of jobs may have more.
	values := url.Values{}
	for pair := range strings.SplitSeq(query, "&") {
		one, err := url.ParseQuery(pair)
		if err != nil {
			return JobQuery{}, model.Errorf(model.BadSyntax, "the parameters cannot be read: %v", err)
		}
		for name, value := range one {
			values[name] = append(values[name], value...)
		}
	}
	since, err := strconv.ParseInt(cmp.Or(values.Get("since"), "0"), 10, 64)
	if err != nil {
		return JobQuery{}, model.Errorf(model.BadValue, "since is not a number of milliseconds")
	}
	values.Del("since")
	q, err := fillParameters[JobQuery](values)
	if err != nil {
		return JobQuery{}, err
	}
	q.Since = model.Time(since)
	if q.Finished != RecentFinished && q.Finished != NoFinished && q.Finished != AllFinished {
		return JobQuery{}, model.Errorf(model.BadValue, "finished: %.50q is neither none nor all", q.Finished)
	}
	return q, nil
}

// JobLine is one line of the response to GET /v1/jobs. Exactly one of "job", "error" and "end" is set.
type JobLine struct {
	Job *JobStatus `json:"job,omitempty"`
	// Error says why Target cannot be listed. The list goes on after it.
	Error  *model.Error `json:"error,omitempty"`
	Target string       `json:"target,omitempty"`
	// End marks the last line, so that a list that was cut short cannot be mistaken for a whole one.
	End bool `json:"end,omitempty"`
	// SameDetail means, in a lean list, that the job has the same detail as the job before it.
	SameDetail bool `json:"same_detail,omitempty"`
	// BatchNodes is the number of nodes that run batch jobs. It is set on the last line.
	BatchNodes int `json:"batch_nodes,omitempty"`
}
