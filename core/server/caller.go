package server

import (
	"context"
	"net/http"
	"os"
	"slices"

	"purser/core/api"
	"purser/core/ledger"
	"purser/core/model"
	"purser/core/state"
	"purser/core/store"
	"purser/core/web"
)

// caller is who made a request, and how far they are believed.
type caller struct {
	user, host        string
	manager, operator bool
	// hostRoot is root on another host. It may read, and drain that host.
	hostRoot bool
	// headOwner is the user that the head runs as.
	headOwner bool
	// head is set for a caller on one.
	head *model.Head
	// isHook is true of periodic.
	isHook bool
	// token is set for a caller over HTTPS.
	token *model.UserToken
	// key is the request's idempotency key, if it has one.
	key state.RequestKey
	// connected ends when the caller hangs up.
	connected context.Context
}

func listedCaller(view *store.View, user, host string) caller {
	manager := model.Listed(view.Server.Managers, user, host)
	return caller{user: user, host: host, manager: manager, operator: manager || model.Listed(view.Server.Operators, user, host)}
}

func (s *server) localCaller(r *http.Request) (caller, error) {
	account, err := s.users.Peer(api.Conn(r))
	if err != nil {
		return caller{}, err
	}
	return s.callerOnHead(s.store.ID, account.Name, int(account.UID) == os.Geteuid())
}

// forwardedCaller believes another head as it would itself.
func (s *server) forwardedCaller(r *http.Request) (caller, error) {
	return s.callerOnHead(peerOf(r), r.Header.Get(api.UserHeader), r.Header.Get(ownerHeader) == "true")
}

// callerOnHead lets the server's name stand for every head in the lists of managers and operators.
func (h *head) callerOnHead(id, user string, isOwner bool) (caller, error) {
	view, head := h.store.View(), h.roster.get().Heads.ByID(id)
	if head == nil {
		return caller{}, model.Errorf(model.Forbidden, "this host is a head no longer")
	}
	who, alias := listedCaller(view, user, head.Name), listedCaller(view, user, view.Server.Name)
	if who.head, who.headOwner = head, isOwner; isOwner || user != h.config.Get().Server.HookUser {
		who.manager, who.operator = who.manager || alias.manager || isOwner, who.operator || alias.operator || isOwner
	} else {
		who.manager, who.operator = false, false
	}
	return who, nil
}

// relayKey finds in a request's context the agent that passed it on.
type relayKey struct{}

// relayedCaller believes an agent only as far as its host's role allows.
func (s *server) relayedCaller(r *http.Request) (caller, error) {
	a, view, user := r.Context().Value(relayKey{}).(*agent), s.store.View(), r.Header.Get(api.UserHeader)
	host, err := enrolled(view, a.session.Peer)
	if err != nil {
		return caller{}, err
	}
	// Whoever starts a sandbox is its manager, and with several heads goes through a login node.
	if host.Name == api.SandboxLogin && host.Role == model.SubmitRole && os.Getenv("PURSER_SANDBOX") != "" {
		if own, err := s.users.ByUID(uint32(os.Geteuid())); err == nil && own.Name == user {
			return caller{user: user, host: host.Name, manager: true, operator: true, headOwner: true}, nil
		}
	}
	if user == "root" {
		return caller{user: user, host: host.Name, hostRoot: true}, nil
	}
	if !vouches(view, host, user) {
		return caller{}, model.Errorf(model.Forbidden,
			"%s is a compute node on which %s has no job; a manager can set allow_node_submit or submit_hosts", host.Name, user)
	}
	if account, err := s.users.ByName(user); err != nil {
		return caller{}, err
	} else if account.UID == 0 {
		return caller{}, model.Errorf(model.Forbidden, "%s is root on the head", user)
	}
	return listedCaller(view, user, host.Name), nil
}

// tokenOf is nil for one that is not known.
func tokenOf(view *store.View, r *http.Request) *model.UserToken {
	return view.UserTokens.Get(model.HashOf([]byte(web.Bearer(r))))
}

// webCaller gives a token the rights that its user now has on the host where it was made, short of those that hand out the cluster's key.
func (h *head) webCaller(r *http.Request) (who caller, err error) {
	view := h.store.View()
	token := tokenOf(view, r)
	if !isValid(view, token) {
		return who, errBadToken
	}
	if account, err := h.users.ByName(token.User); !token.ByOwner && (model.HasCode(err, model.BadUser) || err == nil && account.UID != token.UID) {
		return who, model.Errorf(model.BadToken, "the token's user is no longer known")
	}
	switch {
	case token.Head != "" && h.roster.get().Heads.ByID(token.Head) != nil:
		who, err = h.callerOnHead(token.Head, token.User, token.ByOwner)
	case token.Head == "" && vouchesForAll(view, view.Hosts.Get(token.Host)):
		who = listedCaller(view, token.User, token.Host)
	default:
		return who, model.Errorf(model.BadToken, "the token was made on %s, which no longer vouches for its user", token.Host)
	}
	who.manager, who.operator = who.manager || token.ByOwner, who.operator || token.ByOwner
	who.token, who.head, who.headOwner = token, nil, false
	return who, err
}

func vouchesForAll(view *store.View, host *model.Host) bool {
	return host != nil && (host.Role == model.SubmitRole || model.Or(false, view.Server.AllowNodeSubmit) ||
		slices.ContainsFunc(view.Server.SubmitHosts, func(pattern string) bool { return model.HostMatches(pattern, host.Name) }))
}

func vouches(view *store.View, host *model.Host, user string) bool {
	return vouchesForAll(view, host) ||
		slices.ContainsFunc(view.Ledger.Node(host.Name).Holdings, func(h ledger.Holding) bool {
			return h.Status != ledger.Fenced && view.Jobs.Get(h.Run.Job).Spec.Owner == user
		})
}

func (c caller) owns(job *model.Job) bool { return !c.hostRoot && job.Spec.Owner == c.user }

func (c caller) maySee(view *store.View, job *model.Job) bool {
	return c.owns(job) || c.seesAll(view)
}

func (c caller) seesAll(view *store.View) bool {
	return c.operator || c.hostRoot || model.Or(false, view.Server.QueryOtherJobs)
}

// party is whose share of the head a request uses. Root on one node must not use up that of root elsewhere.
func (c caller) party() string {
	if c.hostRoot {
		return c.String()
	}
	return c.user
}

func (c caller) String() string { return c.user + "@" + c.host }

func (c caller) attribution(what string) *state.Attribution {
	return &state.Attribution{By: c.String(), What: model.OneLine(what)}
}

func (c caller) refuse(what string) error {
	return model.Errorf(model.Forbidden, "%s@%s may not %s", c.user, c.host, what)
}
