package api

import "purser/core/model"

// UserTokenRequest is the body of POST /v1/user-tokens.
type UserTokenRequest struct {
	// Name reminds its owner what it is for.
	Name string `json:"name,omitempty"`
	// Seconds is how long the token lasts. The default is 30 days, or web.max_token_life if that is less.
	Seconds int64 `json:"seconds,omitempty"`
	// ReadOnly tokens can change nothing.
	ReadOnly bool `json:"read_only,omitempty"`
	// Metrics tokens can read /metrics, and nothing else.
	Metrics bool `json:"metrics,omitempty"`
}

// UserTokenStatus describes a user's token.
type UserTokenStatus struct {
	ID   string         `json:"id"`
	Use  model.TokenUse `json:"use"`
	Name string         `json:"name,omitempty"`
	// The token has the rights of User on Host, where it was made.
	User     string     `json:"user"`
	Host     string     `json:"host"`
	ReadOnly bool       `json:"read_only,omitempty"`
	Created  model.Time `json:"created"`
	Expires  model.Time `json:"expires"`
}

// UserToken is the response to POST /v1/user-tokens.
type UserToken struct {
	// Token is shown only this once.
	Token string `json:"token"`
	UserTokenStatus
}

// SignInLink is a link that signs the caller in to the dashboard. It works once.
type SignInLink struct {
	Link    string     `json:"link"`
	Expires model.Time `json:"expires"`
}

// Web says how to reach the leading head over HTTPS.
type Web struct {
	URL string `json:"url"`
	// Authority is the cluster's certificate, as PEM. It is left out if the site has given the head one of its own.
	Authority string `json:"authority,omitempty"`
}

// Identity is the caller, as the head has authenticated them.
type Identity struct {
	User     string `json:"user"`
	Host     string `json:"host"`
	Manager  bool   `json:"manager"`
	Operator bool   `json:"operator"`
	// SeesAll is false if other users' jobs are hidden.
	SeesAll bool `json:"sees_all"`
	// Token describes the token that the request came with, if it had one.
	Token *UserTokenStatus `json:"token,omitempty"`
}

// Web returns the address of the web listener. It fails if the listener is off.
func (c *Client) Web() (Web, error) { return get[Web](c, "web") }

// SignInLink creates a link that signs the caller in to the dashboard.
func (c *Client) SignInLink() (SignInLink, error) { return post[SignInLink](c, "web/link", struct{}{}) }

// UserToken creates a token for the caller.
func (c *Client) UserToken(r UserTokenRequest) (UserToken, error) {
	return post[UserToken](c, "user-tokens", r)
}

// UserTokens lists the caller's tokens or, for a manager, everyone's.
func (c *Client) UserTokens() ([]UserTokenStatus, error) {
	return get[[]UserTokenStatus](c, "user-tokens")
}

// RevokeUserToken revokes a user's token, given its id or the whole token.
func (c *Client) RevokeUserToken(token string) (UserTokenStatus, error) {
	return post[UserTokenStatus](c, "user-tokens/revoke", RevokeRequest{token})
}
