package server

import (
	"cmp"
	"crypto/rand"
	"encoding/pem"
	"slices"
	"time"

	"purser/core/api"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
	"purser/core/store"
)

const (
	defaultTokenSeconds = 30 * 86400
	signInSeconds       = 300
	maxTokenName        = 64
)

var (
	errBadToken = model.Errorf(model.BadToken, "the token or sign-in link is unknown, used, revoked or expired; purser web makes a new one")
	errReadOnly = model.Errorf(model.Forbidden, "the token is read-only")
)

// isValid is false for nil.
func isValid(view *store.View, token *model.UserToken) bool {
	return token != nil && token.Expires > model.At(time.Now()) && view.UserTokens.Get(token.Hash) != nil
}

// checkToken keeps a token to the routes that it is for.
func (c caller) checkToken(r route) error {
	switch isLink := c.token != nil && c.token.Use == model.SignIn; {
	case isLink != r.signsIn:
		return model.Errorf(model.Forbidden, "a sign-in link, and nothing else, is exchanged for a session")
	case c.token != nil && c.token.Use == model.Metrics && !r.scrapes:
		return model.Errorf(model.Forbidden, "the token is only for /metrics")
	case c.isReadOnly() && r.effort == api.Writing:
		return errReadOnly
	}
	return nil
}

func (c caller) isReadOnly() bool { return c.token != nil && c.token.ReadOnly }

func userTokenStatus(t *model.UserToken) api.UserTokenStatus {
	return api.UserTokenStatus{ID: t.ID(), Use: t.Use, Name: t.Name, User: t.User, Host: t.Host, ReadOnly: t.ReadOnly, Created: t.Created, Expires: t.Expires}
}

// draftToken lets no token outlast another, or the job by which a compute node vouches for a user.
func (s *server) draftToken(who caller, use model.TokenUse) (model.UserToken, error) {
	switch view := s.store.View(); {
	case who.token != nil:
		return model.UserToken{}, who.refuse("make a token with a token")
	case who.hostRoot || who.head == nil && !vouchesForAll(view, view.Hosts.Get(who.host)):
		return model.UserToken{}, who.refuse("make a token there; use a head or, as another user than root, a login node")
	}
	token := model.UserToken{Use: use, User: who.user, Host: who.host, Head: model.Or(model.Head{}, who.head).ID, ByOwner: who.headOwner}
	if who.headOwner {
		return token, nil
	}
	account, err := s.users.ByName(who.user)
	token.UID = account.UID
	return token, err
}

func (s *server) grant(grant state.Grant, seconds int64) (api.UserToken, error) {
	secret, token := "purser_"+rand.Text(), &grant.Token
	token.Hash, token.Created = model.HashOf([]byte(secret)), model.At(time.Now())
	token.Expires = token.Created.Plus(seconds)
	if _, err := s.commit(nil, state.Command{Grant: &grant}); err != nil {
		return api.UserToken{}, err
	}
	s.log.Info("token made", "id", token.ID(), "use", token.Use, "user", token.User, "host", token.Host)
	return api.UserToken{Token: secret, UserTokenStatus: userTokenStatus(token)}, nil
}

func (s *server) makeUserToken(who caller, request *api.UserTokenRequest) (api.UserToken, error) {
	token, err := s.draftToken(who, model.APIToken)
	longest := int64(s.config.Get().Web.MaxTokenLife)
	switch {
	case err != nil:
		return api.UserToken{}, err
	case request.Seconds < 0 || request.Seconds > longest:
		return api.UserToken{}, model.Errorf(model.OverLimit, "a token lasts from a second to the limit of %s (web.max_token_life)", resource.FormatDuration(longest))
	case len(request.Name) > maxTokenName:
		return api.UserToken{}, model.Errorf(model.TooLarge, "the name is longer than the limit of %d bytes", maxTokenName)
	case request.Metrics && !who.operator:
		return api.UserToken{}, who.refuse("read the metrics")
	case request.Metrics:
		token.Use = model.Metrics
	}
	token.Name, token.ReadOnly = request.Name, request.ReadOnly && !request.Metrics
	return s.grant(state.Grant{Token: token}, cmp.Or(request.Seconds, min(defaultTokenSeconds, longest)))
}

func (s *server) web(caller) (api.Web, error) {
	settings := s.config.Get()
	answer := api.Web{URL: settings.WebURL()}
	if answer.URL == "" {
		return answer, model.Errorf(model.WrongState, "the web listener is off; an admin can set listen under [web] in the head's purser.toml, and restart it")
	} else if settings.Web.Certificate == "" {
		answer.Authority = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.authority.Certificate()}))
	}
	return answer, nil
}

// signInLink has its secret after the #, which a browser keeps to itself and a link's preview does not use up.
func (s *server) signInLink(who caller, _ *struct{}) (api.SignInLink, error) {
	token, refusal := s.draftToken(who, model.SignIn)
	site, err := s.web(who)
	if err := cmp.Or(refusal, err); err != nil {
		return api.SignInLink{}, err
	}
	made, err := s.grant(state.Grant{Token: token}, signInSeconds)
	return api.SignInLink{Link: site.URL + "/#/sign-in/" + made.Token, Expires: made.Expires}, err
}

func (s *server) signIn(who caller, _ *struct{}) (api.UserToken, error) {
	session := *who.token
	session.Use = model.Session
	return s.grant(state.Grant{Token: session, Spend: who.token.Hash}, int64(s.config.Get().Web.SessionLife))
}

func (s *server) identity(who caller) (api.Identity, error) {
	answer := api.Identity{User: who.user, Host: who.host, Manager: who.manager, Operator: who.operator, SeesAll: who.seesAll(s.store.View())}
	if who.token != nil {
		answer.Token = new(userTokenStatus(who.token))
	}
	return answer, nil
}

// tokensOf is a user's own, or everyone's for a manager.
func (s *server) tokensOf(who caller) (tokens []*model.UserToken) {
	view := s.store.View()
	for token := range view.UserTokens.Values() {
		if isValid(view, token) && (who.manager || !who.hostRoot && token.User == who.user) {
			tokens = append(tokens, token)
		}
	}
	return tokens
}

func (s *server) userTokens(who caller) ([]api.UserTokenStatus, error) {
	list := []api.UserTokenStatus{}
	for _, token := range s.tokensOf(who) {
		list = append(list, userTokenStatus(token))
	}
	slices.SortStableFunc(list, func(a, b api.UserTokenStatus) int { return cmp.Compare(a.Created, b.Created) })
	return list, nil
}

func (s *server) revokeUserToken(who caller, request *api.Revocation) (api.UserTokenStatus, error) {
	hash := model.HashOf([]byte(request.Token))
	for _, token := range s.tokensOf(who) {
		if token.ID() != request.Token && token.Hash != hash {
			continue
		} else if _, err := s.commit(nil, state.Command{RevokeToken: &state.RevokeToken{Hash: token.Hash}}); err != nil {
			return api.UserTokenStatus{}, err
		}
		s.log.Info("token revoked", "id", token.ID(), "by", who.String())
		return userTokenStatus(token), nil
	}
	return api.UserTokenStatus{}, model.Errorf(model.Forbidden, "%s has no such token to revoke; purser web tokens lists them", who.user)
}
