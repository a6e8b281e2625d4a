package state

import (
	"cmp"
	"slices"

	"purser/core/model"
)

// maxUserTokens is how many tokens one user may have for one use.
const maxUserTokens = 50

// AddUserToken adds a user's token for the web API, and removes those that have expired.
type AddUserToken struct {
	Token model.UserToken `json:"token"`
	// Spend, if set, is a sign-in token that is exchanged for the new one. It must still exist, and is removed.
	Spend model.Hash `json:"spend,omitempty"`
}

func (c *AddUserToken) apply(s *State, _ *Result) error {
	if c.Spend != "" && s.UserTokens.Get(c.Spend) == nil {
		return model.Errorf(model.BadToken, "the sign-in link has been used; get a new one with purser web")
	}
	var sameUse []*model.UserToken
	for token := range s.UserTokens.Values() {
		if token.User == c.Token.User && token.Use == c.Token.Use && token.Expires > s.now {
			sameUse = append(sameUse, token)
		}
	}
	// A program may depend on any of its tokens, so none of those is evicted. A browser can sign in again.
	if len(sameUse) >= maxUserTokens && (c.Token.Use == model.APIToken || c.Token.Use == model.Metrics) {
		return model.Errorf(model.OverLimit,
			"%s has reached the limit of %d tokens; revoke one with purser web revoke", c.Token.User, maxUserTokens)
	}
	if len(sameUse) >= maxUserTokens {
		oldest := slices.MinFunc(sameUse, func(a, b *model.UserToken) int { return cmp.Compare(a.Created, b.Created) })
		s.UserTokens.Delete(oldest.Hash)
	}
	s.deleteUserTokens(func(token *model.UserToken) bool { return token.Expires <= s.now || token.Hash == c.Spend })
	s.UserTokens.Set(c.Token.Hash, new(c.Token))
	return nil
}

func (s *State) deleteUserTokens(unwanted func(*model.UserToken) bool) {
	for _, token := range slices.Collect(s.UserTokens.Values()) {
		if unwanted(token) {
			s.UserTokens.Delete(token.Hash)
		}
	}
}
