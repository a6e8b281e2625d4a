package state

import (
	"cmp"
	"slices"

	"purser/core/model"
)

// maxUserTokens bounds those of one user and use.
const maxUserTokens = 50

// Grant adds a user's token.
type Grant struct {
	Token model.UserToken `json:"token"`
	// Spend, if set, is a token that must still be there, and ends.
	Spend model.Hash `json:"spend,omitempty"`
}

func (s *State) grant(c *Grant) error {
	if c.Spend != "" && s.UserTokens.Get(c.Spend) == nil {
		return model.Errorf(model.BadToken, "the sign-in link has been used; get a new one with purser web")
	}
	var alike []*model.UserToken
	for token := range s.UserTokens.Values() {
		if token.User == c.Token.User && token.Use == c.Token.Use && token.Expires > s.now {
			alike = append(alike, token)
		}
	}
	// A program may depend on any of its tokens, and a browser can sign in again.
	if len(alike) >= maxUserTokens && (c.Token.Use == model.APIToken || c.Token.Use == model.Metrics) {
		return model.Errorf(model.OverLimit, "%s has the limit of %d tokens; revoke one with purser web revoke", c.Token.User, maxUserTokens)
	} else if len(alike) >= maxUserTokens {
		s.UserTokens.Delete(slices.MinFunc(alike, func(a, b *model.UserToken) int { return cmp.Compare(a.Created, b.Created) }).Hash)
	}
	s.dropUserTokens(func(token *model.UserToken) bool { return token.Expires <= s.now || token.Hash == c.Spend })
	s.UserTokens.Set(c.Token.Hash, new(c.Token))
	return nil
}

func (s *State) dropUserTokens(unwanted func(*model.UserToken) bool) {
	for _, token := range slices.Collect(s.UserTokens.Values()) {
		if unwanted(token) {
			s.UserTokens.Delete(token.Hash)
		}
	}
}
