package httpapi

import (
	"cmp"
	"crypto/rand"
	"encoding/pem"
	"slices"
	"time"

	"purser/core/api"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state"
)

const (
	defaultTokenSeconds = 30 * 86400
	// signInSeconds is how long a sign-in link lasts.
	signInSeconds = 300
	maxTokenName  = 64
)

func userTokenStatus(t *model.UserToken) api.UserTokenStatus {
	return api.UserTokenStatus{
		ID:       t.ID(),
		Use:      t.Use,
		Name:     t.Name,
		User:     t.User,
		Host:     t.Host,
		ReadOnly: t.ReadOnly,
		Created:  t.Created,
		Expires:  t.Expires,
	}
}

// newUserToken returns a token for the caller that has no secret or lifetime yet. It refuses a caller whose rights are
// only on loan, from another token or from a job on a compute node, because the token would outlast those.
func (s *Server) newUserToken(who caller, use model.TokenUse) (model.UserToken, error) {
	if who.token != nil {
		return model.UserToken{}, who.forbid("make a token with a token")
	}
	view := s.Store.View()
	if who.hostRoot || who.head == nil && !vouchesForAll(view.Server, view.Hosts.Get(who.host)) {
		err := who.forbid("make a token on that host; use a head node, or a login node as a user other than root")
		return model.UserToken{}, err
	}
	token := model.UserToken{Use: use, User: who.user, Host: who.host, ByOwner: who.headOwner}
	if who.head != nil {
		token.Head = who.head.ID
	}
	if who.headOwner {
		return token, nil
	}
	standing, err := s.Users.Standing(who.user)
	if err != nil {
		return model.UserToken{}, err
	}
	if standing.Closed != "" {
		return model.UserToken{}, who.forbid("make a token, because the account " + standing.Closed)
	}
	token.UID = standing.UID
	token.HadShell = !standing.NoShell
	token.HadAccess = !standing.NoAccess
	return token, nil
}

// issueToken gives a token its secret and its lifetime, and commits it. The state keeps only the secret's hash.
func (s *Server) issueToken(op state.AddUserToken, seconds int64) (api.UserToken, error) {
	secret := "purser_" + rand.Text()
	token := &op.Token
	token.Hash = model.HashOf([]byte(secret))
	token.Created = model.At(time.Now())
	token.Expires = token.Created.Plus(seconds)
	if err := s.Commit.Op(&op); err != nil {
		return api.UserToken{}, err
	}
	s.Log.Info("token made", "id", token.ID(), "use", token.Use, "user", token.User, "host", token.Host)
	return api.UserToken{Token: secret, UserTokenStatus: userTokenStatus(token)}, nil
}

func (s *Server) makeUserToken(who caller, req *api.UserTokenRequest) (api.UserToken, error) {
	token, err := s.newUserToken(who, model.APIToken)
	if err != nil {
		return api.UserToken{}, err
	}
	longest := int64(s.Config.Get().Web.MaxTokenLife)
	switch {
	case req.Seconds < 0 || req.Seconds > longest:
		return api.UserToken{}, model.Errorf(model.OverLimit,
			"a token's life must be from a second to %s (web.max_token_life)", resource.FormatDuration(longest))
	case len(req.Name) > maxTokenName:
		return api.UserToken{}, model.Errorf(model.TooLarge,
			"the name is longer than the limit of %d bytes", maxTokenName)
	case req.Metrics && !who.operator:
		return api.UserToken{}, who.forbid("read the metrics")
	}
	if req.Metrics {
		token.Use = model.Metrics
	}
	token.Name = req.Name
	token.ReadOnly = req.ReadOnly && !req.Metrics
	return s.issueToken(state.AddUserToken{Token: token}, cmp.Or(req.Seconds, min(defaultTokenSeconds, longest)))
}

// webAddress returns the URL of the web listener, and the cluster's authority if that has signed its certificate.
func (s *Server) webAddress(caller) (api.Web, error) {
	cfg := s.Config.Get()
	resp := api.Web{URL: cfg.WebURL()}
	if resp.URL == "" {
		return resp, model.Errorf(model.WrongState,
			"the web listener is off; an administrator can set listen under [web] in the head's purser.toml, and "+
				"restart it")
	}
	if cfg.Web.Certificate == "" {
		resp.Authority = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Authority.Certificate()}))
	}
	return resp, nil
}

// signInLink makes a link that signs the caller in to the dashboard. Its secret comes after the #, which a browser does
// not send, so a preview of the link does not use it up.
func (s *Server) signInLink(who caller, _ *struct{}) (api.SignInLink, error) {
	token, err := s.newUserToken(who, model.SignIn)
	if err != nil {
		return api.SignInLink{}, err
	}
	web, err := s.webAddress(who)
	if err != nil {
		return api.SignInLink{}, err
	}
	issued, err := s.issueToken(state.AddUserToken{Token: token}, signInSeconds)
	return api.SignInLink{Link: web.URL + "/#/sign-in/" + issued.Token, Expires: issued.Expires}, err
}

// signIn exchanges the secret of a sign-in link for the token of a browser's session.
func (s *Server) signIn(who caller, _ *struct{}) (api.UserToken, error) {
	session := *who.token
	session.Use = model.Session
	op := state.AddUserToken{Token: session, Spend: who.token.Hash}
	return s.issueToken(op, int64(s.Config.Get().Web.SessionLife))
}

func (s *Server) whoAmI(who caller) (api.Identity, error) {
	resp := api.Identity{
		User:     who.user,
		Host:     who.host,
		Manager:  who.manager,
		Operator: who.operator,
		SeesAll:  who.seesAll(s.Store.View()),
	}
	if who.token != nil {
		resp.Token = new(userTokenStatus(who.token))
	}
	return resp, nil
}

// visibleTokens returns the caller's valid tokens, or everyone's for a manager.
func (s *Server) visibleTokens(who caller) []*model.UserToken {
	view := s.Store.View()
	var tokens []*model.UserToken
	for token := range view.UserTokens.Values() {
		if isValidToken(view, token) && (who.manager || !who.hostRoot && token.User == who.user) {
			tokens = append(tokens, token)
		}
	}
	return tokens
}

func (s *Server) listUserTokens(who caller) ([]api.UserTokenStatus, error) {
	list := []api.UserTokenStatus{}
	for _, token := range s.visibleTokens(who) {
		list = append(list, userTokenStatus(token))
	}
	slices.SortStableFunc(list, func(a, b api.UserTokenStatus) int { return cmp.Compare(a.Created, b.Created) })
	return list, nil
}

// revokeUserToken revokes a token that is named by its id or by its secret.
func (s *Server) revokeUserToken(who caller, req *api.RevokeRequest) (api.UserTokenStatus, error) {
	hash := model.HashOf([]byte(req.Token))
	for _, token := range s.visibleTokens(who) {
		if token.ID() != req.Token && token.Hash != hash {
			continue
		}
		if err := s.Commit.Op(&state.RevokeToken{Hash: token.Hash}); err != nil {
			return api.UserTokenStatus{}, err
		}
		s.Log.Info("token revoked", "id", token.ID(), "by", who.String())
		return userTokenStatus(token), nil
	}
	return api.UserTokenStatus{}, model.Errorf(model.Forbidden,
		"%s has no such token to revoke; purser web tokens lists them", who.user)
}
