package httpapi

import (
	"context"

	"purser/core/api/serving"
	"purser/core/model"
	"purser/core/state"
	"purser/core/store/raftlog"
)

var errReadOnly = model.Errorf(model.Forbidden, "the token is read-only")

// caller is who made a request, and with which rights.
type caller struct {
	user, host        string
	manager, operator bool
	// hostRoot is true for root on a host that is not a head. That user may read, and drain that host.
	hostRoot bool
	// headOwner is true for the user that the head runs as.
	headOwner bool
	// head is set if the caller is on a head's host.
	head *model.Head
	// isHook is true for a periodic hook.
	isHook bool
	// token is set for a caller over HTTPS.
	token *model.UserToken
	// key is the request's idempotency key, if it has one.
	key state.RequestKey
	// ctx ends when the caller hangs up, or the head stops leading.
	ctx context.Context
}

func (c caller) String() string { return c.user + "@" + c.host }

func (c caller) owns(job *model.Job) bool { return !c.hostRoot && job.Spec.Owner == c.user }

func (c caller) maySee(view *raftlog.View, job *model.Job) bool {
	return c.owns(job) || c.seesAll(view)
}

// seesAll tells whether the caller may see other users' jobs.
func (c caller) seesAll(view *raftlog.View) bool {
	return c.operator || c.hostRoot || model.WithDefault(false, view.Server.QueryOtherJobs)
}

// userFilter returns the user to whose jobs a query is limited, or "" for everyone's. wanted is whom the query names.
func (c caller) userFilter(view *raftlog.View, wanted string) (string, error) {
	if c.seesAll(view) {
		return wanted, nil
	}
	if wanted != "" && wanted != c.user {
		return "", c.forbid("see other users' jobs, because query_other_jobs is off")
	}
	return c.user, nil
}

func (c caller) isReadOnly() bool { return c.token != nil && c.token.ReadOnly }

// checkToken keeps a token to the routes that it is for.
func (c caller) checkToken(r route) error {
	isLink := c.token != nil && c.token.Use == model.SignIn
	switch {
	case isLink != r.takesSignInLink:
		return model.Errorf(model.Forbidden,
			"only a sign-in link can start a session, and a sign-in link can do nothing else")
	case c.token != nil && c.token.Use == model.Metrics && !r.takesMetricsToken:
		return model.Errorf(model.Forbidden, "the token is only for /metrics")
	case c.isReadOnly() && r.class == serving.Writing:
		return errReadOnly
	}
	return nil
}

// quotaName returns whose rate limit and idempotency keys a request uses. Root on one node must not use up those of
// root elsewhere.
func (c caller) quotaName() string {
	if c.hostRoot {
		return c.String()
	}
	return c.user
}

// attribution returns the entry for the record of changes that says that the caller did something.
func (c caller) attribution(what string) *state.Attribution {
	return &state.Attribution{By: c.String(), What: model.OneLine(what)}
}

// forbid returns the error that says that the caller may not do something.
func (c caller) forbid(what string) error {
	return model.Errorf(model.Forbidden, "%s@%s may not %s", c.user, c.host, what)
}
