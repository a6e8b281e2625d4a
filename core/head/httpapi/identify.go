package httpapi

import (
	"net/http"
	"os"
	"slices"
	"time"

	"purser/core/api"
	"purser/core/api/serving"
	"purser/core/head/dashboard"
	"purser/core/head/members"
	"purser/core/head/nodes"
	"purser/core/model"
	"purser/core/protocol"
	"purser/core/state/ledger"
	"purser/core/store/raftlog"
)

var errBadToken = model.Errorf(model.BadToken,
	"the token or sign-in link is unknown, used, revoked or expired; purser web makes a new one")

// relayingPeerKey is the key, in a request's context, of the *protocol.Peer whose agent relayed the request.
type relayingPeerKey struct{}

// newCaller returns a caller with the rights that the lists of managers and operators give.
func newCaller(view *raftlog.View, user, host string) caller {
	manager := model.AllowsUser(view.Server.Managers, user, host)
	return caller{
		user:     user,
		host:     host,
		manager:  manager,
		operator: manager || model.AllowsUser(view.Server.Operators, user, host),
	}
}

// localCaller identifies a caller on this head's socket, whom the kernel names.
func (s *Server) localCaller(r *http.Request) (caller, error) {
	account, err := s.Users.Peer(serving.Conn(r))
	if err != nil {
		return caller{}, err
	}
	return s.callerOnHead(s.Store.ID, account.Name, int(account.UID) == os.Geteuid())
}

// forwardedCaller identifies a caller on another head's socket. That head is trusted as this one is.
func (s *Server) forwardedCaller(r *http.Request) (caller, error) {
	return s.callerOnHead(members.SenderID(r), r.Header.Get(api.UserHeader), r.Header.Get(ownerHeader) == "true")
}

// callerOnHead returns the rights of a user on a head. In the lists of managers and operators, the server's name stands
// for every head.
func (f *Frontend) callerOnHead(headID, user string, isOwner bool) (caller, error) {
	view := f.Store.View()
	head := f.Peers.List().Heads.ByID(headID)
	if head == nil {
		return caller{}, model.Errorf(model.Forbidden, "this host is no longer a head")
	}
	who := newCaller(view, user, head.Name)
	who.head = head
	who.headOwner = isOwner
	if !isOwner && user == f.Config.Get().Server.HookUser {
		// Hooks run as this user, and must not gain rights by calling the API.
		who.manager = false
		who.operator = false
		return who, nil
	}
	onServer := newCaller(view, user, view.Server.Name)
	who.manager = who.manager || onServer.manager || isOwner
	who.operator = who.operator || onServer.operator || isOwner
	return who, nil
}

// relayedCaller identifies a caller on an agent's socket. The agent is trusted only as far as its host's role allows.
func (s *Server) relayedCaller(r *http.Request) (caller, error) {
	view := s.Store.View()
	user := r.Header.Get(api.UserHeader)
	host, err := nodes.Enrolled(view, *r.Context().Value(relayingPeerKey{}).(*protocol.Peer))
	if err != nil {
		return caller{}, err
	}
	if s.isSandboxOwner(host, user) {
		return caller{user: user, host: host.Name, manager: true, operator: true, headOwner: true}, nil
	}
	if user == "root" {
		return caller{user: user, host: host.Name, hostRoot: true}, nil
	}
	// The host may know the user by another name than the head does.
	account, err := s.Users.User(user)
	if err == nil {
		user = account.Name
	}
	if !vouchesFor(view, host, user) {
		return caller{}, model.Errorf(model.Forbidden,
			"%s is a compute node on which %s has no job; a manager can set allow_node_submit or submit_hosts",
			host.Name, user)
	}
	if err != nil {
		return caller{}, err
	}
	if account.UID == 0 {
		return caller{}, model.Errorf(model.Forbidden, "%s is root on the head", user)
	}
	return newCaller(view, user, host.Name), nil
}

// isSandboxOwner recognises the user who started a sandbox. That user is its manager, but reaches a sandbox with
// several heads through a login node.
func (s *Server) isSandboxOwner(host *model.Host, user string) bool {
	if host.Name != api.SandboxLogin || host.Role != model.SubmitRole || !s.Config.Get().IsSandbox() {
		return false
	}
	owner, err := s.Users.ByUID(uint32(os.Geteuid()))
	return err == nil && owner.Name == user
}

// webCaller identifies a caller by a token. The token has the rights that its user has at present on the host where it
// was made, except for those that hand out the cluster's key.
func (f *Frontend) webCaller(r *http.Request) (caller, error) {
	view := f.Store.View()
	token := tokenOf(view, r)
	if !isValidToken(view, token) {
		return caller{}, errBadToken
	}
	err := f.checkTokenAccount(token)
	if err != nil {
		return caller{}, err
	}
	var who caller
	switch {
	case token.Head != "" && f.Peers.List().Heads.ByID(token.Head) != nil:
		who, err = f.callerOnHead(token.Head, token.User, token.ByOwner)
		if err != nil {
			return caller{}, err
		}
	case token.Head == "" && vouchesForAll(view.Server, view.Hosts.Get(token.Host)):
		who = newCaller(view, token.User, token.Host)
	default:
		return caller{}, model.Errorf(model.BadToken,
			"the token was made on %s, which is no longer trusted to authenticate its user; make a new token",
			token.Host)
	}
	who.manager = who.manager || token.ByOwner
	who.operator = who.operator || token.ByOwner
	who.token = token
	who.head = nil
	who.headOwner = false
	return who, nil
}

// checkTokenAccount refuses a token whose account is gone or closed. The account that the heads run as is not checked:
// many sites lock root's password.
func (f *Frontend) checkTokenAccount(token *model.UserToken) error {
	if token.ByOwner {
		return nil
	}
	standing, err := f.Users.Standing(token.User)
	switch {
	case model.HasCode(err, model.BadUser) || err == nil && standing.UID != token.UID:
		return model.Errorf(model.BadToken, "the token's user is no longer known")
	case err != nil:
		return err
	case standing.Closed != "":
		return model.Errorf(model.BadToken, "the account of %s %s", token.User, standing.Closed)
	case standing.NoShell && token.HadShell || standing.NoAccess && token.HadAccess:
		return model.Errorf(model.BadToken, "the account of %s can no longer log in", token.User)
	}
	return nil
}

// tokenOf returns the token that a request shows, or nil if that is not known.
func tokenOf(view *raftlog.View, r *http.Request) *model.UserToken {
	return view.UserTokens.Get(model.HashOf([]byte(dashboard.Bearer(r))))
}

// isValidToken tells whether a token, which may be nil, has neither expired nor been revoked.
func isValidToken(view *raftlog.View, token *model.UserToken) bool {
	return token != nil && token.Expires > model.At(time.Now()) && view.UserTokens.Get(token.Hash) != nil
}

// vouchesForAll tells whether a host, which may be nil, is trusted to name any user but root.
func vouchesForAll(server *model.Server, host *model.Host) bool {
	if host == nil {
		return false
	}
	if host.Role == model.SubmitRole || model.WithDefault(false, server.AllowNodeSubmit) {
		return true
	}
	return slices.ContainsFunc(server.SubmitHosts, func(pattern string) bool {
		return model.HostMatches(pattern, host.Name)
	})
}

// vouchesFor tells whether a host is trusted to name a user. Any node is, while that user has a job on it.
func vouchesFor(view *raftlog.View, host *model.Host, user string) bool {
	if vouchesForAll(view.Server, host) {
		return true
	}
	return slices.ContainsFunc(view.Ledger.Node(host.Name).Allocations, func(a ledger.NodeAllocation) bool {
		return a.Status != ledger.Fenced && view.Jobs.Get(a.Run.Job).Spec.Owner == user
	})
}
