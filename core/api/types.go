// Package api holds the wire types of the /v1 routes, and their client.
package api

import (
	"cmp"
	"net/url"
	"os"
	"strconv"
	"strings"

	"purser/core/model"
	"purser/core/resource"
)

// Socket is the path of the local daemon's socket.
func Socket() string { return cmp.Or(os.Getenv("PURSER_SOCKET"), "/run/purser/purser.sock") }

// SandboxLogin is the login node of a sandbox that has several heads.
const SandboxLogin = "login"

const (
	// KeyHeader carries an idempotency key.
	KeyHeader = "Idempotency-Key"
	// ServerHeader carries the server's name on every answer.
	ServerHeader = "Purser-Server"
	// DialectHeader carries the site's dialect on every answer.
	DialectHeader = "Purser-Dialect"
	// HeadHeader is added by an agent: the address at which its host reaches the head.
	HeadHeader = "Purser-Head"
	// UserHeader is how an agent vouches for a caller. The head reads it only from agents.
	UserHeader = "Purser-User"
)

// Cluster is the answer to GET /v1/cluster.
type Cluster struct {
	Name    string        `json:"name"`
	Dialect model.Dialect `json:"dialect"`
	Version string        `json:"version"`
	// Host is the name of the caller's host.
	Host string `json:"host"`
	// OnHead is true if that is a head.
	OnHead bool `json:"on_head"`
	// MaxScript is in bytes.
	MaxScript int64 `json:"max_script"`
	// Now is the head's clock.
	Now model.Time `json:"now"`
}

// Submission is the body of POST /v1/jobs.
type Submission struct {
	model.Options
	// Server and User, if set, must be this server and the caller.
	Server    string                `json:"server,omitempty"`
	User      string                `json:"user,omitempty"`
	Resources []model.ResourceText  `json:"resources,omitempty"`
	Array     string                `json:"array,omitempty"`
	Hold      bool                  `json:"hold,omitempty"`
	Depends   []model.DependencyRef `json:"depends,omitempty"`
	Awaits    int                   `json:"awaits,omitempty"`
	// Defaults, if set, is the default_qsub_arguments that it was made with. It is refused if the server has others.
	Defaults *string `json:"defaults,omitempty"`
	// Reservation, if set, is the only place where the job may run.
	Reservation string `json:"reservation,omitempty"`
	// Script runs as it is. Only qsub reads #PBS lines, and mends line ends.
	Script      []byte            `json:"script"`
	Environment model.Environment `json:"environment,omitempty"`
}

// Submitted is the answer to a Submission.
type Submitted struct {
	ID       model.JobRef `json:"id"`
	Warnings []string     `json:"warnings,omitempty"`
}

// MaxBatch bounds the jobs of one Batch.
const MaxBatch = 1000

// Batch is the body of POST /v1/jobs/batch. All of its jobs are taken, or none.
type Batch struct {
	Jobs []Submission `json:"jobs"`
}

// SubmittedBatch is its answer, in the same order.
type SubmittedBatch struct {
	Jobs []Submitted `json:"jobs"`
}

// JobQuery is the parameters of GET /v1/jobs.
type JobQuery struct {
	// Targets are job ids or queue names. None means every job.
	Targets []string `json:"target,omitempty"`
	Users   []string `json:"user,omitempty"`
	// Members lists an array's members in its place, or after it if Arrays is set too.
	Members  bool     `json:"members,omitempty"`
	Arrays   bool     `json:"arrays,omitempty"`
	Detail   bool     `json:"detail,omitempty"`
	Finished Finished `json:"finished,omitempty"`
	// Lean leaves the environment and the trace out of the detail, and lets waiting members of an array share one.
	Lean bool `json:"lean,omitempty"`
	// Placed lists only the jobs that have nodes, or for which a place is kept.
	Placed bool `json:"placed,omitempty"`
	// Since leaves out the jobs that ended before it.
	Since model.Time `json:"since,omitempty"`
}

// Finished is which finished jobs a queue's listing has.
type Finished string

// Recent ones ended within keep_completed.
const (
	RecentFinished Finished = ""
	NoFinished     Finished = "none"
	AllFinished    Finished = "all"
)

func (q JobQuery) encode() string {
	values := url.Values{"target": q.Targets, "user": q.Users, "since": {strconv.FormatInt(int64(q.Since), 10)},
		"members": {strconv.FormatBool(q.Members)}, "arrays": {strconv.FormatBool(q.Arrays)},
		"detail": {strconv.FormatBool(q.Detail)}, "finished": {string(q.Finished)}}
	if q.Lean {
		values.Set("lean", "true")
	}
	if q.Placed {
		values.Set("placed", "true")
	}
	return values.Encode()
}

// ParseJobQuery reads the parameters of a request.
func ParseJobQuery(query string) (JobQuery, error) {
	// url.ParseQuery takes too few for a list of jobs.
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
	if q.Since = model.Time(since); err == nil && q.Finished != RecentFinished && q.Finished != NoFinished && q.Finished != AllFinished {
		err = model.Errorf(model.BadValue, "finished: %.50q is neither none nor all", q.Finished)
	}
	return q, err
}

// JobLine is one line of the answer to GET /v1/jobs. Exactly one of Job, Error and End is set.
type JobLine struct {
	Job *model.JobStatus `json:"job,omitempty"`
	// Error is about Target, and does not end the list.
	Error  *model.Error `json:"error,omitempty"`
	Target string       `json:"target,omitempty"`
	// End is the last line, so that a list that was cut short cannot pass for a whole one.
	End bool `json:"end,omitempty"`
	// SameDetail, in a lean list, stands for the detail of the job before.
	SameDetail bool `json:"same_detail,omitempty"`
	// BatchNodes, on that line, is how many nodes hold batch jobs.
	BatchNodes int `json:"batch_nodes,omitempty"`
}

// MaxControlled bounds the jobs of one Control.
const MaxControlled = 10_000

// Control is the body of POST /v1/jobs/delete, hold, release, signal, suspend, resume, rerun and message.
type Control struct {
	Jobs []model.JobRef `json:"jobs"`
	// Indices chooses among the members of each array.
	Indices resource.Set `json:"indices,omitempty"`
	// Holds defaults to the user's.
	Holds   model.Holds `json:"holds,omitempty"`
	Force   bool        `json:"force,omitempty"`
	Message string      `json:"message,omitempty"`
	Signal  int         `json:"signal,omitempty"`
	// All adds every unfinished job that the caller may delete, for which there are no refusals.
	All bool `json:"all,omitempty"`
	// Kill is a Force that owners may ask for, and that counts as signal 9.
	Kill bool `json:"kill,omitempty"`
	// Grace is the seconds between TERM and KILL. Quiet deletions send no mail.
	Grace *int64 `json:"grace,omitempty"`
	Quiet bool   `json:"quiet,omitempty"`
	// Streams is where a message goes.
	Streams []model.Stream `json:"streams,omitempty"`
}

// Wait is the body of POST /v1/jobs/wait. It is answered when the job has finished, or after half a minute.
type Wait struct {
	Job model.JobRef `json:"job"`
	// Attach also ends the wait when an interactive job is ready for its client.
	Attach bool `json:"attach,omitempty"`
}

// Waited is the answer to a Wait.
type Waited struct {
	Job model.JobStatus `json:"job"`
	// Door is set for a job that is ready for its client.
	Door *Door `json:"door,omitempty"`
}

// Door is the way to a run's supervisor on one node.
type Door struct {
	// Address has no host if it is the head's.
	Address string `json:"address"`
	Secret  string `json:"secret"`
}

// Controlled has an entry for each job of a Control: null, or why it was refused.
type Controlled struct {
	Refusals []*model.Error `json:"refusals"`
}

// Changed is the answer to POST /v1/settings, whose body is a model.Change.
type Changed struct {
	Notices []string `json:"notices,omitempty"`
}

// TokenRequest is the body of POST /v1/tokens.
type TokenRequest struct {
	Role    model.Role `json:"role"`
	Seconds int64      `json:"seconds"`
}

// Token is its answer.
type Token struct {
	Token   string     `json:"token"`
	ID      string     `json:"id"`
	Role    model.Role `json:"role"`
	Expires model.Time `json:"expires"`
}

// Enrolment is what a host sends in order to join. POST /v1/hosts takes it
// without a token, from the agent on the head's own host.
type Enrolment struct {
	Name      string `json:"name"`
	PublicKey []byte `json:"public_key"`
	Secret    string `json:"secret,omitempty"`
}

// Membership is what it gets back. Certificates are DER.
type Membership struct {
	Cluster     string     `json:"cluster"`
	Name        string     `json:"name"`
	Role        model.Role `json:"role"`
	Authority   []byte     `json:"authority"`
	Certificate []byte     `json:"certificate"`
	// Head is the address at which the host joined, or several with commas. Heads is those that the cluster has.
	Head  string   `json:"head"`
	Heads []string `json:"heads,omitempty"`
}

// Audit is the answer to GET /v1/audit.
type Audit struct {
	Jobs        int      `json:"jobs"`
	Allocations int      `json:"allocations"`
	Nodes       int      `json:"nodes"`
	Findings    []string `json:"findings"`
}
